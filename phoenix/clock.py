"""A run's wall time, over all the commands that have worked on it."""

import math
import time
from dataclasses import dataclass


@dataclass(frozen=True)
class Clock:
    started: float  # when this command began, by time.monotonic
    earlier: float = 0.0
    limit: float | None = None

    def elapsed(self) -> float:
        return self.earlier + time.monotonic() - self.started

    def left(self) -> float:
        return math.inf if self.limit is None else self.limit - self.elapsed()
