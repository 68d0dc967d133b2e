import math

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from qventure import QventureError
from qventure.risk import CVaR, ExpectedUtility, ExpectedValue, Prospect, parse

NEUTRAL = Prospect(alpha=1, beta=1, loss_aversion=1, gamma=1, delta=1)
ATTITUDES = [
    ExpectedValue(),
    ExpectedUtility("exponential"),
    ExpectedUtility("exponential", aversion=-0.3),
    ExpectedUtility("power", wealth=101),
    Prospect(),
    Prospect(weighting="prelec"),
    CVaR(0.3),
]


@st.composite
def lotteries(draw):
    pairs = draw(st.lists(st.tuples(st.integers(-100, 100), st.integers(1, 20)), min_size=1))
    outcomes, counts = np.array(pairs).T
    return outcomes.astype(float), counts / counts.sum()


# From the tests of the R packages gary-au/pt and JanaJarecki/cognitivemodels.
@pytest.mark.parametrize(
    ("outcomes", "chances", "measure", "expected"),
    [
        ([12, 7, -2, -5], [0.15, 0.35, 0.30, 0.20], "value", -0.104741),
        ([100, 50], [0.85, 0.15], "certainty_equivalent", 82.234565),
        ([100, 7], [0.95, 0.05], "certainty_equivalent", 79.049518),
        ([100, 50], [0.4, 0.4], "value", 28.716025),
        ([200, 30], [0.71, 0.19], "value", 60.647660),
        ([300, 100], [0.42, 0.36], "value", 69.654297),
    ],
)
def test_prospects_have_their_published_values(outcomes, chances, measure, expected):
    assert getattr(Prospect(), measure)(outcomes, chances) == pytest.approx(expected, abs=1e-6)


def test_probabilities_have_their_published_weights():
    chances = [0.01, 0.1, 0.5, 0.9]
    gains, losses = Prospect().weight(chances), Prospect().weight(chances, loss=True)
    assert gains == pytest.approx([0.055266, 0.186303, 0.420639, 0.711716], abs=1e-6)
    assert losses == pytest.approx([0.039672, 0.170145, 0.453988, 0.774903], abs=1e-6)
    assert Prospect().weight(0.001, loss=True) / 0.001 == pytest.approx(8, abs=0.5)


# Kahneman and Tversky (1979): A, B, the percentage who chose A, and the two values.
PROBLEMS = {
    "1": (([2500, 2400], [0.33, 0.66]), (2400, 1), 18, 871.30, 943.16),
    "2": ((2500, 0.33), (2400, 0.34), 83, 326.75, 320.12),
    "7": ((6000, 0.45), (3000, 0.9), 14, 834.87, 816.91),
    "8": ((6000, 0.001), (3000, 0.002), 73, 30.53, 25.03),
    "7'": ((-6000, 0.45), (-3000, 0.9), 92, -2009.57, -2001.23),
    "8'": ((-6000, 0.001), (-3000, 0.002), 30, -40.00, -34.84),
    "11": ((1000, 0.5), (500, 1), 16, 183.62, 237.19),
    "12": ((-1000, 0.5), (-500, 1), 69, -445.89, -533.67),
}


@pytest.mark.parametrize("problem", PROBLEMS)
def test_the_theory_predicts_the_majority_except_in_problem_seven(problem):
    a, b, chose_a, *expected = PROBLEMS[problem]
    values = [Prospect().value(*a), Prospect().value(*b)]
    assert values == pytest.approx(expected, abs=0.005)
    assert ((values[0] > values[1]) == (chose_a > 50)) == (not problem.startswith("7"))


def test_prelec_weights_cross_the_diagonal_at_one_over_e():
    weights = Prospect(weighting="prelec", gamma=0.2).weight([0, 1 / math.e, math.exp(-32), 1])
    assert weights == pytest.approx([0, 1 / math.e, math.exp(-2), 1])


def test_cvar_splits_the_outcome_at_its_level():
    assert CVaR(0.25).value([10, -20, 0], [0.7, 0.1, 0.2]) == pytest.approx(-8)
    assert CVaR(0.5).value([4, 1, 3, 2]) == pytest.approx(1.5)


def test_utilities_by_hand():
    root = ExpectedUtility("power")
    assert (root.value([0, 100]), root.certainty_equivalent([0, 100])) == pytest.approx((5, 25))
    halving = ExpectedUtility("exponential", aversion=math.log(2))
    assert halving.certainty_equivalent([0, 2]) == pytest.approx(-math.log2(0.625))
    assert halving.value([0, 2]) == pytest.approx(0.375 / math.log(2))
    assert ExpectedUtility().value([1, 5], [0.25, 0.5]) == pytest.approx(2.75)


def test_exponential_utility_does_not_overflow():
    wary = ExpectedUtility("exponential", aversion=1)
    sure = wary.certainty_equivalent([-1e6, -5000, 0], [0, 0.5, 0.5])
    assert sure == pytest.approx(-5000 + math.log(2))


def test_loss_aversion_matters_only_with_outcomes_on_both_sides():
    mild, strong = Prospect(loss_aversion=1), Prospect(loss_aversion=4)
    assert mild.value([90, 125]) == strong.value([90, 125])
    assert strong.certainty_equivalent([90, 125], reference=100) < 100
    assert mild.certainty_equivalent([90, 125], reference=100) > 100


@given(lotteries(), st.sampled_from(ATTITUDES))
def test_splitting_and_reordering_outcomes_changes_nothing(lottery, attitude):
    outcomes, chances = lottery
    split = np.append(outcomes, outcomes[::-1]), np.append(0.3 * chances, 0.7 * chances[::-1])
    expected = attitude.certainty_equivalent(*lottery)
    assert attitude.certainty_equivalent(*split) == pytest.approx(expected, abs=1e-7)


@given(lotteries(), st.sampled_from(ATTITUDES))
def test_a_better_outcome_never_lowers_a_lottery(lottery, attitude):
    outcomes, chances = lottery
    sure = attitude.certainty_equivalent(outcomes, chances)
    assert outcomes.min() - 1e-7 <= sure <= outcomes.max() + 1e-7
    outcomes[0] += 5
    assert attitude.certainty_equivalent(outcomes, chances) >= sure - 1e-7


@given(
    lotteries(),
    st.sampled_from([NEUTRAL, CVaR(1), ExpectedUtility("power", exponent=1, wealth=100)]),
)
def test_neutral_settings_give_the_mean(lottery, attitude):
    assert attitude.neutral
    sure = attitude.certainty_equivalent(*lottery, reference=7)
    assert sure == pytest.approx(np.dot(*lottery), abs=1e-9)


@pytest.mark.parametrize("attitude", ATTITUDES, ids=str)
def test_a_batch_is_judged_like_its_rows_and_in_pytorch(attitude):
    samples = np.sort(np.random.default_rng(0).normal(0, 20, (3, 4, 8)))
    rows = [
        [attitude.certainty_equivalent(row, [1 / 8] * 8, 2) for row in each] for each in samples
    ]
    np.testing.assert_allclose(attitude.certainty_equivalent(samples, reference=2), rows)
    judged = attitude.judge(torch.tensor(samples), torch.full((8,), 1 / 8), torch.tensor(2), torch)
    np.testing.assert_allclose(judged, rows, atol=1e-4)


@pytest.mark.parametrize("attitude", [*ATTITUDES, NEUTRAL], ids=str)
def test_an_attitude_is_read_back_from_its_text(attitude):
    assert parse(str(attitude)).model_dump() == attitude.model_dump()


def test_attitudes_are_read_as_people_type_them():
    assert parse(" Prospect: loss-aversion = 1.5, ") == Prospect(loss_aversion=1.5)
    assert parse("CVaR:0.1") == parse("cvar:level=.1") == CVaR(0.1)
    assert parse("expected_utility:exponential,aversion=2").aversion == 2


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("prospect:gamma=0.2", "gamma cannot be 0.2"),
        ("prospect:delta=0.27", "delta cannot be 0.27"),
        ("prospect:loss_aversoin=2", "Did you mean 'loss_aversion'"),
        ("prospect:2", "NAME=VALUE"),
        ("cvar:0,25", "each setting once"),
        ("cvar:25", "level cannot be"),
        ("cvar:nan", "level cannot be"),
        ("cvar:alpha=0.1", "settings are: level"),
        ("expected-utility:aversion=1", "aversion needs utility=exponential"),
        ("propsect", "Did you mean 'prospect'"),
    ],
)
def test_a_bad_attitude_is_refused_by_name(text, message):
    with pytest.raises(QventureError, match=message):
        parse(text)


@pytest.mark.parametrize(
    ("lottery", "message"),
    [
        (([1, 2], [0.7, 0.7]), "sum to over 1"),
        (([1, 2], [-0.1, 0.5]), "negative"),
        (([1, 2], [0.5]), "do not fit"),
        (([1, math.nan],), "finite"),
        (([],), "one or more"),
        (([-4, 1],), "wealth to at least 4"),
    ],
)
def test_a_bad_lottery_is_refused(lottery, message):
    with pytest.raises(QventureError, match=message):
        ExpectedUtility("power").value(*lottery)
