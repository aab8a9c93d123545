"""Handles a label that is one of several classes."""

import itertools
import logging
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from phoenix.core import ceilings
from phoenix.core.arrays import Array, NamedArrays, Tensor
from phoenix.core.codecs import Record
from phoenix.core.decision import Decision
from phoenix.core.errors import UserError, suggest
from phoenix.core.metrics import ErrorCosts, Metric, Scores
from phoenix.core.schema import TargetField
from phoenix.data import cells
from phoenix.data.options import DataOptions
from phoenix.data.spellings import indices_among
from phoenix.data.table import Table
from phoenix.features.exporting.graph_ops import constant
from phoenix.features.targets.class_metrics import Costs, score_classes
from phoenix.features.targets.tags import SEPARATORS
from phoenix.features.targets.target import MOST_CLASSES_SHOWN, Target, listed
from phoenix.features.targets.task_inference import FEW_CLASSES
from phoenix.features.targets.thresholds import best_class_weights, best_threshold
from phoenix.features.transforms.category import count_categories
from phoenix.system.lazy_keras import ops, pa, tf

logger = logging.getLogger(__name__)

_UNKNOWN_CLASS = -1
_IMBALANCED_SHARE = 0.95


@dataclass(frozen=True)
class ClassTarget(Target):
    """Predicts a softmax over the classes. `y_true` holds their numbers."""

    classes: tuple[str, ...]  # as the user wrote them
    positive: int | None  # set for two classes
    dtype: str | None = None  # Arrow's name for the classes' own type, if the data had types

    kind = stored_as = "classes"
    stored_keys = "name classes positive dtype"
    keras_activation = "softmax"

    @classmethod
    def fit(cls, table: Table, name: str, options: DataOptions) -> Self:
        written = {cells.category_key(text): text for text in reversed(table.texts(name)[0])}
        spellings = {key: written[key] for key in count_categories(table, name, options.case_sensitive)}
        classes, about = (
            cells.sort_values(spellings, table.decimal_mark),
            f'{table.source}: the label "{name}"',
        )
        remedy = "Check --label, or pass --task regression or multi_label."
        ceilings.require_at_most(ceilings.CLASSES, len(classes), about, "classes", remedy)
        if len(classes) == 1:
            raise UserError(f'{about} is "{classes[0]}" in every row, so there is nothing to learn.')
        if len(classes) > max(len(table) // 2, FEW_CLASSES):
            found = f"{about} has {len(classes):,} classes in {len(table):,} rows"
            raise UserError(f"{found}, too many to learn. {remedy}")
        positive = 1 if len(classes) == 2 else None
        if (named := options.positive_class) is not None:
            if len(classes) > 2:
                raise UserError(f"{about} has {len(classes)} classes, but data.positive_class is for two.")
            if (positive := indices_among(classes, [named], _UNKNOWN_CLASS)[0]) == _UNKNOWN_CLASS:
                raise UserError(f'{about} has no class "{named}".{suggest(named, classes)}')
        fitted = cls(name, classes, positive, table.type_name(name))
        fitted._warn_of_doubtful_classes(table)
        return fitted

    def _warn_of_doubtful_classes(self, table: Table) -> None:
        classes = self.classes
        for text in filter(cells.is_missing_number, classes):
            logger.warning(f'The label "{text}" counts as a class. If it means "unknown", empty those cells.')
        if not table.has_header and table.lines[0] == 1 and np.sum((y := self.read(table)) == y[0]) == 1:
            place = table.place(0, self.name)
            logger.warning(f"{place}: no other row has this class. If it is a header, set data.has_header.")
        for text, mark in itertools.product(classes, SEPARATORS):
            if mark in text and text.split(mark)[0].strip() in classes:
                remedy = "For several tags a row, pass --task multi_label."
                logger.warning(f'The label "{text}" counts as one class. {remedy}')
                break
        if pair := cells.lookalikes(classes):
            remedy = "If they are one, spell them alike."
            logger.warning(f'The labels "{pair[0]}" and "{pair[1]}" count as two classes. {remedy}')

    @property
    def choices(self) -> tuple[str, ...]:
        return self.classes

    @property
    def field(self) -> TargetField:
        return TargetField(self.name, self.kind, self.outputs, "int32")

    def has_label(self, table: Table) -> Array:
        """Marks the labelled rows. Texts such as "NA" are missing, unless they are classes of the model."""
        return ~table.where(self.name, cells.is_missing_number) | (self._numbers(table) != _UNKNOWN_CLASS)

    def read(self, table: Table, *, is_test: bool = False) -> Array:
        """Returns the classes' numbers. Only test data may have new classes, which count as errors."""
        y_true = self._numbers(table)
        if (new := y_true == _UNKNOWN_CLASS).all() or not is_test:
            table.refuse(new, self.name, f"is not among the classes: {', '.join(self.classes[:20])}.")
        if new.any():
            logger.warning(
                f"{table.first_of(new, self.name)} is not a class of the model. "
                f"Rows counted as errors for that reason: {new.sum():,}."
            )
        return y_true

    def _numbers(self, table: Table) -> Array:
        distinct, codes = table.texts(self.name)
        return np.array(indices_among(self.classes, distinct, _UNKNOWN_CLASS), int)[codes]

    def summary(self) -> str:
        positive = "" if self.positive is None else f" (positive: {self.classes[self.positive]})"
        return f"{super().summary()}, {self.outputs} classes: {listed(self.classes)}{positive}"

    def strata(self, y_true: Array) -> Array:
        return y_true

    def rarest_class(self, y_true: Array) -> tuple[str, int]:
        counts = np.bincount(y_true, minlength=self.outputs)
        return self.classes[counts.argmin()], int(counts.min())

    def balanced_weights(self, y_true: Array, weights: Array) -> Array:
        totals = np.bincount(y_true.ravel(), weights.ravel(), self.outputs)
        return weights / np.where(totals > 0, totals, 1)[y_true]

    def warn_if_imbalanced(self, y_true: Array, weights: Array) -> None:
        totals = np.bincount(y_true, weights, self.outputs)
        if (share := totals.max() / totals.sum()) > _IMBALANCED_SHARE:
            logger.warning(
                f'{share:.1%} of the labels are "{self.classes[totals.argmax()]}", so others will seldom be '
                "predicted, unless an --objective such as f1 chooses a threshold, or data.balance_classes "
                "weights them equally."
            )

    def predictions(self, logits: Array) -> NamedArrays:
        probabilities = self.probabilities(logits)
        columns = {f"probability_{name}": probabilities[:, i] for i, name in enumerate(self.classes)}
        return {"prediction": np.array(self.classes, object)[self.decide(probabilities)], **columns}

    def probabilities(self, logits: Array) -> Array:
        return _softmax(logits.astype(float) / self.decision.temperature) if len(logits) else logits

    def decide(self, probabilities: Array) -> Array:
        decision, positive = self.decision, self.positive or 0
        if decision.thresholds:
            return np.where(probabilities[:, positive] > decision.thresholds[0], positive, 1 - positive)
        weighted = probabilities * decision.class_weights if decision.class_weights else probabilities
        return (weighted @ -np.array(self.costs) if decision.minimizes_cost else weighted).argmax(axis=1)

    def typed_choices(self) -> Array:
        if not self.dtype:
            return super().typed_choices()
        kind, texts = pa.type_for_alias(self.dtype), pa.array(self.classes)
        readable = texts.cast(pa.int64()) if pa.types.is_duration(kind) else texts
        return readable.cast(kind).to_numpy(zero_copy_only=False)

    def typed(self, predicted: Array) -> Array:
        """Converts the predictions, unless one is empty because its file could not be read."""
        numbers = {name: number for number, name in enumerate(self.classes)}
        places = np.array([numbers.get(name, _UNKNOWN_CLASS) for name in predicted], int)
        return predicted if _UNKNOWN_CLASS in places else self.typed_choices()[places]

    def baseline_logits(self, y_true: Array, weights: Array) -> Array:
        return np.log(np.bincount(y_true, weights, self.outputs) + 1e-12)

    def score(self, y_true: Array, logits: Array, weights: Array) -> Scores:
        given = self.probabilities(logits)
        return score_classes(y_true, given, weights, self.positive, self.decide(given), self.costs)

    def error_analysis(self, y_true: Array, logits: Array) -> Record:
        """Returns the confusion matrix of the commonest classes, with the rest as one."""
        y_true = y_true.astype(int)
        by_count = np.argsort(-np.bincount(y_true, minlength=self.outputs), kind="stable")
        common = np.sort(by_count[:MOST_CLASSES_SHOWN])
        names = [self.classes[number] for number in common] + ["(others)"] * (self.outputs > len(common))
        place = np.full(self.outputs, len(common))
        place[common] = np.arange(len(common))
        counts = np.zeros((len(names), len(names)), int)
        np.add.at(counts, (place[y_true], place[self.decide(self.probabilities(logits))]), 1)
        return {"rows": names, "columns": names, "counts": counts.tolist(), "isConfusion": True}

    @property
    def threshold_count(self) -> int:
        return int(self.positive is not None)

    def cost_matrix(self, costs: ErrorCosts) -> Costs:
        matrix, about = 1 - np.eye(self.outputs), f'the label "{self.name}"'
        if self.positive is not None:
            matrix[1 - self.positive, self.positive] = costs.false_positive
            matrix[self.positive, 1 - self.positive] = costs.false_negative
        elif not costs.pairs:
            raise UserError(
                f"False positives and negatives are for two classes, but {about} has {self.outputs}. "
                'List the costs in the spec, as in error_costs { actual: "a" predicted: "b" cost: 5 }.'
            )
        for *names, cost in costs.pairs:
            if _UNKNOWN_CLASS in (pair := tuple(indices_among(self.classes, names, _UNKNOWN_CLASS))):
                name = names[pair.index(_UNKNOWN_CLASS)]
                raise UserError(f'error_costs: {about} has no class "{name}".{suggest(name, self.classes)}')
            matrix[pair] = cost
        return tuple(map(tuple, matrix.tolist()))

    def best_rule(
        self, metric: Metric, logits: Array, y_true: Array, weights: Array, *, were_balanced: bool
    ) -> Decision:
        given, positive = self.probabilities(logits), self.positive
        if positive is None:
            own = best_class_weights(metric, given, y_true, weights, were_balanced=were_balanced)
            return replace(self.decision, class_weights=own, minimizes_cost=metric.name == "cost")
        costs = self.costs if positive else tuple(row[::-1] for row in self.costs[::-1])
        threshold = best_threshold(metric, given[:, positive], y_true == positive, weights, costs)
        return replace(self.decision, thresholds=(threshold,))

    def describe_rule(self) -> str:
        if thresholds := self.decision.thresholds:
            return f'"{self.classes[self.positive or 0]}" above the probability threshold {thresholds[0]:g}'
        if self.decision.minimizes_cost:
            return "the class of the lowest expected cost"
        weights = self.decision.class_weights
        return f"the likeliest class, after weights from {min(weights):g} to {max(weights):g} by frequency"

    def decision_graph(self, probabilities: Tensor) -> Tensor:
        decision, positive = self.decision, self.positive or 0
        if decision.thresholds:
            is_positive = ops.cast(probabilities[..., positive] > decision.thresholds[0], "int32")
            return is_positive if positive else 1 - is_positive
        if decision.class_weights:
            probabilities = probabilities * constant(decision.class_weights)
        if decision.minimizes_cost:
            probabilities = ops.matmul(probabilities, -np.array(self.costs, np.float32))
        # Keras's argmax of floats needs bitwise operations, which TFLite lacks.
        is_best = probabilities >= ops.max(probabilities, axis=-1, keepdims=True)
        return ops.argmax(ops.cast(is_best, "int32"), axis=-1)

    def rule(self) -> Record:
        decision = self.decision
        if decision.thresholds:
            return {"threshold": decision.thresholds[0], "positive_index": self.positive}
        weights = {"class_weights": decision.class_weights} if decision.class_weights else {}
        return weights | ({"costs": self.costs} if decision.minimizes_cost else {})

    def logits_of(self, output: Array) -> Array:
        return self.decision.temperature * np.log(np.maximum(output, np.finfo(float).tiny))

    def string_outputs(self, output: Tensor) -> dict[str, Tensor]:
        return {"prediction": tf.gather(self.classes, self.decision_graph(output))}

    @staticmethod
    def loss(logits: Array, targets: Array) -> Array:
        columns = np.ascontiguousarray(logits.T)  # NumPy reduces a short last axis slowly
        shifted = columns - columns.max(axis=0)
        own = shifted[targets, np.arange(len(targets))]
        return np.log(np.exp(shifted, out=shifted).sum(axis=0)) - own

    @staticmethod
    def loss_gradient(logits: Array, targets: Array) -> Array:
        return _softmax(logits) - (targets[:, None] == np.arange(logits.shape[1]))

    @staticmethod
    def training_loss(logits: Tensor, targets: Tensor, smoothing: Tensor | None) -> Tensor:
        classes = np.arange(logits.shape[-1], dtype=np.int32)
        wanted = ops.cast(ops.equal(ops.expand_dims(targets, -1), classes), "float32")
        if smoothing is not None:
            wanted = wanted * (1 - smoothing) + smoothing / len(classes)
        return ClassTarget.cross_entropy(logits, wanted)

    @staticmethod
    def cross_entropy(logits: Tensor, probabilities: Tensor) -> Tensor:
        return -ops.sum(probabilities * ops.log_softmax(logits), axis=-1)


def _softmax(logits: Array) -> Array:
    """Does what SciPy's does, which would be a slow import before a search's first trial."""
    powers = np.exp(logits - logits.max(axis=1, keepdims=True))
    powers /= powers.sum(axis=1, keepdims=True)
    return powers
