"""The coordinator's CPU time in a short search: until its first job, for each trial, and after the last.

python scripts/benchmark_coordinator.py TABLE.csv... [--label label] [--trials 30]

Each search runs in a new process, with simulated workers whose own time is left out. Nearly all of their
trials need calibrating, which is the dearest case. PYTHONPATH can name another checkout to measure.
"""

import argparse
import contextlib
import io
import multiprocessing
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from unittest import mock

from simulated_workers import SimulatedPool

from phoenix.cli.main import main as phoenix
from phoenix.training.jobs import Job, Outcome


class TimedPool(SimulatedPool):
    first_job = last_outcome = simulating = 0.0

    def submit(self, jobs: Sequence[Job], places: int = 1) -> None:
        self.first_job = self.first_job or time.process_time()
        super().submit(jobs, places)

    def _outcome(self, job: Job, step: int, seconds: float) -> Outcome:
        start = time.process_time()
        outcome = super()._outcome(job, step, seconds)
        self.last_outcome = time.process_time()
        self.simulating += self.last_outcome - start
        return outcome


def print_search(table: str, label: str, trials: int) -> None:
    pool, log = TimedPool(2, trial_seconds=3), io.StringIO()
    with (
        tempfile.TemporaryDirectory() as out,
        mock.patch("phoenix.study.launch.LocalExecutor", lambda *_: pool),
        mock.patch("time.monotonic", pool.now),
        contextlib.redirect_stdout(log),
        contextlib.redirect_stderr(log),
        contextlib.suppress(SystemExit),
    ):
        sys.argv[1:] = "search", "--data", table, "--label", label, "--max_trials", str(trials), "--out", out
        sys.argv += "--set", "training.trials_per_stack: 1"
        phoenix()
    if pool.trials < trials:
        sys.exit(log.getvalue())
    each = (pool.last_outcome - pool.first_job - pool.simulating) / (trials - 1)
    closing, name = time.process_time() - pool.last_outcome, Path(table).resolve()
    print(f"| {name.parent.name}/{name.name} | {pool.first_job:.2f} | {1e3 * each:.0f} | {closing:.2f} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="+")
    parser.add_argument("--label", default="label")
    parser.add_argument("--trials", type=int, default=30)
    given = parser.parse_args()
    print("| Table | Until the first job, s | Each trial, ms | After the last, s |", flush=True)
    for table in given.tables:
        arguments = table, given.label, given.trials
        search = multiprocessing.get_context("spawn").Process(target=print_search, args=arguments)
        search.start()
        search.join()


if __name__ == "__main__":
    main()
