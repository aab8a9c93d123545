"""Computes a dense tower's layers and their gradients on a CPU, each at its own size.

Activations have a row for each unit and a column for each example. `backward` takes the gradient of the last
`forward`'s output, which it may overwrite. It writes its variables' gradients, and returns its input's.
"""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np

from phoenix.core.arrays import Array
from phoenix.training.dense import kernels
from phoenix.training.noise import salts

_ACTIVATIONS = {None: kernels.LINEAR, "relu": kernels.RELU, "silu": kernels.SILU}


class Weight(NamedTuple):
    """Holds views of one variable and of its gradient."""

    value: Array
    gradient: Array


class Layer(Protocol):
    def forward(self, x: Array, noise: Array | None) -> Array:
        """`noise` has a random word for each example in training, and is None otherwise."""

    def backward(self, gradient: Array) -> Array: ...


class Chain:
    """Applies layers one after the other."""

    def __init__(self, layers: Sequence[Layer]) -> None:
        self._layers = layers

    def forward(self, x: Array, noise: Array | None) -> Array:
        for layer in self._layers:
            x = layer.forward(x, noise)
        return x

    def backward(self, gradient: Array) -> Array:
        for layer in reversed(self._layers):
            gradient = layer.backward(gradient)
        return gradient


class Dense:
    """Multiplies by a kernel, adds a bias and applies an activation."""

    def __init__(
        self, kernel: Weight, bias: Weight | None, activation: str | None, constants: int = 0
    ) -> None:
        """The first `constants` inputs need no gradient, and `backward` leaves them out."""
        self._kernel, self._activation = kernel, _ACTIVATIONS[activation]
        self._bias = bias or Weight(*np.zeros((2, kernel.value.shape[1]), np.float32))
        self._transposed, self._of_learned = kernel.value.T, kernel.value[constants:]

    def forward(self, x: Array, noise: Array | None) -> Array:
        y = np.dot(self._transposed, x)
        self._x, self._slopes = x, np.empty_like(y)
        kernels.activate(y, self._bias.value, self._activation, self._slopes)
        return y

    def backward(self, gradient: Array) -> Array:
        x, inner = self._x, self._slopes
        del self._x, self._slopes  # The next step reuses their memory, which is still in the cache.
        kernels.activate_backward(gradient, inner, self._bias.gradient)
        np.matmul(x, inner.T, out=self._kernel.gradient)
        return np.matmul(self._of_learned, inner)


class Gated:
    """Multiplies the outputs of two layers that read the same input."""

    def __init__(self, first: Layer, second: Layer) -> None:
        self._first, self._second = first, second

    def forward(self, x: Array, noise: Array | None) -> Array:
        self._outputs = self._first.forward(x, noise), self._second.forward(x, noise)
        return self._outputs[0] * self._outputs[1]

    def backward(self, gradient: Array) -> Array:
        first, second = self._outputs
        return self._first.backward(gradient * second) + self._second.backward(gradient * first)


class Skip:
    """Adds a layer's input to its output."""

    def __init__(self, inner: Layer) -> None:
        self._inner = inner

    def forward(self, x: Array, noise: Array | None) -> Array:
        return self._inner.forward(x, noise) + x

    def backward(self, gradient: Array) -> Array:
        return self._inner.backward(gradient.copy()) + gradient


class LayerNorm:
    def __init__(self, gamma: Weight, beta: Weight) -> None:
        self._gamma, self._beta = gamma, beta

    def forward(self, x: Array, noise: Array | None) -> Array:
        y, self._kept = np.empty_like(x), (np.empty_like(x), np.empty_like(x[0]))
        kernels.normalize(x, self._gamma.value, self._beta.value, *self._kept, y)
        return y

    def backward(self, gradient: Array) -> Array:
        gamma = self._gamma
        kernels.normalize_backward(gradient, gamma.value, *self._kept, gamma.gradient, self._beta.gradient)
        return gradient


class Dropout:
    """Drops the units that training/dropout.py would, in place."""

    def __init__(self, position: int, width: int, rate: float) -> None:
        self._salts, self._rate = salts(position, (width,)), rate

    def forward(self, x: Array, noise: Array | None) -> Array:
        self._noise = noise
        return x if noise is None else self.backward(x)

    def backward(self, gradient: Array) -> Array:
        kernels.drop(gradient, self._noise, self._salts, self._rate)
        return gradient


class Scale:
    """Multiplies each unit by a factor, or by one for each shared member.

    The output has each member's examples side by side. The input has either that form or one copy of them.
    """

    def __init__(self, factors: Weight, *, copies: bool = False) -> None:
        self._factors, self._of_factors = (np.atleast_2d(part).T for part in factors)
        self._members_read = 1 if copies else self._factors.shape[1]

    def forward(self, x: Array, noise: Array | None) -> Array:
        self._x = x.reshape(len(x), self._members_read, -1)
        return np.multiply(self._x, self._factors[:, :, None], order="C").reshape(len(x), -1)

    def backward(self, gradient: Array) -> Array:
        each = gradient.reshape(*self._factors.shape, -1)
        self._of_factors[:] = np.vecdot(each, self._x)
        each *= self._factors[:, :, None]
        return gradient if self._members_read == each.shape[1] else each.sum(axis=1)
