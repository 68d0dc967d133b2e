import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from qventure.studies.entries import Entry, Outcome
from qventure.studies.findings import Condition
from qventure.studies.learning import measures_of, running_mean
from qventure.studies.tables import tables_of


def curve(steps, scores):
    return {"steps": np.array(steps, float), "score": np.array(scores, float)}


def test_a_score_counts_for_the_steps_since_the_last_one():
    found = measures_of(curve([10, 40, 40], [0, 2, 6]))
    assert found["mean over all steps"] == pytest.approx((10 * 0 + 30 * 4) / 40)
    assert found["mean of the last 10"] == pytest.approx(8 / 3)


def test_a_fall_is_from_the_best_full_mean_so_far():
    scores = [50] + [0] * 9 + [20] * 10 + [8] * 10 + [11] * 10
    found = measures_of(curve(range(1, 41), scores))
    assert (found["largest fall"], found["mean of the last 10"], found["episodes"]) == (12, 11, 40)


@pytest.mark.parametrize(
    ("scores", "episodes"),
    [([-20] * 15 + [20] * 30, 25), ([0] * 10 + [100] + [20] * 19, 20), ([5, 1, 0], 3)],
)
def test_episodes_are_counted_until_the_mean_is_near_its_best(scores, episodes):
    found = measures_of(curve(range(1, len(scores) + 1), scores))
    assert found["episodes to near its best"] == episodes


@given(st.lists(st.integers(-21, 21), min_size=1), st.integers(1, 12))
def test_a_running_mean_is_that_of_each_window(scores, window):
    expected = [np.mean(scores[: end + 1][-window:]) for end in range(len(scores))]
    assert running_mean(np.array(scores, float), window) == pytest.approx(expected)


def test_the_unit_of_an_overestimate_is_the_seed():
    seeds = [[[3, 1], [1, 1], [2, 1]], [[4, 1]]]
    outcomes = [Outcome("p", {}, seed=n, calibration=pairs) for n, pairs in enumerate(seeds)]
    (table,) = tables_of(Condition("pong", [Entry("pong", "DQN", outcomes)]))
    (row,) = table.rows
    assert (row["measure"], row["mean"], row["seeds"]) == ("overestimate", 2, 2)
    assert row["high"] == pytest.approx(2 + 12.706, abs=1e-3)
