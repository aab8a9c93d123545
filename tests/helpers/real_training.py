"""Trains for real in the test's own process, with one cache of compiled programs for all tests."""

from helpers.worker_threads import WorkerThreads
from phoenix.executors.keras_trainer import KerasTrainer
from phoenix.executors.trainer import Trainer
from phoenix.training.workspace import WorkspaceCache

CACHE = WorkspaceCache(max_bytes=1 << 40)


class InProcess(WorkerThreads):
    """Gives each worker the real trainer."""

    def new_trainer(self):
        return Trainer(lambda: KerasTrainer(CACHE))
