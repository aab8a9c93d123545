"""A Target holds all that is particular to one kind of label, from its cells to its export."""

import contextlib
from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar, Self

import numpy as np

from phoenix.core.arrays import Array, NamedArrays, Tensor
from phoenix.core.codecs import Record, Storable
from phoenix.core.decision import MOST_LIKELY, Decision, Interval
from phoenix.core.errors import UserError
from phoenix.core.metrics import ErrorCosts, Metric, Scores, Task
from phoenix.core.schema import TargetField
from phoenix.data.options import DataOptions
from phoenix.data.table import Table
from phoenix.features.exporting.precision import Offset
from phoenix.features.targets.class_metrics import Costs
from phoenix.system.lazy_keras import layers, ops

MOST_CLASSES_SHOWN = 30  # A summary or a report shows at most this many classes or tags.


@dataclass(frozen=True)
class Target(Storable):
    """Defines what each kind of label supplies. An instance is fitted to one column.

    `y_true` holds labels as `read` returns them, and `targets` holds them as `encode` does. `logits` are
    a model's own: the methods that take them apply the `decision`.
    """

    name: str  # the name of the label's column
    _: KW_ONLY  # These are not stored with it. They come from a trial, the spec and a command.
    decision: Decision = MOST_LIKELY
    costs: Costs = ()
    interval: Interval | None = None

    kind: ClassVar[str]  # the key in the registry, by which a worker finds the losses
    task: ClassVar[Task] = "classification"
    has_probabilities: ClassVar[bool] = True
    is_multilabel: ClassVar[bool] = False
    holds_numbers: ClassVar[bool] = False  # whether the cells are read as numbers
    output_name: ClassVar[str] = "probabilities"  # in an export
    keras_activation: ClassVar[str]  # turns logits into probabilities

    # Fitting and encoding

    @classmethod
    def fit(cls, table: Table, name: str, options: DataOptions) -> Self:
        """Fits the target on a table in which every row has a label."""
        raise NotImplementedError

    @property
    def choices(self) -> tuple[str, ...]:
        """Returns the classes or the tags, in the order of the logits."""
        return ()

    @property
    def outputs(self) -> int:
        """Returns the number of logits."""
        return len(self.choices)

    @property
    def unit(self) -> float:
        """Returns the size of an ordinary difference between two predictions."""
        return 1.0

    @property
    def field(self) -> TargetField:
        """Returns the label as a model sees it."""
        return TargetField(self.name, self.kind, self.outputs)

    def has_label(self, table: Table) -> Array:
        """Marks the rows whose label is not missing."""
        raise NotImplementedError

    def read(self, table: Table, *, is_test: bool = False) -> Array:
        """Returns `y_true` for a table in which every row has a label."""
        raise NotImplementedError

    def aligned(self, y: Any) -> Any:
        """Puts labels that a Python caller gave into the form that the training data had."""
        return y

    def encode(self, y_true: Array) -> Array:
        """Returns the targets that a model is trained on."""
        return y_true.astype(self.field.dtype)

    def summary(self) -> str:
        """Says what the label was taken for."""
        return f'{self.task} of column "{self.name}"'

    # The balance of classes

    def strata(self, y_true: Array) -> Array:
        """Numbers the groups of rows that every fold should have in equal shares."""
        return np.zeros(len(y_true), int)

    def rarest_class(self, y_true: Array) -> tuple[str, int] | None:
        """Returns the rarest class and its number of rows, if the label has classes."""
        return None

    def balanced_weights(self, y_true: Array, weights: Array) -> Array | None:
        """Returns weights with which all classes count equally, if the label has classes."""
        return None

    def warn_if_imbalanced(self, y_true: Array, weights: Array) -> None:
        """Warns if nearly all rows have one class."""

    # Decoding and scoring

    def predictions(self, logits: Array) -> NamedArrays:
        """Returns the column "prediction", and then one of probabilities for each of the `choices`."""
        raise NotImplementedError

    def bounds(self, logits: Array) -> NamedArrays:
        """Returns the columns "lower" and "upper", if the target has an `interval`."""
        return {}

    def probabilities(self, logits: Array) -> Array:
        """Returns a calibrated probability for each of the `choices`."""
        raise NotImplementedError

    def decide(self, probabilities: Array) -> Array:
        """Returns what the decision predicts, in the form of `y_true`."""
        raise NotImplementedError

    def typed_choices(self) -> Array:
        """Returns the `choices` as numbers or booleans if all of them look so, and else as texts."""
        if self.choices and all(text.casefold() in ("true", "false") for text in self.choices):
            return np.array([text.casefold() == "true" for text in self.choices])
        for number in (int, float):
            with contextlib.suppress(ValueError):
                if all(str(number(text)) in (text, f"{text}.0") for text in self.choices):
                    return np.array(list(map(number, self.choices)))
        return np.array(self.choices, object)

    def typed(self, predicted: Array) -> Array:
        """Converts the column "prediction" to the type that the label had."""
        return predicted

    def baseline_logits(self, y_true: Array, weights: Array) -> Array:
        """Returns the logits of the best constant prediction."""
        raise NotImplementedError

    def score(self, y_true: Array, logits: Array, weights: Array) -> Scores:
        """Computes every metric of the label's task."""
        raise NotImplementedError

    def error_analysis(self, y_true: Array, logits: Array) -> Record:
        """Returns the data of a report's table or plot of errors."""
        raise NotImplementedError

    # Deciding

    @property
    def threshold_count(self) -> int:
        """Returns the number of thresholds that a decision has, which is 0 if it can have none."""
        return 0

    def cost_matrix(self, costs: ErrorCosts) -> Costs:
        """Returns the costs by the numbers of the classes. Raises a UserError if they do not fit."""
        raise UserError(f'Errors have costs only in a classification, but "{self.name}" is a {self.task}.')

    def best_rule(
        self, metric: Metric, logits: Array, y_true: Array, weights: Array, *, were_balanced: bool
    ) -> Decision:
        """Adds the metric's best rule to the decision. In training, the classes may have been balanced."""
        raise NotImplementedError

    def describe_rule(self) -> str:
        """Says what the decision predicts, if it has a rule."""
        raise NotImplementedError

    # Exporting

    @property
    def offset(self) -> Offset | None:
        """Returns the offset that an export predicts, if float32 would round the prediction too much."""
        return None

    def graph(self, logits: Tensor, name: str) -> Tensor:
        """Does what `probabilities` does, in stock Keras layers, of which the last has this name."""
        scaled = logits if self.decision.temperature == 1 else logits / self.decision.temperature
        return layers.Activation(self.keras_activation, name=name)(scaled)

    def decision_graph(self, probabilities: Tensor) -> Tensor:
        """Does what `decide` does, in Keras's operations. The result is int32."""
        raise NotImplementedError

    def decoding(self) -> Record:
        """Tells the client of an int8 export, which gives logits, how to do what `graph` does."""
        return {"activation": self.keras_activation, "temperature": self.decision.temperature}

    def rule(self) -> Record:
        """Tells the client of any export how to do what `decide` or `bounds` does, unless it is as usual."""
        return {}

    def logits_of(self, output: Array) -> Array:
        """Returns logits for which an export gives this output, which must not be an offset."""
        raise NotImplementedError

    def string_outputs(self, output: Tensor) -> dict[str, Tensor]:
        """Returns the outputs that a SavedModel adds to that of `graph`."""
        return {}

    # The losses, which a worker computes without the fitted label. Each has one value for each row.

    @staticmethod
    def loss(logits: Array, targets: Array) -> Array:
        """Computes the loss in NumPy, by which best epochs and ensembles are chosen."""
        raise NotImplementedError

    @staticmethod
    def loss_gradient(logits: Array, targets: Array) -> Array:
        """Computes the gradient of `loss` with respect to each logit."""
        raise NotImplementedError

    @staticmethod
    def training_loss(logits: Tensor, targets: Tensor, smoothing: Tensor | None) -> Tensor:
        """Computes the same loss on tensors, with label smoothing."""
        raise NotImplementedError

    @classmethod
    def activation(cls, logits: Tensor) -> Tensor:
        """Turns logits into probabilities, if the target `has_probabilities`."""
        return getattr(ops, cls.keras_activation)(logits)

    @staticmethod
    def cross_entropy(logits: Tensor, probabilities: Tensor) -> Tensor:
        """Computes the loss against soft labels, if the target `has_probabilities`."""
        raise NotImplementedError


def listed(names: tuple[str, ...] | list[str]) -> str:
    """Joins the first few names, for a summary."""
    return ", ".join(names[:MOST_CLASSES_SHOWN]) + (", ..." if len(names) > MOST_CLASSES_SHOWN else "")
