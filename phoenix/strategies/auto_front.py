"""Implements the default strategy for a search for the Pareto front of the objective and some costs."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from numpy.random import Generator

from phoenix.core.arrays import Array
from phoenix.strategies.auto import BEST_MODELLED, Auto
from phoenix.strategies.dominance import by_front, log_costs
from phoenix.strategies.strategy import Observation
from phoenix.strategies.surrogates.acquisition import Acquisition
from phoenix.strategies.surrogates.hypervolume_improvement import HypervolumeImprovement


@dataclass(eq=False, kw_only=True)
class AutoFront(Auto):
    """Searches around the trials on the front, for the largest expected gain in hypervolume."""

    pareto: tuple[str, ...]

    _parent_count: ClassVar[int] = 16

    def __post_init__(self) -> None:
        super().__post_init__()
        self._by_front: list[Observation] = []

    def _best_first(self) -> list[Observation]:
        if len(self._by_front) < len(self.ranking):
            self._by_front = by_front(self.ranking, self.pareto, BEST_MODELLED)
        return self._by_front

    def _has_too_few_results(self) -> bool:
        return False  # A front must reach sizes that are far from those of its first trials.

    def _acquisition(
        self, seen: list[Observation], points: Array, seconds: Array, rng: Generator
    ) -> Acquisition:
        losses, costs = np.array([one.loss for one in seen]), log_costs(seen, self.pareto)
        return HypervolumeImprovement(self.space, points, losses, costs, seconds, self.seconds_left, rng)
