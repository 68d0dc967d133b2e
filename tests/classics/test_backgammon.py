import gnubg_nn
import numpy as np
import pytest

from qventure import QventureError
from qventure.classics.backgammon import START, empty_plays, has_won, legal_plays, roll_dice, turned
from qventure.classics.notation import as_lists, position_id, read_position, write_play


def board_of(mover, opponent):
    """Each side's checkers by its own point numbers, with 25 for the bar."""
    sides = (opponent, mover)
    return read_position([[side.get(point, 0) for point in range(1, 26)] for side in sides])


def plays_of(mover, opponent, *roll):
    board = board_of(mover, opponent)
    return {write_play(board, play) for play in legal_plays(board, *roll, empty_plays())}


def test_plays_and_ids_agree_with_gnu_backgammon_along_random_games():
    rng, room, board, seen = np.random.default_rng(0), empty_plays(), START, set()
    for roll in rng.integers(1, 7, (3000, 2)).tolist():
        lists, plays = as_lists(board), legal_plays(board, *roll, room)
        theirs = sorted(gnubg_nn.moves(lists, *roll)) or [gnubg_nn.key_of_board(lists)]
        assert sorted(gnubg_nn.key_of_board(as_lists(play)) for play in plays) == theirs
        assert position_id(board) == gnubg_nn.position_id(lists)
        assert as_lists(read_position(position_id(board))) == lists
        play = rng.choice(plays)
        seen |= set(write_play(board, play).replace("/", " ").split())
        board = START if has_won(play) else turned(play)
    assert {"bar", "off", "no"} <= seen


def test_the_higher_die_is_played_when_only_one_can_be():
    assert plays_of({24: 1}, {12: 2}, 5, 6) == {"24/18"}  # the 13 point is blocked


def test_the_bar_comes_first_and_a_hit_is_marked():
    assert plays_of({25: 2, 6: 3}, {3: 1, 5: 2}, 3, 5) == {"bar/22*"}
    assert plays_of({25: 1, 6: 3}, {3: 2, 5: 2}, 3, 5) == {"no move"}


def test_a_high_die_bears_off_only_the_rearmost_checker():
    assert plays_of({4: 1, 2: 3}, {1: 1}, 6, 6) == {"4/off 2/off 2/off 2/off"}


def test_the_most_plays_that_a_roll_can_have_fit():
    board = board_of(
        dict.fromkeys([24, 22, 20, 18, 16, 14, 12, 10, 8, 7, 6, 5, 4, 3, 2], 1), {25: 1}
    )
    plays = legal_plays.py_func(board, 1, 1, room := empty_plays())
    assert len(plays) == len(gnubg_nn.moves(as_lists(board), 1, 1)) > 2000
    assert not room[-1].any()


def test_the_dice_are_fair_and_never_open_with_a_double():
    rng = np.random.default_rng(0)
    assert len({roll_dice.py_func(rng, True) for _ in range(1000)}) == 30
    assert len({roll_dice.py_func(rng, False) for _ in range(1000)}) == 36


def test_a_copied_id_may_have_its_match_id():
    assert (read_position(" 4HPwATDgc/ABMA:cAkAAAAAAAAA\n") == START).all()


@pytest.mark.parametrize(
    ("position", "message"),
    [
        ("4HPwATDgc", "14 characters"),
        ("//////////////", "two lists of 25"),
        ("AAAAAAAAAAAAAA", "does not have 1 to 15"),
        ("AAAAAAAAAAAA/w", "beyond the board"),
        ([[0] * 24] * 2, "two lists of 25"),
        ([[1.5] * 25] * 2, "two lists of 25"),
        ([[1] + [0] * 24, [0] * 23 + [1, 0]], "both sides are on the 24 point"),
    ],
)
def test_an_impossible_position_is_refused(position, message):
    with pytest.raises(QventureError, match=message):
        read_position(position)
