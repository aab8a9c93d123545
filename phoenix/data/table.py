"""A Table gives a file's columns as text, numbers or dates, and knows each row's place for messages."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from phoenix.core.arrays import Array
from phoenix.core.errors import UserError, suggest
from phoenix.data import cells
from phoenix.data.dates import DateOrder, is_date
from phoenix.data.decimal_marks import reread
from phoenix.system.lazy_keras import pa, pc

UNNAMED = "Unnamed: "  # This and its number name a column that has no name.

_ROWS_TRIED_FIRST = 20
_TICKS = {"s": 1, "ms": 1e3, "us": 1e6, "ns": 1e9}  # These make one second.
_SAY_THE_ORDER = "say which comes first: with data.day_first in a search, and --day_first after it"
_AMBIGUOUS = (
    "may have decimals or thousands, and the training file does not settle which. "
    "Write it as that file would, or give predict or evaluate --decimal_mark."
)


@dataclass(frozen=True)
class Table:
    """Holds named columns of raw values, and what is known of how their file was written."""

    source: str
    columns: dict[str, Any]  # Arrow's ChunkedArrays; without a header, the names are "0", "1", ...
    lines: Array  # where each row starts, counted from 1
    has_header: bool = True
    delimiter: str | None = None
    decimal_mark: str = "."
    readings: Mapping[str, str] | None = None  # Other files get `readings_in_another_file`.
    day_first: bool | None = None  # if the user said so of this file
    has_types: bool = False  # whether the columns' types are the user's own, as a DataFrame's are
    unit: str = "line"
    fingerprint: str = ""
    notes: tuple[str, ...] = ()  # warnings about choices that were made in reading the file

    @classmethod
    def of(cls, source: str, columns: Mapping[str, Any], lines: Any, **about: Any) -> "Table":
        """Makes a table from lists or arrays. `lines` has each row's place, or is the number of rows."""
        arrays = {name: pa.chunked_array([pa.array(values)]) for name, values in columns.items()}
        return cls(source, arrays, np.asarray(lines) if np.ndim(lines) else np.arange(1, lines + 1), **about)

    def __len__(self) -> int:
        return len(self.lines)

    def place(self, row: int, column: str) -> str:
        """Says where a cell is, to begin a message."""
        return f'{self.source}, {self.unit} {self.lines[row]}, column "{column}"'

    def find(self, name: str) -> str | None:
        """Returns the table's own spelling of a column's name, or None if it has no such column."""
        return cells.find_name(name, self.columns)

    def find_by_name_or_number(self, name: str) -> str | None:
        return cells.find_name_or_number(name, self.columns)

    def why_absent(self, name: str) -> str:
        """Returns the message for a column that the table lacks."""
        if self.has_header:
            return f'{self.source} has no column "{name}".{suggest(name, self.columns)}'
        return (
            f'{self.source} has no column "{name}". It was read without a header, so its columns are '
            f"0 to {len(self.columns) - 1}; if the first row names them, set data.has_header to true."
        )

    def is_declared_categorical(self, name: str) -> bool:
        """Tells whether a column's type is categorical, or is text of digits beside other types."""
        if pa.types.is_dictionary(self.columns[name].type):
            return True
        if not (self.has_types and self.is_text(name)) or self._is_all_text:
            return False
        return bool(pc.all(pc.ascii_is_decimal(self.columns[name])).as_py())

    @cached_property
    def _is_all_text(self) -> bool:
        return all(map(self.is_text, self.columns))

    def is_duration(self, name: str) -> bool:
        return pa.types.is_duration(self.columns[name].type)

    def type_name(self, name: str) -> str | None:
        """Returns Arrow's name for a column's type, if the data has types and this one is simple."""
        kind = self.columns[name].type
        kind = kind.value_type if pa.types.is_dictionary(kind) else kind
        try:
            return str(pa.type_for_alias(str(kind))) if self.has_types else None
        except ValueError:
            return None

    def in_training_units(self, name: str, was_duration: bool | None) -> "Table":
        """Returns a table of this one column, with durations in the unit that the model was trained on.

        That is seconds. Before format 4, for which `was_duration` is None, each column had its own unit.
        """
        column = self.columns[name]
        if self.is_duration(name) and was_duration is None:
            column = column.cast(pa.int64())
        elif self.is_duration(name) and not was_duration:
            raise UserError(
                f'{self.source}: column "{name}" holds durations, but the model was trained on numbers. '
                "Convert them to the unit that it had."
            )
        elif was_duration and self.is_text(name) and self.numbers(name)[1].any():
            distinct, codes = self.texts(name)
            column = pa.chunked_array([pa.array(map(self._as_seconds, distinct), pa.string()).take(codes)])
        return replace(self, columns={name: column})

    def _as_seconds(self, text: str) -> str:
        """Converts a duration as pandas writes it, such as "0 days 01:30:00". Any other text stays."""
        import pandas as pd  # This import is slow.

        if cells.looks_numeric(text) or pd.isna(duration := pd.to_timedelta(text, errors="coerce")):
            return "" if text == "NaT" else text
        return f"{duration / pd.Timedelta(seconds=1):.10f}".replace(".", self.decimal_mark)

    def is_text(self, name: str) -> bool:
        return self.columns[name].type in (pa.string(), pa.large_string())

    def has_plain_cells(self, name: str) -> bool:
        """Tells whether each cell is one number or text, and not a list or a file's bytes."""
        kind = self.columns[name].type
        return not (pa.types.is_nested(kind) or kind in (pa.binary(), pa.large_binary()))

    def select(self, keep: Array) -> "Table":
        """Returns the rows that a mask keeps."""
        if keep.all():
            return self
        columns = {name: column.filter(pa.array(keep)) for name, column in self.columns.items()}
        return replace(self, columns=columns, lines=self.lines[keep])

    def take(self, rows: Array) -> "Table":
        """Returns the rows with these numbers, in this order."""
        columns = {name: column.take(rows) for name, column in self.columns.items()}
        return replace(self, columns=columns, lines=self.lines[rows])

    def part(self, start: int, size: int) -> "Table":
        """Returns at most `size` rows, from this one on."""
        columns = {name: column.slice(start, size) for name, column in self.columns.items()}
        return replace(self, columns=columns, lines=self.lines[start : start + size])

    def texts(self, name: str) -> tuple[list[str], Array]:
        """Returns a column's distinct texts, and for each row the index of its own."""
        column = self.columns[name]
        try:
            text = column.cast(pa.large_string())
        except pa.ArrowException:
            raise UserError(
                f'{self.source}: column "{name}" holds {column.type}, which is neither a number nor text. '
                "List it in data.ignore_columns, or in data.series_columns if it holds series."
            ) from None
        encoded = pc.utf8_trim_whitespace(text.fill_null("")).combine_chunks().dictionary_encode()
        return encoded.dictionary.to_pylist(), encoded.indices.to_numpy()

    def counts(self, name: str, rows: Array | slice = slice(None)) -> dict[str, int]:
        """Counts how many of these rows have each text that occurs among them."""
        distinct, codes = self.texts(name)
        counts = np.bincount(codes[rows])
        return {distinct[code]: int(counts[code]) for code in np.flatnonzero(counts)}

    def where(self, name: str, test: Callable[[str], object]) -> Array:
        """Marks the rows whose text passes the test."""
        distinct, codes = self.texts(name)
        return np.array([bool(test(text)) for text in distinct], bool)[codes]

    def is_blank(self, name: str) -> bool:
        """Tells whether every cell of a column is empty text."""
        return self.is_text(name) and not any(self.texts(name)[0])

    def text_at(self, row: int, name: str) -> str:
        distinct, codes = self.texts(name)
        return distinct[codes[row]]

    def numbers(self, name: str) -> tuple[Array, Array]:
        """Returns a column's values, with NaN for none, and marks the rows whose text is not a number."""
        column = self.columns[name]
        if self.is_duration(name):
            ticks = column.cast(pa.int64()).cast(pa.float64(), safe=False).to_numpy()
            return ticks / _TICKS[column.type.unit], np.zeros(len(self), bool)
        is_text = self.is_text(name)
        is_number = pa.types.is_integer(column.type) or pa.types.is_floating(column.type)
        point_is_decimal = (self.decimal_mark if self.readings is None else self.readings.get(".")) == "."
        if is_number or (is_text and point_is_decimal):
            try:
                given = pc.if_else(pc.equal(column, ""), None, column) if is_text else column
                given[:_ROWS_TRIED_FIRST].cast(pa.float64(), safe=False)  # Arrow fails slowly on many rows.
                return given.cast(pa.float64(), safe=False).to_numpy(), np.zeros(len(self), bool)
            except pa.ArrowInvalid:
                pass  # not all plain numbers, so each distinct text is looked at
        distinct, codes = self.texts(name)
        mark = self.decimal_mark if is_text else "."  # a decimal column has just been written out by Arrow
        parsed = [np.nan if cells.is_missing_number(t) else cells.parse_number(t, mark) for t in distinct]
        if is_text and self.readings is not None:
            parsed, is_doubtful = reread(distinct, parsed, mark, self.readings)
            self.refuse(np.array(is_doubtful, bool)[codes], name, _AMBIGUOUS)
        return np.array(parsed, float)[codes], np.array([value is None for value in parsed], bool)[codes]

    def days(self, name: str, order: DateOrder, tolerated: tuple[str, ...] = ()) -> Array:
        """Returns a column's dates as days since 1970. The `tolerated` texts count as missing."""
        if self.day_first is not None:  # what the user said of this file overrides the training file
            order = DateOrder(self.day_first, self.day_first)
        distinct, codes = self.texts(name)
        days = [np.nan if cells.is_missing_number(t) or t in tolerated else order.parse(t) for t in distinct]
        if None in days:
            unread = np.array([day is None for day in days], bool)[codes]
            text = distinct[codes[unread.argmax()]]
            remedy = _SAY_THE_ORDER if is_date(text) else "empty it"
            self.refuse(unread, name, f"{order.why_unread(text)} Write it as 2026-01-31, or {remedy}.")
        return np.array(days, float)[codes]

    def marks_in(self, names: Collection[str]) -> str:
        """Returns those of . and , that stand in the text of these columns."""
        texts = [self.columns[name] for name in names if self.is_text(name)]
        return "".join(m for m in ".," if any(pc.any(pc.match_substring(one, m)).as_py() for one in texts))

    def strict_numbers(self, name: str, remedy: str) -> Array:
        """Returns a column's values, and refuses any text that is not a number."""
        values, stray = self.numbers(name)
        self.refuse(stray, name, f"is not a number. {remedy}")
        return values

    def first_of(self, rows: Array, name: str) -> str:
        """Quotes the first of the marked cells after its place, to begin a message."""
        row = int(rows.argmax())
        return f'{self.place(row, name)}: "{self.text_at(row, name)[:60]}"'

    def refuse(self, bad: Array, name: str, why: str) -> None:
        """Raises a UserError for the first of the `bad` rows, if there is one."""
        if bad.any():
            raise UserError(f"{self.first_of(bad, name)} {why}")


def joined(parts: Sequence[Table], wanted: Collection[str]) -> Table:
    """Joins the parts of one file, without the empty columns that spreadsheets leave beside a table."""
    first = parts[0]
    columns = {
        name: pa.chunked_array([chunk for part in parts for chunk in part.columns[name].chunks], column.type)
        for name, column in first.columns.items()
    }
    whole = replace(first, columns=columns, lines=np.concatenate([part.lines for part in parts]))
    for name in [name for name in columns if name.startswith(UNNAMED) and name not in wanted]:
        if whole.is_blank(name):
            del columns[name]
    return whole
