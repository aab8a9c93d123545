"""Calibrates probabilities by temperature scaling (Guo et al. 2017), where that helps on held-out rows.

A regression's logit is 0 at the label's mean, so its temperature is the inverse of the calibration slope.
"""

from collections.abc import Callable

import numpy as np
import scipy  # Its submodules load when they are first used.

from phoenix.core.arrays import Array
from phoenix.core.folds import deal
from phoenix.features.targets.target import Target

_PARTS, _FEWEST_ROWS = 5, 100
_MOST_VALUES = 100_000  # Every trial is calibrated, so this bounds the coordinator's time.
# The held-out log-likelihood must rise by this much. Calibrated logits do that about one time in twenty.
_MARGIN = 1.0
_RANGE = 0.25, 20.0  # Rows that are all right would otherwise drive the temperature to 0.
_LEAST_LOSS_TO_SHARPEN = 20  # in all, which is that of about ten errors. Fewer cannot show what one costs.
# The mean of the folds varies less than each fold does, which already shrinks a regression a little.
_LEAST_SHRINKAGE = 1.1
_SPLINE_POINTS, _NEAR = 2000, 0.01  # The last is a difference between logarithms of temperatures.


def fit_temperature(target: Target, logits: Array, labels: Array, weights: Array, groups: Array) -> float:
    """Returns the temperature of the lowest loss, or 1 if its gain on held-out groups may be noise."""
    rows = np.random.default_rng(0).permutation(len(logits))[: max(_MOST_VALUES // target.outputs, 1000)]
    logits, labels, weights, groups = logits[rows].astype(float), labels[rows], weights[rows], groups[rows]
    distinct, groups = np.unique(groups, return_inverse=True)
    if len(rows) < _FEWEST_ROWS or len(distinct) < _PARTS:
        return 1.0
    # The weights now add up to the number of equal rows that they are worth. A loss is a mean over any tags.
    weights = (
        weights * (weights.sum() / (weights @ weights)) * (target.outputs if target.is_multilabel else 1)
    )
    labels = labels if target.has_probabilities else target.encode(labels)
    before = target.loss(logits, labels)
    if not target.has_probabilities:  # This makes the squared error a log-likelihood.
        weights = weights / (2 * np.average(before, weights=weights) or 1)

    logits, parts = np.asfortranarray(logits), deal(groups, _PARTS)  # A loss reads a class at a time.
    tried: dict[float, Array] = {}  # each part's loss, by the logarithm of the temperature

    def loss_at(log: float) -> float:
        losses = weights * target.loss(logits / np.exp(log), labels)
        tried[log] = np.bincount(parts, losses)
        return float(losses.sum())

    def helps(temperatures: Array) -> bool:
        gains = weights * (before - target.loss(logits / temperatures[:, None], labels))
        noise = gains - gains.mean()
        # This is the design effect: rows whose gains agree within their groups are less evidence.
        dependence = np.square(np.bincount(groups, noise)).sum() / max(noise @ noise, 1e-30)
        return bool(gains.sum() > _MARGIN * max(dependence, 1))

    found = scipy.optimize.minimize_scalar(loss_at, bounds=np.log(_RANGE), options={"xatol": 0.005})
    temperature = float(np.exp(found.x))
    if not target.has_probabilities and temperature < _LEAST_SHRINKAGE:
        return 1.0
    if temperature < 1 and weights @ before < _LEAST_LOSS_TO_SHARPEN:
        return 1.0
    if not helps(np.array([temperature])):  # If it fails even on its own rows, the cross-fitting is spared.
        return 1.0
    return round(temperature, 3) if helps(_cross_fitted(tried, loss_at)[parts]) else 1.0


def _cross_fitted(tried: dict[float, Array], try_one: Callable[[float], object]) -> Array:
    """Returns, for each part, the best temperature of the other parts.

    Their loss is smooth, so a spline through those that the fit on all rows has `tried` spares five more
    fits. Where its minimum is far from all of them, as it may be with few groups, `try_one` adds that too.
    """
    fine = np.linspace(np.log(min(_RANGE)), np.log(max(_RANGE)), _SPLINE_POINTS)
    untried = {fine[0], fine[-1]}
    while untried:
        for log in untried:
            try_one(log)
        logs = np.array(sorted(tried))
        spline = scipy.interpolate.CubicSpline(logs, [tried[log].sum() - tried[log] for log in logs])
        best = fine[spline(fine).argmin(axis=0)]
        untried = {log for log in best if np.abs(logs - log).min() > _NEAR}
    return np.exp(best)
