"""Dropout for training only, whose rate and randomness are inputs."""

import keras
import numpy as np
from keras import ops

from phoenix.training.backend import Tensor

# Odd, with well-mixed bits.
_MULTIPLIERS = np.int32(0x2C1B3C6D), np.int32(0x297A2D39)


class HashedDropout(keras.layers.Layer):  # type: ignore[misc]
    """Hashes one random word a row with one fixed word a unit.

    That costs a few integer operations a unit, far less than a generator, and keeps no state: a member's
    mask is the same in any stack.
    """

    def __init__(self, position: int) -> None:
        super().__init__()
        self.position = position

    def compute_output_shape(self, x_shape: tuple[int, ...]) -> tuple[int, ...]:
        return x_shape

    def call(self, x: Tensor, noise: Tensor, rate: Tensor, training: bool = False) -> Tensor:
        if not training:
            return x
        units = np.random.default_rng(self.position).integers(-(2**31), 2**31, x.shape[1:], dtype=np.int32)
        per_row = (-1,) + (1,) * units.ndim
        noise, rate = ops.reshape(noise, per_row), ops.reshape(rate, per_row)
        word = ops.bitwise_xor(noise, units) * _MULTIPLIERS[0]
        word = ops.bitwise_xor(word, ops.right_shift(word, 15)) * _MULTIPLIERS[1]
        kept = ops.cast(word, "float32") >= (rate - 0.5) * 2.0**32
        return x * ops.where(kept, 1 / (1 - rate), 0.0)
