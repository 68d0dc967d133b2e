"""The rules of backgammon without the cube.

A board is laid out as GNU Backgammon has it: the opponent's 25 counts, then the mover's. Each
side counts from its own ace point, and its last count is the bar.
"""

import numpy as np
from numba import njit
from numpy.typing import NDArray

Board = NDArray[np.int8]
Plays = NDArray[np.int8]
"""A row for each play: the board that it leads to, then the point that each move starts from."""

CHECKERS, POINTS, HOME, BAR = 15, 24, 6, 24
SIDE = POINTS + 1
OPPONENT, MOVER, BOARD = 0, SIDE, 2 * SIDE
SOURCES, DICE = BOARD, BOARD + 4
"""Where a play's row lists its moves. A die of 0 was not used."""

START = np.zeros(BOARD, np.int8)
START.reshape(2, SIDE)[:, [5, 7, 12, 23]] = 5, 3, 5, 2

_ROW = DICE + 4
# Up to four moves from 15 points, in any order, and the shorter plays that lead to those.
_MOST_ROWS = 4096
# Boards are told apart by a random linear hash, in which two collide less than once in 10**17.
_MULTIPLIERS = np.random.default_rng(0).integers(2**63, size=BOARD)


def empty_plays() -> Plays:
    return np.zeros((_MOST_ROWS, _ROW), np.int8)


@njit(cache=True)
def roll_dice(rng: np.random.Generator, opening: bool) -> tuple[int, int]:
    """The opening roll is never a double."""
    while True:
        first, second = divmod(int(rng.random() * 36), 6)
        if first != second or not opening:
            return first + 1, second + 1


@njit(cache=True)
def has_won(board: Board) -> bool:
    return not board[MOVER:BOARD].any()


@njit(cache=True)
def turned(board: Board) -> Board:
    """The board as the other player sees it."""
    return np.concatenate((board[MOVER:BOARD], board[OPPONENT:MOVER]))


@njit(cache=True)
def legal_plays(board: Board, first_die: int, second_die: int, room: Plays) -> Plays:
    """One play for each board that can result, in `room`. A blocked roll has one, with no moves."""
    high, low = max(first_die, second_die), min(first_die, second_die)
    room[0] = 0
    room[0, :BOARD] = board[:BOARD]
    if high == low:
        start, end = 0, 1
        for move in range(4):
            further = _extend(room, start, end, end, high, move)
            if further == end:
                break
            start, end = end, further
        return room[start:end]

    highs = _extend(room, 0, 1, 1, high, 0)
    lows = _extend(room, 0, 1, highs, low, 0)
    both = _extend(room, highs, lows, _extend(room, 1, highs, lows, low, 1), high, 1)
    if both > lows:
        return _without_repeats(room[lows:both])
    # Only one die can be played, and it must be the higher if that is possible.
    return room[1:highs] if highs > 1 else room[min(1, lows - 1) : lows]


@njit(cache=True)
def move_checker(board: Board, source: int, target: int) -> None:
    """A target below 0 bears the checker off."""
    board[MOVER + source] -= 1
    if target >= 0:
        board[MOVER + target] += 1
        board[OPPONENT + BAR] += board[OPPONENT + POINTS - 1 - target]
        board[OPPONENT + POINTS - 1 - target] = 0


@njit(cache=True)
def _extend(room: Plays, start: int, end: int, count: int, die: int, move: int) -> int:
    """After the first `count` rows, list each way to follow a row from `start` to `end`."""
    for parent in range(start, end):
        rearmost = BAR
        while rearmost > 0 and not room[parent, MOVER + rearmost]:
            rearmost -= 1
        highest = rearmost
        if move and room[parent, DICE + move - 1] == die:
            # A double's moves can always be made from the back forwards, so no board repeats.
            highest = min(highest, room[parent, SOURCES + move - 1])
        for source in range(highest, BAR - 1 if rearmost == BAR else -1, -1):
            if not room[parent, MOVER + source]:
                continue
            target = source - die
            if target >= 0:
                allowed = room[parent, OPPONENT + POINTS - 1 - target] < 2
            else:
                allowed = rearmost < HOME and (target == -1 or source == rearmost)
            if allowed:
                for column in range(_ROW):
                    room[count, column] = room[parent, column]
                move_checker(room[count], source, target)
                room[count, SOURCES + move], room[count, DICE + move] = source, die
                count += 1
    return count


@njit(cache=True)
def _without_repeats(plays: Plays) -> Plays:
    hashes, kept = np.zeros(len(plays), np.int64), 0
    for index in range(len(plays)):
        digest = 0
        for column in range(BOARD):
            digest += plays[index, column] * _MULTIPLIERS[column]
        if digest not in hashes[:kept]:
            for column in range(_ROW):
                plays[kept, column] = plays[index, column]
            hashes[kept] = digest
            kept += 1
    return plays[:kept]
