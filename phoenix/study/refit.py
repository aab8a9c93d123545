"""Trains a trial's tower again, as one network on all rows, and adds it to the run."""

import logging
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from phoenix.core.candidate import Candidate
from phoenix.core.observer import Observer
from phoenix.core.trial import CLOSING, FINISHED, Trial
from phoenix.executors.executor import Executor
from phoenix.planning import refit as planning
from phoenix.planning.plan import SearchPlan
from phoenix.planning.timing import time_a_tower
from phoenix.runs.decisions import with_spreads
from phoenix.runs.folder import Run
from phoenix.runs.recorder import Recorder
from phoenix.runs.teachers import stand_in_for, teacher_of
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
    """Trains one refit to its end, within the clock's limit. Only a table's may be given a teacher."""

    def __init__(
        self,
        plan: SearchPlan,
        recorder: Recorder,
        executor: Executor,
        clock: Clock,
        observer: Observer,
        original: Trial,
        teacher: Trial | None,
    ) -> None:
        super().__init__(plan, recorder, executor, clock, observer)
        self._plan, self._original, self._teacher = plan, original, teacher
        self._closing_seconds = planning.seconds_after_a_refit(plan, original)

    def run(self, *, may_lengthen: bool) -> Trial | None:
        """Resumes the latest refit if it is an unfinished one of the same trial, or else starts one.

        With `may_lengthen`, a network that would go on learning trains for all of the time. It returns the
        refit, or None if it could not even start. A shorter one never replaces one that is complete.
        """
        trial, taught = self._history.latest_refit, self._taught_candidate()
        if not (trial and self._can_resume(trial, taught)):
            candidate = taught or self._candidate(may_lengthen)
            if (done := self._history.latest_complete_refit) and self._is_as_good(done, candidate):
                logger.info(
                    f"Trial {done.id} has already refitted trial {self._original.id}, for no fewer steps."
                )
                return done
            if not self._may_go_on():
                return None
            if self._teacher and not taught:
                logger.info(f"The time is too short for the refit to learn from trial {self._teacher.id}.")
            trial = self._start(candidate)
        logger.info(f"Trial {trial.id} refits trial {self._original.id}: {self._describe(trial.candidate)}")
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

    def _can_resume(self, refit: Trial, taught: Candidate | None) -> bool:
        config = refit.candidate.config
        if refit.state in FINISHED or config.repeats != self._original.id:
            return False
        trains_as_its_trial = config.teachers in ((), self._original.candidate.config.teachers)
        return self._has_this_teacher(refit) or (trains_as_its_trial and not taught)

    def _has_this_teacher(self, refit: Trial) -> bool:
        teacher = teacher_of(self._recorder.run, refit)
        return bool(teacher and self._teacher and teacher.id == self._teacher.id)

    def _is_as_good(self, done: Trial, candidate: Candidate) -> bool:
        """Returns whether a complete refit makes it pointless to train the candidate."""
        own, wanted = done.candidate.config, candidate.config
        if own.repeats != self._original.id:
            return False
        is_as_long = (own.train_steps or 0) >= (wanted.train_steps or 0)
        if self._has_this_teacher(done):
            return is_as_long or not wanted.teachers
        # The closing ensemble keeps its id when it is chosen again.
        return is_as_long and own.teachers == wanted.teachers and CLOSING not in own.teachers

    def _describe(self, refit: Candidate) -> str:
        config = refit.config
        text = f"{config.train_steps:,} steps on all {len(self._plan.data):,} rows"
        text += f" and {config.synthetic_rows:,} synthetic ones" * bool(config.synthetic_rows)
        return text + f", taught by trial {', '.join(map(str, config.teachers))}" * bool(config.teachers)

    def _taught_candidate(self) -> Candidate | None:
        if not self._teacher:
            return None
        networks, seconds = self._recorder.run.bag_size, self._clock.left() - self._closing_seconds
        return planning.taught_refit_of(self._plan, self._original, self._teacher, networks, seconds)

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
        """Adds the trial's teachers and warm start, unless they have been pruned."""
        theirs = self._original.candidate.config
        if not all(self._history.trials[source].weights for source in theirs.sources):
            logger.warning(
                f"Trial {self._original.id} learned from trials whose weights are gone, so its refit trains "
                "from scratch, and may score worse."
            )
            return candidate
        names = "teachers", "distillation", "synthetic_rows", "donors", "donor_weights", "input_from"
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
        run = self._recorder.run
        decisions = with_spreads(run, stand_in_for(run, self._history.get(outcome.trial_id)))
        trial = self._store(replace(outcome, logits=None, curve=""), running, metrics, towers, decisions)
        self._end_or_shorten(trial, running, outcome.steps)
        config, useful = trial.candidate.config, planning.useful_steps(self._plan, self._original)
        useful = max([useful, *config.shortened_from]) if config.synthetic_rows else useful
        if trial.state == "completed" and trial.steps < useful / 2:
            logger.warning(
                f"The time limit left the refit {trial.steps:,} of the {useful:,} steps that it needs, "
                "so it may be worse than its score says. Run `phoenix refit` without a limit."
            )
