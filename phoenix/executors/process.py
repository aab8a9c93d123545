"""Starts, watches and ends the worker processes of this machine."""

import contextlib
import dataclasses
import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from multiprocessing import Pipe
from multiprocessing.connection import Connection

from phoenix.executors.messages import Ready, WorkerExited
from phoenix.executors.resources import NO_GPUS, WorkerResources


class WorkerProcess:
    """Runs executors/worker.py as a child process, with a connection to it."""

    def __init__(self, resources: WorkerResources, modules: Sequence[str]) -> None:
        self.connection, child_end = Pipe()
        # The log takes TensorFlow's noise and users' prints, and its last line explains a crash.
        self._log = tempfile.TemporaryFile()  # noqa: SIM115 (closed by end)
        expected = "dense" if resources.expects_dense else "keras"
        arguments = (
            child_end.fileno(),
            os.getpid(),
            resources.threads,
            resources.gpu_share,
            expected,
            *modules,
        )
        with child_end:
            self._process = subprocess.Popen(
                # -P keeps the working directory from shadowing libraries.
                [sys.executable, "-P", "-m", "phoenix.executors.worker", *map(str, arguments)],
                stdin=subprocess.DEVNULL,
                stdout=self._log,
                stderr=self._log,
                pass_fds=[child_end.fileno()],
                env=os.environ | resources.environment(),
                start_new_session=True,  # so that the terminal's Ctrl-C does not reach it
            )

    def send(self, message: object) -> None:
        with contextlib.suppress(ConnectionError):  # the next poll finds it dead
            self.connection.send(message)

    def kill(self) -> None:
        if self._process.returncode is None:
            # The whole group is killed, in case a user's block started processes.
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(self._process.pid, signal.SIGKILL)

    def end(self, timeout: float = 0) -> tuple[int, str]:
        """Kills the process unless it exits in time. Returns its exit status, and its end in words."""
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(timeout)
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


class ProcessHandle:
    """Implements WorkerHandle for a local process. If it cannot start on its GPUs, it restarts without."""

    is_scheduled = True

    def __init__(self, resources: WorkerResources, modules: Sequence[str]) -> None:
        self.resources, self._modules = resources, modules
        self._gpu_error: str | None = None
        self.restart()

    @property
    def connection(self) -> Connection:
        return self._process.connection

    def send(self, message: object) -> None:
        if not self.connection.closed:
            self._process.send(message)

    def receive(self, seconds: float = 0) -> list[object]:
        """Returns the new messages, after waiting at most `seconds` for the first."""
        if self.connection.closed:
            time.sleep(max(seconds, 0))
            return []
        messages: list[object] = []
        try:
            while self.connection.poll(0 if messages else seconds):
                messages.append(self._with_gpu_error(self.connection.recv()))
        except (EOFError, OSError):
            status, how = self._process.end(timeout=2)
            was_killed = -status in (signal.SIGKILL, signal.SIGTERM)
            if self.resources.has_gpus and not (self._is_ready or was_killed or self._gpu_error):
                self._gpu_error = how
                self.restart()
            else:
                reason = f"the worker crashed ({how})"
                messages.append(WorkerExited(reason, "killed" if was_killed else "crashed"))
        return messages

    def kill(self) -> None:
        self._process.kill()

    def restart(self) -> None:
        resources = WorkerResources(self.resources.threads, NO_GPUS) if self._gpu_error else self.resources
        self._process, self._is_ready = WorkerProcess(resources, self._modules), False

    def close(self) -> None:
        if not self.connection.closed:
            self._process.end()

    def _with_gpu_error(self, message: object) -> object:
        if isinstance(message, Ready):
            self._is_ready = True
            if self._gpu_error:
                return dataclasses.replace(message, gpus=self.resources.gpus, gpu_error=self._gpu_error)
        return message
