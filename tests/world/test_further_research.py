"""Unequal worth, unknown terrain, frontiers, and penalties for energy."""

import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import qventure
from qventure import Scenario
from qventure.risk import Prospect
from qventure.world.agents import SIMPLE_AGENTS, planner
from qventure.world.missions import Missions, running_rows
from qventure.world.site import Site

AGENTS = {**SIMPLE_AGENTS, "prospect": planner(Prospect())}
CORRIDOR = {"width": 10, "height": 1, "noise": 0, "chargers": 0}


def explore(agent="first-candidate", missions=1, **settings):
    return qventure.explore(Scenario(**settings), agent, missions, progress=False)


def first_situation(**settings):
    seen = []

    def agent(situation):
        seen.append((situation.seen.copy(), situation.frontier, situation.heights.copy()))
        return 0

    explore(agent, battery=0.01, **settings)
    return seen[0]


def test_coverage_weighs_each_tile_by_its_worth():
    # Five tiles are covered, of which the first two count threefold.
    mission = explore(**CORRIDOR, battery=3.45, worth=[(0, 0, 2, 1, 3)]).missions[0]
    assert mission["payoff"] == pytest.approx(100 * 9 / 14)


def test_worthless_ground_is_left_alone():
    mission = explore(**CORRIDOR, worth=[(10, 1, 5, 0, 0)]).missions[0]
    assert (mission["ending"], mission["distance"]) == ("completed", 3.5)


def test_a_planner_that_cannot_finish_takes_the_valuable_ground_first():
    found = explore("prospect", 5, chargers=0, battery=70, worth=[(14, 14, 20, 20, 50)])
    assert found.missions["coverage"].min() > 36 * 50 / (364 + 36 * 50)


def test_energy_can_count_against_the_payoff():
    assert explore(**CORRIDOR, energy_penalty=2).missions["payoff"][0] == 125 - 17


def test_walls_hide_what_lies_behind_them():
    walls = [(2, y) for y in range(5)]
    seen, frontier, _ = first_situation(width=9, height=9, walls=walls, terrain_known=False)
    assert seen[0].tolist() == [True] * 3 + [False] * 6
    assert seen[:, 0].tolist() == [True] * 5 + [False] * 4
    assert frontier[4, 0]
    assert not frontier[0, 0]


def test_high_ground_gives_a_longer_view():
    hills = {"terrain": "hills", "terrain_seed": 3, "width": 30, "height": 30}
    heights = first_situation(**hills)[2]
    for tile in (heights.argmin(), heights.argmax()):
        y, x = np.divmod(tile, 30)
        seen, _, shown = first_situation(**hills, terrain_known=False, start=(x + 0.5, y + 0.5))
        distances = np.hypot(*(np.mgrid[:30, :30] - np.array([y, x])[:, None, None]))
        np.testing.assert_array_equal(seen, distances <= 4 + heights[y, x])
        np.testing.assert_array_equal(shown, heights * seen)


@settings(max_examples=30)
@given(
    st.sampled_from(sorted(AGENTS)), st.integers(0, 1000), st.sampled_from(["tiles", "frontiers"])
)
def test_no_choice_changes_when_an_unseen_wall_moves(agent, seed, targets):
    def choices_until_seen(x, y):
        hidden = {"terrain_known": False, "targets": targets, "charger_places": [(3.5, 2.5)]}
        site = Site(Scenario(terrain="hills", battery=40, walls=[(x, y)], **hidden))
        batch = Missions(site, np.array([seed]))
        driver, choices = AGENTS[agent](site, batch.seeds), []
        while len(running_rows(batch.known)) and not batch.known.tiles["seen"][0, y * 20 + x]:
            choices.append(int(driver(batch.known)[0]))
            batch.drive(np.array(choices[-1:]))
        return choices

    here, there = choices_until_seen(17, 15), choices_until_seen(14, 18)
    shared = min(len(here), len(there))
    assert shared > 3
    assert here[:shared] == there[:shared]


@pytest.mark.parametrize("agent", ["first-candidate", "prospect"])
@pytest.mark.parametrize("view_range", [0, 4])
def test_unknown_terrain_is_covered_in_the_end_and_seeing_it_takes_less(agent, view_range):
    maze = {"terrain": "rugged", "wall_share": 0.25, "battery": math.inf, "view_range": view_range}
    covering = explore(agent, 4, **maze, terrain_known=False)
    seeing = explore(agent, 4, **maze, targets="frontiers")
    assert covering.completed == seeing.completed == 1
    assert seeing.missions["distance"].mean() < 0.9 * covering.missions["distance"].mean()
