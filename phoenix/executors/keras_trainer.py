"""Does the part of a worker's work that needs Keras."""

import functools
import time
from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace

import psutil

from phoenix.core.arrays import Array
from phoenix.core.dataset import Dataset
from phoenix.core.errors import Unconvertible, describe
from phoenix.core.wiring import schema_for
from phoenix.executors.messages import ConvertModel, Encode, MeasureModel, Predict, Predicted, Setup
from phoenix.models.bags import build_bag, predict_logits
from phoenix.models.footprint import Network
from phoenix.models.sizes import Measurer
from phoenix.space.limits import ModelSize
from phoenix.training import backend
from phoenix.training.config import TowerConfig
from phoenix.training.evaluate import evaluate_batch
from phoenix.training.extraction import FeatureExtractor
from phoenix.training.jobs import Job, Latency, Notice
from phoenix.training.loop import Arrivals, Checkpointing, Monitor
from phoenix.training.masked.accelerator import MaskedTrainer
from phoenix.training.masked.shape import is_masked
from phoenix.training.phases import PhaseTimes
from phoenix.training.placement import place
from phoenix.training.resident import ResidentData
from phoenix.training.synthetic import with_synthetic_rows
from phoenix.training.workspace import WorkspaceCache

_STACK_SHARE = 0.5  # of the free memory
# TensorFlow never frees a compiled program, so a worker that has grown this much asks to be replaced.
_LEAK_BYTES = 2 << 30
# On a CPU a restart costs only about two compilations, so after this many a smaller leak justifies one.
_MANY_COMPILATIONS, _SMALL_LEAK_BYTES = 16, 192 << 20
_TIMINGS_OF_A_FILE = 10  # A busy moment must not put a trained network over its limit.


class KerasTrainer:
    """Keeps a run's data and compiled programs from one request to the next."""

    def __init__(self, workspaces: WorkspaceCache) -> None:
        self._workspaces, self.accelerators = workspaces, backend.count_accelerators()
        self._setup: Setup | None = None
        self._measurer = functools.cache(Measurer)
        self._data: ResidentData | None = None
        self._masked: MaskedTrainer | None = None
        self._extractor: tuple[Hashable, FeatureExtractor] | None = None
        self._baseline_bytes = 0

    def train(
        self,
        setup: Setup,
        jobs: Sequence[Job],
        monitor: Monitor,
        send: Callable[[object], None],
        arrivals: Arrivals,
    ) -> None:
        """Trains the jobs, and sends their checkpoints, warnings and outcomes as they arise."""
        if setup is not self._setup:
            self._setup, self._data, self._extractor = setup, None, None
        self._place(setup, jobs, send)
        assert self._data
        saving, can_mask = (
            Checkpointing(setup.checkpoint_seconds, send),
            self.accelerators and self._data.is_stackable,
        )
        if can_mask and all(is_masked(job, setup.data, setup.plan) for job in jobs):
            self._masked = self._masked or MaskedTrainer(self._data, setup.plan, self._stack_bytes)
            jobs = self._masked.train(jobs, send, monitor, arrivals, saving)
        evaluate_batch(
            jobs,
            self._data,
            setup.plan,
            stack_bytes=0 if any(job.is_unstacked for job in jobs) else self._stack_bytes,
            workspaces=self._workspaces,
            monitor=monitor,
            deliver=send,
            saving=saving,
            warn=send,
        )

    def _place(self, setup: Setup, jobs: Sequence[Job], send: Callable[[object], None]) -> None:
        """Puts the inputs that the jobs read on the device, or prepares to stream them there."""
        schema = schema_for((one for job in jobs for one in job.trained_towers), setup.data.schema)
        batch_size = setup.plan.for_config(jobs[0].candidate.config).batch_size
        is_refit, synthetic = jobs[0].candidate.kind == "refit", jobs[0].candidate.config.synthetic_rows
        wanted = schema, batch_size, is_refit, synthetic and (synthetic, jobs[0].seed)
        if self._data is None or self._placed != wanted:
            data = setup.data.for_a_refit() if is_refit else setup.data
            self._data = self._masked = None  # The device may have no room for the old data beside the new.
            data = with_synthetic_rows(data.only(schema), synthetic, jobs[0].seed)
            if synthetic and data.real is None:
                why = "synthetic_rows has no effect: the data is not a table, or leaves no room for them."
                send(Notice(why, why))
            self._data = place(data, batch_size, setup.streaming, send)
            self._stack_bytes = int(_STACK_SHARE * (backend.free_device_bytes() or setup.memory_bytes))
        self._placed: Hashable = wanted

    def latency(self, job: Job, data: Dataset) -> Latency | None:
        """Returns the latency of the job's own tower, as a Keras model."""
        return self._workspaces.latencies.of(TowerConfig.of(job.candidate, data.schema), data, PhaseTimes())

    def encode(self, request: Encode) -> Predicted:
        """Returns a frozen encoder's features. The last encoder stays compiled."""
        if not self._extractor or self._extractor[0] != request.program:
            self._extractor = request.program, FeatureExtractor(request.field, request.outputs)
        extract = self._extractor[1]
        if request.is_timed:
            extract(request.rows)
        began = time.perf_counter()
        return Predicted(extract(request.rows), request.number, time.perf_counter() - began)

    def needs_restart(self) -> bool:
        """Returns whether the process has grown too much since its first trial."""
        self._baseline_bytes = self._baseline_bytes or private_bytes()
        is_cheap = self._workspaces.compilations >= _MANY_COMPILATIONS and not backend.has_accelerator()
        return private_bytes() > self._baseline_bytes + (_SMALL_LEAK_BYTES if is_cheap else _LEAK_BYTES)

    def predict(self, request: Predict) -> Array:
        return predict_logits(build_bag(request.model, request.schema), request.schema, request.inputs)

    def measure(self, request: MeasureModel) -> ModelSize:
        """Returns the size of a candidate's model, or an empty size if it cannot be built."""
        measurer, time = self._measurer(request.schema, request.steps), _latency if request.timed else None
        try:
            return measurer(request.candidate, for_device=request.for_device or request.timed, time=time)
        except Exception:  # a user's block may raise anything
            return ModelSize()

    def convert(self, request: ConvertModel) -> ModelSize:
        """Returns the size of a trained network, with the figures of its real int8 file."""
        from phoenix.serving.int8 import conversion, interpreters  # Workers that train never load LiteRT.

        size = self.measure(MeasureModel(request.model.candidates[0], request.schema, 1))
        try:
            network = conversion.device_network(request.model, request.schema)
            rows = conversion.network_input(
                schema_for(request.model.candidates, request.schema), request.rows
            )
            file = conversion.to_int8(network, rows)
            arena = interpreters.arena_bytes(file)
            timings = range(_TIMINGS_OF_A_FILE if request.timed else 0)
            latency = min((interpreters.latency_seconds(file) for _ in timings), default=0)
        except Exception as error:  # a user's block may raise anything
            reason = error.reason if isinstance(error, Unconvertible) else f"it fails with {describe(error)}"
            return replace(size, why_unconvertible=reason)
        return replace(size, size_bytes=len(file), ram_bytes=arena, latency_seconds=latency)


def _latency(network: Network) -> float:
    from phoenix.serving.int8 import weightless

    return weightless.latency_seconds(network)


def private_bytes() -> int:
    """Returns this process's memory without mapped files. A peak would include what its parent used."""
    memory = psutil.Process().memory_info()
    return memory.rss - getattr(memory, "shared", 0)
