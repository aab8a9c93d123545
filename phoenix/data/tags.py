"""A multi-label target: each cell lists any number of tags."""

import dataclasses
from collections import Counter
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.special import expit, logit

from phoenix.arrays import Array
from phoenix.data import cells
from phoenix.data.columns import Notify
from phoenix.data.table import Table
from phoenix.errors import UserError
from phoenix.metrics import Scores, Task, score_tags
from phoenix.signature import LabelKind

SEPARATORS = "|;,"
_MAX_TAGS = 10_000


@dataclass(frozen=True)
class TagsLabel:
    """An empty cell has no tags; "?" and its kin are missing."""

    name: str
    tags: tuple[str, ...] = ()
    separator: str = SEPARATORS[0]
    task: ClassVar[Task] = "classification"
    kind: ClassVar[LabelKind] = "tags"

    @classmethod
    def fit(cls, table: Table, name: str, separator: str | None, notify: Notify) -> "TagsLabel":
        texts = cls(name)._cells(table)[0]
        separator = separator or max(SEPARATORS, key=lambda mark: sum(mark in text for text in texts))
        blank = cls(name, (), separator)
        texts = blank._cells(table)[0]
        spellings = {cells.category_key(tag): tag for text in reversed(texts) for tag in blank._split(text)}
        tags = cells.in_order(spellings, table.decimal_mark)
        about = f'{table.source}: the label "{name}"'
        if len(texts) == 1:
            raise UserError(f'{about} is "{texts[0][:60]}" in every row, so there is nothing to learn.')
        if len(tags) > min(_MAX_TAGS, max(len(table), 20)):
            raise UserError(f"{about} has {len(tags):,} tags in {len(table):,} rows, too many to learn.")
        if not any(separator in text for text in texts):
            notify(f'{about} has no "{separator}" between tags. If it has another, set data.label_separator.')
        if pair := cells.lookalikes(tags):
            notify(f'The tags "{pair[0]}" and "{pair[1]}" count as two. If they are one, spell them alike.')
        return dataclasses.replace(blank, tags=tags)

    @property
    def outputs(self) -> int:
        return len(self.tags)

    def is_given(self, table: Table) -> Array:
        texts, codes = self._cells(table)
        return np.array([not (text and cells.is_missing(text)) for text in texts], bool)[codes]

    def truth(self, table: Table) -> Array:
        texts, codes = self._cells(table)
        index = {cells.category_key(tag): number for number, tag in enumerate(self.tags)}
        marks = np.zeros((len(texts), self.outputs + 1), np.int8)  # the last is for unknown tags
        for row, text in zip(marks, texts, strict=True):
            row[[index.get(cells.category_key(tag), -1) for tag in self._split(text)]] = 1
        return marks[codes, :-1]

    def unknown(self, table: Table) -> Counter[str]:
        known = set(map(cells.category_key, self.tags))
        given = (tag for text in self._cells(table)[0] for tag in self._split(text))
        return Counter(tag for tag in given if cells.category_key(tag) not in known)

    def targets(self, truth: Array) -> Array:
        return truth.astype(np.float32)

    def trivial_logits(self, truth: Array, weights: Array) -> Array:
        return logit(np.clip(np.average(truth, axis=0, weights=weights), 1e-12, 1 - 1e-12))

    def predictions(self, logits: Array) -> dict[str, Array]:
        probabilities, tags = expit(logits.astype(float)), np.array(self.tags, object)
        chosen = np.array([self.separator.join(tags[row]) for row in logits > 0], object)
        return {"prediction": chosen} | {f"probability_{t}": probabilities[:, i] for i, t in enumerate(tags)}

    def score(self, truth: Array, logits: Array, weights: Array) -> Scores:
        return score_tags(truth, expit(logits.astype(float)), weights)

    def _cells(self, table: Table) -> tuple[list[str], Array]:
        column = table.columns[self.name]
        if is_tag_lists(table, self.name):
            column = pc.binary_join(column.cast(pa.list_(pa.string())), self.separator).fill_null("?")
        return dataclasses.replace(table, columns={self.name: column}).texts(self.name)

    def _split(self, text: str) -> list[str]:
        if text.startswith("[") and text.endswith("]"):  # a list, as Python or JSON writes it
            tags = [tag.strip().strip("'\"") for tag in text[1:-1].split(",")]
        else:
            tags = [tag.strip() for tag in text.split(self.separator)]
        return [tag for tag in tags if not cells.is_missing(tag)]


def is_tag_lists(table: Table, name: str) -> bool:
    kind = table.columns[name].type
    return pa.types.is_list(kind) or pa.types.is_large_list(kind)
