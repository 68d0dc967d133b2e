"""What the simulator knows of a batch of missions, and agents may not."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from qventure.world.dice import DICE
from qventure.world.site import Site
from qventure.world.state import TILE, Record, Records, inlined, record_type

_SETUP = np.dtype(
    [(name, np.float64) for name in ("noise", "start_x", "start_y")]
    + [(name, np.int64) for name in ("terrain_seed", "charger_seed", "placed_chargers")],
    align=True,
)
# The route leads to the tile `goal`. `idle` counts the decisions since the robot last drove.
_DRIVE = record_type(
    floats="energy_at_last_tile distance_at_last_tile distance_at_last_look",
    wholes="goal waypoints strides idle",
)
_PLACE = record_type(floats="x y")
_STRIDE = record_type(floats="x y distance battery")


class Truth(NamedTuple):
    """The same fields make a batch, with a leading axis on all but the setup and the layout."""

    setup: Record
    layout: Records
    tiles: Records
    """The real ones, where the terrain is hidden."""
    dice: Record
    drive: Record
    chargers: Records
    route: NDArray[np.int32]
    """The tiles that lead to the target, the next one last."""
    trail: Records
    """Where each stride of the last drive ended, as far as there is room."""


def empty_truth(site: Site, count: int, trail_length: int) -> Truth:
    scenario, placed = site.scenario, len(site.charger_places)
    seeds = (
        -1 if seed is None else seed for seed in (scenario.terrain_seed, scenario.charger_seed)
    )
    chargers = np.zeros((count, site.chargers), _PLACE)
    chargers["x"][:, :placed], chargers["y"][:, :placed] = site.charger_places.T
    return Truth(
        np.array([(scenario.noise, *site.start, *seeds, placed)], _SETUP),
        site.layout.ravel(),
        np.zeros((count, 0 if scenario.terrain_known else site.tiles), TILE),
        np.zeros(count, DICE),
        np.zeros(count, _DRIVE),
        chargers,
        np.zeros((count, site.tiles), np.int32),
        np.zeros((count, trail_length), _STRIDE),
    )


@inlined
def truth_at(truths: Truth, row: int) -> Truth:
    return Truth(
        truths.setup[0],
        truths.layout,
        truths.tiles[row],
        truths.dice[row],
        truths.drive[row],
        truths.chargers[row],
        truths.route[row],
        truths.trail[row],
    )
