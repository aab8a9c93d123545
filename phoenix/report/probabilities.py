"""Computes the precision-recall and the reliability curves of out-of-fold probabilities."""

from collections.abc import Sequence

import numpy as np

from phoenix.core.arrays import Array, evenly_spaced
from phoenix.core.codecs import Record
from phoenix.features.targets.target import MOST_CLASSES_SHOWN

_MOST_CURVES, _POINTS_ON_A_CURVE = 6, 101
_MOST_BINS, _FEWEST_IN_A_BIN = 10, 20


def precision_recall(
    marks: Array, probabilities: Array, weights: Array, names: Sequence[str]
) -> list[Record]:
    """Returns the curves of the classes or tags that are found worst, among the commonest.

    `marks` and `probabilities` have a column for each of the `names`.
    """
    from sklearn.metrics import precision_recall_curve  # This import is slow.

    counts, curves = marks.sum(axis=0), []
    for number in np.argsort(-counts, kind="stable")[: min(MOST_CLASSES_SHOWN, np.count_nonzero(counts))]:
        precision, recall, _ = precision_recall_curve(
            marks[:, number], probabilities[:, number], sample_weight=weights
        )
        gains = -np.diff(recall)
        points = np.column_stack([recall, precision])[:-1][gains > 0]  # The last point has no threshold.
        curves.append(
            {
                "name": names[number],
                "averagePrecision": float(gains @ precision[:-1]),
                "points": evenly_spaced(points, _POINTS_ON_A_CURVE).round(4).tolist(),
            }
        )
    return sorted(curves, key=lambda curve: curve["averagePrecision"])[:_MOST_CURVES]


def reliability(came_true: Array, probabilities: Array, weights: Array) -> Record:
    """Compares probabilities with how often they came true, in bins of equal width.

    A bin with too few rows joins the next. The mean gap is the expected calibration error.
    """
    bins, waiting = np.minimum((probabilities * _MOST_BINS).astype(int), _MOST_BINS - 1), 0
    counts, joined = np.bincount(bins), [0]
    for number, count in enumerate(counts[:-1]):
        waiting += count
        is_full = min(waiting, counts[number + 1 :].sum()) >= _FEWEST_IN_A_BIN
        joined.append(joined[-1] + is_full)
        waiting *= not is_full
    bins = np.array(joined)[bins]
    totals = np.bincount(bins, weights)
    said, seen = (np.bincount(bins, weights * values) / totals for values in (probabilities, came_true))
    points = np.column_stack([said, seen, np.bincount(bins)]).round(4).tolist()
    return {"points": points, "error": float(np.average(abs(said - seen), weights=totals))}
