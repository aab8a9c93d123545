"""Defines the blocks that small models are made of. Their sizes are searched, and all convert to int8.

A 1-D block takes an image's rows as time, and all values of a row as channels. That keeps the tensor's four
axes, which is also the form in which TFLite runs a temporal convolution.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

from phoenix.blocks.dense_layers import flat
from phoenix.blocks.modern_image import normalize
from phoenix.blocks.registry import Block, ImageShape, add
from phoenix.core.architecture import WIDTH, BlockNames
from phoenix.core.arrays import Tensor
from phoenix.core.hyperparameters import Parameter
from phoenix.system.lazy_keras import layers

_WIDTHS = 4, 8, 12, 16, 20, 24, 28, 32, 40, 48, 56, 64, 80, 96, 112, 128, 160, 192, 256
_WIDTH = Parameter(WIDTH, _WIDTHS, 32)
_UNITS = Parameter(WIDTH, (*_WIDTHS, 384, 512), 64)
_KERNELS = {2: Parameter("kernel", (1, 3, 5, 7), 3), 1: Parameter("kernel", (1, 3, 5, 7, 9, 11, 15), 5)}
_STRIDE = Parameter("stride", (1, 2), 1)
_DILATION = Parameter("dilation", (2, 4, 8), 2)
_EXPANSION = Parameter("expansion", (1, 2, 3, 4, 6), 3)
_ACTIVATION = Parameter("activation", ("relu", "relu6", "hard_swish"), "relu")
_REPEATS = Parameter("repeats", (1, 2, 3, 4), 1)
_POOLING = Parameter("pooling", ("max", "average"), "max")
_WINDOW = Parameter("window", (2, 3, 4), 2)
_REDUCTION = Parameter("reduction", (2, 4, 8), 4)


def _on_each_axis(size: int, x: Tensor) -> tuple[int, ...]:
    """Leaves out an axis of length 1, where all but one tap of a kernel would see only padding."""
    return tuple(size if side > 1 else 1 for side in x.shape[1:3])


def _activated(x: Tensor, activation: str) -> Tensor:
    return layers.Activation(activation)(normalize(x))


def _pointwise(x: Tensor, width: int) -> Tensor:
    return layers.Conv2D(width, 1, use_bias=False)(x)


def _depthwise(x: Tensor, kernel: int, stride: int) -> Tensor:
    return layers.DepthwiseConv2D(_on_each_axis(kernel, x), stride, padding="same", use_bias=False)(x)


def _convolution(x: Tensor, width: int, kernel: int, stride: int, activation: str) -> Tensor:
    y = layers.Conv2D(width, _on_each_axis(kernel, x), stride, padding="same", use_bias=False)(x)
    return _activated(y, activation)


def _separable(x: Tensor, width: int, kernel: int, stride: int, activation: str) -> Tensor:
    """Applies the depthwise-separable convolution of Xception (Chollet 2017), which is linear inside."""
    return _activated(_pointwise(_depthwise(x, kernel, stride), width), activation)


def _inverted_bottleneck(
    x: Tensor, width: int, kernel: int, stride: int, expansion: int, activation: str
) -> Tensor:
    """Applies the inverted residual of MobileNetV2 (Sandler et al. 2018)."""
    wide = _activated(_pointwise(x, expansion * x.shape[-1]), activation) if expansion > 1 else x
    y = normalize(_pointwise(_activated(_depthwise(wide, kernel, stride), activation), width))
    return _plus_input(x, y)


def _dilated(x: Tensor, width: int, kernel: int, dilation: int, activation: str) -> Tensor:
    options = {"dilation_rate": (dilation, 1), "padding": "same", "use_bias": False}
    return _plus_input(x, _activated(layers.Conv2D(width, (kernel, 1), **options)(x), activation))


def _plus_input(x: Tensor, y: Tensor) -> Tensor:
    return layers.Add()([x, y]) if x.shape == y.shape else y


def _pool(x: Tensor, pooling: str, window: int) -> Tensor:
    layer = layers.MaxPooling2D if pooling == "max" else layers.AveragePooling2D
    return layer(_on_each_axis(window, x), padding="same")(x)


def _global_max_pool(x: Tensor) -> Tensor:
    return layers.MaxPooling2D(x.shape[1:3])(x)


def _squeeze_excite(x: Tensor, reduction: int) -> Tensor:
    """Applies squeeze-and-excitation (Hu et al. 2018)."""
    means = layers.GlobalAveragePooling2D(keepdims=True)(x)
    hidden = layers.Conv2D(max(x.shape[-1] // reduction, 1), 1, activation="relu")(means)
    return layers.Multiply()([x, layers.Conv2D(x.shape[-1], 1, activation="sigmoid")(hidden)])


def _dense(x: Tensor, width: int, activation: str, repeats: int) -> Tensor:
    for _ in range(repeats):
        x = layers.Dense(width, activation=activation)(flat(x))
    return x


def _repeated(build: Callable[..., Tensor], axes: int, x: Tensor, repeats: int = 1, **values: Any) -> Tensor:
    """Applies the layers `repeats` times. Only the first time has a stride."""
    if axes == 1 and x.shape[2] > 1:
        x = layers.Reshape((x.shape[1], 1, x.shape[2] * x.shape[3]))(x)
    for _ in range(repeats):
        x = build(x, **values)
        values |= {"stride": 1} if "stride" in values else {}
    return x


def _shape_after(axes: int, shape: ImageShape, earlier: BlockNames, **values: Any) -> ImageShape:
    rows, columns, channels = shape if axes == 2 else (shape[0], 1, shape[1] * shape[2])
    stride = values.get("stride") or values.get("window", 1)
    return -(-rows // stride), -(-columns // stride), values.get(WIDTH, channels)


def _one_pixel(shape: ImageShape, earlier: BlockNames) -> ImageShape:
    return 1, 1, shape[2]


def _add(axes: int, name: str, summary: str, build: Callable[..., Tensor], *parameters: Parameter) -> None:
    add(
        Block(
            f"{name}_{axes}D",
            f"mobile_{axes}d",
            summary + " along time" * (axes == 1),
            partial(_repeated, build, axes),
            "image",
            partial(_shape_after, axes),
            node_parameters=parameters,
        )
    )


def register() -> None:
    last = _ACTIVATION, _REPEATS
    for axes, kernel in _KERNELS.items():
        sizes = _WIDTH, kernel, _STRIDE
        _add(axes, "CONV", "Convolution with batch norm", _convolution, *sizes, *last)
        _add(axes, "SEPARABLE_CONV", "Depthwise-separable convolution", _separable, *sizes, *last)
        summary = "Expansion, depthwise convolution and projection"
        _add(axes, "INVERTED_BOTTLENECK", summary, _inverted_bottleneck, *sizes, _EXPANSION, *last)
        _add(axes, "POOL", "Pooling", _pool, _POOLING, _WINDOW)
    _add(1, "DILATED_CONV", "Residual dilated convolution", _dilated, _WIDTH, _KERNELS[1], _DILATION, *last)
    summary = "Each channel, gated by a function of all channels' means"
    add(
        Block("SQUEEZE_EXCITE", "mobile_2d", summary, _squeeze_excite, "image", node_parameters=(_REDUCTION,))
    )
    summary = "Each channel's maximum, as an image of one pixel"
    add(Block("GLOBAL_MAX_POOL", "global_pool", summary, _global_max_pool, "image", _one_pixel))
    add(Block("DENSE", "dense", "Dense layers", _dense, node_parameters=(_UNITS, *last)))
