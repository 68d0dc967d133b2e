"""Reads logged transitions from a CSV file."""

import csv
import re
from array import array
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from qventure.envs.spaces import Part, Spaces
from qventure.errors import QventureError
from qventure.learn.replay import Batch

LARGEST_FILE_BYTES = 10**9

_OUTCOME = ("action", "reward", "terminated")
_NEXT = "next_"
_ENDING = re.compile(r"[0-9]{1,9}$")
_KINDS = {"action": "a whole number", "terminated": "0, 1, true or false"}
_FLAGS = {"false": "0", "true": "1"}
_LARGEST = float(np.finfo(np.float32).max)

Rows = Iterator[tuple[int, list[str]]]


class Transitions(NamedTuple):
    file: Path
    states: NDArray[np.float32]
    successors: NDArray[np.float32]
    actions: NDArray[np.int64]
    rewards: NDArray[np.float32]
    terminated: NDArray[np.bool_]

    @property
    def spaces(self) -> Spaces:
        first, last = int(self.actions.min()), int(self.actions.max())
        return Spaces((Part("numbers", self.states.shape[1:]),), last - first + 1, first)

    def require_fit(self, spaces: Spaces, env_name: str) -> None:
        if spaces != self.spaces:
            numbering = f"from {self.spaces.first_action} and {spaces.first_action}"
            raise QventureError(
                f"{self.file} has {self.spaces}, but {env_name} has {spaces}"
                f"{' and masks' * spaces.masked}. They number actions {numbering}."
            )

    def batch(self, gamma: float) -> Batch:
        spaces, count = self.spaces, len(self.actions)
        return Batch(
            spaces.unmasked(self.states),
            self.actions - spaces.first_action,
            self.rewards,
            np.float32(gamma) * ~self.terminated,
            spaces.unmasked(self.successors),
            np.ones(count, np.float32),
            np.arange(count),
        )


def read_transitions(file: Path) -> Transitions:
    try:
        if file.stat().st_size > LARGEST_FILE_BYTES:
            raise QventureError(f"It is over the limit of {LARGEST_FILE_BYTES / 1e9:g} GB.")
        with file.open(encoding="utf-8-sig", newline="") as text:
            delimiter = max(",;\t", key=text.readline().count)
            text.seek(0)
            reader = csv.reader(text, delimiter=delimiter, skipinitialspace=True)
            table = _read_table((reader.line_num, row) for row in reader if "".join(row).strip())
        states, successors = np.hsplit(table[:, : -len(_OUTCOME)].astype(np.float32), 2)
        actions, rewards, terminated = table[:, -len(_OUTCOME) :].T
        _require_all_actions(actions)
    except (OSError, UnicodeError, csv.Error) as error:
        raise QventureError(f"Cannot read {file} as CSV in UTF-8: {error}") from None
    except QventureError as error:
        raise QventureError(f"{file}: {error}") from None
    outcome = actions.astype(np.int64), rewards.astype(np.float32), terminated > 0
    return Transitions(file, states.copy(), successors.copy(), *outcome)


def _read_table(rows: Rows) -> NDArray[np.float64]:
    """A row for each transition: its state, its next state and its outcome."""
    names = [name.strip().lower() for name in next(rows, (0, []))[1]]
    columns = _order_columns(names)
    cells, lines, flag = array("d"), array("q"), columns[-1]
    for line, row in rows:
        if len(row) != len(names):
            raise QventureError(f"Line {line} has {len(row)} values, for {len(names)} columns.")
        row[flag] = _FLAGS.get(row[flag].strip().lower(), row[flag])
        try:
            for column in columns:
                cells.append(float(row[column]))
        except ValueError:
            raise _bad_cell(line, names[column], row[column]) from None
        lines.append(line)
    if not lines:
        raise QventureError("It has no transitions under its first line.")

    table = np.frombuffer(cells).reshape(len(lines), -1)
    sound = np.abs(table) <= _LARGEST
    actions, _, flags = table[:, -len(_OUTCOME) :].T
    sound[:, -len(_OUTCOME)] = (actions == actions.round()) & (abs(actions) < 1e9)
    sound[:, -1] = (flags == 0) | (flags == 1)
    for at, column in np.argwhere(~sound)[:1].tolist():
        raise _bad_cell(lines[at], names[columns[column]], table[at, column].item())
    return table


def _order_columns(names: Sequence[str]) -> list[int]:
    if len(names) < 2:
        raise QventureError("Its first line must name the columns, with commas between them.")
    for name, count in Counter(filter(None, names)).items():
        if count > 1:
            raise QventureError(f"It has two columns named {name}.")
    if "done" in names and "terminated" not in names:
        raise QventureError(
            "done may mark a true end or a time limit. If it marks only true ends, rename it "
            "terminated. If not, add that column, with 0 at time limits."
        )
    for name in _OUTCOME:
        if name not in names:
            raise QventureError(f"Its first line names no column {name}.")
    states = _order_states(names)
    return [names.index(name) for name in (*states, *(_NEXT + each for each in states), *_OUTCOME)]


def _order_states(names: Sequence[str]) -> list[str]:
    """By their numbers, since moving a column must not change what the agent's inputs mean."""
    states = [name.removeprefix(_NEXT) for name in names if name.startswith(_NEXT)]
    states = [name for name in states if name not in _OUTCOME]
    stems = {_ENDING.sub("", name) for name in states}
    for name in names:
        is_state = _ENDING.sub("", name) in stems or name.removeprefix(_NEXT) in states
        partner = name.removeprefix(_NEXT) if name.startswith(_NEXT) else _NEXT + name
        if is_state and partner not in names:
            raise QventureError(f"The column {name} needs a partner, {partner}.")
    numbered = {int(found[0]): name for name in states if (found := _ENDING.search(name))}
    if len(states) == 1 and not numbered:
        return states
    first = 0 if 0 in numbered else 1
    if not states or sorted(numbered) != list(range(first, first + len(states))):
        raise QventureError(
            "Give the state as pairs of columns that are numbered without gaps: "
            "state_0 and next_state_0, state_1 and next_state_1."
        )
    return [numbered[number] for number in sorted(numbered)]


def _bad_cell(line: int, name: str, value: object) -> QventureError:
    kind = _KINDS.get(name, "a finite number")
    return QventureError(f"On line {line}, {name} is {value!r}, which is not {kind}.")


def _require_all_actions(actions: NDArray[np.float64]) -> None:
    """An action that was never taken would have an arbitrary value, and might be chosen."""
    taken = np.unique(actions)
    for before in taken[:-1][np.diff(taken) > 1][:1]:
        raise QventureError(
            f"Action {before + 1:.0f} is never taken, so it cannot be valued. "
            "Number the actions without gaps."
        )
