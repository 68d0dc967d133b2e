"""Backgammon games against other players."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from importlib.util import find_spec

import numpy as np

from qventure.classics.backgammon import (
    START,
    Board,
    empty_plays,
    has_won,
    legal_plays,
    move_checker,
    roll_dice,
    turned,
)
from qventure.classics.notation import as_lists
from qventure.classics.td_gammon import Weights, win_chances
from qventure.envs.scores import Episode
from qventure.errors import QventureError, did_you_mean
from qventure.intervals import Interval, share_interval
from qventure.learn.evaluation import Evaluation

OPPONENTS = ("pubeval", "gnubg", "random")

Player = Callable[[Board, int, int], Board]
"""Takes a board and a roll, and gives the board after its play."""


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


def training_opponent() -> str:
    """What a run measures its progress against. Nothing is learned from these games."""
    return "pubeval" if find_spec("gnubg_nn") else "random"


def protocol_against(opponent: str) -> str:
    return f"backgammon: share of single games won against {opponent}, no cube, opening in turn"


def play_games(
    weights: Weights, opponent: str, games: int, rng: np.random.Generator
) -> Iterator[Episode]:
    room = empty_plays()

    def agent(board: Board, first_die: int, second_die: int) -> Board:
        plays = legal_plays(board, first_die, second_die, room)
        return np.asarray(plays[win_chances(weights, plays).argmax()])

    players = agent, _find_player(opponent, rng)
    for game in range(games):
        board, turns = START, 0
        while not has_won(board):
            # The plain function is the quicker here, as it need not unpack the generator.
            roll = roll_dice.py_func(rng, turns == 0)
            board, turns = players[(game + turns) % 2](turned(board), *roll), turns + 1
        yield Episode(env=0, score=float((game + turns) % 2), length=turns, truncated=False)


def _find_player(name: str, rng: np.random.Generator) -> Player:
    if name not in OPPONENTS:
        hint = did_you_mean(name, OPPONENTS, f"Choose from {', '.join(OPPONENTS)}.")
        raise QventureError(f"Unknown opponent {name!r}. {hint}")
    room = empty_plays()
    if name == "random":
        return lambda board, first, second: rng.choice(legal_plays(board, first, second, room))
    if not find_spec("gnubg_nn"):
        raise QventureError(
            f'{name} needs the backgammon extra. In the checkout: pip install ".[backgammon]". '
            "Or use --opponent random."
        )
    import gnubg_nn

    def outsider(board: Board, first: int, second: int) -> Board:
        # With one play, or none, there is nothing to ask.
        if len(plays := legal_plays(board, first, second, room)) == 1:
            return np.asarray(plays[0])
        if name == "pubeval":
            moves = np.reshape(gnubg_nn.pub_best_move(as_lists(board), first, second), (-1, 2))
        else:
            moves = np.array(gnubg_nn.best_move(as_lists(board), first, second)) - 1
        for source, target in moves.tolist():
            move_checker(board, source, target)
        return board

    return outsider
