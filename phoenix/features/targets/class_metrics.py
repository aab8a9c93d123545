"""Computes scikit-learn's metrics of classification, all in one pass.

The coordinator scores every trial, and scikit-learn's own functions take many times as long, because each
checks and sorts its arguments anew. The tests compare the two.
"""

import math
import warnings

import numpy as np

from phoenix.core.arrays import Array, NamedArrays
from phoenix.core.decision import Floats
from phoenix.core.metrics import Scores, finite_scores

Costs = tuple[Floats, ...]  # by the actual class and then the predicted one; empty if none were given


def score_classes(
    y_true: Array,
    probabilities: Array,
    weights: Array,
    positive: int | None,
    y_pred: Array | None = None,
    costs: Costs = (),
) -> Scores:
    """Computes the metrics of classes. A label of -1 is an unknown class, which no prediction matches.

    F1 and the AUCs are those of class `positive`, or else macro averages. `y_pred` is by default the argmax.
    """
    y_pred = probabilities.argmax(axis=1) if y_pred is None else y_pred
    present, weights = np.unique(y_true), weights.astype(float)
    about = present[present >= 0] if positive is None else np.array([positive])
    given = np.where(y_true >= 0, probabilities[np.arange(len(y_true)), y_true], 0)
    with np.errstate(invalid="ignore", divide="ignore"):  # These rows may lack some classes.
        areas = [_areas(y_true == one, probabilities[:, one], weights) for one in about if len(present) > 1]
        roc_auc, pr_auc = np.mean(areas, axis=0) if areas else (math.nan, math.nan)
    return finite_scores(
        log_loss=np.average(-np.log(np.maximum(given, 1e-15)), weights=weights),
        **score_decisions(y_true, y_pred, weights, probabilities.shape[1], positive, costs),
        roc_auc=roc_auc,
        pr_auc=pr_auc,
    )


def score_decisions(
    y_true: Array, y_pred: Array, weights: Array, classes: int, positive: int | None, costs: Costs
) -> dict[str, float]:
    """Computes the metrics that see only the predicted classes. An unknown class has the highest cost."""
    # These count by class, after a first place for -1.
    right, actual, claimed = (
        np.bincount(numbers + 1, counted, classes + 1)
        for numbers, counted in ((y_true, weights * (y_pred == y_true)), (y_true, weights), (y_pred, weights))
    )
    about = np.flatnonzero(actual[1:]) if positive is None else np.array([positive])
    scores = {name: float(x) for name, x in score_counts(right, actual, claimed, about + 1).items()}
    if costs:
        each = np.where(y_true >= 0, np.array(costs)[y_true, y_pred], np.max(costs))
        scores["cost"] = np.average(each, weights=weights)
    return scores


def score_counts(right: Array, actual: Array, claimed: Array, about: Array | list[int]) -> NamedArrays:
    """Computes metrics from counts, whose last axis is the class. F1 is the mean of the classes `about`."""
    total = actual.sum(axis=-1)
    variances = [(x * (x.sum(axis=-1, keepdims=True) - x)).sum(axis=-1) for x in (actual, claimed)]
    covariance = total * right.sum(axis=-1) - (actual * claimed).sum(axis=-1)
    deviations = np.sqrt(variances[0] * variances[1])
    with np.errstate(invalid="ignore", divide="ignore"):  # Some classes may be absent, or never predicted.
        return {
            "accuracy": right.sum(axis=-1) / total,
            "balanced_accuracy": np.nanmean(right / actual, axis=-1),
            "f1": np.nan_to_num(2 * right / (actual + claimed))[..., about].sum(axis=-1) / len(about),
            "mcc": np.where(deviations > 0, covariance / deviations, 0),
        }


def _areas(is_positive: Array, scores: Array, weights: Array) -> tuple[float, float]:
    """Returns the ROC AUC and the average precision, whose curves rise only at the positive rows' scores."""
    positives, negatives = np.flatnonzero(is_positive), np.flatnonzero(~is_positive)
    positives = positives[np.argsort(-scores[positives])]
    thresholds, own, others = scores[positives], weights[positives], weights[negatives]
    _, found = _weights_above(thresholds, thresholds, own)
    ahead, wrong = _weights_above(thresholds, scores[negatives], others)
    pairs = own.sum() * others.sum()
    roc_auc = (pairs - own @ (ahead + wrong) / 2) / pairs  # A tie counts as half an error.
    return roc_auc, np.nansum(own * (found / (found + wrong))) / (own.sum() or 1)


def _weights_above(thresholds: Array, scores: Array, weights: Array) -> tuple[Array, Array]:
    """Returns the weight of the scores that are above each threshold, and of those that are at least that."""
    if (weights == 1).all():  # Sorting the scores alone is several times as fast.
        ordered, totals = np.sort(-scores), np.arange(len(scores) + 1)
    else:
        order = np.argsort(-scores)
        ordered, totals = -scores[order], np.append(0, np.cumsum(weights[order]))
    above, at_least = ordered.searchsorted(-thresholds, "left"), ordered.searchsorted(-thresholds, "right")
    return totals[above], totals[at_least]


def score_tags(
    y_true: Array, probabilities: Array, weights: Array, y_pred: Array | None = None, costs: Costs = ()
) -> Scores:
    """Computes the subset accuracy, the cost of all tags, and means over the tags that the rows can score."""
    y_pred = (probabilities > 0.5 if y_pred is None else y_pred).astype(int)
    by_tag = [
        score_classes(marks.astype(int), np.column_stack([1 - given, given]), weights, 1, chosen, costs)
        for marks, given, chosen in zip(y_true.T, probabilities.T, y_pred.T, strict=True)
    ]
    varying = [scores for scores in by_tag if scores["roc_auc"] is not None]
    with warnings.catch_warnings(action="ignore"):  # No tag may vary, and then the means are NaN.
        means = {name: np.mean([scores[name] or 0 for scores in varying]) for name in by_tag[0]}
    means["log_loss"] = np.mean([scores["log_loss"] or 0 for scores in by_tag])
    means["accuracy"] = np.average((y_pred == y_true).all(axis=1), weights=weights)
    if costs:
        means["cost"] = np.sum([scores["cost"] or 0 for scores in by_tag])
    return finite_scores(**{name: float(mean) for name, mean in means.items()})
