"""Augments a batch's inputs on the device. At a strength of 0, no augmentation changes anything."""

import zlib

import keras
import numpy as np
from keras import ops

from phoenix.core.arrays import Tensor
from phoenix.training.dropout import uniform
from phoenix.training.noise import salts

_TIME_MASKS = 2


class Augmentation(keras.layers.Layer):  # type: ignore[misc]
    """Applies one kind of augmentation, whose randomness and strength are inputs."""

    def __init__(self, kind: str) -> None:
        super().__init__(dtype="float32")
        self.kind = kind

    def compute_output_shape(self, x_shape: tuple[int, ...]) -> tuple[int, ...]:
        return x_shape

    def call(
        self, x: Tensor, noise: Tensor, strength: Tensor, real: Tensor = None, training: bool = False
    ) -> Tensor:
        if not training:
            return x
        draws = uniform(ops.expand_dims(noise, -1), salts(zlib.crc32(self.kind.encode()), (2 * _TIME_MASKS,)))
        strength = ops.expand_dims(strength, -1)
        if self.kind == "time_mask":
            return _mask_time(x, draws, strength, real[:, :, 0])
        if self.kind in ("shift", "time_shift"):
            return _shift(x, draws, strength, strength * (self.kind == "shift"))
        return {"flip": _flip, "cutout": _cut_out, "mixup": _mix_up}[self.kind](x, draws, strength)


def _shift(x: Tensor, draws: Tensor, down: Tensor, across: Tensor) -> Tensor:
    """Shifts each image by up to these shares of its height and its width, and repeats its edge."""
    rows, height, width, channels = x.shape

    def sources(side: int, draw: Tensor, share: Tensor) -> Tensor:
        reach = ops.round(share * side)
        offset = ops.floor(draw * (2 * reach + 1)) - reach
        return ops.cast(ops.clip(np.arange(side, dtype=np.float32) + offset, 0, side - 1), "int32")

    lines = sources(height, draws[:, :1], down) + height * np.arange(rows, dtype=np.int32)[:, None]
    pixels = width * ops.expand_dims(lines, 2) + ops.expand_dims(sources(width, draws[:, 1:2], across), 1)
    return ops.take(ops.reshape(x, (-1, channels)), pixels, axis=0)


def _mix_up(x: Tensor, draws: Tensor, share: Tensor) -> Tensor:
    """Blends in up to this share of the batch's next image, and mostly far less.

    Each image keeps its own label, which makes this the form of mixup that Huszár (2017) derives.
    """
    return x + ops.reshape(share * draws[:, :1] ** 2, (-1, 1, 1, 1)) * (ops.roll(x, -1, axis=0) - x)


def _flip(x: Tensor, draws: Tensor, chance: Tensor) -> Tensor:
    return ops.where(ops.reshape(draws[:, :1] < chance, (-1, 1, 1, 1)), ops.flip(x, axis=2), x)


def _cut_out(x: Tensor, draws: Tensor, share: Tensor) -> Tensor:
    """Blanks a box of `share` of each side, centred anywhere."""

    def inside(side: int, centre: Tensor) -> Tensor:
        places = (np.arange(side, dtype=np.float32) + 0.5) / side
        return ops.cast(ops.abs(places - centre) < share / 2, "float32")

    rows, columns = inside(x.shape[1], draws[:, :1]), inside(x.shape[2], draws[:, 1:2])
    box = ops.expand_dims(rows, 2) * ops.expand_dims(columns, 1)
    return x * ops.expand_dims(1 - box, -1)


def _mask_time(x: Tensor, draws: Tensor, share: Tensor, real: Tensor) -> Tensor:
    """Blanks spans of steps, each up to `share` of the sequence's own length."""
    place = (ops.cumsum(real, axis=1) - 0.5) / ops.sum(real, axis=1, keepdims=True)
    for span in range(_TIME_MASKS):
        centre, extent = draws[:, 2 * span, None], draws[:, 2 * span + 1, None] * share
        x *= ops.expand_dims(ops.cast(ops.abs(place - centre) >= extent / 2, "float32"), -1)
    return x
