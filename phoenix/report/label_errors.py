"""Finds labels that are likely to be wrong, by confident learning (Northcutt, Jiang and Chuang 2021)."""

import numpy as np

from phoenix.core.arrays import Array


def doubtful_classes(labels: Array, probabilities: Array) -> tuple[Array, Array, Array]:
    """Returns the rows whose label is in doubt, the likelier class of each, and the margin between both.

    A class's threshold is its mean probability among its own rows. A row is in doubt if its likeliest class
    of those that reach their thresholds is not its label, and is likelier than its label. The probabilities
    must come from models that were not trained on their rows.
    """
    rows, classes = np.arange(len(labels)), probabilities.shape[1]
    own, counts = probabilities[rows, labels], np.bincount(labels, minlength=classes)
    thresholds = np.where(counts > 0, np.bincount(labels, own, classes) / np.maximum(counts, 1), np.inf)
    confident = np.where(probabilities >= thresholds, probabilities, 0)
    margins = confident.max(axis=1) - own
    doubtful = np.flatnonzero(margins > 0)
    return doubtful, confident.argmax(axis=1)[doubtful], margins[doubtful]


def doubtful_labels(labels: Array, probabilities: Array) -> tuple[Array, Array]:
    """Returns the rows in doubt, the most doubtful first, each with its likelier class or its doubtful tag.

    Where `labels` has a column for each tag, each is judged as a label of two classes.
    """
    if labels.ndim == 1:
        rows, choices, margins = doubtful_classes(labels.astype(int), probabilities)
    else:
        found = [
            doubtful_classes(marks.astype(int), np.column_stack([1 - own, own]))
            for marks, own in zip(labels.T, probabilities.T, strict=True)
        ]
        rows, _, margins = map(np.concatenate, zip(*found, strict=True))
        choices = np.repeat(np.arange(len(found)), [len(one[0]) for one in found])
    order = np.argsort(-margins, kind="stable")
    return rows[order], choices[order]
