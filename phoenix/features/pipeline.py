"""A Pipeline holds everything that is fitted between a user's files and a model's arrays."""

import logging
import sys
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from phoenix import providers
from phoenix.core.arrays import Array, NamedArrays, NamedRows
from phoenix.core.codecs import Record
from phoenix.core.hyperparameters import Encoding
from phoenix.core.metrics import Scores
from phoenix.core.schema import InputField, Schema
from phoenix.data.cells import find_name_or_number
from phoenix.data.options import Axes, DataFormat, DataOptions, Dialect, TableFormat
from phoenix.data.reader import Reader
from phoenix.data.samples import INPUT, Samples
from phoenix.data.storage import IN_MEMORY, Cache, StoredRows, padded, take_rows
from phoenix.data.table import Table
from phoenix.data.table_reader import TableReader
from phoenix.encoders.encoder import Encoder
from phoenix.features import codecs
from phoenix.features.encoded import LabelledRows, RowsToPredict
from phoenix.features.provider_scores import provider_scores
from phoenix.features.targets.tasks import Targets
from phoenix.features.transforms.column import ColumnTransform
from phoenix.features.transforms.transform import Transform

logger = logging.getLogger(__name__)

_MOST_NOTES = 20  # A long file's later parts give no warnings once there have been this many.


@dataclass(frozen=True)
class Pipeline:
    """Reads files, encodes their inputs and labels, and decodes and scores a model's logits."""

    transforms: tuple[Transform, ...]  # one for each input, the main one first
    targets: Targets
    data_format: DataFormat
    table_format: TableFormat | None = None  # if an input is made of a table's columns
    provider: str | None = None

    @classmethod
    def from_json(cls, record: Record, files_of: codecs.EncoderFiles = lambda digest: {}) -> "Pipeline":
        """Restores a pipeline. `files_of` gives the files of each pretrained encoder that it names."""
        return cls(*codecs.decode(record, files_of))

    def to_json(self) -> Record:
        fields = self.transforms, self.targets, self.data_format, self.table_format, self.provider
        return codecs.encode(fields)

    @property
    def schema(self) -> Schema:
        """Returns the inputs and the targets as a model sees them."""
        has_loss = self._has_provider and hasattr(providers.get_provider(self.provider or ""), "loss")
        return replace(
            self.targets.schema,
            inputs=tuple(map(self._field, self.transforms)),
            per_step=self.data_format.per_step,
            provider=self.provider if has_loss else None,
        )

    def _field(self, transform: Transform) -> InputField:
        if transform.name == INPUT or transform.encoding:
            return replace(transform.field, encoding=transform.encoding)
        return replace(
            transform.field, column="the table" if transform.table_columns else repr(transform.column)
        )

    @property
    def encoders(self) -> list[Encoder]:
        """Lists the pretrained encoders that the inputs are prepared for, each once."""
        return list(dict.fromkeys(filter(None, (one.field.encoder for one in self.transforms))))

    def with_encodings(self, encodings: Iterable[Encoding]) -> "Pipeline":
        """Adds an input for each encoding that changes the main one. They are derived, and never stored."""
        main = self.transforms[0]
        changed = {one: new for one in encodings if (new := main.with_encoding(dict(one))) != main}
        added = (
            replace(new, name=f"{INPUT}_{n}", encoding=one) for n, (one, new) in enumerate(changed.items(), 1)
        )
        return replace(self, transforms=(*self.transforms, *added)) if changed else self

    def only(self, names: Collection[str]) -> "Pipeline":
        """Returns the pipeline of these inputs alone, which needs only their columns."""
        transforms = tuple(one for one in self.transforms if one.name in names)
        read = {one.column for one in transforms if not one.table_columns}
        columns = tuple(column for column in self.data_format.input_columns if column[0] in read)
        return replace(
            self, transforms=transforms, data_format=replace(self.data_format, input_columns=columns)
        )

    def has_inputs_beside(self, column: str) -> bool:
        """Tells whether a model would have anything to learn from without this column."""
        has_others = any(one.name != column for one in self.columns)
        return has_others or not all(one.table_columns for one in self.transforms)

    @property
    def columns(self) -> list[ColumnTransform]:
        """Returns the table's columns that the inputs are made of."""
        return [column for transform in self.transforms for column in transform.table_columns]

    @property
    def ordered_readers(self) -> dict[str, Callable[[Table], Array]]:
        """Returns what reads each column of numbers or dates, with the training data's stray texts as NaN."""
        return {column.name: column.read for column in self.columns if column.is_ordered}

    @property
    def row_noun(self) -> str:
        """Says what messages call the rows."""
        family = "sequence" if self.data_format.has_steps else self.data_format.family
        return {"table": "rows", "image": "images", "sequence": "sequences"}[family]

    @cached_property
    def reader(self) -> Reader:
        """Returns the reader of files that are like the training data."""
        inputs, labels = [column.name for column in self.columns], [target.name for target in self.targets]
        inputs += dict(self.data_format.input_columns)
        table = TableReader(self.table_format, inputs, labels) if self.table_format else None
        return Reader(self.data_format, self.targets.weight, table)

    def matrix_columns(self, ignored: Iterable[str]) -> list[str]:
        """Lists the columns of a table that is given as a matrix: all but labels, weights and the ignored."""
        every = self.table_format.columns if self.table_format else ()
        left_out = {name for task in self.targets.tasks for name in (task.target.name, task.weight)}
        left_out |= {self.data_format.sequence_column, self.data_format.time_column}
        left_out |= {find_name_or_number(name, every) for name in ignored}
        left_out |= dict(self.data_format.input_columns).keys()
        return [name for name in every if name not in left_out]

    def repeating(self, options: DataOptions) -> DataOptions:
        """Returns options that fit other data with this pipeline's column kinds and channel axis."""
        kinds = {column.name: column.settled_kind for column in self.columns if column.settled_kind}
        form, field = self.data_format, self.transforms[0].field
        channels = field.shape[-1] - field.is_sequence  # a sequence's first channel marks its steps
        axes = Axes(form.channels_first or form.steps_last, channels)
        has_axes = form.kind == "arrays" and not field.vocabularies
        return replace(options, earlier_kinds=kinds, earlier_axes=axes if has_axes else None)

    def load(
        self, path: str, role: str, cache: Cache = IN_MEMORY, dialect: Dialect = Dialect()
    ) -> LabelledRows:
        """Reads and encodes a file with labels. Its role is "training", "validation" or "test"."""
        return self.encode_labelled(self.read(path, role, dialect), role, cache)

    def read(self, path: str, role: str, dialect: Dialect) -> Samples:
        """Reads a file with labels, without encoding it."""
        samples = self.reader.read(path, dialect, is_training_file=role == "training")
        warn_of(samples.table.notes)
        return samples

    def encode_labelled(
        self, samples: Samples, role: str, cache: Cache, beside: NamedRows | None = None
    ) -> LabelledRows:
        """Encodes the samples that have a label and can be decoded.

        Rows that will be joined to those `beside` them are kept in the same place, in memory or on disk.
        """
        wanted, y_true, weights = self.read_labels(samples, role)
        inputs, lengths, is_read, unseen = self.encode(samples, wanted, cache, beside)
        warn_of(unseen if role != "training" else ())
        fingerprint, numbers = samples.table.fingerprint, np.flatnonzero(wanted)[is_read]
        rows = LabelledRows(inputs, y_true[is_read], weights[is_read], lengths, fingerprint, numbers)
        return rows.trimmed().normalized()

    def read_labels(self, samples: Samples, role: str) -> tuple[Array, Array, Array]:
        """Marks the samples that have a label, and returns their `y_true` and their weights."""
        wanted, y_true, weights = self.targets.read(samples.table, role)
        if samples.steps is None:
            return wanted, y_true, weights
        y_true, weights = (_by_sample(values, wanted, samples.steps) for values in (y_true, weights))
        wanted = np.count_nonzero(weights, axis=1) > 0
        return wanted, y_true[wanted], weights[wanted]

    def load_to_predict(
        self, path: str, cache: Cache = IN_MEMORY, dialect: Dialect = Dialect()
    ) -> Iterator[RowsToPredict]:
        """Reads and encodes a file whose labels are not needed, in one or more parts."""
        return self.encode_to_predict(self.reader.read_parts(path, dialect), cache)

    def encode_to_predict(
        self, parts: Iterable[Samples], cache: Cache = IN_MEMORY
    ) -> Iterator[RowsToPredict]:
        """Encodes each part of a file, and warns of values that the training data lacked."""
        noted = 0
        for number, samples in enumerate(parts):
            table = samples.table
            warn_of(() if number else table.notes)
            for transform in self.transforms:
                samples = transform.with_steps(samples)
            inputs, _, is_read, unseen = self.encode(samples, np.ones(len(samples), bool), cache)
            scope = f" That is from {table.unit} {table.lines[0]} to {table.lines[-1]}." if number else ""
            warn_of(note + scope for note in unseen if noted < _MOST_NOTES)
            noted += len(unseen)
            if is_read.all():
                yield RowsToPredict(inputs, samples.leading, samples.file_order)
            elif "path" in samples.leading:  # a folder's unreadable files get no row
                yield RowsToPredict(inputs, {"path": samples.leading["path"][is_read]})
            else:
                yield RowsToPredict(inputs, samples.leading, np.where(is_read, np.cumsum(is_read) - 1, -1))

    def encode(
        self, samples: Samples, wanted: Array, cache: Cache, beside: NamedRows | None = None
    ) -> tuple[NamedRows, NamedArrays, Array, list[str]]:
        """Returns the inputs, their lengths, a mask of the samples that could be read, and warnings."""
        cache = replace(cache, namespace=repr((self.data_format, self.table_format)))
        if copies := sum(bool(one.encoding) for one in self.transforms):  # They share the one input's memory.
            cache = replace(cache, memory_bytes=cache.memory_bytes // (1 + copies))
        room = {
            name: 0 if isinstance(rows, StoredRows) else sys.maxsize for name, rows in (beside or {}).items()
        }
        encoded = [
            one.encode(samples, wanted, replace(cache, memory_bytes=room.get(one.name, cache.memory_bytes)))
            for one in self.transforms
        ]
        warn_of(dict.fromkeys(note for one in encoded for note in one.skipped))  # Inputs may share a column.
        is_read = np.all([one.lengths > 0 for one in encoded], axis=0)
        inputs, lengths = {}, {}
        for transform, one in zip(self.transforms, encoded, strict=True):
            kept = is_read[one.lengths > 0]
            inputs[transform.name] = one.rows if kept.all() else take_rows(one.rows, np.flatnonzero(kept))
            if transform.field.is_sequence:
                lengths[transform.name] = one.lengths[is_read]
        return inputs, lengths, is_read, [note for one in encoded for note in one.unseen]

    def score(self, y_true: Array, weights: Array, logits: Array) -> Scores:
        """Computes every task's metrics, and a provider's own."""
        scores = self.targets.score(y_true, logits, weights)
        if self.provider and self._has_provider:
            return provider_scores(self.provider, self.schema, self.targets, y_true, weights, logits) | scores
        return scores

    def score_rows(self, rows: LabelledRows, logits: Array) -> Scores:
        """Scores the logits of every row, or of every real step."""
        return self.score(*rows.labelled(), rows.labelled_logits(logits))

    def error_analysis(self, y_true: Array, logits: Array) -> Record:
        """Returns the data of a report's table or plot of the primary task's errors."""
        part = self.targets.primary(y_true, np.ones(len(y_true)))
        rows = part.weights > 0
        return self.targets[0].error_analysis(part.targets[rows], logits[rows, part.outputs])

    @property
    def _has_provider(self) -> bool:
        """Tells whether the data came from a provider whose module is loaded. A model predicts without it."""
        return bool(self.provider and providers.is_registered(self.provider))


def warn_of(notes: Iterable[str]) -> None:
    for note in notes:
        logger.warning(note)


def _by_sample(values: Array, usable: Array, steps: Array) -> Array:
    """Lays the values of the usable steps out with a row for each sample, and zeros elsewhere."""
    every = np.zeros((len(usable), *values.shape[1:]), values.dtype)
    every[usable] = values
    return padded(np.split(every, np.cumsum(steps)[:-1]))
