"""The local executor runs workers on this machine."""

import dataclasses
import logging
from collections.abc import Sequence
from multiprocessing.connection import wait

from phoenix.executors.messages import Ready
from phoenix.executors.pool import Pool
from phoenix.executors.process import ProcessHandle
from phoenix.executors.resources import WorkerResources, why_unusable

logger = logging.getLogger(__name__)

_MOST_MERGED_THREADS = 8  # A small batch cannot keep more busy.


class LocalExecutor(Pool[ProcessHandle]):
    """Starts its workers at once, so that they load TensorFlow while the caller reads the data."""

    def __init__(
        self,
        workers: Sequence[WorkerResources],
        modules: Sequence[str],
        without_gpus: Sequence[WorkerResources] = (),
    ) -> None:
        """The workers in `without_gpus` replace `workers` if it turns out that no GPU can be used."""
        super().__init__()
        self._modules, self._without_gpus = modules, without_gpus
        self._unusable: set[str] = set()
        self._start(workers)

    def can_use_gpus(self) -> bool:
        if not any(handle.resources.has_gpus for handle in self._workers):
            return False
        while not all(worker.ready for worker in self._workers.values()):
            self.poll(0.1)
        on_the_cpu = [handle for handle, w in self._workers.items() if not (w.ready and w.ready.devices)]
        if len(on_the_cpu) < self.size:
            for handle in on_the_cpu:  # their trials would take many times as long as the others'
                self._remove(handle)
            return True
        if len(self._without_gpus) > self.size:
            self.close()
            self._start(self._without_gpus)
        return False

    def merge_workers(self) -> None:
        cores = self.size * self.threads
        threads = min(cores, _MOST_MERGED_THREADS)
        if threads > self.threads and not any(handle.resources.has_gpus for handle in self._workers):
            merged = dataclasses.replace(next(iter(self._workers)).resources, threads=threads)
            self.close()
            self._start([merged] * (cores // threads))

    def describe(self) -> str:
        ready = filter(None, (worker.ready for worker in self._workers.values()))
        gpus = dict.fromkeys(gpu for one in ready for gpu in one.gpus[: one.devices])
        devices = f"GPU {', '.join(gpus)}" if gpus else "the CPU"
        return f"Workers: {self.size} on {devices}; threads each: {self.threads}"

    def _start(self, workers: Sequence[WorkerResources]) -> None:
        self.threads = workers[0].threads
        for resources in workers:
            self._add(ProcessHandle(resources, self._modules))

    def _receive(self, seconds: float) -> list[tuple[ProcessHandle, list[object]]]:
        handles = {handle.connection: handle for handle in self._workers}
        heard = set(wait(list(handles), seconds))
        return [(handle, handle.receive()) for connection, handle in handles.items() if connection in heard]

    def _on_ready(self, ready: Ready) -> None:
        if ready.gpus and not ready.devices and not self._unusable.issuperset(ready.gpus):
            self._unusable.update(ready.gpus)
            logger.warning(why_unusable(ready.gpus, ready.gpu_error))
