"""CatBoost, tuned by Optuna for half of the time. The other half bags the best settings."""

import math
import time
from concurrent.futures import FIRST_COMPLETED, Executor, Future, wait
from functools import partial
from typing import Any, NamedTuple

import catboost
import numpy as np
import optuna
from optuna.distributions import CategoricalDistribution, FloatDistribution, IntDistribution
from table_problem import CORES, Fitted, Problem, process_for_each_core

Settings = dict[str, Any]
# Close to TabArena's space, as pytabkit gives it, with rates that are high enough for a search of minutes.
SPACE = {
    "learning_rate": FloatDistribution(0.05, 0.3, log=True),
    "depth": IntDistribution(4, 8),
    "grow_policy": CategoricalDistribution(["SymmetricTree", "Depthwise"]),
    "l2_leaf_reg": FloatDistribution(0.01, 10, log=True),
    "random_strength": FloatDistribution(0.1, 10, log=True),
    "colsample_bylevel": FloatDistribution(0.5, 1),
    "one_hot_max_size": CategoricalDistribution([2, 10, 100]),
    "max_ctr_complexity": IntDistribution(1, 4),
}
# CatBoost's defaults come first, then the same with the categories in their quickest form.
_DEFAULTS = dict(zip(SPACE, (0.1, 6, "SymmetricTree", 3, 1, 1, 2, 4), strict=True))
FIRST_TRIALS = _DEFAULTS, _DEFAULTS | {"one_hot_max_size": 100, "max_ctr_complexity": 1}
_TUNING_FOLDS, _BAGGED_FOLDS, _ROWS_FOR_ONE_HOLDOUT = 5, 10, 5000
_FEWEST_TRIALS_A_CORE, _LOWEST_RATE, _MOST_TREES, _SPARE_SECONDS = 4, 0.01, 20_000, 0.5
_PATIENCE = 5  # in trees times their rate: 50 trees at a rate of 0.1
_MARGIN = 1.3  # for folds that need more trees than the tuning's did


class Fit(NamedTuple):
    model: Any
    loss: float
    seconds: float
    was_cut: bool


class Timer(NamedTuple):
    deadline: float

    def after_iteration(self, _: Any) -> bool:
        return time.time() < self.deadline


def fit(problem: Problem, settings: Settings, seconds: float, held: Any, threads: int = 1) -> Fit:
    """Trains on the other rows, until the held ones stop improving or the seconds are over."""
    start, rows = time.time(), np.setdiff1d(np.arange(len(problem.labels)), held)
    timer = Timer(min(start + seconds, problem.deadline - _SPARE_SECONDS))
    model = (catboost.CatBoostRegressor if problem.is_regression else catboost.CatBoostClassifier)(
        **settings,
        iterations=_MOST_TREES,
        cat_features=problem.categorical,
        thread_count=threads,
        random_seed=int(held[0]),
        verbose=False,
        allow_writing_files=False,
    )
    model.fit(
        problem.train.iloc[rows],
        problem.labels[rows],
        eval_set=(problem.train.iloc[held], problem.labels[held]),
        early_stopping_rounds=round(_PATIENCE / settings["learning_rate"]),
        callbacks=[timer],
    )
    [loss] = model.best_score_["validation"].values()
    return Fit(model, loss, time.time() - start, time.time() >= timer.deadline)


class Score(NamedTuple):
    """Holds the means over a trial's folds."""

    loss: float
    seconds: float
    was_cut: bool


def score(problem: Problem, settings: Settings, seconds: float) -> Score:
    folds = problem.folds(_TUNING_FOLDS)[: 1 if len(problem.labels) > _ROWS_FOR_ONE_HOLDOUT else None]
    fits = [fit(problem, settings, seconds / len(folds), held) for held in folds]
    loss, spent = np.mean([(one.loss, one.seconds) for one in fits], axis=0).tolist()
    return Score(loss, spent, any(one.was_cut for one in fits))


def tune(problem: Problem, pool: Executor) -> tuple[Settings, Score]:
    study = optuna.create_study(sampler=optuna.samplers.TPESampler(n_startup_trials=6, seed=problem.seed))
    for settings in FIRST_TRIALS:
        study.enqueue_trial(settings)
    half = problem.seconds_left / 2
    running: dict[Future[Score], Any] = {}
    scores: dict[int, Score] = {}
    while not scores or running or problem.seconds_left > half:
        while len(running) < CORES and (not scores or problem.seconds_left > half):
            trial = study.ask(SPACE)
            seconds = min(half / _FEWEST_TRIALS_A_CORE, problem.seconds_left - half)
            running[pool.submit(score, problem, trial.params, seconds)] = trial
        for finished in wait(running, return_when=FIRST_COMPLETED).done:
            trial = running.pop(finished)
            scores[trial.number] = finished.result()
            study.tell(trial, scores[trial.number].loss)
    print(f"{len(scores)} trials")
    return study.best_params, scores[study.best_trial.number]


def folds_in_turn(problem: Problem, settings: Settings) -> list[Fit]:
    """Gives each fold all cores and all the time that it needs, while another would fit."""
    fits: list[Fit] = []
    for held in problem.folds(_BAGGED_FOLDS):
        if not fits or fits[-1].seconds < problem.seconds_left:
            fits.append(fit(problem, settings, problem.seconds_left, held, CORES))
    return fits


def fit_catboost(problem: Problem) -> Fitted:
    """Bags ten folds, at the lowest rate at which they converge in the time. A slow table gets fewer."""
    with process_for_each_core() as pool:
        settings, best = tune(problem, pool)
        seconds = problem.seconds_left / math.ceil(_BAGGED_FOLDS / CORES)
        slowing = seconds / (_MARGIN * best.seconds)
        if best.was_cut or slowing < 1:
            fits = folds_in_turn(problem, settings)
        else:
            settings["learning_rate"] = max(settings["learning_rate"] / slowing, _LOWEST_RATE)
            fits = list(pool.map(partial(fit, problem, settings, seconds), problem.folds(_BAGGED_FOLDS)))
    print(f"{settings}, {best}; trees of each fold: {[one.model.tree_count_ for one in fits]}")
    return lambda: np.mean([problem.predict(one.model, problem.test) for one in fits], axis=0)
