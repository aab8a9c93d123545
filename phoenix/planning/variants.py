"""Decides how many variants of a tower to try, now that a worker has compiled it.

Variants differ only in hyperparameters that need no new compilation. Compiling costs as much as many small
trials, so a tower gets variants until they have trained for several times as long. Under a time limit both
times are measured. Without one no decision may read a clock, so they are estimated, and the first trials are
all spent on new towers. A dense tower needs no program of its own, and so gets no variants.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass

from phoenix.core.architecture import Architecture
from phoenix.core.candidate import Candidate, program_of
from phoenix.core.trial import Trial
from phoenix.planning.cost import TrialCost
from phoenix.training.jobs import Plan

_TRAINING_OVER_COMPILING = 4
_MOST_VARIANTS = 32
_TRIALS_FOR_EACH_VARIANT = 8  # without a time limit


@dataclass
class _Program:
    """Counts the trials that share one compiled program, and their seconds."""

    trials: int = 0
    running: int = 0
    compiling: float = 0
    training: float = 0


class VariantBudget:
    """Tracks which compiled towers deserve more variants."""

    def __init__(
        self, training: Plan, folds: int, needs_own_program: Callable[[Candidate], bool], *, is_timed: bool
    ) -> None:
        self._needs_own_program = needs_own_program
        self._training, self._folds, self._is_timed = training, folds, is_timed
        self._programs: defaultdict[Hashable, _Program] = defaultdict(_Program)
        self._trials = 0
        self._uncounted: defaultdict[Architecture, list[Trial]] = defaultdict(list)
        self.idle: list[Candidate] = []  # towers that deserve more, and whose worker has just become free

    def restore(self, finished: Sequence[Trial]) -> None:
        """Takes a resumed run's trials, in the order of their ends. They are counted once they matter."""
        self._trials += len(finished)
        for trial in finished:
            self._uncounted[trial.candidate.architecture].append(trial)

    def on_started(self, candidate: Candidate) -> None:
        """Counts a trial towards its tower's variants."""
        program = self._program(candidate)
        program.trials += 1
        program.running += 1
        self._trials += 1

    def on_finished(self, trial: Trial) -> None:
        """Adds a trial's cost to its tower's, and marks the tower as idle if it deserves more variants."""
        program = self._program(trial.candidate)
        program.running -= 1
        if not trial.flops:  # It failed.
            return
        self._add_cost(program, trial)
        deserves_more = program.training < _TRAINING_OVER_COMPILING * program.compiling
        if deserves_more and not program.running and self._needs_own_program(trial.candidate):
            self.idle.append(trial.candidate)

    def remaining(self, candidate: Candidate) -> int:
        """Returns how many more variants of this candidate may start."""
        if not self._needs_own_program(candidate):
            return 0
        earned = _MOST_VARIANTS if self._is_timed else self._trials // _TRIALS_FOR_EACH_VARIANT
        most = max(min(earned, _MOST_VARIANTS), self._training.trials_per_stack)
        return max(most - self._program(candidate).trials, 0)

    def _program(self, candidate: Candidate) -> _Program:
        for trial in self._uncounted.pop(candidate.architecture, ()):
            program = self._programs[program_of(trial.candidate)]
            program.trials += 1
            if trial.flops:
                self._add_cost(program, trial)
        return self._programs[program_of(candidate)]

    def _add_cost(self, program: _Program, trial: Trial) -> None:
        if self._is_timed:
            cost = TrialCost.measured(trial.seconds, trial.steps)
            program.compiling += cost.compile_seconds
        else:
            cost = TrialCost.from_flops(trial.flops or 0, self._training.batch_size, self._folds)
            program.compiling = cost.compile_seconds
        program.training += cost.seconds(trial.steps) - cost.compile_seconds
