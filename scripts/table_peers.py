"""One peer's test loss on one split, as JSON. It runs in the environment of peers-tables.txt.

python table_peers.py PEER SPLIT_FOLDER classification|regression SEED START SECONDS

START is the `time.time()` at which the command was started, so that the peer's start-up counts.
"""

import contextlib
import json
import pkgutil
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from splits import LABEL
from table_problem import CORES, Fitted, Problem, read_problem

# A peer's libraries are imported only when it runs.
PEERS = {
    "autogluon": "table_peers:fit_autogluon",
    "catboost": "catboost_peer:fit_catboost",
    "realmlp": "realmlp_peer:fit_realmlp",
    "boosting": "table_peers:fit_boosting",
    "logistic": "table_peers:fit_logistic",
}


def fit_autogluon(problem: Problem) -> Fitted:
    """Runs the portfolio of its best preset in five bagged folds, with no stacking, which needs more time."""
    import torch  # noqa: F401  # AutoGluon would import it before it starts its clock.
    from autogluon.tabular import TabularPredictor

    classes = "binary" if problem.labels.max() == 1 else "multiclass"
    kind, metric = ("regression", "rmse") if problem.is_regression else (classes, "log_loss")
    seeded = {"random_state": problem.seed}
    predictor = TabularPredictor(LABEL, kind, metric, path="autogluon", learner_kwargs=seeded)
    predictor.fit(
        problem.train.assign(**{LABEL: problem.labels}),
        presets="best_quality",
        num_bag_folds=5,
        num_stack_levels=0,
        dynamic_stacking=False,
        # Parallel folds would start Ray.
        ag_args_ensemble={"fold_fitting_strategy": "sequential_local", "model_random_seed": problem.seed},
        num_cpus=CORES,
        num_gpus=0,
        time_limit=problem.seconds_left,
    )
    return lambda: problem.predict(predictor, problem.test).to_numpy()


def fit_boosting(problem: Problem) -> Fitted:
    """Is not tuned, and ends long before the deadline."""
    from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

    kind = HistGradientBoostingRegressor if problem.is_regression else HistGradientBoostingClassifier
    model = kind(
        learning_rate=0.05, max_iter=1000, early_stopping=True, n_iter_no_change=20, random_state=problem.seed
    )
    model.fit(problem.train, problem.labels)
    return lambda: problem.predict(model, problem.test)


def fit_logistic(problem: Problem) -> Fitted:
    """Chooses an L1 or L2 penalty and its strength on five folds. It takes numbers and two classes."""
    from sklearn.linear_model import LogisticRegression
    from sklearn.model_selection import GridSearchCV, StratifiedKFold
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    grid = [
        {
            "logisticregression__l1_ratio": [1],
            "logisticregression__solver": ["liblinear"],
            "logisticregression__C": np.logspace(-2, 3, 16),
        },
        {"logisticregression__C": np.logspace(-5, 2, 15)},
    ]
    model = make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000, random_state=problem.seed))
    folds = StratifiedKFold(5, shuffle=True, random_state=problem.seed)
    search = GridSearchCV(model, grid, scoring="neg_log_loss", cv=folds, n_jobs=CORES, error_score="raise")
    search.fit(problem.train.to_numpy(float), problem.labels)
    print(search.best_params_)
    return lambda: search.predict_proba(problem.test.to_numpy(float))


def main() -> None:
    peer, folder, task, seed, start, seconds = sys.argv[1:]
    problem, test_labels = read_problem(Path(folder), task, int(seed), float(start) + float(seconds))
    with (
        tempfile.TemporaryDirectory() as scratch,
        contextlib.chdir(scratch),
        contextlib.redirect_stdout(sys.stderr),
    ):
        predict = pkgutil.resolve_name(PEERS[peer])(problem)
        spent = time.time() - float(start)  # Phoenix's time leaves out the test rows too.
        loss = problem.loss(test_labels, predict())
    print(json.dumps({"loss": loss, "seconds": spent}))


if __name__ == "__main__":
    main()
