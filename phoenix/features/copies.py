"""Finds the rows of one file that are copies of each other, so that they can stay in one fold."""

import numpy as np

from phoenix.core.arrays import Array
from phoenix.features.encoded import LabelledRows
from phoenix.features.overlaps import HashedRows, are_distinctive
from phoenix.features.pipeline import Pipeline

_COMMONEST_COPY = 0.1  # A row that is a larger share of the data will come again in new data.


def numbered_copies(pipeline: Pipeline, rows: LabelledRows) -> Array:
    """Numbers the rows from 0, with one number for those whose inputs and labels are equal beyond chance.

    A table of few distinct values repeats its rows in new data too, so those count as independent.
    """
    own = [one for one in pipeline.transforms if not (one.is_derived or one.encoding)]
    inputs = [HashedRows(one.comparable(rows.inputs[one.name]), rows.y_true) for one in own]
    _, firsts, distinct = np.unique(sum(one.hashes for one in inputs), return_index=True, return_inverse=True)
    every = np.arange(len(rows))
    if len(firsts) == len(rows):
        return every
    counts = np.bincount(distinct)
    repeated_share = float(np.mean(counts > 1))
    is_copied = np.any([are_distinctive(one, firsts, repeated_share) for one in inputs], axis=0)
    is_copied &= counts <= _COMMONEST_COPY * len(rows)
    return np.unique(np.where(is_copied[distinct], firsts[distinct], every), return_inverse=True)[1]
