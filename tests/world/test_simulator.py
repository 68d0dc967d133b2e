"""The rules, checked from recorded routes by code that shares nothing with the simulator."""

import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.interpolate import RegularGridInterpolator

import qventure
from qventure.risk import Prospect
from qventure.world.agents import SIMPLE_AGENTS, planner
from qventure.world.fleet import run_missions
from qventure.world.missions import Missions, running_rows
from qventure.world.routes import Recorder
from qventure.world.scenario import Scenario
from qventure.world.site import Site

AGENTS = {**SIMPLE_AGENTS, "prospect": planner(Prospect())}
scenarios = st.builds(
    Scenario,
    width=st.integers(1, 14),
    height=st.integers(1, 14),
    relief=st.sampled_from([0, 2, 8]),
    wall_share=st.sampled_from([0, 0.1, 0.3]),
    noise=st.sampled_from([0, 0.5, 2]),
    battery=st.sampled_from([3, 40, 500]),
    chargers=st.integers(0, 5),
    cover_radius=st.sampled_from([0.2, 0.6, 1.7]),
    stride=st.sampled_from([0.25, 1]),
    dock=st.booleans(),
    terrain_known=st.booleans(),
)
missions = st.tuples(scenarios, st.sampled_from(sorted(AGENTS)), st.integers(0, 2**31))


def fly(scenario, agent, seed):
    recorder = Recorder()
    (rows,) = run_missions(Site(scenario), AGENTS[agent], np.array([seed]), None, recorder)
    return rows[0], recorder.route()


def heights(route, points):
    z = np.pad(route.terrain["z"].astype(float), 1, mode="edge")
    return RegularGridInterpolator([np.arange(n) - 0.5 for n in z.shape], z)(points[:, ::-1])


def along(starts, ends, count=41):
    return starts + np.linspace(0, 1, count)[:, None, None] * (ends - starts)


def in_walls(route, points):
    return route.terrain["wall"][points[..., 1].astype(int), points[..., 0].astype(int)]


def corridor(length, **changes):
    return Scenario(**{"width": length, "height": 1, "noise": 0, "chargers": 0} | changes)


def explore_one(scenario, agent="first-candidate"):
    return qventure.explore(scenario, agent, 1, progress=False).missions[0]


@settings(max_examples=150)
@given(missions)
def test_energy_is_accounted_for(mission):
    result, route = fly(*mission)
    distances, used = np.diff(route.strides[:, 2]), -np.diff(route.strides[:, 3])
    climbs = np.diff(heights(route, route.strides[:, :2]))
    driving = distances > 0
    expected = np.maximum(distances + 3 * climbs, 0.1 * distances)
    whole = driving & (route.strides[1:, 3] > 0)  # a stride that empties the battery is cut short
    np.testing.assert_allclose(used[whole], expected[whole], atol=1e-5)
    assert result["energy"] == pytest.approx(used[driving].sum())
    assert result["battery_left"] == pytest.approx(mission[0].battery - used.sum(), abs=1e-9)
    assert (route.strides[1:, 3][used < 0] == mission[0].battery).all()
    assert (used < 0).sum() <= result["charges"] == route.beliefs["visits"].sum()
    assert result["battery_left"] >= 0
    assert result["time"] == pytest.approx(distances.sum() / 7)


@settings(max_examples=150)
@given(missions)
def test_no_route_crosses_a_wall_or_outruns_its_strides(mission):
    _, route = fly(*mission)
    places = route.strides[:, :2]
    assert (places >= 0).all()
    assert not in_walls(route, along(places[:-1], places[1:])).any()
    moved, driven = np.hypot(*np.diff(places, axis=0).T), np.diff(route.strides[:, 2])
    assert (moved <= driven + 1e-9).all()
    assert (driven <= mission[0].stride + 1e-9).all()


@settings(max_examples=60)
@given(missions)
def test_a_tile_is_covered_when_the_route_passes_it_in_sight(mission):
    result, route = fly(*mission)
    places, radius = route.strides[:, :2], mission[0].cover_radius
    passed = np.vstack([places, *along(places[:-1], places[1:], 21)])
    for y, x in np.argwhere(route.terrain["reachable"]):
        centre = np.array([x + 0.5, y + 0.5])
        distances = np.hypot(*(passed - centre).T)
        if not route.tiles["unswept"][y, x]:
            near = passed[distances <= radius + 0.03]
            assert not in_walls(route, along(near, centre, 9)).any(0).all()
        else:
            assert distances.min() > (min(radius, 0.5) if route.robot["has_walls"] else radius)
    uncovered = route.tiles["unswept"].sum()
    assert result["coverage"] == pytest.approx(1 - uncovered / route.terrain["reachable"].sum())
    assert (result["ending"] == "completed") == (uncovered == 0)


@settings(max_examples=25)
@given(
    st.sampled_from(sorted(AGENTS)), st.integers(0, 1000), st.floats(12, 19.9), st.floats(12, 19.9)
)
def test_no_choice_changes_when_an_unseen_charger_moves(agent, seed, x, y):
    def choices_until_seen(place):
        scenario = Scenario(terrain="hills", battery=30, charger_places=[place, (3.5, 2.5)])
        batch = Missions(Site(scenario), np.array([seed]))
        driver, choices = AGENTS[agent](batch.site, batch.seeds), []
        while len(running_rows(batch.known)) and not batch.known.beliefs["readings"][0, 0]:
            choices.append(int(driver(batch.known)[0]))
            batch.drive(np.array(choices[-1:]))
        return choices

    here, there = choices_until_seen((x, y)), choices_until_seen((19.5, 19.5))
    shared = min(len(here), len(there))
    assert shared > 5
    assert here[:shared] == there[:shared]


@pytest.mark.parametrize("agent", AGENTS)
def test_a_mission_depends_only_on_its_seed(agent):
    scenario, seeds = Scenario(terrain="rugged", width=10, height=10, battery=30), np.arange(7)
    together = np.concatenate(list(run_missions(Site(scenario), AGENTS[agent], seeds, 2)))
    alone = [fly(scenario, agent, seed)[0] for seed in seeds]
    assert together.tolist() == [row.item() for row in alone]


def test_a_corridor_by_hand():
    # The last centre is at 9.5, and 34 strides from 0.5 come within 0.6 of it.
    result = explore_one(corridor(10))
    assert (result["distance"], result["energy"], result["battery_left"]) == (8.5, 8.5, 91.5)
    assert (result["ending"], result["payoff"], result["decisions"]) == ("completed", 125, 9)


def test_a_stranded_robot_keeps_its_coverage_and_pays_its_penalty():
    result = explore_one(corridor(10, battery=3.45, stranding_penalty=7))
    assert (result["ending"], result["coverage"], result["payoff"]) == ("stranded", 0.5, 43)
    assert result["distance"] == pytest.approx(3.45)


def test_a_charger_refills_once_and_only_as_the_target():
    scenario = corridor(20, chargers=1, charger_places=[(4.5, 0.5)], battery=10)
    assert explore_one(scenario)["distance"] == pytest.approx(10)

    def charge_first(situation):
        unused = [charger for charger in situation.chargers if not charger.used]
        return unused[0] if unused else 0

    result = explore_one(scenario, charge_first)
    assert (result["charges"], result["distance"]) == (1, pytest.approx(13.5))


def test_the_agent_chooses_again_after_two_units_or_a_new_charger():
    places = []

    def to_the_end(situation):
        places.append(situation.position[0])
        return 11, 0

    explore_one(corridor(12, chargers=1, charger_places=[(8.4, 0.5)]), to_the_end)
    assert places == pytest.approx([0.5, 2.5, 3.5, 5.5, 7.5, 9.5])


def test_going_to_and_fro_ends_as_stuck_and_counts_revisits():
    def dither(situation):
        return (0 if situation.decisions % 2 else 19), 0

    scenario = corridor(20, start=(10.5, 0.5), patience=0.1, revisit_penalty=2)
    result = explore_one(scenario, dither)
    # Two units east find tiles 11 and 12. Five more drives of two tiles each find nothing.
    assert (result["ending"], result["distance"], result["revisits"]) == ("stuck", 12, 10)
    assert result["payoff"] == pytest.approx(15 - 20)
    assert (
        explore_one(corridor(20, start=(10.5, 0.5), battery=math.inf), dither)["ending"] == "stuck"
    )


def test_readings_err_by_half_the_distance_and_fusing_them_helps():
    scenario = Scenario(charger_places=[(4.5, 0.5)])
    batch = Missions(Site(scenario), np.arange(2000))
    beliefs = batch.known.beliefs[:, 0]
    errors = np.c_[beliefs["first_x"] - 4.5, beliefs["first_y"] - 0.5]
    assert errors.mean(0) == pytest.approx([0, 0], abs=0.12)
    assert errors.std(0) == pytest.approx([2, 2], abs=0.1)
    driver = AGENTS["first-candidate"](batch.site, batch.seeds)
    for _ in range(15):
        batch.drive(driver(batch.known))
    assert np.median(np.hypot(beliefs["x"] - 4.5, beliefs["y"] - 0.5)) < 0.8
