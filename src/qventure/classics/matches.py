"""Backgammon games against other players."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from qventure.classics.backgammon import (
    START,
    Board,
    Plays,
    empty_plays,
    has_won,
    legal_plays,
    roll_dice,
    turned,
)
from qventure.classics.pubeval import pubeval_scores
from qventure.classics.td_gammon import Weights, win_chances
from qventure.envs.scores import Episode
from qventure.errors import QventureError, did_you_mean
from qventure.intervals import Interval, share_interval
from qventure.learn.evaluation import Evaluation

YARDSTICK = "pubeval"
"""What a run measures its progress against. Nothing is learned from these games."""
OPPONENTS = (YARDSTICK, "random")

Player = Callable[[Board, Plays], np.ndarray]
"""Scores each of a board's plays, of which the highest is made."""


@dataclass(frozen=True)
class WinRate(Evaluation):
    """Each score is 1 for a win and 0 for a loss."""

    @property
    def ci95(self) -> Interval:
        return share_interval(self.mean, len(self.scores))

    def __str__(self) -> str:
        low, high = self.ci95
        return (
            f"Won {self.mean:.1%} of {len(self.scores):,} games "
            f"(95% interval {low:.1%} to {high:.1%})\nProtocol {self.protocol}"
        )


def protocol_against(opponent: str) -> str:
    return f"backgammon: share of single games won against {opponent}, no cube, opening in turn"


def play_games(
    weights: Weights, opponent: str, games: int, rng: np.random.Generator
) -> Iterator[Episode]:
    room = empty_plays()
    players: list[Player] = [
        lambda _, plays: win_chances(weights, plays),
        _find_player(opponent, rng),
    ]
    for game in range(games):
        board, turns = START, 0
        while not has_won(board):
            board = turned(board)
            # The plain function is the quicker here, as it need not unpack the generator.
            plays = legal_plays(board, *roll_dice.py_func(rng, turns == 0), room)
            board, turns = plays[players[(game + turns) % 2](board, plays).argmax()], turns + 1
        yield Episode(env=0, score=float((game + turns) % 2), length=turns, truncated=False)


def _find_player(name: str, rng: np.random.Generator) -> Player:
    if name not in OPPONENTS:
        hint = did_you_mean(name, OPPONENTS, f"Choose from {', '.join(OPPONENTS)}.")
        raise QventureError(f"Unknown opponent {name!r}. {hint}")
    return pubeval_scores if name == YARDSTICK else lambda _, plays: rng.random(len(plays))
