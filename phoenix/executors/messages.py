"""What the coordinator and a worker say to each other. Workers also send Progress and Outcome."""

from dataclasses import dataclass

from phoenix.arrays import Array, Rows
from phoenix.models.saved import SavedModel
from phoenix.signature import Signature
from phoenix.space.candidate import Candidate
from phoenix.training.jobs import Job, Plan, Streaming, TrainingData


@dataclass(frozen=True)
class Setup:
    data: TrainingData
    plan: Plan
    streaming: Streaming
    memory_bytes: int  # of each worker


@dataclass(frozen=True)
class Train:
    jobs: tuple[Job, ...]


@dataclass(frozen=True)
class Stop:
    trial_id: int


@dataclass(frozen=True)
class Bars:
    """Successive halving's, as they are now."""

    trial_id: int
    bars: tuple[float, ...]


@dataclass(frozen=True)
class Measure:
    """Answered with a Size."""

    candidate: Candidate
    signature: Signature
    steps: int


@dataclass(frozen=True)
class Predict:
    model: SavedModel
    signature: Signature
    features: Rows


@dataclass(frozen=True)
class Ready:
    """The worker has started."""

    has_accelerator: bool


@dataclass(frozen=True)
class Done:
    """The worker has answered its last order."""

    leaking: bool


@dataclass(frozen=True)
class Predicted:
    logits: Array


@dataclass(frozen=True)
class Lost:
    """From the executor: the worker of this trial is gone."""

    trial_id: int
    reason: str
    from_outside: bool  # killed by a signal, which may be no fault of the trial's
