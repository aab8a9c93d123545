"""Keeps the workers busy within the budget, and checks every result in one place before it is recorded."""

import dataclasses
import math

import numpy as np

from phoenix.core.decision import Decisions
from phoenix.core.observer import Observer, StopReason
from phoenix.core.trial import FINISHED, Trial
from phoenix.executors.executor import Executor
from phoenix.planning.automatic import ends_in_a_refit
from phoenix.planning.cost import SAVING_SECONDS, selection_seconds, testing_seconds
from phoenix.planning.pacing import Pacing
from phoenix.planning.plan import SearchPlan
from phoenix.planning.refit import seconds_for_a_short_refit
from phoenix.planning.trial_sizes import TrialSizes
from phoenix.runs.damage import set_aside_damaged
from phoenix.runs.recorder import Recorder
from phoenix.study.finalists import Finalists
from phoenix.study.halving import HalvingScheduler
from phoenix.study.shortening import Shortener
from phoenix.study.supervisor import POLL_SECONDS, Interruption, Running, Supervisor
from phoenix.study.trial_queue import TrialQueue
from phoenix.system.clock import Clock
from phoenix.system.collector import collector_paused
from phoenix.system.loading import load_scipy
from phoenix.training.jobs import Job, Outcome, Progress

_MOST_IDLE_SECONDS = 2.0  # left unused at the end, when no new trial could get as far as its first step
_FIRST_STEPS_SECONDS = 2.0
_HEARTBEAT_SECONDS = 5.0  # the most of the time limit that a kill can give back


class Study(Supervisor):
    """Asks for trials, has the workers train them, and records their results, until the budget is spent."""

    def __init__(
        self,
        plan: SearchPlan,
        recorder: Recorder,
        executor: Executor,
        clock: Clock,
        observer: Observer,
        sizes: TrialSizes | None = None,
        *,
        pacing: Pacing | None = None,
        may_shorten: bool = False,
    ) -> None:
        """`may_shorten` lets a trial take fewer steps, if no model would be complete otherwise."""
        super().__init__(plan, recorder, executor, clock, observer)
        config, self._plan, self._validation = plan.config, plan, plan.validation
        self._test_share, self._may_shorten, self._sizes = plan.test_share, may_shorten, sizes
        self._finishing_seconds = SAVING_SECONDS  # for the closing ensemble and the test score
        self._is_worker_needed_later |= ends_in_a_refit(plan.settings)
        with collector_paused():
            self._queue = TrialQueue(plan, recorder, clock, sizes, pacing, self._seconds_for_trials)
        self._interrupted = self._queue.interrupted
        self._halving = HalvingScheduler(self._history, executor, len(config.given))
        is_screened = plan.settings.training.screening_fraction and clock.limit
        self._finalists = Finalists(plan, self._history, executor, clock) if is_screened else None
        self._prune_and_rank()

    def run(self) -> StopReason:
        """Runs trials until the budget is spent or the user asks to stop, and returns which it was."""
        reason = None
        while not reason or self._running:
            finished = len(self._history.finish_order)
            reason = reason or self._stop_reason()
            if not (reason or self._waits_to_merge_workers()):
                reason = self._dispatch()
            if self._running:
                load_scipy()
            pause = POLL_SECONDS if len(self._history.finish_order) == finished else 0
            self._enforce_limits(self._config.budget.trial_seconds)
            self._observer.on_update(self._status())
            if self._running or not reason:
                self._poll(pause)
            if self._clock.elapsed() > self._history.elapsed + _HEARTBEAT_SECONDS:
                self._recorder.mark_time()
        reason = StopReason.REQUESTED if self._observer.stop_requests() else reason
        # A spent limit is recorded as spent, so that the same command does not start again for a second.
        self._recorder.mark_time(at_least=(self._clock.limit or 0) if reason is StopReason.TIME_LIMIT else 0)
        return reason

    def _stop_reason(self) -> StopReason | None:
        if self._observer.stop_requests():
            return StopReason.REQUESTED
        if self._trials_left() <= 0:
            return StopReason.ALL_TRAINED if self._config.is_replay else StopReason.MAX_TRIALS
        if not self._running and not self._has_time_for_a_trial():
            return StopReason.TIME_LIMIT
        return None

    def _seconds_for_trials(self) -> float:
        return self._clock.left() - self._closing_seconds

    def _trials_left(self) -> float:
        return (self._config.budget.max_trials or math.inf) - len(self._history.finish_order)

    def _has_time_for_a_trial(self) -> bool:
        startup = min(self._queue.recent_costs.startup_seconds, _MOST_IDLE_SECONDS)
        return self._clock.left() > self._closing_seconds + startup

    def _has_time_to_join(self) -> bool:
        """Returns whether the running trials could still be saved if a new neighbour had to compile."""
        to_stop = max((running.seconds_to_stop for running in self._running.values()), default=0)
        needed = self._queue.recent_costs.longest_startup_seconds + to_stop
        return self._clock.left() > self._closing_seconds + needed

    def _dispatch(self) -> StopReason | None:
        """Fills idle workers and free places. Returns a reason to stop if nothing is left to train."""
        executor, queue = self._executor, self._queue
        while (room := self._trials_left() - len(self._running)) > 0:
            if executor.has_idle_worker and self._has_time_for_a_trial():
                trials = self._start_finalist() or queue.start_next(executor.threads, self._running, room)
            elif executor.has_free_place and self._has_time_to_join():
                trials = queue.start_beside_others(executor.threads, self._running)
            else:
                break
            if not (trials or self._running) and self._finalists and self._finalists.end_screening():
                return None  # No candidate is left to screen.
            if not trials:
                used_up = StopReason.SPACE_USED_UP if self._config.strategy else StopReason.ALL_TRAINED
                return None if self._running else used_up
            now, training, places = self._clock.elapsed(), self._config.training, queue.places(trials[0])
            for trial in trials:
                shortener = Shortener(training, trial.candidate)
                self._running[trial.id] = Running(now, shortener, self._due(trial), shares_worker=places > 1)
            works = [self._assembler.begin(trial, self._recorder.checkpoint(trial)) for trial in trials]
            if jobs := [work for work in works if isinstance(work, Job)]:
                executor.submit([self._with_thresholds(job) for job in jobs], places)
            for outcome in (work for work in works if isinstance(work, Outcome)):
                self._record(outcome)
            if not jobs:
                break  # Ensembles that need no training must not keep the workers waiting.
        return None

    def _due_finalists(self) -> Finalists | None:
        """Returns the finalists, once the screening is over and no interrupted trial comes before them."""
        if not self._finalists or self._interrupted:
            return None
        room = self._trials_left() - len(self._running)
        is_over = self._finalists.are_due(room, self._queue.recent_costs.median_seconds)
        return self._finalists if is_over else None

    def _waits_to_merge_workers(self) -> bool:
        """Merges the workers if the finalists need that, or returns True while some are still busy."""
        if not ((finalists := self._due_finalists()) and finalists.need_more_threads()):
            return False
        if not self._running:
            finalists.merge_workers()
        return True

    def _start_finalist(self) -> list[Trial]:
        finalists = self._due_finalists()
        candidate = finalists and finalists.propose(self._seconds_for_trials())
        return [self._queue.start_finalist(candidate, self._executor.threads)] if candidate else []

    def _due(self, trial: Trial) -> float | None:
        """Returns when a slow trial that starts now should end. One that was shortened has no such time."""
        candidate, clock = trial.candidate, self._clock
        if self._finalists:
            return self._finalists.deadline(candidate, self._queue.recent_costs.median_seconds)
        if not (self._sizes and clock.limit and self._sizes.is_slow(candidate)):
            return None
        return (
            math.inf
            if candidate.config.shortened_at
            else clock.elapsed() + self._sizes.seconds_for(candidate, clock.left())
        )

    def _with_thresholds(self, job: Job) -> Job:
        thresholds = list(self._halving.thresholds(job.trial_id))
        is_unstacked = self._retries.is_last_try(job.trial_id)
        return dataclasses.replace(job, thresholds=thresholds, is_unstacked=is_unstacked)

    def _on_progress(self, progress: Progress) -> None:
        """Takes a running trial's report, and shortens or postpones it if it would not end in time."""
        running, now = self._running[progress.trial_id], self._clock.elapsed()
        self._halving.report(progress.trial_id, progress.rungs, self._running)
        running.progress, running.first_report = progress, min(running.first_report, now)
        self._finishing_seconds = max(self._finishing_seconds, self._seconds_after_the_last_trial(progress))
        self._closing_seconds = self._finishing_seconds + self._refit_seconds
        if running.interruption or self._config.is_replay or not self._clock.limit:
            return
        if self._may_shorten and (running.due or not self._queue.recent_costs):  # or no trial is complete yet
            self._pause_if_it_overruns(running, progress)
        elif now <= running.first_report + _FIRST_STEPS_SECONDS and self._queue.postponer.should_postpone(
            progress,
            now - running.since,
            self._clock.left(),
            self._history.trials[progress.trial_id].candidate.config.train_steps,
        ):
            self._interrupt(progress.trial_id, Interruption.POSTPONED)

    def _seconds_after_the_last_trial(self, progress: Progress) -> float:
        """Returns the time to reserve for the closing ensemble and the test score."""
        closing, pool = self._config.closing, self._with_weights + len(self._running)
        towers = max(min(pool, closing.most_towers), len(self._best.towers) if self._best else 1)
        selecting = testing = 0.0
        if min(pool, closing.most_towers) > 1:
            logits = len(self._validation.rows) * self._validation.schema.targets[0].outputs
            selecting = selection_seconds(min(pool, closing.pool_size), logits)
        if self._test_share:
            folds = self._recorder.run.settings.training.folds
            testing = testing_seconds(towers, folds, self._test_share * progress.seconds_to_validate)
        return min(selecting + max(testing, SAVING_SECONDS), (self._clock.limit or 0) / 3)

    def _record(self, outcome: Outcome) -> None:
        """Scores and records an outcome. A trial without a finite objective is recorded as failed."""
        running, objective = self._running.pop(outcome.trial_id), self._config.objective.name
        (outcome, towers), failure, metrics = self._assembler.end(outcome), None, {}
        decisions: Decisions = ()
        if running.interruption is Interruption.OVERDUE and outcome.state != "failed":
            failure = f"{Interruption.OVERDUE.value}, {self._config.budget.trial_seconds:g} s"
        elif outcome.logits is not None:
            if np.isfinite(outcome.logits).all():
                decisions = self._validation.decider.decide(outcome.logits)
                metrics = self._validation.score(outcome.logits, decisions)
            failure = f"its {objective} is not a finite number" if metrics.get(objective) is None else None
        if failure:
            outcome, metrics, towers, decisions = outcome.failed(failure), {}, (), ()
        self._halving.report(outcome.trial_id, outcome.rungs, self._running)
        trial = self._store(outcome, running, metrics, towers, decisions)
        if trial.state in FINISHED:
            self._queue.tell(trial)
        elif running.interruption is Interruption.POSTPONED:
            self._queue.postponed.append(trial.id)
        if trial.state == "failed" and trial.candidate.config.sources:  # A source may be damaged.
            set_aside_damaged(self._recorder)
        self._prune_and_rank()
        self._end_or_shorten(trial, running, outcome.steps)

    def _prune_and_rank(self) -> None:
        self._recorder.prune(self._queue.needed())
        ranked = self._history.ranked_with_weights(self._config.objective)
        self._best, self._with_weights = next(iter(ranked), None), len(ranked)
        needed = seconds_for_a_short_refit(self._plan, self._best) if self._best else 0
        self._refit_seconds = min(needed, (self._clock.limit or 0) / 2)
        self._closing_seconds = self._finishing_seconds + self._refit_seconds
