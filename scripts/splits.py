"""The benchmark's tables, and the one split that Phoenix and every peer get."""

from pathlib import Path
from typing import NamedTuple

import pandas as pd
from sklearn.model_selection import train_test_split

LABEL = "label"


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
    "concrete": Source("strength", "regression"),
    "california-housing": Source("median_house_value", "regression"),
    "winequality-white": Source("quality", "regression", ";"),
}


def read_table(file: Path, source: Source) -> pd.DataFrame:
    """Reads a table, with names for its columns, and with the label under one name."""
    headed = isinstance(source.label, str)
    frame = pd.read_csv(file, sep=source.delimiter, header=0 if headed else None)
    return frame.rename(
        columns=lambda name: LABEL if name == source.label else name if headed else f"c{name}"
    )


def write_parts(frame: pd.DataFrame, task: str, folder: Path, seed: int = 0) -> None:
    """Writes train.csv and test.csv, each with a header."""
    strata = frame[LABEL] if task == "classification" else None
    train, test = train_test_split(frame, test_size=0.25, random_state=seed, stratify=strata)
    folder.mkdir(parents=True, exist_ok=True)
    train.to_csv(folder / "train.csv", index=False)
    test.to_csv(folder / "test.csv", index=False)
