"""What a peer is given: one split of a table, a seed and a deadline."""

import multiprocessing
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

import joblib
import numpy as np
import pandas as pd
from sklearn import metrics
from splits import LABEL

CORES = joblib.cpu_count()
Fitted = Callable[[], Any]  # returns the predictions for the test rows


class Problem(NamedTuple):
    train: Any
    labels: Any  # class numbers, or quantities
    test: Any
    is_regression: bool
    seed: int
    deadline: float  # as `time.time` counts

    @property
    def seconds_left(self) -> float:
        return self.deadline - time.time()

    @property
    def categorical(self) -> list[str]:
        return list(self.train.select_dtypes("category"))

    def predict(self, model: Any, rows: Any) -> Any:
        return model.predict(rows) if self.is_regression else model.predict_proba(rows)

    def loss(self, labels: Any, predictions: Any) -> float:
        if self.is_regression:
            return metrics.root_mean_squared_error(labels, predictions)
        shares = predictions / predictions.sum(axis=1, keepdims=True, dtype=float)  # Some peers give float32.
        return metrics.log_loss(labels, shares, labels=np.unique(self.labels))

    def folds(self, count: int) -> Any:
        """Returns each fold's validation rows, stratified and equally many. The few left over only train."""
        rows = np.random.default_rng(self.seed).permutation(len(self.labels))[len(self.labels) % count :]
        return rows[np.argsort(self.labels[rows], kind="stable")].reshape(-1, count).T


def read_problem(folder: Path, task: str, seed: int, deadline: float) -> tuple[Problem, Any]:
    """Returns the test rows' labels apart from the problem, so that no peer sees them."""
    train, test = (pd.read_csv(folder / f"{name}.csv") for name in ("train", "test"))
    features, count = pd.concat([train, test], ignore_index=True), len(train)
    labels, is_regression = features.pop(LABEL).to_numpy(), task == "regression"
    labels = labels.astype(float) if is_regression else np.unique(labels, return_inverse=True)[1]
    for name in features.select_dtypes(exclude="number"):
        features[name] = features[name].fillna("").astype(str).astype("category")
    return Problem(features[:count], labels[:count], features[count:], is_regression, seed, deadline), labels[
        count:
    ]


def process_for_each_core() -> ProcessPoolExecutor:
    """Small models train faster side by side than on several threads. A fork imports nothing again."""
    return ProcessPoolExecutor(CORES, multiprocessing.get_context("fork"))
