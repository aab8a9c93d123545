"""Assembles the layers of a dense network on a CPU."""

from collections.abc import Mapping

import numpy as np

from phoenix.core.arrays import Array, NamedArrays, NamedRows, Rows
from phoenix.core.hyperparameters import number
from phoenix.core.schema import Schema
from phoenix.models.saved import RESCALE, SCALE, SPREAD, SavedModel, SavedTower
from phoenix.training.dense.features import Features
from phoenix.training.dense.layers import Chain, Dense, Dropout, Gated, Layer, LayerNorm, Scale, Skip, Weight
from phoenix.training.dense.network import DenseNetwork, PlacedLayer
from phoenix.training.noise import INPUTS_POSITION, salts

_MOST_COLUMNS = 512  # A CPU predicts most quickly within its cache.


class Tower:
    """Computes logits and gradients in place, on views of a network's weights."""

    def __init__(self, network: DenseNetwork, weights: Mapping[str, Weight], bins: NamedArrays) -> None:
        self._members, self._outputs = network.members, network.schema.outputs
        self._features = Features(network, weights, bins)
        self._layers = Chain(_layers_of(network, weights))
        self._salts_of_members = salts(0, (self._members, 1))

    def forward(self, rows: Array, noise: Array | None = None) -> Array:
        """Returns a column of logits for each row, one shared member's after another's."""
        if noise is not None and self._members > 1:
            noise = (noise + self._salts_of_members).ravel()
        return self._layers.forward(self._features.forward(rows), noise)

    def backward(self, gradient: Array) -> None:
        self._features.backward(self._layers.backward(gradient))

    def predict(self, table: Rows, rows: Array) -> Array:
        """Returns the logits of these rows, as the Keras model would."""
        logits, size = (
            np.empty((len(rows), self._outputs), np.float32),
            max(_MOST_COLUMNS // self._members, 1),
        )
        for start in range(0, len(rows), size):
            each = self.forward(table[rows[start : start + size]])
            logits[start : start + size] = each.reshape(self._outputs, self._members, -1).mean(axis=1).T
        return logits


def trained_tower(saved: SavedTower, fold: int, schema: Schema) -> Tower:
    """Returns one fold's network, to predict with."""
    arrays = {name: np.array(values[fold]) for name, values in saved.weights.items()}
    weights = {name: Weight(values, values) for name, values in arrays.items()}
    return Tower(DenseNetwork(saved.candidate, schema), weights, arrays)


def predict_logits(model: SavedModel, schema: Schema, inputs: NamedRows) -> Array:
    """Returns what models/bags.py would for a model that `can_predict`."""
    table = inputs[schema.main_input.name]
    rows, total = np.arange(len(table)), np.zeros((len(table), schema.outputs), np.float32)
    for fold in range(model.folds):
        for saved, share in zip(model.towers, model.shares, strict=True):
            total += share * trained_tower(saved, fold, schema).predict(table, rows)
    return total / model.folds


def _layers_of(network: DenseNetwork, weights: Mapping[str, Weight]) -> list[Layer]:
    scales = [weights.get(f"{prefix}0_kernel") for prefix in (SCALE, SPREAD)]
    layers: list[Layer] = [Scale(factors, copies=True) for factors in scales if factors]
    if rate := number(network.candidate.hparams, "input_dropout_rate"):
        layers.append(Dropout(INPUTS_POSITION, network.features, rate))
    rate, skip_from = number(network.candidate.hparams, "dropout_rate"), 0
    for placed in (*network.layers, network.head):
        form = placed.form
        if placed is network.head and (factors := weights.get(f"{RESCALE}0_kernel")):
            layers.append(Scale(factors))
        reads_the_table = not (layers or form.starts_skip)
        skip_from = len(layers) if form.starts_skip else skip_from
        layers += _parts_of(placed, weights, len(network.plain_columns) if reads_the_table else 0)
        if form.ends_skip:
            layers[skip_from:] = [Skip(Chain(layers[skip_from:]))]
        if rate and placed.dropout_position is not None:
            layers.append(Dropout(placed.dropout_position, form.width, rate))
    return layers


def _parts_of(placed: PlacedLayer, weights: Mapping[str, Weight], constants: int) -> list[Layer]:
    own, form = {role: weights[variable.name] for role, variable in placed.variables.items()}, placed.form
    layer: Layer = Dense(own["kernel"], own.get("bias"), form.activation, constants)
    if form.is_gated:
        layer = Gated(layer, Dense(own["gate_kernel"], own["gate_bias"], None, constants))
    return [LayerNorm(own["gamma"], own["beta"]), layer] if form.is_normalized else [layer]
