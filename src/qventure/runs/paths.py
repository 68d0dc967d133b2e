"""Where results go when the user does not say."""

import itertools
import re
from collections.abc import Iterator
from pathlib import Path

DEFAULT_PARENT = Path("runs")


def default_paths(env: str) -> Iterator[Path]:
    bare_name = re.sub(r"^.*[/:]|-v\d+$", "", env)
    stem = re.sub(r"[^\w-]", "", bare_name).lower() or "run"
    yield DEFAULT_PARENT / stem
    for number in itertools.count(2):
        yield DEFAULT_PARENT / f"{stem}-{number}"
