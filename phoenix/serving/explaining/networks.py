"""Runs a trial's model on changed rows, each through the fold that did not train on it."""

import itertools
import math
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any, Self

import numpy as np

from phoenix.core.arrays import Array, NamedArrays
from phoenix.core.errors import UserError
from phoenix.core.trial import encoders_cost
from phoenix.core.wiring import schema_for, tuned_blocks
from phoenix.models.saved import SavedModel
from phoenix.runs.folder import Run
from phoenix.runs.model_references import ModelReference
from phoenix.serving.explaining.examples import NEW
from phoenix.serving.explaining.outputs import Outputs
from phoenix.serving.predictor import Predictor
from phoenix.system.loading import native_stderr_hidden

VALUES_AT_ONCE = 1 << 24
# On a CPU, a tower's other work on each row, and on each of the row's values, lasts as long as these FLOPs.
_FLOPS_A_ROW, _FLOPS_A_VALUE = 1e5, 3e3
_FLOPS_OF_TUNING = 3e8  # A fine-tuned encoder runs uncompiled, on a few rows at a time.


class Networks:
    """Holds a model's folds. Frozen encoders are apart from them, so that unchanged cells pass only once."""

    def __init__(self, predictor: Predictor, saved: SavedModel) -> None:
        self.predictor, self.saved, self._models = predictor, saved, dict[int, Any]()
        self.outputs = Outputs(predictor.pipeline.targets[0])

    @classmethod
    def of_folds(cls, run: Run, predictor: Predictor) -> Self:
        """Returns the networks that were validated. After a split by time, they are not the deployed one."""
        return cls(predictor, ModelReference.of(run, predictor.trial).load(run))

    def cost(self, folds: Array, *, with_encoders: bool = False) -> float:
        """Estimates the work of predicting one such row, in FLOPs. Keras is not loaded for that."""
        towers, fields = self.predictor.trial.towers, self.predictor.schema.inputs
        values = sum(
            math.prod(field.shape) for field in fields if field.family == "table" and not field.encoder
        )
        own = sum(
            (one.flops or 2 * one.parameters) + _FLOPS_A_ROW + _FLOPS_A_VALUE * values for one in towers
        )
        encoders, count = encoders_cost(towers)[1], self.saved.folds if (folds == NEW).any() else 1
        if any(map(tuned_blocks, self.saved.candidates)):
            return count * (own + encoders + _FLOPS_OF_TUNING)
        return count * own + with_encoders * encoders

    def with_features(self, inputs: NamedArrays) -> NamedArrays:
        """Returns what the towers read of these encoded inputs, or of some of them."""
        read = {field.name for field in schema_for(self.saved.candidates, self._frozen.schema).inputs}
        return {name: values for name, values in self._frozen.add_to(inputs).items() if name in read}

    def model(self, fold: int) -> Any:
        """Returns the Keras model of one fold, or of all of them for NEW, from features to logits."""
        if fold not in self._models:
            schema = self._frozen.schema  # loads Keras quietly
            from phoenix.models.bags import build_bag

            with native_stderr_hidden():
                self._models[fold] = build_bag(self.saved if fold == NEW else self.saved.fold(fold), schema)
        return self._models[fold]

    def logits(self, features: NamedArrays, folds: Array) -> Array:
        """Returns each row's logits. If steps have labels, the shape is (rows, steps, outputs)."""
        schema = self._frozen.schema
        from phoenix.models.bags import predict_logits

        is_real = (
            features[schema.main_input.name][:, :, 0] > 0 if schema.per_step else np.ones(len(folds), bool)
        )
        logits = np.zeros((*is_real.shape, schema.outputs), np.float32)
        for fold in np.unique(folds).tolist():
            own = folds == fold
            some = {name: values[own] for name, values in features.items()}
            logits[(is_real.T & own).T] = predict_logits(self.model(fold), schema, some)
        if not np.isfinite(logits).all():
            raise UserError(f"Trial {self.predictor.trial.id} gives no number for some of the changed rows.")
        return logits

    def logits_of_each(self, variants: Iterable[NamedArrays], folds: Array) -> Iterator[Array]:
        """Yields the logits of several variants of the same rows. Calling a model is slow, so they share."""
        waiting = iter(variants)
        for first in waiting:
            room = VALUES_AT_ONCE // sum(values.size for values in first.values())
            batch = [first, *itertools.islice(waiting, room)]
            joined = {name: np.concatenate([one[name] for one in batch]) for name in first}
            yield from np.split(self.logits(joined, np.tile(folds, len(batch))), len(batch))

    @cached_property
    def _frozen(self) -> Any:
        self.predictor.load_keras()
        with native_stderr_hidden():
            from phoenix.training.extraction import FrozenFeatures

            return FrozenFeatures(self.saved.candidates, self.predictor.schema)
