"""Text to numbers in TensorFlow's string operations, for a SavedModel. It mirrors data/'s reading."""

import sys
from collections.abc import Callable, Sequence
from functools import cache

import numpy as np
import tensorflow as tf

from phoenix.blocks.registry import Tensor
from phoenix.data import cells
from phoenix.data.columns import CategoricalColumn, DateColumn
from phoenix.data.encoders import words
from phoenix.data.spellings import TRUTH, places_among

_DATE = r"^(\d{4})-(\d\d)-(\d\d)(?:[ T](\d\d):(\d\d)(?::(\d\d(?:\.\d+)?))?Z?)?$"
_DAYS_FROM_YEAR_0_TO_1970 = 719_468  # from 1 March


class CategoryCodes(tf.Module):  # type: ignore[misc]
    def __init__(self, column: CategoricalColumn) -> None:
        known, other = column.categories, len(column.categories)
        folded = sorted({*map(cells.name_key, known), *TRUTH, *cells.NOTHING_AMONG_NUMBERS})
        self.exact = _lookup(known, range(other), -1)
        self.alike = _lookup(folded, places_among(known, folded, other), other)

    def __call__(self, texts: Tensor) -> Tensor:
        texts = tf.strings.regex_replace(tf.strings.strip(texts), r"^(-?\d+)\.0+$", r"\1")
        codes = self.exact.lookup(texts)
        folded = _folded(tf.strings.regex_replace(texts, r"\s+", " "))
        for curly, straight in cells.UNCURLED.items():
            folded = tf.strings.regex_replace(folded, chr(curly), chr(straight))
        return tf.cast(tf.where(codes < 0, self.alike.lookup(folded), codes), tf.float32)


def days_of(texts: Tensor, column: DateColumn) -> Tensor:
    """From ISO 8601. An empty text is missing, and any other is an error."""
    texts = tf.strings.strip(texts)
    is_date = tf.strings.regex_full_match(texts, _DATE)
    tf.debugging.Assert(
        tf.reduce_all(is_date | (texts == "")), [f"{column.name} takes dates such as 2026-01-31"]
    )
    year, month, day, hour, minute, second = (
        tf.strings.to_number(
            tf.strings.regex_replace(tf.where(is_date, texts, "0000-01-01"), _DATE, rf"0\{n}"), tf.float64
        )
        for n in range(1, 7)
    )
    # Years that start in March end with the leap day.
    year, month = year - tf.cast(month < 3, tf.float64), (month + 9) % 12
    days = 365 * year + year // 4 - year // 100 + year // 400 + (153 * month + 2) // 5 + day - 1
    days += (hour + (minute + second / 60) / 60) / 24 - _DAYS_FROM_YEAR_0_TO_1970 - column.origin
    return tf.where(is_date, tf.cast(days, tf.float32), np.nan)


class Tokens(tf.Module):  # type: ignore[misc]
    def __init__(self, encoder: words.WordEncoder) -> None:
        self.tables = [
            _lookup(parts, range(words.FIRST_ID, size), words.UNKNOWN)
            for parts, size in zip(encoder.vocabularies, encoder.sizes, strict=True)
        ]

    def of_texts(self, texts: Tensor, max_length: int | None) -> Tensor:
        spaced = tf.strings.regex_replace(texts, f"[{_members(str.isspace)}]", " ")
        in_a_word = _members(lambda letter: bool(words.WORD.fullmatch(letter * 2)))
        split = tf.strings.split(tf.strings.regex_replace(spaced, f"[{in_a_word}]+|[^ ]", r" \0 "))
        # A text without words is one empty word.
        padded = tf.concat([split, tf.fill([tf.shape(texts)[0], 1], "")], axis=1)[:, :max_length].to_tensor()
        return self.of_words(padded)

    def of_words(self, padded: Tensor) -> Tensor:
        flat = tf.reshape(padded, [-1])
        letters = tf.strings.unicode_split(_folded(flat), "UTF-8")
        ends = letters, letters[:, -3:], letters[:, -2:], letters[:, :2]
        parts = [tf.strings.reduce_join(part, axis=1) for part in (*ends, _form(flat)[:, :5])]
        ids = tf.stack([table.lookup(part) for table, part in zip(self.tables, parts, strict=True)], axis=1)
        ids = tf.reshape(tf.cast(ids, tf.int32), [tf.shape(padded)[0], tf.shape(padded)[1], len(parts)])
        return tf.where(((padded != "") | (tf.range(tf.shape(padded)[1]) == 0))[:, :, None], ids, 0)


def _form(flat: Tensor) -> Tensor:
    for test, symbol in (
        (str.isupper, "A"),
        (lambda c: c.isalpha() and not c.isupper(), "a"),
        (str.isdigit, "0"),
    ):
        flat = tf.strings.regex_replace(flat, f"[{_members(test)}]", symbol)
    symbols = tf.strings.unicode_split(flat, "UTF-8")
    before = tf.concat([tf.fill([tf.shape(flat)[0], 1], ""), symbols], axis=1)[:, :-1]
    return tf.ragged.boolean_mask(symbols, symbols.with_values(symbols.values != before.values))


def _folded(texts: Tensor) -> Tensor:
    """str.casefold, for the letters in common use."""
    texts = tf.strings.lower(texts, "utf-8")
    for letter in "\N{LATIN SMALL LETTER SHARP S}\N{GREEK SMALL LETTER FINAL SIGMA}":
        texts = tf.strings.regex_replace(texts, letter, letter.casefold())
    return texts


@cache
def _members(test: Callable[[str], bool]) -> str:
    """A character class's ranges, listed, since RE2's named classes are not Python's."""
    edges = np.flatnonzero(np.diff([False, *map(test, map(chr, range(sys.maxunicode))), False]))
    return "".join(rf"\x{{{first:x}}}-\x{{{end - 1:x}}}" for first, end in edges.reshape(-1, 2))


def _lookup(keys: Sequence[str], values: Sequence[int], default: int) -> tf.lookup.StaticHashTable:
    # A table may not be empty, and no text is this byte.
    pairs = [b"\xff", *map(str.encode, keys)], tf.constant([default, *values], tf.int64)
    return tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(*pairs), default)
