"""Computes normalised conformal intervals (Papadopoulos et al. 2008) from out-of-fold residuals.

A residual is measured in a scale that follows the prediction, with one scale for each side. The scales are
cross-fitted, so no residual is measured in a scale that it helped to set. The residuals come from single
folds' networks and not from their mean, so the coverage is approximate, as it is for any cross-conformal
method.
"""

import math

import numpy as np

from phoenix.core.arrays import Array, Tensor
from phoenix.core.decision import Floats, Interval, Spread
from phoenix.core.errors import UserError
from phoenix.core.folds import deal
from phoenix.features.exporting.graph_ops import constant
from phoenix.system.lazy_keras import ops

_PARTS, _ROWS_PER_KNOT, _MOST_KNOTS, _QUANTILES = 5, 150, 10, 1000
_SCALE_LEVEL = 0.9  # Before they are calibrated, the scales span this share of the residuals.
_POOLED_ROWS = 30  # A knot's scales are drawn towards that of all rows, as if it had so many more rows.
_SMALLEST_SCALE, _SMALLEST_GAP = 1e-6, 1e-3  # in the label's standard deviations


def fit_spread(predicted: Array, labels: Array, weights: Array, groups: Array) -> Spread:
    """Measures the residuals of out-of-fold logits. The labels are encoded as the logits are."""
    residuals, count = labels - predicted.astype(float), len(np.unique(groups))
    parts = deal(groups if count >= _PARTS else np.arange(len(groups)), _PARTS)
    scores = np.zeros(len(residuals))
    for part in np.unique(parts):
        held, rest = parts == part, (parts != part) | (len(parts) == 1)
        knots, *sides = _scales(predicted[rest], residuals[rest], weights[rest])
        below, above = (np.interp(predicted[held], knots, side) for side in sides)
        scores[held] = np.maximum(-residuals[held] / below, residuals[held] / above)
    quantiles = _quantiles(scores, np.linspace(0, 1, _QUANTILES + 1), weights)
    return Spread(*_scales(predicted, residuals, weights), _rounded(quantiles), len(residuals), count)


def interval_at(spread: Spread, level: float) -> Interval:
    """Returns the interval that holds this share of new rows' labels."""
    rows = spread.rows
    if (needed := math.ceil(level / (1 - level) - 1e-9)) > rows:
        raise UserError(
            f"An interval at {level:g} needs {needed:,} validation rows, and the run has {rows:,}. "
            f"Choose a level of at most {math.floor(1000 * rows / (rows + 1)) / 1000:g}."
        )
    # A new row counts as one more of the sample. A new group does too, within what few groups can show.
    share = level + max(level / rows, min(level / spread.groups, (1 - level) / 2))
    steps = len(spread.scores) - 1
    factor = spread.scores[min(math.ceil(share * steps - 1e-9), steps)]
    below, above = (_rounded(factor * np.array(side)) for side in (spread.below, spread.above))
    return Interval(level, spread.knots, below, above)


def bounds(interval: Interval, logits: Array) -> tuple[Array, Array]:
    """Returns the logits of the lower and of the upper bounds."""
    below, above = (np.interp(logits, interval.knots, side) for side in (interval.below, interval.above))
    return logits - below, logits + above


def bounds_graph(interval: Interval, logits: Tensor) -> tuple[Tensor, Tensor]:
    """Does what `bounds` does, in operations that every runtime has."""
    knots = np.array(interval.knots)
    if len(knots) == 1:
        return logits - interval.below[0], logits + interval.above[0]
    passed = ops.clip((logits - constant(knots[:-1].tolist())) / constant(np.diff(knots).tolist()), 0.0, 1.0)
    below, above = (
        ops.sum(passed * constant(np.diff(side).tolist()), axis=-1, keepdims=True) + side[0]
        for side in (interval.below, interval.above)
    )
    return logits - below, logits + above


def _scales(predicted: Array, residuals: Array, weights: Array) -> tuple[Floats, Floats, Floats]:
    """Returns knots, each amid an equal share of the predictions, and the scales below and above them."""
    count = min(max(len(predicted) // _ROWS_PER_KNOT, 2), _MOST_KNOTS, len(predicted))
    bins = np.array_split(np.argsort(predicted, kind="stable"), count)
    knots = np.array([np.median(predicted[rows]) for rows in bins])
    own = np.array([_sides(residuals[rows], weights[rows]) for rows in bins])
    trust = len(bins[0]) / (len(bins[0]) + _POOLED_ROWS)
    scales = own**trust * _sides(residuals, weights) ** (1 - trust)
    are_apart = np.diff(knots, prepend=-np.inf) > _SMALLEST_GAP
    return _rounded(knots[are_apart]), _rounded(scales[are_apart, 0]), _rounded(scales[are_apart, 1])


def _sides(residuals: Array, weights: Array) -> Array:
    """Returns how far the residuals reach down and up. One tail alone is noisy, so each is half of both."""
    low, high = _quantiles(residuals, [(1 - _SCALE_LEVEL) / 2, (1 + _SCALE_LEVEL) / 2], weights)
    both = _quantiles(np.abs(residuals), [_SCALE_LEVEL], weights)
    return np.maximum((np.maximum([-low, high], 0) + both) / 2, _SMALLEST_SCALE)


def _quantiles(values: Array, levels: Array | list[float], weights: Array) -> Array:
    return np.quantile(values, levels, weights=weights.astype(float), method="inverted_cdf")


def _rounded(values: Array) -> Floats:
    """Drops the digits that float32 lacks, which would only lengthen a journal or a description."""
    return tuple(float(f"{value:.7g}") for value in values)
