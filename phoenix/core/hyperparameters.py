"""Defines a searched parameter, and lists the hyperparameters that the trainer understands."""

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property

from numpy.random import Generator

Value = int | float | str
Hparams = Mapping[str, Value]
Encoding = tuple[tuple[str, Value], ...]  # holds values of the ENCODINGS, in their order

# Each optimiser works at this rate on standardised inputs.
USUAL_LEARNING_RATE = {"adam": 0.003, "momentum": 0.03, "sgd": 0.1, "adagrad": 0.1, "rmsprop": 0.002}
USUAL_LEARNING_RATE["muon"] = USUAL_LEARNING_RATE["adam"]
OPTIMIZERS = tuple(USUAL_LEARNING_RATE)
# These map a hyperparameter to the family of inputs that it applies to.
AUGMENTATIONS = dict.fromkeys(("shift", "flip", "cutout", "time_shift", "mixup"), "image")
AUGMENTATIONS["time_mask"] = "sequence"
SUITED_TO = AUGMENTATIONS | dict.fromkeys(("number_embedding", "frequency_scale", "shared_members"), "table")
SUITED_TO |= dict.fromkeys(("input_dropout_rate", "input_scale_rate", "column_selection"), "table")
# These change how an input is encoded. Each is mapped to the kind of data that it is for.
ENCODINGS = {"resolution_multiplier": "IMAGES"}
ENCODINGS |= dict.fromkeys(("mel_bands", "cepstral_coefficients", "hop_milliseconds"), "SPEECH")
# These are the hyperparameters of fine-tuning, with their defaults. No strategy searches them.
FINE_TUNING: dict[str, Value] = {"tuned_blocks": 0, "encoder_learning_rate_scale": 0.05}
_PERIODIC_EMBEDDINGS = ("periodic", "both")


@dataclass(frozen=True)
class Rule:
    """Says which values a hyperparameter may have."""

    kind: type
    allows: Callable[[float], bool] = lambda _: True
    wording: str = "finite"  # describes `allows` in a message
    is_compiled: bool = False  # whether another value needs another compiled program
    choices: tuple[str, ...] = ()  # lists the values, if they are text


RULES = {
    "optimizer": Rule(str, is_compiled=True, choices=OPTIMIZERS),
    "learning_rate": Rule(float, lambda rate: rate > 0, "above 0"),
    "dropout_rate": Rule(float, lambda rate: rate < 1, "below 1"),
    "weight_decay": Rule(float, lambda decay: decay >= 0, "0 or more"),
    "l2_regularization": Rule(float, lambda strength: strength >= 0, "0 or more"),
    "number_embedding": Rule(str, is_compiled=True, choices=("none", "piecewise", *_PERIODIC_EMBEDDINGS)),
    "frequency_scale": Rule(float, lambda scale: scale > 0, "above 0"),
    "shared_members": Rule(int, lambda count: 1 <= count <= 64, "from 1 to 64", is_compiled=True),
    "input_dropout_rate": Rule(float, lambda rate: 0 <= rate < 1, "0 or more, and below 1"),
    **dict.fromkeys(
        ("input_scale_rate", "column_selection"),
        Rule(float, lambda value: 0 <= value <= 8, "from 0 to 8", is_compiled=True),
    ),
    "feature_scale": Rule(float, lambda scale: scale > 0, "above 0"),
    "tuned_blocks": Rule(int, lambda count: count >= 0, "0 or more", is_compiled=True),
    "encoder_learning_rate_scale": Rule(float, lambda scale: scale > 0, "above 0"),
    "resolution_multiplier": Rule(
        float, lambda share: 0 < share <= 1, "above 0 and at most 1", is_compiled=True
    ),
    "mel_bands": Rule(int, lambda count: 4 <= count <= 80, "from 4 to 80", is_compiled=True),
    "cepstral_coefficients": Rule(int, lambda count: 0 <= count <= 80, "from 0 to 80", is_compiled=True),
    "hop_milliseconds": Rule(int, lambda hop: 4 <= hop <= 64, "from 4 to 64", is_compiled=True),
    "gradient_max_norm": Rule(float),
    "exponential_decay_rate": Rule(float, lambda factor: factor <= 1, "at most 1"),
    "exponential_decay_steps": Rule(int),
    **dict.fromkeys(
        ("label_smoothing", "weight_averaging", *AUGMENTATIONS),
        Rule(float, lambda share: 0 <= share <= 1, "from 0 to 1"),
    ),
    **dict.fromkeys(
        ("TUNABLE_SVDF_output_size", "TUNABLE_SVDF_memory_size", "TUNABLE_SVDF_rank"),
        Rule(int, lambda size: 0 < size <= 4096, "from 1 to 4096", is_compiled=True),
    ),
    "TUNABLE_SVDF_projection_size": Rule(
        int, lambda size: 0 <= size <= 4096, "from 0 to 4096", is_compiled=True
    ),
}


@dataclass(frozen=True)
class Condition:
    """Holds when the parameter named `parent` is active, and is `among` these values or `above` a number."""

    parent: str
    among: tuple[Value, ...] = ()
    above: float | None = None

    def allows(self, value: Value) -> bool:
        return value in self.among if self.above is None else float(value) > self.above


@dataclass(frozen=True)
class Parameter:
    """A searched parameter has a name and a list of values. Numbers are ordered, and text is categorical.

    A conditional parameter is active only where its `condition` holds. An inactive one has no effect.
    """

    name: str
    values: tuple[Value, ...]
    default: Value
    condition: Condition | None = None
    block: str | None = None  # if given, only architectures with this block keep the hyperparameter

    @property
    def ordered(self) -> bool:
        return not isinstance(self.default, str)

    @property
    def is_compiled(self) -> bool:
        """Whether another value needs another compiled program."""
        return self.name not in RULES or RULES[self.name].is_compiled

    def is_active(self, values: Mapping[str, Value]) -> bool:
        """Returns whether its condition holds, given the values of the active parameters before it."""
        if not (condition := self.condition):
            return True
        return condition.parent in values and condition.allows(values[condition.parent])

    def draw(self, rng: Generator) -> Value:
        """Returns one of the values at random."""
        return self.values[rng.integers(len(self.values))]

    def nearest_index(self, value: Value) -> int | None:
        """Returns the index of the nearest listed value, or None for text that is not listed."""
        if value in self._indices:
            return self._indices[value]
        if not self.ordered:
            return None
        return min(range(len(self.values)), key=lambda i: abs(float(self.values[i]) - float(value)))

    @cached_property
    def _indices(self) -> dict[Value, int]:
        return {value: index for index, value in enumerate(self.values)}


def ordered_parameter(name: str, values: Iterable[float], near: float, needs: str | None = None) -> Parameter:
    """Returns a numeric parameter whose default is the value nearest to `near`.

    It is active only while the hyperparameter that it `needs` is switched on.
    """
    grid = tuple(sorted(set(values)))
    default = min(grid, key=lambda value: abs(value - near))
    if needs == "number_embedding":
        return Parameter(name, grid, default, Condition(needs, among=_PERIODIC_EMBEDDINGS))
    return Parameter(name, grid, default, Condition(needs, above=0) if needs else None)


def linear_grid(low: float, high: float, points: int) -> list[float]:
    """Returns evenly spaced values from `low` to `high`."""
    return _with_exact_ends(low, high, (low + (high - low) * i / (points - 1) for i in range(1, points - 1)))


def log_grid(low: float, high: float, ratio: float) -> list[float]:
    """Returns values from `low` to `high`, each about `ratio` times the one before."""
    gaps = max(round(math.log(high / low, ratio)), 1)
    return _with_exact_ends(low, high, (low * (high / low) ** (i / gaps) for i in range(1, gaps)))


def _with_exact_ends(low: float, high: float, inner: Iterable[float]) -> list[float]:
    # Short numbers survive a replay spec's 32-bit floats, and read well.
    rounded = (float(f"{value:.3g}") for value in inner)
    return sorted({low, high, *(value for value in rounded if low < value < high)})


def number(hparams: Hparams, name: str) -> float:
    """Returns a numeric hyperparameter. Absent and negative values mean "off", and read as 0."""
    return max(float(hparams.get(name, 0)), 0.0)


def scales_features(hparams: Hparams) -> bool:
    """Returns whether a tower multiplies each of a table's features by a factor of its own."""
    return bool(number(hparams, "input_scale_rate") or number(hparams, "column_selection"))


def encoding_of(hparams: Hparams) -> Encoding:
    """Returns those of the hyperparameters that change how the input is encoded."""
    return tuple((name, hparams[name]) for name in ENCODINGS if name in hparams)
