"""How many workers to start, and what each may use."""

import math
import os
from dataclasses import dataclass

from phoenix import machine
from phoenix.loading import backend_name

BYTES_PER_WORKER = 1536 << 20  # TensorFlow, with room to train
NO_GPUS = ("-1",)  # hides them all
_REMEDIES = {
    "tensorflow": "TensorFlow. Install its CUDA libraries with `pip install 'phoenix-nas[gpu]'`",
    "jax": "JAX. Install its CUDA plug-in",
}


@dataclass(frozen=True)
class Wishes:
    """What the spec says of the workers. None leaves the choice to the executor."""

    workers: int | None = None
    threads: int | None = None
    most_useful: int | None = None
    gpus_each: float | None = None
    are_synchronous: bool = False  # whether a worker trains one tower on all of its GPUs


@dataclass(frozen=True)
class Slot:
    threads: int
    gpus: tuple[str, ...]

    @property
    def has_gpus(self) -> bool:
        return self.gpus not in ((), NO_GPUS)

    def environment(self) -> dict[str, str]:
        threads = str(self.threads)
        environment = {
            "KERAS_BACKEND": backend_name(),
            "TF_CPP_MIN_LOG_LEVEL": os.environ.get("TF_CPP_MIN_LOG_LEVEL", "2"),
            # TensorFlow turns oneDNN on only for some CPUs, yet its convolutions are faster on AVX2 too.
            "TF_ENABLE_ONEDNN_OPTS": os.environ.get("TF_ENABLE_ONEDNN_OPTS", "1"),
            "TF_FORCE_GPU_ALLOW_GROWTH": "true",
            "XLA_PYTHON_CLIENT_PREALLOCATE": "false",
            "OMP_NUM_THREADS": threads,
            "OPENBLAS_NUM_THREADS": threads,
        }
        return environment | ({"CUDA_VISIBLE_DEVICES": ",".join(self.gpus)} if self.gpus else {})


def allocate(wishes: Wishes, *, gpus_work: bool = True) -> list[Slot]:
    """By default a worker for each GPU, or else for each core that the memory can back."""
    gpus, cores, memory = machine.visible_gpus(), machine.cores(), machine.memory_bytes()
    each = wishes.gpus_each
    workers = max(min(cores // (wishes.threads or 1), memory // BYTES_PER_WORKER), 1)
    if gpus and gpus_work and each != 0:
        each_or_usual = each or (len(gpus) if wishes.are_synchronous else 1)
        workers = max(int(len(gpus) / each_or_usual + 1e-3), 1)
    workers = wishes.workers or workers
    workers = min(workers, wishes.most_useful or workers)

    def gpus_of(index: int) -> tuple[str, ...]:
        own = tuple(gpus[index % len(gpus) :: workers]) if gpus else ()
        return own if each is None else own[: math.ceil(each)] or NO_GPUS

    return [Slot(wishes.threads or max(cores // workers, 1), gpus_of(index)) for index in range(workers)]


def why_unusable(gpus: tuple[str, ...]) -> str:
    remedy = _REMEDIES.get(backend_name())
    return f"GPU {', '.join(gpus)} cannot be used by {remedy}, and check the driver with nvidia-smi."
