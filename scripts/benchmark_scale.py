"""How far one coordinator goes. Run nothing beside it.

python scripts/benchmark_scale.py [--workers 256,512] [--trials 100000] [--folder DIR]

The command, strategy, pool and run folder are real, and so is the time that they take. Only the workers are
simulated, and the clock skips the time in which the coordinator would wait for them.
"""

import argparse
import contextlib
import io
import json
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from unittest import mock

import numpy as np
from commands import output_of
from simulated_workers import SimulatedPool

from phoenix.cli import main as cli
from phoenix.core.trial import Trial
from phoenix.planning.config import search_space
from phoenix.runs.codecs import encode_start
from phoenix.runs.folder import JOURNAL, Run
from phoenix.runs.journal import JournalWriter, read_journal

TRIAL_SECONDS, SEARCH_SECONDS = 30, 300
PROBLEM = "search", "--data", "sklearn:digits", "--label", "target", "--set", "training.trials_per_stack: 1"


def simulate(run: Path, workers: int, *flags: str) -> SimulatedPool:
    """For SEARCH_SECONDS more."""
    spent = Run(run).history.elapsed if run.exists() else 0
    pool, log = SimulatedPool(workers, TRIAL_SECONDS), io.StringIO()
    arguments = [*PROBLEM, "--out", str(run), "--time_limit", f"{spent + SEARCH_SECONDS:.0f}s", *flags]
    with (
        mock.patch("phoenix.study.launch.LocalExecutor", lambda *_: pool),
        mock.patch("time.monotonic", pool.now),
        contextlib.redirect_stdout(log),
        contextlib.redirect_stderr(log),
    ):
        code = cli.run(arguments, pool.now())
    if code:
        sys.exit(log.getvalue())
    return pool


def print_busy(title: str, workers: int, pool: SimulatedPool) -> None:
    busy, pace = pool.busy_share(), pool.trials / SEARCH_SECONDS
    print(f"| {title} | {workers} | {busy:.1%} | {pace:.1f} | {pool.coordinator_share():.0%} |", flush=True)


def lengthen(path: Path, trials: int) -> None:
    """Adds random towers, each with the records of a trial that was completed and later pruned."""
    run, rng = Run(path), np.random.default_rng(0)
    space, records = search_space(run.settings, None), read_journal(path / JOURNAL)
    result = next(r["fields"] for r in records if r.get("fields", {}).get("state") == "completed")
    worst, elapsed = max(trial.objective or 0 for trial in run.leaderboard()), run.history.elapsed
    with contextlib.closing(JournalWriter(path / JOURNAL)) as journal, mock.patch("os.fsync"):
        for trial in run.history.trials.values():
            if trial.state == "interrupted":  # else a resumed search would go on with it, and propose nothing
                ending = {"state": "failed", "checkpoint": None}
                journal.append({"event": "changed", "fields": ending, "id": trial.id, "elapsed": elapsed})
        for number in range(len(run.history.trials) + 1, trials + 1):
            tower = space.build(
                space.random_choices(rng.choice(space.depths), rng), space.random_hparams(rng)
            )
            own = {"objective": worst + rng.random(), "weights": f"weights/{number}-step1-weights.npz"}
            for record in (
                {"event": "started", **encode_start(Trial(number, tower, number, 1))},
                {"event": "changed", "fields": result | own},
                {"event": "changed", "fields": {"weights": None}},
            ):
                journal.append({**record, "id": number, "elapsed": elapsed})


def seconds_of(*command: object) -> float:
    start = time.perf_counter()
    output_of(*command)
    return time.perf_counter() - start


def seconds_to_resume(run: Path, trials: int, *flags: str) -> float:
    """With a real worker, from the command's start until a new trial is in the journal."""
    command = [sys.executable, "-m", "phoenix", *PROBLEM, "--out", str(run), "--workers", "1", *flags]
    start, news = time.perf_counter(), ""
    with (run / JOURNAL).open() as journal:
        journal.seek(0, io.SEEK_END)
        with subprocess.Popen(
            [*command, "--max_trials", str(2 * trials)], stderr=subprocess.DEVNULL
        ) as search:
            while '"started"' not in (news := news + journal.read()):
                if search.poll() is not None:
                    sys.exit(f"The search ended with code {search.returncode}.")
                time.sleep(0.05)
            search.kill()
            return time.perf_counter() - start


def print_long_run(run: Path, random_run: Path, trials: int) -> None:
    lengthen(run, trials)
    lengthen(random_run, trials)
    megabytes, python = (run / JOURNAL).stat().st_size >> 20, sys.executable
    parse = f"import json; [json.loads(line) for line in open({json.dumps(str(run / JOURNAL))})]"
    peer = min(seconds_of(python, "-c", parse) for _ in range(3))
    print(f"\n| {trials:,} trials, {megabytes} MB | Median of 3, s | Over `json.loads`, {peer:.1f} s |")
    listing = python, "-m", "phoenix", "trials", run, "--format"
    times = {
        f"`trials --format {form}`": [seconds_of(*listing, form) for _ in range(3)]
        for form in ("table", "json", "csv")
    }
    for name, source, *flags in (("Resuming", run), ("Resuming `random`", random_run, "--strategy=random")):
        times[name] = []
        for _ in range(3):
            copy = shutil.copytree(source, run.with_name("resumed"))
            times[name].append(seconds_to_resume(copy, trials, *flags))
            shutil.rmtree(copy)
    for name, seconds in times.items():
        print(f"| {name} | {np.median(seconds):.1f} | {np.median(seconds) / peer:.1f}x |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workers", default="256,512")
    parser.add_argument("--trials", type=int, default=100_000)
    parser.add_argument("--folder", help="on the file system to be measured")
    given = parser.parse_args()
    counts = list(map(int, given.workers.split(",")))
    with tempfile.TemporaryDirectory(dir=given.folder) as scratch:
        print("| Run | Workers | Busy | Trials a second | Coordinator busy |")
        for workers in counts:
            print_busy("New", workers, simulate(Path(scratch, str(workers)), workers))
        print_busy(
            "New, `random`", counts[-1], simulate(Path(scratch, "random"), counts[-1], "--strategy=random")
        )
        print_long_run(run := Path(scratch, str(counts[0])), Path(scratch, "random"), given.trials)
        print_busy(f"After {given.trials:,} trials", counts[0], simulate(run, counts[0]))


if __name__ == "__main__":
    main()
