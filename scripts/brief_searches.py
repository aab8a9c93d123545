"""Runs the brief searches from which the portfolio and the prior for tables are learned."""

import math
from pathlib import Path

import pandas as pd
from commands import phoenix
from splits import LABEL

_MOST_VALIDATED, _FEWEST_FOR_A_HOLDOUT, _FEWEST_ROWS_IN_AN_EPOCH, _VALIDATIONS = 4000, 3000, 800, 28


def rows_of(table: Path) -> pd.DataFrame:
    return pd.concat((pd.read_csv(table / f"{part}.csv") for part in ("train", "test")), ignore_index=True)


def search_briefly(
    table: Path, rows: pd.DataFrame, spec: str, run: Path, *, most_trained: int, epochs: int, folds: int
) -> None:
    """Searches with this text of a spec, or resumes. Only a small table has `folds`, and not one holdout."""
    rows = rows[: most_trained + min(most_trained, _MOST_VALIDATED)]
    is_large, trained = len(rows) >= _FEWEST_FOR_A_HOLDOUT, min(len(rows) * 2 // 3, most_trained)
    holdout = f"folds: 1 holdout_fraction: {1 - trained / len(rows):.3f}"
    batch = 128 if is_large else 64
    steps = epochs * max(trained, _FEWEST_ROWS_IN_AN_EPOCH) // batch
    fields = f"""training {{ {holdout if is_large or folds == 1 else f"folds: {folds}"} batch_size: {batch}
        train_steps: {steps} patience: 7 validate_every: {math.ceil(steps / _VALIDATIONS)} }}
        closing_ensemble {{ max_members: 1 }}"""
    rows.to_csv(data := run.with_suffix(".csv"), index=False)
    (file := run.with_suffix(".pbtxt")).write_text(spec)
    problem = "--data", data, "--label", LABEL, "--task", (table / "task.txt").read_text().strip()
    plain = "--split_by_group", "none", "--split_by_time", "none"
    phoenix("search", "--spec", file, "--set", fields, *problem, *plain, "--out", run)
