"""Reads the cells of a DataFrame as `phoenix predict` does, into the tensors of a SavedModel's signature.

Every MLflow model has a copy of this module, so it may import only those of Phoenix that are copied too.
"""

import base64
import binascii
import datetime
import itertools
import math
import numbers
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pandas as pd

from phoenix.data.cells import is_missing_number, parse_number
from phoenix.data.dates import EPOCH, DateOrder
from phoenix.data.spellings import BOOLEANS

Tensors = dict[str, Any]
Column = dict[str, Any]  # an entry of `inputs` in columns.json


class BadRows(ValueError):
    """Says which cell the model cannot read, and why."""


class Samples:
    """Holds the rows to predict. In a table of steps, all the rows of one sequence are a sample."""

    def __init__(self, frame: pd.DataFrame, about: dict[str, Any]) -> None:
        plain = {padded: name for name, padded in about["padded_names"].items() if name not in frame}
        frame = frame.rename(columns=plain)
        self._about, self._index = about, frame.index
        self._cells = [(column, _read(frame, column)) for column in about["inputs"]]
        self._ids: Any = None  # of a long table's sequences, and below the rows of each
        self._rows: list[Any] = []
        if about["steps"]:
            self._ids, self._rows = _sequences(frame, about["steps"])
        self._count = len(self._rows) or len(frame)
        self._lengths: list[int] = []  # of the samples that have been batched

    def batches(self) -> Iterator[tuple[Tensors, list[int]]]:
        """Yields the tensors of a few samples at a time, and the number of steps in each."""
        size = self._about["batch_size"]
        for start in range(0, self._count, size):
            tensors, lengths, some = Tensors(), list[int](), slice(start, start + size)
            for column, cells in self._cells:
                own = [[cells[row] for row in rows] for rows in self._rows[some]] or cells[some]
                if "most_steps" in column:
                    tensors[column["tensor"]], lengths = _padded(own, column)
                else:
                    tensors[column["tensor"]] = np.array(own, column["dtype"])
                if column.get("lengths"):
                    tensors[column["lengths"]] = np.array(lengths, np.int32)
            self._lengths += lengths
            yield tensors, lengths

    def arranged(self, columns: Tensors) -> pd.DataFrame:
        """Says which sequence and step each prediction is for, and puts those of rows in the rows' order."""
        if not self._about["leading"]:
            return pd.DataFrame(columns, index=self._index)
        ids = np.arange(self._count) if self._ids is None else self._ids
        if not self._about["per_step"]:
            return pd.DataFrame({"sequence": ids} | columns)
        steps = np.concatenate([np.arange(length) for length in self._lengths])
        frame = pd.DataFrame({"sequence": np.repeat(ids, self._lengths), "step": steps} | columns)
        return (
            frame.iloc[np.argsort(np.concatenate(self._rows))].set_axis(self._index) if self._rows else frame
        )


def _read(frame: pd.DataFrame, column: Column) -> list[Any]:
    name, read, cells = column["name"], _READERS[column["kind"]], []
    if name in frame:
        given = frame[name].tolist()
    elif column.get("vector") in frame:
        given = [None if _is_absent(one) else one[column["element"]] for one in frame[column["vector"]]]
    else:
        raise BadRows(f'The data has no column "{name}".')
    for row, cell in enumerate(given, 1):
        try:
            cells.append(read(None if _is_absent(cell) else cell, column))
        except (ValueError, TypeError, OverflowError) as error:
            raise BadRows(f'Row {row}, column "{name}": {str(cell)[:60]!r} {error}') from None
    return cells


def _is_absent(cell: Any) -> bool:
    return cell is None or cell is pd.NA or cell is pd.NaT or (isinstance(cell, float) and math.isnan(cell))


def _text(cell: Any, column: Column) -> str:
    if isinstance(cell, float) and cell.is_integer():  # pandas makes floats of integers with gaps.
        return str(int(cell))
    return "" if cell is None else (cell.decode() if isinstance(cell, bytes) else str(cell)).strip()


def _category(cell: Any, column: Column) -> str:
    """Restores a category that pandas has read as a number, such as 1.10, or as missing, such as NA."""
    is_number = isinstance(cell, float) or (type(cell) is int and abs(cell) < 2**53)
    value = "nan" if cell is None else repr(float(cell)) if is_number else None
    return column["spellings"].get(value) or _text(cell, column)


def _number(cell: Any, column: Column) -> float:
    if isinstance(cell, numbers.Real):
        return float(cell)
    text = _text(cell, column)
    if is_missing_number(text) or text in column["read_as_missing"]:
        return math.nan
    if (number := parse_number(text, column["decimal_mark"] if isinstance(cell, str) else ".")) is not None:
        return number
    if column["takes_booleans"] and text.casefold() in BOOLEANS:
        return float(BOOLEANS[text.casefold()])
    if column["is_duration"] and not pd.isna(duration := pd.to_timedelta(cell, errors="coerce")):
        return duration / pd.Timedelta(seconds=1)
    raise ValueError("is not a number.")


def _date(cell: Any, column: Column) -> str:
    """Rewrites a date in ISO 8601, which is all that a SavedModel reads."""
    text, order = _text(cell, column), DateOrder(*column["order"])
    if is_missing_number(text) or text in column["read_as_missing"]:
        return ""
    if (days := order.parse(text)) is None:
        raise ValueError(f"{order.why_unread(text)} Write it as 2026-01-31.")
    return (EPOCH + datetime.timedelta(days)).isoformat()


def _file(cell: Any, column: Column) -> bytes:
    """Returns a file's content, which JSON holds in Base64. A path is never opened."""
    cell = cell.get("bytes") if isinstance(cell, dict) else cell  # Hugging Face's record of a file
    if isinstance(cell, bytes | bytearray | None):
        return bytes(cell or b"")
    try:
        return base64.b64decode("".join(str(cell).split()), validate=True)
    except binascii.Error:
        raise ValueError("is not a file's content. Give its bytes, or in JSON their Base64.") from None


def _words(cell: Any, column: Column) -> list[str]:
    words = [] if cell is None or isinstance(cell, str) else [_text(word, column) for word in cell]
    if not (words and all(words)):
        raise ValueError("is not a list of a sentence's words.")
    return words


def _array(cell: Any, column: Column) -> Any:
    """Returns an array with its channels last. A missing one has no steps, or is all zeros."""
    shape = [-1] * ("most_steps" in column) + column["shape"]
    if cell is None or not len(cell):
        if not column["may_be_missing"]:
            raise ValueError("is empty.")
        return np.zeros([max(size, 0) for size in shape])
    values = np.array(_as_lists(cell), np.float64)
    values = np.moveaxis(values, 0, -1) if column["channels_first"] and values.ndim == len(shape) else values
    wanted = [len(values) if size < 0 else size for size in shape]
    if [size for size in values.shape if size != 1] != [size for size in wanted if size != 1]:
        raise ValueError(f"has the shape {values.shape}, and not {tuple(wanted)}.")
    if column["dtype"] == "uint8" and not np.isin(values, np.arange(256)).all():
        raise ValueError("is not made of pixels from 0 to 255.")
    return values.reshape(wanted)


def _as_lists(cell: Any) -> Any:
    """Unpacks the arrays of arrays that a Parquet file gives."""
    is_nested = isinstance(cell, np.ndarray) and cell.dtype == object
    return list(map(_as_lists, cell)) if is_nested else cell


_READERS: dict[str, Callable[[Any, Column], Any]] = {
    "number": _number,
    "date": _date,
    "text": _text,
    "category": _category,
    "file": _file,
    "words": _words,
    "array": _array,
}


def _padded(samples: list[Any], column: Column) -> tuple[Any, list[int]]:
    """Cuts or pads the samples to one number of steps, and returns their real lengths too."""
    samples = [sample[: column["most_steps"]] for sample in samples]
    lengths = list(map(len, samples))
    shape = len(samples), column["most_steps"] or max(1, *lengths), *column.get("shape", ())
    tensor = np.full(shape, "" if column["dtype"] == "object" else 0, column["dtype"])
    for row, sample in zip(tensor, samples, strict=True):
        row[: len(sample)] = sample
    return tensor, lengths


def _sequences(frame: pd.DataFrame, steps: dict[str, Any]) -> tuple[Any, list[Any]]:
    """Returns the ids of a long table's sequences, and the rows of each in the order of time."""
    codes, ids = pd.factorize(np.array(_read(frame, {"name": steps["sequence"], "kind": "text"}), object))
    if "" in ids:
        raise BadRows(f'The column "{steps["sequence"]}" lacks the id of some row\'s sequence.')
    times = _times(frame, steps) if steps["time"] else np.arange(len(frame))
    order = np.lexsort((times, codes))
    if any(a == b for a, b in itertools.pairwise(zip(codes[order], times[order], strict=True))):
        raise BadRows(f'A time in the column "{steps["time"]}" comes twice in one sequence.')
    return ids, np.split(order, np.cumsum(np.bincount(codes))[:-1])


def _times(frame: pd.DataFrame, steps: dict[str, Any]) -> Any:
    """Returns numbers that put the rows in the order of time, which may be numbers, dates or durations."""
    column = {"name": steps["time"], "read_as_missing": (), "takes_booleans": False, "is_duration": True}
    column |= {"order": steps["order"], "decimal_mark": steps["decimal_mark"]}
    try:
        dates = _read(frame, column | {"kind": "date"})
        times = [datetime.datetime.fromisoformat(one).timestamp() if one else math.nan for one in dates]
    except BadRows:
        times = _read(frame, column | {"kind": "number"})
    if np.isnan(times).any():
        raise BadRows(f'The column "{steps["time"]}" lacks the time of some row.')
    return np.array(times)
