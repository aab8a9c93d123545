"""Feature columns, fitted: each turns its cells into the tower's inputs."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from phoenix.arrays import Array
from phoenix.data.cells import category_key
from phoenix.data.table import Table

Notify = Callable[[str], None]

_MOST_ONE_HOT, _MOST_EMBEDDED = 64, 20_000
_SOFT_CLIP = 3


@dataclass(frozen=True)
class NumericColumn:
    """Robust scaling and smooth clipping, as in RealMLP (Holzmüller et al. 2024)."""

    name: str
    centre: float
    scale: float
    flags_missing: bool  # whether a second input says that the value was missing
    read_as_missing: tuple[str, ...] = ()  # stray texts that the training data had

    @classmethod
    def fit(cls, name: str, values: Array, read_as_missing: tuple[str, ...]) -> "NumericColumn":
        finite = values[np.isfinite(values)]
        low, first, median, third, high = np.percentile(
            finite if len(finite) else [0.0], [0, 25, 50, 75, 100]
        )
        scale = (third - first) or (high - low) / 2 or 1.0
        return cls(name, float(median), float(scale), bool(np.isnan(values).any()), read_as_missing)

    @property
    def width(self) -> int:
        return 1 + self.flags_missing

    def encode(self, table: Table, notify: Notify) -> Array:
        remedy = "The model reads this column as numbers: mend the cell, or empty it."
        values = table.strict_numbers(self.name, remedy, self.read_as_missing)
        with np.errstate(over="ignore"):
            scaled = np.clip(np.nan_to_num((values - self.centre) / self.scale), -1e6, 1e6)
        inputs = [scaled / np.sqrt(1 + (scaled / _SOFT_CLIP) ** 2), np.isnan(values)]
        return np.column_stack(inputs[: self.width])


@dataclass(frozen=True)
class CategoricalColumn:
    """One input a category. Missing is a category too."""

    name: str
    categories: tuple[str, ...]
    pools_rare: bool  # whether a last input stands for every other category

    @property
    def width(self) -> int:
        return len(self.categories) + self.pools_rare

    def encode(self, table: Table, notify: Notify) -> Array:
        return self._slots(table, notify)[:, None] == np.arange(self.width)

    def _slots(self, table: Table, notify: Notify) -> Array:
        distinct, codes = table.texts(self.name)
        slot_of = {category: slot for slot, category in enumerate(self.categories)}
        slots = np.array([slot_of.get(category_key(text), len(slot_of)) for text in distinct], int)[codes]
        unseen = slots == len(self.categories)
        if unseen.any():
            row = int(unseen.argmax())
            fate = "was rare in or absent from" if self.pools_rare else "was not in"
            notify(
                f'{table.place(row, self.name)}: "{distinct[codes[row]][:60]}" {fate} the training data. '
                f"Rows predicted without this column's value: {unseen.sum():,}."
            )
        return slots


@dataclass(frozen=True)
class EmbeddedColumn(CategoricalColumn):
    """One input, the category's number, for the tower to embed. The last number is for all others."""

    @property
    def width(self) -> int:
        return 1

    def encode(self, table: Table, notify: Notify) -> Array:
        return self._slots(table, notify)[:, None]


Column = NumericColumn | CategoricalColumn


def fit_categories(name: str, counts: Counter[str], embeds: bool) -> CategoricalColumn:
    fewest = min(max(counts.total() // 200, 1), 10)
    frequent = sorted((key for key in counts if counts[key] >= fewest), key=lambda key: (-counts[key], key))
    embeds &= len(frequent) > _MOST_ONE_HOT
    kept = tuple(sorted(frequent[: _MOST_EMBEDDED if embeds else _MOST_ONE_HOT]))
    return (EmbeddedColumn if embeds else CategoricalColumn)(name, kept, len(kept) < len(counts))


def count_categories(table: Table, name: str) -> Counter[str]:
    distinct, codes = table.texts(name)
    counts: Counter[str] = Counter()
    for text, count in zip(distinct, np.bincount(codes).tolist(), strict=True):
        counts[category_key(text)] += count
    return counts
