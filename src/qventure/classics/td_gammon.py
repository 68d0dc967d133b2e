"""TD-Gammon (Tesauro, 1994): TD(lambda) with eligibility traces, by self-play.

The network gives the chance that the player who has just moved will win. Its weights are those
of a `QNetwork` with one action, which compiled code reads and changes in place.
"""

from typing import NamedTuple, Self

import numpy as np
from numba import njit
from numpy.typing import NDArray

from qventure.classics.backgammon import (
    BAR,
    CHECKERS,
    POINTS,
    SIDE,
    START,
    Board,
    Plays,
    has_won,
    legal_plays,
    roll_dice,
    turned,
)
from qventure.envs.spaces import Part, Spaces
from qventure.learn.networks import QNetwork

Float = np.float32
Floats = NDArray[Float]

_INPUTS_A_SIDE = 4 * POINTS + 2
INPUTS = 2 * _INPUTS_A_SIDE
SPACES = Spaces((Part("numbers", (INPUTS,)),), actions=1)

_ONE = np.float32(1)


class Weights(NamedTuple):
    """Or their traces."""

    hidden: Floats
    """Shaped (inputs, units), so that an input's weights lie together."""
    hidden_bias: Floats
    output: Floats
    output_bias: Floats

    @classmethod
    def shared_with(cls, network: QNetwork) -> Self:
        hidden, hidden_bias, output, output_bias = network.parameters()
        hidden.data = hidden.data.T.contiguous().T
        tensors = hidden.T, hidden_bias, output[0], output_bias
        return cls(*(tensor.detach().numpy() for tensor in tensors))

    def blank(self) -> Weights:
        return Weights(*map(np.zeros_like, self))


@njit(cache=True)
def encode(board: Board, inputs: Floats) -> None:
    """Tesauro's raw encoding: four inputs a point, then the bar and the checkers borne off."""
    for side in range(2):
        first, on_board = side * _INPUTS_A_SIDE, np.int64(board[side * SIDE + BAR])
        for point in range(POINTS):
            count, at = board[side * SIDE + point], first + 4 * point
            inputs[at], inputs[at + 1], inputs[at + 2] = count > 0, count > 1, count > 2
            inputs[at + 3] = max(count - 3, 0) / 2
            on_board += count
        inputs[first + 4 * POINTS] = board[side * SIDE + BAR] / 2
        inputs[first + 4 * POINTS + 1] = (CHECKERS - on_board) / CHECKERS


@njit(cache=True, fastmath=True)
def win_chances(weights: Weights, plays: Plays) -> Floats:
    """After each play. They differ in few inputs, so only those differences are summed."""
    chances = np.ones(len(plays), np.float32)
    inputs, summed = np.empty(INPUTS, np.float32), np.zeros(INPUTS, np.float32)
    sums, units = weights.hidden_bias.copy(), np.empty_like(weights.hidden_bias)
    for index in range(len(plays)):
        if not has_won(plays[index]):
            encode(plays[index], inputs)
            _update_sums(weights, inputs, summed, sums)
            chances[index] = _predict(weights, sums, units)
    return chances


@njit(cache=True, fastmath=True)
def learn(
    weights: Weights, traces: Weights, board: Board, outcome: float, rate: float, decay: float
) -> float:
    """Move the chance for `board` towards `outcome`, and earlier ones with it. Return the error.

    Earlier boards belong to the two players in turn, so the traces change sign at each step.
    """
    inputs, sums = np.empty(INPUTS, np.float32), weights.hidden_bias.copy()
    units = np.empty_like(sums)
    encode(board, inputs)
    _update_sums(weights, inputs, np.zeros(INPUTS, np.float32), sums)
    chance = _predict(weights, sums, units)
    slope = chance * (_ONE - chance)
    unit_slopes = slope * weights.output * units * (_ONE - units)
    step, kept = np.float32(rate * (outcome - chance)), np.float32(-decay)
    for row in range(INPUTS):
        _follow(weights.hidden[row], traces.hidden[row], unit_slopes, inputs[row], kept, step)
    _follow(weights.hidden_bias, traces.hidden_bias, unit_slopes, _ONE, kept, step)
    _follow(weights.output, traces.output, units, slope, kept, step)
    _follow(weights.output_bias, traces.output_bias, np.ones(1, np.float32), slope, kept, step)
    return float(outcome - chance)


@njit(cache=True)
def play_itself(
    weights: Weights,
    traces: Weights,
    room: Plays,
    rng: np.random.Generator,
    rate: float,
    decay: float,
) -> tuple[int, float]:
    """Learn from one game, and return its turns and their summed squared error."""
    for trace in (traces.hidden.ravel(), traces.hidden_bias, traces.output, traces.output_bias):
        trace[:] = 0
    board, turns, squares = turned(START), 0, 0.0
    while not has_won(board):
        first_die, second_die = roll_dice(rng, turns == 0)
        plays = legal_plays(turned(board), first_die, second_die, room)
        chances = win_chances(weights, plays)
        best = chances.argmax()
        if turns:
            squares += learn(weights, traces, board, 1.0 - chances[best], rate, decay) ** 2
        board, turns = plays[best].copy(), turns + 1
    return turns, squares


@njit(cache=True, fastmath=True, inline="always")
def _update_sums(weights: Weights, inputs: Floats, summed: Floats, sums: Floats) -> None:
    """Make `sums`, which are those of the inputs `summed`, those of `inputs`."""
    hidden = weights.hidden
    for row in range(INPUTS):
        change = inputs[row] - summed[row]
        if change:
            summed[row] = inputs[row]
            for unit in range(len(sums)):
                sums[unit] += change * hidden[row, unit]


@njit(cache=True, fastmath=True, inline="always")
def _predict(weights: Weights, sums: Floats, units: Floats) -> np.float32:
    total, output = weights.output_bias[0], weights.output
    for unit in range(len(sums)):
        units[unit] = _ONE / (_ONE + np.exp(-sums[unit]))
        total += output[unit] * units[unit]
    return np.float32(_ONE / (_ONE + np.exp(-total)))


@njit(cache=True, fastmath=True, inline="always")
def _follow(
    weights: Floats, traces: Floats, slopes: Floats, scale: Float, kept: Float, step: Float
) -> None:
    for unit in range(len(weights)):
        traces[unit] = kept * traces[unit] + scale * slopes[unit]
        weights[unit] += step * traces[unit]
