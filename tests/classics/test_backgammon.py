import numpy as np
import pytest

from outside_rules import compare_rules
from qventure import QventureError
from qventure.classics.backgammon import START, empty_plays, legal_plays, roll_dice
from qventure.classics.notation import position_id, read_position, write_play
from qventure.classics.pubeval import pubeval_scores


def board_of(mover, opponent):
    """Each side's checkers by its own point numbers, with 25 for the bar."""
    sides = (opponent, mover)
    return read_position([[side.get(point, 0) for point in range(1, 26)] for side in sides])


def plays_of(mover, opponent, *roll):
    board = board_of(mover, opponent)
    return {write_play(board, play) for play in legal_plays(board, *roll, empty_plays())}


def test_plays_agree_with_open_spiel_along_random_games():
    counts = compare_rules(seed=0, positions=600)
    assert counts.pop("disagree") == 0
    assert min(counts.values()) > 10


def test_an_id_is_gnu_backgammon_s():
    mover = {2: 1, 3: 3, 5: 2, 6: 3, 7: 1, 9: 1, 13: 2, 17: 1, 24: 1}
    board = board_of(mover, {5: 2, 6: 3, 7: 2, 21: 2, 24: 4, 25: 2})
    assert position_id(board) == "sBsAGG86u4QhIA"
    assert (read_position("sBsAGG86u4QhIA") == board).all()


@pytest.mark.parametrize(
    ("position", "roll", "moves"),
    [
        ("8+4cAABjzgADHg", (1, 6), "23/17 17/16"),
        ("sBsAGG86u4QhIA", (4, 5), "7/2 17/13"),
        ("g7fBgCG2mYUBAw", (6, 4), "13/7 13/9"),
        ("4DPjASjgM/gCJA", (4, 1), "6/2* 2/1*"),
        ("7QAAgL9HMEAAAA", (2, 5), "10/5 18/16"),
        ("vwEAAL5vSgAAAA", (3, 3), "8/5 6/3 3/off 3/off"),
        ("0h4AAAoAAAAAAA", (1, 2), "2/off 1/off"),
    ],
)
def test_pubeval_plays_as_gnu_backgammon_s_copy_of_it_does(position, roll, moves):
    plays = legal_plays(board := read_position(position), *roll, empty_plays())
    assert write_play(board, plays[pubeval_scores(board, plays).argmax()]) == moves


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
    assert len(plays) == 2207  # as GNU Backgammon counts them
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
