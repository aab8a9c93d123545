"""Speeds up a convolutional step in a plain TensorFlow graph on a CPU, without changing what it computes."""

import math
from collections.abc import Callable, Iterable
from functools import partial

import keras

from phoenix.core.arrays import Tensor
from phoenix.system.lazy_keras import tf
from phoenix.training.backend import Tree


def as_own_graph(step: Callable[..., Tree]) -> Callable[..., Tree]:
    """Keeps a step out of the graph of the loop that calls it.

    TensorFlow gives a pooling's gradient to oneDNN only if it has visited the pooling before, which in a
    graph with a cycle it may not have. Its own kernel for that gradient is ten times slower.
    """
    return tf.function(step, autograph=False, experimental_attributes={"_noinline": True})


def use_faster_kernels(layers: Iterable[keras.Layer]) -> None:
    """Changes these layers in place. A user's subclass may compute something else, and is left alone."""
    for layer in layers:
        if type(layer) is keras.layers.BatchNormalization and not layer.renorm:
            layer.call = partial(_fused_batch_normalization, layer)
        elif type(layer) is keras.layers.Conv2D and _is_plain(layer):
            layer.convolution_op = partial(_convolution, layer)


def _is_plain(layer: keras.layers.Conv2D) -> bool:
    options = layer.padding, layer.data_format, layer.dilation_rate, layer.groups
    return options == ("same", "channels_last", (1, 1), 1)


def _fused_batch_normalization(
    layer: keras.layers.BatchNormalization, x: Tensor, training: bool | None = None, mask: Tensor = None
) -> Tensor:
    """Normalises images in one operation, which also keeps them in bfloat16. Keras takes a dozen."""
    is_image = len(x.shape) == 4 and x.shape.is_fully_defined() and layer.axis in (-1, 3) and mask is None
    count = math.prod(x.shape[:-1]) if is_image else 0
    if not (training and layer.trainable and count > 1) or layer.synchronized:
        return type(layer).call(layer, x, training, mask)
    scale = layer.gamma if layer.scale else tf.ones(x.shape[-1])
    offset = layer.beta if layer.center else tf.zeros(x.shape[-1])
    x, none = tf.cast(x, layer.compute_dtype), tf.zeros(0)
    y, mean, variance, *_ = tf.raw_ops.FusedBatchNormV3(
        x=x, scale=scale, offset=offset, mean=none, variance=none, epsilon=layer.epsilon
    )
    variance *= (count - 1) / count  # Keras does without Bessel's correction.
    for moving, latest in ((layer.moving_mean, mean), (layer.moving_variance, variance)):
        moving.assign(moving * layer.momentum + latest * (1 - layer.momentum))
    return y


def _convolution(layer: keras.layers.Conv2D, x: Tensor, kernel: Tensor) -> Tensor:
    """Pads an image of fewer rows than the kernel's, for which oneDNN's gradient is up to 70 times slower."""
    if None in x.shape[1:3] or x.shape[1] >= layer.kernel_size[0]:
        return type(layer).convolution_op(layer, x, kernel)
    margins = []
    for side, size, stride in zip(x.shape[1:3], layer.kernel_size, layer.strides, strict=True):
        lacking = max((math.ceil(side / stride) - 1) * stride + size - side, 0)
        margins.append((lacking // 2, lacking - lacking // 2))
    return keras.ops.conv(tf.pad(x, [(0, 0), *margins, (0, 0)]), kernel, layer.strides, "valid")
