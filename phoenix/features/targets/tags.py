"""Handles a label that lists any number of tags, for multi-label classification."""

import logging
import re
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import scipy  # Its submodules load when they are first used.

from phoenix.core import ceilings
from phoenix.core.arrays import Array, NamedArrays, Tensor
from phoenix.core.codecs import Record
from phoenix.core.decision import Decision
from phoenix.core.errors import UserError
from phoenix.core.metrics import ErrorCosts, Metric, Scores
from phoenix.core.schema import TargetField
from phoenix.data import cells
from phoenix.data.label_cells import LIST_ITEM, has_tags, label_texts
from phoenix.data.options import DataOptions
from phoenix.data.table import Table
from phoenix.features.exporting.graph_ops import constant
from phoenix.features.targets.class_metrics import Costs, score_tags
from phoenix.features.targets.target import MOST_CLASSES_SHOWN, Target, listed
from phoenix.features.targets.thresholds import best_threshold
from phoenix.system.lazy_keras import ops, pa

logger = logging.getLogger(__name__)

SEPARATORS = "|;,"
# This matches a list, a tuple or a set, as Python, NumPy, JSON or PostgreSQL writes it.
_BRACKETED = re.compile(r"\[(.*)\]|\{(.*)\}|\((['\"].*|)\)|set\(\)()", re.DOTALL)
_LISTED = re.compile(r"""'([^']*)'|"([^"]*)"|([^,\s'"][^,]*)""")
_BINARY = {"0": False, "1": True, "false": False, "true": True}


@dataclass(frozen=True)
class TagsTarget(Target):
    """Predicts a sigmoid for each tag. `y_true` is a matrix of 0 and 1, with a column for each tag."""

    tags: tuple[str, ...] = ()
    separator: str = SEPARATORS[0]
    by_position: bool = False  # whether a cell is a list of 0 and 1, with a place for each tag

    kind = stored_as = "tags"
    stored_keys = "name tags separator by_position"
    is_multilabel = True
    keras_activation = "sigmoid"

    @classmethod
    def fit(cls, table: Table, name: str, options: DataOptions) -> Self:
        if options.positive_class is not None or options.task == "regression":
            conflict = "data.positive_class or --task regression"
            raise UserError(f'The label "{name}" is a set of tags, so it cannot have {conflict}.')
        texts, about = label_texts(table, name)[0], f'{table.source}: the label "{name}"'
        plain = [text for text in texts if text and not (LIST_ITEM in text or _BRACKETED.fullmatch(text))]
        commonest = max(SEPARATORS, key=lambda mark: sum(mark in text for text in plain))
        separator = options.label_separator or commonest
        lists = [_split(text, separator) for text in texts]
        is_matrix = len(set(map(len, lists))) == 1 < len(lists[0])
        by_position = is_matrix and all(_is_binary(tag) for one in lists for tag in one)
        given = [map(str, range(len(lists[0])))] if by_position else reversed(lists)
        spellings = {cells.category_key(tag): tag for one in given for tag in one}
        tags = cells.sort_values(spellings, table.decimal_mark)
        if pa.types.is_struct(arrow_type := table.columns[name].type):
            by_position, tags = False, tuple(one.name.strip() for one in arrow_type)
        if len(texts) == 1 or not tags:
            raise UserError(f"{about} has the same tags in every row, so there is nothing to learn.")
        is_unjoined = bool(plain) and not any(separator in text for text in plain)
        if is_unjoined and all(_is_binary(text) or cells.looks_numeric(text) for text in plain):
            raise UserError(
                f"{about} holds single values, not lists of tags. For a column a tag, repeat --label without "
                "--task. For tasks of several kinds, set each one's task in multi_task_spec."
            )
        if len(tags) > min(ceilings.CLASSES, max(len(table), 20)):
            raise UserError(f"{about} has {len(tags):,} tags in {len(table):,} rows, too many to learn.")
        if is_unjoined:
            remedy = "If it has a separator, set data.label_separator."
            logger.warning(f"{about} has one tag a row at most. {remedy}")
        for tag in filter(cells.is_missing_number, tags):
            logger.warning(f'{about}: "{tag}" counts as a tag. If it means "unknown", write ? instead.')
        if pair := cells.lookalikes(tags):
            remedy = "If they are one, spell them alike."
            logger.warning(f'The tags "{pair[0]}" and "{pair[1]}" count as two. {remedy}')
        return cls(name, tags, separator, by_position)

    @property
    def choices(self) -> tuple[str, ...]:
        return self.tags

    @property
    def field(self) -> TargetField:
        return TargetField(self.name, self.kind, self.outputs, shape=(self.outputs,))

    def has_label(self, table: Table) -> Array:
        return has_tags(table, self.name)

    def read(self, table: Table, *, is_test: bool = False) -> Array:
        texts, codes = label_texts(table, self.name)
        lists = [_split(text, self.separator) for text in texts]
        if self.by_position:
            is_valid = np.array([len(one) == self.outputs and all(map(_is_binary, one)) for one in lists])
            if not is_valid.all():
                place = table.place(int(is_valid[codes].argmin()), self.name)
                raise UserError(f"{place}: the label must be a list of {self.outputs} values, each 0 or 1.")
            return np.array([[_BINARY[cells.category_key(m)] for m in one] for one in lists], np.int8)[codes]
        index = {cells.category_key(tag): number for number, tag in enumerate(self.tags)}
        marks = np.zeros((len(texts), self.outputs + 1), np.int8)  # the last column is for unknown tags
        for row, tags in zip(marks, lists, strict=True):
            row[[index.get(cells.category_key(tag), -1) for tag in tags]] = 1
        if marks[:, -1].any():
            unknown = {tag: None for tags in lists for tag in tags if cells.category_key(tag) not in index}
            names = ", ".join(list(unknown)[:10])
            logger.warning(f"{table.source}: the model lacks these tags, which are not scored: {names}.")
        return marks[codes, :-1]

    def aligned(self, y: Any) -> Any:
        """Takes a matrix to have its columns in the order of the tags."""
        import pandas as pd  # This import is slow.

        if self.by_position:
            return y.to_numpy() if isinstance(y, pd.DataFrame) else y
        if not (isinstance(y, np.ndarray) and y.ndim == 2 and y.shape[1] > 1):
            return y
        if y.shape[1] != self.outputs:
            raise UserError(f"The model has {self.outputs} tags, but y has {y.shape[1]} columns.")
        return pd.DataFrame(y, columns=self.tags)

    def summary(self) -> str:
        return f'multi-label column "{self.name}", {self.outputs} tags: {listed(self.tags)}'

    def predictions(self, logits: Array) -> NamedArrays:
        probabilities, tags = self.probabilities(logits), np.array(self.tags, object)
        chosen = np.array([self.separator.join(tags[row]) for row in self.decide(probabilities)], object)
        return {"prediction": chosen} | {f"probability_{t}": probabilities[:, i] for i, t in enumerate(tags)}

    def probabilities(self, logits: Array) -> Array:
        return scipy.special.expit(logits.astype(float) / self.decision.temperature)

    def decide(self, probabilities: Array) -> Array:
        return np.greater(probabilities, self.decision.thresholds or 0.5)

    def baseline_logits(self, y_true: Array, weights: Array) -> Array:
        return scipy.special.logit(np.clip(np.average(y_true, axis=0, weights=weights), 1e-12, 1 - 1e-12))

    def score(self, y_true: Array, logits: Array, weights: Array) -> Scores:
        given = self.probabilities(logits)
        return score_tags(y_true, given, weights, self.decide(given), self.costs)

    def error_analysis(self, y_true: Array, logits: Array) -> Record:
        """Counts how often each of the commonest tags was found, missed and falsely given."""
        has, given = y_true > 0, self.decide(self.probabilities(logits))
        common = np.argsort(-has.sum(axis=0), kind="stable")[:MOST_CLASSES_SHOWN]
        counts = np.stack([has & given, has & ~given, ~has & given], axis=-1).sum(axis=0)[common]
        names = [self.tags[tag] for tag in common]
        return {"rows": names, "columns": ["found", "missed", "false"], "counts": counts.tolist()}

    @property
    def threshold_count(self) -> int:
        return self.outputs

    def cost_matrix(self, costs: ErrorCosts) -> Costs:
        if costs.pairs:
            remedy = "Pass --false_positive_cost and --false_negative_cost, which hold for each tag."
            raise UserError(f'error_costs is for classes, but the label "{self.name}" has tags. {remedy}')
        return (0.0, costs.false_positive), (costs.false_negative, 0.0)

    def best_rule(
        self, metric: Metric, logits: Array, y_true: Array, weights: Array, *, were_balanced: bool
    ) -> Decision:
        by_tag = zip(self.probabilities(logits).T, y_true.T > 0, strict=True)
        thresholds = tuple(best_threshold(metric, given, has, weights, self.costs) for given, has in by_tag)
        return replace(self.decision, thresholds=thresholds)

    def describe_rule(self) -> str:
        thresholds = self.decision.thresholds
        return f"each tag above a threshold of its own, from {min(thresholds):g} to {max(thresholds):g}"

    def decision_graph(self, probabilities: Tensor) -> Tensor:
        return ops.cast(probabilities > constant(self.decision.thresholds or [0.5]), "int32")

    def rule(self) -> Record:
        return {"thresholds": self.decision.thresholds} if self.decision.thresholds else {}

    def logits_of(self, output: Array) -> Array:
        inside = np.clip(output, np.finfo(float).tiny, 1 - np.finfo(float).epsneg)
        return self.decision.temperature * scipy.special.logit(inside)

    @staticmethod
    def loss(logits: Array, targets: Array) -> Array:
        return np.mean(np.logaddexp(0, logits) - logits * targets, axis=1)

    @staticmethod
    def loss_gradient(logits: Array, targets: Array) -> Array:
        return (scipy.special.expit(logits) - targets) / logits.shape[1]

    @staticmethod
    def training_loss(logits: Tensor, targets: Tensor, smoothing: Tensor | None) -> Tensor:
        wanted = targets if smoothing is None else targets * (1 - smoothing) + smoothing / 2
        return TagsTarget.cross_entropy(logits, wanted)

    @staticmethod
    def cross_entropy(logits: Tensor, probabilities: Tensor) -> Tensor:
        return ops.mean(ops.softplus(logits) - logits * probabilities, axis=-1)


def _is_binary(text: str) -> bool:
    return cells.category_key(text) in _BINARY


def _split(text: str, separator: str) -> list[str]:
    """Returns the tags in a cell, which may be a list in brackets."""
    tags = text.split(LIST_ITEM if LIST_ITEM in text else separator)
    if LIST_ITEM not in text and (bracketed := _BRACKETED.fullmatch(text)):
        inside = "".join(bracketed.groups(""))
        if re.fullmatch(r"[\d.\s]*", inside):  # NumPy writes numbers without commas
            tags = [number.rstrip(".") for number in inside.split()]
        else:
            tags = list(map("".join, _LISTED.findall(inside)))
    return [tag for tag in map(str.strip, tags) if not cells.is_missing(tag)]
