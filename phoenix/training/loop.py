"""Trains some jobs side by side, a chunk of steps at a time."""

import dataclasses
import math
import time
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence

import numpy as np

from phoenix.core.arrays import NamedArrays
from phoenix.core.curves import curve_text
from phoenix.training.fold_model import FoldModel
from phoenix.training.jobs import PHASES, Checkpoint, Job, Outcome, Plan, Progress
from phoenix.training.networks import Networks, Size
from phoenix.training.phases import PhaseTimes

# A monitor gets a report on each running trial between chunks, and returns the ids of the trials to stop.
Monitor = Callable[[list[Progress]], Collection[int]]
Arrivals = Callable[[], Sequence[Job]]  # returns the jobs that have reached the worker since its last call
Entry = tuple[list[FoldModel], Plan]  # a trial's model for each fold, and its own plan

# The clock only decides where chunks end, which changes no result.
_CHUNK_SECONDS = 0.5
# This covers copying a stopped model's state, sending it to the coordinator and writing it to disk.
_SAVED_PARAMETERS_PER_SECOND = 5e6
_RUNGS, _CURVE = "rungs", "curve"  # These name two arrays of a checkpoint.
_MOST_POINTS_HELD = 1000


@dataclasses.dataclass(frozen=True)
class Checkpointing:
    """Says how often running trials hand out a checkpoint, and to whom."""

    seconds: float
    deliver: Callable[[Checkpoint], None]


class _RunningTrial:
    """Holds one trial's model for each fold, and what the loop has recorded about them."""

    def __init__(self, folds: list[FoldModel], plan: Plan, size: Size) -> None:
        self.plan, self.size, self.step = plan, size, max(fold.step for fold in folds)
        self.folds, self.id, saved = folds, folds[0].job.trial_id, folds[0].job.checkpoint or {}
        self._validated = [fold for fold in folds if not fold.guides]
        self.rungs: list[float] = saved.get(_RUNGS, np.zeros(0)).tolist()
        self.curve = [(int(step), loss) for step, loss in saved.get(_CURVE, np.zeros(0)).tolist()]
        self.seconds = dict.fromkeys(PHASES, 0.0)
        self.checkpoint: NamedArrays | None = None  # This is set when the monitor interrupts it.
        self.is_pruned = False

    @property
    def live_folds(self) -> int:
        return sum(not fold.done for fold in self.folds)

    @property
    def loss(self) -> float:
        return float(np.mean([fold.best_loss for fold in self._validated]))

    @property
    def failure(self) -> str | None:
        return next((fold.failure for fold in self.folds if fold.failure), None)

    @property
    def next_validation(self) -> int:
        every = self.plan.validate_every
        return min((self.step // every + 1) * every, self.plan.last_step)

    @property
    def is_between_validations(self) -> bool:
        return bool(self.step % self.plan.validate_every)

    def finish(self) -> None:
        for fold in self.folds:
            fold.done = True

    def extend_curve(self) -> None:
        """Adds a point to the learning curve, whose lowest point gives a refit its steps.

        A fold that has stopped counts with its last loss, since its best would make the curve dip at its end.
        """
        losses = [fold.last_loss for fold in self._validated]
        if math.isfinite(loss := sum(losses) / len(losses)):
            self.curve.append((self.step, loss))
        if len(self.curve) > _MOST_POINTS_HELD:
            del self.curve[1:-1:2]

    def reach_rung(self) -> None:
        """Applies successive halving. The worker does this itself, so that no clock decides the last step."""
        threshold = next(iter(self.folds[0].job.thresholds[len(self.rungs) :]), math.inf)
        self.rungs.append(self.loss)
        if self.loss > threshold:
            self.is_pruned = True
            self.finish()

    def outcome(self) -> Outcome:
        """Returns what came of the trial, once all of its folds are done."""
        folds, steps = self.folds, max(fold.step for fold in self.folds)
        if self.failure:
            return Outcome(self.id, "failed", self.failure, steps, self.size.parameters)
        if not steps:
            return Outcome(self.id, "interrupted", "before its first step")
        row_order = np.argsort(np.concatenate([fold.row_of_logits for fold in folds]), kind="stable")
        return Outcome(
            self.id,
            "interrupted" if self.checkpoint else "stopped" if self.is_pruned else "completed",
            f"behind the best third at step {steps:,}" if self.is_pruned else None,
            steps=steps,
            parameters=self.size.parameters,
            weights={name: np.stack([f.best_weights[name] for f in folds]) for name in folds[0].best_weights},
            logits=np.concatenate([fold.best_logits for fold in folds])[row_order],
            checkpoint=self.checkpoint,
            rungs=tuple(self.rungs),
            curve=curve_text(self.curve),
            flops=self.size.flops,
        )


class TrainingLoop:
    """Trains some trials, each at its own step. All folds of a trial are at the same step."""

    def __init__(self, entries: Iterable[Entry], networks: Networks, phase: PhaseTimes) -> None:
        self._networks, self._phase = networks, phase
        self._trials = list(map(self._running, entries))
        self._charged = dict.fromkeys(PHASES, 0.0)
        self._seconds_per_step: float | None = None
        self._seconds_to_validate: float | None = None
        self._chunks = 0

    def run(
        self,
        monitor: Monitor,
        saving: Checkpointing | None = None,
        newcomers: Callable[[], Iterable[Entry]] = tuple,
    ) -> Iterator[Outcome]:
        """Yields each trial's outcome as soon as it has one. `newcomers` may add trials between chunks."""
        self._charge(dict.fromkeys(self._trials, 1))
        saved_at = time.monotonic()
        while True:
            for entry in newcomers():
                self._trials.append(self._running(entry))
                self._charge({self._trials[-1]: 1})
            if not self._trials:
                return
            if shares := {one: one.live_folds * one.size.relative_cost for one in self._next_to_advance()}:
                self._advance(list(shares))
                if live := self._live_trials():
                    stopped = monitor(list(map(self._progress, live)))
                    self._interrupt([trial for trial in live if trial.id in stopped])
                if saving and time.monotonic() > saved_at + saving.seconds:
                    for trial in (trial for trial in self._live_trials() if trial.step):
                        saving.deliver(Checkpoint(trial.id, trial.step, self._checkpoint(trial)))
                    saved_at = time.monotonic()
                self._charge(shares)
            trials, self._trials = self._trials, self._live_trials()
            for trial in sorted(set(trials) - set(self._trials), key=lambda trial: trial.id):
                with self._phase("save"):
                    self._networks.remove(trial.id)
                    outcome = trial.outcome()
                self._charge({trial: 1})
                yield dataclasses.replace(outcome, seconds=trial.seconds)

    def _running(self, entry: Entry) -> _RunningTrial:
        bag, plan = entry
        return _RunningTrial(bag, plan, self._networks.size(bag[0].job.trial_id))

    def _charge(self, shares: Mapping[_RunningTrial, int]) -> None:
        """Divides the time since the last call among these trials, by their shares."""
        for trial, share in shares.items():
            for name, total in self._phase.seconds.items():
                trial.seconds[name] += (total - self._charged[name]) * share / sum(shares.values())
        self._charged = dict(self._phase.seconds)

    def _live_trials(self) -> list[_RunningTrial]:
        """Finishes the trials that have failed or taken all their steps, and returns those that go on."""
        for trial in self._trials:
            if trial.step >= trial.plan.last_step or trial.failure:
                trial.finish()
        return [trial for trial in self._trials if trial.live_folds]

    def _next_to_advance(self) -> list[_RunningTrial]:
        """Lets a newcomer wait for the others' next validation, so that all are then validated together."""
        live = self._live_trials()
        return [trial for trial in live if trial.is_between_validations] or live

    def _advance(self, trials: list[_RunningTrial]) -> None:
        """Trains for one chunk, which ends at each trial's next validation at the latest."""
        networks, per_sync = self._networks, self._networks.steps_per_sync
        affordable = int(_CHUNK_SECONDS / self._seconds_per_step) if self._seconds_per_step else 1
        # The count is rounded to whole syncs, because fewer steps would take just as long.
        most = max(min(affordable, networks.steps_per_call) // per_sync, 1) * per_sync
        steps = {trial.id: range(trial.step, trial.next_validation)[:most] for trial in trials}
        start = time.perf_counter()
        networks.train(steps)
        trained, count = time.perf_counter(), max(map(len, steps.values()))
        self._seconds_per_step = (trained - start) / (math.ceil(count / per_sync) * per_sync)
        self._chunks += 1
        due = [trial for trial in trials if steps[trial.id].stop == trial.next_validation]
        for trial in trials:
            trial.step = steps[trial.id].stop
        if due:
            self._validate([trial for trial in due if trial.live_folds])
            self._seconds_to_validate = time.perf_counter() - trained
            for trial in self._live_trials():
                if trial in due and trial.step in trial.plan.rungs:
                    trial.reach_rung()

    def _validate(self, trials: list[_RunningTrial]) -> None:
        self._networks.validate({trial.id for trial in trials})
        for trial in trials:
            trial.extend_curve()

    def _progress(self, trial: _RunningTrial) -> Progress:
        """Reports a trial's loss and pace, and how long it would take to stop it with all the others."""
        # A first call of one step is mostly overhead, and would overstate the pace.
        pace = self._seconds_per_step if self._chunks > 1 or trial.step > 1 else None
        validation = self._seconds_to_validate
        if validation is None:  # A forward pass costs up to half a step.
            rows = max(len(fold.validation_rows) for fold in trial.folds)
            validation = (pace or 0) * rows / trial.plan.batch_size / 2
        parameters = sum(one.size.parameters * len(one.folds) for one in self._trials)
        last_steps = (pace or 0) * self._networks.steps_per_sync
        to_stop = validation + last_steps + parameters / _SAVED_PARAMETERS_PER_SECOND
        if pace is not None:
            pace += validation / trial.plan.validate_every
        loss = trial.loss if math.isfinite(trial.loss) else None
        return Progress(trial.id, trial.step, loss, pace, to_stop, validation, tuple(trial.rungs))

    def _checkpoint(self, trial: _RunningTrial) -> NamedArrays:
        with self._phase("save"):
            tensors = self._networks.states(trial.id)
        arrays: NamedArrays = {}
        for fold in trial.folds:
            arrays |= fold.checkpoint(tensors.get(fold, {}))
        return arrays | {_RUNGS: np.array(trial.rungs), _CURVE: np.array(trial.curve)}

    def _interrupt(self, trials: list[_RunningTrial]) -> None:
        # The checkpoint comes before the last validation, which an uninterrupted trial would not have had.
        for trial in trials:
            trial.checkpoint = self._checkpoint(trial) if trial.step else None
        if unvalidated := [trial for trial in trials if trial.is_between_validations]:
            self._validate(unvalidated)
        for trial in trials:
            trial.finish()
