"""Tells whether the scores of different runs mean the same."""

import logging
from collections.abc import Sequence
from dataclasses import replace

from phoenix.core.errors import UserError, suggest
from phoenix.core.metrics import METRICS, Metric
from phoenix.features.pipeline import Pipeline
from phoenix.features.targets.classes import ClassTarget
from phoenix.runs.folder import Run
from phoenix.spec.costs import error_costs
from phoenix.spec.splitting import split_key

logger = logging.getLogger(__name__)


def differences(first: Run, other: Run) -> list[str]:
    """Names what makes two estimates answer different questions. The folds' seed and number do not."""
    ours, theirs = _question(first), _question(other)
    return [name for name in ours if ours[name] != theirs[name]]


def common_metric(runs: Sequence[Run], name: str | None) -> Metric:
    """Returns the named metric, or the first run's. Raises a UserError unless it means the same for all."""
    first, metric = runs[0], runs[0].objective
    if name:
        known = {one: METRICS.get(one.rpartition("/")[2]) for one in first.manifest.baseline}
        known |= {run.objective.name: run.objective for run in runs}  # A provider's own has its direction.
        if not (found := known.get(name)):
            raise UserError(
                f'The runs cannot be ranked by "{name}".{suggest(name, filter(known.get, known))}'
            )
        metric = replace(found, name=name)
    for run in runs[1:]:
        if (ours := _label(first)) != (theirs := _label(run)):
            raise UserError(
                f"{first.path} predicts {ours}, but {run.path} predicts {theirs}. No score fits both."
            )
        if _definition(run, metric) != _definition(first, metric):
            raise UserError(
                f"{first.path} and {run.path} have different costs or positive classes, so they do not mean "
                f"the same by {metric.name}. Choose another --objective."
            )
    if not name and any(run.objective.name != metric.name for run in runs):
        remedy = "--objective chooses another."
        logger.warning(
            f"The objectives differ, so the runs are compared by the first's, {metric.name}. {remedy}"
        )
    return metric


def _question(run: Run) -> dict[str, object]:
    """Returns all that a run's estimate is about, beside its model."""
    data, metric = run.settings.data, run.objective
    keys = [split_key(key) or "" for key in (data.split_by_group, data.split_by_time)]
    return {
        "label": _label(run),
        "metric": (
            metric.name,
            _definition(run, metric),
            data.balance_classes,
            run.settings.weight_feature_name,
        ),
        "data": [run.manifest.fingerprints.get(role) for role in ("training", "validation")],
        "split": (run.split_by, keys, run.split_by == "given" and run.fold_of_row().tobytes()),
    }


def _label(run: Run) -> str:
    """Describes a run's labels. Their classes are left out, since one run may know a rare one more."""
    return " and ".join(
        f'the tags {", ".join(one.choices)} of "{one.name}"'
        if one.is_multilabel
        else f'"{one.name}" by {one.task}'
        for one in run.preprocessing(Pipeline.from_json).targets
    )


def _definition(run: Run, metric: Metric) -> object:
    """Returns what defines the metric beside its name: the positive class, and the costs of errors."""
    if (name := metric.name.rpartition("/")[2]) not in ("cost", "f1", "pr_auc"):
        return None
    targets = (one for one in run.preprocessing(Pipeline.from_json).targets if isinstance(one, ClassTarget))
    positives = [one.classes[one.positive] for one in targets if one.positive is not None]
    return positives, name == "cost" and error_costs(run.settings)
