"""Learns the surrogate's prior for tables from random searches, and prints it as table_prior.json.

python scripts/learn_prior.py FOLDER RUNS > phoenix/strategies/surrogates/table_prior.json

FOLDER is what portfolio_tables.py wrote, and RUNS keeps the searches. The figures on stderr say how well the
surrogate does on each table, with no prior and with one that was learned from all other tables.
"""

import argparse
import json
import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np
from brief_searches import rows_of, search_briefly
from scipy.stats import spearmanr
from sklearn.linear_model import Ridge

from phoenix.planning.config import search_space
from phoenix.runs.folder import Run
from phoenix.space.grid import Grid
from phoenix.strategies.auto import normal_scores
from phoenix.strategies.surrogates.gaussian_process import GaussianProcess
from phoenix.strategies.surrogates.prior import NO_PRIOR, Prior, design_matrix, terms_of

_TRIALS, _MOST_TRAINED, _EPOCHS = 40, 3000, 40
# This is the bundled space without its portfolio. Shared members would take most of the time.
_SPEC = 'strategy: "random_sample" training {{ shared_members: 1 }} budget {{ max_trials: {} }} seed: {}'
_PENALTY, _COMPONENTS = 3.0, 3
_SEEN, _DRAWS = 12, 10  # The surrogate makes its first proposal after so many trials of the portfolio.


class Search(NamedTuple):
    grid: Grid
    points: np.ndarray
    scores: np.ndarray  # the normal scores of the trials' losses


def random_search(table: Path, run: Path, seed: int) -> Search:
    spec = _SPEC.format(_TRIALS, seed)
    search_briefly(table, rows_of(table), spec, run, most_trained=_MOST_TRAINED, epochs=_EPOCHS, folds=1)
    stored = Run(run)
    space, trials = search_space(stored.settings, None), stored.history.trials.values()
    losses = [np.inf if trial.objective is None else trial.objective for trial in trials]
    return Search(space.grid, space.encode_all([trial.candidate for trial in trials]), normal_scores(losses))


def learn(searches: list[Search]) -> Prior:
    """Fits one ridge regression to all tables, and another to each table's residuals."""
    grid = searches[0].grid
    terms = list(
        dict.fromkeys(term for one in grid.variables if len(one.values) > 1 for term in terms_of(one))
    )
    designs, scores = (
        [design_matrix(terms, grid, one.points) for one in searches],
        [one.scores for one in searches],
    )
    mean = Ridge(_PENALTY).fit(np.vstack(designs), np.concatenate(scores)).coef_
    own = [Ridge(_PENALTY).fit(x, y - x @ mean).coef_ for x, y in zip(designs, scores, strict=True)]
    _, spreads, components = np.linalg.svd(own / np.sqrt(len(own)), full_matrices=False)
    return Prior(terms, np.column_stack([mean, (spreads * components.T)[:, :_COMPONENTS]]))


def judge(search: Search, prior: Prior) -> np.ndarray:
    """Returns the rank correlation on unseen trials, and the share of them that beat the favourite."""
    figures, rng = [], np.random.default_rng(0)
    for _ in range(_DRAWS):
        seen, unseen = np.split(rng.permutation(len(search.points)), [_SEEN])
        model = GaussianProcess(search.grid, search.points[seen], normal_scores(search.scores[seen]), prior)
        predicted, true = model.predict(search.points[unseen])[0], search.scores[unseen]
        figures.append((spearmanr(predicted, true).statistic, np.mean(true < true[predicted.argmin()])))
    return np.mean(figures, axis=0)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("runs", type=Path)
    given = parser.parse_args()
    given.runs.mkdir(parents=True, exist_ok=True)
    tables = sorted(one.parent for one in given.folder.glob("*/task.txt") if "wide" not in one.parent.name)
    searches = [random_search(table, given.runs / table.name, seed) for seed, table in enumerate(tables)]
    without = np.array([judge(one, NO_PRIOR) for one in searches])
    held_out = np.array([judge(one, learn([s for s in searches if s is not one])) for one in searches])
    for name, figures in (("No prior", without), ("The other tables' prior", held_out)):
        correlation, beaten = figures.mean(axis=0)
        print(f"{name}: rank correlation {correlation:.2f}; {beaten:.0%} beat its choice", file=sys.stderr)
    print(f"The prior helps on {sum(held_out[:, 0] > without[:, 0])} of {len(tables)}.", file=sys.stderr)
    prior = learn(searches)
    rows = ([*term, *row] for term, row in zip(prior.terms, prior.effects.round(3).tolist(), strict=True))
    print("[\n  " + ",\n  ".join(map(json.dumps, rows)) + "\n]")


if __name__ == "__main__":
    main()
