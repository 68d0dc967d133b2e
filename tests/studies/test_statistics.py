import numpy as np
import pytest
from scipy import stats

from qventure.studies.calibration import known_returns
from qventure.studies.entries import Entry, Outcome
from qventure.studies.findings import judge
from qventure.studies.statistics import (
    Sample,
    bootstrap_interval,
    compare,
    holm,
    interquartile_mean,
    interval_of_share,
)
from qventure.studies.tables import tables_of

REPEATS = 1000


def learned(*means, seeds=None):
    return Sample(
        [np.array([mean - 9, mean + 9]) for mean in means], seeds or tuple(range(len(means)))
    )


def fixed(values, missions=b"same"):
    return Sample([np.array(values, float)], None, missions)


def entry(name, rows, trained, measure="completed", protocol="p"):
    missions = b"same" if measure == "completed" else None
    outcomes = [
        Outcome(protocol, {measure: np.array(row, float)}, missions, seed if trained else None)
        for seed, row in enumerate(rows)
    ]
    return Entry("here", name, outcomes)


def declares_a_difference(entries):
    return any(finding.differs for finding in judge(entries)[0].findings)


def test_intervals_stop_at_what_a_share_can_be():
    seeds = {"wild": (0.02, 0.1, 0.7), "good": (0.9, 0.99, 1.0)}
    entries = [
        entry(name, [np.full(5, mean) for mean in means], trained=True, measure="coverage")
        for name, means in seeds.items()
    ]
    results, comparisons, *_ = tables_of(judge(entries)[0])
    good, wild = results.rows
    assert (good["high"], wild["low"], comparisons.rows[0]["high"]) == (100, 0, 100)
    assert comparisons.rows[0]["low"] < 0


def test_holm_by_hand():
    assert holm([0.04, 0.01, 0.03, 0.6]) == pytest.approx([0.09, 0.04, 0.09, 0.6])


def test_seeds_are_paired_only_when_they_are_shared():
    a, b = [10, 21, 30, 43], [8, 20, 27, 41]
    paired, apart = (
        compare(learned(*a), learned(*b)),
        compare(learned(*a), learned(*b, seeds=(4, 5, 6, 7))),
    )
    assert paired.p == pytest.approx(stats.ttest_rel(a, b).pvalue)
    assert paired.interval == pytest.approx(tuple(stats.ttest_rel(a, b).confidence_interval()))
    assert apart.p == pytest.approx(stats.ttest_ind(a, b, equal_var=False).pvalue)
    assert paired.improvement == 10 / 16


def test_the_effect_size_is_hedges_g():
    assert compare(learned(4, 5, 6), learned(1, 2, 3)).effect_size == pytest.approx(3 * 0.8)


def test_completions_get_exact_tests():
    a, b = [1] * 7 + [1, 0], [0] * 7 + [1, 0]
    assert compare(fixed(a), fixed(b)).p == pytest.approx(2 / 2**7)
    assert compare(fixed(a), fixed(b, b"other")).p == pytest.approx(164 / 48620)


def test_the_interquartile_mean_ignores_the_outer_quarters():
    values = np.array([-900, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 900.0])
    assert interquartile_mean(values) == 4.5
    low, high = bootstrap_interval(values, interquartile_mean)
    assert low < 4.5 < high
    assert bootstrap_interval(values[:5], np.mean) is None


def planners(rng):
    hardness = rng.random(200)
    return [entry(name, [rng.random(200) < 0.4 + hardness * 0.6], False) for name in "abc"]


def learners_with_wild_seeds(rng):
    """Episodes barely differ, and a third of all seeds fail."""
    means = np.where(rng.random((3, 4, 1)) < 1 / 3, -15, 20) + rng.normal(0, 1, (3, 4, 1))
    return [
        entry(str(n), each + rng.normal(0, 0.1, (4, 30)), True, "score")
        for n, each in enumerate(means)
    ]


def learner_and_planner(rng):
    skills = rng.beta(14, 6, (3, 1))
    return [
        entry("a", rng.random((3, 200)) < skills, True),
        entry("b", [rng.random(200) < 0.7], False),
    ]


@pytest.mark.parametrize("null", [planners, learners_with_wild_seeds, learner_and_planner])
def test_equal_agents_are_seldom_declared_different(null):
    rng = np.random.default_rng(0)
    assert np.mean([declares_a_difference(null(rng)) for _ in range(REPEATS)]) <= 0.065


def test_a_gap_of_80_against_88_percent_is_found():
    rng = np.random.default_rng(0)
    pairs = (
        [entry(str(p), [rng.random(1000) < p], False) for p in (0.8, 0.88)] for _ in range(REPEATS)
    )
    assert np.mean([declares_a_difference(pair) for pair in pairs]) >= 0.9


@pytest.mark.parametrize(("seeds", "missions"), [(None, 100), (None, 1000), ((0, 1, 2), 300)])
def test_intervals_for_completion_cover_the_truth(seeds, missions):
    rng, covered = np.random.default_rng(0), []
    for _ in range(REPEATS):
        skills = rng.beta(24, 6, (len(seeds), 1)) if seeds else np.array([[0.8]])
        low, high = interval_of_share(Sample((rng.random(missions) < skills) * 1.0, seeds, b"same"))
        covered.append(low <= 0.8 <= high)
    assert np.mean(covered) >= 0.93


def test_there_is_no_verdict_from_few_seeds_mixed_protocols_or_missing_trials():
    def scores(name, mean, seeds=3, protocol="p"):
        return entry(
            name,
            [[mean + 0.01 * seed**mean] * 99 for seed in range(seeds)],
            True,
            "score",
            protocol,
        )

    lacking = scores("lacking", 2)
    lacking.failures.append("It crashed.")
    entries = [
        scores("best", 4),
        scores("worse", 1),
        scores("few", 2, 2),
        scores("other", 2, 3, "q"),
        lacking,
    ]
    verdict = " ".join(judge(entries)[0].verdict())
    assert "It beats worse." in verdict
    assert "no verdict against few: a learned agent needs at least 3 training seeds" in verdict
    assert "no verdict against other: the protocols differ" in verdict
    assert "no verdict against lacking: trials are missing" in verdict
    assert "lacking lacks 1 of its 4 trials" in verdict


@pytest.mark.parametrize(("seeds", "warned"), [(3, True), (12, False)])
def test_a_tie_on_few_seeds_says_that_they_are_few(seeds, warned):
    rows = [[seed] * 5 for seed in range(seeds)]
    entries = [entry("a", rows, True, "score"), entry("b", rows[::-1], True, "score")]
    (verdict,) = judge(entries)[0].verdict()
    assert "cannot tell it from b" in verdict
    assert (f"only {seeds} training seeds" in verdict) == warned


def test_returns_are_known_up_to_an_end_or_far_from_a_time_limit():
    rewards, ends = np.array([1, 2, 4, 1, 1, 1, 1.0]), np.eye(7)[2]
    returns = known_returns(rewards, ends, np.zeros(7), 0.2)
    np.testing.assert_allclose(returns, [1.56, 2.8, 4, 1.248, 1.24, np.nan, np.nan])
