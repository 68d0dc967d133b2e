"""Tesauro's linear backgammon player, the usual yardstick for others."""

from pathlib import Path

import numpy as np
from numba import njit
from numpy.typing import NDArray

from qventure.classics.backgammon import (
    BAR,
    CHECKERS,
    MOVER,
    OPPONENT,
    POINTS,
    SIDE,
    Board,
    Plays,
)

_CONTACT, _RACE = np.loadtxt(Path(__file__).with_suffix(".txt")).reshape(2, SIDE, -1)


def pubeval_scores(board: Board, plays: Plays) -> NDArray[np.float64]:
    """The board before the play decides whether it is a race."""
    return _scores(_RACE if _is_race(board) else _CONTACT, plays)


@njit(cache=True)
def _is_race(board: Board) -> bool:
    theirs, ours = np.flatnonzero(board[OPPONENT:MOVER]), np.flatnonzero(board[MOVER:][:SIDE])
    return bool(theirs[-1] + ours[-1] < POINTS - 1)


@njit(cache=True)
def _scores(weights: NDArray[np.float64], plays: Plays) -> NDArray[np.float64]:
    scores = np.zeros(len(plays))
    for index, play in enumerate(plays):
        left = play[MOVER:][:SIDE].sum()
        score = weights[BAR, 0] * play[OPPONENT + BAR] / 2 + weights[BAR, 1] * (1 - left / CHECKERS)
        for point in range(POINTS):
            count, row = play[MOVER + point], weights[point]
            score += row[0] * (play[OPPONENT + POINTS - 1 - point] == 1) + row[1] * (count == 1)
            score += row[2] * (count >= 2) + row[3] * (count == 3) + row[4] * max(count - 3, 0) / 2
        scores[index] = score if left else np.inf
    return scores
