"""Gives any score a confidence interval, by a jackknife that leaves out whole groups of rows.

A percentile bootstrap would need hundreds of scorings, and its intervals are too narrow where the groups are
few and unequal.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import scipy  # Its submodules load when they are first used.

from phoenix.core.arrays import Array
from phoenix.core.estimate import LEVEL, Bounded
from phoenix.core.folds import deal

ScoreOf = Callable[[Array], float]  # scores the rows that a mask marks, and returns NaN if it cannot

_FEWEST_PARTS, _MOST_PARTS, _MOST_VALUES = 20, 50, 1_000_000  # The last counts logits, over all parts.
_GROUPS_IN_A_LARGE_PART = 100
# Each of these metrics has its lowest and its highest possible value.
_RANGES = {
    **dict.fromkeys(("accuracy", "balanced_accuracy", "f1", "roc_auc", "pr_auc"), (0.0, 1.0)),
    **dict.fromkeys(("log_loss", "rmse", "mae", "cost"), (0.0, math.inf)),
    "mcc": (-1.0, 1.0),
    "r2": (-math.inf, 1.0),
}


@dataclass(frozen=True)
class Noise:
    """Says how much a score would vary between samples of rows. The error is NaN if that is unknown."""

    standard_error: float
    degrees_of_freedom: float

    def quantile(self, level: float = LEVEL) -> float:
        """Returns the number of standard errors on each side of an interval."""
        return float(scipy.special.stdtrit(self.degrees_of_freedom, (1 + level) / 2))

    def of_the_next(self, samples: int) -> "Noise":
        """Takes this for the noise of a mean of so many samples, and returns that of one more about it."""
        return Noise(self.standard_error * math.sqrt(1 + samples), self.degrees_of_freedom)

    def p_value(self, difference: float) -> float:
        """Returns the chance of so large a difference, in either direction, if the true one is 0."""
        ratio = abs(difference) / self.standard_error
        return float(2 * scipy.special.stdtr(self.degrees_of_freedom, -ratio))


def jackknife(score: ScoreOf, groups: Array, outputs: int) -> Noise:
    """Deals the groups into parts, and leaves out each in turn (Kott 2001). A row has `outputs` logits."""
    distinct, affordable = len(np.unique(groups)), _MOST_VALUES // (len(groups) * outputs)
    count = min(distinct, max(affordable, _FEWEST_PARTS), _MOST_PARTS)
    if count < 2:
        return Noise(math.nan, 0)
    parts = deal(groups, count)
    if affordable < count and distinct >= count * _GROUPS_IN_A_LARGE_PART:
        # Large parts can be scored alone, which gives the same error at the cost of one scoring.
        alone = np.array([score(parts == part) for part in range(count)])
        if np.isfinite(alone).all():
            return Noise(float(alone.std(ddof=1)) / math.sqrt(count), _degrees_of_freedom(alone))
    without = np.array([score(parts != part) for part in range(count)])
    return Noise(float(without.std()) * math.sqrt(count - 1), _degrees_of_freedom(without))


def _degrees_of_freedom(scores: Array) -> float:
    """Returns Satterthwaite's number, which is low where a few parts account for most of the variance."""
    count, squares = len(scores), np.square(scores - scores.mean())
    if not squares.mean() > 0:
        return count - 1
    kurtosis = float(np.square(squares / squares.mean()).mean())
    return min(2 * count / (kurtosis - (count - 3) / (count - 1)), count - 1)


def bounded(metric: str, value: float, noise: Noise, rows: int) -> Bounded:
    """Returns the score with an interval that keeps within the metric's range.

    A perfect score does not vary in the jackknife, so it counts as so many `rows` without an error.
    """
    lowest, highest = _RANGES.get(metric.rpartition("/")[2], (-math.inf, math.inf))
    value, error, span = min(max(value, lowest), highest), noise.standard_error, highest - lowest
    if math.isfinite(span) and math.isfinite(error):
        share, varies = (value - lowest) / span, error > 1e-9
        if varies or share in (0, 1):
            size = share * (1 - share) * (span / error) ** 2 if varies and 0 < share < 1 else rows
            return Bounded(value, *(lowest + span * end for end in _wilson(share, size, noise.quantile())))
    if not error > 1e-9 * abs(value):
        return Bounded(value)
    margin, limit = noise.quantile() * error, lowest if math.isfinite(lowest) else highest
    if math.isinf(limit) or value == limit:
        return Bounded(value, max(value - margin, lowest), min(value + margin, highest))
    # A few large errors skew a loss, so its interval is symmetric in the logarithm.
    factor = math.exp(min(margin / abs(value - limit), 50))
    return Bounded(value, *sorted((limit + (value - limit) / factor, limit + (value - limit) * factor)))


def _wilson(share: float, rows: float, quantile: float) -> tuple[float, float]:
    """Returns Wilson's interval for a share of so many independent rows, which need not be a whole number."""
    spread = quantile**2 / rows
    middle, margin = share + spread / 2, math.sqrt(spread * share * (1 - share) + spread**2 / 4)
    return min(max((middle - margin) / (1 + spread), 0), share), max(
        min((middle + margin) / (1 + spread), 1), share
    )
