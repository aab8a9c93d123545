"""Reads and checks the costs of a classifier's errors, and says how its trials are judged."""

import math

from phoenix.core.metrics import METRICS, ErrorCosts, Metric
from phoenix.spec.document import Document
from phoenix.spec.settings import Settings
from phoenix.spec.tasks import has_built_in_objective, split_objective

COST_FIELDS = "false_positive_cost", "false_negative_cost", "error_costs"


def error_costs(settings: Settings) -> ErrorCosts | None:
    """Returns the costs, if the settings give any."""
    if not any(map(settings.has, COST_FIELDS)):
        return None
    pairs = tuple((one.actual, one.predicted, one.cost) for one in settings.error_costs)
    return ErrorCosts(settings.false_positive_cost, settings.false_negative_cost, pairs)


def threshold_metric(settings: Settings) -> Metric | None:
    """Returns the metric for which a threshold is chosen, if there is one."""
    named = METRICS.get(split_objective(settings)[1])
    if named and named.has_threshold and has_built_in_objective(settings):
        return named
    return METRICS["cost"] if error_costs(settings) else None


def has_calibrated_loss(settings: Settings) -> bool:
    """Returns whether folds and trials are judged at a fitted temperature, which a spec's own rules out."""
    return settings.training.calibrated_loss and not settings.has("temperature")


def check_costs(document: Document) -> None:
    """Reports costs that are missing, incomplete or given in two ways."""
    settings = document.settings
    if threshold_metric(settings) == METRICS["cost"] and not error_costs(settings):
        remedy = "Pass --false_negative_cost or --false_positive_cost, or list error_costs in the spec."
        document.add_error("objective", f"The objective cost needs the costs of errors. {remedy}")
    for name in filter(settings.has, COST_FIELDS[:2] if settings.error_costs else ()):
        document.add_error(name, f"error_costs takes the place of {name}. Give only one.")
    for index, one in enumerate(settings.error_costs):
        if not (one.actual and one.predicted and one.has("cost") and 0 <= one.cost < math.inf):
            message = "Each of error_costs needs an actual class, a predicted class and a cost of 0 or more."
            document.add_error(f"error_costs[{index}]", message)
