"""Finds the columns that may say when each row was recorded. A measurement then decides on each."""

import contextlib
from collections.abc import Iterator

import numpy as np

from phoenix.core.arrays import Array
from phoenix.core.errors import UserError
from phoenix.data import names
from phoenix.data.dates import is_date
from phoenix.data.options import DataOptions
from phoenix.data.table import Table
from phoenix.data.times import read_split_times
from phoenix.features.codes import are_times
from phoenix.features.pipeline import Pipeline
from phoenix.features.transforms.date import DateTransform

_FEWEST_TIMES, _FEWEST_TIMES_IN_A_PANEL, _VALUES_LOOKED_AT = 3, 8, 1000
_ONE_WAY = 0.8  # In a file that is sorted by subject and then by time, this share of the changes go one way.
_LONGEST_CYCLE = 53  # A day of the month, or a week of the year, is not a time.


def time_candidates(
    table: Table, pipeline: Pipeline, options: DataOptions, rows: Array
) -> Iterator[tuple[str, Array]]:
    """Yields each candidate's name, with the times of these rows."""
    for name, values, are_dates in _ordered_columns(table, pipeline, options):
        known = values[rows][np.isfinite(values[rows])]
        if names.is_fixed_date(name) or len(known) < len(rows) / 2 or len(np.unique(known)) < _FEWEST_TIMES:
            continue
        orders_the_file = _orders_the_file(known)
        are_timestamps = (orders_the_file or names.may_name_a_timestamp(name)) and _are_timestamps(known)
        if are_dates or are_timestamps or (orders_the_file and names.is_moment(name)):
            yield name, np.where(np.isfinite(values), values, np.nan)[rows]


def _ordered_columns(
    table: Table, pipeline: Pipeline, options: DataOptions
) -> Iterator[tuple[str, Array, bool]]:
    """Yields the columns that are worth reading, with their values and whether those are dates."""
    for column in pipeline.columns:
        may_be_unix = getattr(column, "centre", 0) > 1e8
        is_named = column.holds_numbers and names.may_name_a_timestamp(column.name)
        if (are_dates := isinstance(column, DateTransform)) or may_be_unix or is_named:
            yield column.name, column.read(table), are_dates
    for name in filter(table.has_plain_cells, options.ignore_columns):  # It leaks through the other columns.
        if (are_dates := is_date(table.part(0, 1).text_at(0, name))) or names.may_name_a_timestamp(name):
            with contextlib.suppress(UserError):  # The user has not promised that it can be read.
                yield name, read_split_times(table, name, options.day_first), are_dates


def _are_timestamps(values: Array) -> bool:
    """Recognises Unix times, and dates written as 20260131."""
    some = values[:: len(values) // _VALUES_LOOKED_AT + 1]
    return are_times([f"{value:.0f}" for value in np.unique(some)], len(some))


def _orders_the_file(times: Array) -> bool:
    """Tells whether the file is sorted by these numbers, as a whole or within each subject's rows."""
    steps = np.diff(times)
    one_way = max((steps > 0).sum(), (steps < 0).sum()) / np.count_nonzero(steps)
    is_a_calendar = not (times % 1).any() and times.max() > _LONGEST_CYCLE
    has_enough = len(np.unique(times)) >= _FEWEST_TIMES_IN_A_PANEL
    return bool(one_way == 1 or (is_a_calendar and has_enough and one_way >= _ONE_WAY))
