"""Computes the features that a dense tower's first layer reads, and their embeddings' gradients, on a CPU."""

from collections.abc import Mapping

import numpy as np

from phoenix.core.arrays import Array, NamedArrays
from phoenix.features.embeddings import PERIODIC, PIECEWISE
from phoenix.training.dense import kernels
from phoenix.training.dense.layers import Weight
from phoenix.training.dense.network import CATEGORIES, DenseNetwork


class Features:
    """Turns encoded rows into features, with a row for each feature and a column for each example."""

    def __init__(self, network: DenseNetwork, weights: Mapping[str, Weight], bins: NamedArrays) -> None:
        field = network.field
        self._width, self._plain = network.features, len(network.plain_columns)
        self._plain_columns = np.array(network.plain_columns, int) if field.categories else slice(None)
        self._numbers = np.array(field.numbers, int)
        self._ids = np.array([place for place, _ in field.categories], int)
        self._first_ids = np.cumsum([0, *(size for _, size in field.categories)])[:-1, None]
        self._categories, self._ramps = weights.get(CATEGORIES), weights.get(f"{PIECEWISE}2_kernel")
        self._bins = [bins[f"{PIECEWISE}{name}"] for name in ("0_kernel", "1_bias") if self._ramps]
        self._waves = [weights[name] for name in sorted(weights) if name.startswith(PERIODIC)]
        # Counted from the end, these slices suit a gradient that leaves out the plain columns too.
        size = len(field.numbers) * network.embedding_sizes.values
        end_of_waves, end_of_categories = -size * bool(self._ramps), -size * len(network.embeddings)
        self._of_ramps, self._of_waves = slice(-size, None), slice(end_of_waves - size, end_of_waves or None)
        self._of_categories = slice(self._plain - self._width, end_of_categories or None)

    def forward(self, rows: Array) -> Array:
        columns, y = rows.T, np.empty((self._width, len(rows)), np.float32)
        y[: self._plain] = columns[self._plain_columns]
        if self._categories:
            self._read_ids = columns[self._ids].astype(int) + self._first_ids
            y[self._of_categories] = (
                self._categories.value[self._read_ids].swapaxes(1, 2).reshape(-1, len(rows))
            )
        if self._waves or self._ramps:
            self._read_numbers = numbers = np.ascontiguousarray(columns[self._numbers])
        if self._waves:
            kernels.waves(numbers, *(weight.value for weight in self._waves), y[self._of_waves])
        if self._ramps:
            self._places = np.empty_like(numbers)
            kernels.ramps(numbers, *self._bins, self._ramps.value, self._places, y[self._of_ramps])
        return y

    def backward(self, gradient: Array) -> None:
        if self._categories:
            total, ids = self._categories.gradient, self._read_ids
            width = total.shape[1]
            places = width * ids[:, None] + np.arange(width)[:, None]
            total[:] = 0
            np.add.at(total.reshape(-1), places.ravel(), gradient[self._of_categories].ravel())
        if self._waves:
            values, gradients = zip(*self._waves, strict=True)
            kernels.waves_backward(gradient[self._of_waves], self._read_numbers, *values, *gradients)
        if self._ramps:
            kernels.ramps_backward(
                gradient[self._of_ramps], self._bins[0], self._places, self._ramps.gradient
            )
