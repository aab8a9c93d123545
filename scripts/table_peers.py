"""One peer's test loss on one split, as JSON. It runs in the peers' environment.

python table_peers.py PEER SPLIT_FOLDER classification|regression SECONDS
"""

import contextlib
import json
import os
import sys
import tempfile
import time
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn import metrics
from sklearn.model_selection import train_test_split
from splits import LABEL

_CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
_MOST_CATEGORIES = 255  # that scikit-learn's trees can bin


class Problem(NamedTuple):
    train: Any
    labels: Any  # class numbers, or quantities
    test: Any
    is_regression: bool
    deadline: float

    @property
    def categorical(self) -> list[str]:
        return list(self.train.select_dtypes("category"))

    def predictions(self, model: Any) -> Any:
        return model.predict(self.test) if self.is_regression else model.predict_proba(self.test)


def boosting(problem: Problem) -> Any:
    from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

    kind = HistGradientBoostingRegressor if problem.is_regression else HistGradientBoostingClassifier
    model = kind(learning_rate=0.05, max_iter=1000, early_stopping=True, n_iter_no_change=20, random_state=0)
    return problem.predictions(model.fit(problem.train, problem.labels))


def lightgbm(problem: Problem) -> Any:
    """At boosting's rate, stopped on a tenth of the rows: its default of 100 trees is far from converged."""
    import lightgbm

    strata = None if problem.is_regression else problem.labels
    train, held, labels, held_labels = train_test_split(
        problem.train, problem.labels, test_size=0.1, random_state=0, stratify=strata
    )
    kind = lightgbm.LGBMRegressor if problem.is_regression else lightgbm.LGBMClassifier
    model = kind(learning_rate=0.05, n_estimators=2000, n_jobs=_CORES, random_state=0, verbose=-1)
    model.fit(train, labels, eval_set=[(held, held_labels)], callbacks=[lightgbm.early_stopping(50)])
    return problem.predictions(model)


def catboost(problem: Problem) -> Any:
    """At its defaults, which choose the rate from the data."""
    import catboost

    def as_text(frame: Any) -> Any:
        return frame.assign(**{name: frame[name].cat.codes.astype(str) for name in problem.categorical})

    kind = catboost.CatBoostRegressor if problem.is_regression else catboost.CatBoostClassifier
    model = kind(thread_count=_CORES, random_seed=0, verbose=False, allow_writing_files=False)
    model.fit(as_text(problem.train), problem.labels, cat_features=problem.categorical)
    return problem._replace(test=as_text(problem.test)).predictions(model)


def autokeras(problem: Problem) -> Any:
    """It has no time limit, so the search is cut at the deadline. Its final fit comes on top of that.

    It is told the columns' types and the objective, and gets filled gaps and a standardised quantity.
    """
    import autokeras
    import keras
    from keras_tuner.engine.trial import Trial, TrialStatus

    class Deadline(keras.callbacks.EarlyStopping):  # type: ignore[misc]  # which the final fit leaves out
        def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
            super().on_epoch_end(epoch, logs)
            self.model.stop_training |= time.monotonic() > problem.deadline

    def as_text(frame: Any) -> Any:
        codes = {name: frame[name].cat.codes for name in problem.categorical}
        return frame.fillna(problem.train.median(numeric_only=True)).assign(**codes).to_numpy().astype(str)

    types = {name: "categorical" if name in problem.categorical else "numerical" for name in problem.train}
    centre, scale = (problem.labels.mean(), problem.labels.std()) if problem.is_regression else (0, 1)
    kind = autokeras.StructuredDataRegressor if problem.is_regression else autokeras.StructuredDataClassifier
    with tempfile.TemporaryDirectory() as folder:
        model = kind(list(types), types, max_trials=10_000, objective="val_loss", directory=folder, seed=0)
        create_trial = model.tuner.oracle.create_trial
        model.tuner.oracle.create_trial = lambda tuner: (
            create_trial(tuner)
            if time.monotonic() < problem.deadline
            else Trial(None, status=TrialStatus.STOPPED)
        )
        labels = (problem.labels - centre) / scale if problem.is_regression else problem.labels
        model.fit(
            as_text(problem.train), labels, callbacks=[Deadline(patience=10, min_delta=1e-4)], verbose=0
        )
        print(f"{len(model.tuner.oracle.trials)} trials")
        inputs = model.tuner.get_best_pipeline().transform_x(as_text(problem.test))
        outputs = model.export_model().predict(inputs, verbose=0).astype(float)
    if problem.is_regression:
        return outputs[:, 0] * scale + centre
    outputs = np.clip(np.hstack([1 - outputs, outputs]) if outputs.shape[1] == 1 else outputs, 1e-7, 1)
    return outputs / outputs.sum(axis=1, keepdims=True)


PEERS = {peer.__name__: peer for peer in (boosting, lightgbm, catboost, autokeras)}


def main() -> None:
    peer, folder, task, seconds = sys.argv[1:]
    start, is_regression = time.monotonic(), task == "regression"
    train, test = (pd.read_csv(Path(folder) / f"{name}.csv") for name in ("train", "test"))
    features, count = pd.concat([train, test], ignore_index=True), len(train)
    labels = features.pop(LABEL).to_numpy()
    labels = labels if is_regression else np.unique(labels, return_inverse=True)[1]
    text = features.select_dtypes(exclude="number")
    too_many = [name for name in text if text[name].nunique() > _MOST_CATEGORIES]
    features = features.astype(dict.fromkeys(text, "category")).drop(columns=too_many)
    problem = Problem(
        features[:count], labels[:count], features[count:], is_regression, start + float(seconds)
    )
    with contextlib.redirect_stdout(sys.stderr):
        predictions = PEERS[peer](problem)
    loss = metrics.root_mean_squared_error if is_regression else metrics.log_loss
    print(json.dumps({"loss": loss(labels[count:], predictions), "seconds": time.monotonic() - start}))


if __name__ == "__main__":
    main()
