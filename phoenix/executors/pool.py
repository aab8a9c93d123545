"""A pool keeps workers alive wherever they run, and replaces any that crashes, hangs or leaks memory."""

import abc
import logging
import time
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Generic, Protocol, TypeVar

from phoenix.core.candidate import program_of
from phoenix.core.errors import ResumableError
from phoenix.executors.executor import Event
from phoenix.executors.messages import (
    Done,
    Encode,
    Predict,
    Predicted,
    Ready,
    RungThresholds,
    Setup,
    Stop,
    Train,
    TrialLost,
    WorkerExited,
)
from phoenix.training.jobs import Job, Notice, Outcome

logger = logging.getLogger(__name__)

# A busy worker reports about once a second, so one that is silent for this long has hung.
SILENCE_SECONDS = 900.0
_MAX_FAILED_STARTS = 3
_NO_TRIAL = 0  # the id in the TrialLost that ends a prediction


class WorkerHandle(Protocol):
    """Controls a worker process and its replacements. After an exit, it drops requests until `restart`."""

    @property
    def is_scheduled(self) -> bool:
        """Whether the worker has a node to run on."""

    def send(self, message: object) -> None: ...

    def kill(self) -> None: ...

    def restart(self) -> None: ...

    def close(self) -> None: ...


H = TypeVar("H", bound=WorkerHandle)


@dataclass
class _Worker:
    """Holds what the pool knows about a handle's current process."""

    failed_starts: int = 0
    ready: Ready | None = None
    request: Train | Predict | Encode | None = None
    has_data: bool = False
    last_program: Hashable = None
    trials: set[int] = field(default_factory=set)
    places: int = 1  # for trials that train side by side
    thresholds: dict[int, RungThresholds] = field(default_factory=dict)  # not yet sent
    kill_reason: WorkerExited | None = None  # set while the pool is killing it
    last_message_at: float = field(default_factory=lambda: time.monotonic())

    @property
    def is_idle(self) -> bool:
        return bool(self.ready) and not self.request and not self.kill_reason

    @property
    def has_free_place(self) -> bool:
        return 0 < len(self.trials) < self.places and not self.kill_reason


class Pool(abc.ABC, Generic[H]):
    """Implements the Executor protocol over worker handles. A subclass starts them and reads from them."""

    threads: int

    def __init__(self) -> None:
        self._warned_causes: set[str] = set()
        self._workers: dict[H, _Worker] = {}
        self._handle_of: dict[int, H] = {}  # by trial
        self._setup: Setup | None = None
        self._scheduled_at = time.monotonic()

    @abc.abstractmethod
    def _receive(self, seconds: float) -> Iterable[tuple[H, Sequence[object]]]:
        """Returns each worker's new messages, after waiting at most `seconds` for the first."""

    @abc.abstractmethod
    def _on_ready(self, ready: Ready) -> None:
        """Tells the user what they need to know about a worker that has just started."""

    @property
    def size(self) -> int:
        return len(self._workers)

    @property
    def has_idle_worker(self) -> bool:
        return any(worker.is_idle for worker in self._workers.values())

    @property
    def has_free_place(self) -> bool:
        return any(worker.has_free_place for worker in self._workers.values())

    def close(self) -> None:
        for handle in self._workers:
            handle.kill()
        while self._workers:
            self._workers.popitem()[0].close()

    def merge_workers(self) -> None:
        pass

    def configure(self, setup: Setup) -> None:
        self._setup = setup
        for worker in self._workers.values():
            worker.has_data = False

    def submit(self, jobs: Sequence[Job], places: int = 1) -> None:
        program = program_of(jobs[0].candidate)
        handle, worker = self._idle_worker(program) if self.has_idle_worker else self._emptiest_worker()
        worker.last_program, worker.places = program, places if worker.ready and worker.ready.devices else 1
        worker.trials |= {job.trial_id for job in jobs}
        self._handle_of |= dict.fromkeys(worker.trials, handle)
        if not worker.has_data:
            handle.send(self._setup)
            worker.has_data = True
        self._send_request(handle, Train(tuple(jobs)))

    def predict(self, request: Predict | Encode) -> None:
        if isinstance(request, Predict):
            return self._send_request(self._idle_worker()[0], request)
        handle, worker = self._idle_worker(request.program)
        is_compiled, worker.last_program = worker.last_program == request.program, request.program
        self._send_request(handle, request.without_weights() if is_compiled else request)

    def stop(self, trial_id: int) -> None:
        if handle := self._handle_of.get(trial_id):
            handle.send(Stop(trial_id))

    def set_thresholds(self, trial_id: int, thresholds: tuple[float, ...]) -> None:
        # They are sent after the worker's next message, since they would fill the pipe of one that hangs.
        if handle := self._handle_of.get(trial_id):
            self._workers[handle].thresholds[trial_id] = RungThresholds(trial_id, thresholds)

    def kill(self, trial_id: int) -> None:
        if handle := self._handle_of.get(trial_id):
            self._kill_worker(handle, WorkerExited("the worker was stopped", "killed"))

    def poll(self, seconds: float) -> list[Event]:
        events = []
        for handle, messages in self._receive(seconds):
            for message in messages:
                events += self._on_message(handle, message)
        self._check_timeouts()
        return events

    def _add(self, handle: H) -> None:
        self._workers[handle] = _Worker()

    def _remove(self, handle: H) -> None:
        del self._workers[handle]
        handle.close()

    def _idle_worker(self, program: Hashable = None) -> tuple[H, _Worker]:
        """Returns an idle worker, preferring one that has just compiled this program."""
        idle = (item for item in self._workers.items() if item[1].is_idle)
        return max(idle, key=lambda item: item[1].last_program == program)

    def _emptiest_worker(self) -> tuple[H, _Worker]:
        with_room = (item for item in self._workers.items() if item[1].has_free_place)
        return min(with_room, key=lambda item: len(item[1].trials))

    def _send_request(self, handle: H, request: Train | Predict | Encode) -> None:
        handle.send(request)
        worker = self._workers[handle]
        worker.request, worker.last_message_at = request, time.monotonic()

    def _on_message(self, handle: H, message: object) -> list[Event]:
        """Updates what is known of a worker, and returns the events that its message causes."""
        worker = self._workers[handle]
        worker.last_message_at = time.monotonic()
        while worker.thresholds:
            handle.send(worker.thresholds.popitem()[1])
        match message:
            case Ready():
                worker.ready, worker.failed_starts = message, 0
                self._on_ready(message)
            case Done() if worker.trials:
                pass  # More jobs were on their way to it.
            case Done(needs_restart):
                worker.request = None
                if needs_restart:
                    self._kill_worker(handle, WorkerExited("the worker was retired", "killed"))
            case Notice():
                self._warn_once(message)
            case WorkerExited():
                return self._replace(handle, worker.kill_reason or message)
            case _:
                if isinstance(message, Predicted):
                    worker.request = None
                elif isinstance(message, Outcome):
                    worker.trials.discard(message.trial_id)
                    self._handle_of.pop(message.trial_id, None)
                return [message]  # type: ignore[list-item]
        return []

    def _warn_once(self, notice: Notice) -> None:
        if notice.cause not in self._warned_causes:
            self._warned_causes.add(notice.cause)
            logger.warning(notice.message)

    def _kill_worker(self, handle: H, kill_reason: WorkerExited) -> None:
        if not self._workers[handle].kill_reason:
            self._workers[handle].kill_reason = kill_reason
            handle.kill()

    def _check_timeouts(self) -> None:
        """Kills workers that have hung, and raises ResumableError if no node has had room for too long."""
        now = time.monotonic()
        for handle, worker in self._workers.items():
            if not handle.is_scheduled:
                worker.last_message_at = now
                continue
            self._scheduled_at = now
            if not worker.is_idle and now > worker.last_message_at + SILENCE_SECONDS:
                reason = f"the worker hung for {SILENCE_SECONDS:g} s"
                self._kill_worker(handle, WorkerExited(reason, "crashed"))
        if now > self._scheduled_at + SILENCE_SECONDS:
            raise ResumableError(f"No node has had room for a worker for {SILENCE_SECONDS:g} s.")

    def _replace(self, handle: H, exited: WorkerExited) -> list[Event]:
        """Restarts a worker that has exited, or drops one that cannot start. Returns its lost trials."""
        worker = self._workers[handle]
        failed_starts = 0 if worker.ready else worker.failed_starts + 1
        max_failed_starts = _MAX_FAILED_STARTS if exited.cause == "killed" else 1
        if exited.cause == "unusable node" or failed_starts >= max_failed_starts:
            self._remove(handle)
            if not self._workers:
                raise ResumableError(f"A worker could not start: {exited.reason}.")
            if any(other.ready for other in self._workers.values()):
                logger.warning(f"A worker that could not start is left out: {exited.reason}.")
        else:
            self._workers[handle] = _Worker(failed_starts)
            handle.restart()
        # When several trials train together, nothing shows which of them caused a crash.
        is_retryable = exited.cause != "crashed" or len(worker.trials) > 1
        for trial_id in worker.trials:
            del self._handle_of[trial_id]
        lost = [_NO_TRIAL] if isinstance(worker.request, Predict | Encode) else sorted(worker.trials)
        return [TrialLost(one, exited.reason, is_retryable, exited.received_request) for one in lost]
