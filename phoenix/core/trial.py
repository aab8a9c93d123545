"""Defines a trial, which is a candidate together with its state, its scores and its costs."""

import dataclasses
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Literal

from phoenix.core.architecture import Architecture
from phoenix.core.candidate import Candidate
from phoenix.core.decision import Decisions
from phoenix.core.estimate import Bounded, Estimate
from phoenix.core.hyperparameters import Hparams
from phoenix.core.metrics import Metric, Scores

State = Literal["running", "completed", "stopped", "failed", "interrupted"]

FINISHED: tuple[State, ...] = ("completed", "stopped", "failed")  # these count towards the budget
CLOSING = 0  # the id of the closing ensemble
DAMAGED = "its weights were damaged"  # is the `reason` of a trial whose files cannot be read


@dataclass(frozen=True)
class EncoderCost:
    """Says what a pretrained encoder costs on one input. A model's towers pay that once between them."""

    input: str
    encoder: str  # its digest
    parameters: int
    flops: int


@dataclass(frozen=True)
class TrainedTower:
    """Describes one tower of a trial's model, and says where its weights are."""

    trial: int  # the trial that first trained it
    architecture: Architecture
    hparams: Hparams
    parameters: int
    share: float = 1.0  # its weight in the ensemble
    file: str | None = None  # None stands for the trial's own file
    prefix: str = ""  # begins the names of its weights in that file
    embeddings: str = ""  # is equal for towers that share their embeddings
    input_parameters: int = 0  # how many of the parameters are in those embeddings
    flops: int = 0
    latency: float = 0
    latency_method: str = ""
    encoders: tuple[EncoderCost, ...] = ()  # which its own parameters and FLOPs leave out

    @property
    def candidate(self) -> Candidate:
        return Candidate(self.architecture, self.hparams)

    @property
    def location(self) -> tuple[str | None, str]:
        """Returns the file and the prefix of its weights, which identify it across ensembles."""
        return self.file, self.prefix


@dataclass(slots=True)  # It is never changed, but a frozen class would make a long run slower to read.
class Trial:
    """Holds all that the journal has recorded about one trial."""

    id: int
    candidate: Candidate
    seed: int
    threads: int
    state: State = "running"
    reason: str | None = None
    objective: float | None = None
    metrics: Scores = field(default_factory=dict)
    parameters: int | None = None
    steps: int = 0
    seconds: dict[str, float] = field(default_factory=dict)
    # These are paths inside the run folder, or None if there is no such file or it has been pruned.
    weights: str | None = None
    checkpoint: str | None = None
    test_metrics: Scores | None = None
    test_objective: Bounded | None = None  # the objective among the `test_metrics`, with its interval
    estimate: Estimate | None = None  # if it was the best when a search ended; see runs/estimates.py
    ensemble_towers: tuple[TrainedTower, ...] = ()  # is empty for a single tower; see `towers`
    held_out_objective: float | None = None  # only the closing ensemble has one
    flops: int | None = None
    latency: float | None = None  # in seconds a row
    latency_method: str = ""  # is equal for latencies that can be compared, and empty if it is unknown
    # These describe the int8 TFLite file of one fold's network, where the search measured that.
    size_bytes: int | None = None
    ram_bytes: int | None = None
    latency_seconds: float | None = None
    rungs: Sequence[float] = ()  # the validation loss at each rung of successive halving that it reached
    lost_workers: int = 0  # since its last checkpoint
    decisions: Decisions = ()
    curve: str = ""  # see curves.py
    scored_at: float = field(default=0, compare=False)  # by the run's clock

    @property
    def towers(self) -> tuple[TrainedTower, ...]:
        """Returns the towers of its model, each with the file that holds its weights."""
        if self.ensemble_towers or not self.candidate.has_own_tower:
            return tuple(
                dataclasses.replace(tower, file=tower.file or self.weights) for tower in self.ensemble_towers
            )
        own = TrainedTower(
            self.id,
            self.candidate.architecture,
            self.candidate.hparams,
            self.parameters or 0,
            file=self.weights,
            flops=self.flops or 0,
            latency=self.latency or 0,
            latency_method=self.latency_method,
        )
        return (own,)

    @property
    def costs(self) -> dict[str, float]:
        """Returns what its model costs, by name, as far as that was measured."""
        costs = (
            ("parameters", self.parameters),
            ("flops", self.flops),
            ("latency", self.latency_seconds or self.latency),
            ("size", self.size_bytes),
            ("ram", self.ram_bytes),
        )
        return {name: cost for name, cost in costs if cost}

    @property
    def timed_by(self) -> str:
        """Says how the latency in `costs` was measured. It is empty if that is unknown."""
        return "as an int8 file" if self.latency_seconds else self.latency_method

    @property
    def files(self) -> set[str]:
        """Returns the files that it needs, which include those of an ensemble's frozen towers."""
        borrowed = (tower.file for tower in self.ensemble_towers) if self.weights else ()
        return set(filter(None, (self.weights, self.checkpoint, *borrowed)))


def encoders_cost(towers: Iterable[TrainedTower]) -> tuple[int, int]:
    """Returns the parameters and the FLOPs of the pretrained encoders that these towers read."""
    costs = {cost for tower in towers for cost in tower.encoders}
    return sum({cost.encoder: cost.parameters for cost in costs}.values()), sum(cost.flops for cost in costs)


def best_first(trials: Iterable[Trial], objective: Metric) -> list[Trial]:
    """Sorts the trials that have a score. Ties go to the lower loss, then to the earlier trial."""

    def rank(trial: Trial) -> tuple[float, float, bool, int]:
        loss = trial.metrics.get("log_loss") or 0
        return objective.as_loss(trial.objective or 0), loss, trial.id == CLOSING, trial.id

    return sorted((trial for trial in trials if trial.objective is not None), key=rank)
