"""Handles a table's columns of categories."""

import logging
import unicodedata
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from phoenix.core.arrays import Array, Tensor
from phoenix.core.codecs import Record
from phoenix.data import cells, names
from phoenix.data.spellings import BOOLEANS, are_booleans, indices_among, usual_spellings, without_padding
from phoenix.data.table import Table
from phoenix.features.codes import FEWEST_ROWS_FOR_IDS, is_code
from phoenix.features.exporting import strings
from phoenix.features.exporting.graph_ops import constant, is_nan
from phoenix.features.exporting.precision import Offset
from phoenix.features.exporting.strings import LookupTables, is_among, trimmed
from phoenix.features.exporting.unicode import Unicode
from phoenix.features.transforms.column import ColumnTensors, ColumnTransform, GraphPart, LeftOut, RawColumn
from phoenix.system.lazy_keras import ops, pa, tf

logger = logging.getLogger(__name__)

_MOST_ONE_HOT, _MOST_EMBEDDED = 64, 20_000
_CONSTANT = "it is constant"
_NOT_FOUND = -1


@dataclass(frozen=True)
class CategoryTransform(ColumnTransform):
    """Encodes categories one-hot. A missing value is a category too."""

    categories: tuple[str, ...]
    pools_rare: bool  # whether a last feature stands for every other category

    stored_as = "categorical"
    stored_keys = "name categories pools_rare"
    title = "Categorical"
    is_ordered = False
    settled_kind = "category"

    @classmethod
    def detect(cls, column: RawColumn) -> ColumnTransform | None:
        """Claims the categories that could pass for numbers. `fit_text` takes what no other kind claims."""
        table, name, earlier = column.table, column.name, column.earlier_kind
        if earlier == "category":
            return fit_text(column)
        if not earlier and table.is_declared_categorical(name):
            try:
                return fit_text(column)
            except LeftOut:
                if not table.is_text(name):  # Digits that are kept as text may still be of use as numbers.
                    raise
        values, stray = column.numbers
        if stray.any() and are_booleans(table.texts(name)[0]):
            return fit_text(column)
        is_coded = not earlier and column.is_mostly_numbers and is_code(table, name, values)
        return _fit_code(column) if is_coded else None

    @property
    def width(self) -> int:
        return len(self.categories) + self.pools_rare

    def read(self, table: Table) -> Array:
        """Returns each row's index among the categories, or their count for any other value."""
        distinct, codes = table.texts(self.name)
        if pa.types.is_floating(table.columns[self.name].type):  # pandas makes floats of integers with gaps.
            distinct = [t if t in self.categories or "e+" not in t else f"{float(t):.1f}" for t in distinct]
        return np.array(indices_among(self.categories, distinct, len(self.categories)), int)[codes]

    def encode(self, values: Array) -> Array:
        return values[:, None] == np.arange(self.width)

    def note_on_unseen(self, table: Table, values: Array) -> str | None:
        if not (unseen := values == len(self.categories)).any():
            return None
        fate = "was rare in or absent from" if self.pools_rare else "was not in"
        return (
            f"{table.first_of(unseen, self.name)} {fate} the training data. "
            f"Rows predicted without this column's value: {unseen.sum():,}."
        )

    @classmethod
    def graph(cls, columns: Sequence[Self], inputs: ColumnTensors) -> list[GraphPart]:
        owners = [index for index, column in enumerate(columns) for _ in range(column.width)]
        ids = _known_ids(inputs.subset(owners).values, [columns[index] for index in owners])
        slots = constant([slot for column in columns for slot in range(column.width)])
        return [(ops.cast(ops.equal(ids, slots), "float32"), owners)]

    @classmethod
    def joint_reader(cls, columns: Sequence[Self], tables: LookupTables) -> Callable[..., Sequence[Tensor]]:
        """Matches a text by its exact key, then by its loose one, and then as a missing value.

        Each call and each table is slow to trace, so the columns share them. A key begins with its column.
        """
        keys_of, prefixes = tables.shared(_string_keys), [f"{number}/" for number in range(len(columns))]
        exact, loose = dict[str, int](), dict[str, int]()
        for prefix, column in zip(prefixes, columns, strict=True):
            own = {cells.category_key(text): place for place, text in enumerate(column.categories)}
            names = sorted({*map(cells.name_key, own), *without_padding(own), *BOOLEANS})
            # With a space after it, a name is not a category's own spelling, and is matched as any other is.
            alike = indices_among(column.categories, [f"{name} " for name in names], len(column.categories))
            exact |= {prefix + key: place for key, place in own.items()}
            loose |= {prefix + name: place for name, place in zip(names, alike, strict=True)}
        by_key, by_name = tables.of_texts(exact, _NOT_FOUND), tables.of_texts(loose, _NOT_FOUND)
        others = np.array([len(column.categories) for column in columns], np.int64)
        blanks = np.array(list(map(exact.get, prefixes, others)), np.int64)

        def read(*given: Tensor) -> Sequence[Tensor]:
            texts = tf.stack(given, axis=-1)
            keys, name_keys, is_blank = (
                tf.reshape(one, (-1, len(columns))) for one in keys_of(tf.reshape(texts, [-1]))
            )
            codes, start = tf.where(is_blank, blanks, others), tf.constant(prefixes)
            for closer in (by_name.lookup(start + name_keys), by_key.lookup(start + keys)):
                codes = tf.where(closer == _NOT_FOUND, codes, closer)
            return tf.unstack(tf.reshape(codes, tf.shape(texts)), len(columns), axis=-1)

        return read

    def description(self, offset: Offset | None, has_float64: bool) -> Record:
        return {"kind": "category", "categories": self.categories}

    def probe_cells(self, count: int, rng: np.random.Generator) -> Array:
        respelt = [spelling for text in self.categories[:10] for spelling in _other_spellings(text)]
        is_known, known = rng.random(count) < 0.7, rng.choice(self.categories, count)
        return np.where(is_known, known, rng.choice([*respelt, "never seen", "", "NA", "Yes"], count))


@dataclass(frozen=True)
class EmbeddedCategoryTransform(CategoryTransform):
    """Encodes one of many categories as an id, for the model to embed. The last id is for all others."""

    stored_as = "embedded"
    width = 1

    @classmethod
    def detect(cls, column: RawColumn) -> None:
        """Claims nothing, because `fit_categories` chooses between the two encodings."""

    @property
    def embedded_ids(self) -> int:
        return len(self.categories) + 1

    def encode(self, values: Array) -> Array:
        return values[:, None]

    def rough_features(self, values: Array) -> Array:
        return values[:, None] == np.argsort(-np.bincount(values), kind="stable")[:_MOST_ONE_HOT]

    @classmethod
    def graph(cls, columns: Sequence[Self], inputs: ColumnTensors) -> list[GraphPart]:
        return [(_known_ids(inputs.values, columns), range(len(columns)))]


def count_categories(table: Table, name: str, case_sensitive: bool) -> Counter[str]:
    """Counts the rows of each value, under the category key of its commonest spelling."""
    counts: Counter[str] = Counter()
    for text, count in table.counts(name).items():
        counts[cells.category_key(text)] += count
    if case_sensitive:
        return counts
    usual, merged = usual_spellings(counts), Counter[str]()
    for key, count in counts.items():
        merged[usual[key]] += count
    if other := next((key for key in usual if key != usual[key]), None):
        merger = f'"{other[:60]}" is read as "{usual[other][:60]}"'
        logger.warning(f'Column "{name}": {merger}. data.case_sensitive would keep them apart.')
    return merged


def fit_text(column: RawColumn) -> CategoryTransform:
    """Fits a column as categories, unless its values repeat too seldom to learn from."""
    counts = count_categories(column.table, column.name, column.options.case_sensitive)
    if len(counts) == 1:
        raise LeftOut(_CONSTANT)
    given = counts.total() - counts[""]
    if given >= FEWEST_ROWS_FOR_IDS and len(counts) > 0.9 * given:
        remedy = "data.categorical_columns would keep it"
        raise LeftOut(f"nearly every row differs, as in an id or free text ({remedy})")
    if max(counts.values()) < _fewest_rows(counts):
        raise LeftOut("every value is rare, as in an id or free text")
    return fit_categories(column, counts)


def fit_categories(column: RawColumn, counts: Counter[str]) -> CategoryTransform:
    """Keeps the frequent categories, and embeds them if they are many and the spec allows it."""
    name, fewest = column.name, _fewest_rows(counts)
    frequent = [key for key in counts if counts[key] >= fewest]
    frequent.sort(key=lambda key: (-counts[key], _sort_key(key)))
    embeds = column.options.embeds_categories and len(frequent) > _MOST_ONE_HOT
    kept = tuple(sorted(frequent[: _MOST_EMBEDDED if embeds else _MOST_ONE_HOT], key=_sort_key))
    if pair := cells.lookalikes(counts):
        logger.warning(f'Column "{name}": "{pair[0]}" and "{pair[1]}" count as two categories.')
    if (pooled := 1 - sum(counts[key] for key in kept) / counts.total()) > 0.5:
        rare = f'{pooled:.0%} of its rows count as "rare"'
        logger.warning(f'Column "{name}" has {len(counts):,} values; {rare}.')
    return (EmbeddedCategoryTransform if embeds else CategoryTransform)(name, kept, len(kept) < len(counts))


def _fit_code(column: RawColumn) -> CategoryTransform | None:
    """Fits a column of codes, such as postcodes, or returns None if it is better read as numbers."""
    try:
        fitted = fit_text(column)
    except LeftOut as reason:
        # Amounts may be padded too, and are not to be lost because few of them repeat.
        if not names.is_code(column.name) and np.nanmax(column.numbers[0]) < 2**53:
            return None
        few = "its numbers are written as codes, and few repeat (data.numeric_columns would keep it)"
        raise LeftOut(_CONSTANT if str(reason) == _CONSTANT else few) from None
    why = "because its numbers are written as codes"
    logger.warning(f'Column "{column.name}" is read as categories, {why}; see data.numeric_columns.')
    return fitted


def _fewest_rows(counts: Counter[str]) -> int:
    """Returns the number of rows below which a category is rare."""
    return min(max(counts.total() // 200, 1), 10)


def _sort_key(key: str) -> tuple[str, str]:
    """Orders categories alike however they are spelt."""
    return cells.name_key(key), key


def _known_ids(codes: Tensor, columns: Sequence[CategoryTransform]) -> Tensor:
    """Replaces each code that names no category with the count of its column's categories."""
    counts = [len(column.categories) for column in columns]
    codes = ops.clip(ops.where(is_nan(codes), -1.0, codes), -1, max(counts))
    is_known = ops.logical_and(ops.greater_equal(codes, 0.0), ops.less(codes, constant(counts)))
    return ops.where(is_known, codes, constant(counts))


def _string_keys(tables: LookupTables) -> Callable[[Tensor], tuple[Tensor, Tensor, Tensor]]:
    """Returns a function that gives each text's `category_key`, `name_key` and `is_missing_number`."""
    unicode = tables.shared(Unicode)
    uncurl = tables.translation({chr(curly): chr(straight) for curly, straight in cells.UNCURLED.items()})

    def keys_of(texts: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        keys = unicode.nfc(trimmed(texts))
        folded, blanks = unicode.casefold(keys), sorted(cells.MISSING_AMONG_NUMBERS)
        day, time = r"\p{Nd}{4}-\p{Nd}{2}-\p{Nd}{2}", r"[\p{Nd}:]{8}"
        for with_zeros in (r"(-?\p{Nd}+)\.0+", rf"({day})[ T]00:00:00(?:\.0+)?", rf"({day}[ T]{time})\.0+"):
            keys = tf.strings.regex_replace(keys, f"^{with_zeros}$", r"\1")
        keys = tf.where(is_among(folded, ["true", "false"]), folded, keys)
        keys = tf.where(is_among(folded, list(filter(cells.is_missing, blanks))), "", keys)
        loose = trimmed(unicode.casefold(uncurl(unicode.nfkc(keys))))
        loose = tf.strings.regex_replace(loose, f"{strings.characters_where(str.isspace)}+", " ")
        return keys, loose, is_among(folded, blanks)

    return strings.traced_once(keys_of)


def _other_spellings(text: str) -> list[str]:
    """Returns ways to write a text that `read` takes for the same category."""
    spaced = text.replace(" ", "\N{NO-BREAK SPACE}").replace("'", "\N{RIGHT SINGLE QUOTATION MARK}")
    decomposed = unicodedata.normalize("NFD", text)
    return [f" {text.upper()}", f"{spaced}\N{NO-BREAK SPACE}", decomposed, f"{text}.0", text.lstrip("0")]
