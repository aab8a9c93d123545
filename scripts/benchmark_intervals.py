"""Coverage of intervals, and what calibration and thresholds gain, on test rows. It trains nothing.

python scripts/benchmark_intervals.py FOLDER... [--level 0.9] [--trial best]

Each FOLDER holds run/ and test.csv, as benchmark_tables.py --keep leaves them. Folders named TABLE-0, TABLE-1
and so on, as benchmark_estimates.py leaves them, are averaged.
"""

import argparse
import re
from pathlib import Path

import numpy as np

from phoenix.core.arrays import Array
from phoenix.runs.decisions import Decider, deciding
from phoenix.runs.folder import Run
from phoenix.runs.teachers import stand_in_for
from phoenix.serving.predictor import Predictor

THRESHOLDS: dict[str, dict[str, object]] = {
    "f1": {"objective": "f1"},
    "balanced_accuracy": {"objective": "balanced_accuracy"},
    "mcc": {"objective": "mcc"},
    "cost": {"objective": "cost", "false_negative_cost": 10.0},
}
Figures = dict[str, float]


def test_rows(folder: Path, predictor: Predictor, trial: str) -> tuple[Array, Array]:
    """Returns the test labels and the model's logits, which benchmark_estimates.py may have stored."""
    if trial == "best" and (folder / "test.npz").exists():
        stored = np.load(folder / "test.npz")
        return stored["labels"], stored["logits"]
    rows = predictor.pipeline.load(str(folder / "test.csv"), "test")
    return rows.y_true, predictor.logits(rows.inputs)


def of_intervals(predictor: Predictor, labels: Array, logits: Array, level: float) -> Figures:
    columns = predictor.adjusted(interval=level).pipeline.targets.predictions(logits)
    covered, width = (
        (columns["lower"] <= labels) & (labels <= columns["upper"]),
        columns["upper"] - columns["lower"],
    )
    fifths = np.array_split(np.argsort(columns["prediction"]), 5)
    return {
        "coverage": 100 * covered.mean(),
        **{f"fifth {number}": 100 * covered[rows].mean() for number, rows in enumerate(fifths, 1)},
        "narrowest": width.min(),
        "mean width": width.mean(),
        "widest": width.max(),
    }


def of_decisions(run: Run, predictor: Predictor, labels: Array, logits: Array) -> Figures:
    """Decides as a search would for each objective, and scores the test rows before and after."""
    pipeline, out_of_fold = predictor.pipeline, run.logits(stand_in_for(run, predictor.trial))
    validation = run.validation()
    assert validation, "The run is from before format 3."

    def before_and_after(metric: str, **fields: object) -> list[float]:
        settings = run.settings.replace(**fields)
        decisions = Decider(pipeline, settings, validation).decide(out_of_fold)
        both = (deciding(pipeline, settings, own) for own in ((), decisions))
        return [one.score(labels, np.ones(len(labels)), logits)[metric] or 0 for one in both]

    before, after = before_and_after("log_loss", objective="loss")
    figures = {
        "calibrated": float(after != before),
        "got worse": float(after > before),
        "loss ratio": after / before,
    }
    for metric, fields in THRESHOLDS.items():
        if metric != "cost" or pipeline.targets[0].outputs == 2:
            figures[f"{metric} at argmax"], figures[metric] = before_and_after(metric, **fields)
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", type=Path, nargs="+")
    parser.add_argument("--level", type=float, default=0.9)
    parser.add_argument("--trial", default="best")
    given, tables = parser.parse_args(), dict[str, list[Figures]]()
    for folder in given.folders:
        run, predictor = Run(folder / "run"), Predictor(folder / "run", given.trial)
        labels, logits = test_rows(folder, predictor, given.trial)
        tables.setdefault(re.sub(r"-\d+$", "-N", folder.name), []).append(
            of_decisions(run, predictor, labels, logits)
            if predictor.pipeline.targets[0].has_probabilities
            else of_intervals(predictor, labels, logits, given.level)
        )
    for name, runs in tables.items():
        means = (f"{key} {np.mean([one[key] for one in runs]):.5g}" for key in runs[0])
        print(f"{name} ({len(runs)} runs): {', '.join(means)}")


if __name__ == "__main__":
    main()
