"""Runs many missions, in batches that share the cores."""

import math
from collections.abc import Generator
from concurrent.futures import ThreadPoolExecutor
from threading import Event

import numpy as np

from qventure.seeding import Seeds
from qventure.world.agents import DriverFactory
from qventure.world.missions import Missions, running_rows
from qventure.world.results import results_of
from qventure.world.routes import Recorder
from qventure.world.site import Site
from qventure.world.state import Records

_MOST_MISSIONS_AT_ONCE, _MOST_TILES_AT_ONCE = 125, 2_000_000
_MOST_TILES_IN_MEMORY = 20_000_000


def run_missions(
    site: Site,
    make_driver: DriverFactory,
    seeds: Seeds,
    threads: int | None,
    recorder: Recorder | None = None,
) -> Generator[Records]:
    """Yield the results of each batch, in order. The recorder follows the first mission.

    Without threads, the missions run one at a time in the caller's own.
    """
    threads = threads and min(threads, max(_MOST_TILES_IN_MEMORY // site.tiles, 1))
    size = max(min(_MOST_MISSIONS_AT_ONCE, _MOST_TILES_AT_ONCE // site.tiles), 1)
    count = math.ceil(len(seeds) / size / threads) * threads if threads else len(seeds)
    batches = np.array_split(seeds, min(count, len(seeds)))
    abandoned = Event()

    def run(batch: Seeds) -> Records:
        follower = recorder if batch is batches[0] else None
        missions = Missions(site, batch, trails=follower is not None)
        driver, running = make_driver(site, batch), len(running_rows(missions.known))
        while not abandoned.is_set():
            if follower:
                follower.record(missions)
            if not running:
                break
            running = missions.drive(driver(missions.known))
        return results_of(missions)

    if not threads:
        yield from map(run, batches)
        return
    with ThreadPoolExecutor(threads) as pool:
        try:
            yield from pool.map(run, batches)
        finally:
            abandoned.set()  # or Ctrl-C would wait for the batches under way
