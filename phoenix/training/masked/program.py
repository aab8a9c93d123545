"""Compiles two functions over the padded networks of one shape: many training steps, and a forward pass.

Each takes the networks' states as a list, so the caller can put any network in any place of any call.
"""

import functools
from typing import NamedTuple

from keras import ops

from phoenix.core.arrays import Tensor
from phoenix.features.registry import TARGETS
from phoenix.training import backend
from phoenix.training.dense.state import AVERAGES, WEIGHTS
from phoenix.training.masked.padding import Masks
from phoenix.training.masked.shape import FIRST, KERNELS, LATER, Shape
from phoenix.training.masked.tower import logits_of, named
from phoenix.training.optimizer_constants import MUON_MOMENTUM
from phoenix.training.optimizers import orthogonalized

Rows = tuple[Tensor, ...]  # the rows of the states or of the treatments, each of shape (networks, weights)


class Examples(NamedTuple):
    """Holds the data that is on the device."""

    table: Tensor
    targets: Tensor
    weights: Tensor


class Steps(NamedTuple):
    """Says which steps each network takes in one call."""

    rows: Tensor  # (steps, networks, batch)
    noise: Tensor  # (steps, networks, batch)
    coefficients: Tensor  # (steps, networks, 5): those of training/dense/updates.py, and the learning rate
    counts: Tensor  # (networks,): A network stands still after this many steps.


class MaskedProgram:
    """Holds the compiled `train` and `predict` functions of one shape."""

    def __init__(self, shape: Shape) -> None:
        self.shape = shape
        self.train = backend.compile_function(self._train, xla=True)
        self.predict = backend.compile_function(self._predict, xla=True)

    def _train(
        self, states: list[Tensor], treatments: list[Tensor], masks: Masks, examples: Examples, steps: Steps
    ) -> tuple[list[Tensor], Tensor]:
        """Returns each network's new state, and whether its weights are finite."""
        treatment = _rows_of(treatments)

        def step(index: Tensor, before: Rows) -> Rows:
            gradient = self._gradient(before[WEIGHTS], masks, examples, steps.rows[index], steps.noise[index])
            after = self._updated(before, gradient, treatment, masks, steps.coefficients[index])
            goes_on = (index < steps.counts)[:, None]
            return tuple(ops.where(goes_on, new, old) for new, old in zip(after, before, strict=True))

        state = backend.loop(0, ops.max(steps.counts), step, _rows_of(states))
        is_finite = ops.isfinite(ops.sum(ops.square(state[WEIGHTS]), axis=1))
        return ops.unstack(ops.stack(state, axis=1)), is_finite

    def _predict(self, states: list[Tensor], masks: Masks, table: Tensor, rows: Tensor) -> Tensor:
        """Returns logits for `rows`, whose shape is (networks, rows)."""
        state = _rows_of(states)
        weights = named(self.shape, ops.where(masks.is_averaged[:, None], state[AVERAGES], state[WEIGHTS]))
        return ops.mean(logits_of(self.shape, weights, masks, ops.take(table, rows, axis=0)), axis=1)

    def _gradient(
        self, weights: Tensor, masks: Masks, examples: Examples, rows: Tensor, noise: Tensor
    ) -> Tensor:
        shape, (inputs, targets, row_weights) = self.shape, (ops.take(one, rows, axis=0) for one in examples)
        target, smoothing = TARGETS[shape.schema.targets[0].kind], masks.smoothing[:, None, None, None]

        def total_loss(variables: list[Tensor]) -> tuple[Tensor, None]:
            logits = logits_of(shape, named(shape, variables[0]), masks, inputs, noise)
            losses = row_weights[:, None] * target.training_loss(logits, targets[:, None], smoothing)
            return ops.sum(ops.mean(losses, axis=(1, 2))), None  # Each network has a term of its own.

        return backend.gradient(total_loss, [weights])[0][0]

    def _updated(self, state: Rows, gradient: Tensor, treatment: Rows, masks: Masks, step: Tensor) -> Rows:
        """Returns the state after one step, as training/dense/learner.py takes it."""
        (weights, means, squares, averages), (factors, decays, muons_factors) = state, treatment
        momentum, memory, novelty, inner, outer, _ = ops.unstack(masks.rule[:, :, None], axis=1)
        gain, size, kept, newest, rate = ops.unstack(step[:, :, None], axis=1)
        gradient = ops.where(factors > 0, gradient + masks.l2[:, None] * weights, 0.0)
        limit, norm = masks.max_norm[:, None], ops.sqrt(ops.sum(gradient * gradient, axis=1, keepdims=True))
        gradient *= ops.where(limit > 0, limit / ops.maximum(norm, limit), 1.0)
        is_muons = muons_factors > 0
        means = ops.where(is_muons, MUON_MOMENTUM * means + gradient, momentum * means + gain * gradient)
        squares = ops.where(is_muons, squares, memory * squares + novelty * gradient * gradient)
        ahead = gradient + MUON_MOMENTUM * means
        # Orthogonalising costs more than the rest of the step, so a stack without Muon skips it.
        direction = ops.cond(ops.any(masks.uses_muon), lambda: self._orthogonalized(ahead), lambda: ahead)
        change = size * factors * means / (ops.sqrt(squares + inner) + outer)
        change = ops.where(is_muons, rate * muons_factors * direction, change)
        weights = (1 - decays * factors * (1 - kept)) * weights - change
        return weights, means, squares, averages + newest * (weights - averages)

    def _orthogonalized(self, row: Tensor) -> Tensor:
        """Orthogonalises each layer's kernels. Those of one size go together, and zeros stay zeros."""
        parts = named(self.shape, row)
        for prefix in (FIRST, LATER) if self.shape.depth else ():
            both = ops.stack([parts[prefix + role] for role in KERNELS])
            both = ops.reshape(orthogonalized(ops.reshape(both, (-1, *both.shape[-2:]))), both.shape)
            parts |= zip((prefix + role for role in KERNELS), ops.unstack(both), strict=True)
        return ops.concatenate([ops.reshape(part, (row.shape[0], -1)) for part in parts.values()], axis=1)


program_for = functools.cache(MaskedProgram)


def _rows_of(arrays: list[Tensor]) -> Rows:
    return tuple(ops.unstack(ops.stack(arrays, axis=1)))
