"""Models what a trial costs: a time to start, and then a time for each step.

Every decision that depends on a trial's duration reads a `TrialCost`. It is estimated from the settings
before anything has run, or from a tower's FLOPs where no decision may read a clock, and otherwise measured.
"""

import statistics
import sys
from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass

from phoenix.blocks.registry import get_block
from phoenix.core.schema import InputField, Schema
from phoenix.ensembling.selection import MOST_VALUES, ROUNDS
from phoenix.features.embeddings import EmbeddingSizes
from phoenix.spec.settings import Settings
from phoenix.training.dense.network import DenseNetwork
from phoenix.training.jobs import Progress
from phoenix.training.optimizer_constants import NEWTON_SCHULZ

# These describe a typical CPU core. The first three are for one row in one step.
_SECONDS_A_BLOCK, _SECONDS_AN_INPUT, _SECONDS_A_BIN = 1.67e-6, 1.5e-8, 2.3e-9
_COMPILE_SECONDS, _OVERHEAD_SECONDS_A_STEP, _FLOPS_A_SECOND = 1.5, 1e-4, 5e10
_SECONDS_A_VARIABLE, _SECONDS_A_WEIGHT = 1e-5, 6e-10  # in each step of a dense tower
_ENCODER_FLOPS_A_SECOND_ON_A_GPU = 5e12
_TYPICAL_WEIGHTS, _TYPICAL_DEPTH = 128 * 128, 3  # in a block, and in a tower
RECENT_TRIALS = 50
# These are for the end of a search, and err on the slow side.
SAVING_SECONDS = 0.75  # to save the last trials and print the summary
_BUILD_SECONDS = 0.04  # for each tower of each fold, in the model that scores the test rows
_SECONDS_A_LOGIT, _SECONDS_A_LOSS = 1e-8, 1e-4  # while the closing ensemble is selected


@dataclass(frozen=True)
class TrialCost:
    """Says how long a trial takes, for any number of steps."""

    seconds_per_step: float  # for all of its folds, with validation
    compile_seconds: float = 0
    build_seconds: float = 0
    validation_seconds: float = 0  # for one validation, where that was timed

    @property
    def startup_seconds(self) -> float:
        """Returns the time before the first step."""
        return self.build_seconds + self.compile_seconds

    def seconds(self, steps: float) -> float:
        """Returns how long a trial of this many steps takes."""
        return self.startup_seconds + steps * self.seconds_per_step

    def steps_within(self, seconds: float) -> float:
        """Returns how many steps a trial can take in this time."""
        return (seconds - self.startup_seconds) / max(self.seconds_per_step, sys.float_info.epsilon)

    @classmethod
    def from_settings(cls, settings: Settings, schema: Schema, rows_per_step: int) -> "TrialCost":
        """Estimates the cost of the search space's typical tower on a table, with its numbers embedded."""
        numbers = sum(len(field.numbers) for field in schema.inputs)
        sizes, given = EmbeddingSizes.among(numbers), [one.architecture for one in settings.user_suggestions]
        names = settings.blocks_to_use or [name for tower in given for name in tower]
        weights = statistics.median([get_block(name).weights or _TYPICAL_WEIGHTS for name in names] or [0])
        middle = (settings.minimum_depth + settings.maximum_depth) / 2
        depth = middle if settings.blocks_to_use else max(map(len, given))
        blocks = max(depth * weights / _TYPICAL_WEIGHTS, _TYPICAL_DEPTH)  # Overhead dominates smaller towers.
        inputs = sum(map(_width_in_a_head, schema.inputs)) + numbers * sizes.values
        binning = _SECONDS_A_BIN * numbers * sizes.bins
        return cls(rows_per_step * (_SECONDS_A_BLOCK * blocks + _SECONDS_AN_INPUT * inputs + binning))

    @classmethod
    def from_flops(cls, flops: int, batch_size: int, folds: int) -> "TrialCost":
        """Estimates the cost of a tower that takes `flops` to predict a row, and thrice that to learn it."""
        step = _OVERHEAD_SECONDS_A_STEP + 3 * flops * batch_size / _FLOPS_A_SECOND
        return cls(folds * step, _COMPILE_SECONDS)

    @classmethod
    def of_a_dense_tower(cls, network: DenseNetwork, batch_size: int, folds: int) -> "TrialCost":
        """Estimates the cost of a tower that the CPU's kernels train."""
        flops, uses_muon = 3 * network.flops * batch_size, network.candidate.hparams["optimizer"] == "muon"
        for kernel in (one for one in network.variables if one.is_block_kernel and uses_muon):
            flops += len(NEWTON_SCHULZ) * (3 * kernel.size + min(kernel.shape) ** 2) * min(kernel.shape)
        overhead = _SECONDS_A_VARIABLE * len(network.variables) + _SECONDS_A_WEIGHT * network.parameters
        return cls(folds * (overhead + flops / _FLOPS_A_SECOND))

    @classmethod
    def measured(cls, seconds: Mapping[str, float], steps: int) -> "TrialCost":
        """Returns the cost of a trial that has ended, from its seconds in each phase."""
        compiling, building = seconds["compile"], seconds["build"]
        return cls((sum(seconds.values()) - compiling - building) / max(steps, 1), compiling, building)


def _width_in_a_head(field: InputField) -> int:
    """Returns the number of values that an input gives a dense tower, if no tower of its own comes first."""
    if field.encoder:
        return field.encoder.network.width(field.encoder.network.depth, field.encoder.network.poolings[0])
    return field.shape[0] if field.family == "table" else 0


def encoder_seconds(flops: float, threads: int, *, has_gpu: bool) -> float:
    """Estimates the time that a worker takes for this much work of a pretrained encoder."""
    return flops / (_ENCODER_FLOPS_A_SECOND_ON_A_GPU if has_gpu else threads * _FLOPS_A_SECOND)


def selection_seconds(candidates: int, logits: int) -> float:
    """Estimates the time to select the closing ensemble, once on all rows and once on each half of them."""
    return 2 * ROUNDS * candidates * (_SECONDS_A_LOSS + _SECONDS_A_LOGIT * min(logits, MOST_VALUES))


def testing_seconds(towers: int, folds: int, predict_seconds: float) -> float:
    """Estimates the time to build a model and score the test rows, which take a tower `predict_seconds`."""
    return towers * (predict_seconds + _BUILD_SECONDS * folds)


class RecentCosts:
    """Predicts the cost of the next trial from those that were completed last."""

    def __init__(self) -> None:
        self._trials: deque[tuple[TrialCost, int]] = deque(maxlen=RECENT_TRIALS)
        self.longest_startup_seconds = 0.0  # This is never forgotten, since a new shape may come at any time.

    def __len__(self) -> int:
        return len(self._trials)

    def add(self, cost: TrialCost, steps: int) -> None:
        self._trials.append((cost, steps))
        self.longest_startup_seconds = max(self.longest_startup_seconds, cost.startup_seconds)

    @property
    def startup_seconds(self) -> float:
        """Returns the median time before the first step, or 0 while no trial is complete."""
        return statistics.median([cost.startup_seconds for cost, _ in self._trials] or [0])

    @property
    def steps(self) -> float:
        """Returns the median number of steps, which early stopping makes smaller than planned."""
        return statistics.median(steps for _, steps in self._trials)

    @property
    def median_seconds(self) -> float:
        """Returns the median duration, or 0 while no trial is complete."""
        return statistics.median([cost.seconds(steps) for cost, steps in self._trials] or [0])

    @property
    def shortest_seconds(self) -> float:
        """Returns the duration of the quickest trial. A stacked trial counts its share of the stack's."""
        return min(cost.seconds(steps) for cost, steps in self._trials)


class StepTimer:
    """Measures a running trial's cost by the wall clock, from its latest reports."""

    def __init__(self, validate_every: int) -> None:
        self._validate_every = validate_every
        self._reports: deque[tuple[float, int]] = deque()

    def update(self, now: float, progress: Progress, window: float) -> TrialCost | None:
        """Takes a report, and returns the cost over the last `window` seconds once that many have passed."""
        step, every, validation = progress.step, self._validate_every, progress.seconds_to_validate
        self._reports.append((now, step))
        while len(self._reports) > 2 and self._reports[1][0] <= now - window:
            self._reports.popleft()
        then, earlier_step = self._reports[0]
        if now - then < window or step <= earlier_step:
            return None
        # A few seconds hold more validations than their share, or none.
        training = max(now - then - (step // every - earlier_step // every) * validation, (now - then) / 10)
        return TrialCost(training / (step - earlier_step) + validation / every)
