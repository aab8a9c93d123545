"""Handles texts, as the ids of their words and of the words' parts."""

import itertools
import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Any, Self

import numpy as np

from phoenix.core.arrays import Array, Rows, Tensor
from phoenix.core.codecs import Record
from phoenix.core.schema import InputField, ModelOptions
from phoenix.data.samples import Samples, numbered_steps
from phoenix.data.table import Table
from phoenix.data.tokenizer import NEWEST_VERSION, TOKENIZERS, Tokenizer, character_class
from phoenix.features.exporting.precision import InputOffsets
from phoenix.features.exporting.signatures import TensorSpec
from phoenix.features.exporting.strings import LookupTables, characters_where
from phoenix.features.exporting.words import AWKWARD_WORDS, WordSplitter, tokenizer_description
from phoenix.features.transforms.sample import Probe, SampleTransform
from phoenix.features.transforms.transform import TrainingData
from phoenix.system.lazy_keras import layers, tf

Text = str | list[str] | Array  # a text, its words, or ids that the user gave them

UNKNOWN, _FIRST_ID = 1, 2  # 0 is padding
_FEWEST_USES = 2  # rarer words teach the tower what to do with unknown ones
_MOST_WORDS, _MOST_ROUGH_WORDS = 20_000, 300
_WORD_WIDTH, _WORD_PART_WIDTH = 64, 16
# A lone character has no ending or beginning, and a letter of Thai says little. The n-grams that end in it
# stand in their places.
_NGRAM_SIZES = 3, 2, 4


@dataclass(frozen=True)
class TextTransform(SampleTransform):
    """Feeds a model with ids for each word, its endings, its beginning and its form.

    The parts say much about a word that was never seen. Ids that the user supplies have no parts.
    """

    vocabularies: tuple[tuple[str, ...], ...]
    tokenizer_version: int = 1  # the key in TOKENIZERS of the rules that made the vocabularies

    kind = "text"
    stored_as = content = suffix = "words"
    stored_keys = "vocabularies tokenizer_version"

    @classmethod
    def fit(cls, data: TrainingData) -> Self | None:
        form = data.data_format
        is_text = form.kind in ("text", "tagged_text")
        if not (is_text or (form.family == "sequence" and _are_ids(data.first_item))):
            return None
        texts, tokenizer = data.samples.items[data.column](), TOKENIZERS[NEWEST_VERSION]
        words = (parts for text in texts for parts in _parts(text, tokenizer))
        commonest = (Counter(channel).most_common(_MOST_WORDS) for channel in zip(*words, strict=True))
        kept = (tuple(part for part, uses in counts if uses >= _FEWEST_USES) for counts in commonest)
        return cls(tuple(kept), NEWEST_VERSION)

    @property
    def tokenizer(self) -> Tokenizer:
        return TOKENIZERS[self.tokenizer_version]

    @property
    def _has_words(self) -> bool:
        """Tells whether the samples are words, and not the user's own ids."""
        return len(self.vocabularies) > 1

    @cached_property
    def _ids(self) -> list[dict[str, int]]:
        return [{part: number for number, part in enumerate(parts, _FIRST_ID)} for parts in self.vocabularies]

    @property
    def usual_max_length(self) -> int | None:
        return 256 if self._has_words else None

    @property
    def field(self) -> InputField:
        sizes = tuple(_FIRST_ID + len(vocabulary) for vocabulary in self.vocabularies)
        return InputField(self.name, self.kind, self.family, (len(sizes),), "int32", sizes)

    def with_steps(self, samples: Samples) -> Samples:
        if not self.per_step or samples.steps is not None:
            return samples
        sentences = [words for words in map(self.tokenizer.split, samples.items[self.column]()) if words]
        steps = np.array(list(map(len, sentences)), int)
        table = Table.of(samples.table.source, {}, steps.sum(), unit="word")
        items = {**samples.items, self.column: lambda: sentences}
        return replace(samples, table=table, items=items, steps=steps, leading=numbered_steps(steps))

    def encode_sample(self, sample: Text) -> Array:
        channels = zip(self._ids, zip(*_parts(sample, self.tokenizer), strict=True), strict=False)
        columns = [list(map(ids.get, parts, itertools.repeat(UNKNOWN))) for ids, parts in channels]
        return np.array(columns, np.int32).T.copy()

    def with_mask_channel(self, steps: Array) -> Array:
        return steps  # every word's id is positive

    def rough_vector(self, encoded: Array) -> Array:
        return encoded[:, 0]

    def rough_matrix(self, vectors: list[Array]) -> Array:
        """Gives each text's length, and whether it has each of the commonest words."""
        counts = Counter(word for text in vectors for word in set(text.tolist()))
        common = np.array([word for word, _ in counts.most_common(_MOST_ROUGH_WORDS)])
        return np.array([[np.log(len(text)), *np.isin(common, text)] for text in vectors])

    def comparable(self, rows: Rows) -> Rows:
        return _Uncased(rows) if self._has_words else rows

    def summary(self) -> list[str]:
        return [f"Words: {len(self.vocabularies[0]):,} in the vocabulary"]

    @staticmethod
    def stem(x: Tensor, field: InputField, options: ModelOptions) -> Tensor:
        tables = [
            layers.Embedding(size, _WORD_PART_WIDTH if channel else _WORD_WIDTH)
            for channel, size in enumerate(field.vocabularies)
        ]
        embedded = [table(x[:, :, channel]) for channel, table in enumerate(tables)]
        return layers.Concatenate()(embedded) if len(embedded) > 1 else embedded[0]

    def signature(self) -> list[TensorSpec]:
        return [TensorSpec("tokens", "int32", (None, len(self.vocabularies)))]

    def named_signature(self, offsets: InputOffsets) -> list[TensorSpec]:
        if not self._has_words:
            return []
        return [TensorSpec("words", "string", (None,)) if self.per_step else TensorSpec("text", "string", ())]

    def named_reader(self, tables: LookupTables, dtype: str) -> Callable[..., list[Tensor]]:
        tokens = _StringTokens(self.tokenizer, self._ids, tables)
        return lambda x: [tokens.of_words(x) if self.per_step else tokens.of_texts(x, self.max_length)]

    def description(self, offsets: InputOffsets, has_float64: bool) -> Record:
        rules = tokenizer_description(self.tokenizer) if self._has_words else {}
        return super().description(offsets, has_float64) | {"vocabularies": self.vocabularies} | rules

    def probe(self, steps: int, rng: np.random.Generator) -> Probe:
        known = [word for word in self.vocabularies[0][:500] if word]
        if not self._has_words:
            ids = self.encode_sample(rng.choice([*map(int, known), -7], steps))
            return ids, {}, ids
        words = [str(word) for word in rng.choice([*known, *map(str.title, known[:100])], steps)]
        words[1:] = [*AWKWARD_WORDS, *words][: steps - 1]
        ids = self.encode_sample(given := words if self.per_step else " ".join(words))
        return ids, {self.named_signature(InputOffsets())[0].name: np.array(given, "U4000")}, ids


def _are_ids(sample: Array) -> bool:
    return sample.ndim == 1 and sample.dtype.kind in "iu"


def _parts(text: Text, tokenizer: Tokenizer) -> list[tuple[str, ...]]:
    """Returns, for each word, the strings that are looked up in the vocabularies."""
    if isinstance(text, np.ndarray):
        return [(str(int(number)),) for number in text]
    words = (tokenizer.split(text) or [""]) if isinstance(text, str) else list(map(tokenizer.normalize, text))
    parts = list(map(_word_parts, words))
    if tokenizer.has_ngrams:
        for end, word in enumerate(words, 1):
            if len(word) == 1 and tokenizer.is_unspaced(word):
                ngrams = ("".join(words[max(end - size, 0) : end]).casefold() for size in _NGRAM_SIZES)
                parts[end - 1] = (word.casefold(), *ngrams, parts[end - 1][-1])
    return parts


@lru_cache(1 << 16)
def _word_parts(word: str) -> tuple[str, ...]:
    folded = word.casefold()
    return folded, folded[-3:], folded[-2:], folded[:2], _form(word)


def _form(word: str) -> str:
    """Returns a word's pattern of capitals, small letters and digits, such as "Aa0" for "Room12"."""
    form = "".join("A" if c.isupper() else "a" if c.isalpha() else "0" if c.isdigit() else c for c in word)
    return re.sub(r"(.)\1+", r"\1", form)[:5]


@dataclass(frozen=True)
class _Uncased:
    """Shows encoded words without their form, which is the only part that tells capitals apart."""

    words: Rows

    @property
    def shape(self) -> tuple[int, ...]:
        return *self.words.shape[:-1], self.words.shape[-1] - 1

    @property
    def dtype(self) -> Any:
        return self.words.dtype

    def __len__(self) -> int:
        return len(self.words)

    def __getitem__(self, rows: Any, /) -> Array:
        return self.words[rows][..., :-1]


class _StringTokens:
    """Does what `TextTransform.encode_sample` does, in TensorFlow's operations on strings."""

    def __init__(self, tokenizer: Tokenizer, ids: list[dict[str, int]], tables: LookupTables) -> None:
        self._tables = [tables.of_texts(entries, UNKNOWN) for entries in ids]
        self._words = WordSplitter(tokenizer, tables)
        self._lone_character = character_class(tokenizer.unspaced) if tokenizer.has_ngrams else None

    def of_texts(self, texts: Tensor, max_length: int | None) -> Tensor:
        """Encodes a vector of whole texts."""
        split = self._words.split(texts)
        # A text without words is one empty word.
        padded = tf.concat([split, tf.fill([tf.shape(texts)[0], 1], "")], axis=1)[:, :max_length].to_tensor()
        return self._ids(padded, tf.reshape(padded, [-1]))

    def of_words(self, padded: Tensor) -> Tensor:
        """Encodes a matrix of words, whose rows are padded with ""."""
        return self._ids(padded, self._words.normalize(tf.reshape(padded, [-1])))

    def _ids(self, padded: Tensor, normalized: Tensor) -> Tensor:
        folded = self._words.casefold(normalized)
        letters = tf.strings.unicode_split(folded, "UTF-8")
        ends = letters, letters[:, -3:], letters[:, -2:], letters[:, :2]
        parts = [tf.strings.reduce_join(part, axis=1) for part in (*ends, _string_forms(normalized)[:, :5])]
        if self._lone_character:
            is_lone = tf.strings.regex_full_match(normalized, self._lone_character)
            rows = tf.reshape(folded, tf.shape(padded))
            for place, size in enumerate(_NGRAM_SIZES, 1):
                parts[place] = tf.where(is_lone, tf.reshape(_ngrams(rows, size), [-1]), parts[place])
        ids = tf.stack([table.lookup(part) for table, part in zip(self._tables, parts, strict=True)], axis=1)
        ids = tf.reshape(tf.cast(ids, tf.int32), [tf.shape(padded)[0], tf.shape(padded)[1], len(parts)])
        return tf.where(((padded != "") | (tf.range(tf.shape(padded)[1]) == 0))[:, :, None], ids, 0)


def _ngrams(rows: Tensor, size: int) -> Tensor:
    """Joins each word to the `size` - 1 words before it in its row."""
    shifted = tf.pad(rows, [[0, 0], [size - 1, 0]], constant_values="")
    return tf.strings.join([shifted[:, start : start + tf.shape(rows)[1]] for start in range(size)])


def _is_other_letter(character: str) -> bool:
    return character.isalpha() and not character.isupper()


def _string_forms(flat: Tensor) -> Tensor:
    """Does what `_form` does, and returns each word's symbols."""
    for test, symbol in ((str.isupper, "A"), (_is_other_letter, "a"), (str.isdigit, "0")):
        flat = tf.strings.regex_replace(flat, characters_where(test), symbol)
    symbols = tf.strings.unicode_split(flat, "UTF-8")
    before = tf.concat([tf.fill([tf.shape(flat)[0], 1], ""), symbols], axis=1)[:, :-1]
    return tf.ragged.boolean_mask(symbols, symbols.with_values(symbols.values != before.values))
