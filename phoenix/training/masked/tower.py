"""Computes the logits of padded networks. Every tensor has a leading axis of networks."""

import keras
import numpy as np
from keras import ops

from phoenix.core.arrays import Tensor
from phoenix.features.embeddings import PERIODIC, PIECEWISE
from phoenix.models.saved import LOGITS, RESCALE, SCALE, SPREAD
from phoenix.training import backend
from phoenix.training.dense.network import CATEGORIES, LAYER_NORM_EPSILON
from phoenix.training.dropout import uniform
from phoenix.training.masked.padding import LayerMasks, Masks
from phoenix.training.masked.shape import FIRST, LATER, Shape
from phoenix.training.noise import salts

Weights = dict[str, Tensor]


def named(shape: Shape, weights: Tensor) -> Weights:
    """Divides a row of the padded states into its variables."""
    parts = zip(shape.variables.items(), ops.split(weights, shape.boundaries, axis=1), strict=True)
    return {name: ops.reshape(part, (weights.shape[0], *own)) for (name, own), part in parts}


def logits_of(shape: Shape, weights: Weights, masks: Masks, rows: Tensor, noise: Tensor = None) -> Tensor:
    """Returns logits of shape (networks, shared members, rows, outputs). Only training gives `noise`."""
    networks, count, _ = rows.shape
    x = _features(shape, weights, masks, rows) * weights[f"{SCALE}0_kernel"][:, None]
    if shape.members > 1:  # Each shared member has its own copy of the rows.
        x = ops.reshape(x[:, None] * weights[f"{SPREAD}0_kernel"][:, :, None], (networks, -1, shape.features))
        if noise is not None:
            noise = ops.reshape(noise[:, None] + salts(0, (1, shape.members, 1)), (networks, -1))
    x = _dropped(x, noise, masks.input_salts[:, None], masks.input_dropout_rate[:, None])
    x = _layers(shape, weights, masks.layers, x, noise) if shape.depth else x
    if shape.members > 1:
        x = ops.reshape(x, (networks, shape.members, count, -1)) * weights[f"{RESCALE}0_kernel"][:, :, None]
        x = ops.reshape(x, (networks, shape.members * count, -1))
    return ops.reshape(_dense(x, weights, LOGITS), (networks, shape.members, count, -1))


def _features(shape: Shape, weights: Weights, masks: Masks, rows: Tensor) -> Tensor:
    """Returns the plain columns, the categories' embeddings, and both embeddings of the numbers."""
    field, (networks, count, columns) = shape.schema.main_input, rows.shape
    plain = sorted(set(range(columns)) - {place for place, _ in field.categories})
    parts = [ops.take(rows, plain, axis=2)] if plain else []
    if field.categories:
        places, sizes = zip(*field.categories, strict=True)
        firsts = np.cumsum([0, *sizes[:-1]]) + sum(sizes) * np.arange(networks)[:, None, None]
        ids = ops.cast(ops.take(rows, list(places), axis=2), "int32") + firsts.astype(np.int32)
        parts.append(ops.take(ops.reshape(weights[CATEGORIES], (networks * sum(sizes), -1)), ids, axis=0))
    if field.numbers:
        numbers, (slopes, offsets) = ops.take(rows, list(field.numbers), axis=2)[..., None], masks.bins
        turns = numbers * weights[f"{PERIODIC}0_kernel"][:, None] + weights[f"{PERIODIC}1_bias"][:, None]
        phase = turns - ops.stop_gradient(ops.floor(turns + 0.5))
        waves = 16 * phase * (0.5 - ops.abs(phase))
        ramps = ops.clip(numbers * slopes[:, None] + offsets[:, None], -0.5, 0.5)
        for prefix, basis in ((PERIODIC, waves), (PIECEWISE, ramps)):
            parts.append(ops.einsum("prnk,pnkw->prnw", basis, weights[f"{prefix}2_kernel"]))
    return ops.concatenate([ops.reshape(part, (networks, count, -1)) for part in parts], axis=2)


def _layers(shape: Shape, weights: Weights, masks: list[LayerMasks], x: Tensor, noise: Tensor) -> Tensor:
    """Applies the first layer, and then the others in a loop, which compiles faster than a copy for each."""
    kept = ops.pad(x, ((0, 0), (0, 0), (0, max(shape.width - shape.features, 0))))[:, :, : shape.width]
    first, later = (
        {k.removeprefix(p): v for k, v in weights.items() if k.startswith(p)} for p in (FIRST, LATER)
    )

    def later_layer(carried: tuple[Tensor, Tensor], own: tuple[Weights, LayerMasks]) -> tuple[Tensor, Tensor]:
        x, skipped = carried
        skipped = ops.where(own[1].starts_skip[:, None], x, skipped)
        return _layer(x, skipped, *own, noise), skipped

    by_layer = keras.tree.map_structure(lambda tensor: ops.swapaxes(tensor, 0, 1), (later, masks[1]))
    return backend.scan(later_layer, (_layer(x, kept, first, masks[0], noise), kept), by_layer)[0]


def _layer(x: Tensor, skipped: Tensor, weights: Weights, masks: LayerMasks, noise: Tensor) -> Tensor:
    """Computes every part that a layer may have, and keeps for each network the parts that it does have."""
    is_relu, is_silu, _, ends_skip, normalized, rate, own_salts = (mask[:, None] for mask in masks)
    read = _normalized(x, weights, normalized)
    x = _dense(read, weights)
    x = ops.where(is_silu, ops.silu(x), ops.where(is_relu, ops.relu(x), x))
    x = x * _dense(read, weights, "gate_") + ops.where(ends_skip, skipped, 0.0)
    return _dropped(x, noise, own_salts, rate)


def _dropped(x: Tensor, noise: Tensor, own_salts: Tensor, rate: Tensor) -> Tensor:
    if noise is None:
        return x
    return x * ops.where(uniform(noise[:, :, None], own_salts) >= rate, 1 / (1 - rate), 0.0)


def _dense(x: Tensor, weights: Weights, prefix: str = "") -> Tensor:
    return ops.matmul(x, weights[f"{prefix}kernel"]) + weights[f"{prefix}bias"][:, None]


def _normalized(x: Tensor, weights: Weights, mask: Tensor) -> Tensor:
    """Applies a layer norm over the units that are 1 in `mask`, and leaves the others alone."""
    shares = mask / ops.maximum(ops.sum(mask, axis=2, keepdims=True), 1.0)
    centered = mask * (x - ops.sum(shares * x, axis=2, keepdims=True))
    variance = ops.sum(shares * centered * centered, axis=2, keepdims=True)
    standard = centered * ops.rsqrt(variance + LAYER_NORM_EPSILON)
    return ops.where(mask > 0, standard * weights["gamma"][:, None] + weights["beta"][:, None], x)
