"""Decides how a trial's logits are used, from its out-of-fold ones, and applies what a run has stored."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from phoenix.core.arrays import Array
from phoenix.core.decision import MOST_LIKELY, Decision, Decisions, Spread
from phoenix.core.errors import UserError
from phoenix.core.folds import ValidatedLabels
from phoenix.core.metrics import METRICS, Metric, Scores
from phoenix.core.trial import Trial
from phoenix.features.pipeline import Pipeline
from phoenix.features.targets.calibration import fit_temperature
from phoenix.features.targets.intervals import fit_spread
from phoenix.features.targets.target import Target
from phoenix.runs.folder import Run
from phoenix.runs.teachers import stand_in_for
from phoenix.spec.costs import error_costs, has_calibrated_loss, threshold_metric
from phoenix.spec.settings import Settings
from phoenix.spec.tasks import objective_task


def deciding(pipeline: Pipeline, settings: Settings, decisions: Decisions) -> Pipeline:
    """Returns a pipeline whose predictions, scores and exports follow the decisions and the spec."""

    def of_task(index: int, target: Target) -> Target:
        decision = decisions[index] if decisions else MOST_LIKELY
        if target.has_probabilities and settings.has("temperature"):
            decision = replace(decision, temperature=settings.temperature)
        if index == objective_task(settings) and (costs := error_costs(settings)):
            target = replace(target, costs=target.cost_matrix(costs))
        return replace(target, decision=decision)

    return replace(pipeline, targets=pipeline.targets.changed(of_task))


def trial_pipeline(run: Run, trial: Trial) -> Pipeline:
    """Returns the run's pipeline, which decodes and scores the trial's own logits as `predict` does."""
    return deciding(run.preprocessing(Pipeline.from_json), run.settings, trial.decisions)


def spreads_of(run: Run, trial: Trial) -> tuple[Spread | None, ...]:
    """Returns the spread of each task that is a regression. Raises a UserError if the run lacks the rows."""
    if (validation := run.validation()) is None:
        raise UserError(
            f"{run.path} is from a release that did not keep the validation labels, which intervals need. "
            "Train its model again with `phoenix replay`."
        )
    targets, logits = trial_pipeline(run, trial).targets, run.logits(stand_in_for(run, trial))
    parts = targets.schema.split_targets(validation.labels, validation.weights)
    spreads: list[Spread | None] = []
    for target, part in zip(targets, parts, strict=True):
        if target.has_probabilities or not (rows := part.weights > 0).any():
            spreads.append(None)
        else:
            predicted, labels = logits[rows, part.outputs.start], target.logits_of(part.targets[rows])
            spreads.append(fit_spread(predicted, labels, part.weights[rows], validation.groups[rows]))
    return tuple(spreads)


def with_spreads(run: Run, trial: Trial) -> Decisions:
    """Returns the trial's decisions with its spreads, for a model that must outlast the trial's logits."""
    try:
        spreads = spreads_of(run, trial)
    except UserError:  # It still predicts, and says what is missing when it is asked for intervals.
        return trial.decisions
    if not any(spreads):
        return trial.decisions
    decisions = trial.decisions or (MOST_LIKELY,) * len(spreads)
    return tuple(replace(one, spread=spread) for one, spread in zip(decisions, spreads, strict=True))


@dataclass(frozen=True)
class Decider:
    """Calibrates and scores out-of-fold logits, and chooses their threshold if the objective has one."""

    pipeline: Pipeline
    settings: Settings
    validation: ValidatedLabels

    @cached_property
    def metric(self) -> Metric | None:
        return threshold_metric(self.settings)

    @cached_property
    def weights(self) -> Array:
        """Returns the rows' weights in choosing and scoring a threshold.

        They give balanced classes their real frequencies back, as new rows will have them.
        """
        labels, weights = self.validation.labels, self.validation.weights
        if not (self.metric and self.settings.data.balance_classes):
            return weights
        return weights * (np.bincount(labels)[labels] / np.bincount(labels, weights)[labels])

    def decide(self, logits: Array) -> Decisions:
        """Returns each task's temperature, and the rule of the task that the objective is about."""
        validation, decisions = self.validation, []
        targets = deciding(self.pipeline, self.settings, ()).targets
        # A spec's own temperature stands, and so do the logits that a provider's own loss has shaped.
        calibrates = not (self.settings.has("temperature") or self.pipeline.schema.provider)
        for index, part in enumerate(targets.schema.split_targets(validation.labels, validation.weights)):
            target, rows = targets[index], part.weights > 0
            own, labels, weights = logits[rows, part.outputs], part.targets[rows], part.weights[rows]
            if calibrates:
                temperature = fit_temperature(target, own, labels, weights, validation.groups[rows])
                target = replace(target, decision=Decision(temperature))
            if self.metric and index == objective_task(self.settings) and rows.any():
                balanced = self.settings.data.balance_classes  # It needs one label, so no row is left out.
                weights = self.weights if balanced else weights
                decisions.append(target.best_rule(self.metric, own, labels, weights, were_balanced=balanced))
            else:
                decisions.append(target.decision)
        return tuple(decisions) if set(decisions) != {MOST_LIKELY} else ()

    def ranking_temperature(self, decisions: Decisions, task: int = 0) -> float:
        """Returns what divides a task's logits when trials are ranked. It is 1 without `calibrated_loss`."""
        is_calibrated = has_calibrated_loss(self.settings) and self.pipeline.targets[task].has_probabilities
        return decisions[task].temperature if decisions and is_calibrated else 1.0

    def ranking_pipeline(self, decisions: Decisions) -> Pipeline:
        """Returns the pipeline that scores a trial's logits at those temperatures."""

        def calibrated(task: int, target: Target) -> Target:
            return replace(target, decision=Decision(self.ranking_temperature(decisions, task)))

        pipeline = self.pipeline
        return replace(pipeline, targets=pipeline.targets.changed(calibrated)) if decisions else pipeline

    def score(self, logits: Array, decisions: Decisions | None = None) -> Scores:
        """Returns the scores that rank a trial. Those of decisions are at its threshold, if it has one.

        The others are those by which best epochs and ensembles are chosen too.
        """
        if decisions is None:
            decisions = self.decide(logits) if self.metric or has_calibrated_loss(self.settings) else ()
        labels = self.validation.labels
        scores = self.ranking_pipeline(decisions).score(labels, self.validation.weights, logits)
        if not self.metric:
            return scores
        decided = deciding(self.pipeline, self.settings, decisions).targets.score(
            labels, logits, self.weights
        )
        return scores | {
            name: value
            for name, value in decided.items()
            if METRICS[name.rpartition("/")[2]].scores_decisions
        }
