"""Words as ids, for embeddings that are learned with the tower."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from phoenix.arrays import Array

Text = str | list[str] | Array  # a text, its words, or ids that the user gave them

UNKNOWN, FIRST_ID = 1, 2  # 0 is padding
_FEWEST_USES = 2  # rarer words teach the tower what to do with unknown ones
_MOST_WORDS = 20_000
# Scripts that are written without spaces are split into characters.
_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"
_MARKS = "\u0300-\u036f\u064b-\u065f\u0900-\u0dff"  # belong to their word, though \w leaves them out
WORD = re.compile(rf"(?:(?![{_UNSPACED}])[\w{_MARKS}])+|\S")


@dataclass(frozen=True)
class WordEncoder:
    """Beside the word, its ending, beginning and form: they say much about a word that was never seen."""

    vocabularies: tuple[tuple[str, ...], ...]

    @classmethod
    def fit(cls, texts: Iterable[Text]) -> "WordEncoder":
        counts = [
            Counter(channel)
            for channel in zip(*(parts for text in texts for parts in _parts(text)), strict=True)
        ]
        kept = (
            [part for part, uses in count.most_common(_MOST_WORDS) if uses >= _FEWEST_USES]
            for count in counts
        )
        return cls(tuple(map(tuple, kept)))

    @property
    def sizes(self) -> tuple[int, ...]:
        return tuple(FIRST_ID + len(vocabulary) for vocabulary in self.vocabularies)

    def encode(self, text: Text) -> Array:
        rows = [
            [ids.get(part, UNKNOWN) for ids, part in zip(self._ids, parts, strict=True)]
            for parts in _parts(text)
        ]
        return np.array(rows, np.int32)

    def describe(self) -> str:
        return f"Words: {len(self.vocabularies[0]):,} in the vocabulary"

    @cached_property
    def _ids(self) -> list[dict[str, int]]:
        return [{part: number for number, part in enumerate(parts, FIRST_ID)} for parts in self.vocabularies]


def split_words(text: str) -> list[str]:
    return WORD.findall(unicodedata.normalize("NFKC", text))


def _parts(text: Text) -> list[tuple[str, ...]]:
    if isinstance(text, np.ndarray):
        return [(str(int(number)),) for number in text]
    words = (split_words(text) or [""]) if isinstance(text, str) else text
    return [_describe(unicodedata.normalize("NFKC", word)) for word in words]


def _describe(word: str) -> tuple[str, ...]:
    lower = word.casefold()
    form = "".join("A" if c.isupper() else "a" if c.isalpha() else "0" if c.isdigit() else c for c in word)
    return lower, lower[-3:], lower[-2:], lower[:2], re.sub(r"(.)\1+", r"\1", form)[:5]
