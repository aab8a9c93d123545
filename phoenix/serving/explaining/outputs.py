"""Turns a trial's logits into what `phoenix predict` gives for the primary task."""

from dataclasses import dataclass

from phoenix.core.arrays import Array, NamedArrays
from phoenix.features.targets.target import Target


@dataclass(frozen=True)
class Outputs:
    """Decodes the logits of all tasks, of which the primary task's come first."""

    target: Target

    @property
    def names(self) -> list[str]:
        """Returns the columns of `predict` that hold numbers: the probabilities, or else the prediction."""
        return [f"probability_{choice}" for choice in self.target.choices] or ["prediction"]

    @property
    def positive(self) -> int | None:
        """Returns the number of the positive class, if there are two classes."""
        return getattr(self.target, "positive", None)

    def columns(self, logits: Array) -> NamedArrays:
        return self.target.predictions(logits[:, : self.target.outputs])

    def numbers(self, logits: Array) -> Array:
        """Returns a column for each of the `names`. Probabilities are calibrated."""
        if self.target.has_probabilities:
            return self.target.probabilities(logits[:, : self.target.outputs])
        return self.columns(logits)["prediction"][:, None]
