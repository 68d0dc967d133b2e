"""Asks a backgammon agent how to play a roll."""

from collections.abc import Sequence
from typing import NamedTuple

from qventure.api.agent import Agent, AnyPath, as_agent
from qventure.classics.backgammon import START, empty_plays, legal_plays, turned
from qventure.classics.notation import Position, position_id, read_position, write_play
from qventure.classics.td_gammon import Weights, win_chances
from qventure.errors import QventureError


class Play(NamedTuple):
    moves: str
    win_chance: float
    position: str
    """The ID of what follows, with the opponent to roll."""


def rank(
    agent: Agent | AnyPath, roll: Sequence[int], position: Position | None = None
) -> list[Play]:
    """Every legal play, best first.

    `position` is GNU Backgammon's ID or board, and the default is the opening position.
    """
    agent = as_agent(agent)
    if not agent.plays_backgammon:
        raise QventureError(f"{agent.run} is not a run of `qventure train backgammon`.")
    if len(roll) != 2 or not all(die in range(1, 7) for die in roll):
        raise QventureError(f"A roll is two dice from 1 to 6, not {roll!r}.")
    board = START if position is None else read_position(position)
    plays = legal_plays(board, int(roll[0]), int(roll[1]), empty_plays())
    chances = win_chances(Weights.shared_with(agent.network), plays).tolist()
    ranked = sorted(zip(plays, chances, strict=True), key=lambda pair: -pair[1])
    return [
        Play(write_play(board, play), chance, position_id(turned(play))) for play, chance in ranked
    ]
