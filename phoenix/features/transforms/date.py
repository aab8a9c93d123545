"""Handles a table's columns of dates and times."""

import itertools
import logging
import math
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import Self

import numpy as np

from phoenix.core.arrays import Array, Tensor
from phoenix.core.codecs import Codec, Key, Record
from phoenix.data.cells import MISSING_AMONG_NUMBERS, is_missing_number
from phoenix.data.dates import EPOCH, DateOrder, first_assumed_date, is_date
from phoenix.data.table import Table
from phoenix.features.exporting.graph_ops import constant, is_nan
from phoenix.features.exporting.precision import Offset, gap_at
from phoenix.features.exporting.strings import LookupTables, TensorFunction, is_among, trimmed
from phoenix.features.transforms.column import (
    STRAY_SHARE,
    ColumnTensors,
    ColumnTransform,
    GraphPart,
    RawColumn,
)
from phoenix.features.transforms.number import NumberTransform
from phoenix.system.lazy_keras import ops, tf

logger = logging.getLogger(__name__)

_CYCLE_DAYS = 365.2425, 7.0, 1.0
_TEXTS_LOOKED_AT = 50
_SECONDS_A_DAY = 86_400
_REMEDY = (
    "Say which comes first with --set 'data.day_first: true' or false, or write the dates as 2026-01-31. "
    "If they are not dates, list the column in data.categorical_columns."
)
_ORDERS = {True: "day first", False: "month first"}

# A SavedModel reads only ISO 8601.
_DAY = r"(\d{4})-(0[1-9]|1[0-2])-(0[1-9]|[12]\d|3[01])"
_HOUR, _SIXTY = r"([01]\d|2[0-3])", r"([0-5]\d)"
_TIME = rf"{_HOUR}(?::{_SIXTY}(?::([0-5]\d(?:[.,]\d+)?))?)?"
_ZONE = rf" ?(?:Z|([+-]){_HOUR}(?::?{_SIXTY})?)"
_ISO_DATE = rf"^{_DAY}(?:[ Tt]{_TIME}(?:{_ZONE})?)?(?: UTC)?$"
_DAYS_FROM_YEAR_0_TO_1970 = 719_468  # The count starts on 1 March.


@dataclass(frozen=True)
class DateTransform(ColumnTransform):
    """Encodes a date as a number, and as the sine and the cosine of its place in the year, week and day."""

    origin: int  # the day, since 1970, that `trend` counts from; it is near the data, so that float32 will do
    trend: NumberTransform
    cycles: tuple[float, ...]  # in days
    day_first: bool | None  # None where the training file did not show it
    dotted_day_first: bool | None = True  # the same for a date such as 01.02.2026

    stored_as = "date"
    title = "Date"

    @classmethod
    def codec(cls) -> Codec[Self]:
        trend = Key("trend", NumberTransform.to_json, NumberTransform.from_json)
        return Codec(cls, "name origin cycles day_first dotted_day_first", trend=trend)

    @classmethod
    def detect(cls, column: RawColumn) -> Self | None:
        table, name, told = column.table, column.name, column.options.day_first
        rows = {text: count for text, count in table.counts(name).items() if not is_missing_number(text)}
        texts = list(rows)
        if sum(map(is_date, texts[:_TEXTS_LOOKED_AT])) < 2:
            return None
        order = DateOrder.shown_by(texts, told)
        if order.day_first is None and column.earlier_kind in _ORDERS.values():
            order = order._replace(day_first=column.earlier_kind == _ORDERS[True])
        unread = [text for text in texts if order.parse(text) is None]
        strays = tuple(itertools.filterfalse(is_date, unread))
        if (stray_rows := sum(rows[text] for text in strays)) > STRAY_SHARE * sum(rows.values()):
            return None
        if doubtful := next(filter(is_date, unread), None):
            table.refuse(table.where(name, doubtful.__eq__), name, f"{order.why_unread(doubtful)} {_REMEDY}")
        if told is None and (assumed := first_assumed_date(texts)):
            logger.warning(f'Column "{name}": "{assumed}" is read with its day first; see data.day_first.')
        if strays:
            first = f'Column "{name}": "{strays[0][:60]}" is not a date, unlike the rest.'
            logger.warning(f"{first} Cells read as missing: {stray_rows:,}.")
        return cls.fit(table, name, order, strays)

    @classmethod
    def fit(cls, table: Table, name: str, order: DateOrder, strays: tuple[str, ...]) -> Self:
        """Fits the trend, and keeps the cycles that the dates span. The `strays` count as missing."""
        days = table.days(name, order, strays)
        given = days[~np.isnan(days)]
        cycles = tuple(c for c in _CYCLE_DAYS if np.ptp(given) >= c and np.ptp(given % c) > 1e-6)
        origin = int(np.median(given))
        # A network's guess at a trend beyond the dates that it has seen can be anything.
        trend = NumberTransform.fit(name, days - origin, strays).limited_to(days - origin)
        return cls(name, origin, trend, cycles, *order)

    @property
    def settled_kind(self) -> str | None:
        return None if self.day_first is None else _ORDERS[self.day_first]

    @property
    def width(self) -> int:
        return self.trend.width + 2 * len(self.cycles)

    def read(self, table: Table) -> Array:
        order = DateOrder(self.day_first, self.dotted_day_first)
        return table.days(self.name, order, self.trend.read_as_missing) - self.origin

    def encode(self, values: Array) -> Array:
        angles = 2 * np.pi * values[:, None] / self.cycles
        return np.column_stack([self.trend.encode(values), *np.nan_to_num([np.sin(angles), np.cos(angles)])])

    def offset(self, largest_gap: float) -> Offset | None:
        """Returns an offset in whole days and a fraction, if float32 would blur the time of day."""
        centre, scale = self.trend.centre, self.trend.scale
        spans_only_seconds = gap_at(centre) > largest_gap * scale
        # Few dates lie a whole span from the origin, and few models are steep in the time of day.
        blurs_the_hour = 1 in self.cycles and 2 * math.pi * gap_at(2 * scale) > 20 * largest_gap
        if spans_only_seconds or blurs_the_hour:
            return Offset(round(centre * _SECONDS_A_DAY) / _SECONDS_A_DAY, is_split=True)
        return None

    @classmethod
    def graph(cls, columns: Sequence[Self], inputs: ColumnTensors) -> list[GraphPart]:
        parts = NumberTransform.graph([column.trend for column in columns], inputs)
        if not (owners := [index for index, column in enumerate(columns) for _ in column.cycles]):
            return parts
        inputs, periods = inputs.subset(owners), constant([cycle for one in columns for cycle in one.cycles])
        days = inputs.values
        # Whole cycles go first, which leaves float32 the digits for the time of day.
        days = inputs.plus_fractions(days - ops.floor(days / periods) * periods)
        turns = (days + constant([offset.origin for offset in inputs.offsets])) / periods
        angles = 2 * math.pi * (turns - ops.floor(turns))
        return parts + [(ops.where(is_nan(turns), 0.0, wave(angles)), owners) for wave in (ops.sin, ops.cos)]

    def string_reader(self, tables: LookupTables) -> TensorFunction:
        return self._read_iso

    def _read_iso(self, texts: Tensor) -> Tensor:
        """Returns days since the origin, as float64. It refuses a text that is neither a date nor missing."""
        texts = trimmed(texts)
        is_missing = is_among(tf.strings.lower(texts), sorted(MISSING_AMONG_NUMBERS))
        is_missing |= is_among(texts, list(self.trend.read_as_missing))
        is_well_formed = tf.strings.regex_full_match(texts, _ISO_DATE)
        dates = tf.where(is_well_formed, texts, "1970-01-01")

        def field(group: int) -> Tensor:
            digits = tf.strings.regex_replace(dates, _ISO_DATE, rf"0\{group}")  # an absent field is 0
            return tf.strings.to_number(tf.strings.regex_replace(digits, ",", "."), tf.float64)

        year, month, day, hour, minute, second = map(field, range(1, 7))
        days = _first_day(year, month) + day - 1
        is_valid = is_well_formed & (year > 0) & (days < _first_day(year, month + 1))
        refused = tf.boolean_mask(tf.reshape(texts, [-1]), tf.reshape(~(is_valid | is_missing), [-1]))
        message = f'Column "{self.name}" takes dates such as 2026-01-31 or 2026-01-31T09:30:00Z, and not'
        zone = 60 * field(8) + field(9)
        zone = tf.where(tf.strings.regex_replace(dates, _ISO_DATE, r"\7") == "-", -zone, zone)
        with tf.control_dependencies([tf.debugging.Assert(tf.size(refused) == 0, [message, refused])]):
            days = days - self.origin + (3600 * hour + 60 * (minute - zone) + second) / _SECONDS_A_DAY
            return tf.where(is_missing, tf.constant(np.nan, tf.float64), days)

    def description(self, offset: Offset | None, has_float64: bool) -> Record:
        midnight = EPOCH.replace(tzinfo=None) + timedelta(self.origin)
        if has_float64 or not offset:
            return {"kind": "date", "origin": midnight.date().isoformat()}
        return {"kind": "whole_days", "origin": (midnight + timedelta(offset.origin)).isoformat()}

    def device_description(self) -> Record:
        return self.trend.device_description() | {"cycles": self.cycles}

    def probe_cells(self, count: int, rng: np.random.Generator) -> Array:
        is_missing, days = rng.random(count) < 0.03, 0.75 * self.trend.scale * rng.standard_normal(count)
        has_time = 1 in self.cycles or self.trend.scale < 1
        days = self.origin + self.trend.centre + (days if has_time else np.round(days))
        days = np.clip(days, -300_000, 2_000_000)
        return np.where(is_missing, "", [(EPOCH + timedelta(day)).isoformat() for day in days])


def _first_day(year: Tensor, month: Tensor) -> Tensor:
    """Returns a month's first day, in days since 1970. The thirteenth month is the next year's January."""
    # Years that start in March end with the leap day.
    year, month = year - tf.cast(month < 3, tf.float64), (month + 9) % 12
    days = 365 * year + year // 4 - year // 100 + year // 400 + (153 * month + 2) // 5
    return days - _DAYS_FROM_YEAR_0_TO_1970
