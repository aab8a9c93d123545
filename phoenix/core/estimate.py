"""Holds a score with its confidence interval, and the estimate of a model's score on new data."""

from dataclasses import dataclass

LEVEL = 0.95  # of every confidence interval of a score


@dataclass(frozen=True)
class Bounded:
    """Holds a value and the ends of its confidence interval, which are None if it has none."""

    value: float
    low: float | None = None
    high: float | None = None

    def covers(self, value: float) -> bool:
        return self.low is not None and self.high is not None and self.low <= value <= self.high


@dataclass(frozen=True, kw_only=True)
class Estimate(Bounded):
    """Says what a model is expected to score on new data, and what always predicting the same would."""

    metric: str
    baseline: Bounded
    note: str = ""  # whole sentences that a reader of the figures needs too
