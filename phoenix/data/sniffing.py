"""Infers a text table's delimiter, header and decimal mark from its first rows."""

import contextlib
import csv
import itertools
import re
from collections import Counter
from collections.abc import Collection, Sequence

from phoenix.data import cells
from phoenix.errors import UserError

Row = list[str]

# Ties go to the earlier: semicolons beside commas mean decimal commas.
_DELIMITERS = "\t;,|"
_MOST_TITLE_ROWS = 20


def infer_delimiter(lines: Sequence[str]) -> str:
    def regularity(delimiter: str) -> float:
        widths: Counter[int] = Counter()
        with contextlib.suppress(csv.Error):  # the real reading reports it
            widths.update(
                len(row) for row in csv.reader(lines, delimiter=delimiter, skipinitialspace=True) if row
            )
        return max((rows for width, rows in widths.items() if width > 1), default=0) / max(widths.total(), 1)

    best = max(_DELIMITERS, key=regularity)
    return best if regularity(best) >= 0.5 else ","


def count_title_rows(rows: Sequence[Row], names: Collection[str]) -> int:
    """Those above a row of names: of at most one cell, or short ones above a row with some of `names`."""
    wanted = {cells.name_key(name) for name in names if not name.isdecimal()}
    filled = [sum(map(bool, row)) for row in rows[:_MOST_TITLE_ROWS]]
    for number, row in enumerate(rows[: len(filled)]):
        if wanted & set(map(cells.name_key, row)) and filled[number] > 1:
            if max(filled[:number], default=0) < filled[number]:
                return number
            break
    titles = len(list(itertools.takewhile(lambda row: sum(map(bool, row)) <= 1, rows)))
    above_names = titles < len(rows) and all(not cells.looks_numeric(cell) for cell in rows[titles])
    return titles if above_names else 0


def infer_header(rows: Sequence[Row], names: Collection[str]) -> bool:
    """`names` are columns that the file should have, by name or by number."""
    first, body = rows[0], rows[1:]
    wanted = {cells.name_key(name) for name in names if not name.isdecimal()}
    if wanted & set(map(cells.name_key, first)):
        return True
    if len(first) > 2 and [cell for cell in first if cell] == list(map(str, range(sum(map(bool, first))))):
        return all(first[1:])  # as pandas writes unnamed columns
    columns = [[row[i] for row in body if i < len(row)] for i in range(len(first))]
    tops = [top for top, column in zip(first, columns, strict=True) if _mostly_numbers(column)]
    if tops:
        return any(not cells.looks_numeric(top) and not cells.is_missing_number(top) for top in tops)
    return bool(wanted)


def infer_decimal_mark(rows: Sequence[Row], lines: Sequence[int], source: str, fallback: str | None) -> str:
    """`fallback` settles a file whose numbers read either way; without it, such a file is refused."""
    comma_only, doubtful = False, None
    for column in itertools.zip_longest(*rows, fillvalue=""):
        if not _mostly_numbers(column):
            continue
        # 3.255 beside 950 may be thousands; a program that writes three decimals writes them everywhere.
        has_whole_numbers = any(text.isdecimal() for text in column)
        for line, text in zip(lines, column, strict=True):
            if not re.search("[.,]", text):
                continue
            with_point, with_comma = cells.parse_number(text, "."), cells.parse_number(text, ",")
            if with_point is not None and with_comma is None:
                return "."
            comma_only |= with_point is None and with_comma is not None
            if ("," in text or has_whole_numbers) and with_point is not None:
                doubtful = doubtful or (line, text)
    if comma_only:
        return ","
    if doubtful and not fallback:
        raise UserError(
            f'{source}, line {doubtful[0]}: in "{doubtful[1]}" the mark may be for thousands or decimals. '
            """Say which with --set 'data.decimal_mark: "."' or ","."""
        )
    return fallback or "."


def _mostly_numbers(column: Sequence[str]) -> bool:
    given = [text for text in column if not cells.is_missing_number(text)]
    return bool(given) and sum(map(cells.looks_numeric, given)) >= 0.9 * len(given)
