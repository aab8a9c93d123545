"""How many workers to start, and what each may use."""

import os
from dataclasses import dataclass

from phoenix import machine
from phoenix.loading import backend_name

_BYTES_PER_WORKER = 1536 << 20  # TensorFlow, with room to train


@dataclass(frozen=True)
class Slot:
    threads: int
    gpus: tuple[str, ...]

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


def allocate(workers: int | None, threads: int | None, most_useful: int | None) -> list[Slot]:
    """By default a worker for each GPU, or else for each core that the memory can back."""
    gpus, cores, memory = machine.visible_gpus(), machine.cores(), machine.memory_bytes()
    workers = workers or len(gpus) or max(min(cores // (threads or 1), memory // _BYTES_PER_WORKER), 1)
    workers = min(workers, most_useful or workers)
    return [
        Slot(threads or max(cores // workers, 1), tuple(gpus[index % len(gpus) :: workers]) if gpus else ())
        for index in range(workers)
    ]
