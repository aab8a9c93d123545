"""Holds a file's rows as a model takes them."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from phoenix.core.arrays import Array, NamedArrays, NamedRows
from phoenix.data.storage import join_rows, padded, take_rows


@dataclass(frozen=True)
class LabelledRows:
    """Holds encoded inputs by name, with their labels and weights."""

    inputs: NamedRows  # the main input first
    y_true: Array  # class numbers, or values in the user's units; tags and tasks add a last axis
    weights: Array  # (rows,) or (rows, steps); 0 only at steps without a label
    lengths: Mapping[str, Array] = field(default_factory=dict)  # of each input that is a sequence
    fingerprint: str = ""
    numbers: Array = field(default_factory=lambda: np.zeros(0, int))  # of each row among its file's samples

    def __len__(self) -> int:
        return len(self.weights)

    @property
    def per_step(self) -> bool:
        """Tells whether each step of the main input has a label."""
        return self.weights.ndim > 1

    def labelled(self, rows: Array | slice = slice(None)) -> tuple[Array, Array]:
        """Returns the labels and the weights of the labelled rows or steps, in order."""
        weights = self.weights[rows]
        return self.y_true[rows][weights > 0], weights[weights > 0]

    def labelled_logits(self, logits: Array) -> Array:
        """Picks the logits that `labelled` has labels for, from those of every row or every real step."""
        if not self.per_step:
            return logits
        is_real = np.arange(self.weights.shape[1]) < next(iter(self.lengths.values()))[:, None]
        return logits[self.weights[is_real] > 0]

    def normalized(self) -> Self:
        """Scales the weights so that a row's sum is 1 on average."""
        return replace(self, weights=self.weights * len(self) / self.weights.sum())

    def trimmed(self) -> Self:
        """Cuts the labels of steps to the main input's length, which is that of its longest row."""
        if not self.per_step:
            return self
        steps = next(iter(self.inputs.values())).shape[1]
        return replace(self, y_true=self.y_true[:, :steps], weights=self.weights[:, :steps])

    def take(self, rows: Array) -> Self:
        """Returns the rows with these numbers."""
        inputs = {name: take_rows(values, rows) for name, values in self.inputs.items()}
        lengths = {name: values[rows] for name, values in self.lengths.items()}
        y_true, weights = self.y_true[rows], self.weights[rows]
        taken = replace(self, inputs=inputs, y_true=y_true, weights=weights, lengths=lengths)
        return replace(taken, numbers=self.numbers[rows]).trimmed()

    def followed_by(self, other: "LabelledRows") -> "LabelledRows":
        """Returns these rows, and then the other's."""
        return LabelledRows(
            {name: join_rows(values, other.inputs[name]) for name, values in self.inputs.items()},
            padded([*self.y_true, *other.y_true]),
            padded([*self.weights, *other.weights]),
            {name: np.append(values, other.lengths[name]) for name, values in self.lengths.items()},
            numbers=np.append(self.numbers, other.numbers),
        )


@dataclass(frozen=True)
class RowsToPredict:
    """Holds encoded inputs by name, and how their predictions line up with the file."""

    inputs: NamedRows
    leading: NamedArrays = field(default_factory=dict)  # columns that say what each output row is about
    picks: Array | None = None  # the prediction for each output row; -1 leaves the row blank
