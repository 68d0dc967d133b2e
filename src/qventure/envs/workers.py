"""Shares a batch of slow environments among processes."""

import multiprocessing
import signal
import sys
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from multiprocessing.connection import Connection
from typing import Any

import cloudpickle
import numpy as np

from qventure.envs.interface import Actions, EnvBatch, Step
from qventure.envs.spaces import Observations, Spaces
from qventure.errors import QventureError
from qventure.seeding import Seeds

_SECONDS_TO_CLOSE = 5


class WorkerPool:
    """Plays exactly as one batch with the same seeds would, while the caller goes on working."""

    def __init__(
        self, open_batch: Callable[[Seeds], EnvBatch], spaces: Spaces, seeds: Seeds, workers: int
    ) -> None:
        self.spaces = spaces
        # Forking a process that has PyTorch's threads can deadlock.
        context = multiprocessing.get_context("spawn")
        self._pipes: list[Connection] = []
        self._processes = []
        for share in np.array_split(seeds, min(workers, len(seeds))):
            ours, theirs = context.Pipe()
            arguments = (cloudpickle.dumps(open_batch), share, theirs)
            process = context.Process(target=_serve, args=arguments, daemon=True)
            with closing(theirs):
                process.start()
            self._pipes.append(ours)
            self._processes.append(process)

    def reset(self) -> Observations:
        return _join(self._collect())

    def send(self, actions: Actions) -> None:
        for pipe, share in zip(self._pipes, np.array_split(actions, len(self._pipes)), strict=True):
            with suppress(ConnectionError):  # `receive` reports a dead worker
                pipe.send(share)

    def receive(self) -> Step:
        return Step(*map(_join_field, zip(*self._collect(), strict=True)))

    def close(self) -> None:
        for pipe in self._pipes:
            pipe.close()
        for process in self._processes:
            process.join(_SECONDS_TO_CLOSE)
            process.kill()

    def _collect(self) -> list[Any]:
        results = []
        for pipe, process in zip(self._pipes, self._processes, strict=True):
            try:
                results.append(pipe.recv())
            except EOFError, ConnectionError:
                process.join(_SECONDS_TO_CLOSE)
                raise QventureError(
                    f"A worker process died with exit code {process.exitcode}. A script that uses "
                    'workers must train under `if __name__ == "__main__":`.'
                ) from None
            if isinstance(results[-1], QventureError):
                raise results[-1]
        return results


def _join(shares: Sequence[Observations]) -> Observations:
    parts, masks = zip(*shares, strict=True)
    return Observations(tuple(map(np.concatenate, zip(*parts, strict=True))), np.concatenate(masks))


def _join_field(shares: Sequence[Any]) -> Any:
    if shares[0] is None:
        return None
    return _join(shares) if isinstance(shares[0], Observations) else np.concatenate(shares)


def _serve(open_batch: bytes, seeds: Seeds, pipe: Connection) -> None:
    # These reach the whole process group, and the parent needs one more step before it saves.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)
    sys.stdout = sys.stderr  # standard output is for results
    with suppress(EOFError, ConnectionError):  # the parent has closed the pipe, or is gone
        try:
            with closing(cloudpickle.loads(open_batch)(seeds)) as envs:
                pipe.send(envs.reset())
                while True:
                    envs.send(pipe.recv())
                    pipe.send(envs.receive())
        except QventureError as error:
            pipe.send(error)
