"""Why missions fail, and the facts of a map that bear on it."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from qventure.world.beliefs import driving_rate
from qventure.world.ground import count_bits, tile_at
from qventure.world.missions import Missions
from qventure.world.routing import add_source, begin_search, is_visited, next_tile
from qventure.world.scenario import Scenario
from qventure.world.site import Site
from qventure.world.state import (
    NOWHERE,
    Ending,
    Mission,
    Records,
    compiled,
    entry_point,
    mission_at,
)

REASONS = {
    "unreachable": "ground that could not be reached",
    "too far": "ground too far from a charger",
    "battery": "the battery ran out",
    "stuck": "the agent made no progress",
}


class SiteFacts(NamedTuple):
    """Lengths are in metres, or in cells on a map without a scale."""

    tile_size: float
    tool_width: float
    robot_radius: float
    start: tuple[float, float]
    area: float
    """That the tool can reach, and that coverage is a share of."""
    unreachable_area: float
    """The rest of the file's free cells."""
    farthest: float
    """From the start, by route."""

    def describe(self, scenario: Scenario) -> str:
        share = self.area / (self.area + self.unreachable_area)
        battery = f"{scenario.battery:g}" if scenario.battery < math.inf else "unlimited"
        return (
            f"Tool width {self.tool_width:.4g}, robot radius {self.robot_radius:g}, "
            f"battery {battery}, tiles of {self.tile_size:.3g}, "
            f"start at ({self.start[0]:.10g}, {self.start[1]:.10g})\n"
            f"The tool can reach {share:.1%} of the free ground: an area of {self.area:,.1f}, "
            f"up to {self.farthest:,.1f} away. The goal is {100 * scenario.goal:g}% of that."
        )


def facts_of(site: Site) -> SiteFacts | None:
    if not site.scenario.map:
        return None
    plan, (x, y) = site.plan, site.frame.to_map(site.start).round(9).tolist()
    begun = Missions(site, np.zeros(1, np.int64))
    farthest = _farthest(begun.known._replace(tiles=begun.real_tiles)) * plan.tile_size
    sizes = plan.tile_size, plan.tool_width, plan.robot_radius
    return SiteFacts(*sizes, (x, y), site.area, max(plan.free_area - site.area, 0), farthest)


def reasons_for(missions: Missions) -> NDArray[np.str_]:
    """For each mission, a key of REASONS, or nothing if it completed."""
    robots, too_far = missions.robots, np.zeros(len(missions.robots), np.bool_)
    failed = robots["ending"] != Ending.COMPLETED
    if missions.site.chargers:
        _judge_distances(missions.known, missions.truth.chargers, failed.nonzero()[0], too_far)
    conditions = [~failed, robots["uncovered"] == 0, too_far, robots["ending"] == Ending.STRANDED]
    return np.select(conditions, ["", "unreachable", "too far", "battery"], "stuck")


@entry_point
def _farthest(batch: Mission) -> float:
    mission, distance = mission_at(batch, 0), 0.0
    begin_search(mission, mission.robot.x, mission.robot.y, NOWHERE)
    tile = next_tile(mission)
    while tile != NOWHERE:
        distance, tile = mission.nodes[tile].distance, next_tile(mission)
    return distance


@entry_point
def _judge_distances(
    batch: Mission, chargers: Records, rows: NDArray[np.int64], too_far: NDArray[np.bool_]
) -> None:
    for row in rows:
        mission = mission_at(batch, row)
        spare = (1 - mission.rules.goal) * mission.robot.worth
        too_far[row] = _worth_beyond_a_round_trip(mission, chargers[row]) > spare


@compiled
def _worth_beyond_a_round_trip(mission: Mission, chargers: Records) -> float:
    """Of the ground left uncovered, from the nearest charger on a full battery."""
    reach, worth = mission.robot.capacity / 2 / driving_rate(mission), 0.0
    begin_search(mission, chargers[0].x, chargers[0].y, NOWHERE)
    for charger in chargers:
        add_source(mission, tile_at(mission, charger.x, charger.y))
    tile = next_tile(mission)
    while tile != NOWHERE and mission.nodes[tile].distance <= reach:
        tile = next_tile(mission)
    for ground in mission.tiles:
        if mission.tiles[ground.owner].reachable and not is_visited(mission, ground.owner):
            worth += ground.worth * count_bits(ground.unswept)
    return worth
