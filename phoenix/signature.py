"""What every tower of a run takes in and gives out."""

import itertools
from dataclasses import dataclass
from typing import Literal

Problem = Literal["DNN", "CNN", "RNN_LAST_ACTIVATIONS", "RNN_ALL_ACTIVATIONS"]
Family = Literal["table", "image", "sequence"]

FAMILIES: dict[str, Family] = {
    "DNN": "table",
    "CNN": "image",
    "RNN_LAST_ACTIVATIONS": "sequence",
    "RNN_ALL_ACTIVATIONS": "sequence",
}


LabelKind = Literal["classes", "quantity", "tags"]


@dataclass(frozen=True)
class Head:
    """One task's part of the logits."""

    name: str
    kind: LabelKind
    outputs: int
    architecture: tuple[str, ...] = ()
    rectified: bool = True  # whether a ReLU stands between the shared output and the architecture

    @property
    def columns(self) -> int:
        """Of the targets."""
        return self.outputs if self.kind == "tags" else 1


@dataclass(frozen=True)
class Signature:
    """Sequences are padded at the end with zeros, and their first channel is above 0 at every real step.

    That channel is a 1 beside numbers, or a word's id among tokens.

    With tasks, the logits lie side by side, the primary task's first. The targets then have a last axis too,
    which holds each task's target and its weight (0 where the label is missing), then the other labels.
    """

    shape: tuple[int, ...]  # of a row, of an image with its channels last, or of one step
    outputs: int  # the number of classes or tags, or 1 for regression; summed over the tasks
    problem: Problem = "DNN"
    dtype: str = "float32"  # or uint8 for pixels, or int32 for tokens
    vocabularies: tuple[int, ...] = ()  # the size for each channel of tokens
    last_dense: bool = True
    auxiliary_weight: float = 0.0
    provider: str | None = None  # whose loss replaces the usual one
    multi_label: bool = False
    tasks: tuple[Head, ...] = ()
    shared_width: int = 0
    alternates: bool = False  # between the tasks' losses, a step each
    other_labels: tuple[str, ...] | None = None  # unless None, a provider's loss gets all labels at once
    numbers: tuple[int, ...] | None = None  # the places of a table's numbers; None: every input is one
    categories: tuple[tuple[int, int], ...] = ()  # the place and the count of ids that are to be embedded
    category_width: int = 0

    @property
    def number_places(self) -> list[int]:
        return list(range(self.shape[0]) if self.numbers is None else self.numbers)

    @property
    def heads(self) -> tuple[Head, ...]:
        kind: LabelKind = "tags" if self.multi_label else "classes" if self.outputs > 1 else "quantity"
        return self.tasks or (Head("", kind, self.outputs),)

    @property
    def head_outputs(self) -> list[slice]:
        ends = list(itertools.accumulate(head.outputs for head in self.heads))
        return [slice(end - head.outputs, end) for head, end in zip(self.heads, ends, strict=True)]

    @property
    def family(self) -> Family:
        return FAMILIES[self.problem]

    @property
    def per_step(self) -> bool:
        return self.problem == "RNN_ALL_ACTIVATIONS"
