"""What all stored files share: a format version, and being named when they are damaged."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from safetensors import SafetensorError

from qventure.errors import QventureError
from qventure.runs.atomic import replacing

FORMAT_VERSION = 1


@contextmanager
def reading(file: Path) -> Iterator[None]:
    """Blame `file` for whatever goes wrong in making sense of it."""
    try:
        yield
    except QventureError:
        raise
    except FileNotFoundError as error:
        raise QventureError(f"{file} is missing.") from error
    except (ValueError, LookupError, TypeError, RuntimeError, SafetensorError) as error:
        cause = f"{type(error).__name__}: {error}".splitlines()[0]
        raise QventureError(f"{file} is damaged ({cause}).") from error


def check_format(found: int, file: Path) -> None:
    if found > FORMAT_VERSION:
        raise QventureError(
            f"{file} has format {found}, and this version reads up to {FORMAT_VERSION}. Upgrade it."
        )


def read_json(file: Path) -> dict[str, Any]:
    with reading(file):
        content = dict(json.loads(file.read_bytes()))
        check_format(content.pop("format"), file)
    return content


def write_json(file: Path, content: dict[str, Any]) -> None:
    with replacing(file) as scratch:
        text = json.dumps({"format": FORMAT_VERSION, **content}, indent=2)
        scratch.write_text(text + "\n", "utf-8")
