"""Implements Muon, and Keras's optimisers at their default settings, as pure functions of tensors."""

import math
from collections.abc import Callable
from dataclasses import dataclass

from keras import ops

from phoenix.core.arrays import Tensor
from phoenix.training.optimizer_constants import (
    ADAGRADS_FIRST_SUM,
    ADAMS_UPDATE,
    BETA_1,
    BETA_2,
    EPSILON,
    MOMENTUM,
    MUON_MOMENTUM,
    NEWTON_SCHULZ,
    RHO,
)

Slots = list[Tensor]


@dataclass(frozen=True)
class Optimizer:
    """Holds an optimiser's update rule, and the initial values of its slot variables."""

    initial_slots: tuple[float, ...]
    # This maps a gradient, the slots and a step size to what is subtracted from the weight, and new slots.
    update: Callable[[Tensor, Slots, Tensor], tuple[Tensor, Slots]]
    # This maps the learning rate and the step, counted from 1, to the step size.
    step_size: Callable[[Tensor, Tensor], Tensor] = lambda rate, step: rate
    # This takes its place for the blocks' kernels, with the same number of slots.
    for_kernels: "Optimizer | None" = None


def _sgd(gradient: Tensor, slots: Slots, size: Tensor) -> tuple[Tensor, Slots]:
    return size * gradient, []


def _momentum(gradient: Tensor, slots: Slots, size: Tensor) -> tuple[Tensor, Slots]:
    velocity = MOMENTUM * slots[0] + size * gradient
    return velocity, [velocity]


def _adagrad(gradient: Tensor, slots: Slots, size: Tensor) -> tuple[Tensor, Slots]:
    squares = slots[0] + gradient * gradient
    return size * gradient / ops.sqrt(squares + EPSILON), [squares]


def _rmsprop(gradient: Tensor, slots: Slots, size: Tensor) -> tuple[Tensor, Slots]:
    square = RHO * slots[0] + (1 - RHO) * (gradient * gradient)
    return size * gradient / ops.sqrt(square + EPSILON), [square]


def _adam(gradient: Tensor, slots: Slots, size: Tensor) -> tuple[Tensor, Slots]:
    mean = BETA_1 * slots[0] + (1 - BETA_1) * gradient
    square = BETA_2 * slots[1] + (1 - BETA_2) * (gradient * gradient)
    return size * mean / (ops.sqrt(square) + EPSILON), [mean, square]


def _muon(gradient: Tensor, slots: Slots, size: Tensor) -> tuple[Tensor, Slots]:
    """Orthogonalises Nesterov's momentum (Jordan et al. 2024).

    The update is scaled to the size of Adam's (Liu et al. 2025), so that one learning rate serves both.
    """
    velocity = MUON_MOMENTUM * slots[0] + gradient
    models, *inputs, outputs = gradient.shape
    matrix = ops.reshape(gradient + MUON_MOMENTUM * velocity, (models, -1, outputs))
    scale = ADAMS_UPDATE * math.sqrt(max(math.prod(inputs), outputs))
    return scale * size * ops.reshape(orthogonalized(matrix), gradient.shape), [velocity, *slots[1:]]


def orthogonalized(matrices: Tensor) -> Tensor:
    """Brings the singular values of each matrix near to 1, and keeps its singular vectors."""
    if matrices.shape[1] < matrices.shape[2]:  # The Gram matrix of the shorter side is cheaper.
        return ops.swapaxes(orthogonalized(ops.swapaxes(matrices, 1, 2)), 1, 2)
    gram = ops.swapaxes(matrices, 1, 2) @ matrices
    # This bounds the square of the largest singular value, more closely than the matrix's own norm does.
    bound = ops.sqrt(ops.sum(gram * gram, axis=(1, 2), keepdims=True)) + EPSILON**2
    x = matrices / ops.sqrt(bound)
    for step, (linear, cubic, quintic) in enumerate(NEWTON_SCHULZ):
        gram = ops.swapaxes(x, 1, 2) @ x if step else gram / bound
        x = linear * x + x @ (cubic * gram + quintic * (gram @ gram))
    return x


def _debiased(rate: Tensor, step: Tensor) -> Tensor:
    return rate * ops.sqrt(1 - BETA_2**step) / (1 - BETA_1**step)


OPTIMIZERS = {
    "adam": Optimizer((0.0, 0.0), _adam, _debiased),
    "muon": Optimizer((0.0, 0.0), _adam, _debiased, for_kernels=Optimizer((0.0, 0.0), _muon)),
    "momentum": Optimizer((0.0,), _momentum),
    "sgd": Optimizer((), _sgd),
    "adagrad": Optimizer((ADAGRADS_FIRST_SUM,), _adagrad),
    "rmsprop": Optimizer((0.0,), _rmsprop),
}
