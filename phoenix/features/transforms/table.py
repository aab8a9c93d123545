"""Packs the features of a table's columns side by side into one input."""

import itertools
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from phoenix.core.arrays import Array, Tensor
from phoenix.core.codecs import Record
from phoenix.core.schema import InputField, ModelOptions
from phoenix.data.label_cells import label_texts
from phoenix.data.samples import Samples
from phoenix.data.storage import Cache
from phoenix.data.table import Table
from phoenix.features.embeddings import embed_categories, embed_numbers, fitted_bins
from phoenix.features.exporting.graph_ops import pick
from phoenix.features.exporting.precision import InputOffsets
from phoenix.features.exporting.signatures import VALUES, Probes, TensorSpec, identifiers
from phoenix.features.exporting.strings import LookupTables
from phoenix.features.transforms.column import ColumnTensors, ColumnTransform
from phoenix.features.transforms.transform import EncodedInput, TrainingData, Transform
from phoenix.system.lazy_keras import layers, tf

_MOST_ROWS, _MOST_COLUMNS, _MOST_CELLS = 20_000, 1000, 4_000_000  # These bound the rough features.


@dataclass(frozen=True)
class TableTransform(Transform):
    """Feeds a model with a vector for each row."""

    columns: tuple[ColumnTransform, ...]
    # An export takes these columns. Those that were left out keep their place, so that a user's matrix fits.
    matrix: tuple[str, ...] = ()

    kind = stored_as = "table"
    probe_rows = 200
    embeddings = staticmethod(embed_numbers)
    fixed_weights = staticmethod(fitted_bins)

    @classmethod
    def detect(cls, data: TrainingData) -> Self | None:
        return cls(data.fit_columns(), column=data.column) if data.data_format.kind == "table" else None

    @cached_property
    def field(self) -> InputField:
        widths = tuple(column.width for column in self.columns)
        *places, width = itertools.accumulate(widths, initial=0)
        placed = list(zip(places, self.columns, strict=True))
        numbers = tuple(place for place, column in placed if column.holds_numbers)
        ids = tuple((place, column.embedded_ids) for place, column in placed if column.embedded_ids)
        return InputField(
            self.name, self.kind, "table", (width,), numbers=numbers, categories=ids, widths=widths
        )

    @property
    def table_columns(self) -> tuple[ColumnTransform, ...]:
        return self.columns

    def encode(self, samples: Samples, wanted: Array, cache: Cache) -> EncodedInput:
        return self.encode_table(samples.table.select(wanted))

    def encode_table(self, table: Table) -> EncodedInput:
        """Encodes every row of a table."""
        features, start, notes = np.empty((len(table), *self.field.shape), np.float32), 0, []
        for column in self.columns:
            values = column.read(table)
            features[:, start : start + column.width] = column.encode(values)
            notes.append(column.note_on_unseen(table, values))
            start += column.width
        rows = self._matrix_of(table) if self.is_raw else features
        return EncodedInput(rows, np.ones(len(table), int), list(filter(None, notes)))

    def rough_features(self, data: TrainingData) -> tuple[Array, Array]:
        table, options, rng = data.samples.file_table, data.options, np.random.default_rng(0)
        columns = [self.columns[one] for one in np.sort(rng.permutation(len(self.columns))[:_MOST_COLUMNS])]
        rows = rng.permutation(np.flatnonzero(data.labelled))
        if sequence := options.sequence_column:  # One step stands for each label of a sequence.
            pairs = np.array([table.texts(sequence)[1], label_texts(table, options.label)[1]])
            rows = rows[np.sort(np.unique(pairs[:, rows], axis=1, return_index=True)[1])]
        width = sum(min(column.embedded_ids, 64) or column.width for column in columns)
        some = table.take(rows := np.sort(rows[: min(_MOST_ROWS, _MOST_CELLS // max(width, 1))]))
        features = (column.rough_features(column.read(some)) for column in columns)
        return rows, np.column_stack([np.zeros(len(rows)), *features])

    @staticmethod
    def stem(x: Tensor, field: InputField, options: ModelOptions) -> Tensor:
        return embed_categories(x, field, options.category_width) if field.categories else x

    def for_export(self, matrix: Sequence[str]) -> Self:
        return replace(self, matrix=tuple(matrix))

    @cached_property
    def _slots(self) -> list[ColumnTransform | None]:
        """Returns the transform of each column of the matrix, or None for one that is not used."""
        return list(map({column.name: column for column in self.columns}.get, self.matrix))

    @cached_property
    def _by_kind(self) -> dict[type[ColumnTransform], dict[int, ColumnTransform]]:
        """Returns the used columns of each kind, by their places in the matrix."""
        by_kind = defaultdict[type[ColumnTransform], dict[int, ColumnTransform]](dict)
        for place, column in enumerate(self._slots):
            if column:
                by_kind[type(column)][place] = column
        return by_kind

    @cached_property
    def _tensor_names(self) -> dict[str, str]:
        """Maps the name of each column to that of its input in a SavedModel's signature."""
        names = [column.name for column in self.columns]
        return dict(zip(names, identifiers(names), strict=True))

    def _matrix_of(self, table: Table) -> Array:
        """Returns the matrix that an export takes, in float64."""
        values = [column.read(table) if column else np.full(len(table), np.nan) for column in self._slots]
        return np.column_stack(values).astype(np.float64)

    def signature(self) -> list[TensorSpec]:
        return [TensorSpec(VALUES, "float32", (len(self.matrix),))]

    def offsets(self, largest_gap: float) -> InputOffsets:
        return InputOffsets.of([column.offset(largest_gap) if column else None for column in self._slots])

    def graph(self, offsets: InputOffsets, *inputs: Tensor) -> Tensor:
        """Encodes each kind's columns together, and then puts the features in the order of the columns."""
        parts, owners = [], []
        for kind, columns in self._by_kind.items():
            tensors = ColumnTensors(inputs[0], places := list(columns), offsets)
            for part, indices in kind.graph(list(columns.values()), tensors):
                parts.append(part)
                owners += [places[index] for index in indices]
        features = layers.Concatenate()(parts) if len(parts) > 1 else parts[0]
        return pick(features, np.argsort(owners, kind="stable").tolist())

    def named_signature(self, offsets: InputOffsets) -> list[TensorSpec]:
        def dtype(place: int, column: ColumnTransform) -> str:
            number_type = "float64" if place in offsets.by_place else "float32"
            return number_type if column.holds_numbers else "string"

        used = ((place, column) for place, column in enumerate(self._slots) if column)
        return [
            TensorSpec(self._tensor_names[column.name], dtype(place, column), ()) for place, column in used
        ]

    def named_reader(self, tables: LookupTables, dtype: str) -> Callable[..., list[Tensor]]:
        kinds = [(own, kind.joint_reader(list(own.values()), tables)) for kind, own in self._by_kind.items()]
        used = [place for place, column in enumerate(self._slots) if column]

        def read(*cells: Tensor) -> list[Tensor]:
            given, values = dict(zip(used, cells, strict=True)), dict[int, Tensor]()
            for places, reader in kinds:
                values |= zip(
                    places, (tf.cast(x, dtype) for x in reader(*map(given.get, places))), strict=True
                )
            unused = tf.zeros(tf.shape(cells[0]), dtype)
            return [tf.stack([values.get(place, unused) for place in range(len(self._slots))], axis=-1)]

        return read

    def description(self, offsets: InputOffsets, has_float64: bool) -> Record:
        entries: list[Record] = [{"name": name, "kind": "unused"} for name in self.matrix]
        for place, column in enumerate(self._slots):
            if column:
                names = {"name": column.name, "input": self._tensor_names[column.name]}
                entries[place] = names | column.description(offsets.by_place.get(place), has_float64)
        split = () if has_float64 else offsets.fraction_places
        return {"columns": entries + [entries[place] | {"kind": "day_fraction"} for place in split]}

    def device_description(self) -> Record:
        starts = itertools.accumulate((column.width for column in self.columns), initial=0)
        entries = (
            {"name": one.name, "start": start, "count": one.width}
            | one.device_description()
            | one.description(None, True)
            for start, one in zip(starts, self.columns, strict=False)
        )
        return {"columns": list(entries)}

    def probes(self, count: int, rng: np.random.Generator) -> Probes:
        cells = {column.name: column.probe_cells(count, rng) for column in self.columns}
        table = Table.of("a probe", cells, count, unit="row")
        named = {self._tensor_names[name]: column for name, column in cells.items()}
        return Probes([self._matrix_of(table)], named, self.encode_table(table).rows[:])
