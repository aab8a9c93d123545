"""Implements Muon, and Keras's optimisers at their default settings, as pure functions of tensors."""

import math
from collections.abc import Callable
from dataclasses import dataclass

from keras import ops

from phoenix.core.arrays import Tensor

_EPSILON = 1e-7
_BETA_1, _BETA_2 = 0.9, 0.999
_MOMENTUM = _RHO = 0.9
_MUON_MOMENTUM = 0.8
_ADAMS_UPDATE = 0.2  # the usual root mean square of Adam's updates, as a share of the learning rate
# Each step of this polynomial draws the singular values towards 1, and raises small ones quickly.
_NEWTON_SCHULZ, _NEWTON_SCHULZ_STEPS = (3.4445, -4.775, 2.0315), 5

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
    velocity = _MOMENTUM * slots[0] + size * gradient
    return velocity, [velocity]


def _adagrad(gradient: Tensor, slots: Slots, size: Tensor) -> tuple[Tensor, Slots]:
    squares = slots[0] + gradient * gradient
    return size * gradient / ops.sqrt(squares + _EPSILON), [squares]


def _rmsprop(gradient: Tensor, slots: Slots, size: Tensor) -> tuple[Tensor, Slots]:
    square = _RHO * slots[0] + (1 - _RHO) * (gradient * gradient)
    return size * gradient / ops.sqrt(square + _EPSILON), [square]


def _adam(gradient: Tensor, slots: Slots, size: Tensor) -> tuple[Tensor, Slots]:
    mean = _BETA_1 * slots[0] + (1 - _BETA_1) * gradient
    square = _BETA_2 * slots[1] + (1 - _BETA_2) * (gradient * gradient)
    return size * mean / (ops.sqrt(square) + _EPSILON), [mean, square]


def _muon(gradient: Tensor, slots: Slots, size: Tensor) -> tuple[Tensor, Slots]:
    """Orthogonalises Nesterov's momentum (Jordan et al. 2024).

    The update is scaled to the size of Adam's (Liu et al. 2025), so that one learning rate serves both.
    """
    velocity = _MUON_MOMENTUM * slots[0] + gradient
    models, *inputs, outputs = gradient.shape
    matrix = ops.reshape(gradient + _MUON_MOMENTUM * velocity, (models, -1, outputs))
    scale = _ADAMS_UPDATE * math.sqrt(max(math.prod(inputs), outputs))
    return scale * size * ops.reshape(_orthogonalized(matrix), gradient.shape), [velocity, *slots[1:]]


def _orthogonalized(matrices: Tensor) -> Tensor:
    """Brings the singular values of each matrix near to 1, and keeps its singular vectors."""
    if matrices.shape[1] < matrices.shape[2]:  # The Gram matrix of the shorter side is cheaper.
        return ops.swapaxes(_orthogonalized(ops.swapaxes(matrices, 1, 2)), 1, 2)
    x = matrices / (ops.sqrt(ops.sum(matrices * matrices, axis=(1, 2), keepdims=True)) + _EPSILON)
    linear, cubic, quintic = _NEWTON_SCHULZ
    for _ in range(_NEWTON_SCHULZ_STEPS):
        gram = ops.swapaxes(x, 1, 2) @ x
        x = linear * x + x @ (cubic * gram + quintic * (gram @ gram))
    return x


def _debiased(rate: Tensor, step: Tensor) -> Tensor:
    return rate * ops.sqrt(1 - _BETA_2**step) / (1 - _BETA_1**step)


OPTIMIZERS = {
    "adam": Optimizer((0.0, 0.0), _adam, _debiased),
    "muon": Optimizer((0.0, 0.0), _adam, _debiased, for_kernels=Optimizer((0.0, 0.0), _muon)),
    "momentum": Optimizer((0.0,), _momentum),
    "sgd": Optimizer((), _sgd),
    "adagrad": Optimizer((0.1,), _adagrad),
    "rmsprop": Optimizer((0.0,), _rmsprop),
}
