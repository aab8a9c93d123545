"""The coordinator's handle on one Ray actor, and on those that take its place."""

import math
import time
from collections.abc import Callable
from typing import Any

import ray

from phoenix.executors.messages import Done, Ended, Predict, Predicted, Ready, Setup, Train
from phoenix.executors.ray_host import Command

# The longest that an order waits for the call before it; and the time between calls to an idle worker.
_CALL_SECONDS, _IDLE_SECONDS = 0.5, 1.0
_KILL_SECONDS = 30  # after which the actor itself is killed


class RayLink:
    """One call is under way at a time, so orders keep their order."""

    def __init__(self, new_actor: Callable[[], Any], share: Callable[[Setup], Any]) -> None:
        self._new_actor, self._share = new_actor, share
        self._actor: Any = None
        self.call: Any = None
        self.farewell: Any = None
        self.restart()

    def send(self, message: object) -> None:
        self._orders.append(self._share(message) if isinstance(message, Setup) else message)
        if isinstance(message, Train | Predict):
            self._is_idle, self._has_its_order = False, False

    def kill(self) -> None:
        self._command("kill")
        self._abandon_at = time.monotonic() + _KILL_SECONDS

    def restart(self) -> None:
        self._orders: list[object] = []
        self._is_idle, self._has_its_order, self._carries_orders = False, True, False
        self._abandon_at, self._called_at = math.inf, 0.0
        if self._actor is None:
            self._actor, self.is_placed = self._new_actor(), False
        else:
            self._command("restart")

    def close(self) -> None:
        """The actor ends once `farewell` is answered, since nothing refers to it then."""
        if self._actor is not None and self.is_placed:
            self.farewell = self._actor.close.remote()
        elif self._actor is not None:
            ray.kill(self._actor)
        self._actor = self.call = None

    def keep_calling(self) -> None:
        now = time.monotonic()
        if now > self._abandon_at:
            self._abandon_at = math.inf
            ray.kill(self._actor)
        if self.call is None and (self._orders or not self._is_idle or now > self._called_at + _IDLE_SECONDS):
            # Orders are confirmed at once, which tells a trial that began from one sent to a dead node.
            seconds = 0 if self._orders or self._is_idle or not self.is_placed else _CALL_SECONDS
            self.call = self._actor.exchange.remote(self._orders, seconds)
            self._carries_orders = bool(self._orders)
            self._orders, self._called_at = [], now

    def receive(self) -> list[object]:
        """Once `call` is ready."""
        call, self.call = self.call, None
        try:
            messages: list[object] = ray.get(call)
        except ray.exceptions.RayError as error:
            ray.kill(self._actor)
            self._actor = None
            return [self._ending(error)]
        self.is_placed = True
        self._has_its_order |= self._carries_orders
        self._is_idle |= any(isinstance(one, Ready | Done | Predicted) for one in messages)
        return messages

    def _command(self, command: Command) -> None:
        self._orders.append(command)

    def _ending(self, error: Exception) -> Ended:
        last_line = str(error).strip().splitlines()[-1][:300].strip(". \t")
        if isinstance(error, ray.exceptions.RayTaskError) or getattr(error, "actor_init_failed", False):
            return Ended(f"its Ray actor failed ({last_line})", "unfit", had_its_order=False)
        return Ended(f"its Ray node or actor was lost ({last_line})", "killed", self._has_its_order)
