"""Scores a model's logits by one metric, on any part of some labelled rows."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from phoenix.core.arrays import Array
from phoenix.core.errors import UserError
from phoenix.core.estimate import Bounded
from phoenix.features.pipeline import Pipeline
from phoenix.features.targets.confidence import Noise, bounded, jackknife


@dataclass(frozen=True)
class ScoredRows:
    """Holds an entry for each row or labelled step. The pipeline applies any temperature and threshold."""

    pipeline: Pipeline
    metric: str
    labels: Array
    weights: Array
    logits: Array

    def at(self, entries: Array) -> Self:
        return replace(
            self, labels=self.labels[entries], weights=self.weights[entries], logits=self.logits[entries]
        )

    def score(self, entries: Array | slice = slice(None)) -> float:
        """Returns the metric of these entries, or NaN if it has no value on them."""
        weights = self.weights[entries].astype(float)
        if self._losses is not None:
            mean = float(self._losses[entries] @ weights / weights.sum())
            return math.sqrt(mean) * self.pipeline.targets[0].unit if self.metric == "rmse" else mean
        try:
            value = self.pipeline.score(self.labels[entries], weights, self.logits[entries]).get(self.metric)
        except UserError:  # A provider's metric may fail on rows that lack a class.
            return math.nan
        return math.nan if value is None else value

    def noise(self, groups: Array) -> Noise:
        return jackknife(self.score, groups, self.logits.shape[1])

    def bounded(self, value: float, groups: Array, noise: Noise | None = None) -> Bounded:
        """Returns a value of the metric, with an interval as wide as that of these rows' score."""
        rows, targets = len(np.unique(groups)), self.pipeline.targets
        if self.metric != "accuracy" and not targets.is_multitask:  # The rarest class limits the others.
            rows = min(rows, np.unique(targets[0].strata(self.labels), return_counts=True)[1].min())
        return bounded(self.metric, value, noise or self.noise(groups), int(rows))

    @cached_property
    def _losses(self) -> Array | None:
        """Returns each entry's loss if the metric is the default, which is then far quicker to score."""
        targets, target = self.pipeline.targets, self.pipeline.targets[0]
        if targets.is_multitask or self.metric not in ("log_loss", "rmse"):
            return None
        if target.has_probabilities and (self.labels < 0).any():  # The model lacks some class.
            return None
        return target.loss(
            self.logits.astype(float) / target.decision.temperature, target.encode(self.labels)
        )
