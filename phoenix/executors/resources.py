"""Decides how many workers to start on this machine, and what each may use."""

import math
import os
import platform
from collections import Counter
from dataclasses import dataclass

from phoenix.system import drivers, machine
from phoenix.system.loading import backend_name

BYTES_PER_WORKER = 1536 << 20  # enough to load TensorFlow and to train
NO_GPUS = ("-1",)  # as CUDA_VISIBLE_DEVICES, this hides every GPU
USABLE_SHARE_OF_A_GPU = 0.9  # CUDA's context and libraries take the rest of its memory
_REMEDIES = {
    "tensorflow": "TensorFlow. Install its CUDA libraries with `pip install 'phoenix-nas[gpu]'`",
    "jax": "JAX. Install its CUDA plug-in",
}
_REMEDY_ON_ARM = "TensorFlow, whose wheel for ARM has no CUDA. Install JAX for CUDA, set KERAS_BACKEND=jax"


@dataclass(frozen=True)
class WorkerOptions:
    """Holds what the spec asks of the workers. None leaves a choice to the executor."""

    workers: int | None = None
    threads: int | None = None
    max_workers: int | None = None  # more could not be kept busy
    gpus_per_worker: float | None = None
    is_synchronous: bool = False  # whether a worker trains one tower on all of its GPUs
    expects_dense: bool = False  # whether the trials seem to be dense towers on a table


@dataclass(frozen=True)
class WorkerResources:
    """Lists the threads and the GPUs that one worker process may use."""

    threads: int
    gpus: tuple[str, ...]
    gpu_share: float = 1  # of each GPU's memory
    expects_dense: bool = False  # If so, it loads Keras only when a trial needs it.

    @property
    def has_gpus(self) -> bool:
        return self.gpus not in ((), NO_GPUS)

    def environment(self) -> dict[str, str]:
        """Returns the environment variables that confine a process to these resources."""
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
        if self.gpu_share < 1:  # this limits JAX, which refuses to have both of the variables set
            name = "XLA_CLIENT_MEM_FRACTION"
            name = name if name in os.environ else "XLA_PYTHON_CLIENT_MEM_FRACTION"
            environment[name] = f"{USABLE_SHARE_OF_A_GPU * self.gpu_share:.4f}"
        return environment | self._devices()

    def _devices(self) -> dict[str, str]:
        if not self.gpus:
            return {}
        listed = ",".join(self.gpus)
        if listed.startswith(drivers.TPU_PREFIX):  # the bounds make the chip a system of its own
            bounds = dict.fromkeys(("TPU_CHIPS_PER_PROCESS_BOUNDS", "TPU_PROCESS_BOUNDS"), "1,1,1")
            return bounds | {"TPU_VISIBLE_CHIPS": listed.removeprefix(drivers.TPU_PREFIX)}
        names = ["CUDA_VISIBLE_DEVICES", *{"HIP_VISIBLE_DEVICES"}.intersection(os.environ)]
        return dict.fromkeys(names, listed) | ({} if self.has_gpus else {"JAX_PLATFORMS": "cpu"})


def allocate(options: WorkerOptions, *, gpus_work: bool = True) -> list[WorkerResources]:
    """Returns each worker's resources. By default each GPU, or else each core, gets one if memory allows."""
    hides_gpus = not gpus_work or options.gpus_per_worker == 0
    gpus, cores = [] if hides_gpus else machine.visible_gpus(), machine.cores()
    each = _gpus_per_worker(gpus, options)
    usual = int(len(gpus) / each + 1e-3) if gpus else cores // (options.threads or 1)
    workers = options.workers or max(min(usual, machine.memory_bytes() // BYTES_PER_WORKER), 1)
    workers = min(workers, options.max_workers or workers)
    if gpus and gpus[0].startswith(drivers.TPU_PREFIX):  # a chip serves one process
        workers, each = min(workers, len(gpus)), 1
    threads = options.threads or max(cores // workers, 1)
    if not gpus:
        must_hide = hides_gpus or machine.is_job_without_gpus()
        return [WorkerResources(threads, NO_GPUS if must_hide else (), 1, options.expects_dense)] * workers
    divided = [tuple(gpus[index % len(gpus) :: workers][: math.ceil(each)]) for index in range(workers)]
    sharers = Counter(divided)
    return [WorkerResources(threads, own, min(each, 1 / sharers[own])) for own in divided]


def _gpus_per_worker(gpus: list[str], options: WorkerOptions) -> float:
    is_synchronous = options.is_synchronous and options.gpus_per_worker is None
    each = max(len(gpus) // (options.workers or 1), 1) if is_synchronous else options.gpus_per_worker or 1
    is_one_a_process = any(gpu.startswith((drivers.MIG_PREFIX, drivers.TPU_PREFIX)) for gpu in gpus)
    return min(each, 1) if is_one_a_process else each


def gpus_for_ray() -> tuple[int, dict[str, str]]:
    """Returns the number of GPUs that a new Ray node offers, and the variables that confine it to them."""
    gpus = [gpu for gpu in machine.visible_gpus() if not gpu.startswith(drivers.TPU_PREFIX)]
    are_named = not all(map(str.isdecimal, gpus))
    return len(gpus), {"CUDA_VISIBLE_DEVICES": ",".join(gpus)} if are_named else {}


def why_unusable(gpus: tuple[str, ...], error: str | None = None) -> str:
    """Explains that these GPUs crashed a worker with `error`, or else that the back end cannot find them."""
    start, backend = f"GPU {', '.join(gpus)} cannot be used", backend_name()
    if error:
        return (
            f"{start}: a worker failed on it ({error}). Check with nvidia-smi that it has free memory, and "
            f"that it is not newer than the installed {backend} supports."
        )
    is_on_arm = backend == "tensorflow" and platform.machine() == "aarch64"
    remedy = _REMEDY_ON_ARM if is_on_arm else _REMEDIES.get(backend)
    return f"{start} by {remedy}, and check the driver with nvidia-smi."
