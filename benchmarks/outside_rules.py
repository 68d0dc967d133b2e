"""Checks our backgammon rules against OpenSpiel's, along its random games."""

from collections import Counter
from collections.abc import Iterator

import numpy as np
import pyspiel

from qventure.classics.backgammon import BAR, BOARD, HOME, MOVER, Board, empty_plays, legal_plays


def board_of(state: pyspiel.State, mover: int) -> Board:
    """From an observation: four numbers a point for each side, then the bars among others."""
    seen = np.array(state.observation_tensor(mover))
    units = seen[:192].reshape(2, 24, 4)
    ours, theirs = units @ (1, 2, 3, 1) + 3 * (units[..., 3] > 0)
    # Its first player moves towards the higher points.
    ours, theirs = (ours, theirs[::-1]) if mover else (ours[::-1], theirs)
    return np.concatenate((theirs, seen[195:196], ours, seen[192:193])).astype(np.int8)


def ends_of_turn(state: pyspiel.State) -> Iterator[pyspiel.State]:
    """OpenSpiel plays a double as two turns with no roll between them."""
    children = map(state.child, state.legal_actions())
    for child in {str(each): each for each in children}.values():
        yield from ends_of_turn(child) if child.is_player_node() else [child]


def compare_rules(seed: int, positions: int) -> Counter[str]:
    rng, room, counts = np.random.default_rng(seed), empty_plays(), Counter(disagree=0)
    state = (game := pyspiel.load_game("backgammon")).new_initial_state()
    for _ in range(positions):
        state = game.new_initial_state() if state.is_terminal() else state
        outcomes, chances = zip(*state.chance_outcomes(), strict=True)
        state.apply_action(rng.choice(outcomes, p=chances))
        mover = state.current_player()
        board, roll = board_of(state, mover), [*map(int, state.observation_tensor(mover)[-2:])]
        theirs = {board_of(end, mover).tobytes(): end for end in ends_of_turn(state)}
        ours = [play[:BOARD].tobytes() for play in legal_plays(board, *roll, room)]
        counts["disagree"] += sorted(ours) != sorted(theirs)
        counts["doubles"] += roll[0] == roll[1]
        counts["on_bar"] += bool(board[MOVER + BAR])
        counts["bearing_off"] += not board[MOVER + HOME :].any()
        counts["blocked"] += board.tobytes() in theirs
        state = [*theirs.values()][rng.integers(len(theirs))]
    return counts
