"""Defines Model Search's dense blocks."""

from collections.abc import Callable
from functools import partial

from phoenix.blocks.dense_layers import DenseLayer, apply_layers, flat, width_of
from phoenix.blocks.registry import Block, add, add_dense
from phoenix.core.arrays import Tensor
from phoenix.system.lazy_keras import layers

Join = Callable[[Tensor, Tensor], Tensor]


def _relu(inputs: int, width: int) -> list[DenseLayer]:
    return [DenseLayer(width, "relu")]


def _as_wide(inputs: int, divisor: int = 1) -> list[DenseLayer]:
    return _relu(inputs, min(max(inputs // divisor, 2), 100))


def _joined(x: Tensor, join: Join, normalize: bool) -> Tensor:
    x = flat(x)
    hidden = apply_layers(_as_wide, x)
    return join(x, layers.BatchNormalization()(hidden) if normalize else hidden)


def _add_cut_or_padded(x: Tensor, hidden: Tensor) -> Tensor:
    surplus = width_of(x) - width_of(hidden)
    if surplus:
        resize = layers.Cropping1D((0, surplus)) if surplus > 0 else layers.ZeroPadding1D((0, -surplus))
        x = layers.Reshape((width_of(hidden),))(resize(layers.Reshape((width_of(x), 1))(x)))
    return layers.Add()([hidden, x])


def _concatenate(x: Tensor, hidden: Tensor) -> Tensor:
    return layers.Concatenate()([x, hidden])


def _add_projected(x: Tensor, hidden: Tensor) -> Tensor:
    if width_of(x) != width_of(hidden):
        x = layers.Dense(width_of(hidden))(x)
    return layers.Add()([hidden, x])


def _bottleneck(inputs: int, width: int, linear: bool, skip: bool) -> list[DenseLayer]:
    narrow = DenseLayer(width, None if linear else "relu", has_bias=not linear, starts_skip=skip)
    return [narrow, DenseLayer(inputs, "relu", ends_skip=skip)]


def register() -> None:
    summary = "ReLU layer as wide as its input, 2 to 100"
    add_dense("FULLY_CONNECTED", "fully_connected", summary, _as_wide)
    joins = {
        "FORCE_MATCH_SHAPES": (_add_cut_or_padded, "plus the input, cut or padded to fit"),
        "CONCAT": (_concatenate, "appended to the input"),
        "PROJECT": (_add_projected, "plus the input, projected to fit"),
    }
    for part, (join, how) in joins.items():
        for suffix, base in (("", "FULLY_CONNECTED"), ("_BATCHNORM", "FULLY_CONNECTED, normalised,")):
            build = partial(_joined, join=join, normalize=bool(suffix))
            add(Block(f"FULLY_CONNECTED_RESIDUAL_{part}{suffix}", "fully_connected", f"{base} {how}", build))
    summary = "ReLU layer half as wide as its input, 2 to 100"
    add_dense("FULLY_CONNECTED_PYRAMID", "pyramid", summary, partial(_as_wide, divisor=2))
    for width in (64, 128, 256, 512, 1024):
        name, listed = f"FIXED_OUTPUT_FULLY_CONNECTED_{width}", partial(_relu, width=width)
        add_dense(name, "fixed_dense", f"ReLU layer of width {width}", listed, width**2)
    narrowing = [("LOWRANK", "low_rank", rank, True) for rank in (1, 2, 3)]
    narrowing += [("BOTTLENECK", "bottleneck", width, False) for width in (32, 64)]
    for prefix, group, width, linear in narrowing:
        summary = f"{'Linear' if linear else 'ReLU'} layer of width {width}, then ReLU back to the input's"
        for suffix, extra in (("", ""), ("_SKIP", ", plus the input")):
            listed = partial(_bottleneck, width=width, linear=linear, skip=bool(suffix))
            add_dense(f"{prefix}_{width}{suffix}", group, summary + extra, listed)
    summary = "The input, unchanged"
    add(Block("IDENTITY", "identity", summary, lambda x: x, is_causal=True, dense_layers=lambda inputs: ()))
