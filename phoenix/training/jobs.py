"""Defines what goes into training and what comes out. It is plain data, which crosses between processes."""

from dataclasses import dataclass, field, replace
from typing import Any, Literal

from phoenix.core.arrays import Array, NamedArrays
from phoenix.core.candidate import Candidate, TrialConfig
from phoenix.core.hyperparameters import number
from phoenix.models.saved import SavedModel, SavedTower, imported_prefix

PHASES = ("gather", "build", "compile", "train", "evaluate", "save")
HALVING_FACTOR, _RUNGS = 3, 3


@dataclass(frozen=True)
class Plan:
    """Says how every trial of a run trains."""

    steps: int
    batch_size: int
    validate_every: int
    patience: int = 0
    tolerance: float = 0  # the share by which a fold's kept weights may be above its lowest loss
    calibrated_loss: bool = False  # whether folds are judged by their loss after temperature scaling
    warmup_steps: int = 0
    cosine: bool = True
    stop_step: int | None = None  # A replay of a trial that was cut short stops at the same step.
    steps_per_block: int = 0  # If this is set, shallow towers train for fewer steps.
    decay_speedup: float = 1.0  # A shortened trial's learning rate decays this many times faster.
    has_rungs: bool = False
    trials_per_stack: int = 0  # 0 stacks all trials that arrive together.
    mixed_precision: bool | None = None  # None uses it wherever it is faster.
    compiles_convolutions: bool = False  # whether XLA compiles their steps on a CPU too
    is_synchronous: bool = False  # whether a step's rows are divided among all devices
    dense_kernels: bool = True  # whether dense towers may train without their Keras models
    measures_latency: bool = False
    has_only_dense_blocks: bool = False  # If so, no latency needs to be comparable with a Keras model's.
    # A trial that was shortened while it ran followed each of these plans' learning rates until that step.
    earlier: tuple[tuple[int, "Plan"], ...] = ()

    @property
    def rungs(self) -> list[int]:
        """The steps of successive halving: the validations nearest to a 27th, a 9th and a third of all."""
        places = (self.steps / HALVING_FACTOR**power for power in range(_RUNGS, 0, -1))
        steps = {max(round(place / self.validate_every), 1) * self.validate_every for place in places}
        return sorted(step for step in steps if self.has_rungs and step < self.last_step)

    def for_config(self, config: TrialConfig) -> "Plan":
        """Returns the plan for a trial that has its own steps or batch size."""
        if config.repeats:  # A refit takes all of its steps, since it has no rows to judge itself by.
            whole = replace(self, patience=0, has_rungs=False, stop_step=None, steps_per_block=0)
            return replace(whole, trials_per_stack=1).for_config(replace(config, repeats=None))
        steps = config.train_steps or self.steps
        # A student keeps the run's warm-up, which its recorded replays rely on.
        warmup = round(self.warmup_steps * (1 if config.distillation else min(steps / self.steps, 1)))
        earlier = tuple(
            (until, self.for_config(TrialConfig(distillation=config.distillation, train_steps=length)))
            for until, length in zip(config.shortened_at, config.shortened_from, strict=True)
        )
        stop_step = config.stop_step or self.stop_step
        plan = replace(self, steps=steps, warmup_steps=warmup, stop_step=stop_step, earlier=earlier)
        every = config.validate_every or self.validate_every
        return replace(plan, batch_size=config.batch_size or self.batch_size, validate_every=every)

    def for_depth(self, blocks: int) -> "Plan":
        """Returns the plan for a tower of this many blocks, where shallow towers train for less."""
        steps = min(blocks * self.steps_per_block or self.steps, self.steps)
        decay_speedup = self.steps / steps
        warmup = round(self.warmup_steps / decay_speedup)
        earlier = tuple((until, plan.for_depth(blocks)) for until, plan in self.earlier)
        return replace(self, steps=steps, warmup_steps=warmup, decay_speedup=decay_speedup, earlier=earlier)

    @property
    def last_step(self) -> int:
        return min(self.stop_step or self.steps, self.steps)


@dataclass(frozen=True)
class Streaming:
    """Holds the settings of tf.data's autotuner, for data that is on disk."""

    threads: int = 1
    ram_bytes: int = 1 << 28
    algorithm: str = "DEFAULT"


@dataclass(frozen=True)
class JoinedEnsemble:
    """Holds the trained towers whose logits are merged with those of a job's own tower, if it has one."""

    model: SavedModel
    frozen: bool
    weighted: bool
    residual: bool = False  # whether the job's own tower learns from the merged loss alone
    shares_input: bool = False


@dataclass(frozen=True)
class Job:
    """Holds everything that a worker needs to train one trial, except the data."""

    trial_id: int
    candidate: Candidate
    seed: int
    checkpoint: NamedArrays | None = None
    # These weights have a leading axis of folds. A variable starts from the one in its list that fits it.
    start: dict[str, list[Array]] = field(default_factory=dict)
    teacher: SavedModel | None = None
    ensemble: JoinedEnsemble | None = None
    # A trial goes on from each rung only if its loss is at most this. A worker updates them as the job runs.
    thresholds: list[float] = field(default_factory=list)
    is_unstacked: bool = False  # It then trains without a stack, because memory may have run out.

    @property
    def imported(self) -> tuple[SavedTower, ...]:
        """The towers of the ensemble that it joins, if they go on training."""
        return self.ensemble.model.towers if self.ensemble and not self.ensemble.frozen else ()

    @property
    def trained_towers(self) -> list[Candidate]:
        """Its own tower, if it has one, and those that go on training beside it."""
        return [self.candidate] * self.candidate.has_own_tower + [tower.candidate for tower in self.imported]

    @property
    def numbers(self) -> dict[str, float]:
        """The numeric hyperparameters by name, which a compiled program takes as inputs."""
        candidate, distillation = self.candidate, self.candidate.config.distillation
        given = candidate.hparams.keys() - {"optimizer", "number_embedding", "dropout_rate"}
        numbers = {name: number(candidate.hparams, name) for name in given}
        towers = {imported_prefix(place): tower.candidate for place, tower in enumerate(self.imported)}
        for prefix, tower in (towers | {"": candidate}).items():
            if tower.architecture and "dropout_rate" in tower.hparams:  # Only blocks have dropout.
                numbers[f"{prefix}dropout_rate"] = number(tower.hparams, "dropout_rate")
        if distillation:
            numbers["distillation_temperature"] = distillation.temperature
            numbers["distillation_strength"] = distillation.strength
        return numbers


@dataclass(frozen=True)
class Progress:
    """Reports how far a running trial has come, and how fast it goes."""

    trial_id: int
    step: int
    loss: float | None  # the mean of the folds' best validation losses so far
    seconds_per_step: float | None  # This includes validation, and is None until it is measured.
    seconds_to_stop: float  # the time for the last chunk of steps, a last validation and saving
    seconds_to_validate: float = 0
    rungs: tuple[float, ...] = ()  # its loss at each rung that it has reached


@dataclass(frozen=True)
class Notice:
    """Tells the user that training goes on in a slower way. A search shows one notice for each cause."""

    cause: str
    message: str


@dataclass(frozen=True)
class Checkpoint:
    """Holds the state from which a running trial can go on."""

    trial_id: int
    step: int
    arrays: NamedArrays


@dataclass(frozen=True)
class Latency:
    """Holds the time that a tower takes to predict, and how that was measured."""

    seconds: float  # for one row
    method: str  # the back end and the device


@dataclass(frozen=True)
class Outcome:
    """Holds what came of training one trial."""

    trial_id: int
    state: Literal["completed", "stopped", "failed", "interrupted"]
    reason: str | None = None
    steps: int = 0
    parameters: int | None = None  # the number of parameters that trained, in one fold
    seconds: dict[str, float] = field(default_factory=lambda: dict.fromkeys(PHASES, 0.0))
    weights: NamedArrays | None = None  # each fold's best weights, along a leading axis
    logits: Array | None = None  # those weights' logits for every validation row, in order
    checkpoint: NamedArrays | None = None  # An interrupted trial can resume from this.
    rungs: tuple[float, ...] = ()
    flops: int | None = None  # the FLOPs of the towers that trained, for one row
    latency: Latency | None = None  # This is measured for the trial's own tower alone.
    curve: str = ""  # the learning curve, as core/curves.py writes it

    def latency_fields(self, threads: int) -> dict[str, Any]:
        """Returns its latency as the fields of a trial or a tower, or nothing if it was not measured."""
        if self.latency is None:
            return {}
        method = f"{self.latency.method}, threads: {threads}"
        return {"latency": self.latency.seconds, "latency_method": method}

    def failed(self, reason: str) -> "Outcome":
        """Returns this outcome as a failure, without its weights."""
        failure = Outcome(self.trial_id, "failed", reason, self.steps, self.parameters, self.seconds)
        return replace(failure, rungs=self.rungs)
