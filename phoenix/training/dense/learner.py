"""Trains one dense network on a CPU."""

import itertools
import math

import numpy as np

from phoenix.core.arrays import Array, NamedArrays
from phoenix.core.dataset import Dataset
from phoenix.core.hyperparameters import number
from phoenix.features.registry import TARGETS
from phoenix.models.saved import SCALE
from phoenix.training import optimizer_constants as constants
from phoenix.training.dense import kernels
from phoenix.training.dense.layers import Weight
from phoenix.training.dense.network import Variable
from phoenix.training.dense.state import MEANS, WEIGHTS, StateLayout
from phoenix.training.dense.tower import Tower
from phoenix.training.dense.updates import coefficients, rule_of

_GRADIENTS = 4  # This row follows those of the state.


class Learner:
    """Holds a network's state, and takes steps on it."""

    def __init__(self, layout: StateLayout, state: Array, data: Dataset) -> None:
        self._layout, self._data, self._hparams = layout, data, layout.network.candidate.hparams
        self._table = np.asarray(data.inputs[data.schema.main_input.name])
        self._arrays = np.concatenate([state, np.zeros_like(state[:1])])
        self._tower, self._validated = self._tower_of(WEIGHTS), self._tower_of(layout.validated_row)
        self._rule, self._smoothing = (
            np.array(rule_of(self._hparams), np.float32),
            self._number("label_smoothing"),
        )
        self._l2, self._max_norm = self._number("l2_regularization"), self._number("gradient_max_norm")
        self._segments, self._orthogonalized = [], []
        for (is_muons, *options), some in itertools.groupby(layout.columns, self._treatment):
            variables = list(some)
            if is_muons:
                self._orthogonalized += variables
            else:
                own = layout.columns[variables[0]].start, layout.columns[variables[-1]].stop
                self._segments.append((own, options))

    @property
    def state(self) -> Array:
        return self._arrays[:_GRADIENTS]

    @property
    def has_diverged(self) -> bool:
        return not np.isfinite(self._arrays[WEIGHTS] @ self._arrays[WEIGHTS])

    def train(self, rows: Array, noise: Array, rates: Array, steps: Array) -> None:
        """Takes these steps, each with its batch of `rows`, their `noise`, and its learning rate."""
        members, table = self._layout.network.members, self._table
        each_members = np.tile(rows, members)
        targets, weights = self._data.targets[each_members], self._data.weights[each_members]
        weights /= each_members.shape[1]
        for n, step in enumerate(coefficients(self._hparams, rates, steps)):
            logits = self._tower.forward(table.take(rows[n], axis=0), noise[n])
            self._tower.backward(self._loss_gradient(logits, targets[n], weights[n]))
            self._update(step, rates[n])

    def predict(self, rows: Array) -> Array:
        return self._validated.predict(self._table, rows)

    def saved_weights(self) -> NamedArrays:
        return self._layout.saved_weights(self.state)

    def _loss_gradient(self, logits: Array, targets: Array, weights: Array) -> Array:
        kind, smoothing = self._data.schema.targets[0].kind, self._smoothing
        if kind == "classes":
            kernels.cross_entropy_backward(logits, targets, weights, smoothing)
            return logits
        if kind == "tags":
            targets = targets * (1 - smoothing) + smoothing / 2
        return np.multiply(TARGETS[kind].loss_gradient(logits.T, targets).T, weights, out=logits)

    def _update(self, step: Array, rate: float) -> None:
        arrays = self._arrays
        if self._l2:
            arrays[_GRADIENTS] += self._l2 * arrays[WEIGHTS]
        if self._max_norm and (norm := np.linalg.norm(arrays[_GRADIENTS])) > self._max_norm:
            arrays[_GRADIENTS] *= self._max_norm / norm
        for own, options in self._segments:
            kernels.update(arrays, *own, self._rule, step, *options)
        for variable in self._orthogonalized:
            self._take_muons_step(variable, step, rate)

    def _take_muons_step(self, variable: Variable, step: Array, rate: float) -> None:
        """Does what training/optimizers.py does for Muon."""
        own = self._layout.columns[variable]
        part = self._arrays[:, own]
        gradient, velocity = part[_GRADIENTS], part[MEANS]
        velocity *= constants.MUON_MOMENTUM
        velocity += gradient
        direction = _orthogonalized((gradient + constants.MUON_MOMENTUM * velocity).reshape(variable.shape))
        size, (_, _, kept, newest) = (
            float(rate) * constants.ADAMS_UPDATE * math.sqrt(max(variable.shape)),
            step,
        )
        part[WEIGHTS] *= kept
        part[WEIGHTS] -= size * direction.ravel()
        if newest:
            averages = part[self._layout.validated_row]
            averages += newest * (part[WEIGHTS] - averages)

    def _treatment(self, variable: Variable) -> tuple[bool, float, bool]:
        """Returns whether Muon trains a variable, the factor of its learning rate, and whether it decays."""
        is_muons = variable.is_block_kernel and self._hparams["optimizer"] == "muon"
        return (
            is_muons,
            self._number("input_scale_rate") if variable.name.startswith(SCALE) else 1.0,
            variable.decays,
        )

    def _tower_of(self, row: int) -> Tower:
        values, gradients = (self._layout.named(self._arrays[one]) for one in (row, _GRADIENTS))
        weights = {name: Weight(values[name], gradients[name]) for name in values}
        return Tower(self._layout.network, weights, self._layout.bins)

    def _number(self, name: str) -> float:
        return number(self._hparams, name)


def _orthogonalized(matrix: Array) -> Array:
    if matrix.shape[0] < matrix.shape[1]:  # The Gram matrix of the shorter side is cheaper.
        return _orthogonalized(matrix.T).T
    gram = matrix.T @ matrix
    bound = float(np.linalg.norm(gram)) + constants.EPSILON**2
    x = matrix / math.sqrt(bound)
    for step, (linear, cubic, quintic) in enumerate(constants.NEWTON_SCHULZ):
        gram = x.T @ x if step else gram / bound
        factor = quintic * (gram.T @ gram) + cubic * gram
        factor.flat[:: len(factor) + 1] += linear
        x = x @ factor
    return x
