"""Runs trials in processes on this machine, one for each core."""

import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable, Mapping
from contextlib import suppress
from multiprocessing.connection import Connection, wait
from pathlib import Path

from qventure.studies.trials import Trial, record_failure, run_trial

_SECONDS_TO_SAVE = 60


class _Worker:
    """A process of its own, so that a crash costs one trial and not all that are running."""

    def __init__(self) -> None:
        context = multiprocessing.get_context("spawn")  # forking PyTorch's threads can deadlock
        self.pipe, theirs = context.Pipe()
        self.process = context.Process(target=_serve, args=(theirs,))
        self.process.start()
        theirs.close()


def run_locally(trials: Mapping[Path, Trial], workers: int, report: Callable[[int], None]) -> None:
    """`report` is given the number of trials that have ended, at least once a second."""
    waiting, ended = list(trials.items())[::-1], 0
    everyone = [_Worker() for _ in range(min(workers, len(trials)))]
    busy: dict[Connection, tuple[_Worker, Path]] = {}
    idle = list(everyone)
    try:
        while waiting or busy:
            while waiting and idle:
                worker, (folder, trial) = idle.pop(), waiting.pop()
                busy[worker.pipe] = worker, folder
                with suppress(ConnectionError):  # found out below
                    worker.pipe.send((trial, folder))
            ready = wait(list(busy), timeout=1)
            for pipe in [each for each in busy if each in ready]:
                (worker, folder), ended = busy.pop(pipe), ended + 1
                try:
                    pipe.recv()
                except EOFError, ConnectionError:
                    worker.process.join()
                    record_failure(folder, _death(worker.process.exitcode))
                    everyone.append(worker := _Worker())
                idle.append(worker)
            report(ended)
    finally:
        for worker in everyone:
            worker.process.terminate()  # a run that is training saves its checkpoint first
        for worker in everyone:
            worker.process.join(_SECONDS_TO_SAVE)
            worker.process.kill()


def _death(status: int | None) -> str:
    if status == 1:
        cause = 'A script must call study under `if __name__ == "__main__":`.'
    else:
        cause = "It may have run out of memory, which fewer --workers would mend."
    return f"Its process died with status {status}. {cause}"


def _serve(pipe: Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent decides what Ctrl-C stops
    sys.stdout = sys.stderr  # standard output is for results
    threading.Thread(target=_die_with_parent, daemon=True).start()
    with suppress(EOFError, ConnectionError, KeyboardInterrupt):
        while True:
            run_trial(*pipe.recv())
            pipe.send(None)


def _die_with_parent() -> None:
    """Or a killed study's workers would go on, and hold their runs' locks against its restart."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
