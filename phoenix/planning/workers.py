"""Chooses the workers and their memory."""

import dataclasses

from phoenix.executors.resources import USABLE_SHARE_OF_A_GPU, WorkerOptions, WorkerResources, allocate
from phoenix.planning.budget import budget
from phoenix.spec.problem import joins_inputs
from phoenix.spec.settings import Settings
from phoenix.system import drivers
from phoenix.system.memory import WorkerMemory, host_memory

# A GPU on another machine is assumed to have this much memory. That is generous,
# since a tower that is too large fails only its own trial.
_UNSEEN_GPU_BYTES = 80 << 30


@dataclasses.dataclass(frozen=True)
class Hardware:
    """Describes the workers that a search is planned for."""

    has_gpu: bool
    memory: WorkerMemory
    cluster_workers: int | None = None  # is None on a single machine

    @classmethod
    def of(cls, settings: Settings, has_gpu: bool, cluster_workers: int | None = None) -> "Hardware":
        """Works out each worker's memory under these settings."""
        return cls(has_gpu, _worker_memory(settings, has_gpu=has_gpu), cluster_workers)


def worker_options(settings: Settings) -> WorkerOptions:
    """Returns what the settings ask of the workers."""
    given = settings.resources
    return WorkerOptions(
        given.workers or None,
        given.threads_per_worker or None,
        budget(settings).max_trials,
        given.gpus_per_worker if given.has("gpus_per_worker") else None,
        settings.use_synchronous_optimizer,
        _expects_dense(settings),
    )


def _expects_dense(settings: Settings) -> bool:
    """Guesses whether the first trials can do without Keras. The workers start before the data is read."""
    return (settings.problem_type or "DNN") == "DNN" and not joins_inputs(settings)


def planned_workers(settings: Settings, *, has_gpu: bool) -> list[WorkerResources]:
    """Returns the workers without regard to max_trials, so that an extended search plans as it did before."""
    return allocate(dataclasses.replace(worker_options(settings), max_workers=None), gpus_work=has_gpu)


def _worker_memory(settings: Settings, *, has_gpu: bool) -> WorkerMemory:
    workers = planned_workers(settings, has_gpu=has_gpu)
    memory = host_memory(len(workers), settings.resources.memory_mb)
    if settings.resources.memory_mb:
        return memory
    shares = {worker.gpus[0]: worker.gpu_share for worker in workers if worker.has_gpus}
    if has_gpu and not shares:
        return WorkerMemory(memory.on_host, _UNSEEN_GPU_BYTES)
    on_gpus = [
        int(USABLE_SHARE_OF_A_GPU * share * total)
        for gpu, share in shares.items()
        if (total := drivers.nvidia_bytes(gpu, "total"))
    ]
    return WorkerMemory(memory.on_host, min(on_gpus, default=memory.on_host))
