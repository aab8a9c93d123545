"""Compares the test loss of a refit with that of the model that it stands in for.

python scripts/benchmark_refit.py RUNS [--only credit-g,letter] [--images FOLDER]

RUNS is what `benchmark_tables.py --keep RUNS` left, and does not change. FOLDER has a folder for each class.
"""

import argparse
import math
import os
import shutil
import statistics
import tempfile
from pathlib import Path

from splits import TABLES

import phoenix
from phoenix.runs.folder import Run
from phoenix.runs.teachers import deployed_parameters

IMAGE_STEPS = 1000


def loss_of(model: phoenix.Result, test: Path) -> float:
    scores = model.evaluate(test)
    return scores.get("log_loss") or scores["rmse"] or math.nan


def workers_seconds() -> float:
    """Returns the CPU time of all workers that have ended."""
    times = os.times()
    return times.children_user + times.children_system


def refit_a_table(kept: Path, scratch: Path) -> tuple[float, float]:
    """Prints a table's row, and returns the losses of its two refits over that of its best model."""
    run, test = Path(shutil.copytree(kept / "run", scratch / kept.name)), kept / "test.csv"
    data, best = kept / "train.csv", loss_of(phoenix.load(run), test)
    untaught = loss_of(phoenix.refit(run, teacher="none", data=data, verbose=False), test) / best
    before = workers_seconds()
    taught = loss_of(phoenix.refit(run, data=data, verbose=False), test) / best
    seconds, opened = workers_seconds() - before, Run(run)
    parameters = opened.find("refit").parameters or 1
    smaller = deployed_parameters(opened, opened.find("best")) / parameters
    cells = f"{best:,.5g} | {untaught:.3f} | {taught:.3f} | {parameters:,} | {smaller:.1f} | {seconds:.0f}"
    print(f"| {kept.name} | {cells} |", flush=True)
    return untaught, taught


def refit_images(images: Path, scratch: Path) -> None:
    """Trains the bundled spec's first tower on three quarters of the images, and tests it on the rest."""
    run, train, test = scratch / "run", scratch / "train", scratch / "test"
    for number, file in enumerate(sorted(images.glob("*/*"))):
        (home := (train if number % 4 else test) / file.parent.name).mkdir(parents=True, exist_ok=True)
        shutil.copy(file, home)
    trial = loss_of(
        phoenix.search(train, train_steps=IMAGE_STEPS, max_trials=1, out=run, verbose=False), test
    )
    print(f"{images.name}: {loss_of(phoenix.refit(run, verbose=False), test) / trial:.3f} of {trial:.4g}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", type=Path)
    parser.add_argument("--only", default=",".join(TABLES))
    parser.add_argument("--images", type=Path)
    arguments = parser.parse_args()
    titles = "Ensemble's loss", "No teacher", "Refit", "Its parameters", "Times smaller", "CPU seconds"
    print(f"| Table | {' | '.join(titles)} |\n|---{'|---' * len(titles)}|")
    with tempfile.TemporaryDirectory() as scratch:
        ratios = [refit_a_table(arguments.runs / name, Path(scratch)) for name in arguments.only.split(",")]
        untaught, taught = map(statistics.geometric_mean, zip(*ratios, strict=True))
        print(f"| Geometric mean | | {untaught:.3f} | {taught:.3f} | | | |")
        if arguments.images:
            refit_images(arguments.images, Path(scratch))


if __name__ == "__main__":
    main()
