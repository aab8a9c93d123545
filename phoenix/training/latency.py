"""Measures how fast a tower predicts. Validation cannot tell, since towers validate in different ways."""

import time
from collections.abc import Hashable

import keras
import numpy as np
from keras import ops

from phoenix.core.arrays import Tensor
from phoenix.core.dataset import Dataset
from phoenix.models.towers import as_arguments, build_model
from phoenix.system import machine
from phoenix.training import backend
from phoenix.training.config import TowerConfig
from phoenix.training.jobs import Latency
from phoenix.training.phases import PhaseTimes

_ROWS_OF_A_TABLE, _OTHER_ROWS = 1024, 8  # With this many rows, the tower's work outweighs the overhead.
_FEWEST_CALLS, _MOST_CALLS, _ENOUGH_SECONDS = 3, 30, 0.05


class Latencies:
    """Measures and remembers the latency of each tower that a worker meets."""

    def __init__(self) -> None:
        self._known: dict[Hashable, Latency | None] = {}

    def of(self, tower: TowerConfig, data: Dataset, phase: PhaseTimes) -> Latency | None:
        """Returns the tower's latency, or None if it cannot be measured."""
        key = tower, data.schema, data.steps
        if key not in self._known:
            method = f"{keras.backend.backend()} on {backend.accelerator_name() or machine.processor()}"
            try:
                with phase("compile"):
                    self._known[key] = Latency(_seconds_per_row(tower, data), method)
            except Exception:  # A user's block may raise anything, and that must not fail the trial.
                self._known[key] = None
        return self._known[key]


def _seconds_per_row(tower: TowerConfig, data: Dataset) -> float:
    """Times the quickest call of the tower as it predicts: for one fold, in float32, without trimming."""
    model = build_model(tower.candidate, data.schema)
    rows = _ROWS_OF_A_TABLE if all(field.family == "table" for field in data.schema.inputs) else _OTHER_ROWS
    inputs = as_arguments(data.inputs_at(np.arange(rows) % len(data)))
    batch = keras.tree.map_structure(ops.convert_to_tensor, inputs)
    weights = [
        [ops.convert_to_tensor(variable.value) for variable in variables]
        for variables in (model.trainable_variables, model.non_trainable_variables)
    ]

    def predict(weights: list[list[Tensor]], batch: Tensor) -> Tensor:
        return model.stateless_call(*weights, batch, training=False)[0]

    compiled = backend.compile_function(predict, xla=False)
    ops.convert_to_numpy(compiled(weights, batch))
    seconds: list[float] = []
    while len(seconds) < _FEWEST_CALLS or (len(seconds) < _MOST_CALLS and sum(seconds) < _ENOUGH_SECONDS):
        began = time.perf_counter()
        ops.convert_to_numpy(compiled(weights, batch))  # This waits until the device has finished.
        seconds.append(time.perf_counter() - began)
    return min(seconds) / rows * (2 if tower.averages_flips else 1)
