"""Measures how often the interval of an RMSE covers the truth, on made-up errors that share groups or drift.

python scripts/benchmark_confidence.py [--repeats 1000]
"""

import argparse
import math

import numpy as np

from phoenix.core.arrays import Array
from phoenix.features.targets.confidence import Noise, bounded, jackknife

SHARED = 0.96  # the deviation of a group's common error, where a row's whole error has 1
FOLDS, BLOCKS_IN_A_FOLD, ROWS_IN_A_BLOCK, DRIFT = 4, 6, 40, 0.2


def rmse(errors: Array) -> float:
    return math.sqrt(np.square(errors).mean())


def noise(errors: Array, groups: Array) -> Noise:
    return jackknife(lambda some: rmse(errors[some]), groups, 1)


def with_groups(count: int, rng: np.random.Generator) -> list[bool]:
    """Tells whether Phoenix's interval, a percentile bootstrap of groups and an interval of rows cover 1."""
    sizes = np.ceil(rng.lognormal(2, 0.7, count)).astype(int)
    groups = np.repeat(np.arange(count), sizes)
    errors = SHARED * rng.normal(size=count)[groups] + math.sqrt(1 - SHARED**2) * rng.normal(size=len(groups))
    drawn, squares = rng.integers(count, size=(1000, count)), np.bincount(groups, np.square(errors))
    low, high = np.quantile(squares[drawn].sum(axis=1) / sizes[drawn].sum(axis=1), [0.025, 0.975])
    ours, of_rows = (
        bounded("rmse", rmse(errors), noise(errors, units), count)
        for units in (groups, np.arange(len(groups)))
    )
    return [ours.covers(1), low <= 1 <= high, of_rows.covers(1)]


def with_drift(correlation: float, rng: np.random.Generator) -> list[bool]:
    """Tells whether Phoenix's interval, and one of the blocks of time, cover the next period's score."""
    levels = [rng.normal()]
    while len(levels) < (FOLDS + 1) * BLOCKS_IN_A_FOLD:
        levels.append(correlation * levels[-1] + math.sqrt(1 - correlation**2) * rng.normal())
    blocks = np.repeat(np.arange(len(levels)), ROWS_IN_A_BLOCK)
    every, folds = (
        np.exp(DRIFT * np.array(levels))[blocks] * rng.normal(size=len(blocks)),
        blocks // BLOCKS_IN_A_FOLD,
    )
    errors, past = every[folds < FOLDS], folds < FOLDS
    ours, of_blocks = noise(errors, folds[past]).of_the_next(FOLDS), noise(errors, blocks[past])
    return [bounded("rmse", rmse(errors), one, FOLDS).covers(rmse(every[~past])) for one in (ours, of_blocks)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=1000)
    repeats, rng = range(parser.parse_args().repeats), np.random.default_rng(0)
    for count in (8, 42, 150):
        shares = np.mean([with_groups(count, rng) for _ in repeats], axis=0)
        print("{} groups: Phoenix {:.1%}, bootstrap {:.1%}, rows {:.1%}".format(count, *shares))
    for correlation in (0.0, 0.9):
        shares = np.mean([with_drift(correlation, rng) for _ in repeats], axis=0)
        print("Blocks correlated by {}: Phoenix {:.1%}, blocks {:.1%}".format(correlation, *shares))


if __name__ == "__main__":
    main()
