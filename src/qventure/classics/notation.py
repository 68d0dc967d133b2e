"""Backgammon positions and plays as players write them."""

import base64
import re
from collections.abc import Sequence

import numpy as np

from qventure.classics.backgammon import (
    BAR,
    BOARD,
    CHECKERS,
    DICE,
    OPPONENT,
    POINTS,
    SIDE,
    SOURCES,
    Board,
    move_checker,
)
from qventure.errors import QventureError

Position = str | Sequence[Sequence[int]]
"""GNU Backgammon's position ID, or the opponent's 25 counts and then the mover's."""

_ID_BITS = 80


def read_position(position: Position) -> Board:
    counts = _of_id(position) if isinstance(position, str) else np.array(position, object)
    if counts.shape != (2, SIDE) or not all(count in range(CHECKERS + 1) for count in counts.flat):
        raise QventureError(
            f"A position is an ID, or two lists of {SIDE} counts: the opponent's points from its "
            "ace point and then its bar, and the mover's likewise."
        )
    if not all(1 <= total <= CHECKERS for total in counts.sum(1)):
        raise QventureError(f"In that position, a side does not have 1 to {CHECKERS} checkers.")
    opponent, mover = counts[:, :POINTS]
    if len(shared := np.flatnonzero(mover * opponent[::-1])):
        raise QventureError(f"In that position, both sides are on the {shared[0] + 1} point.")
    return counts.astype(np.int8).ravel()


def position_id(board: Board) -> str:
    """Each count is that many ones and a zero, packed from the lowest bit."""
    bits = "".join("1" * count + "0" for count in board[:BOARD].tolist())
    return base64.b64encode(int(bits[::-1], 2).to_bytes(_ID_BITS // 8, "little")).decode()[:-2]


def write_play(board: Board, play: Board) -> str:
    """Such as `bar/22* 6/off`."""
    board, moves = board.copy(), []
    for source, die in zip(play[SOURCES:DICE].tolist(), play[DICE:].tolist(), strict=True):
        if die:
            on_bar = board[OPPONENT + BAR]
            move_checker(board, source, source - die)
            start = "bar" if source == BAR else source + 1
            end = source - die + 1 if source >= die else "off"
            moves.append(f"{start}/{end}{'*' * (board[OPPONENT + BAR] - on_bar)}")
    return " ".join(moves) or "no move"


def _of_id(text: str) -> np.ndarray:
    # GNU Backgammon copies a position as ID:MATCH, in which the match plays no part here.
    if not (found := re.fullmatch(r"([A-Za-z0-9+/]{14})(:\S{12})?", text.strip())):
        raise QventureError(
            f"{text!r} is not a position ID, which has 14 characters, as in 4HPwATDgc/ABMA."
        )
    number = int.from_bytes(base64.b64decode(found[1] + "=="), "little")
    counts = [len(ones) for ones in f"{number:0{_ID_BITS + BOARD}b}"[::-1].split("0")]
    if any(counts[BOARD:]):
        raise QventureError(f"{text!r} is not a position ID: it has checkers beyond the board.")
    return np.reshape(counts[:BOARD], (2, SIDE))
