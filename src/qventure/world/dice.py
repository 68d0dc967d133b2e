"""Random numbers from a stream that one mission owns, so that its batch cannot change them."""

import math

import numpy as np

from qventure.world.state import Record, tiny

# The constants of SplitMix64 (Steele, Lea and Flood, 2014).
_GOLDEN = np.uint64(0x9E3779B97F4A7C15)
_MIXERS = np.uint64(0xBF58476D1CE4E5B9), np.uint64(0x94D049BB133111EB)

DICE = np.dtype([("state", np.uint64)], align=True)


@tiny
def _scrambled(bits: np.uint64) -> np.uint64:
    bits = (bits ^ (bits >> np.uint64(30))) * _MIXERS[0]
    bits = (bits ^ (bits >> np.uint64(27))) * _MIXERS[1]
    return bits ^ (bits >> np.uint64(31))


@tiny
def seed_dice(dice: Record, seed: int, purpose: int) -> None:
    dice.state = _scrambled(_scrambled(np.uint64(seed) + _GOLDEN) + np.uint64(purpose))


@tiny
def uniform(dice: Record) -> float:
    dice.state += _GOLDEN
    return float(_scrambled(dice.state) >> np.uint64(11)) / 2**53


@tiny
def below(dice: Record, count: int) -> int:
    return int(uniform(dice) * count)


@tiny
def two_normals(dice: Record) -> tuple[float, float]:
    """Marsaglia's polar method."""
    while True:
        x, y = 2 * uniform(dice) - 1, 2 * uniform(dice) - 1
        square = x * x + y * y
        if 0 < square < 1:
            stretch = math.sqrt(-2 * math.log(square) / square)
            return x * stretch, y * stretch
