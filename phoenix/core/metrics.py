"""Names the metrics, and the direction in which each improves."""

import math
from dataclasses import dataclass
from typing import Literal

Task = Literal["classification", "regression"]
Scores = dict[str, float | None]


@dataclass(frozen=True)
class Metric:
    """Describes one score that a search may optimise."""

    name: str
    task: Task
    maximize: bool
    scores_decisions: bool = False  # whether it sees the predicted classes, and not their probabilities

    @property
    def has_threshold(self) -> bool:
        """Tells whether the most likely class may not be the best one to predict."""
        return self.scores_decisions and self.name != "accuracy"

    def as_loss(self, value: float) -> float:
        """Returns the value with the sign that makes lower better."""
        return -value if self.maximize else value


@dataclass(frozen=True)
class ErrorCosts:
    """Holds the costs of errors as a spec gives them: by kind, or for pairs of classes."""

    false_positive: float = 1.0
    false_negative: float = 1.0
    pairs: tuple[tuple[str, str, float], ...] = ()  # the actual class, the predicted one, and the cost


METRICS = {
    metric.name: metric
    for metric in (
        Metric("log_loss", "classification", maximize=False),
        Metric("accuracy", "classification", maximize=True, scores_decisions=True),
        Metric("balanced_accuracy", "classification", maximize=True, scores_decisions=True),
        Metric("f1", "classification", maximize=True, scores_decisions=True),
        Metric("mcc", "classification", maximize=True, scores_decisions=True),
        Metric("cost", "classification", maximize=False, scores_decisions=True),
        Metric("roc_auc", "classification", maximize=True),
        Metric("pr_auc", "classification", maximize=True),
        Metric("rmse", "regression", maximize=False),
        Metric("mae", "regression", maximize=False),
        Metric("r2", "regression", maximize=True),
    )
}
OBJECTIVE_NAMES = ("loss", *METRICS)


def named_metric(objective: str) -> Metric | None:
    """Returns the objective's metric, or None for "loss", whose meaning depends on the task."""
    return None if objective == "loss" else METRICS[objective]


def objective_metric(objective: str, task: Task) -> Metric:
    """Returns the metric that ranks trials. "loss" is the log loss or the RMSE, by the task."""
    return named_metric(objective) or METRICS["log_loss" if task == "classification" else "rmse"]


def finite_scores(**values: float) -> Scores:
    """Returns the scores as floats, with None for each that is NaN or infinite."""
    return {name: float(value) if math.isfinite(value) else None for name, value in values.items()}
