"""Trains a trial's tower again, as one network on all rows, and adds it to the run."""

import logging
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from phoenix.core.candidate import Candidate
from phoenix.core.observer import Observer
from phoenix.core.trial import FINISHED, Trial
from phoenix.executors.executor import Executor
from phoenix.planning import refit as planning
from phoenix.planning.plan import SearchPlan
from phoenix.planning.timing import time_a_tower
from phoenix.runs.decisions import with_spreads
from phoenix.runs.folder import Run
from phoenix.runs.recorder import Recorder
from phoenix.space.limits import ON_A_DEVICE
from phoenix.study.shortening import Shortener
from phoenix.study.supervisor import POLL_SECONDS, Running, Supervisor
from phoenix.system.clock import Clock
from phoenix.training.jobs import Job, Outcome, Progress

logger = logging.getLogger(__name__)

# It says why a trial's network cannot be deployed, or returns None if it can.
WhyOver = Callable[[Trial], str | None]

_LENGTHENING_THAT_OVERFITS = 3
_FEWEST_SECONDS_TO_MERGE_WORKERS = 60  # A new worker takes several seconds to load TensorFlow.


def tower_to_refit(run: Run, why_over: WhyOver) -> Trial | None:
    """Returns the best single tower against which `why_over` has nothing."""
    for trial in run.history.ranked(run.objective):
        if trial.candidate.kind != "ensemble":
            if not (reason := why_over(trial)):
                return run.history.get(trial.id)  # The check may have recorded what it measured.
            logger.warning(f"Trial {trial.id} is not refitted: {reason}.")
    return None


class Refit(Supervisor):
    """Trains one refit to its end, within the clock's limit."""

    def __init__(
        self,
        plan: SearchPlan,
        recorder: Recorder,
        executor: Executor,
        clock: Clock,
        observer: Observer,
        original: Trial,
    ) -> None:
        super().__init__(plan, recorder, executor, clock, observer)
        self._plan, self._original = plan, original
        self._closing_seconds = planning.seconds_after_a_refit(plan, original)

    def run(self, *, may_lengthen: bool) -> Trial | None:
        """Resumes the latest refit if it is an unfinished one of the same trial, or else starts one.

        With `may_lengthen`, a network that would go on learning trains for all of the time. It returns the
        refit, or None if it could not even start. A shorter one never replaces one that is complete.
        """
        trial = self._history.latest_refit
        if not trial or trial.state in FINISHED or trial.candidate.config.repeats != self._original.id:
            candidate = self._candidate(may_lengthen)
            done = self._history.latest_complete_refit
            is_alike = done and done.candidate.config.repeats == self._original.id
            if done and is_alike and done.steps >= (candidate.config.train_steps or 0):
                logger.info(
                    f"Trial {done.id} has already refitted trial {self._original.id}, for no fewer steps."
                )
                return done
            if not self._may_go_on():
                return None
            trial = self._start(candidate)
        steps, rows = trial.candidate.config.train_steps, len(self._plan.data)
        logger.info(
            f"Trial {trial.id} refits trial {self._original.id}: {steps:,} steps on all {rows:,} rows"
        )
        self._interrupted.append(trial.id)
        while self._running or (self._interrupted and self._may_go_on()):
            if self._interrupted and self._executor.has_idle_worker:
                self._submit(self._interrupted.pop())
            self._enforce_limits()
            self._observer.on_update(self._status())
            self._poll(POLL_SECONDS)
        if self._history.get(trial.id).state == "running":
            self._recorder.change(trial.id, state="interrupted", reason="stopped before its first step")
        return self._history.get(trial.id)

    def _may_go_on(self) -> bool:
        return not self._observer.stop_requests() and self._clock.left() > self._closing_seconds

    def _candidate(self, may_lengthen: bool) -> Candidate:
        plan, original = self._plan, self._original
        candidate = planning.refit_of(plan, original)
        if may_lengthen and (steps := self._longer_steps(candidate)):
            candidate = replace(candidate, config=replace(candidate.config, train_steps=steps))
            if steps > _LENGTHENING_THAT_OVERFITS * original.steps:
                candidate = planning.with_flips_if_harmless(plan, candidate, self._history.trials.values())
        return self._with_sources(candidate)

    def _longer_steps(self, candidate: Candidate) -> int | None:
        """Returns the steps of a long refit. Under a limit it is timed, since it may have more cores now."""
        plan, original, clock = self._plan, self._original, self._clock
        if not clock.limit:
            steps = planning.usual_long_steps(plan, original, self._history.latest_complete_refit)
            return max(steps, planning.useful_steps(plan, original))
        if not (planning.would_go_on_learning(plan, original) and self._may_go_on()):
            return None
        if clock.left() > _FEWEST_SECONDS_TO_MERGE_WORKERS and not plan.settings.resources.threads_per_worker:
            self._executor.merge_workers()
        cost = time_a_tower(candidate, self._executor, clock) or planning.cost_of_one_network(plan, original)
        return planning.longest_steps(plan, original, cost, clock.left() - self._closing_seconds)

    def _with_sources(self, candidate: Candidate) -> Candidate:
        """Adds the trial's teachers and warm start, whose first fold serves, unless they have been pruned."""
        theirs = self._original.candidate.config
        if not all(self._history.trials[source].weights for source in theirs.sources):
            logger.warning(
                f"Trial {self._original.id} learned from trials whose weights are gone, so its refit trains "
                "from scratch, and may score worse."
            )
            return candidate
        names = "teachers", "distillation", "donors", "donor_weights", "input_from"
        return replace(candidate, config=replace(candidate.config, **{n: getattr(theirs, n) for n in names}))

    def _start(self, candidate: Candidate) -> Trial:
        seed = np.random.SeedSequence([self._original.seed, len(self._history.refits)]).generate_state(1)[0]
        trial = self._recorder.start(candidate, int(seed), self._executor.threads)
        self._recorder.change(trial.id, **{name: getattr(self._original, name) for name in ON_A_DEVICE})
        return trial

    def _submit(self, trial_id: int) -> None:
        self._recorder.change(trial_id, state="running", reason=None, threads=self._executor.threads)
        trial, clock = self._history.get(trial_id), self._clock
        shortener = Shortener(self._config.training, trial.candidate)
        due = clock.limit and clock.limit - self._closing_seconds
        self._running[trial_id] = Running(clock.elapsed(), shortener, due)
        work = self._assembler.begin(trial, self._recorder.checkpoint(trial))
        self._executor.submit([work]) if isinstance(work, Job) else self._record(work)

    def _seconds_to_train(self, running: Running) -> float:
        """Lets a refit that is a little late use the test's time, since it is of no use unless it ends."""
        return self._clock.left() - running.seconds_to_stop

    def _on_progress(self, progress: Progress) -> None:
        (running := self._running[progress.trial_id]).progress = progress
        if self._clock.limit and not running.interruption:
            self._pause_if_it_overruns(running, progress)

    def _record(self, outcome: Outcome) -> None:
        """Records it with the scores of the trial that it repeats. Its own are of rows that it trained on."""
        running, (outcome, towers) = self._running.pop(outcome.trial_id), self._assembler.end(outcome)
        metrics = self._original.metrics if outcome.weights else {}
        decisions = with_spreads(self._recorder.run, self._original)
        trial = self._store(replace(outcome, logits=None, curve=""), running, metrics, towers, decisions)
        self._end_or_shorten(trial, running, outcome.steps)
        useful = planning.useful_steps(self._plan, self._original)
        if trial.state == "completed" and trial.steps < useful / 2:
            logger.warning(
                f"The time limit left the refit {trial.steps:,} of the {useful:,} steps that it needs, "
                "so it may be worse than its score says. Run `phoenix refit` without a limit."
            )
