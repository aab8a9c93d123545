"""A worker's main loop answers the coordinator's requests. Only further jobs may join one in progress."""

import time
from typing import TYPE_CHECKING

from phoenix.executors.messages import (
    ConvertModel,
    Done,
    Encode,
    MeasureModel,
    Predict,
    Predicted,
    RungThresholds,
    Setup,
    Stop,
    Train,
)
from phoenix.executors.read_ahead import ReadAhead
from phoenix.training.jobs import Job, Progress

if TYPE_CHECKING:
    from phoenix.executors.trainer import Trainer

_REPORT_SECONDS = 0.25


def serve(connection: ReadAhead, trainer: "Trainer") -> None:
    """Hands each request to the trainer and sends back its answers, until the process is killed."""
    connection.send(trainer.ready())
    while True:
        match connection.recv():
            case Setup() as setup:
                trainer.configure(setup, connection.send)
            case Train(jobs):
                monitor = _Monitor(connection, jobs)
                while waiting := monitor.arrivals():
                    trainer.train(waiting, monitor, connection.send, monitor.arrivals)
                connection.send(Done(trainer.needs_restart()))
            case Predict() as request:
                connection.send(Predicted(trainer.predict(request)))
            case Encode() as request:
                connection.send(trainer.encode(request))
            case MeasureModel() as request:
                connection.send(trainer.measure(request))
            case ConvertModel() as request:
                connection.send(trainer.convert(request))
            case Stop() | RungThresholds():
                pass  # the trial ended while this message was on its way


class _Monitor:
    """Reports progress between training steps, and returns the ids of the trials that must stop."""

    def __init__(self, connection: ReadAhead, jobs: tuple[Job, ...]) -> None:
        self._connection = connection
        self._arrived: list[Job] = []
        self._thresholds: dict[int, list[float]] = {}  # the jobs' own lists
        self._stopped: set[int] = set()
        self._next_report = 0.0
        self._accept(jobs)

    def __call__(self, reports: list[Progress]) -> set[int]:
        if time.monotonic() >= self._next_report:
            self._next_report = time.monotonic() + _REPORT_SECONDS
            for report in reports:
                self._connection.send(report)
        self._read_requests()
        return self._stopped

    def arrivals(self) -> list[Job]:
        """Returns the jobs that have not been handed out yet."""
        self._read_requests()
        arrived, self._arrived = self._arrived, []
        return arrived

    def _accept(self, jobs: tuple[Job, ...]) -> None:
        for job in jobs:
            self._arrived.append(job)
            self._thresholds[job.trial_id] = job.thresholds
            self._stopped.discard(job.trial_id)  # A trial that was paused may come back.

    def _read_requests(self) -> None:
        while self._connection.poll():
            match self._connection.recv():
                case Train(jobs):
                    self._accept(jobs)
                case Stop(trial_id):
                    self._stopped.add(trial_id)
                case RungThresholds(trial_id, thresholds) if trial_id in self._thresholds:
                    self._thresholds[trial_id][:] = thresholds
