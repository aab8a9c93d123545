"""An executor is the coordinator's view of the workers that train its trials."""

from collections.abc import Sequence
from typing import Protocol

from phoenix.executors.messages import Encode, Predict, Predicted, Setup, TrialLost
from phoenix.training.jobs import Checkpoint, Job, Outcome, Progress

Event = Progress | Checkpoint | Outcome | TrialLost | Predicted


class Executor(Protocol):
    """Sends work to workers without waiting, and reports what happens to it as events."""

    @property
    def threads(self) -> int:
        """The number of threads in each worker."""

    @property
    def size(self) -> int:
        """The number of workers, including those that are still starting."""

    @property
    def has_idle_worker(self) -> bool: ...

    @property
    def has_free_place(self) -> bool:
        """Whether a worker that is training has room for another job."""

    def can_use_gpus(self) -> bool:
        """Waits for the workers to try their GPUs, which may lack libraries. Call it before any job."""

    def describe(self) -> str:
        """Returns one line about the workers and their devices."""

    def close(self) -> None: ...

    def merge_workers(self) -> None:
        """Replaces the workers, which must be idle, with as few as can make use of their cores."""

    def configure(self, setup: Setup) -> None:
        """Sets the data and the training plan for all later jobs."""

    def submit(self, jobs: Sequence[Job], places: int = 1) -> None:
        """Sends jobs to one idle worker, or else to a free place. Each ends in one Outcome or one TrialLost.

        A worker with an accelerator then has free places for as long as it has fewer than `places` trials.
        """

    def predict(self, request: Predict | Encode) -> None:
        """Sends rows to an idle worker. The request ends in one Predicted or one TrialLost."""

    def stop(self, trial_id: int) -> None:
        """Asks a trial to save itself and end after its current steps."""

    def set_thresholds(self, trial_id: int, thresholds: tuple[float, ...]) -> None:
        """Replaces a running trial's thresholds for successive halving."""

    def kill(self, trial_id: int) -> None:
        """Kills the worker that runs this trial, and starts another."""

    def poll(self, seconds: float) -> list[Event]:
        """Returns the new events, after waiting at most `seconds` for the first."""
