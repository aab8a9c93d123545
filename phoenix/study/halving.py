"""Implements asynchronous successive halving (Li et al. 2020), in the form that never pauses a trial."""

import bisect
import math
from collections.abc import Collection, Sequence

from phoenix.executors.executor import Executor
from phoenix.runs.history import History
from phoenix.training.jobs import HALVING_FACTOR


class Halving:
    """Lets a trial go on from a rung only if its validation loss is among the best third there."""

    def __init__(self) -> None:
        self._rungs: list[list[float]] = []  # the sorted losses at each rung
        self._reported: dict[int, int] = {}  # how many rungs each trial has reached

    def report(self, trial_id: int, losses: Sequence[float]) -> bool:
        """Takes the losses at all rungs that a trial has reached, and returns whether any is new."""
        known = self._reported.get(trial_id, 0)
        self._rungs += [[] for _ in range(len(losses) - len(self._rungs))]
        for rung, loss in zip(self._rungs[known:], losses[known:], strict=False):
            bisect.insort(rung, loss)
        self._reported[trial_id] = max(known, len(losses))
        return len(losses) > known

    @property
    def thresholds(self) -> tuple[float, ...]:
        """Returns the highest loss with which one more trial would be among the best of each rung."""
        return tuple(
            rung[(len(rung) + 1) // HALVING_FACTOR - 1] if len(rung) + 1 >= HALVING_FACTOR else math.inf
            for rung in self._rungs
        )


class HalvingScheduler:
    """Keeps the running trials told of the current thresholds."""

    def __init__(self, history: History, executor: Executor, given: int) -> None:
        self._history, self._executor, self._given = history, executor, given
        self._halving = Halving()
        for trial in history.trials.values():
            if trial.rungs and self._competes(trial.id):
                self._halving.report(trial.id, trial.rungs)
        self._thresholds = self._halving.thresholds

    def thresholds(self, trial_id: int) -> tuple[float, ...]:
        """Returns a trial's thresholds. The towers that the user gave have none, and train to the end."""
        is_given = trial_id in self._history.first_ids(self._given)
        return self._thresholds if self._competes(trial_id) and not is_given else ()

    def report(self, trial_id: int, losses: Sequence[float], running: Collection[int]) -> None:
        """Takes a trial's losses, and sends the other running trials their new thresholds."""
        if self._competes(trial_id) and self._halving.report(trial_id, losses):
            self._thresholds = self._halving.thresholds
            for other in set(running) - {trial_id}:
                self._executor.set_thresholds(other, self.thresholds(other))

    def _competes(self, trial_id: int) -> bool:
        """An ensemble's losses are no tower's, and a finalist's rungs are at other steps."""
        candidate = self._history.trials[trial_id].candidate
        return candidate.kind != "ensemble" and not candidate.config.promoted_from
