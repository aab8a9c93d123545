"""Writes CSV that is safe to open in a spreadsheet or to print on a terminal."""

import contextlib
import csv
import functools
import io
import itertools
import os
import re
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TextIO

from phoenix.core.arrays import Array, NamedArrays
from phoenix.core.errors import UserError, cannot_write
from phoenix.core.terminal import printable
from phoenix.system.files import replacing

_FORMULA_START = re.compile(r"\s*[-=+@\uff0d\uff1d\uff0b\uff20]")  # includes the full-width forms
_SIGNED_NUMBER = re.compile(r"[-+](\d[\d.,]*|[.,]\d+)(e[-+]?\d+)?%?", re.IGNORECASE | re.ASCII)
_OWN_COLUMN = re.compile(r"(.*/)?(prediction|lower|upper|probability_.*)", re.DOTALL)
_LONGEST_HEADER, _MOST_CACHED_TEXTS = 1 << 22, 1 << 14


def escape_formula(text: str) -> str:
    """Puts an apostrophe before text that a spreadsheet would run as a formula."""
    return f"'{text}" if _FORMULA_START.match(text) and not _SIGNED_NUMBER.fullmatch(text) else text


def write_predictions(parts: Iterator[NamedArrays], out: str, protected: Sequence[str]) -> None:
    """Writes the parts to a file, or to stdout for "-". It replaces only earlier predictions."""
    first = next(parts)  # Most mistakes show here, before anything is written.
    is_protected = os.path.realpath(out) in map(os.path.realpath, protected)
    if out != "-" and os.path.isfile(out) and (is_protected or not _holds_predictions(out, list(first))):
        raise UserError(f"{out} exists, and holds no earlier predictions. Remove it or choose another --out.")
    with _opened(out) as file:
        writer = csv.writer(file, lineterminator="\n")
        as_text = functools.lru_cache(_MOST_CACHED_TEXTS)(printable if file.isatty() else escape_formula)

        def cells(column: Array) -> list[object]:
            if column.dtype.kind in "biuf":
                return column.tolist()
            return [as_text(cell) if isinstance(cell, str) else cell for cell in column.tolist()]

        writer.writerow(map(as_text, first))
        for columns in itertools.chain([first], parts):
            writer.writerows(zip(*map(cells, columns.values()), strict=True))


@contextlib.contextmanager
def _opened(out: str) -> Iterator[TextIO]:
    """Yields the file to write. A regular file is replaced only once all of it is written."""
    if out == "-":
        yield sys.stdout
        return
    target, is_special = Path(os.path.realpath(out)), os.path.exists(out) and not os.path.isfile(out)
    try:
        if not is_special:
            target.parent.mkdir(parents=True, exist_ok=True)
        with open(out, "wb") if is_special else replacing(target, is_shared=True) as binary:
            yield (file := io.TextIOWrapper(binary, "utf-8", "surrogateescape", newline=""))
            file.detach()  # This flushes the text, and leaves the file open to be synced.
    except BrokenPipeError:
        raise
    except OSError as error:
        raise cannot_write(out, error) from None


def _holds_predictions(path: str, columns: list[str]) -> bool:
    """Returns whether the file is empty, or has the same first `columns` and then only predictions."""
    try:
        with open(path, encoding="utf-8-sig", errors="replace", newline="") as file:
            head = file.read(_LONGEST_HEADER)
        names = next(csv.reader(io.StringIO(head, newline="")), [])
    except (OSError, csv.Error):
        return False
    start = columns.index("prediction") + 1
    return not head or (names[:start] == columns[:start] and all(map(_OWN_COLUMN.fullmatch, names[start:])))
