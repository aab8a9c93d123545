"""The coordinator controls a Ray actor, and those that replace it, through a handle."""

import math
import time
from collections.abc import Callable
from typing import Any

import ray

from phoenix.executors.messages import (
    Done,
    Encode,
    Predict,
    Predicted,
    Ready,
    Setup,
    Train,
    WorkerExited,
    with_encoders_in_memory,
)

_CALL_SECONDS = 0.5  # the longest that a request waits for the call before it
_IDLE_SECONDS = 1.0  # the time between calls to an idle worker
_KILL_SECONDS = 30  # If a worker has not ended after this long, its actor is killed.


class RayHandle:
    """Implements WorkerHandle for a Ray actor. One call runs at a time, so requests keep their order."""

    def __init__(self, new_actor: Callable[[], Any], share: Callable[[Setup], Any]) -> None:
        self._new_actor, self._share = new_actor, share
        self._actor: Any = None
        self.call: Any = None
        self.close_call: Any = None
        self.restart()

    def send(self, message: object) -> None:
        self._requests.append(
            self._share(message) if isinstance(message, Setup) else with_encoders_in_memory(message)
        )
        if isinstance(message, Train | Predict | Encode):
            self._is_idle, self._received_request = False, False

    def kill(self) -> None:
        self.send("kill")
        self._abandon_at = time.monotonic() + _KILL_SECONDS

    def restart(self) -> None:
        self._requests: list[object] = []
        self._is_idle, self._received_request, self._carries_requests = False, True, False
        self._abandon_at, self._called_at = math.inf, 0.0
        if self._actor is None:
            self._actor, self.is_scheduled = self._new_actor(), False
        else:
            self.send("restart")

    def close(self) -> None:
        """Releases the actor, which ends once `close_call` is answered."""
        if self._actor is not None and self.is_scheduled:
            self.close_call = self._actor.close.remote()
        elif self._actor is not None:
            ray.kill(self._actor)
        self._actor = self.call = None

    def keep_calling(self) -> None:
        """Starts the next call to the actor, if the last has returned and there is a reason for one."""
        now = time.monotonic()
        if now > self._abandon_at:
            self._abandon_at = math.inf
            ray.kill(self._actor)
        is_due = self._requests or not self._is_idle or now > self._called_at + _IDLE_SECONDS
        if self.call is None and is_due:
            # Requests are confirmed at once, to tell a trial that started from one sent to a dead node.
            seconds = 0 if self._requests or self._is_idle or not self.is_scheduled else _CALL_SECONDS
            self.call = self._actor.exchange.remote(self._requests, seconds)
            self._carries_requests = bool(self._requests)
            self._requests, self._called_at = [], now

    def receive(self) -> list[object]:
        """Returns the messages that `call` brought, once it is ready."""
        call, self.call = self.call, None
        try:
            messages: list[object] = ray.get(call)
        except ray.exceptions.RayError as error:
            ray.kill(self._actor)
            self._actor = None
            return [self._describe_exit(error)]
        self.is_scheduled = True
        self._received_request |= self._carries_requests
        if messages:  # A worker that said it was done may have gone on to jobs that were on their way.
            has_more = any(isinstance(request, Train) for request in self._requests)
            self._is_idle = isinstance(messages[-1], Ready | Done | Predicted) and not has_more
        return messages

    def _describe_exit(self, error: Exception) -> WorkerExited:
        last_line = str(error).strip().splitlines()[-1][:300].strip(". \t")
        if isinstance(error, ray.exceptions.RayTaskError) or getattr(error, "actor_init_failed", False):
            return WorkerExited(f"its Ray actor failed ({last_line})", "unusable node", False)
        return WorkerExited(f"its Ray node or actor was lost ({last_line})", "killed", self._received_request)
