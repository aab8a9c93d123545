"""A worker's requests are read while it sends, so large messages can cross."""

import threading
from multiprocessing import Pipe

import pytest

from phoenix.executors.read_ahead import ReadAhead


def test_large_messages_cross_and_a_closed_connection_ends_the_worker():
    coordinator, theirs = Pipe()
    worker, job, outcome = ReadAhead(theirs), b"j" * (1 << 23), b"o" * (1 << 23)
    assert not worker.poll()
    threading.Thread(target=worker.send, args=(outcome,), daemon=True).start()
    sending = threading.Thread(target=coordinator.send, args=(job,), daemon=True)
    sending.start()
    sending.join(30)
    assert not sending.is_alive()
    assert (coordinator.recv(), worker.recv()) == (outcome, job)
    coordinator.close()
    with pytest.raises(EOFError):
        worker.recv()
