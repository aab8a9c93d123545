"""Ctrl-C and its kin end a command at once, unless a search has trials to save."""

import signal
from types import FrameType

received: list[int] = []
_deferred = False


class _Signalled(KeyboardInterrupt):
    """Once a plain KeyboardInterrupt has passed through `exec`, as in an import, Python ends by SIGINT."""


def install() -> None:
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGUSR1):
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
            signal.signal(number, _handle)


def defer() -> None:
    """From now on the caller watches `received`."""
    global _deferred
    _deferred = True


def insistence() -> int:
    """How often one signal has come. A scheduler may send two kinds for one event."""
    return max(map(received.count, received), default=0)


def exit_code() -> int:
    return 128 + received[0]


def _handle(number: int, frame: FrameType | None) -> None:
    received.append(number)
    if not _deferred and len(received) == 1:
        raise _Signalled
