import json
import math
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import qventure
from plans import OFFICE, free_cells, greys, write_esri, write_movingai, write_ros
from qventure import QventureError
from qventure.cli.main import main
from qventure.risk import Prospect
from qventure.world.agents import SIMPLE_AGENTS, planner
from qventure.world.fleet import run_missions
from qventure.world.routes import Recorder
from qventure.world.scenario import find_scenario
from qventure.world.site import Site
from survey import Survey

AGENTS = {**SIMPLE_AGENTS, "prospect": planner(Prospect())}
CORRIDOR = "." * 21


def explore(world, missions=1, agent="expected-utility", **env_args):
    return qventure.explore(world, agent, missions, env_args=env_args, progress=False)


def fly(world, agent="prospect", **env_args):
    recorder, site = Recorder(), Site(find_scenario(world, env_args))
    (rows,) = run_missions(site, AGENTS[agent], np.array([5]), None, recorder)
    recorder.route().write_csv(Path("route.csv"))
    return rows[0]


def office(**changes):
    """Six metres by three, in cells of 5 cm."""
    return write_ros(greys(OFFICE, 10), resolution=0.05, **changes)


@settings(max_examples=120, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.integers(0, 1000),
    st.sampled_from(sorted(AGENTS)),
    st.sampled_from([0, 0.05, 0.12, 0.2]),
    st.fixed_dictionaries(
        {"battery": st.sampled_from([4, 30, 200])},
        optional={
            "tool_width": st.sampled_from([0.25, 0.7]),
            "tile_size": st.sampled_from([0.07, 0.1, 0.23]),
            "noise": st.sampled_from([0, 2]),
            "goal": st.just(0.99),
            "dock": st.just(True),
            "chargers": st.just(2),
            "terrain_known": st.just(False),
            "targets": st.just("frontiers"),
        },
    ),
)
def test_routes_keep_the_robots_radius_from_walls_and_unknown_space(seed, agent, radius, changes):
    rng = np.random.default_rng(seed)
    picture = rng.choice(np.array([254, 205, 0], np.uint8), (24, 30), p=[0.98, 0.01, 0.01])
    origin = rng.uniform(-3, 3, 3).tolist()
    file = write_ros(picture, resolution=0.1, origin=origin, free_thresh=0.25)
    result = fly(file, agent, robot_radius=radius, **changes)
    survey = Survey(picture[::-1] == 254, 0.1, origin)
    assert survey.clearance(survey.driven("route.csv")).min() >= radius - 1e-7
    assert 0 <= result["coverage"] <= 1
    assert (result["ending"] == "completed") == (result["coverage"] >= changes.get("goal", 0.95))


@pytest.mark.parametrize(
    "changes",
    [{}, {"noise": 0}, {"battery": 20}, {"tool_width": 0.5, "robot_radius": 0.1}],
    ids=str,
)
def test_coverage_is_the_ground_that_the_tool_really_sweeps(changes):
    result, survey = fly(office(), **changes), Survey(free_cells(OFFICE, 10), 0.05)
    sizes = changes.get("tool_width", 0.3), changes.get("robot_radius", 0.15)
    swept = survey.swept_share(survey.driven("route.csv"), *sizes, fineness=4)
    assert result["coverage"] == pytest.approx(swept, abs=0.005)


def test_a_corridor_by_hand():
    # The tool begins on half a cell's length and a half disc, and needs 20 cells less as much.
    file = write_movingai(CORRIDOR)
    found = explore(file, noise=0, cell_size=2, start=(1, 1), goal=0.5, speed=4)
    assert found.missions["distance"][0] == pytest.approx((10.5 - math.pi / 4) * 2, abs=0.5)
    assert found.missions["time"] == pytest.approx(found.missions["distance"] / 4)
    assert (found.site.area, found.site.farthest) == (84, 40)


def test_climbing_costs_energy_in_metres_and_a_steep_slope_bars_the_way():
    file = write_esri([np.r_[np.arange(10) * 0.5, 20, 21]], cellsize=2)
    found = explore(file, noise=0, start=(1, 1), steepest_slope=20)
    mission = found.missions[0]
    assert (found.site.area, found.site.unreachable_area) == (36, 12)
    assert mission["energy"] == pytest.approx(mission["distance"] * 1.75, rel=0.02)


def test_a_floor_plan_takes_its_heights_from_an_elevation_model():
    ramp = write_esri([np.arange(6) * 0.2] * 3)
    level, sloping = (explore(office(), noise=0, **more) for more in ({}, {"elevation": ramp}))
    assert level.missions["energy"] == pytest.approx(level.missions["distance"])
    assert abs(sloping.missions["energy"][0] - sloping.missions["distance"][0]) > 0.5


def test_a_door_that_is_too_narrow_leaves_a_room_out_of_reach():
    small, large = (explore(office(), robot_radius=radius, start=(1, 1)) for radius in (0.2, 0.3))
    assert small.site.farthest > 4 > 2.2 > large.site.farthest
    assert large.site.unreachable_area > 4.25  # the 17 cells beyond the door


def test_a_dock_lets_a_small_battery_finish():
    reach = explore(office()).site.farthest
    found = explore(office(), 40, dock=True, battery=3 * reach)
    assert found.completed == 1
    assert found.missions["charges"].min() >= 2
    assert explore("rugged", 10, dock=True, battery=100).completed == 1


def test_docks_that_are_placed_by_hand_extend_the_range():
    places = [(x + 0.5, 0.5) for x in (0, 7, 14)]
    docks = {"charger_places": places, "chargers_known": True, "chargers_reusable": True}
    assert explore(write_movingai(CORRIDOR), 20, battery=13, **docks).completed == 1


def test_each_failure_has_its_reason():
    file, start = write_movingai(CORRIDOR), (0.5, 0.5)
    assert explore(file, battery=10, start=start).failures["battery"] == 1
    too_far = explore(file, battery=10, start=start, dock=True)
    assert too_far.failures["too far"] == 1
    assert "ground too far from a charger 100.0%" in str(too_far)
    assert too_far.missions["coverage"][0] > 0.4  # the last trip is one way


def test_the_planners_route_is_shorter_than_nearest_first():
    planned, greedy = (fly(office(), agent, noise=0) for agent in ("prospect", "first-candidate"))
    assert planned["distance"] < 0.9 * greedy["distance"]
    assert planned["distance"] < 1.2 * 0.95 * 33 * 0.25 / 0.3


def test_the_smallest_battery_is_found():
    arguments = {"env_args": {"noise": 0, "start": (0.5, 0.5)}, "progress": False}
    file = write_movingai(CORRIDOR)
    found = qventure.explore(file, missions=2, smallest_battery=True, **arguments)
    assert found.smallest_battery == pytest.approx(20 - 0.5 - 0.05 * 21 + math.pi / 4, rel=0.02)
    assert f"missions: {found.smallest_battery:g}" in str(found)


def test_the_command_gives_the_route_in_the_maps_frame(capsys):
    Path("site").mkdir()
    write_ros(greys(OFFICE), origin=[-1, 2, math.pi / 2])
    Path("site/job.toml").write_text('map = "../plan.yaml"\nstart = [-2.25, 2.75]\ndock = true')
    main(["explore", "site/job.toml", "--missions", "3", "--env-arg", "battery=16", "--json"])
    printed = json.loads(capsys.readouterr().out)
    assert (printed["completed"], printed["site"]["area"]) == (1, pytest.approx(8.25, rel=0.01))
    route = np.genfromtxt("runs/plan-missions/route.csv", delimiter=",", names=True)
    assert route[0].tolist() == pytest.approx((-2.25, 2.75, 0, 16, 0))
    docked = route[route["charged"] == 1]
    assert len(docked)
    assert np.hypot(docked["x"] + 2.25, docked["y"] - 2.75).max() <= 0.25
    assert Path("runs/plan-missions/mission.png").stat().st_size > 50_000


def test_a_map_is_a_gymnasium_environment_too():
    env = gymnasium.make("qventure/Flat-v0", world=office(), battery=50)
    _, before = env.reset(seed=0)
    observation, *_, after = env.step(7)
    assert env.observation_space.contains(observation)
    assert before["battery"] == 50 > after["battery"] > 49
    assert after["coverage"] > before["coverage"]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"start": (0.2, 0.2)}, r"start: \(0.2, 0.2\) is inside a wall"),
        ({"start": (9, 1)}, r"start: \(9, 1\) is outside .* to \(6, 3\)"),
        ({"start": (0.55, 1.01)}, r"nearest place that it can is \(0.675, 1.025\)"),
        ({"start": (1, 1), "charger_places": [(5, 2.2)]}, "charger_places: .* cannot get to"),
        ({"robot_radius": 5}, "no room for a robot_radius of 5"),
        ({"tile_size": 1}, "tile_size cannot be 1"),
        ({"tile_size": 0.0005, "tool_width": 0.05}, "A tile_size of 0.001 would fit"),
        ({"steepest_slope": 10}, "needs heights"),
        ({"width": 5}, "width applies only to built-in terrains"),
        ({"elevation": "plan.yaml"}, "map must be a floor plan"),
        ({"worth": [(50, 50, 60, 60, 2)]}, "holds no tile"),
    ],
)
def test_an_impossible_setting_on_a_map_is_named(changes, message):
    with pytest.raises(QventureError, match=message):
        explore(office(), **changes)


def test_too_many_tiles_are_refused_before_the_heights_are_read():
    file = write_esri([["never read"]], ncols=6000, nrows=6000)
    with pytest.raises(QventureError, match=r"tile_size of 1\.9 would fit, with a tool_width"):
        explore(file)


def test_unknown_ground_is_found_beyond_a_worthless_stretch():
    hidden = {"terrain_known": False, "start": (0.5, 0.5), "worth": [(0, 0, 15, 1, 0)]}
    assert explore(write_movingai(CORRIDOR), **hidden).completed == 1
