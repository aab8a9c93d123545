"""Measures how fast a dense tower predicts on a CPU, in far less time than its Keras model takes to trace."""

import timeit

import numpy as np

from phoenix.core.dataset import Dataset
from phoenix.models.saved import SavedTower
from phoenix.system import machine
from phoenix.training.dense.tower import trained_tower
from phoenix.training.jobs import Latency

_ROWS, _CALLS = 256, 4


def latency_of(saved: SavedTower, data: Dataset) -> Latency:
    """Times the quickest of a few calls of the first fold's network."""
    tower, rows = trained_tower(saved, 0, data.schema), np.arange(_ROWS)
    table = data.inputs[data.schema.main_input.name][rows % len(data)]
    seconds = min(timeit.repeat(lambda: tower.predict(table, rows), number=1, repeat=_CALLS))
    return Latency(seconds / _ROWS, f"BLAS on {machine.processor()}")
