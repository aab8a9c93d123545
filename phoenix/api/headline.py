"""Words the headline score, which ends a search and stands in a model card."""

from collections.abc import Iterator

from phoenix.api import text
from phoenix.core.trial import Trial
from phoenix.runs.folder import Run


def headline(run: Run, trial: Trial) -> Iterator[str]:
    """Yields the estimate of the model's score on new data, beside the baseline's."""
    from phoenix.runs.estimates import estimate  # A search starts its workers before this slow import.

    if not (found := estimate(run, trial)):
        return
    metric, baseline = run.objective, found.baseline
    trivial = "the mean" if metric.task == "regression" else "the class frequencies"
    trivial = "the one best class" if any(one.has_rule for one in trial.decisions) else trivial
    yield f"Estimated {metric.name} on new data: {text.bounded(found)}"
    yield f"  Baseline, from always predicting {trivial}: {text.bounded(baseline)}"
    if metric.as_loss(found.value) >= metric.as_loss(baseline.value):
        yield "  The model is no better than the baseline."
    elif found.covers(baseline.value):
        yield "  The model may be no better than the baseline."
    if found.note:
        yield f"  {found.note}"
