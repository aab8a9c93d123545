"""Long-lived worker processes on this machine. One that crashes, hangs or leaks is replaced."""

import signal
import time
from collections.abc import Callable, Hashable, Sequence
from multiprocessing.connection import wait

from phoenix.errors import ResumableError
from phoenix.executors.executor import Event
from phoenix.executors.messages import Bars, Done, Lost, Predict, Predicted, Ready, Setup, Stop, Train
from phoenix.executors.process import WorkerProcess
from phoenix.executors.resources import Slot
from phoenix.space.hyperparameters import program_of
from phoenix.training.jobs import Job, Outcome

# Chunks take a second or so, so a busy worker that says nothing for this long has hung.
_SILENCE_SECONDS = 900
_MOST_FAILED_STARTS = 3


class LocalExecutor:
    """Workers start at once, and load TensorFlow while the caller reads the data."""

    def __init__(self, slots: Sequence[Slot], modules: Sequence[str], notify: Callable[[str], None]) -> None:
        self.threads = slots[0].threads
        self._modules, self._notify = modules, notify
        self._workers = [WorkerProcess(slot, modules) for slot in slots]
        self._setup: Setup | None = None
        self._failed_starts = 0
        self._unused_gpus: set[str] = set()

    def close(self) -> None:
        for worker in self._workers:
            worker.kill()
        while self._workers:
            self._workers.pop().end()

    @property
    def has_idle_worker(self) -> bool:
        return any(worker.is_ready and not worker.is_busy for worker in self._workers)

    def can_use_gpus(self) -> bool:
        """Before any job. A GPU may be visible and yet lack its libraries, which only a worker can tell."""
        if not self._workers[0].slot.gpus:
            return False
        while not self.has_idle_worker:
            self.poll(0.1)
        return not self._unused_gpus

    def configure(self, setup: Setup) -> None:
        self._setup = setup
        for worker in self._workers:
            worker.has_data = False

    def submit(self, jobs: Sequence[Job]) -> None:
        worker = self._take_idle_worker(program := program_of(jobs[0].candidate))
        worker.last_program = program
        worker.trials = {job.trial_id for job in jobs}
        if not worker.has_data:
            worker.send(self._setup)
            worker.has_data = True
        worker.send(Train(tuple(jobs)))

    def predict(self, request: Predict) -> None:
        self._take_idle_worker().send(request)

    def stop(self, trial_id: int) -> None:
        for worker in self._workers:
            if trial_id in worker.trials:
                worker.send(Stop(trial_id))

    def set_bars(self, trial_id: int, bars: tuple[float, ...]) -> None:
        for worker in self._workers:
            if trial_id in worker.trials:
                worker.send(Bars(trial_id, bars))

    def kill(self, trial_id: int) -> None:
        for worker in self._workers:
            if trial_id in worker.trials:
                worker.kill()

    def poll(self, seconds: float) -> list[Event]:
        wait([worker.connection for worker in self._workers], seconds)
        return [event for worker in list(self._workers) for event in self._listen(worker)]

    def _take_idle_worker(self, program: Hashable = None) -> WorkerProcess:
        """Best of all, one that has just compiled this program."""
        idle = (worker for worker in self._workers if worker.is_ready and not worker.is_busy)
        worker = max(idle, key=lambda worker: worker.last_program == program)
        worker.is_busy, worker.heard_at = True, time.monotonic()
        return worker

    def _listen(self, worker: WorkerProcess) -> list[Event]:
        events: list[Event] = []
        while worker.connection.poll():
            try:
                message = worker.connection.recv()
            except (EOFError, OSError):
                status, how = worker.end(patience=2)
                from_outside = -status in (signal.SIGKILL, signal.SIGTERM)
                return events + self._replace(worker, f"the worker crashed ({how})", from_outside)
            worker.heard_at = time.monotonic()
            match message:
                case Ready(has_accelerator):
                    worker.is_ready, self._failed_starts = True, 0
                    self._check_gpus(worker.slot, has_accelerator)
                case Done(leaking=True):
                    worker.end()
                    return events + self._replace(worker, "the worker was retired", from_outside=True)
                case Done():
                    worker.is_busy = False
                case Predicted():
                    worker.is_busy = False
                    events.append(message)
                case Outcome(trial_id):
                    worker.trials.discard(trial_id)
                    events.append(message)
                case _:
                    events.append(message)
        if (worker.is_busy or not worker.is_ready) and time.monotonic() > worker.heard_at + _SILENCE_SECONDS:
            worker.end()
            events += self._replace(worker, f"the worker hung for {_SILENCE_SECONDS} s", from_outside=False)
        return events

    def _replace(self, worker: WorkerProcess, reason: str, from_outside: bool) -> list[Event]:
        self._workers.remove(worker)
        if not worker.is_ready:
            self._failed_starts += 1
            if not from_outside or self._failed_starts >= _MOST_FAILED_STARTS:
                raise ResumableError(f"A worker could not start: {reason}.")
        self._workers.append(WorkerProcess(worker.slot, self._modules))
        return [Lost(trial_id, reason, from_outside) for trial_id in sorted(worker.trials)]

    def _check_gpus(self, slot: Slot, has_accelerator: bool) -> None:
        if slot.gpus and not has_accelerator and slot.gpus[0] not in self._unused_gpus:
            self._unused_gpus.add(slot.gpus[0])
            self._notify(
                f"GPU {slot.gpus[0]} cannot be used, so its worker trains on the CPU. Install the gpu extra."
            )
