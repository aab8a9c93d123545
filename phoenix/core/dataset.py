"""A dataset holds encoded rows, ready to train on, and their split into folds."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np

from phoenix.core.arrays import Array, NamedRows
from phoenix.core.schema import Schema

ALWAYS_TRAINED = -1  # stands in for the fold of a row that no fold validates on


@dataclass(frozen=True)
class Split:
    """Lists the numbers of the training rows and of the validation rows for each fold.

    A row may be in neither list. It is validated on in at most one fold.
    """

    folds: tuple[tuple[Array, Array], ...]
    stops_together: bool = False  # whether all folds keep the step of their lowest mean loss

    @classmethod
    def from_fold_of_row(cls, fold_of_row: Array) -> Self:
        """Returns the split in which each fold trains on every row that it does not validate on."""
        rows = np.arange(len(fold_of_row), dtype=np.int32)
        validated = (fold_of_row == fold for fold in range(fold_of_row.max() + 1))
        return cls(tuple((rows[~mask], rows[mask]) for mask in validated))

    def __len__(self) -> int:
        return len(self.folds)


@dataclass(frozen=True)
class Dataset:
    """Holds what a worker needs to train: the encoded inputs by name, the targets, and the split."""

    schema: Schema
    inputs: NamedRows
    targets: Array  # as the schema's Targets encode them
    weights: Array  # float32, (rows,) or (rows, steps). A row's sum is about 1, and a missing label's is 0
    split: Split
    lengths: Mapping[str, Array] = field(default_factory=dict)  # of each input that is a sequence
    whole: "Dataset | None" = None  # the dataset with all inputs, if this one has `only` some
    real: "Dataset | None" = None  # the dataset of its first rows, if synthetic ones follow them

    def __len__(self) -> int:
        return len(self.weights)

    @cached_property
    def fold_of_row(self) -> Array:
        """Returns the fold that validates on each row, or ALWAYS_TRAINED."""
        folds = np.full(len(self), ALWAYS_TRAINED, np.int16)
        for fold, (_, validation) in enumerate(self.split.folds):
            folds[validation] = fold
        return folds

    @property
    def steps(self) -> int:
        """Returns the length to which the longest sequence is padded, or 1 if no input is a sequence."""
        sequences = (self.inputs[one.name] for one in self.schema.inputs if one.is_sequence)
        return max((rows.shape[1] for rows in sequences), default=1)

    def only(self, schema: Schema) -> "Dataset":
        """Returns the dataset with the inputs that this schema keeps."""
        if schema == self.schema and len(schema.inputs) == len(self.inputs):
            return self
        inputs = {one.name: self.inputs[one.name] for one in schema.inputs}
        lengths = {name: values for name, values in self.lengths.items() if name in inputs}
        return replace(self, schema=schema, inputs=inputs, lengths=lengths, whole=self.whole or self)

    def for_a_refit(self) -> "Dataset":
        """Returns it with one fold, which trains on every row, and is checked on the first fold's."""
        split = Split(((np.arange(len(self), dtype=np.int32), self.split.folds[0][1]),))
        return replace(self, split=split)

    def inputs_at(self, rows: Array | slice) -> dict[str, Array]:
        """Reads these rows of every input."""
        return {name: values[rows] for name, values in self.inputs.items()}
