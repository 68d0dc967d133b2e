"""Puts off Ctrl-C and SIGTERM until training can stop cleanly."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType


@contextmanager
def deferred_signals() -> Iterator[list[int]]:
    """Collect the signals that arrive, and act on the first when the block ends.

    A second Ctrl-C acts at once, since an environment that hangs would never let the block end.
    """
    received: list[int] = []

    def note(number: int, _: FrameType | None) -> None:
        if number == signal.SIGINT and number in received:
            raise KeyboardInterrupt
        received.append(number)

    on_main_thread = threading.current_thread() is threading.main_thread()
    numbers = (signal.SIGINT, signal.SIGTERM) if on_main_thread else ()
    handlers = {number: signal.signal(number, note) for number in numbers}
    try:
        yield received
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler or signal.SIG_DFL)
    if received:
        # The status is the one that a shell gives a process which the signal killed.
        raise KeyboardInterrupt if received[0] == signal.SIGINT else SystemExit(128 + received[0])
