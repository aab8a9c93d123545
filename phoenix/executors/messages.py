"""The coordinator and its workers exchange these messages, and the types of training/jobs.py."""

import functools
from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import Literal

from phoenix.core.arrays import Array, NamedRows
from phoenix.core.candidate import Candidate
from phoenix.core.dataset import Dataset
from phoenix.core.schema import InputField, Schema
from phoenix.core.wiring import EncoderOutput
from phoenix.encoders.encoder import Encoder
from phoenix.models.saved import SavedModel
from phoenix.training.jobs import Job, Plan, Streaming


@dataclass(frozen=True)
class Setup:
    """Gives a worker what all of a run's trials have in common."""

    data: Dataset
    plan: Plan
    streaming: Streaming
    memory_bytes: int  # per worker
    checkpoint_seconds: float


@dataclass(frozen=True)
class Train:
    """Asks a worker for one Outcome for each job. A worker that is training adds them to its others."""

    jobs: tuple[Job, ...]


@dataclass(frozen=True)
class Stop:
    """Asks a worker to interrupt a trial."""

    trial_id: int


@dataclass(frozen=True)
class RungThresholds:
    """Updates the losses that a running trial must beat under successive halving."""

    trial_id: int
    thresholds: tuple[float, ...]


@dataclass(frozen=True)
class MeasureModel:
    """Asks a worker for the ModelSize of a candidate's model."""

    candidate: Candidate
    schema: Schema
    steps: int
    for_device: bool = False  # whether to estimate its int8 file
    timed: bool = False  # whether to time that file too


@dataclass(frozen=True)
class ConvertModel:
    """Asks a worker to convert a trained network, and for the ModelSize of that int8 file."""

    model: SavedModel
    schema: Schema
    rows: Array  # encoded, for the calibration
    timed: bool = False


@dataclass(frozen=True)
class Predict:
    """Asks a worker for a saved model's logits, which come back as Predicted."""

    model: SavedModel
    schema: Schema
    inputs: NamedRows


@dataclass(frozen=True)
class Encode:
    """Asks a worker for a frozen encoder's features of some rows, which come back as Predicted."""

    field: InputField
    outputs: tuple[EncoderOutput, ...]
    rows: Array
    number: int  # comes back with the answer
    is_timed: bool = False  # If so, the time that comes back leaves out the compilation.

    @property
    def program(self) -> Hashable:
        """Returns a value that is equal for requests which one compiled encoder can answer."""
        outputs = tuple((output.layer, output.pooling) for output in self.outputs)
        return replace(self.field, name="", column=""), outputs

    def without_weights(self) -> "Encode":
        """Returns the request for a worker that has compiled its program, and needs no files."""
        assert self.field.encoder
        return replace(self, field=replace(self.field, encoder=replace(self.field.encoder, files={})))


def with_encoders_in_memory(message: object) -> object:
    """Returns the message with its encoders' weights in it, for a node that cannot see their folders."""
    read = functools.cache(Encoder.in_memory)

    def filled(field: InputField) -> InputField:
        return replace(field, encoder=read(field.encoder)) if field.encoder and field.encoder.files else field

    def whole(schema: Schema) -> Schema:
        return replace(schema, inputs=tuple(map(filled, schema.inputs)))

    match message:
        case Setup():
            return replace(message, data=replace(message.data, schema=whole(message.data.schema)))
        case Predict():
            return replace(message, schema=whole(message.schema))
        case Encode():
            return replace(message, field=filled(message.field))
    return message


@dataclass(frozen=True)
class Ready:
    """Says that a worker has started."""

    host: str
    gpus: tuple[str, ...]  # the GPUs that it was given
    devices: int  # the number of accelerators that it can train on
    gpu_error: str | None = None  # how an earlier process crashed when it tried those GPUs


@dataclass(frozen=True)
class Done:
    """Says that a worker has finished every job that it has read."""

    needs_restart: bool  # whether it has leaked so much memory that it should be replaced


@dataclass(frozen=True)
class Predicted:
    """Answers a Predict or an Encode request."""

    values: Array  # logits, or features
    number: int = 0
    seconds: float = 0


@dataclass(frozen=True)
class WorkerExited:
    """Tells the pool that a worker was killed from outside, crashed, or cannot run on its node."""

    reason: str
    cause: Literal["killed", "crashed", "unusable node"]
    received_request: bool = True


@dataclass(frozen=True)
class TrialLost:
    """Tells the coordinator that a trial's worker exited before the trial ended."""

    trial_id: int
    reason: str
    is_retryable: bool  # whether the cause may lie outside the trial
    had_started: bool = True
