"""Gives each dense tower of a timed search on a CPU its own number of steps.

Towers differ tenfold in what a step costs, and tables in how long training pays. So a trial gets the steps
that the best one so far suggests, as far as its share of the time allows at the pace that has been measured.
"""

import math
from collections import deque
from dataclasses import replace

from phoenix.core.candidate import Candidate
from phoenix.core.dataset import Split
from phoenix.core.schema import Schema
from phoenix.core.trial import Trial
from phoenix.planning.cost import TrialCost
from phoenix.planning.time_limit import FEWEST_STEPS, MOST_STEPS
from phoenix.training.dense.network import DenseNetwork
from phoenix.training.jobs import Plan

_GROWTH = 2  # A trial may train this many times as long as the best one did.
_MOST_GROWTH = 3  # over the usual steps
_TRIALS_TIMED = 8
_MOST_STRETCH = 1.5  # A trial takes the rest of the time, if that is at most this many times its share.
_MARGIN = 0.92
# A row takes a third as long to validate as to train on, so validation takes at most a seventh of the time.
_ROWS_TRAINED_FOR_EACH_VALIDATED = 2


class Pacing:
    """Learns this machine's pace from the trials that have ended, and sizes the next ones by it."""

    def __init__(
        self, schema: Schema, plan: Plan, split: Split, usual_steps: int, seconds: float, validate_every: int
    ) -> None:
        """`seconds` is a trial's share of the time. `validate_every` is the user's own, or 0."""
        self._schema, self._plan, self._folds = schema, plan, len(split)
        validated = max(len(rows) for _, rows in split.folds)
        self._shortest_interval = _ROWS_TRAINED_FOR_EACH_VALIDATED * validated / plan.batch_size
        self._usual_steps, self._seconds, self._validate_every = usual_steps, seconds, validate_every
        self.most_steps = min(_MOST_GROWTH * usual_steps, MOST_STEPS)
        self._timings: deque[tuple[float, float]] = deque(maxlen=_TRIALS_TIMED)  # measured, and estimated

    def tell(self, trial: Trial) -> None:
        """Takes a dense tower's trial that was completed."""
        measured = TrialCost.measured(trial.seconds, trial.steps).seconds_per_step
        self._timings.append((measured, self._estimate(trial.candidate)))

    def sized(self, candidate: Candidate, best: Trial | None, seconds_left: float) -> Candidate:
        """Returns the candidate with the steps that it should take."""
        plan, slowdowns = self._plan, sorted(measured / estimated for measured, estimated in self._timings)
        # Where folds stopped early, a trial looks quicker than the machine is.
        slowdown = slowdowns[3 * len(slowdowns) // 4] if slowdowns else 1
        seconds = seconds_left if seconds_left < _MOST_STRETCH * self._seconds else self._seconds
        affordable = TrialCost(slowdown * self._estimate(candidate)).steps_within(_MARGIN * seconds)
        useful = candidate.config.train_steps or max(self._usual_steps, _GROWTH * best.steps if best else 0)
        steps = min(max(int(min(useful, affordable)), FEWEST_STEPS), self.most_steps)
        interval = max(plan.validate_every * steps / plan.steps, self._shortest_interval)
        every = self._validate_every or min(math.ceil(interval), steps)
        return replace(candidate, config=replace(candidate.config, train_steps=steps, validate_every=every))

    def _estimate(self, candidate: Candidate) -> float:
        network = DenseNetwork(candidate, self._schema)
        return TrialCost.of_a_dense_tower(network, self._plan.batch_size, self._folds).seconds_per_step
