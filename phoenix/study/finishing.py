"""Builds the closing ensemble or the closing refit, scores it on the test data, and records its estimate."""

import logging
import time
from functools import partial

from phoenix.core.observer import Observer
from phoenix.core.trial import Trial
from phoenix.core.wiring import schema_for
from phoenix.ensembling.closing import close
from phoenix.executors.executor import Executor
from phoenix.executors.measuring import MeasuringProcess
from phoenix.executors.messages import Predict, Predicted, TrialLost
from phoenix.features.scored_rows import ScoredRows
from phoenix.planning.automatic import ends_in_a_refit
from phoenix.planning.plan import SearchPlan
from phoenix.planning.students import can_be_taught
from phoenix.runs.damage import set_aside_damaged
from phoenix.runs.decisions import deciding
from phoenix.runs.estimates import compute_estimate
from phoenix.runs.model_references import ModelReference
from phoenix.runs.recorder import Recorder
from phoenix.runs.storage import DamagedFile
from phoenix.runs.teachers import best_teacher
from phoenix.study.refit import Refit, tower_to_refit
from phoenix.study.verifying import why_file_is_over
from phoenix.system.clock import Clock

logger = logging.getLogger(__name__)

# The test score may run this far past a time limit, and may take this long without one.
_TEST_OVERTIME_SECONDS, _TEST_SECONDS = 3.0, 600.0
_TEST_TRIES = 3


def finish(
    plan: SearchPlan,
    recorder: Recorder,
    executor: Executor,
    observer: Observer,
    clock: Clock,
    measurer: MeasuringProcess | None,
    *,
    may_lengthen: bool = False,
) -> None:
    """Builds the model that the search ends in, and scores it on the test data, within the clock's limit.

    For a device, that is a refit of the best tower whose int8 file the `measurer` finds within the limits.
    """
    if measurer and ends_in_a_refit(plan.settings):
        _close_with_a_refit(plan, recorder, executor, observer, clock, measurer, may_lengthen=may_lengthen)
    else:
        _close_with_an_ensemble(plan, recorder, executor, observer, clock)
    _record_the_estimate(recorder)


def _record_the_estimate(recorder: Recorder) -> None:
    """Stores the winner's, since a command that lacks a provider's module cannot compute its metric.

    An earlier winner's is dropped, because it did not allow for the trials that have come since.
    """
    if not (best := recorder.run.best_trial()):
        return
    for earlier in [one for one in recorder.history.trials.values() if one.estimate and one.id != best.id]:
        recorder.change(earlier.id, estimate=None)
    if (found := compute_estimate(recorder.run, best)) != best.estimate:
        recorder.change(best.id, estimate=found)


def _close_with_a_refit(
    plan: SearchPlan,
    recorder: Recorder,
    executor: Executor,
    observer: Observer,
    clock: Clock,
    measurer: MeasuringProcess,
    *,
    may_lengthen: bool,
) -> None:
    run, refit = recorder.run, recorder.history.latest_refit
    scored = [trial.scored_at for trial in run.history.trials.values() if trial.objective is not None]
    if scored and not (refit and refit is run.best_trial() and refit.scored_at >= max(scored)):
        if not (original := tower_to_refit(run, partial(why_file_is_over, plan, recorder, measurer))):
            return logger.warning("No trial is within the limits, so none is refitted.")
        teacher = best_teacher(run, original) if can_be_taught(plan.schema, len(plan.data)) else None
        closing = Refit(plan, recorder, executor, clock, observer, original, teacher)
        refit = closing.run(may_lengthen=may_lengthen)
        if not (refit and refit.state == "completed"):
            why = f"failed: {refit.reason}" if refit and refit.state == "failed" else "is unfinished"
            return logger.warning(f"The closing refit {why}. Run the same command again to train it.")
    if refit:
        score_test_data(plan, recorder, executor, observer, clock, refit)


def _close_with_an_ensemble(
    plan: SearchPlan, recorder: Recorder, executor: Executor, observer: Observer, clock: Clock
) -> None:
    config = plan.config
    try:
        if config.closing.most_towers > 1 and not recorder.history.is_closed:
            close(recorder, config.closing, plan.validation, time.monotonic() + clock.left(), config.limits)
        if plan.data.test_rows and (best := recorder.run.best_trial()):
            score_test_data(plan, recorder, executor, observer, clock, best)
    except DamagedFile:
        if not set_aside_damaged(recorder):
            raise
        _close_with_an_ensemble(plan, recorder, executor, observer, clock)


def score_test_data(
    plan: SearchPlan, recorder: Recorder, executor: Executor, observer: Observer, clock: Clock, best: Trial
) -> None:
    """Scores the best model on the test rows. They reach a worker only now, and without their labels."""
    run, data = recorder.run, plan.data
    if not data.test or not best.weights or best.test_metrics is not None:
        return
    deadline = time.monotonic() + min(clock.left() + _TEST_OVERTIME_SECONDS, _TEST_SECONDS)
    model = ModelReference.of(run, best).load_deployed(run)
    schema = schema_for(model.candidates, plan.training_schema)
    inputs = {field.name: data.test_inputs[field.name] for field in schema.inputs}
    request = Predict(model, schema, inputs)
    tries, is_under_way, why = 0, False, "No time was left to score the test data"
    while time.monotonic() < deadline and not observer.stop_requests() and tries < _TEST_TRIES:
        if not is_under_way and executor.has_idle_worker:
            executor.predict(request)
            is_under_way = True
        for event in executor.poll(0.1):
            if isinstance(event, TrialLost):
                tries, is_under_way, why = tries + 1, False, f"In scoring the test data, {event.reason}"
            elif isinstance(event, Predicted):
                pipeline = deciding(data.pipeline, run.settings, best.decisions)
                metrics, name = pipeline.score_rows(data.test, event.values), run.objective.name
                scored = ScoredRows(
                    pipeline, name, *data.test.labelled(), data.test.labelled_logits(event.values)
                )
                own = (
                    None if (value := metrics.get(name)) is None else scored.bounded(value, data.test_groups)
                )
                return recorder.change(best.id, test_metrics=metrics, test_objective=own)
    logger.warning(f"{why}. Run the same command again to score it, without training anything.")
