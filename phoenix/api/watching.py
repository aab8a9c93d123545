"""Shows a search's progress in a script or a notebook, and lets an interrupt save its trials."""

import logging
import signal
import sys
import threading
from typing import Any

from phoenix.api.notes import warn
from phoenix.core.observer import Observer, Status
from phoenix.core.terminal import printable
from phoenix.core.trial import Trial

_ALWAYS_HEARD = "phoenix.executors", "phoenix.study.tracking"


class Watcher(Observer):
    """Observes a search on the user's behalf, and also receives what Phoenix logs during it."""

    def on_log(self, record: logging.LogRecord) -> None:
        """Is called with each record that is logged."""

    def close(self) -> None:
        """Restores whatever the watcher has taken over, such as the terminal or a signal's handler."""


class ScriptWatcher(Watcher):
    """Prints notes, failures and each new best trial on stderr, if it is `verbose`."""

    def __init__(self, verbose: bool) -> None:
        self._verbose, self._interrupts = verbose, 0
        self._usual_handler: Any = None

    def on_log(self, record: logging.LogRecord) -> None:
        # Even a caller who wants no progress must learn that, for instance, a GPU is left unused.
        if record.levelno >= logging.WARNING and record.name.startswith(_ALWAYS_HEARD):
            warn(record.getMessage(), RuntimeWarning)
        else:
            self._print(record.getMessage())

    def on_trial_end(self, trial: Trial, status: Status) -> None:
        start = f"[{status.elapsed:4.0f} s] trial {trial.id}"
        if trial.state == "failed":
            self._print(f"{start} failed: {trial.reason}")
        elif status.best and status.best.id == trial.id:
            self._print(f"{start} is the best so far: {status.objective.name} {trial.objective:.4g}")

    def on_training_begin(self) -> None:
        is_main = threading.current_thread() is threading.main_thread()
        if is_main and callable(signal.getsignal(signal.SIGINT)):
            self._usual_handler = signal.signal(signal.SIGINT, self._count_interrupt)

    def stop_requests(self) -> int:
        return self._interrupts

    def close(self) -> None:
        if self._usual_handler:
            signal.signal(signal.SIGINT, self._usual_handler)

    def _print(self, message: str) -> None:
        if self._verbose:
            print(printable(message), file=sys.stderr, flush=True)

    def _count_interrupt(self, number: int, frame: object) -> None:
        self._interrupts += 1
