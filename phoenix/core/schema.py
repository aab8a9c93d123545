"""A schema names the inputs that a run's models take and the targets that they predict."""

import itertools
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

from phoenix.core.architecture import BlockNames
from phoenix.core.hyperparameters import Encoding, Hparams, number

if TYPE_CHECKING:
    from phoenix.encoders.encoder import Encoder

# The family says which blocks suit an input: a vector, a grid with its channels last, or steps.
Family = Literal["table", "image", "sequence"]


@dataclass(frozen=True)
class InputField:
    """Describes one input tensor of a model.

    Sequences are padded at the end with zeros. Their first channel is above 0 at every real step: it is a 1
    beside numbers, or a word's id among tokens.
    """

    name: str
    kind: str  # names the input's Transform
    family: Family
    shape: tuple[int, ...]  # of a row, an image or one step
    dtype: str = "float32"
    vocabularies: tuple[int, ...] = ()  # the number of ids in each channel of tokens
    numbers: tuple[int, ...] = ()  # the positions of a table's numbers
    categories: tuple[tuple[int, int], ...] = ()  # the position and the size of each category to embed
    widths: tuple[int, ...] = ()  # the number of features in each column of a table; by default one
    may_be_missing: bool = False  # whether a row may lack this input, which is then all zeros
    encoder: "Encoder | None" = None  # the pretrained encoder that it is prepared for
    column: str = ""  # where inputs are joined, this is equal for those that are made from one column
    encoding: Encoding = ()  # Candidates with these values read it in place of the main input.

    @property
    def is_sequence(self) -> bool:
        return self.family == "sequence"

    @property
    def column_slices(self) -> list[slice]:
        """Returns the part of a table's row that belongs to each column."""
        ends = itertools.accumulate(self.widths or [1] * self.shape[0], initial=0)
        return [slice(start, end) for start, end in itertools.pairwise(ends)]


@dataclass(frozen=True)
class TargetField:
    """Describes one label, and its part of a model's logits."""

    name: str
    kind: str  # names the label's Target
    outputs: int  # the number of logits
    dtype: str = "float32"
    shape: tuple[int, ...] = ()  # of one encoded label

    @property
    def columns(self) -> int:
        """Returns the number of columns that the label takes where several tasks lie side by side."""
        return self.shape[0] if self.shape else 1


@dataclass(frozen=True)
class TaskHead:
    """Describes the layers between the output that several tasks share and one task's logits."""

    blocks: BlockNames = ()
    has_relu: bool = True  # whether a ReLU comes before the blocks


@dataclass(frozen=True)
class ModelOptions:
    """Holds what a spec fixes for every model of a run, around the blocks that are searched."""

    last_dense: bool = True
    auxiliary_weight: float = 0.0
    category_width: int = 0  # the size of a category's embedding
    task_heads: tuple[TaskHead, ...] = ()  # one for each target, if the schema is multi-task
    shared_width: int = 0  # the size of the output that the task heads share
    alternates: bool = False  # whether the tasks' losses take turns, a step each
    averages_flips: bool = False

    def mirrors(self, hparams: Hparams) -> bool:
        """Returns whether a tower with these hyperparameters also looks at each image's mirror image."""
        return self.averages_flips and number(hparams, "flip") > 0


@dataclass(frozen=True)
class TaskTargets:
    """Holds one task's part of some rows' targets, as arrays or as tensors."""

    field: TargetField
    outputs: slice  # the task's part of the logits
    targets: Any
    weights: Any
    # A provider's loss and metrics get these: the task's name, if there are tasks, and its labels.
    task_name: str
    labels: Any


@dataclass(frozen=True)
class Schema:
    """Lists a model's named inputs and targets. One input, or one task, is a list of one.

    The targets' logits lie side by side, the primary task's first. In a multi-task schema the encoded
    targets have a last axis too. It holds each task's label followed by its weight, which is 0 where the
    label is missing, and then the `other_labels`.
    """

    inputs: tuple[InputField, ...]
    targets: tuple[TargetField, ...]
    per_step: bool = False  # whether each step of the main input has a label
    is_multitask: bool = False
    provider: str | None = None  # the provider whose loss replaces the targets' own
    other_labels: tuple[str, ...] | None = None  # unless None, a provider gets all labels in one dict
    options: ModelOptions = ModelOptions()

    @property
    def main_input(self) -> InputField:
        """Returns the first input, which per-step labels follow."""
        return self.inputs[0]

    @property
    def joins_inputs(self) -> bool:
        """Returns whether a candidate chooses among the inputs, and joins them."""
        return any(field.column for field in self.inputs)

    def input(self, name: str) -> InputField:
        return next(field for field in self.inputs if field.name == name)

    @property
    def has_word_embeddings(self) -> bool:
        return any(field.vocabularies for field in self.inputs)

    @property
    def outputs(self) -> int:
        """Returns the number of logits, over all targets."""
        return sum(target.outputs for target in self.targets)

    @property
    def logit_slices(self) -> list[slice]:
        """Returns the part of the logits that belongs to each target."""
        ends = itertools.accumulate((target.outputs for target in self.targets), initial=0)
        return [slice(start, end) for start, end in itertools.pairwise(ends)]

    def split_targets(
        self,
        targets: Any,
        weights: Any,
        cast: Callable[[Any, str], Any] = lambda values, dtype: values.astype(dtype),
    ) -> list[TaskTargets]:
        """Divides encoded targets, which have one leading axis, among the tasks. Tensors need a `cast`."""
        if not self.is_multitask:
            return [TaskTargets(self.targets[0], slice(0, self.outputs), targets, weights, "", targets)]
        labels, column = {}, 0
        for field in self.targets:
            values = targets[:, column : column + field.columns] if field.shape else targets[:, column]
            labels[field.name] = values if field.dtype == "float32" else cast(values, field.dtype)
            labels[f"{field.name}/weight"] = targets[:, column + field.columns]
            column += field.columns + 1
        labels |= {name: targets[:, place] for place, name in enumerate(self.other_labels or (), column)}
        parts = []
        for field, outputs in zip(self.targets, self.logit_slices, strict=True):
            own, own_weights = labels[field.name], weights * labels[f"{field.name}/weight"]
            given = own if self.other_labels is None else labels
            parts.append(TaskTargets(field, outputs, own, own_weights, field.name, given))
        return parts
