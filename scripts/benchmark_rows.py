"""Time and peak memory of a search as a table grows tenfold. Run nothing beside it.

Each search trains the bundled spec's first two towers for three epochs, on a made-up CSV file.
"""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from commands import watch_search

SIZES, NUMBERS, BATCH, EPOCHS = (100_000, 1_000_000), 16, 512, 3


def write_table(file: Path, rows: int) -> None:
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.standard_normal((rows, NUMBERS)).round(4)).add_prefix("number")
    for values in (4, 20, 1000):
        frame[f"category{values}"] = np.char.add("c", rng.integers(values, size=rows).astype(str))
    frame["y"] = frame["number0"] * frame["number1"] + (frame["category4"] == "c0") > rng.standard_normal(
        rows
    )
    frame.to_csv(file, index=False)


def main() -> None:
    measured = []
    with tempfile.TemporaryDirectory() as scratch:
        for rows in SIZES:
            write_table(data := Path(scratch) / f"{rows}.csv", rows)
            flags = "--max_trials", 2, "--batch_size", BATCH, "--train_steps", EPOCHS * rows * 4 // 5 // BATCH
            watched = watch_search("--data", data, "--label", "y", *flags, "--out", data.with_suffix(""))
            measured.append((watched.seconds, watched.peak_megabytes))
            print(f"{rows:,} rows: {watched.seconds:.1f} s, {watched.peak_megabytes:,} MB", flush=True)
    seconds, megabytes = np.divide(measured[1], measured[0])
    print(f"Ten times the rows take {seconds:.1f} times the time and {megabytes:.1f} times the memory")


if __name__ == "__main__":
    main()
