"""Prints results. Users' own text stays text, without markup or control characters."""

import csv
import functools
import itertools
import json
import sys
from collections.abc import Iterable

import orjson

from phoenix.api import text
from phoenix.api.csv_output import escape_formula
from phoenix.core.terminal import printable

_LINES_AT_ONCE = 64


def print_note(message: str) -> None:
    """Prints a line on stderr, since stdout is for results."""
    print(printable(message), file=sys.stderr, flush=True)


def print_lines(lines: Iterable[str]) -> None:
    for line in lines:
        print(printable(line))


def print_table(rows: Iterable[Iterable[object]]) -> None:
    print("\n".join(text.table(rows)))


def print_csv(rows: Iterable[Iterable[object]]) -> None:
    escape = functools.cache(lambda cell: printable(escape_formula(cell)))
    cells = ([escape(cell) if type(cell) is str else cell for cell in row] for row in rows)
    csv.writer(sys.stdout, lineterminator="\n").writerows(cells)


def print_json(value: object) -> None:
    print(json.dumps(value, indent=2, allow_nan=False))


def print_json_lines(items: Iterable[object]) -> None:
    """Prints a JSON list in ASCII, with one item on each line."""

    def encode(item: object) -> str:
        try:
            return orjson.dumps(item).decode("ascii")
        except (orjson.JSONEncodeError, UnicodeError):
            return json.dumps(item, allow_nan=False)  # It is slower, but it escapes other characters.

    lines, separator = map(encode, items), "\n"
    sys.stdout.write("[")
    while some := list(itertools.islice(lines, _LINES_AT_ONCE)):
        sys.stdout.write(separator + ",\n".join(some))
        separator = ",\n"
    print("\n]")
