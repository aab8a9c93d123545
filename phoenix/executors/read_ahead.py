"""Reads a worker's requests as they come, even while the worker computes or sends.

A job may be sent to a worker that is training. If that worker were sending an outcome just then, and neither
message fitted in the pipe, each side would otherwise wait for the other.
"""

import contextlib
import pickle
import queue
import threading
from multiprocessing.connection import Connection


class ReadAhead:
    """Stands in for the worker's end of its connection."""

    def __init__(self, connection: Connection) -> None:
        self.send = connection.send
        self._received: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        threading.Thread(target=self._read, args=(connection,), daemon=True).start()

    def poll(self) -> bool:
        return not self._received.empty()

    def recv(self) -> object:
        """Returns the next request. Raises EOFError once the coordinator has closed the connection."""
        return pickle.loads(self._received.get())

    def _read(self, connection: Connection) -> None:
        with contextlib.suppress(EOFError, OSError):
            while True:
                self._received.put(connection.recv_bytes())
        self._received.put(b"")
