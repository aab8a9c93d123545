"""The coordinator's handle on one worker process."""

import contextlib
import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Hashable, Sequence
from multiprocessing import Pipe

from phoenix.executors.resources import Slot


class WorkerProcess:
    def __init__(self, slot: Slot, modules: Sequence[str]) -> None:
        self.slot = slot
        self.is_ready = self.is_busy = self.has_data = False
        self.trials: set[int] = set()
        self.last_program: Hashable = None
        self.heard_at = time.monotonic()
        self.connection, theirs = Pipe()
        # Holds TensorFlow's noise and users' prints; its end explains a crash.
        self._log = tempfile.TemporaryFile()  # noqa: SIM115 (closed by end)
        arguments = map(str, (theirs.fileno(), os.getpid(), slot.threads, *modules))
        with theirs:
            self._process = subprocess.Popen(
                # -P keeps the working directory from shadowing libraries.
                [sys.executable, "-P", "-m", "phoenix.executors.worker", *arguments],
                stdin=subprocess.DEVNULL,
                stdout=self._log,
                stderr=self._log,
                pass_fds=[theirs.fileno()],
                env=os.environ | slot.environment(),
                start_new_session=True,  # out of reach of the terminal's Ctrl-C
            )

    def send(self, message: object) -> None:
        with contextlib.suppress(ConnectionError):  # the next poll finds it dead
            self.connection.send(message)

    def kill(self) -> None:
        if self._process.returncode is None:
            # The whole group, in case a user's block started processes.
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(self._process.pid, signal.SIGKILL)

    def end(self, patience: float = 0) -> tuple[int, str]:
        """Returns the exit status, and how the process ended in words."""
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(patience)
        self.kill()
        status = self._process.wait()
        self.connection.close()
        with self._log:
            self._log.seek(max(self._log.seek(0, os.SEEK_END) - 2000, 0))
            lines = self._log.read().decode(errors="replace").strip().splitlines()
        how = f"signal {-status}, {signal.strsignal(-status)}" if status < 0 else f"exit code {status}"
        if status == -signal.SIGKILL:
            return status, f"{how}; perhaps out of memory"
        return status, f"{how}; its last output: {lines[-1].strip()[:300]}" if lines else how
