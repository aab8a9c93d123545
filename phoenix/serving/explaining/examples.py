"""Finds the rows that a model is explained on, and knows where each stands in its file."""

import itertools
import os
import tempfile
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np

from phoenix.core.arrays import Array, NamedArrays
from phoenix.core.errors import UserError
from phoenix.data.options import Dialect
from phoenix.data.samples import Samples
from phoenix.data.storage import IN_MEMORY, Cache
from phoenix.features.encoded import LabelledRows
from phoenix.features.pipeline import Pipeline, warn_of
from phoenix.runs.folder import Run
from phoenix.spec.problem import data_options

NEW = -1  # stands in for the fold of a row that no network has seen
_MOST_BYTES = 1 << 28


@dataclass(frozen=True)
class Examples:
    """Holds some of a file's samples, in its order and not yet encoded."""

    samples: Samples  # all of the file
    numbers: Array  # those of the chosen samples
    y_true: Array
    weights: Array  # (rows,) or (rows, steps); 0 where there is no label
    folds: Array  # the fold that did not train on each row, or NEW
    groups: Array  # Rows that share a number are not independent.

    @classmethod
    def of(cls, samples: Samples, numbers: Array, y_true: Array, weights: Array) -> Self:
        """Returns new and independent rows."""
        return cls(samples, numbers, y_true, weights, np.full(len(numbers), NEW), numbers)

    def __len__(self) -> int:
        return len(self.numbers)

    def take(self, rows: Array | slice) -> Self:
        """Returns the rows that a mask, a slice or ascending positions choose."""
        names = "numbers", "y_true", "weights", "folds", "groups"
        return replace(self, **{name: getattr(self, name)[rows] for name in names})

    def weighted(self, weights: Array) -> Self:
        """Gives the rows other weights, and drops those that are left without any."""
        return replace(self, weights=weights).take(weights.reshape(len(self), -1).sum(axis=1) > 0)

    def sample(self, most: int) -> Self:
        """Returns at most so many rows, picked at random but the same each time."""
        return self.take(np.random.default_rng(0).permutation(len(self)) < most)

    def encoded(self, pipeline: Pipeline, *, is_quiet: bool = False) -> tuple[Self, NamedArrays]:
        """Returns the rows whose files can be decoded, and their inputs. It warns of new rows' new values."""
        inputs, _, is_read, unseen = pipeline.encode(self.samples, self.mask, IN_MEMORY)
        warn_of(() if is_quiet or NEW not in self.folds else unseen)
        return self.take(is_read), {name: rows[:] for name, rows in inputs.items()}

    def labelled_rows(self, pipeline: Pipeline, cache: Cache) -> LabelledRows:
        """Encodes the rows as a search would, and repeats no warning."""
        inputs, lengths, is_read, _ = pipeline.encode(self.samples, self.mask, cache)
        read, fingerprint = self.take(is_read), self.samples.table.fingerprint
        return LabelledRows(inputs, read.y_true, read.weights, lengths, fingerprint, read.numbers).trimmed()

    @property
    def mask(self) -> Array:
        """Marks these rows among the file's samples."""
        return np.isin(np.arange(len(self.samples)), self.numbers)

    def items(self, column: str) -> list[Any]:
        """Returns each row's text, file or array in one column."""
        return list(itertools.compress(self.samples.items[column](), self.mask))

    @property
    def unit(self) -> str:
        """Says what the `names` are of: a "line", a "row", a "file" or a "sequence"."""
        return "sequence" if self.samples.long_table else self.samples.table.unit

    @cached_property
    def names(self) -> list[Any]:
        """Returns the line, the path or the id by which a user finds each row. A sentence has its first."""
        if long := self.samples.long_table:
            ids = self.samples.leading["sequence"]
            firsts = self.numbers if self.samples.steps is None else long.order[self._starts[self.numbers]]
            return ids[firsts].tolist()
        return self.samples.table.lines[self._starts[self.numbers]].tolist()

    def place(self, row: int, step: int = 0) -> str:
        """Says where a row, or a step that has its own label, stands in the file."""
        table = self.samples.table
        if self.unit == "file":
            return os.path.relpath(self.names[row], table.source)
        if self.samples.steps is None:
            return f"{self.unit} {self.names[row]}"
        line = table.lines[self._starts[self.numbers[row]] + step]
        return f"{table.unit} {line}" + (f", step {step}" if table.unit != "line" else "")

    def cell(self, column: str, row: int, step: int = 0) -> str:
        """Returns the text that the file has in a column, for such a row or step."""
        table = self.samples.table
        narrow = replace(table, columns={column: table.columns[column]})  # A wide table is slow to slice.
        return narrow.part(self._starts[self.numbers[row]] + step, 1).text_at(0, column)

    def named(self, wanted: list[str], noun: str) -> Self:
        """Returns the rows that have these `names`. The end of a path will do."""
        names, chosen = list(map(str, self.names)), np.zeros(len(self), bool)
        for name in wanted:
            ending = f"/{Path(name)}" if self.unit == "file" else None
            found = np.array([one == name or bool(ending and f"/{one}".endswith(ending)) for one in names])
            if not found.any():
                raise UserError(
                    f"{self.samples.table.source} has no {noun} at {self.unit} {name}. "
                    f"--rows takes the {self.unit} of each, such as {names[0]}."
                )
            chosen |= found
        return self.take(chosen)

    @cached_property
    def _starts(self) -> Array:
        """Returns each sample's first row in the samples' table."""
        steps = self.samples.steps
        return np.arange(len(self.samples)) if steps is None else np.cumsum(steps) - steps


def labelled(pipeline: Pipeline, samples: Samples, role: str) -> Examples:
    """Returns the samples that have a label."""
    wanted, y_true, weights = pipeline.read_labels(samples, role)
    return Examples.of(samples, np.flatnonzero(wanted), y_true, weights)


def unlabelled(pipeline: Pipeline, path: str, dialect: Dialect) -> Examples:
    """Reads every row of a file, which needs no labels."""
    samples = pipeline.read(path, "test", dialect)
    for transform in pipeline.transforms:
        samples = transform.with_steps(samples)
    if not (count := len(samples)):
        raise UserError(f"{path} has no rows.")
    return Examples.of(samples, np.arange(count), np.zeros(count), np.zeros(count))


def own_samples(run: Run, pipeline: Pipeline, role: str, path: str | None, encoding: str | None) -> Samples:
    """Reads the run's training or validation data, from `path` if it has moved. It must be unchanged."""
    options = data_options(run.settings)
    path = path or (options.path if role == "training" else str(options.validation_path))
    dialect = Dialect(encoding=encoding or options.dialect.encoding)
    try:
        samples = pipeline.reader.read(path, dialect, is_training_file=role == "training")
    except UserError as error:
        raise UserError(f"The run's {role} data cannot be read. {error.args[0]}") from None
    if samples.table.fingerprint != run.manifest.fingerprints.get(role):
        raise UserError(f"The run's {role} data, {path}, has changed since the search.")
    return samples


def validated(run: Run, pipeline: Pipeline, path: str | None = None, encoding: str | None = None) -> Examples:
    """Returns the rows that the run's folds validate on. `pipeline` is the run's own, with all inputs."""
    folds, scored = run.folds(), run.scored_rows().get("validation")
    has_file = bool(run.settings.data.validation_path) and (scored is None or scored.any())
    role = "validation" if has_file else "training"
    rows = labelled(pipeline, own_samples(run, pipeline, role, path, encoding), role)
    searched = (
        len(folds.of_row) if not has_file else folds.is_validated.sum() if scored is None else len(scored)
    )
    if len(rows) != searched:  # The search skipped files that it could not decode.
        with tempfile.TemporaryDirectory() as folder:
            rows = rows.take(pipeline.encode(rows.samples, rows.mask, Cache(Path(folder), _MOST_BYTES))[2])
    if has_file and scored is not None:
        rows = rows.weighted(rows.weights * scored)
    own = folds.is_validated if has_file else slice(None)
    if len(rows) != len(folds.of_row[own]):
        raise UserError(f"The run's {role} data no longer gives the rows that the search had.")
    if run.settings.data.balance_classes:
        balanced = pipeline.targets[0].balanced_weights(rows.y_true, rows.weights)
        rows = rows if balanced is None else rows.weighted(balanced)
    return replace(rows, folds=folds.of_row[own], groups=folds.groups[own]).take(folds.is_validated[own])
