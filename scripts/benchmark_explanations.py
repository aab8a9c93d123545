"""Measures the CPU time of explaining runs, or how many flipped labels the report's method finds.

python scripts/benchmark_explanations.py RUN...
python scripts/benchmark_explanations.py --flip letter.csv --label label
"""

import argparse
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import phoenix
from phoenix.report.label_errors import doubtful_labels
from phoenix.runs.decisions import trial_pipeline
from phoenix.runs.folder import Run

FLIPPED_SHARE = 0.05


def cpu_seconds(*words: object) -> float:
    """Runs a command in a process of its own, so that the start of TensorFlow counts."""
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    subprocess.run([sys.executable, "-m", "phoenix", *map(str, words)], check=True, stdout=subprocess.DEVNULL)
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before


def time_explanations(run: str, folder: Path) -> None:
    page = folder / "report.html"
    for words in (("explain", run), ("explain", run, "--rows"), ("report", run, "--out", page)):
        print(*words[:3], f"{cpu_seconds(*words):.0f} s", flush=True)
    print(f"The page has {page.stat().st_size / 1000:.0f} KB.")


def find_flips(table: str, label: str, folder: Path) -> None:
    """Gives some rows another class at random, trains one trial, and counts those that are doubted."""
    frame, rng = pd.read_csv(table), np.random.default_rng(0)
    codes, classes = pd.factorize(frame[label])
    is_flipped = rng.random(len(frame)) < FLIPPED_SHARE
    frame[label] = classes[(codes + is_flipped * rng.integers(1, len(classes), len(frame))) % len(classes)]
    phoenix.search(frame, label=label, max_trials=1, workers=1, out=folder / "run", verbose=False)
    run = Run(folder / "run")
    validation, best = run.validation(), run.find("best")
    assert validation
    probabilities = trial_pipeline(run, best).targets[0].probabilities(run.logits(best))
    rows, _ = doubtful_labels(validation.labels, probabilities)
    found = is_flipped[validation.rows[rows]]
    print(f"Flipped: {is_flipped.sum()}. Doubted: {len(found)}, of which {found.sum()} were flipped.")
    print(f"Among the 36 that a report shows: {found[:36].sum()}.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", nargs="*")
    parser.add_argument("--flip", help="a CSV file of classes")
    parser.add_argument("--label", default="label")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        for run in arguments.runs:
            time_explanations(run, Path(folder))
        if arguments.flip:
            find_flips(arguments.flip, arguments.label, Path(folder))


if __name__ == "__main__":
    main()
