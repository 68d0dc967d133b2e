import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage, sparse

import qventure
from qventure.world.choices import list_choices
from qventure.world.missions import Missions
from qventure.world.scenario import Scenario
from qventure.world.site import Site


def terrains(count, **settings):
    scenario = Scenario(**settings)
    batch = Missions(Site(scenario), np.arange(count))
    return batch, batch.known.tiles.reshape(count, scenario.height, scenario.width)


@pytest.mark.parametrize(
    ("terrain", "lowest", "highest"),
    [("flat", 375, 395), ("hills", 390, 405), ("rugged", 405, 420)],
)
def test_each_terrain_passes_the_difficulty_test(terrain, lowest, highest):
    found = qventure.explore(terrain, "first-candidate", 200, env_args={"battery": math.inf})
    assert found.completed == 1
    assert lowest < found.missions["energy"].mean() < highest


@pytest.mark.parametrize(
    ("terrain", "relief", "steep", "walls"), [("hills", 2, 0.001, 0), ("rugged", 4, 0.1, 0.06)]
)
def test_each_map_is_as_rough_as_its_terrain_promises(terrain, relief, steep, walls):
    _, tiles = terrains(300, terrain=terrain)
    slopes = np.hstack([abs(np.diff(tiles["z"], axis=axis)).reshape(300, -1) for axis in (1, 2)])
    assert np.ptp(tiles["z"], axis=(1, 2)).min() >= relief
    assert (slopes > 1 / 3).mean(1).min() >= steep
    assert tiles["wall"].mean((1, 2)).min() >= walls
    assert len(np.unique(tiles["z"][:, 3, 3])) > 290


def test_flat_is_flat_and_open():
    _, tiles = terrains(3)
    assert not tiles["z"].any()
    assert tiles["reachable"].all()


def test_reachable_tiles_are_those_joined_to_the_start_and_hold_the_chargers():
    batch, tiles = terrains(50, wall_share=0.3, start=(7.2, 3.9))
    for each, chargers in zip(tiles, batch.truth.chargers, strict=True):
        pieces, _ = ndimage.label(~each["wall"])
        np.testing.assert_array_equal(each["reachable"], pieces == pieces[3, 7])
        assert each["reachable"][chargers["y"].astype(int), chargers["x"].astype(int)].all()
    assert (~tiles["reachable"] & ~tiles["wall"]).any()


def test_layout_seeds_fix_the_terrain_and_the_chargers_apart():
    batch, tiles = terrains(2, terrain="rugged", terrain_seed=5)
    assert (tiles["z"][0] == tiles["z"][1]).all()
    assert (batch.truth.chargers[0] != batch.truth.chargers[1]).all()
    batch, _ = terrains(2, terrain="rugged", terrain_seed=5, charger_seed=1)
    assert (batch.truth.chargers[0] == batch.truth.chargers[1]).all()


def test_the_nearest_tiles_come_in_order_with_ties_to_the_lowest_index():
    batch, _ = terrains(1, width=5, height=5, start=(2.5, 2.5), chargers=0)
    targets = list_choices(batch.known, np.array([0]), 100).targets[0]
    assert targets.tolist() == [7, 11, 13, 17, 6, 8, 16, 18, -1, -1, -1]


def test_a_tile_behind_a_wall_is_as_far_as_the_way_round():
    walls = [(1, 0), (1, 1)]
    batch, _ = terrains(1, width=3, height=3, walls=walls, chargers=0)
    choices = list_choices(batch.known, np.array([0]), 100)
    assert choices.targets[0, :6].tolist() == [3, 6, 7, 8, 5, 2]
    assert choices.tiles[0, :6, 0] * 10 + 0.6 == pytest.approx([1, 2, 3, 4, 5, 6])


def paths_from_the_middle(batch):
    free, graph = ~batch.known.tiles["wall"].reshape(9, 9), np.zeros((81, 81))
    for y, x in np.argwhere(free):
        for to_y, to_x in np.argwhere(free):
            if max(abs(to_x - x), abs(to_y - y)) == 1 and free[y, to_x] and free[to_y, x]:
                graph[y * 9 + x, to_y * 9 + to_x] = math.hypot(to_x - x, to_y - y)
    return sparse.csgraph.dijkstra(graph, indices=40)


@given(st.integers(0, 10_000))
def test_routes_lie_between_the_straight_line_and_scipys_path_on_the_grid(seed):
    scenario = Scenario(width=9, height=9, wall_share=0.25, start=(4.5, 4.5), cover_radius=0.1)
    batch = Missions(Site(scenario), np.array([seed]))
    on_grid = paths_from_the_middle(batch)
    choices = list_choices(batch.known, np.array([0]), 100)
    targets, distances = choices.targets[0, :8], choices.tiles[0, :, 0] * 10 + 0.1
    assert (distances <= on_grid[targets] + 1e-5).all()
    assert (distances >= np.hypot(targets % 9 - 4, targets // 9 - 4) - 1e-5).all()
    assert (np.diff(distances) >= 0).all()


def test_the_robots_running_totals_match_its_map():
    batch, tiles = terrains(4, terrain="rugged", battery=math.inf)
    for _ in range(250):
        batch.drive(list_choices(batch.known, np.arange(4), 100).targets[:, 1].copy())
    for robot, each in zip(batch.robots, tiles, strict=True):
        uncovered = each["uncovered"]
        beside = ndimage.convolve(uncovered * 1, [[0, 1, 0], [1, 0, 1], [0, 1, 0]], mode="constant")
        assert robot["border"] == (4 - beside)[uncovered].sum()
        assert robot["loners"] == (beside[uncovered] == 0).sum()
        assert robot["sum_x"] == (uncovered.nonzero()[1] + 0.5).sum()
        assert robot["unsensed"] == each["unsensed"].sum()


@given(st.integers(0, 10_000))
def test_routes_from_centre_to_centre_are_scipys_shortest_paths(seed):
    site = Site(Scenario(width=9, height=9, wall_share=0.25, start=(4.5, 4.5), cover_radius=0.1))
    site.rules["sight"] = 0
    batch = Missions(site, np.array([seed]))
    choices = list_choices(batch.known, np.array([0]), 100)
    expected = paths_from_the_middle(batch)
    assert choices.tiles[0, :, 0] * 10 + 0.1 == pytest.approx(np.sort(expected)[1:9], abs=1e-5)
