"""Holds a trained model as plain data. Every array has a leading axis of folds."""

import dataclasses
from dataclasses import dataclass, field

from phoenix.core.arrays import NamedArrays
from phoenix.core.candidate import Candidate
from phoenix.data import samples
from phoenix.features.embeddings import PERIODIC, PIECEWISE

# These begin the names of weights.
STEM, MIXER, SPREAD, INPUT = "stem/", "mixer/", "spread/", "input/"
SCALE, RESCALE, LOGITS = "scale/", "rescale/", "logits/"
TUNED = "tuned/"  # follows the name of a node in those of its encoder's fine-tuned weights
INPUT_LAYERS = PERIODIC, PIECEWISE, SCALE, SPREAD, INPUT  # These come between a stem and the first block.
# Weight decay would flatten the periodic embeddings, and draw the shared members together.
UNDECAYED = f"{PERIODIC}0_kernel", f"{PERIODIC}1_bias", f"{SPREAD}0_kernel", f"{RESCALE}0_kernel"


def input_prefix(name: str) -> str:
    """Returns the prefix for the names of an input's variables. A run's only input needs none."""
    return "" if name == samples.INPUT else f"{INPUT}{name}/"


def imported_prefix(number: int) -> str:
    """Returns the prefix for the weights of a tower that went on training inside an ensemble."""
    return f"tower{number}/"


def mixer_names(head: int) -> tuple[str, str]:
    """Returns the names of the kernel and the bias that mix the towers' logits for one task."""
    return f"{MIXER}{head}/kernel", f"{MIXER}{head}/bias"


def under(prefix: str, weights: NamedArrays) -> NamedArrays:
    """Returns the weights whose names begin with `prefix`."""
    return {name: values for name, values in weights.items() if name.startswith(prefix)}


def count_parameters(weights: NamedArrays) -> int:
    """Counts the parameters of one fold."""
    return sum(values[0].size for values in weights.values())


@dataclass(frozen=True)
class SavedTower:
    """Holds one tower's candidate and its weights."""

    candidate: Candidate
    weights: NamedArrays


@dataclass(frozen=True)
class SavedModel:
    """Holds a trial's towers. In each fold their logits are summed by `shares`, unless there is a mixer."""

    towers: tuple[SavedTower, ...]
    shares: tuple[float, ...] = (1.0,)
    mixer: NamedArrays = field(default_factory=dict)
    identity: str = ""  # This is equal for equal models, and empty if it is unknown.

    @classmethod
    def of(cls, candidate: Candidate, weights: NamedArrays) -> "SavedModel":
        """Returns the model of a single tower."""
        return cls((SavedTower(candidate, weights),))

    @property
    def candidates(self) -> list[Candidate]:
        return [tower.candidate for tower in self.towers]

    @property
    def folds(self) -> int:
        return len(next(iter(self.towers[0].weights.values())))

    def fold(self, fold: int) -> "SavedModel":
        """Returns the model of that fold alone."""

        def cut(weights: NamedArrays) -> NamedArrays:
            return {name: values[fold : fold + 1] for name, values in weights.items()}

        towers = tuple(dataclasses.replace(tower, weights=cut(tower.weights)) for tower in self.towers)
        return SavedModel(towers, self.shares, cut(self.mixer))
