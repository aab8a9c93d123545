"""RealMLP (Holzmüller et al. 2024), tuned where the time allows it, with its epochs fitted to the time."""

import time
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pytabkit
import torch
from pytabkit.models.alg_interfaces.nn_interfaces import RealMLPParamSampler
from table_problem import CORES, Fitted, Problem, process_for_each_core

Settings = dict[str, Any]
_FOLDS, _FEWEST_EPOCHS, _MOST_EPOCHS, _FEWEST_TRIALS_A_CORE = 5, 64, 256, 3
_PARTS_FOR_A_HOLDOUT, _TIMED_ROWS, _TIMED_EPOCHS, _ENSEMBLE_STEPS = 10, 1536, 4, 25
_SPARE_SECONDS, _MARGIN = 1, 1.05


class Bag(NamedTuple):
    out_of_fold: Any
    test: Any


def without_gaps(problem: Problem) -> Problem:
    """RealMLP refuses a missing number, so it gets the median and a column that marks the gap."""
    medians = problem.train.median(numeric_only=True).fillna(0)
    marked = [name for name in medians.index if problem.train[name].isna().any()]
    train, test = (
        rows.fillna(medians).join(rows[marked].isna().astype(float).add_suffix(" is missing"))
        for rows in (problem.train, problem.test)
    )
    return problem._replace(train=train, test=test)


def fit(problem: Problem, settings: Settings, folds: Any, epochs: int) -> Any:
    """Trains all folds in one vectorised call. Label smoothing would harm the log loss, so it is off."""
    kind = pytabkit.RealMLP_TD_Regressor if problem.is_regression else pytabkit.RealMLP_TD_Classifier
    known = kind().get_params()
    settings = {name: value for name, value in settings.items() if name in known}
    settings |= {} if problem.is_regression else {"val_metric_name": "cross_entropy", "use_ls": False}
    settings |= {"n_epochs": epochs, "n_cv": len(folds), "n_threads": 1, "random_state": problem.seed}
    seconds = max(problem.seconds_left - _SPARE_SECONDS, 1)
    return kind(**settings).fit(problem.train, problem.labels, val_idxs=folds, time_to_fit_in_seconds=seconds)


def seconds_an_epoch(problem: Problem, parts: int, folds: int) -> float:
    """Times two short trainings on some of the rows, whose difference leaves out the set-up."""
    sample, seconds = (
        problem._replace(train=problem.train[:_TIMED_ROWS], labels=problem.labels[:_TIMED_ROWS]),
        [],
    )
    for epochs in (1, 1, 1 + _TIMED_EPOCHS):  # The first one warms up.
        start = time.process_time()
        fit(sample, {}, sample.folds(parts)[:folds], epochs)
        seconds.append(time.process_time() - start)
    return _MARGIN * (seconds[2] - seconds[1]) / _TIMED_EPOCHS * len(problem.labels) / len(sample.labels)


def search(problem: Problem, epochs: int, core: int) -> list[Bag]:
    """Tries the defaults, and then draws from pytabkit's space until no other trial would fit."""
    sampler, folds = RealMLPParamSampler(not problem.is_regression), problem.folds(_FOLDS)
    bags: list[Bag] = []
    start = time.time()
    while not bags or problem.seconds_left > (time.time() - start) / len(bags) / 2 + _SPARE_SECONDS:
        number = core + CORES * len(bags)
        seed = 1000 * problem.seed + number
        model = fit(problem._replace(seed=seed), sampler.sample_params(seed) if number else {}, folds, epochs)
        each = (model.predict_ensemble if problem.is_regression else model.predict_proba_ensemble)(
            problem.train
        )
        held = np.concatenate([of_fold[rows] for of_fold, rows in zip(each, folds, strict=True)])
        bags.append(Bag(held, problem.predict(model, problem.test)))
    return bags


def greedy_ensemble(problem: Problem, bags: list[Bag]) -> Any:
    """Selects with replacement (Caruana et al. 2004), and keeps the best of the steps."""
    labels = problem.labels[problem.folds(_FOLDS).ravel()]

    def loss(members: list[Bag]) -> float:
        return problem.loss(labels, np.mean([bag.out_of_fold for bag in members], axis=0))

    steps: list[list[Bag]] = [[]]
    for _ in range(_ENSEMBLE_STEPS):
        steps.append(min(([*steps[-1], bag] for bag in bags), key=loss))
    return np.mean([bag.test for bag in min(steps[1:], key=loss)], axis=0)


def train_member(problem: Problem, epochs: int, member: int) -> Any:
    held = problem.folds(_PARTS_FOR_A_HOLDOUT)[[member % _PARTS_FOR_A_HOLDOUT]]
    model = fit(problem._replace(seed=1000 * problem.seed + member), {}, held, epochs)
    return problem.predict(model, problem.test)


def fit_realmlp(problem: Problem) -> Fitted:
    """With too little time for a search, it bags networks with the published, meta-tuned defaults."""
    torch.set_num_threads(1)
    problem = without_gaps(problem)

    def affordable_epochs(parts: int, folds: int) -> int:
        epoch = seconds_an_epoch(problem, parts, folds)
        return max(int((problem.seconds_left - 2 * _SPARE_SECONDS) / epoch), 1)

    with process_for_each_core() as pool:
        epochs = affordable_epochs(_FOLDS, _FOLDS) // _FEWEST_TRIALS_A_CORE
        if epochs >= _FEWEST_EPOCHS:
            epochs = min(epochs, _MOST_EPOCHS)
            bags = [
                bag for of_core in pool.map(partial(search, problem, epochs), range(CORES)) for bag in of_core
            ]
            print(f"{len(bags)} trials of {epochs} epochs")
            predictions = greedy_ensemble(problem, bags)
        else:
            epochs = affordable_epochs(_PARTS_FOR_A_HOLDOUT, 1)
            turns = -(-epochs // _MOST_EPOCHS)
            members = list(pool.map(partial(train_member, problem, epochs // turns), range(CORES * turns)))
            print(f"{len(members)} networks of {epochs // turns} epochs")
            predictions = np.mean(members, axis=0)
    return lambda: predictions
