"""Gives the time after the screening to the best candidates, each of which trains again as a long trial."""

import logging
import math
import statistics
from dataclasses import replace

from phoenix.core.candidate import Candidate, TrialConfig
from phoenix.core.trial import Trial
from phoenix.executors.executor import Executor
from phoenix.planning.cost import TrialCost
from phoenix.planning.plan import SearchPlan
from phoenix.planning.refit import with_flips_if_harmless
from phoenix.planning.regularization import strength_for
from phoenix.planning.screening import is_brief, most_final_seconds, most_final_steps
from phoenix.planning.timing import time_a_tower
from phoenix.runs.history import History
from phoenix.system.clock import Clock

logger = logging.getLogger(__name__)

_VALIDATIONS = 8
_MARGIN = 0.97  # A finalist that is late all the same is shortened.
_WORTHWHILE_LENGTHENING = 1.5  # times the steps that a candidate has already had
_SLOWEST_PACE = 2  # times the median. The screening compares equal steps, which a slow tower would not get.
# Threads share a step poorly, so workers are merged only if there are several, and each gets too few epochs.
_FEWEST_WORKERS_TO_MERGE, _FEWEST_EPOCHS, _FEWEST_SECONDS_TO_MERGE = 4, 10, 60


class Finalists:
    """Says when the screening ends, and what trains after it. The journal holds all that it needs."""

    def __init__(self, plan: SearchPlan, history: History, executor: Executor, clock: Clock) -> None:
        self._plan, self._history, self._executor, self._clock = plan, history, executor, clock
        self._epoch = plan.folds.training_rows / plan.config.training.batch_size
        self._most_steps = most_final_steps(plan.folds.training_rows, plan.config.training.batch_size)
        resources = plan.settings.resources
        self._may_merge = not (resources.workers or resources.threads_per_worker or plan.hardware.has_gpu)
        self._starts_at = plan.settings.training.screening_fraction * (clock.limit or math.inf)
        self._speed_up = 1.0  # of merged workers

    def are_due(self, room: float, seconds_a_trial: float) -> bool:
        """Returns whether the screening is over. `room` is the number of trials that may still start."""
        return room <= self._executor.size or self._clock.elapsed() + seconds_a_trial / 2 >= self._starts_at

    def end_screening(self) -> bool:
        """Makes the finalists due at once, and returns whether that is new."""
        was_later, self._starts_at = self._starts_at > 0, 0
        return was_later

    def deadline(self, candidate: Candidate, seconds_a_trial: float) -> float:
        """Returns when a trial that starts now must end. A slow one must not take a finalist's time."""
        if candidate.config.promoted_from or candidate.config.shortened_at or not seconds_a_trial:
            return math.inf  # It is shortened only to fit the time limit.
        return max(self._starts_at, self._clock.elapsed() + _SLOWEST_PACE * seconds_a_trial)

    def need_more_threads(self) -> bool:
        """Returns whether the best candidate would get too few epochs on one worker's threads."""
        left = self._clock.left()
        can_merge = self._may_merge and self._executor.size >= _FEWEST_WORKERS_TO_MERGE
        if not (can_merge and left > _FEWEST_SECONDS_TO_MERGE and (screened := self._screened())):
            return False
        return self._steps(screened[0], left) < _FEWEST_EPOCHS * self._epoch

    def merge_workers(self) -> None:
        """Replaces the idle workers by fewer with more threads, and times what that gains."""
        self._may_merge, best, threads = False, self._screened()[0], self._executor.threads
        self._executor.merge_workers()
        if self._executor.threads > threads:
            logger.info(self._executor.describe())
            if cost := time_a_tower(best.candidate, self._executor, self._clock):
                self._speed_up = _pace(best) / cost.seconds_per_step

    def propose(self, seconds: float) -> Candidate | None:
        """Returns the best candidate that would gain from training for these seconds, if there is one."""
        trials, screened = self._history.trials.values(), self._screened()
        seconds = min(seconds, most_final_seconds(self._plan.settings))
        finalists = (one.candidate for one in trials if one.candidate.config.promoted_from)
        earlier = {one.key: one.config.train_steps for one in finalists}
        slowest = _SLOWEST_PACE * statistics.median(list(map(_pace, screened)) or [0])
        for trial in screened:
            steps = self._steps(trial, seconds)
            if steps < _WORTHWHILE_LENGTHENING * trial.steps or (
                _pace(trial) > slowest and steps < self._most_steps
            ):
                continue
            need = strength_for(self._plan.settings, steps / self._epoch)
            tower = with_flips_if_harmless(self._plan, trial.candidate, screened, need)
            if steps >= _WORTHWHILE_LENGTHENING * (earlier.get(tower.key) or 0):
                logger.info(f"Trial {self._history.next_id} repeats trial {trial.id}, for {steps:,} steps.")
                every = math.ceil(steps / _VALIDATIONS)
                config = TrialConfig(promoted_from=trial.id, train_steps=steps, validate_every=every)
                return replace(tower, parents=(trial.id,), config=config)
        return None

    def _screened(self) -> list[Trial]:
        """Lists the complete screened trials, in the order in which they deserve more time.

        Brief trials rank with much noise, so one of several workers is kept for the first given tower.
        """
        config = self._plan.config
        ranked = self._history.ranked(config.objective)
        ranked = [
            one for one in ranked if one.state == "completed" and not one.candidate.config.promoted_from
        ]
        if config.given and self._executor.size > 1 and is_brief(self._plan.settings.training):
            first = [one for one in ranked if one.candidate.architecture == config.given[0].architecture][:1]
            return first + [one for one in ranked if one not in first]
        return ranked

    def _steps(self, trial: Trial, seconds: float) -> int:
        """Returns the steps that fit in these seconds, at the pace that was measured in the trial."""
        validations = math.ceil(trial.steps / self._plan.config.training.validate_every)
        validating = _VALIDATIONS * trial.seconds.get("evaluate", 0) / validations
        cost = replace(
            TrialCost.measured(trial.seconds, trial.steps), seconds_per_step=_pace(trial) / self._speed_up
        )
        return int(min(_MARGIN * cost.steps_within(seconds - validating), self._most_steps))


def _pace(trial: Trial) -> float:
    """Returns the seconds that a step of the trial took, without validation."""
    return (trial.seconds["train"] + trial.seconds.get("gather", 0)) / trial.steps
