"""Reads a column that puts rows in the order of time."""

import numpy as np

from phoenix.core.arrays import Array
from phoenix.data.cells import is_missing_number
from phoenix.data.dates import DateOrder, is_date
from phoenix.data.table import Table


def read_times(table: Table, name: str, order: DateOrder, *, may_be_missing: bool = False) -> Array:
    """Returns numbers that rise with the time, from numbers, dates or times of day."""
    values, stray = table.numbers(name)
    if stray.any():
        import pandas as pd  # This import is slow.

        distinct, codes = table.texts(name)
        stamps = pd.to_datetime(pd.Series(distinct), format="ISO8601", errors="coerce", utc=True)
        clock = pd.to_timedelta(pd.Series(distinct), errors="coerce")
        known = stamps - pd.Timestamp(0, tz="UTC") if stamps.notna().sum() >= clock.notna().sum() else clock
        if known.isna().any() and any(map(is_date, distinct)):
            values = table.days(name, order)
        else:
            values = (known / pd.Timedelta(days=1)).to_numpy(float)[codes]
    is_unread = (
        np.isnan(values) & ~table.where(name, is_missing_number) if may_be_missing else np.isnan(values)
    )
    table.refuse(is_unread, name, "is not a time. Give a number, or a date such as 2026-01-31 09:30.")
    return values


def read_split_times(table: Table, name: str, day_first: bool | None) -> Array:
    """Reads a column that rows are split by, in which a cell may be empty."""
    return read_times(table, name, DateOrder.shown_by(table.texts(name)[0], day_first), may_be_missing=True)
