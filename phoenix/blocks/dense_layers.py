"""Describes a dense block as a list of layers.

The block's Keras layers are built from that list. The trainer reads it too, and so needs no new program for
each tower that consists of such blocks.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

from phoenix.core.arrays import Tensor
from phoenix.system.lazy_keras import initializers, layers

SMALL_VARIANCE = 0.01  # of the outputs of a layer that starts small, as a share of its inputs'


@dataclass(frozen=True)
class DenseLayer:
    """Describes one dense layer, and what stands around it."""

    width: int
    activation: Literal["relu", "silu"] | None = None
    has_bias: bool = True
    is_normalized: bool = False  # whether it reads the layer norm of its input
    is_gated: bool = False  # whether its output is multiplied by that of a second, linear layer
    starts_small: bool = False
    starts_skip: bool = False  # whether its input is kept for the next layer that `ends_skip`
    ends_skip: bool = False  # whether that input is added to its output


# This lists a block's layers, given the width of its input.
DenseLayers = Callable[[int], Sequence[DenseLayer]]


def flat(x: Tensor) -> Tensor:
    """Flattens the input unless it is already a vector."""
    return x if len(x.shape) == 2 else layers.Flatten()(x)


def width_of(x: Tensor) -> int:
    return math.prod(x.shape[1:])


def apply_layers(listed: DenseLayers, x: Tensor) -> Tensor:
    """Applies new Keras layers to `x`, as they are listed for its width."""
    x = skipped = flat(x)
    for layer in listed(width_of(x)):
        skipped = x if layer.starts_skip else skipped
        read = layers.LayerNormalization()(x) if layer.is_normalized else x
        start = initializers.VarianceScaling(SMALL_VARIANCE) if layer.starts_small else "glorot_uniform"
        x = layers.Dense(layer.width, layer.activation, layer.has_bias, kernel_initializer=start)(read)
        if layer.is_gated:
            x = layers.Multiply()([x, layers.Dense(layer.width, bias_initializer="ones")(read)])
        if layer.ends_skip:
            x = layers.Add()([x, skipped])
    return x
