"""A second classifier part of the way up an image tower, for training only."""

import keras

from phoenix.blocks.modern_image import normalize
from phoenix.blocks.registry import Tensor, get_block
from phoenix.models.towers import Tower
from phoenix.space.candidate import Architecture

_SMALLEST_SIDE = 5


def auxiliary_logits(tower: Tower, architecture: Architecture, outputs: int) -> Tensor | None:
    """NASNet's head before the last reduction; else a linear one on a flatten that dense blocks follow."""
    flatten = next(i for i, name in enumerate(architecture) if get_block(name).kind == "flatten")
    reductions = [
        tower.outputs[i]
        for i, name in enumerate(architecture[:flatten])
        if "DOWNSAMPLE" in name or "REDUCTION" in name
    ]
    if reductions and min(reductions[-1].shape[1:3]) >= _SMALLEST_SIDE:
        x = keras.layers.AveragePooling2D(5, 3, padding="same")(reductions[-1])
        for filters, kernel in ((128, 1), (768, x.shape[1:3])):
            x = keras.layers.ReLU(6)(normalize(keras.layers.Conv2D(filters, kernel, activation="relu")(x)))
        return keras.layers.Dense(outputs)(keras.layers.Flatten()(x))
    if flatten < len(architecture) - 1:
        return keras.layers.Dense(outputs)(tower.outputs[flatten + 1])
    return None
