"""Starts a worker.

python -m phoenix.executors.worker SOCKET PARENT THREADS GPU_SHARE dense|keras [MODULE]...
"""

import ctypes
import os
import signal
import sys
import threading
import time
from collections.abc import Sequence
from functools import partial
from multiprocessing.connection import Connection
from typing import TYPE_CHECKING

from phoenix.core.errors import describe
from phoenix.executors.read_ahead import ReadAhead
from phoenix.executors.resources import USABLE_SHARE_OF_A_GPU
from phoenix.executors.service import serve
from phoenix.executors.trainer import Trainer
from phoenix.system.caches import settings_for_jax
from phoenix.system.loading import backend_name, load_keras_quickly
from phoenix.system.user_modules import load_modules

if TYPE_CHECKING:
    from phoenix.executors.keras_trainer import KerasTrainer

_PR_SET_PDEATHSIG = 1


def main() -> None:
    socket, parent, threads = map(int, sys.argv[1:4])
    _exit_with(parent)
    # A scheduler signals every process of a job. The coordinator decides, so that trials can be saved.
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGUSR1):
        signal.signal(number, signal.SIG_IGN)
    os.set_inheritable(socket, False)
    expects_dense, modules = sys.argv[5] == "dense", sys.argv[6:]
    load_keras = partial(_load_keras, threads, float(sys.argv[4]), modules)
    trainer = Trainer(load_keras, at_once=bool(modules) or not expects_dense)
    if expects_dense:
        from phoenix.training.dense.cpu import warm_up

        warm_up()
    serve(ReadAhead(Connection(socket)), trainer)


def _exit_with(parent: int) -> None:
    """Makes this process end when its parent does."""
    if sys.platform == "linux":  # this works even when a block hangs while holding the interpreter's lock
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, int(signal.SIGKILL))

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


def _load_keras(threads: int, gpu_share: float, modules: Sequence[str]) -> "KerasTrainer":
    """Sets up the back end and the user's modules."""
    if backend_name() == "jax":
        os.environ |= settings_for_jax()
    load_keras_quickly()
    from phoenix.executors.keras_trainer import KerasTrainer
    from phoenix.training import backend
    from phoenix.training.workspace import WorkspaceCache

    backend.use_threads(threads)
    if gpu_share < 1:
        backend.limit_memory(USABLE_SHARE_OF_A_GPU * gpu_share)
    load_modules(modules)
    try:
        backend.try_accelerators()
    except Exception as error:  # a GPU may lack kernels, libraries or memory; the next worker does without it
        sys.exit(describe(error))
    return KerasTrainer(WorkspaceCache())


if __name__ == "__main__":
    main()
