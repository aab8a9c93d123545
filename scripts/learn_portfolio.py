"""Chooses a portfolio for tables greedily, as TabRepo does, and prints it as a spec's suggestions.

python scripts/learn_portfolio.py FOLDER RUNS [--wide] [--size 14]

FOLDER is what portfolio_tables.py wrote. Every tower of portfolio_candidates.py trains on every table, in a
run that RUNS keeps. A portfolio's loss on a table is that of its closing ensemble, which is chosen on one
half of the validation rows and scored on the other, both ways.
"""

import argparse
import math
from pathlib import Path

import numpy as np
import pandas as pd
from brief_searches import rows_of, search_briefly
from portfolio_candidates import NARROW, WIDE, Tower

from phoenix.features.pipeline import Pipeline
from phoenix.features.registry import TARGETS
from phoenix.runs.folder import Run

_MOST_TRAINED, _FOLDS, _EPOCHS = 5000, 3, 60
_ROUNDS, _LARGEST_GAIN = 10, 0.2  # No single table is to decide the portfolio.
# These narrow tables also stand in for wide ones, with few of their rows and many columns of noise.
_DROWNED, _DROWNED_SHAPE = ("cells", "computer-activity", "diabetes", "pen-digits", "vehicle"), (500, 1200)


def train(table: Path, towers: list[Tower], run: Path, *, is_drowned: bool) -> None:
    rows = rows_of(table)
    if is_drowned:
        noise = pd.DataFrame(np.random.default_rng(0).normal(size=_DROWNED_SHAPE)).add_prefix("noise")
        rows = rows[: len(noise)].join(noise)
    spec = f"""training {{ warmup_fraction: 0.03 category_embedding_width: 8 }}
        budget {{ max_trials: {len(towers)} }} resources {{ keep_best: {len(towers)} }}
        {"".join(tower.suggestion() for tower in towers)}"""
    search_briefly(table, rows, spec, run, most_trained=_MOST_TRAINED, epochs=_EPOCHS, folds=_FOLDS)


class Results:
    """Holds every tower's validation logits and seconds on one table."""

    def __init__(self, path: Path) -> None:
        run, self.name = Run(path), path.name
        trials, validated = run.history.trials.values(), run.validation()
        pipeline = run.preprocessing(Pipeline.from_json)
        assert validated
        self._logits = np.stack([run.logits(trial) for trial in trials])
        self._targets, self._kind = pipeline.targets.encode(validated.labels), pipeline.schema.targets[0].kind
        self._is_first = np.random.default_rng(0).random(len(self._targets)) < 0.5
        seconds = np.array([trial.seconds["train"] + trial.seconds["evaluate"] for trial in trials])
        self.costs = seconds / np.median(seconds)
        self._typical = np.quantile([self._loss(logits, slice(None)) for logits in self._logits], 0.25)
        self._known: dict[tuple[int, ...], float] = {}

    def log_ratio(self, portfolio: list[int]) -> float:
        """Returns the log of its ensemble's loss over that of a good single tower."""
        if (key := tuple(sorted(portfolio))) not in self._known:
            halves = self._is_first, ~self._is_first
            first, second = (self._ensemble(portfolio, half) for half in halves)
            loss = self._loss(np.where(self._is_first[:, None], second, first), slice(None))
            self._known[key] = math.log(loss / self._typical)
        return self._known[key]

    def _ensemble(self, portfolio: list[int], rows: np.ndarray) -> np.ndarray:
        pool, chosen = self._logits[portfolio][:, rows], list[int]()
        for size in range(1, _ROUNDS + 1):
            means = (pool[chosen].sum(axis=0) + pool) / size
            losses = TARGETS[self._kind].loss(np.concatenate(means), np.tile(self._targets[rows], len(pool)))
            chosen.append(int(losses.reshape(len(pool), -1).mean(axis=1).argmin()))
        return self._logits[portfolio][chosen].mean(axis=0)

    def _loss(self, logits: np.ndarray, rows: slice) -> float:
        mean = float(TARGETS[self._kind].loss(logits[rows], self._targets[rows]).mean())
        return math.sqrt(mean) if self._kind == "regression" else mean


def score(tables: list[Results], portfolio: list[int]) -> float:
    return float(np.mean(np.clip([table.log_ratio(portfolio) for table in tables], -_LARGEST_GAIN, None)))


def choose(tables: list[Results], size: int) -> list[int]:
    """Adds the tower that gains most for the root of its cost, since a short search trains only the first."""
    costs, portfolio, last = np.mean([table.costs for table in tables], axis=0), list[int](), 0.1
    for _ in range(size):
        scores = {n: score(tables, [*portfolio, n]) for n in range(len(costs)) if n not in portfolio}
        portfolio.append(best := max(scores, key=lambda n: (last - scores[n]) / math.sqrt(costs[n])))
        last = scores[best]
        print(f"# {len(portfolio)}: tower {best}, cost {costs[best]:.1f}, loss {last:+.1%}", flush=True)
    return portfolio


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("runs", type=Path)
    parser.add_argument("--wide", action="store_true")
    parser.add_argument("--size", type=int, default=14)
    given, tables = parser.parse_args(), []
    towers = WIDE if given.wide else NARROW
    given.runs.mkdir(parents=True, exist_ok=True)
    for table in sorted(file.parent for file in given.folder.glob("*/task.txt")):
        is_drowned = given.wide and table.name in _DROWNED
        if is_drowned or table.name.startswith("wide") == given.wide:
            run = given.runs / ("drowned-" * is_drowned + table.name)
            train(table, towers, run, is_drowned=is_drowned)
            tables.append(Results(run))
    print("".join(towers[n].suggestion(is_brief=True) for n in choose(tables, given.size)))


if __name__ == "__main__":
    main()
