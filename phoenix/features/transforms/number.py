"""Handles a table's columns of numbers."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from phoenix.core.arrays import Array
from phoenix.core.codecs import Record
from phoenix.data.spellings import BOOLEANS
from phoenix.data.table import Table
from phoenix.features.codes import is_row_id
from phoenix.features.exporting.graph_ops import constant, is_nan, pick, standardised
from phoenix.features.exporting.precision import Offset, describe_number, random_numbers
from phoenix.features.transforms.column import ColumnTensors, ColumnTransform, GraphPart, LeftOut, RawColumn
from phoenix.system.lazy_keras import ops

logger = logging.getLogger(__name__)

_SOFT_CLIP, _SCALED_RANGE = 3, (-1e6, 1e6)
_MARGIN_OF_LIMITS = 1 / 8  # of the range. That is the usual length of a fold by time, so scores cover it.


@dataclass(frozen=True)
class NumberTransform(ColumnTransform):
    """Scales numbers robustly and clips them smoothly, as in RealMLP (Holzmüller et al. 2024)."""

    centre: float
    scale: float
    flags_missing: bool  # whether a second feature says that the value was missing
    read_as_missing: tuple[str, ...] = ()  # stray texts that the training data had
    is_duration: bool | None = None  # see Table.in_training_units
    limits: tuple[float, float] | None = None  # of the scaled value, where a model must not extrapolate

    stored_as = "numeric"
    stored_keys = "name centre scale flags_missing read_as_missing is_duration limits"
    title = "Numeric"
    holds_numbers = True
    settled_kind = "number"

    @classmethod
    def detect(cls, column: RawColumn) -> Self | None:
        table, name, (values, stray) = column.table, column.name, column.numbers
        numbers, is_duration = values[~np.isnan(values)], table.is_duration(name)
        if not column.is_mostly_numbers:
            if len(numbers) > stray.sum():
                more = f"nor are {stray.sum() - 1:,} more cells, so the column is read as text"
                logger.warning(f"{table.first_of(stray, name)} is not a number, {more}.")
            return None
        if not len(numbers):
            raise LeftOut("it is empty")
        if len(numbers) == len(values) and numbers.min() == numbers.max():
            raise LeftOut("it is constant")
        if not (column.earlier_kind or is_duration) and is_row_id(name, values):
            raise LeftOut("it looks like an id (data.numeric_columns would keep it)")
        if not stray.any():
            return cls.fit(name, values, (), is_duration)
        first = f"{table.first_of(stray, name)} is not a number, unlike the rest."
        logger.warning(f"{first} Cells read as missing: {stray.sum():,}.")
        distinct, codes = table.texts(name)
        return cls.fit(name, values, tuple(distinct[code] for code in np.unique(codes[stray])), is_duration)

    @classmethod
    def fit(cls, name: str, values: Array, strays: tuple[str, ...], is_duration: bool = False) -> Self:
        """Fits the median and the interquartile range. The `strays` are texts to read as missing."""
        finite = values[np.isfinite(values)] if np.isfinite(values).any() else np.zeros(1)
        low, first, median, third, high = np.percentile(finite, [0, 25, 50, 75, 100])
        scale = (third - first) or (high - low) / 2 or 1.0
        return cls(name, float(median), float(scale), bool(np.isnan(values).any()), strays, is_duration)

    def held_in_range(self, table: Table) -> Self:
        return self.limited_to(self.read(table))

    def limited_to(self, values: Array) -> Self:
        """Returns the transform that follows a value only a little beyond these, and then holds it."""
        scaled = np.append((values[np.isfinite(values)] - self.centre) / self.scale, 0).clip(*_SCALED_RANGE)
        margin = _MARGIN_OF_LIMITS * np.ptp(scaled)
        return replace(self, limits=(float(scaled.min() - margin), float(scaled.max() + margin)))

    @property
    def width(self) -> int:
        return 1 + self.flags_missing

    @property
    def takes_booleans(self) -> bool:
        """Tells whether the column may be one of 0 and 1, which other files write as words."""
        return self.centre in (0, 0.5, 1) and self.scale <= 1 and not self.read_as_missing

    def read(self, table: Table) -> Array:
        table = table.in_training_units(self.name, self.is_duration)
        values, stray = table.numbers(self.name)
        if not (stray.any() or self.read_as_missing):
            return values
        distinct, codes = table.texts(self.name)
        known = dict.fromkeys(self.read_as_missing, np.nan)
        if self.takes_booleans:
            known = {text: BOOLEANS[text.casefold()] for text in distinct if text.casefold() in BOOLEANS}
        is_known = np.array([text in known for text in distinct], bool)[codes]
        why = "is not a number. The model reads this column as numbers: fix the cell, or empty it."
        table.refuse(stray & ~is_known, self.name, why)
        replacements = np.array([known.get(text, np.nan) for text in distinct], float)
        return np.where(is_known, replacements[codes], values)

    def encode(self, values: Array) -> Array:
        with np.errstate(over="ignore"):
            scaled = np.nan_to_num((values - self.centre) / self.scale).clip(*self.limits or _SCALED_RANGE)
        features = [scaled / np.sqrt(1 + (scaled / _SOFT_CLIP) ** 2), np.isnan(values)]
        return np.column_stack(features[: self.width])

    def offset(self, largest_gap: float) -> Offset | None:
        return Offset.for_input(self.centre, self.scale, largest_gap)

    @classmethod
    def graph(cls, columns: Sequence[Self], inputs: ColumnTensors) -> list[GraphPart]:
        values = inputs.plus_fractions(inputs.values)
        centres, scales = [one.centre for one in columns], [one.scale for one in columns]
        scaled = ops.clip(standardised(values, inputs.offsets, centres, scales), *_SCALED_RANGE)
        if any(one.limits for one in columns):
            lows, highs = zip(*(one.limits or _SCALED_RANGE for one in columns), strict=True)
            scaled = ops.minimum(ops.maximum(scaled, constant(lows)), constant(highs))
        clipped = scaled / ops.sqrt(1 + ops.square(scaled / _SOFT_CLIP))
        parts: list[GraphPart] = [(clipped, range(len(columns)))]
        if flagged := [index for index, one in enumerate(columns) if one.flags_missing]:
            parts.append((pick(ops.cast(is_nan(values), "float32"), flagged), flagged))
        return parts

    def description(self, offset: Offset | None, has_float64: bool) -> Record:
        return describe_number(offset, has_float64) | ({"duration": "seconds"} if self.is_duration else {})

    def device_description(self) -> Record:
        scaling = {"centre": self.centre, "scale": self.scale, "soft_clip": _SOFT_CLIP}
        return (
            scaling | {"flags_missing": self.flags_missing} | ({"limits": self.limits} if self.limits else {})
        )

    def probe_cells(self, count: int, rng: np.random.Generator) -> Array:
        is_odd, values = rng.random(count) < 0.03, random_numbers(self.centre, self.scale, (count,), rng)
        return np.where(is_odd, rng.choice([np.nan, np.nan, np.inf, -np.inf], count), values)
