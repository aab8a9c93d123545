"""One writer a run folder. The kernel holds the lock, so it ends with its process however that dies."""

import fcntl
import os
import socket
import time
from pathlib import Path

from phoenix.errors import UserError

LOCK_FILE = "phoenix.lock"

# A reader that asks whether the search lives takes the lock for an instant.
_ATTEMPTS, _PAUSE_SECONDS = 10, 0.05


class RunLock:
    def __init__(self, folder: Path) -> None:
        self._file = (folder / LOCK_FILE).open("a+")
        for _ in range(_ATTEMPTS):
            if _try_lock(self._file.fileno(), fcntl.LOCK_EX):
                self._file.truncate(0)
                print(f"process {os.getpid()} on {socket.gethostname()}", file=self._file, flush=True)
                return
            time.sleep(_PAUSE_SECONDS)
        self._file.seek(0)
        holder = self._file.read().strip()
        self._file.close()
        raise UserError(
            f"Another search is running in {folder} ({holder}). Wait for it, or choose another --out."
        )

    def release(self) -> None:
        self._file.close()


def is_locked(folder: Path) -> bool:
    try:
        with (folder / LOCK_FILE).open() as file:
            return not _try_lock(file.fileno(), fcntl.LOCK_SH)
    except FileNotFoundError:
        return False


def _try_lock(descriptor: int, kind: int) -> bool:
    try:
        fcntl.flock(descriptor, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
