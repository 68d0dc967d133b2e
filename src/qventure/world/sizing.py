"""Searches for the smallest battery that finishes most missions."""

import math
from collections.abc import Callable
from contextlib import closing

from qventure.seeding import Seeds
from qventure.world.agents import DriverFactory
from qventure.world.fleet import run_missions
from qventure.world.site import Site

WANTED_SHARE = 0.95
TRIALS = 12
"""At the most, once a battery that suffices is found."""

_PRECISION = 1.02
_AMPLE = 2  # times the most that a mission spent with no limit


def find_smallest_battery(
    site: Site,
    make_driver: DriverFactory,
    seeds: Seeds,
    threads: int | None,
    report: Callable[[int, float], object],
) -> float:
    """By bisection, which takes a larger battery to be no worse. Infinite if none will do."""

    def most_energy(battery: float) -> float | None:
        """That a mission spent, or None as soon as too many have failed."""
        failures_left, most = math.floor((1 - WANTED_SHARE) * len(seeds) + 1e-9), 0.0
        with closing(
            run_missions(site.with_battery(battery), make_driver, seeds, threads)
        ) as results:
            for batch in results:
                failures_left -= int((batch["ending"] != "completed").sum())
                most = max(most, batch["energy"].max())
                if failures_left < 0:
                    return None
        return most

    unlimited = most_energy(math.inf)
    if unlimited is None:
        return math.inf
    failing = site.plan.tool_width / 100
    enough = _rounded_up(max(_AMPLE * unlimited, failing))
    if most_energy(enough) is None:
        return math.inf
    for trial in range(TRIALS):
        if enough <= failing * _PRECISION:
            break
        middle = _rounded_up(math.sqrt(failing * enough))
        failing, enough = (middle, enough) if most_energy(middle) is None else (failing, middle)
        report(trial + 1, enough)
    return enough


def _rounded_up(battery: float) -> float:
    """To three figures, so that the battery that is reported is the very one that was tried."""
    decimals = 2 - math.floor(math.log10(battery))
    return round(math.ceil(battery * 10.0**decimals) / 10.0**decimals, decimals)
