"""Applies dropout whose rate and randomness are inputs, so that a new rate compiles nothing."""

import keras
from keras import ops

from phoenix.core.arrays import Tensor
from phoenix.training.noise import MULTIPLIERS, salts


def uniform(noise: Tensor, salt: Tensor) -> Tensor:
    """Hashes two tensors of 32-bit words to numbers from 0 to 1.

    That costs a few integer operations, far less than a generator, and it keeps no state. So a model's
    numbers are the same in any stack.
    """
    word = ops.bitwise_xor(noise, salt) * MULTIPLIERS[0]
    word = ops.bitwise_xor(word, ops.right_shift(word, 15)) * MULTIPLIERS[1]
    return ops.cast(word, "float32") * 2.0**-32 + 0.5


class HashedDropout(keras.layers.Layer):  # type: ignore[misc]
    """Drops units by hashing a random word for each row with a fixed word for each unit."""

    def __init__(self, position: int, *, is_sequence: bool = False) -> None:
        super().__init__(autocast=False)  # The rate must keep its precision.
        self.position, self.is_sequence = position, is_sequence

    def compute_output_shape(self, x_shape: tuple[int, ...]) -> tuple[int, ...]:
        return x_shape

    def call(self, x: Tensor, noise: Tensor, rate: Tensor, training: bool = False) -> Tensor:
        if not training:
            return x
        # With shared members, each row is repeated, and every copy drops its own units.
        if (x.shape[0] or 0) > noise.shape[0]:
            return ops.reshape(self.call(ops.reshape(x, (noise.shape[0], -1)), noise, rate, True), x.shape)
        per_row = (-1,) + (1,) * (len(x.shape) - 1)
        noise, rate = ops.reshape(noise, per_row), ops.reshape(rate, per_row)
        if self.is_sequence:  # The number of steps is not fixed, so each step changes the noise instead.
            noise += ops.expand_dims(ops.arange(ops.shape(x)[1], dtype="int32") * MULTIPLIERS[1], -1)
        kept = uniform(noise, salts(self.position, x.shape[1 + self.is_sequence :])) >= rate
        return x * ops.cast(ops.where(kept, 1 / (1 - rate), 0.0), x.dtype)
