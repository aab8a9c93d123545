"""Tells whole numbers that name things, such as postcodes and row ids, from amounts."""

import re

import numpy as np

from phoenix.core.arrays import Array
from phoenix.data import names
from phoenix.data.table import Table
from phoenix.system.lazy_keras import pc

FEWEST_ROWS_FOR_IDS = 20  # with fewer, all values may differ by chance

_YEARS = 1500, 2200
_UNIX_SECONDS = 1e8, 2.3e9  # from 1973 to 2042
_DECADE_SECONDS = 3.2e8
_COMPACT_TIME = re.compile(r"(19|20)\d\d(0[1-9]|1[0-2])[0-3]\d(([0-2]\d)([0-5]\d){0,2})?")
_LONG_IF_NAMED, _LONG, _BEYOND_FLOATS = 10, 12, 16  # These are counts of digits.
_SLIPS = 0.05  # the share of the rows that may be written in another way


def is_code(table: Table, name: str, values: Array) -> bool:
    """Tells whether a column of `values` is zero-padded, or too long for an amount."""
    given = values[~np.isnan(values)]
    if not len(given) or table.is_duration(name):
        return False
    column = table.columns[name]
    has_padding = table.is_text(name) and pc.any(pc.match_substring_regex(column, r"^\s*0\d")).as_py()
    is_named, is_long = names.is_code(name), np.median(given) >= 10 ** (_LONG_IF_NAMED - 1)
    if not (has_padding or is_long) or (names.mentions_time(name) and not is_named):
        return False
    counts = table.counts(name, ~np.isnan(values))
    rows = {text: count for text, count in counts.items() if text.isdecimal()}
    if sum(rows.values()) < (1 - _SLIPS) * len(given):
        return False
    widths = set(map(len, rows))
    if has_padding:
        padded = sum(count for text, count in rows.items() if len(text) > 1 and text[0] == "0")
        return len(widths) == 1 or padded >= _SLIPS * len(given)
    if is_named:
        return True
    if are_times(list(rows), len(given)) or all(text.endswith("00") for text in rows):
        return False
    repeats = len(rows) <= len(given) / 2
    return min(widths) >= _BEYOND_FLOATS or (repeats and len(widths) == 1 and min(widths) >= _LONG)


def is_row_id(name: str, values: Array) -> bool:
    """Recognises distinct whole numbers named as an id, or that nearly fill their range and are not times."""
    if len(values) < FEWEST_ROWS_FOR_IDS or not np.isfinite(values).all() or (values % 1).any():
        return False
    # Long ids collide as 64-bit floats, so the name excuses a few repeats.
    distinct = len(np.unique(values))
    is_time, are_years = names.mentions_time(name), _YEARS[0] <= values.min() <= values.max() <= _YEARS[1]
    if names.is_id(name) and not (is_time and are_years):
        return distinct > 0.9 * len(values)
    if is_time or are_years:
        return False
    return bool(distinct == len(values) and np.ptp(values) < 2 * len(values))


def are_times(texts: list[str], rows: int) -> bool:
    """Recognises Unix times, from seconds to nanoseconds, or times written as 202601310930."""
    if all(map(_COMPACT_TIME.fullmatch, texts)):
        return True
    (first, last), values = _UNIX_SECONDS, np.array(texts, float)
    # A few values that lie decades apart are codes.
    longest = np.inf if len(texts) > rows / 2 else _DECADE_SECONDS
    seconds = (values / 1000.0**power for power in range(4))
    return any(first <= one.min() and one.max() <= last and 60 <= np.ptp(one) <= longest for one in seconds)
