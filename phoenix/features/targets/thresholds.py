"""Chooses the threshold, or the weights of the classes, at which a metric of decisions is best."""

import math

import numpy as np
import scipy  # Its submodules load when they are first used.

from phoenix.core.arrays import Array
from phoenix.core.decision import Floats
from phoenix.core.metrics import Metric
from phoenix.features.targets.class_metrics import Costs, score_counts, score_decisions

_BINS, _BANDWIDTH, _NEWTON_STEPS = 512, 0.3, 12
_FITTED_SHARE = 0.7  # of the counts, which comes from the logistic curve
_SUREST = 1e-5  # A threshold nearer to 1 than this would be lost in float32.
_POWERS = 0, 0.25, 0.5, 0.75, 1


def best_threshold(metric: Metric, given: Array, is_positive: Array, weights: Array, costs: Costs) -> float:
    """Returns the best threshold for the probabilities that were `given` to the positive class.

    The best cut between two rows would follow their noise. So each class's log-odds are counted in bins,
    smoothed by a kernel that narrows as the rarer class gains rows, and blended with a logistic fit.
    """
    if is_positive.all() or not is_positive.any():
        return 0.5
    odds, classes = scipy.special.logit(np.clip(given, _SUREST, 1 - _SUREST)), (~is_positive, is_positive)
    edges, step = np.linspace(odds.min() - 1, odds.max() + 1, _BINS + 1, retstep=True)
    deviation = math.sqrt(np.mean([odds[rows].var() for rows in classes]))
    width = max(_BANDWIDTH * deviation * min(map(np.sum, classes)) ** -0.2 / step, 0.1)
    counts = [np.histogram(odds[rows], edges, weights=weights[rows].astype(float))[0] for rows in classes]
    smooth = scipy.ndimage.gaussian_filter1d(np.transpose(counts), width, axis=0)
    smooth = smooth * len(odds) / weights.sum()
    smooth += _FITTED_SHARE * (_logistic_counts(smooth) - smooth)
    below = np.cumsum(smooth, axis=0) - smooth
    above = np.cumsum(smooth[::-1], axis=0)[::-1]
    confusions = np.stack([below, above], axis=-1)  # by threshold, actual class and predicted class
    if metric.name == "cost":
        values = (confusions * costs).sum(axis=(1, 2))
    else:
        right = confusions.diagonal(axis1=1, axis2=2)
        values = score_counts(right, confusions.sum(axis=2), confusions.sum(axis=1), [1])[metric.name]
    losses = -values if metric.maximize else values
    best = np.flatnonzero(losses <= losses.min() + 1e-9)
    middle = edges[best[len(best) // 2]]  # Between classes that are apart, it is midway.
    threshold = float(scipy.special.expit(middle))
    return round(threshold, 2 - math.floor(math.log10(min(threshold, 1 - threshold))))


def _logistic_counts(counts: Array) -> Array:
    """Divides each bin's rows between the two classes by a logistic regression on its place."""
    totals, terms = counts.sum(axis=1), np.column_stack([np.ones(_BINS), np.linspace(-1, 1, _BINS)])
    fitted, penalty = np.zeros(2), 1e-3 * np.eye(2)  # Classes that are apart would have no finite slope.
    for _ in range(_NEWTON_STEPS):  # scikit-learn's checks alone take longer, and each tag has a fit.
        shares = scipy.special.expit(terms @ fitted)
        gradient = terms.T @ (counts[:, 1] - totals * shares) - penalty @ fitted
        fitted += np.linalg.solve((terms.T * totals * shares * (1 - shares)) @ terms + penalty, gradient)
    return totals[:, None] * scipy.special.expit(np.outer(terms @ fitted, [-1, 1]))


def best_class_weights(
    metric: Metric, probabilities: Array, labels: Array, weights: Array, *, were_balanced: bool
) -> Floats:
    """Returns the best weights among a few powers of the classes' shares, or nothing if equal ones are best.

    A weight for each class would follow the noise of the rare ones. For calibrated probabilities, the power 0
    is best for accuracy and -1 for balanced accuracy, and the other metrics lie between.
    """
    if metric.name == "cost":  # The lowest expected cost needs the classes' real frequencies.
        return _class_weights(labels, weights, probabilities.shape[1], 1) if were_balanced else ()

    def loss(own: Floats) -> float:
        predicted = (probabilities * (own or 1)).argmax(axis=1)
        scores = score_decisions(labels, predicted, weights, probabilities.shape[1], None, ())
        return metric.as_loss(scores[metric.name])

    powers = [power if were_balanced else -power for power in _POWERS]
    return min((_class_weights(labels, weights, probabilities.shape[1], power) for power in powers), key=loss)


def _class_weights(labels: Array, weights: Array, classes: int, power: float) -> Floats:
    totals = np.bincount(labels, weights, classes)
    relative = np.where(totals > 0, totals / totals.max(), 1)  # A class may have no validation row.
    rounded = tuple(float(f"{share**power:.3g}") for share in relative)
    return rounded if len(set(rounded)) > 1 else ()
