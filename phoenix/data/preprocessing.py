"""Everything between a user's table and a model's arrays. It is fitted once, and stored as JSON."""

import dataclasses
import itertools
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from phoenix.arrays import Array
from phoenix.data.cells import looks_numeric
from phoenix.data.columns import Column, EmbeddedColumn, Notify, NumericColumn
from phoenix.data.examples import Examples, Inputs
from phoenix.data.inference import fit_columns
from phoenix.data.options import DataOptions, Dialect
from phoenix.data.readers import read_table
from phoenix.data.storage import Cache
from phoenix.data.table import Table
from phoenix.data.tasks import AnyLabel, fit_any, read_any, single_labels, with_label
from phoenix.errors import UserError
from phoenix.signature import Signature


@dataclass(frozen=True)
class Preprocessing:
    columns: tuple[Column, ...]
    label: AnyLabel
    weight: str | None
    file_columns: tuple[str, ...]  # all that the training file had, in order
    has_header: bool
    decimal_mark: str
    delimiter: str | None  # only when the user gave it

    @classmethod
    def fit(cls, table: Table, options: DataOptions, notify: Notify) -> "Preprocessing":
        options = with_own_names(table, options)
        label = fit_any(table, options, notify)
        table = table.select(read_any(table, label, options.weight, lambda _: None, "training")[0])
        names = [
            name for name in table.columns if name not in (*options.label_columns, *options.ignore_columns)
        ]
        columns = fit_columns(table, names, options, notify)
        if not columns:
            raise UserError(f"{table.source} has no column to learn from, beside the label.")
        layout = tuple(table.columns), table.has_header, table.decimal_mark, options.dialect.delimiter
        return cls(tuple(columns), label, options.weight, *layout)

    @property
    def signature(self) -> Signature:
        *places, width = itertools.accumulate((column.width for column in self.columns), initial=0)
        placed = list(zip(places, self.columns, strict=True))
        numbers = tuple(place for place, column in placed if isinstance(column, NumericColumn))
        ids = tuple((place, len(c.categories) + 1) for place, c in placed if isinstance(c, EmbeddedColumn))
        return with_label(Signature((width,), 0, numbers=numbers, categories=ids), self.label)

    def read(self, path: str, *, is_training_file: bool = False) -> Table:
        """Reads a file, with its columns under the training file's names."""
        names = self.file_columns if self.has_header else ()
        # Columns that the user had to declare headed, such as years, cannot be told from data.
        headed = self.has_header and all(name.isdecimal() for name in names)
        dialect = Dialect(headed or None, self.delimiter)
        if is_training_file:
            dialect = Dialect(self.has_header, self.delimiter, self.decimal_mark)
        table = read_table(path, dialect, names, self.decimal_mark)
        is_named = self.has_header or self.label.name in table.columns
        if table.has_header and not is_named and any(map(looks_numeric, table.columns)):
            # A row of data with a stray word, which must not vanish as a header.
            table = read_table(path, Dialect(False, self.delimiter), names, self.decimal_mark)
        if table.has_header and is_named:
            found = {name: table.find(name) for name in self.file_columns}
            absent = [column.name for column in self.columns if found[column.name] is None]
            if absent:
                raise UserError("\n".join(map(table.why_absent, absent[:10])))
            columns = {name: table.columns[there] for name, there in found.items() if there is not None}
        else:
            columns = self._by_position(table)
        return dataclasses.replace(table, columns=columns)

    def features(self, table: Table, notify: Notify) -> Array:
        features, start = np.empty((len(table), *self.signature.shape), np.float32), 0
        for column in self.columns:
            features[:, start : start + column.width] = column.encode(table, notify)
            start += column.width
        return features

    def load(self, path: str, notify: Notify, cache: Cache, role: str) -> Examples:
        return self.examples(self.read(path, is_training_file=role == "training"), notify, role)

    def examples(self, table: Table, notify: Notify, role: str) -> Examples:
        usable, truth, weights = read_any(table, self.label, self.weight, notify, role)
        features = self.features(table.select(usable), (lambda _: None) if role == "training" else notify)
        return Examples(features, truth, weights / weights.mean(), fingerprint=table.fingerprint)

    def inputs(self, path: str, notify: Notify, cache: Cache) -> Inputs:
        return Inputs(self.features(self.read(path), notify))

    def _by_position(self, table: Table) -> dict[str, pa.ChunkedArray]:
        if self.has_header:
            raise UserError(
                f"{table.source} has no header, so its columns cannot be matched. "
                f"Add a first row of names, such as: {','.join(self.file_columns[:20])}"
            )
        labels = [label.name for label in single_labels(self.label)]
        unlabelled = [name for name in self.file_columns if name not in labels]
        for names in (self.file_columns, unlabelled):
            if len(names) == len(table.columns):
                return dict(zip(names, table.columns.values(), strict=True))
        raise UserError(
            f"{table.source} has {len(table.columns)} columns. The training file had no header, so this one "
            f"needs the same {len(self.file_columns)} in order, or {len(unlabelled)} without the label."
        )


def with_own_names(table: Table, options: DataOptions) -> DataOptions:
    """With the table's own names for the columns that each option lists. Reports all mistakes together."""
    wanted = {
        "label": [task.column for task in options.tasks] or [options.label],
        "weight_feature_name": filter(None, [options.weight, *(task.weight for task in options.tasks)]),
        "numeric_columns": options.numeric_columns,
        "categorical_columns": options.categorical_columns,
        "ignore_columns": options.ignore_columns,
    }
    own: dict[str, str] = {}
    claimed: dict[str, str] = {}
    problems = []
    for option, names in wanted.items():
        for name in names:
            if (found := table.find_by_name_or_number(name)) is None:
                problems.append(f"{option}: {table.why_absent(name)}")
            elif claimed.setdefault(found, option) != option:
                problems.append(
                    f'Column "{found}" is given both as {claimed[found]} and as {option}. Choose one.'
                )
            elif option == "label" and found in own.values():
                problems.append(f'Column "{found}" is the label of two tasks. Give it to one.')
            else:
                own[name] = found
    if problems:
        raise UserError("\n".join(problems))
    return dataclasses.replace(
        options,
        label=own[options.label],
        weight=own.get(options.weight or ""),
        numeric_columns=tuple(own[name] for name in options.numeric_columns),
        categorical_columns=tuple(own[name] for name in options.categorical_columns),
        ignore_columns=tuple(own[name] for name in options.ignore_columns),
        tasks=tuple(
            dataclasses.replace(task, column=own[task.column], weight=own.get(task.weight or ""))
            for task in options.tasks
        ),
    )
