"""Conformal intervals cover as they claim, on made-up residuals."""

import numpy as np
import pytest

from phoenix.core.errors import UserError
from phoenix.features.targets.intervals import bounds, fit_spread, interval_at


def sample(rows, seed=0):
    """Returns predictions, and labels whose noise is skewed and grows sevenfold with them."""
    rng = np.random.default_rng(seed)
    predicted = rng.uniform(-1, 1, rows)
    return predicted, predicted + np.exp(predicted) * (rng.gamma(3, 0.1, rows) - 0.3)


def spread(predicted, labels, weights=None, groups=None):
    weights = np.ones(len(labels)) if weights is None else weights
    return fit_spread(predicted, labels, weights, np.arange(len(labels)) if groups is None else groups)


def covered(interval, predicted, labels):
    lower, upper = bounds(interval, predicted)
    return (lower <= labels) & (labels <= upper)


@pytest.mark.parametrize("level", [0.5, 0.9, 0.99])
def test_new_rows_are_covered_at_the_level(level):
    interval = interval_at(spread(*sample(5000)), level)
    assert covered(interval, *sample(20_000, seed=1)).mean() == pytest.approx(
        level, abs=0.1 * (1 - level) + 0.004
    )


def test_the_width_follows_the_row_so_that_each_fifth_is_covered():
    interval, (predicted, labels) = interval_at(spread(*sample(2000)), 0.9), sample(20_000, seed=1)
    fifths = covered(interval, predicted, labels)[np.argsort(predicted)].reshape(5, -1).mean(axis=1)
    assert fifths.min() > 0.83
    lower, upper = bounds(interval, ends := np.array([-0.9, 0.9]))
    assert (upper - lower)[1] > 2.5 * (upper - lower)[0]
    assert (upper - ends > ends - lower).all(), "the noise is skewed upwards"


def test_few_rows_still_cover_on_average():
    new = sample(2000, seed=999)
    shares = [covered(interval_at(spread(*sample(30, seed)), 0.9), *new).mean() for seed in range(60)]
    assert 0.89 < np.mean(shares) < 0.95


def test_few_groups_widen_the_interval_and_heavy_rows_decide_it():
    predicted, labels = sample(2000)

    def width(**options):
        return np.ptp(bounds(interval_at(spread(predicted, labels, **options), 0.9), np.zeros(1)))

    assert width(groups=np.arange(2000) % 10) > 1.1 * width()
    assert width(weights=np.where(abs(labels - predicted) < 0.05, 1, 1e-4)) <= 0.11


def test_a_constant_or_a_perfect_model_has_an_interval():
    labels = np.random.default_rng(0).normal(size=1000)
    constant = interval_at(spread(np.zeros(1000), labels), 0.9)
    assert np.ravel(bounds(constant, np.zeros(1))) == pytest.approx([-1.645, 1.645], abs=0.15)
    assert covered(interval_at(spread(labels, labels), 0.9), labels, labels).all()


@pytest.mark.parametrize(
    ("rows", "level", "message"), [(8, 0.9, "needs 9 .* at most 0.888"), (1, 0.6, "needs 2")]
)
def test_too_few_rows_for_the_level_are_refused(rows, level, message):
    with pytest.raises(UserError, match=message):
        interval_at(spread(*sample(rows)), level)
