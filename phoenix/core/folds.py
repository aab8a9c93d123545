"""Says which rows each fold trains and validates on, and which rows are not independent of each other."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, Self

import numpy as np

from phoenix.core.arrays import Array
from phoenix.core.dataset import ALWAYS_TRAINED, Split

# "given" folds come from the user's column of folds, splitter or validation file.
SplitBy = Literal["rows", "group", "time", "given"]

_FEW_GROUPS = 30  # in a fold


@dataclass(frozen=True)
class Folds:
    """Holds a run's split as the run stores it.

    A split by time has one more network than folds. It trains on all rows, and it alone predicts new ones.
    """

    of_row: Array  # the fold that validates on each row, or ALWAYS_TRAINED
    groups: Array  # Rows share a number if they are of one subject, are copies, or are close in time.
    by: SplitBy = "rows"
    trained: Array | None = None  # (networks, rows); None if each trains on all that it does not validate on

    @classmethod
    def of_independent_rows(cls, of_row: Array) -> Self:
        return cls(of_row, np.arange(len(of_row)))

    def __len__(self) -> int:
        """Returns the number of folds that validate."""
        return int(self.of_row.max()) + 1

    @property
    def is_validated(self) -> Array:
        return np.not_equal(self.of_row, ALWAYS_TRAINED)

    @cached_property
    def split(self) -> Split:
        # A fold that stops by a handful of subjects picks the step that happens to suit them.
        groups = len(np.unique(self.groups))
        together = self.by in ("group", "given") and groups < min(
            _FEW_GROUPS * len(self), len(self.groups) / 2
        )
        if self.trained is None:
            return replace(Split.from_fold_of_row(self.of_row), stops_together=together)
        rows = np.arange(len(self.of_row), dtype=np.int32)
        pairs = ((rows[own], rows[self.of_row == fold]) for fold, own in enumerate(self.trained))
        return Split(tuple(pairs), together)

    @property
    def training_rows(self) -> int:
        """Returns how many rows a network trains on. In a split by time, that is the one with all of them."""
        return len(self.split.folds[-1 if self.by == "time" else 0][0])


@dataclass(frozen=True)
class ValidatedLabels:
    """Holds an entry for each row, or labelled step, that a fold validates on, in the order of the logits."""

    labels: Array  # class numbers, or values in the user's units
    weights: Array
    rows: Array  # each entry's row in the data, which the steps of a sequence share
    folds: Array
    groups: Array  # Entries that share a number must be resampled and held out together.


def deal(groups: Array, count: int) -> Array:
    """Assigns whole groups to `count` parts at random, in the same way each time."""
    distinct, group_of_entry = np.unique(groups, return_inverse=True)
    return np.random.default_rng(0).permutation(len(distinct))[group_of_entry] % count
