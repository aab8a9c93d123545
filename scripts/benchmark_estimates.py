"""Measures how optimistic the reported scores are, and how often their intervals cover the truth.

python scripts/benchmark_estimates.py FOLDER RUNS [--only adult,bank] [--trials 8]

FOLDER holds the tables that splits.py names. RUNS gets each search's rows, run folder and test logits, and a
search that is already there is not run again. It counts losses, not seconds.
"""

import argparse
import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from splits import LABEL, TABLES, read_table

import phoenix
from phoenix.core.estimate import Bounded
from phoenix.features.scored_rows import ScoredRows
from phoenix.runs.decisions import trial_pipeline
from phoenix.runs.estimates import estimate
from phoenix.runs.folder import Run
from phoenix.serving.predictor import Predictor

SEARCHES, MOST_ROWS, FEWEST_TRAINING_ROWS = 6, 4800, 450
RARE_SHARE = 0.025


def splits_of(table: pd.DataFrame) -> Iterator[tuple[pd.DataFrame, pd.DataFrame]]:
    """Cuts a table into parts, and yields each as the training rows, with all the others as the test rows.

    Every row is then trained on equally often, so the luck of drawing easy rows cancels in a table's mean.
    """
    inputs = [name for name in table if name != LABEL]
    for name, column in (
        table[inputs].select_dtypes(exclude="number").items()
    ):  # All parts get the same inputs.
        table[name] = column.mask(
            column.map(column.value_counts(normalize=True)) < RARE_SHARE, column.mode()[0]
        )
    table = table.drop_duplicates(inputs)
    table = table.sample(min(len(table) // SEARCHES * SEARCHES, MOST_ROWS), random_state=0)
    parts = SEARCHES if len(table) >= SEARCHES * FEWEST_TRAINING_ROWS else 2
    for shuffle in range(SEARCHES // parts):
        part_of_row = np.random.default_rng(shuffle).permutation(len(table)) % parts
        yield from ((table[part_of_row == part], table[part_of_row != part]) for part in range(parts))


def search(folder: Path, task: str, trials: int, seed: int) -> None:
    """Searches on the folder's training rows, and stores the best model's logits for its test rows."""
    options: dict[str, Any] = {"label": LABEL, "task": task, "max_trials": trials, "seed": seed, "workers": 1}
    phoenix.search(folder / "train.csv", **options, out=folder / "run", verbose=False)
    predictor = Predictor(folder / "run")
    rows = predictor.pipeline.load(str(folder / "test.csv"), "test")
    np.savez(folder / "test.npz", labels=rows.y_true, logits=predictor.logits(rows.inputs))


def measure(folder: Path) -> dict[str, float]:
    """Compares what a search has reported with its model's score on the test rows."""
    run, test = Run(folder / "run"), np.load(folder / "test.npz")
    best, rows = run.find("best"), np.arange(len(test["labels"]))
    pipeline, reported = trial_pipeline(run, best), estimate(run, best)
    scored = ScoredRows(pipeline, run.objective.name, test["labels"], np.ones(len(rows)), test["logits"])
    truth = scored.bounded(scored.score(), rows)
    assert reported and reported.low and reported.high and best.objective
    margins = margin(reported, truth.value), margin(truth, reported.value)
    return {
        "rows": len(run.fold_of_row()),
        "validation": 1 - best.objective / truth.value,
        "estimate": 1 - reported.value / truth.value,
        "low": reported.low / reported.value - 1,
        "high": reported.high / reported.value - 1,
        "covers": reported.covers(truth.value),
        # The test score is not quite the truth, since it has noise of its own.
        "agrees": abs(math.log(reported.value / truth.value)) <= math.hypot(*margins),
    }


def margin(loss: Bounded, towards: float) -> float:
    """Returns how far a loss's interval reaches on one side, in the logarithm."""
    return abs(
        math.log((loss.high if towards > loss.value else loss.low) or loss.value) - math.log(loss.value)
    )


def print_row(title: str, searches: pd.DataFrame) -> None:
    mean, counts = searches.mean(), searches[["covers", "agrees"]].sum()
    cells = "{rows:,.0f} | {validation:+.1%} | {estimate:+.1%} | {low:+.0%} to {high:+.0%}".format_map(mean)
    print(
        f"| {title} | {cells} | {' | '.join(f'{count} of {len(searches)}' for count in counts)} |", flush=True
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("runs", type=Path)
    parser.add_argument("--only", default=",".join(TABLES))
    parser.add_argument("--trials", type=int, default=8)
    given, tables = parser.parse_args(), []
    print("| Table | Rows | Validation | Estimate | Interval | Covers | Agrees |")
    for name in given.only.split(","):
        searches = []
        for seed, (train, test) in enumerate(
            splits_of(read_table(given.folder / f"{name}.csv", TABLES[name]))
        ):
            if not ((folder := given.runs / f"{name}-{seed}") / "test.npz").exists():
                folder.mkdir(parents=True, exist_ok=True)
                train.to_csv(folder / "train.csv", index=False)
                test.to_csv(folder / "test.csv", index=False)
                search(folder, TABLES[name].task, given.trials, seed)
            searches.append(measure(folder))
        tables.append(pd.DataFrame(searches))
        print_row(name, tables[-1])
    print_row("All", pd.concat(tables))
    errors = pd.DataFrame(table.mean() for table in tables).sem()
    print("Standard errors of the two means: {validation:.1%} and {estimate:.1%}".format_map(errors))


if __name__ == "__main__":
    main()
