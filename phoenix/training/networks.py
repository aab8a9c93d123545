"""Says what the training loop needs of the networks that it trains, however they are computed."""

from collections.abc import Collection
from typing import Protocol

from phoenix.core.arrays import NamedArrays
from phoenix.training.fold_model import FoldModel


class Networks(Protocol):
    """Holds a network for each fold of some trials. Those whose models are done take no further part."""

    parameters: int  # of each network
    flops: int
    steps_per_call: int  # the most that `train` takes
    steps_per_sync: int  # Fewer steps than these take just as long.

    def train(self, steps_done: int, count: int) -> None:
        """Takes `count` steps, and fails each model that has diverged."""

    def validate(self, trials: Collection[int]) -> None:
        """Scores the models of these trials, and keeps the weights of those that have improved."""

    def states(self, trial: int) -> dict[FoldModel, NamedArrays]:
        """Returns the tensors from which each of a trial's models can go on."""
