"""Says what the training loop needs of the networks that it trains, however they are computed."""

from collections.abc import Collection, Mapping
from typing import NamedTuple, Protocol

from phoenix.core.arrays import NamedArrays
from phoenix.training.fold_model import FoldModel


class Size(NamedTuple):
    """Holds the size of each of a trial's networks."""

    parameters: int
    flops: int
    relative_cost: int = 1  # of its place, by which the trials divide the time that they share


class Networks(Protocol):
    """Holds a network for each fold of some trials. Those whose models are done take no further part."""

    steps_per_call: int  # the most that `train` takes
    steps_per_sync: int  # Fewer steps than these take just as long.

    def size(self, trial: int) -> Size: ...

    def train(self, steps: Mapping[int, range]) -> None:
        """Takes the steps of each of these trials, and fails each model that has diverged."""

    def validate(self, trials: Collection[int]) -> None:
        """Scores the models of these trials, and keeps the weights of those that have improved."""

    def states(self, trial: int) -> dict[FoldModel, NamedArrays]:
        """Returns the tensors from which each of a trial's models can go on."""

    def remove(self, trial: int) -> None:
        """Lets go of a trial that has ended. Its models then hold their best weights."""
