"""The trainer is the part of a worker that computes. It loads Keras only when a request needs it."""

import socket
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from phoenix.core.arrays import Array
from phoenix.executors.messages import ConvertModel, Encode, MeasureModel, Predict, Predicted, Ready, Setup
from phoenix.models.saved import SavedTower
from phoenix.space.limits import ModelSize
from phoenix.system import machine
from phoenix.training.dense.jobs import can_predict, is_dense, is_timed_without_keras
from phoenix.training.host_data import HostData
from phoenix.training.jobs import Job, Latency, Outcome
from phoenix.training.loop import Arrivals, Checkpointing, Monitor

if TYPE_CHECKING:
    from phoenix.executors.keras_trainer import KerasTrainer


class Trainer:
    """Trains dense towers on a CPU by itself, and passes all other work to a KerasTrainer."""

    def __init__(self, load_keras: Callable[[], "KerasTrainer"], *, at_once: bool = True) -> None:
        """Unless Keras is loaded `at_once`, the worker takes itself to have no accelerator."""
        self._load_keras, self._loaded = load_keras, load_keras() if at_once else None
        self._accelerators = self._loaded.accelerators if self._loaded else 0

    def ready(self) -> Ready:
        """Returns the message that says where this worker runs, and on which devices."""
        return Ready(socket.gethostname(), tuple(machine.visible_gpus()), self._accelerators)

    def configure(self, setup: Setup, send: Callable[[object], None]) -> None:
        """Takes the data and the plan for all later trials."""
        self._setup, self._data = setup, HostData(setup.data)

    def train(
        self,
        jobs: Sequence[Job],
        monitor: Monitor,
        send: Callable[[object], None],
        arrivals: Arrivals = tuple,
    ) -> None:
        """Trains the jobs, and sends their checkpoints, warnings and outcomes as they arise.

        A masked stack also takes the `arrivals`, and trains those too.
        """
        setup, by_id = self._setup, {job.trial_id: job for job in jobs}

        def deliver(message: object) -> None:
            if isinstance(message, Outcome):
                message = self._timed(message, by_id.pop(message.trial_id))
            send(message)

        def noted_arrivals() -> Sequence[Job]:
            arrived = arrivals()
            by_id.update((job.trial_id, job) for job in arrived)
            return arrived

        if self._accelerators or not all(is_dense(job, setup.data, setup.plan) for job in jobs):
            return self._keras.train(setup, jobs, monitor, deliver, noted_arrivals)
        from phoenix.training.dense.cpu import train_on_a_cpu  # Other workers need not load Numba.

        for job in jobs:
            data = HostData(setup.data.for_a_refit()) if job.candidate.kind == "refit" else self._data
            latency = self._latency_by_keras(job)
            outcome = train_on_a_cpu(
                job, data, setup.plan, monitor, Checkpointing(setup.checkpoint_seconds, send)
            )
            deliver(replace(outcome, latency=latency))

    def _timed(self, outcome: Outcome, job: Job) -> Outcome:
        """Adds the latency of the job's own tower, unless it has been measured already."""
        data, plan = self._setup.data, self._setup.plan
        if outcome.latency or not outcome.weights:
            return outcome
        if not is_timed_without_keras(job.candidate, data.schema, plan):
            return (
                replace(outcome, latency=self._latency_by_keras(job))
                if is_dense(job, data, plan)
                else outcome
            )
        from phoenix.training.dense.latency import latency_of

        return replace(outcome, latency=latency_of(SavedTower(job.candidate, outcome.weights), data))

    def _latency_by_keras(self, job: Job) -> Latency | None:
        """Times a dense tower's Keras model, if it must be comparable with the search's other towers."""
        plan = self._setup.plan
        is_needed = plan.measures_latency and not plan.has_only_dense_blocks
        return self._keras.latency(job, self._setup.data) if is_needed else None

    def predict(self, request: Predict) -> Array:
        if self._loaded or not can_predict(request.model, request.schema):
            return self._keras.predict(request)
        from phoenix.training.dense.tower import predict_logits

        return predict_logits(request.model, request.schema, request.inputs)

    def encode(self, request: Encode) -> Predicted:
        return self._keras.encode(request)

    def measure(self, request: MeasureModel) -> ModelSize:
        return self._keras.measure(request)

    def convert(self, request: ConvertModel) -> ModelSize:
        return self._keras.convert(request)

    def needs_restart(self) -> bool:
        return bool(self._loaded and self._loaded.needs_restart())

    @property
    def _keras(self) -> "KerasTrainer":
        self._loaded = self._loaded or self._load_keras()
        return self._loaded
