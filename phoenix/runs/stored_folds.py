"""Converts a run's folds and validation labels to the arrays of folds.npz, and back."""

import numpy as np

from phoenix.core.arrays import NamedArrays
from phoenix.core.folds import Folds, SplitBy, ValidatedLabels

FOLD_OF_ROW, _LABELS = "fold_of_row", "validation_truth"
SCORED = "scored_"  # begins the arrays that say which validation and test rows are scored

_GROUPS, _TRAINED, _WEIGHTS, _ROWS = "group_of_row", "trained", "validation_weights", "validation_rows"


def split_arrays(folds: Folds, validated: ValidatedLabels, scored: NamedArrays) -> NamedArrays:
    """Returns the arrays to store. `scored` has a mask for the validation file and for the test file."""
    return {
        FOLD_OF_ROW: folds.of_row,
        _GROUPS: folds.groups.astype(np.int32),
        **({} if folds.trained is None else {_TRAINED: folds.trained}),
        _LABELS: validated.labels,
        _WEIGHTS: validated.weights,
        _ROWS: validated.rows.astype(np.int32),
        **{SCORED + role: rows for role, rows in scored.items()},
    }


def read_folds(arrays: NamedArrays, by: SplitBy) -> Folds:
    """Returns the folds. Before format 5, every row was a group of its own."""
    of_row = arrays[FOLD_OF_ROW]
    return Folds(of_row, arrays.get(_GROUPS, np.arange(len(of_row))), by, arrays.get(_TRAINED))


def read_validated(arrays: NamedArrays, folds: Folds) -> ValidatedLabels | None:
    """Returns the validation labels, or None before format 3."""
    if (labels := arrays.get(_LABELS)) is None:
        return None
    rows = arrays.get(_ROWS, np.flatnonzero(folds.is_validated))
    if len(rows) != len(labels):  # Before format 5, a run did not record which sequence each step is of.
        rows = rows[np.arange(len(labels)) * len(rows) // len(labels)]
    weights = arrays.get(_WEIGHTS, np.ones(len(labels), np.float32))
    return ValidatedLabels(labels, weights, rows, folds.of_row[rows], folds.groups[rows])
