"""Holds what a trial's out-of-fold predictions have decided about the use of its logits, for one task."""

from dataclasses import dataclass

Floats = tuple[float, ...]


@dataclass(frozen=True)
class Spread:
    """Says how far a regression's labels lie from its predictions, in the units of its logit.

    `below` and `above` are scales at the `knots`. They are linear between those, and constant beyond.
    """

    knots: Floats
    below: Floats
    above: Floats
    scores: Floats  # the quantiles of the residuals in those scales, at equal steps from 0 to 1
    rows: int
    groups: int  # of rows that are not independent of each other


@dataclass(frozen=True)
class Interval:
    """Gives the distances from a logit to its bounds at one level. They run as a Spread's scales do."""

    level: float
    knots: Floats
    below: Floats
    above: Floats


@dataclass(frozen=True)
class Decision:
    """Turns one task's logits into probabilities, and those into a prediction. The default is the argmax."""

    temperature: float = 1.0  # divides the logits
    thresholds: Floats = ()  # of the positive class's probability, or of each tag's
    # With more than two classes, these multiply the probabilities before the largest is taken.
    class_weights: Floats = ()
    minimizes_cost: bool = False  # whether the class of the lowest expected cost is taken instead
    spread: Spread | None = None  # Only a refit stores it, since it has no logits to compute it from.

    @property
    def has_rule(self) -> bool:
        """Tells whether the prediction may be another than the most likely one."""
        return bool(self.thresholds or self.class_weights or self.minimizes_cost)


MOST_LIKELY = Decision()
Decisions = tuple[Decision, ...]  # one for each task, or none if all are the default
