"""Handles a label that is a number."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from phoenix.core.arrays import Array, NamedArrays, Tensor
from phoenix.core.codecs import Record
from phoenix.core.errors import UserError
from phoenix.core.metrics import Scores, finite_scores
from phoenix.data.cells import is_missing_number
from phoenix.data.options import DataOptions
from phoenix.data.table import Table
from phoenix.features.exporting.precision import OUTPUT_GAP, Offset
from phoenix.features.targets.intervals import bounds
from phoenix.features.targets.target import Target
from phoenix.system.lazy_keras import layers, ops

_MOST_RESIDUALS = 2000


@dataclass(frozen=True)
class RegressionTarget(Target):
    """Predicts the standardised number, by its squared error. `y_true` is in the user's units."""

    mean: float
    scale: float
    is_duration: bool | None = None  # see Table.in_training_units

    kind = task = "regression"
    stored_as = "quantity"
    stored_keys = "name mean scale is_duration"
    has_probabilities = False
    holds_numbers = True
    output_name = "prediction"
    outputs = 1

    @classmethod
    def fit(cls, table: Table, name: str, options: DataOptions) -> Self:
        if options.positive_class is not None:
            about = f'the label "{name}" is a regression target'
            raise UserError(f"data.positive_class is set, but {about}. Check --task.")
        values = cls(name, 0, 1, table.is_duration(name)).read(table)
        if values.min() == values.max():
            raise UserError(f'{table.source}: the label "{name}" is constant, so there is nothing to learn.')
        return cls(name, float(values.mean()), float(values.std()), table.is_duration(name))

    @property
    def unit(self) -> float:
        return self.scale

    @property
    def _step(self) -> float:
        """Returns what a logit of 1 adds to the mean. A temperature draws the predictions towards that."""
        return self.scale / self.decision.temperature

    def has_label(self, table: Table) -> Array:
        return ~table.where(self.name, is_missing_number)

    def read(self, table: Table, *, is_test: bool = False) -> Array:
        remedy = "A regression needs one: fix or empty the cell, or check --task and --objective."
        values = table.in_training_units(self.name, self.is_duration).strict_numbers(self.name, remedy)
        table.refuse(abs(values) > 1e150, self.name, "is too large for a label. Fix the cell, or empty it.")
        return values

    def encode(self, y_true: Array) -> Array:
        return super().encode((y_true - self.mean) / self.scale)

    def predictions(self, logits: Array) -> NamedArrays:
        return {"prediction": logits[:, 0].astype(float) * self._step + self.mean}

    def bounds(self, logits: Array) -> NamedArrays:
        if not self.interval:
            return {}
        lower, upper = (self.predictions(side)["prediction"] for side in bounds(self.interval, logits))
        return {"lower": lower, "upper": upper}

    def typed(self, predicted: Array) -> Array:
        import pandas as pd  # This import is slow.

        return pd.to_timedelta(predicted.astype(float), "s").to_numpy() if self.is_duration else predicted

    def baseline_logits(self, y_true: Array, weights: Array) -> Array:
        return np.array([np.average(self.encode(y_true), weights=weights)])

    def score(self, y_true: Array, logits: Array, weights: Array) -> Scores:
        return score_regression(y_true, self.predictions(logits)["prediction"], weights)

    def error_analysis(self, y_true: Array, logits: Array) -> Record:
        """Returns some predictions with their residuals."""
        rows = np.random.default_rng(0).permutation(len(y_true))[:_MOST_RESIDUALS]
        y_pred = self.predictions(logits[rows])["prediction"]
        return {"label": self.name, "residuals": np.column_stack([y_pred, y_true[rows] - y_pred]).tolist()}

    @property
    def offset(self) -> Offset | None:
        return Offset.if_needed(self.mean, self.scale, OUTPUT_GAP)

    def graph(self, logits: Tensor, name: str) -> Tensor:
        offset = self.offset or Offset()
        return layers.Rescaling(self._step / offset.unit, offset.of(self.mean), name=name)(logits)

    def decoding(self) -> Record:
        return {"origin": self.mean, "unit": self._step}

    def rule(self) -> Record:
        if not (interval := self.interval):
            return {}
        knots = [self.mean + self._step * knot for knot in interval.knots]
        below, above = ([self._step * x for x in side] for side in (interval.below, interval.above))
        return {"interval": {"level": interval.level, "predictions": knots, "below": below, "above": above}}

    def logits_of(self, output: Array) -> Array:
        return (output - self.mean) / self._step

    @staticmethod
    def loss(logits: Array, targets: Array) -> Array:
        return np.square(logits[:, 0] - targets)

    @staticmethod
    def loss_gradient(logits: Array, targets: Array) -> Array:
        return 2 * (logits - targets[:, None])

    @staticmethod
    def training_loss(logits: Tensor, targets: Tensor, smoothing: Tensor | None) -> Tensor:
        return ops.square(ops.squeeze(logits, -1) - targets)


def score_regression(y_true: Array, y_pred: Array, weights: Array) -> Scores:
    """Computes the RMSE, the MAE and R2 as scikit-learn does, whose import and checks take far longer."""
    y_true, weights = y_true.astype(float), weights.astype(float)
    with np.errstate(all="ignore"):  # A diverged trial's errors may overflow.
        errors, deviations = y_true - y_pred, y_true - np.average(y_true, weights=weights)
        left, variance, mae = (
            np.average(values, weights=weights) for values in (errors**2, deviations**2, np.abs(errors))
        )
        r2 = 1 - left / variance if variance else float(left == 0)
    return finite_scores(rmse=np.sqrt(left), mae=mae, r2=r2 if len(y_true) > 1 else np.nan)
