"""The reported loss beside the true one, on a grouped and an ordered table, with no flag and on random folds.

python scripts/benchmark_splits.py FOLDER [--seconds 60] [--repeats 4]

FOLDER holds parkinsons.csv and bike-sharing.csv; docs/benchmarks.md credits them.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import phoenix


def new_patients(table: pd.DataFrame, repeat: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Holds out a quarter of the patients, another quarter in each repeat."""
    is_new = table["subject"].isin(np.random.default_rng(0).permutation(table["subject"].unique())[repeat::4])
    return table[~is_new], table[is_new]


def following_months(table: pd.DataFrame, repeat: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Holds out the next fifth of the rows, after the first 80%, 70% and so on."""
    end = round(len(table) * (0.8 - 0.1 * repeat))
    return table[:end], table[end : end + len(table) // 5]


CASES = {"parkinsons": ("total_UPDRS", new_patients, 4), "bike-sharing": ("cnt", following_months, 3)}


def reported_and_true(
    train: pd.DataFrame, test: pd.DataFrame, label: str, key: str | None, seconds: int
) -> str:
    with tempfile.TemporaryDirectory() as scratch:
        result = phoenix.search(
            train,
            label,
            out=Path(scratch, "run"),
            time_limit=seconds,
            split_by_group=key,
            split_by_time=key,
            verbose=False,
        )
        return "{value:.3g} | {low:.3g} to {high:.3g} | {rmse:.3g}".format_map(
            result.estimate | result.evaluate(test)
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seconds", type=int, default=60)
    parser.add_argument("--repeats", type=int, default=4)
    parser.add_argument("--only", default=",".join(CASES))
    given = parser.parse_args()
    print("| Table | Repeat | Folds | Reported | Its interval | True | True, of the training mean |")
    for name in given.only.split(","):
        label, split, most = CASES[name]
        for repeat in range(min(given.repeats, most)):
            train, test = split(pd.read_csv(given.folder / f"{name}.csv"), repeat)
            trivial = np.sqrt(np.square(test[label] - train[label].mean()).mean())
            for title, key in {"no flag": None, "random": "none"}.items():
                cells = reported_and_true(train, test, label, key, given.seconds)
                print(f"| {name} | {repeat + 1} | {title} | {cells} | {trivial:.3g} |", flush=True)


if __name__ == "__main__":
    main()
