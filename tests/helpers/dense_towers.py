"""A small table with numbers and embedded categories, and a dense tower with every kind of layer."""

import dataclasses

import numpy as np

from phoenix.core.dataset import Dataset, Split
from phoenix.core.schema import InputField, ModelOptions, Schema, TargetField
from phoenix.data.samples import INPUT
from phoenix.training.dense.network import DenseNetwork

EVERY_LAYER = "GATED_RESIDUAL_64", "LOWRANK_2_SKIP", "FULLY_CONNECTED_PYRAMID", "GATED_SILU_64"


def dense_table(kind="classes", rows=120, folds=2):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(rows, 6)).astype("float32")
    x[:, 1], x[:, 2], x[:, 5] = x[:, 1].round(), rng.integers(7, size=rows), rng.integers(4, size=rows)
    signal = x[:, [0, 1, 3]] + rng.normal(0, 0.3, (rows, 3))
    target, labels = {
        "classes": (TargetField("y", kind, 3, "int32"), signal.argmax(axis=1)),
        "regression": (TargetField("y", kind, 1), signal[:, 0]),
        "tags": (TargetField("y", kind, 3, shape=(3,)), signal > 0),
    }[kind]
    field = InputField(INPUT, "table", "table", (6,), numbers=(0, 1, 3), categories=((2, 7), (5, 4)))
    schema = Schema((field,), (target,), options=ModelOptions(category_width=3))
    weights, split = rng.uniform(0.5, 1.5, rows), Split.from_fold_of_row(np.arange(rows) % folds)
    return Dataset(schema, {INPUT: x}, labels.astype(target.dtype), weights.astype("float32"), split)


def with_start(job, table):
    """Returns the job with first weights of its own, so that every trainer starts from the same ones."""
    rng, start = np.random.default_rng(job.seed), {}
    for one in DenseNetwork(job.candidate, table.schema).variables:
        start[one.name] = [
            np.stack([one.initializer(rng, one.shape) for _ in table.split.folds], dtype="float32")
        ]
    return dataclasses.replace(job, start=start)
