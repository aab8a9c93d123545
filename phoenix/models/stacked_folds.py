"""Rewrites the graph of one fold's network so that it computes all folds at once, in stock layers.

Building, saving, loading and converting a model take time for each layer, so a stacked bag of eight folds
costs little more than one network. Each layer with weights becomes one whose weights have an axis of folds.
Any other operation runs as it is, on a batch that holds the rows once for each fold.
"""

import string
from collections.abc import Callable, Iterable
from typing import Any

import keras
import numpy as np
from keras import layers, ops

from phoenix.core.arrays import Array, Tensor

FoldWeights = Iterable[tuple[Any, Array]]  # pairs each variable of a network with its values in every fold


class NotStackable(Exception):
    """Says that a graph has something for which no stock layer can hold all folds."""


class StackedFolds:
    """Holds the stacked form of the graph from `inputs` to `logits`. Creating one may raise NotStackable."""

    def __init__(self, inputs: Iterable[Tensor], logits: Tensor, weights: FoldWeights) -> None:
        self._weights = {id(variable): values for variable, values in weights}
        self._folds = max(map(len, self._weights.values()), default=1)
        # These are keyed by the ids of the network's own tensors.
        self._made: dict[int, Tensor] = {}  # for each that differs between folds, in one of the shapes below
        self._split: dict[int, Tensor] = {}  # (folds, rows, ...)
        self._merged: dict[int, Tensor] = {}  # (folds * rows, ...)
        nodes_by_depth = keras.Function(list(inputs), logits)._nodes_by_depth
        for depth in sorted(nodes_by_depth, reverse=True):
            for node in nodes_by_depth[depth]:
                self._add(node)
        self.mean_logits = ops.mean(self._as_split(logits), axis=0)

    def counterpart(self, x: Tensor) -> Tensor:
        """Returns the tensor that stands for one of the network's in the stacked graph."""
        return self._made.get(id(x), x)

    def _add(self, node: Any) -> None:
        """Stacks one call. One that is the same in all folds, such as a frozen encoder's, stays as it is."""
        operation = node.operation
        own = [self._weights.get(id(variable)) for variable in getattr(operation, "weights", ())]
        has_own = any(values is not None for values in own)
        if not has_own and self._made.keys().isdisjoint(map(id, node.input_tensors)):
            return
        # A reshape can infer only one size, and the number of rows is that one.
        if any(x.shape[:1] != (None,) or None in x.shape[1:] for x in (*node.input_tensors, *node.outputs)):
            raise NotStackable
        if not has_own:
            merged = {id(x): self._as_merged(x) for x in node.input_tensors}
            arguments, keywords = node.arguments.fill_in(merged)
            outputs, shaped = keras.tree.flatten(operation(*arguments, **keywords)), self._merged
        elif (stacked := _STACKED.get(type(operation))) and not getattr(operation, "lora_enabled", False):
            outputs, shaped = [stacked(operation, self._as_split(node.input_tensors[0]), own)], self._split
        else:
            raise NotStackable
        for x, y in zip(node.outputs, outputs, strict=True):
            self._made[id(x)] = shaped[id(x)] = y

    def _as_split(self, x: Tensor) -> Tensor:
        if id(x) not in self._split:
            self._split[id(x)] = ops.reshape(self._as_merged(x), (self._folds, -1, *x.shape[1:]))
        return self._split[id(x)]

    def _as_merged(self, x: Tensor) -> Tensor:
        if id(x) in self._merged:
            return self._merged[id(x)]
        if id(x) in self._made:
            self._merged[id(x)] = ops.reshape(self._split[id(x)], (-1, *x.shape[1:]))
        else:
            self._merged[id(x)] = ops.concatenate([x] * self._folds)
        return self._merged[id(x)]


def _einsum(
    x: Tensor, equation: str, shape: tuple[int, ...], bias_axes: str, weights: list[Any], **options: Any
) -> Tensor:
    """Applies an EinsumDense for each fold. The equation, its output's shape and bias are one fold's."""
    given, kernel, result = equation.replace("->", ",").split(",")
    if "." in equation or given[0] != result[0] or given[0] in kernel + bias_axes:
        raise NotStackable
    fold = next(letter for letter in f"f{string.ascii_lowercase}" if letter not in equation)
    layer = layers.EinsumDense(
        f"{fold}{given},{fold}{kernel}->{fold}{result}",
        (None, *shape),
        bias_axes=fold + bias_axes if len(weights) > 1 else None,
        **options,
    )
    y = layer(x)
    for variable, values in zip(layer.weights, weights, strict=True):
        variable.assign(values.reshape(variable.shape))
    return y


def _dense(layer: layers.Dense, x: Tensor, weights: list[Any]) -> Tensor:
    inner = x.shape[2:-1]
    row = "b" + string.ascii_lowercase[::-1][: len(inner)]
    return _einsum(x, f"{row}i,io->{row}o", (*inner, layer.units), "o", weights, **_options_of(layer))


def _einsum_dense(layer: layers.EinsumDense, x: Tensor, weights: list[Any]) -> Tensor:
    shape = layer.compute_output_shape(x.shape[1:])[1:]
    return _einsum(x, layer.equation, shape, layer.bias_axes or "", weights, **_options_of(layer))


def _options_of(layer: keras.Layer) -> dict[str, Any]:
    names = "activation", "kernel_initializer", "bias_initializer", "trainable"
    return {name: getattr(layer, name) for name in names}


def _scaled_and_shifted(x: Tensor, scales: Array, shifts: Array) -> Tensor:
    if len(x.shape) != 3:
        raise NotStackable
    return _einsum(x, "bw,w->bw", x.shape[2:], "w", [scales, shifts], kernel_initializer="ones")


def _layer_normalization(layer: layers.LayerNormalization, x: Tensor, weights: list[Any]) -> Tensor:
    if len(weights) != 2:
        raise NotStackable
    normalized = layers.LayerNormalization(epsilon=layer.epsilon, center=False, scale=False)(x)
    return _scaled_and_shifted(normalized, *weights)


def _batch_normalization(layer: layers.BatchNormalization, x: Tensor, weights: list[Any]) -> Tensor:
    named = {variable.name: values for variable, values in zip(layer.weights, weights, strict=True)}
    scales = named.get("gamma", 1) / np.sqrt(named["moving_variance"] + layer.epsilon)
    return _scaled_and_shifted(x, scales, named.get("beta", 0) - named["moving_mean"] * scales)


def _embedding(layer: layers.Embedding, ids: Tensor, weights: list[Any]) -> Tensor:
    """Looks each fold's ids up in its own part of one long table."""
    if layer.mask_zero:
        raise NotStackable
    folds, size, width = weights[0].shape
    starts = size * np.arange(folds, dtype=np.int32).reshape(-1, *[1] * (len(ids.shape) - 1))
    table = layers.Embedding(folds * size, width, embeddings_initializer=layer.embeddings_initializer)
    y = table(ops.cast(ids, "int32") + starts)
    table.embeddings.assign(weights[0].reshape(-1, width))
    return y


_STACKED: dict[type, Callable[[Any, Tensor, list[Any]], Tensor]] = {
    layers.Dense: _dense,
    layers.EinsumDense: _einsum_dense,
    layers.LayerNormalization: _layer_normalization,
    layers.BatchNormalization: _batch_normalization,
    layers.Embedding: _embedding,
}
