"""What every tower of a run takes in and gives out."""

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


@dataclass(frozen=True)
class Signature:
    """Sequences are padded at the end with zeros, and their first channel is above 0 at every real step.

    That channel is a 1 beside numbers, or a word's id among tokens.
    """

    shape: tuple[int, ...]  # of a row, of an image with its channels last, or of one step
    outputs: int  # the number of classes, or 1 for regression
    problem: Problem = "DNN"
    dtype: str = "float32"  # or uint8 for pixels, or int32 for tokens
    vocabularies: tuple[int, ...] = ()  # the size for each channel of tokens
    last_dense: bool = True
    auxiliary_weight: float = 0.0
    provider: str | None = None  # whose loss replaces the usual one

    @property
    def family(self) -> Family:
        return FAMILIES[self.problem]

    @property
    def per_step(self) -> bool:
        return self.problem == "RNN_ALL_ACTIVATIONS"
