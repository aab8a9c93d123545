"""The confidence interval of a score, on made-up errors whose true score is known."""

import math

import numpy as np
import pytest
import scipy.stats

from phoenix.features.targets.confidence import Noise, bounded, jackknife


def interval_of_rmse(errors, groups):
    noise = jackknife(lambda some: math.sqrt(np.square(errors[some]).mean()), groups, 1)
    return bounded("rmse", math.sqrt(np.square(errors).mean()), noise, len(groups))


def test_a_mean_of_few_rows_gets_students_interval():
    values = np.linspace(-3, 8, 12)
    noise = jackknife(lambda some: values[some].mean(), np.arange(12), 1)
    found = bounded("a providers metric", values.mean(), noise, 12)
    expected = scipy.stats.ttest_1samp(values, 0)
    assert (found.low, found.high) == pytest.approx(expected.confidence_interval())
    assert noise.p_value(values.mean()) == pytest.approx(expected.pvalue)


def test_it_covers_the_truth_with_few_unequal_groups_which_rows_alone_would_miss():
    rng, covered = np.random.default_rng(0), []
    for _ in range(200):
        groups = np.repeat(np.arange(42), np.ceil(rng.lognormal(2, 0.7, 42)).astype(int))
        errors = 0.96 * rng.normal(size=42)[groups] + 0.28 * rng.normal(size=len(groups))
        covered.append([interval_of_rmse(errors, one).covers(1) for one in (groups, np.arange(len(groups)))])
    by_group, by_row = np.mean(covered, axis=0)
    assert 0.91 <= by_group <= 0.98
    assert by_row < 0.6


def test_many_rows_are_each_scored_once_and_get_the_same_error():
    values, scored = np.random.default_rng(0).normal(size=60_000), []

    def mean(some):
        scored.append(some.sum())
        return values[some].mean()

    noise = jackknife(mean, np.arange(len(values)), 1)
    assert sum(scored) == len(values)
    assert noise.standard_error == pytest.approx(len(values) ** -0.5, rel=0.35)


def test_a_share_gets_wilsons_interval_even_if_it_is_perfect():
    for right in (45, 50):
        share = right / 50
        found = bounded("task/accuracy", share, Noise(math.sqrt(share * (1 - share) / 50), 1e9), 50)
        expected = scipy.stats.binomtest(right, 50).proportion_ci(method="wilson")
        assert (found.low, found.high) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("metric", "value", "lowest", "highest"),
    [("log_loss", 0.01, 0, math.inf), ("r2", 0.99, -math.inf, 1), ("mcc", -0.9, -1, 1), ("f1", 0.98, 0, 1)],
)
def test_an_interval_keeps_within_the_metrics_range(metric, value, lowest, highest):
    found = bounded(metric, value, Noise(0.05, 4), 100)
    assert lowest < found.low < value < found.high < highest


def test_there_is_no_interval_where_nothing_shows_how_the_score_varies():
    assert interval_of_rmse(np.arange(9.0), np.zeros(9, int)).low is None
    assert interval_of_rmse(np.ones(9), np.arange(9)).low is None
    assert bounded("roc_auc", 0.8, jackknife(lambda some: math.nan, np.arange(9), 1), 9).low is None
