"""Watches running trials: stores their checkpoints, and stops, shortens or retries them."""

import abc
import dataclasses
import enum
import logging
import math
from dataclasses import dataclass

from phoenix.core.decision import Decisions
from phoenix.core.metrics import Scores
from phoenix.core.observer import Observer, RunningTrial, Status
from phoenix.core.trial import TrainedTower, Trial
from phoenix.ensembling.assembly import Assembler
from phoenix.executors.executor import Executor
from phoenix.executors.messages import TrialLost
from phoenix.planning.cost import SAVING_SECONDS
from phoenix.planning.plan import SearchPlan
from phoenix.runs.recorder import Recorder
from phoenix.study.retries import Retries
from phoenix.study.shortening import Shortener
from phoenix.system.clock import Clock
from phoenix.training.jobs import Checkpoint, Outcome, Progress

logger = logging.getLogger(__name__)

POLL_SECONDS = 0.1
_GRACE_SECONDS = 3.0  # for a worker to obey an order to stop, beyond its closing validation
_PATIENT_GRACE_SECONDS = 20.0  # where no deadline presses; schedulers commonly wait 30 s


class Interruption(enum.Enum):
    """Says why a trial was ordered to stop."""

    TIME_LIMIT = "cut short by the time limit"
    REQUESTED = "cut short when the search was told to stop"
    POSTPONED = "too slow to finish within the time limit"
    SHORTEN = "paused, to be fitted to the time limit"
    OVERDUE = "passed the time limit for a trial"


@dataclass
class Running:
    """Tracks a trial that a worker has."""

    since: float  # All times here are by the run's clock.
    shortener: Shortener
    due: float | None = None  # A slow trial among quick ones is shortened so as to end by then.
    shares_worker: bool = False  # whether other trials may join it, or it has joined them
    progress: Progress | None = None
    first_report: float = math.inf
    interruption: Interruption | None = None
    kill_at: float = math.inf

    @property
    def seconds_to_stop(self) -> float:
        return self.progress.seconds_to_stop if self.progress else 0.0


class Supervisor(abc.ABC):
    """Holds what a search and a refit have in common. A subclass starts the trials and scores them."""

    def __init__(
        self, plan: SearchPlan, recorder: Recorder, executor: Executor, clock: Clock, observer: Observer
    ) -> None:
        self._config, self._recorder, self._executor = plan.config, recorder, executor
        self._history, self._clock, self._observer = recorder.history, clock, observer
        self._assembler = Assembler(recorder.run, plan.config.schedule, plan.validation, plan.encoder_costs)
        self._retries, self._running = Retries(recorder), dict[int, Running]()
        self._interrupted: list[int] = []  # the trials that go on before any other
        self._best: Trial | None = None
        self._closing_seconds = SAVING_SECONDS  # are kept for what follows the last trial
        self._is_worker_needed_later = bool(plan.test_share)

    @abc.abstractmethod
    def _on_progress(self, progress: Progress) -> None:
        """Takes a running trial's report."""

    @abc.abstractmethod
    def _record(self, outcome: Outcome) -> None:
        """Takes a trial out of the running ones, and records its outcome."""

    def _poll(self, seconds: float) -> None:
        """Deals with the workers' news, after waiting at most `seconds` for the first."""
        for event in self._executor.poll(seconds):
            match event:
                case Progress():
                    self._on_progress(event)
                case Checkpoint():
                    self._recorder.save(event)
                case Outcome():
                    self._record(event)
                case TrialLost():
                    self._on_lost(event)

    def _enforce_limits(self, trial_seconds: float | None = None) -> None:
        """Stops the trials that are out of time or told to stop, and kills those that do not obey."""
        now, requests = self._clock.elapsed(), self._observer.stop_requests()
        overdue_since = now - (trial_seconds or math.inf)
        for trial_id, running in self._running.items():
            if requests:
                self._interrupt(trial_id, Interruption.REQUESTED)
            elif running.since < overdue_since:
                self._interrupt(trial_id, Interruption.OVERDUE)
            elif self._seconds_to_train(running) < 0:
                self._interrupt(trial_id, Interruption.TIME_LIMIT)
            if now > running.kill_at or requests > 1:
                self._executor.kill(trial_id)

    def _interrupt(self, trial_id: int, interruption: Interruption) -> None:
        running = self._running[trial_id]
        if running.interruption is None:
            is_urgent = interruption in (Interruption.TIME_LIMIT, Interruption.OVERDUE)
            grace = _GRACE_SECONDS if is_urgent else _PATIENT_GRACE_SECONDS
            if interruption is Interruption.TIME_LIMIT:  # A long limit can afford more.
                grace = max(grace, (self._clock.limit or 0) / 20)
                # One that is still compiling has nothing to save, but its neighbours may have.
                is_worth_waiting = running.progress or running.shares_worker or self._is_worker_needed_later
                grace = 0 if self._best and not is_worth_waiting else grace
            running.interruption = interruption
            running.kill_at = self._clock.elapsed() + grace + running.seconds_to_stop
            self._executor.stop(trial_id)

    def _pause_if_it_overruns(self, running: Running, progress: Progress) -> None:
        """Stops a trial that would not end in time, so that it can go on with fewer steps."""
        seconds = self._seconds_to_fit(running)
        overruns = progress.step and running.shortener.will_overrun(self._clock.elapsed(), progress, seconds)
        if overruns and seconds > running.seconds_to_stop:  # The pause itself takes that long.
            self._interrupt(progress.trial_id, Interruption.SHORTEN)

    def _seconds_to_train(self, running: Running) -> float:
        """Returns how long the trial can go on before the time limit cuts it short."""
        return self._clock.left() - self._closing_seconds - running.seconds_to_stop

    def _seconds_to_fit(self, running: Running) -> float:
        """Returns the time to which the rest of the trial is shortened, if it needs more."""
        return min(self._seconds_to_train(running), (running.due or math.inf) - self._clock.elapsed())

    def _on_lost(self, lost: TrialLost) -> None:
        if self._observer.stop_requests():  # A scheduler may end the workers before the search.
            self._interrupt(lost.trial_id, Interruption.REQUESTED)
        if self._running[lost.trial_id].interruption:
            self._record(Outcome(lost.trial_id, "interrupted"))
            return
        outcome = self._retries.outcome_of(lost)
        if outcome.state == "interrupted":
            self._interrupted.append(lost.trial_id)
        self._record(outcome)

    def _store(
        self,
        outcome: Outcome,
        running: Running,
        metrics: Scores,
        towers: tuple[TrainedTower, ...],
        decisions: Decisions,
    ) -> Trial:
        """Records an outcome, with the reason if the trial was ordered to stop."""
        if outcome.state == "interrupted" and running.interruption:
            reason = running.interruption.value
            if not outcome.weights:
                reason += f"; {outcome.reason or 'its worker was ended before it could save'}"
            outcome = dataclasses.replace(outcome, reason=reason)
        return self._recorder.finish(outcome, metrics, towers, decisions)

    def _end_or_shorten(self, trial: Trial, running: Running, step: int) -> None:
        """Announces a trial's end, or lets a paused one go on. `step` is 0 if it saved no checkpoint."""
        if running.interruption is not Interruption.SHORTEN or trial.state != "interrupted":
            return self._observer.on_trial_end(trial, self._status())
        self._interrupted.insert(0, trial.id)
        config = running.shortener.shortened(step, self._seconds_to_fit(running))
        if step and config != trial.candidate.config:
            self._recorder.change(trial.id, config=config)
            steps = config.train_steps
            logger.info(f"Trial {trial.id} is shortened to {steps:,} steps, to fit the time limit.")

    def _status(self) -> Status:
        config, clock = self._config, self._clock
        running = [
            RunningTrial(
                trial_id,
                one.progress.step if one.progress else None,
                self._history.get(trial_id).candidate.config.train_steps or config.training.last_step,
                one.progress.loss if one.progress else None,
            )
            for trial_id, one in self._running.items()
        ]
        finished, most = len(self._history.finish_order), config.budget.max_trials
        return Status(clock.elapsed(), clock.limit, config.objective, finished, most, self._best, running)
