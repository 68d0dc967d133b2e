import math

import pytest

import qventure
from qventure import QventureError, Scenario
from qventure.risk import Prospect

TIGHT = Scenario(width=12, height=12, battery=33)


def explore(world, agent, missions, **options):
    return qventure.explore(world, agent, missions, progress=False, **options)


def test_the_thesis_caution_buys_coverage_and_costs_completions():
    rational, cautious = (
        explore("flat", f"thesis-{name}", 400) for name in ("rational", "cautious")
    )
    assert rational.completed > cautious.completed
    assert rational.missions["coverage"].mean() + 0.1 < cautious.missions["coverage"].mean()


@pytest.mark.parametrize(("terrain", "least"), [("flat", 0.9), ("rugged", 0.7)])
def test_the_planner_completes_most_missions(terrain, least):
    assert explore(terrain, "expected-utility", 40).completed >= least


def test_the_planners_tour_is_far_shorter_than_nearest_first_on_a_large_map():
    large = Scenario(terrain="rugged", width=45, height=30, relief=0, battery=math.inf)
    planned, greedy = (explore(large, agent, 2) for agent in ("cvar", "first-candidate"))
    assert planned.completed == 1
    assert planned.missions["energy"].mean() < 0.85 * greedy.missions["energy"].mean()


def test_neutral_prospect_theory_makes_the_choices_of_expected_value():
    neutral = Prospect(alpha=1, beta=1, loss_aversion=1, gamma=1, delta=1)
    expected = explore(TIGHT, "expected-value", 40).missions
    assert explore(TIGHT, neutral, 40).missions.tolist() == expected.tolist()
    assert explore(TIGHT, "prospect", 40).missions.tolist() != expected.tolist()


def test_a_wary_planner_gives_up_completions_to_avoid_early_stranding():
    bold, wary = (
        explore(TIGHT, agent, 150)
        for agent in ("expected-utility:exponential,aversion=-1", "cvar:0.05")
    )
    assert (wary.missions["coverage"] < 0.7).mean() < (bold.missions["coverage"] < 0.7).mean()


def test_an_agent_of_ones_own_can_name_tiles_or_actions():
    def nearest(situation):
        x, y = situation.position
        rows, columns = situation.uncovered.nonzero()
        best = ((columns + 0.5 - x) ** 2 + (rows + 0.5 - y) ** 2).argmin()
        assert situation.action_mask[0]
        assert situation.observation["standing"][1] == 100
        return columns[best], rows[best]

    expected = explore(TIGHT, "first-candidate", 3).missions.tolist()
    assert explore(TIGHT, nearest, 3).missions.tolist() == expected
    assert explore(TIGHT, lambda situation: 0, 3).missions.tolist() == expected


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        ((0, 0), "not an uncovered tile"),
        ((-1, 2), "not an uncovered tile"),
        ((1.5, 2), "Return a tile"),
        (None, "Return a tile"),
        (10, "are allowed"),
        (-1, "are allowed"),
    ],
)
def test_a_bad_answer_of_ones_own_agent_is_refused(answer, message):
    with pytest.raises(QventureError, match=message):
        explore(Scenario(chargers=0), lambda situation: answer, 1)


def test_an_agent_cannot_write_on_the_map():
    with pytest.raises(ValueError, match="read-only"):
        explore(TIGHT, lambda situation: situation.uncovered.fill(False), 1)
