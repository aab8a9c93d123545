"""Says how a trial's logits become probabilities and predictions."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from phoenix.core.trial import Trial
from phoenix.runs.folder import Run
from phoenix.spec.costs import threshold_metric

if TYPE_CHECKING:
    from phoenix.features.targets.target import Target


def describe_decisions(run: Run, trial: Trial) -> str:
    """Returns one line about what was chosen from the out-of-fold predictions, or "" if nothing was."""
    if not trial.decisions:
        return ""
    from phoenix.runs.decisions import trial_pipeline  # This import is slow, and `show` seldom needs it.

    targets, parts = trial_pipeline(run, trial).targets, []
    for target in targets:
        if phrases := "; ".join(_phrases(run, target)):
            parts.append(f"{target.name}: {phrases}" if targets.is_multitask else phrases)
    return "; ".join(parts)


def _phrases(run: Run, target: "Target") -> Iterator[str]:
    decision, metric = target.decision, threshold_metric(run.settings)
    if decision.has_rule and metric:
        override = " (predict --threshold overrides it)" * bool(decision.thresholds)
        yield f"{target.describe_rule()}, for the best {metric.name}{override}"
    if decision.temperature != 1 and not target.has_probabilities:
        share = 1 / decision.temperature
        yield f"predictions shrunk to {share:.0%} of their distance from the mean (temperature: 1 stops that)"
    elif decision.temperature != 1 and not run.settings.has("temperature"):
        yield f"probabilities calibrated at temperature {decision.temperature:g} (temperature: 1 stops that)"
