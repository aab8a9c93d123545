"""A ColumnTransform holds all that is particular to one kind of column in a table."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, Self

import numpy as np

from phoenix.core.arrays import Array, Tensor
from phoenix.core.codecs import Record, Storable
from phoenix.data.options import DataOptions
from phoenix.data.table import Table
from phoenix.features.exporting.graph_ops import pick
from phoenix.features.exporting.precision import InputOffsets, Offset
from phoenix.features.exporting.strings import LookupTables, TensorFunction
from phoenix.system.lazy_keras import ops, tf

# This pairs a tensor of features with, for each of its channels, the index of the column.
GraphPart = tuple[Tensor, Sequence[int]]

STRAY_SHARE = 0.05  # a column of numbers or dates may have this share of other text


class LeftOut(Exception):
    """Says that a column is of no use to a model. The argument gives the reason."""


@dataclass(frozen=True)
class RawColumn:
    """Holds a column of the training table while its kind is detected."""

    table: Table
    name: str
    options: DataOptions

    @cached_property
    def numbers(self) -> tuple[Array, Array]:
        """Returns the values, with NaN for none, and a mask of the rows whose text is not a number."""
        return self.table.numbers(self.name)

    @property
    def is_mostly_numbers(self) -> bool:
        values, stray = self.numbers
        return bool(stray.sum() <= STRAY_SHARE * np.count_nonzero(~np.isnan(values)))

    @property
    def earlier_kind(self) -> str | None:
        """Returns the `settled_kind` that the column had in the run that is being replayed."""
        return self.options.earlier_kinds.get(self.name)


@dataclass(frozen=True)
class ColumnTensors:
    """Points at some columns of the matrix that an export takes."""

    matrix: Tensor
    places: Sequence[int]
    matrix_offsets: InputOffsets

    @property
    def values(self) -> Tensor:
        """Returns the columns' values, as `ColumnTransform.read` gives them, or their offsets."""
        return pick(self.matrix, self.places)

    @property
    def offsets(self) -> list[Offset]:
        return list(map(self.matrix_offsets.at, self.places))

    def subset(self, indices: Iterable[int]) -> Self:
        """Narrows these columns down to those at the given indices, which may repeat."""
        return replace(self, places=[self.places[index] for index in indices])

    def plus_fractions(self, values: Tensor) -> Tensor:
        """Adds its fraction to each column whose offset is split."""
        fractions = self.matrix_offsets.fraction_places
        if fractions.keys().isdisjoint(self.places):
            return values
        with_zeros = ops.pad(self.matrix, [(0, 0)] * (len(self.matrix.shape) - 1) + [(0, 1)])
        return values + pick(with_zeros, [fractions.get(one, self.matrix.shape[-1]) for one in self.places])


@dataclass(frozen=True)
class ColumnTransform(Storable):
    """Defines what each kind of column supplies. A TableTransform puts their features side by side.

    A cell is first read as one number, which is what an export's matrix holds, and then encoded as features.
    """

    name: str

    title: ClassVar[str]  # heads the list of such columns in a search's summary
    holds_numbers: ClassVar[bool] = False  # if not, a SavedModel takes the cells as strings
    is_ordered: ClassVar[bool] = True  # whether the first feature puts the values in order

    # Fitting and encoding

    @classmethod
    def detect(cls, column: RawColumn) -> "ColumnTransform | None":
        """Returns a fitted transform if the column is of this kind. It may raise LeftOut."""
        return None

    def held_in_range(self, table: Table) -> Self:
        """Returns the transform of a time, which levels off soon after this training table's last."""
        return self

    @property
    def settled_kind(self) -> str | None:
        """Says what a replay must not infer again, which it gets back as `RawColumn.earlier_kind`."""
        return None

    @property
    def width(self) -> int:
        """Returns the number of features."""
        raise NotImplementedError

    @property
    def embedded_ids(self) -> int:
        """Returns the number of ids, if the column's one feature is an id for the model to embed."""
        return 0

    def read(self, table: Table) -> Array:
        """Returns a number for each cell, or NaN."""
        raise NotImplementedError

    def encode(self, values: Array) -> Array:
        """Turns what `read` returned into features of shape (rows, width)."""
        raise NotImplementedError

    def rough_features(self, values: Array) -> Array:
        """Returns features by which a label's task is inferred. Their means must be meaningful."""
        return self.encode(values)

    def note_on_unseen(self, table: Table, values: Array) -> str | None:
        """Returns a warning about values that the training data lacked, if there are any."""
        return None

    # Exporting

    def offset(self, largest_gap: float) -> Offset | None:
        """Returns an offset if float32 would round the values by more than this share of their spread."""
        return None

    @classmethod
    def graph(cls, columns: Sequence[Self], inputs: ColumnTensors) -> list[GraphPart]:
        """Does what `encode` does, in Keras's operations, for all of a table's columns of this kind at once.

        A column's features are its channels in the first part, then those in the second, and so on.
        """
        raise NotImplementedError

    def string_reader(self, tables: LookupTables) -> TensorFunction:
        """Returns a function that does what `read` does, in TensorFlow's operations on strings."""
        raise NotImplementedError

    @classmethod
    def joint_reader(cls, columns: Sequence[Self], tables: LookupTables) -> Callable[..., Sequence[Tensor]]:
        """Returns a function that reads the cells of all of a table's columns of this kind."""
        readers = [tf.identity if cls.holds_numbers else column.string_reader(tables) for column in columns]
        return lambda *cells: [read(x) for read, x in zip(readers, cells, strict=True)]

    def description(self, offset: Offset | None, has_float64: bool) -> Record:
        """Returns the column's entry in an export's JSON file."""
        raise NotImplementedError

    def device_description(self) -> Record:
        """Returns what an int8 export's client needs, beside the `description`, to do as `encode` does."""
        return self.codec().encode(self)

    def probe_cells(self, count: int, rng: np.random.Generator) -> Array:
        """Makes up awkward cells, on which an export is compared with `predict`."""
        raise NotImplementedError
