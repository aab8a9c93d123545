"""Plans a refit, which trains one trial's tower again, as a single network on all rows.

No row is left to stop it early, so its steps are fixed beforehand, from the trial's learning curve. On a
table it is a student of the run's best model, and its steps follow from its real and synthetic rows.
"""

import math
import statistics
from collections.abc import Iterable
from dataclasses import replace

from phoenix.core.candidate import Candidate, TrialConfig
from phoenix.core.curves import curve_points
from phoenix.core.hyperparameters import number
from phoenix.core.trial import Trial
from phoenix.planning import students
from phoenix.planning.automatic import ends_in_a_long_refit, ends_in_a_refit
from phoenix.planning.cost import SAVING_SECONDS, TrialCost, testing_seconds
from phoenix.planning.plan import SearchPlan
from phoenix.planning.time_limit import affordable_steps
from phoenix.system.clock import Clock
from phoenix.training.jobs import Plan

_SHARE_FOR_A_LONG_REFIT, _MOST_EPOCHS = 0.3, 200
_USUAL_LENGTHENING = 7  # times a trial's steps, which is about what that share gives in ten minutes
_CLEAR_LOSS_RATIO = 1.1
_CHECKS = 4  # of whether it has diverged
# These are added to a short refit's estimate. A lone network gains nothing from its neighbours in a stack.
_MARGIN, _SECONDS_TO_START = 2, 5
_SHARE_FOR_A_TAUGHT_REFIT = 0.15  # of a search's time limit, at most
_MOST_SECONDS_OF_A_STUDENT = 60  # on a typical core, unless the trial's own epochs take longer
_SECONDS_TO_COMPILE, _SLOWDOWN_WHEN_COMPILED = 2.5, 1.5  # for a dense tower, if it trains through Keras
_SECONDS_TO_TRACE_A_TOWER = 0.15
_SHARE_OF_THE_TIME_LEFT = 0.8
_FEWEST_TIMES_AS_LONG = 2  # A student with less than this times an untaught refit's rows is no better.


def gains_from_long_training(plan: SearchPlan) -> bool:
    """Returns whether the data is of a kind whose trials a time limit keeps far too short."""
    schema = plan.schema
    return not (schema.joins_inputs or schema.main_input.family == "table" or schema.has_word_embeddings)


def clock_of_the_trials(plan: SearchPlan, clock: Clock) -> Clock:
    """Returns the clock with the limit by which the searched trials end, if a long refit follows them."""
    if clock.limit and ends_in_a_long_refit(plan.settings, plan.schema):
        return replace(clock, limit=(1 - _SHARE_FOR_A_LONG_REFIT) * clock.limit)
    return clock


def seconds_for_a_short_refit(plan: SearchPlan, trial: Trial) -> float:
    """Returns the time that a search must leave to refit this trial, unless it has set a share aside."""
    if not ends_in_a_refit(plan.settings) or gains_from_long_training(plan):
        return 0
    cost = cost_of_one_network(plan, trial)
    untaught = (
        _SECONDS_TO_START + cost.startup_seconds + _MARGIN * useful_steps(plan, trial) * cost.seconds_per_step
    )
    folds, share = plan.settings.training.folds, _SHARE_FOR_A_TAUGHT_REFIT * (plan.config.budget.seconds or 0)
    if folds == 1 or not students.can_be_taught(plan.schema, len(plan.data)):
        return untaught
    usual = _TaughtRefit(plan, trial, trial, folds)
    return max(untaught, min(_SECONDS_TO_START + usual.seconds / _SHARE_OF_THE_TIME_LEFT, share))


def cost_of_one_network(plan: SearchPlan, trial: Trial) -> TrialCost:
    """Returns the trial's measured cost for one of its folds. A GPU takes as long for one as for all."""
    cost = TrialCost.measured(trial.seconds, trial.steps)
    in_turn = 1 if plan.hardware.has_gpu else plan.settings.training.folds
    return replace(cost, seconds_per_step=cost.seconds_per_step / in_turn)


def seconds_after_a_refit(plan: SearchPlan, trial: Trial) -> float:
    """Estimates the time to save the refit and score the test rows. Predicting costs up to half a step."""
    batches = plan.data.test_rows / _training(plan, trial).batch_size
    predicting = batches * cost_of_one_network(plan, trial).seconds_per_step / 2
    return SAVING_SECONDS + (testing_seconds(1, 1, predicting) if batches else 0)


def refit_of(plan: SearchPlan, trial: Trial) -> Candidate:
    """Returns the candidate that repeats a trial on all rows, without teachers or a warm start."""
    steps, own = useful_steps(plan, trial), trial.candidate
    config = TrialConfig(
        repeats=trial.id,
        train_steps=steps,
        batch_size=own.config.batch_size,
        validate_every=max(_training(plan, trial).validate_every, math.ceil(steps / _CHECKS)),
    )
    return Candidate(own.architecture, own.hparams, (trial.id,), "refit", config)


def taught_refit_of(
    plan: SearchPlan, trial: Trial, teacher: Trial, networks: int, seconds: float
) -> Candidate | None:
    """Returns the candidate that learns from `networks` folds of the teacher, or None for lack of time."""
    usual = _TaughtRefit(plan, trial, teacher, networks)
    share = min(usual.share_within(_SHARE_OF_THE_TIME_LEFT * seconds), 1)
    steps, synthetic_rows = round(share * usual.steps), round(share * usual.synthetic_rows)
    if steps < min(_FEWEST_TIMES_AS_LONG * usual.fewest_steps, usual.steps):
        return None
    config = TrialConfig(
        repeats=trial.id,
        teachers=(teacher.id,),
        distillation=students.usual_distillation(len(plan.data), synthetic_rows),
        synthetic_rows=synthetic_rows,
        train_steps=steps,
        batch_size=usual.batch_size,
    )
    return students.as_student(refit_of(plan, trial), config)


class _TaughtRefit:
    """Holds the size of a taught refit that has no time limit, and estimates its time."""

    def __init__(self, plan: SearchPlan, trial: Trial, teacher: Trial, networks: int) -> None:
        own, rows = _training(plan, trial), len(plan.data)
        self.batch_size = students.student_batch_size(own.batch_size)
        self.fewest_steps = math.ceil(useful_steps(plan, trial) * own.batch_size / self.batch_size)
        synthetic_rows = students.usual_synthetic_rows(plan.schema, rows, folds=1)
        steps = max(students.student_steps(rows + synthetic_rows, self.batch_size), own.steps)
        # To label a row takes as long as this many steps. A step takes twice the time for each FLOP.
        self._steps_a_row = networks * _flops(teacher) / _flops(trial) / 2 / self.batch_size
        # No clock has a part in this bound, so that a seed repeats.
        typical = TrialCost.from_flops(_flops(trial), self.batch_size, folds=1)
        work = steps + synthetic_rows * self._steps_a_row
        share = min(typical.steps_within(_MOST_SECONDS_OF_A_STUDENT) / work, 1)
        self.steps = max(round(share * steps), self.fewest_steps)
        self.synthetic_rows = round(share * synthetic_rows)

        measured = cost_of_one_network(plan, trial)
        if not plan.needs_own_program(trial.candidate):  # A student is compiled, and is slower than that.
            measured = TrialCost(_SLOWDOWN_WHEN_COMPILED * measured.seconds_per_step, _SECONDS_TO_COMPILE)
        self._pace = measured.seconds_per_step * self.batch_size / own.batch_size or typical.seconds_per_step
        tracing = _SECONDS_TO_TRACE_A_TOWER * networks * len(teacher.towers)
        self._fixed_seconds = measured.startup_seconds + tracing + rows * self._steps_a_row * self._pace

    @property
    def seconds(self) -> float:
        return self._fixed_seconds + (self.steps + self.synthetic_rows * self._steps_a_row) * self._pace

    def share_within(self, seconds: float) -> float:
        """Returns the share of its steps and synthetic rows for which this time is enough."""
        return (seconds - self._fixed_seconds) / (self.seconds - self._fixed_seconds)


def useful_steps(plan: SearchPlan, trial: Trial) -> int:
    """Returns the steps of as many epochs as the trial's folds took to reach their lowest loss.

    The learning rate decays in full over these. Making up for that decay with more steps overfits tables.
    """
    more_rows = len(plan.data) / plan.folds.training_rows
    return max(round(more_rows * _best_step(_training(plan, trial), trial)), 1)


def would_go_on_learning(plan: SearchPlan, trial: Trial) -> bool:
    """Returns whether more steps than the trial's own are likely to help, rather than to overfit."""
    return gains_from_long_training(plan) and _best_step(_training(plan, trial), trial) > trial.steps / 2


def longest_steps(plan: SearchPlan, trial: Trial, cost: TrialCost, seconds: float) -> int:
    """Returns as many steps as fit the time, up to a number of epochs beyond which little is gained."""
    return min(affordable_steps(cost, seconds, None, trials=1), _most_steps(plan, trial))


def usual_long_steps(plan: SearchPlan, trial: Trial, earlier: Trial | None) -> int:
    """Returns the steps of a device's refit without a time limit, after trials that only ranked."""
    if not (ends_in_a_refit(plan.settings) and would_go_on_learning(plan, trial)):
        return 0
    if earlier:  # This one takes its place as the run's best model.
        return earlier.steps
    is_long = ends_in_a_long_refit(plan.settings, plan.schema)
    return min(_USUAL_LENGTHENING * trial.steps, _most_steps(plan, trial)) if is_long else 0


def with_flips_if_harmless(
    plan: SearchPlan, refit: Candidate, trials: Iterable[Trial], need: float = 1
) -> Candidate:
    """Decides whether a long refit mirrors its images, from the trials that differ only by that.

    A brief trial does not overfit, so it cannot gain from flips, and wins with or without them by chance.
    The less `need` the long training has of regularisation, from 1 down to 0, the less harm is accepted.
    """
    scored = {one.candidate.key: one for one in trials if one.state == "completed"}
    pairs = [
        (one, twin)
        for one in scored.values()
        if number(one.candidate.hparams, "flip") and (twin := scored.get(_with_flip(one.candidate, 0.0).key))
    ]
    if not (pairs and (untrained := plan.baseline.get("log_loss"))):
        return refit
    flipped, plain = zip(*pairs, strict=True)
    with_flips, without = (
        statistics.mean(one.metrics.get("log_loss") or math.inf for one in some) for some in (flipped, plain)
    )
    if _CLEAR_LOSS_RATIO * without > untrained:  # They have learned too little to show any harm.
        return refit
    is_harmless = with_flips <= _CLEAR_LOSS_RATIO**need * without
    return _with_flip(refit, number(flipped[0].candidate.hparams, "flip") if is_harmless else 0.0)


def _with_flip(candidate: Candidate, chance: float) -> Candidate:
    return replace(candidate, hparams={**candidate.hparams, "flip": chance})


def _flops(trial: Trial) -> int:
    """Returns the FLOPs of one fold for one row, which early formats did not record."""
    return trial.flops or 2 * (trial.parameters or 1)


def _most_steps(plan: SearchPlan, trial: Trial) -> int:
    most = round(_MOST_EPOCHS * len(plan.data) / _training(plan, trial).batch_size)
    return max(most, useful_steps(plan, trial))


def _training(plan: SearchPlan, trial: Trial) -> Plan:
    candidate = trial.candidate
    return plan.config.training.for_config(candidate.config).for_depth(len(candidate.architecture))


def _best_step(training: Plan, trial: Trial) -> int:
    """Returns the step with the lowest validation loss. Runs before format 3 have no curves."""
    if points := curve_points(trial.curve):
        lowest = min(loss for _, loss in points)
        return next(step for step, loss in points if loss == lowest)
    ran_out_of_patience = trial.state == "completed" and trial.steps < training.last_step
    waited = training.patience * training.validate_every if ran_out_of_patience else 0
    return max(trial.steps - waited, min(training.validate_every, trial.steps))
