"""Test loss of a timed search on each table, beside boosted trees on the same split. Run nothing beside it.

python scripts/benchmark_tables.py FOLDER [--time_limit 60s] [--only adult,bank] [--keep RUNS]

FOLDER holds the tables named below; docs/benchmarks.md credits them. RUNS gets each table's split and
run folder, for benchmark_reuse.py.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd
from sklearn import ensemble, metrics
from sklearn.model_selection import train_test_split


class Source(NamedTuple):
    label: str | int  # a number where the file has no header
    task: str = "classification"
    delimiter: str = ","


TABLES = {
    "credit-g": Source("default"),
    "phoneme": Source(5),
    "bank": Source("y", delimiter=";"),
    "adult": Source(14),
    "letter": Source("letter"),
    "titanic": Source("Survived"),
    "concrete": Source("strength", "regression"),
    "california-housing": Source("median_house_value", "regression"),
    "winequality-white": Source("quality", "regression", ";"),
}


def phoenix(*arguments: object) -> str:
    command = [sys.executable, "-m", "phoenix", *map(str, arguments)]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    if result.returncode:
        sys.exit(result.stderr)
    return result.stdout


def boosting_loss(frame: Any, train: Any, test: Any, source: Source) -> float:
    features, label = frame.drop(columns=source.label).rename(columns=str), frame[source.label]
    text = features.select_dtypes(exclude="number")
    too_many = [name for name in text if text[name].nunique() > 255]  # more than the trees can bin
    features = features.astype(dict.fromkeys(text, "category")).drop(columns=too_many)
    options = {"learning_rate": 0.05, "max_iter": 1000, "early_stopping": True, "n_iter_no_change": 20}
    regression = source.task == "regression"
    kind = ensemble.HistGradientBoostingRegressor if regression else ensemble.HistGradientBoostingClassifier
    model = kind(random_state=0, **options).fit(features.loc[train], label[train])
    if regression:
        return metrics.root_mean_squared_error(label[test], model.predict(features.loc[test]))
    return metrics.log_loss(label[test], model.predict_proba(features.loc[test]))


def measure(file: Path, source: Source, time_limit: str, scratch: Path) -> str:
    headed = isinstance(source.label, str)
    frame = pd.read_csv(file, sep=source.delimiter, header=0 if headed else None)
    strata = frame[source.label] if source.task == "classification" else None
    train, test = train_test_split(frame.index, test_size=0.25, random_state=0, stratify=strata)
    scratch.mkdir(parents=True)
    for name, rows in (("train", train), ("test", test)):
        frame.loc[rows].to_csv(scratch / f"{name}.csv", index=False, header=headed)
    run, start = scratch / "run", time.monotonic()
    problem = "--data", scratch / "train.csv", "--label", source.label, "--task", source.task
    phoenix("search", *problem, "--time_limit", time_limit, "--out", run)
    seconds = time.monotonic() - start
    trials = json.loads(phoenix("trials", run, "--format", "json"))
    completed = sum(trial["state"] == "completed" and trial["id"] > 0 for trial in trials)
    tower = next(trial for trial in trials if trial["kind"] == "tower")
    loss, alone = (test_loss(run, trial["id"]) for trial in (trials[0], tower))
    peer, size = boosting_loss(frame, train, test, source), trials[0]["parameters"] / tower["parameters"]
    return (
        f"| {file.stem} | {loss:,.5g} | {peer:,.5g} | {loss / peer:.2f} | {alone:,.5g} | {loss / alone:.3f} "
        f"| {len(trials[0]['towers'])} | {size:.1f} | {completed} | {seconds:.1f} |"
    )


def test_loss(run: Path, trial: int | str) -> float:
    flags = "--data", run.parent / "test.csv", "--trial", trial, "--format", "json"
    scores = json.loads(phoenix("evaluate", run, *flags))
    return scores.get("log_loss", scores.get("rmse"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--time_limit", default="60s")
    parser.add_argument("--only", default=",".join(TABLES))
    parser.add_argument("--keep", type=Path)
    arguments = parser.parse_args()
    print("| Table | Phoenix | Boosting | Ratio | Best tower | Ratio | Towers | Size | Trials | Seconds |")
    print("|---" * 10 + "|")
    with tempfile.TemporaryDirectory() as scratch:
        for name in arguments.only.split(","):
            file = arguments.folder / f"{name}.csv"
            print(
                measure(file, TABLES[name], arguments.time_limit, Path(arguments.keep or scratch) / name),
                flush=True,
            )


if __name__ == "__main__":
    main()
