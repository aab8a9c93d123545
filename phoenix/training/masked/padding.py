"""Places a dense network within its shape, so that the padding changes nothing that it computes.

A unit that the network lacks has weights of 0. A gate or a scale that it lacks multiplies by 1, and a layer
that it lacks adds 0 to its input. None of these ever learns.
"""

import math
from typing import NamedTuple

import numpy as np

from phoenix.blocks.dense_layers import DenseLayer
from phoenix.core.arrays import Array, NamedArrays, Tensor
from phoenix.core.hyperparameters import number
from phoenix.features.embeddings import PIECEWISE
from phoenix.models.saved import LOGITS, RESCALE, SCALE, SPREAD
from phoenix.training.dense.network import PlacedLayer
from phoenix.training.dense.state import AVERAGES, SQUARES, WEIGHTS, StateLayout
from phoenix.training.dense.updates import rule_of
from phoenix.training.masked.shape import FIRST, LATER, Shape, places_of_units
from phoenix.training.noise import INPUTS_POSITION, salts
from phoenix.training.optimizer_constants import ADAMS_UPDATE

_IDENTITY = PlacedLayer(DenseLayer(0, starts_skip=True, ends_skip=True), 0, {})


class LayerMasks(NamedTuple):
    """Says which parts of a padded layer a network uses. Each array broadcasts against a row of units."""

    is_relu: Tensor
    is_silu: Tensor
    starts_skip: Tensor
    ends_skip: Tensor
    normalized: Tensor  # 1 for each input that the layer normalises
    dropout_rate: Tensor
    salts: Tensor  # for the dropout of each unit


class Masks(NamedTuple):
    """Holds the small arrays by which a network differs from others of its shape."""

    layers: list[LayerMasks]  # the first layer's, and then those of all later ones, unless there are none
    bins: list[Tensor]  # the piecewise embedding's slopes and offsets, if the table has numbers
    input_dropout_rate: Tensor
    input_salts: Tensor
    rule: Tensor
    l2: Tensor
    max_norm: Tensor
    smoothing: Tensor
    uses_muon: Tensor
    is_averaged: Tensor


class Padding:
    """Converts a network's state to and from the padded one, and makes its masks."""

    def __init__(self, layout: StateLayout) -> None:
        self.layout, self.shape = layout, Shape.of(layout.network)
        self._network, self._hparams = layout.network, layout.network.candidate.hparams
        self._units = places_of_units(layout.network)
        places = self._places_of_variables()
        self._columns = np.concatenate([places[variable.name].ravel() for variable in layout.columns])

    def padded(self, state: Array) -> Array:
        padded = np.zeros((len(state), self.shape.size), np.float32)
        padded[SQUARES] = 1  # No optimiser then divides by 0.
        for row in (WEIGHTS, AVERAGES):
            for name, values in self._named(padded[row]).items():
                values[:] = name.startswith(SCALE) or name.endswith("gate_bias")
        padded[:, self._columns] = state
        return padded

    def unpadded(self, state: Array) -> Array:
        return state.take(self._columns, axis=1)

    def treatment(self) -> Array:
        """Returns three rows of factors for the padded weights, all of which are 0 for the padding.

        They are the factor of the learning rate, 1 if the weight decays, and Muon's factor if Muon trains it.
        """
        factors, uses_muon = np.zeros((3, self.shape.size), np.float32), self._hparams["optimizer"] == "muon"
        for variable, own in self.layout.columns.items():
            rate = number(self._hparams, "input_scale_rate") if variable.name.startswith(SCALE) else 1
            muons = ADAMS_UPDATE * math.sqrt(max(variable.shape)) * (uses_muon and variable.is_block_kernel)
            factors[:, self._columns[own]] = [rate], [variable.decays], [muons]
        return factors

    def masks(self, fixed_weights: NamedArrays) -> Masks:
        """`fixed_weights` are those that were fitted to the inputs."""
        hparams, names = self._hparams, (f"{PIECEWISE}0_kernel", f"{PIECEWISE}1_bias")
        numbers = "l2_regularization", "gradient_max_norm", "label_smoothing"
        l2, max_norm, smoothing = (np.float32(number(hparams, name)) for name in numbers)
        layers = [self._layer_masks(index) for index in range(self.shape.depth)]
        input_salts = np.zeros(self.shape.features, np.int32)
        input_salts[self._units[0]] = salts(INPUTS_POSITION, (self._network.features,))
        return Masks(
            [*layers[:1], LayerMasks(*map(np.stack, zip(*layers[1:], strict=True)))] if layers else [],
            [fixed_weights[name] for name in names if self._network.field.numbers],
            np.array([number(hparams, "input_dropout_rate")], np.float32),
            input_salts,
            np.array(rule_of(hparams), np.float32),
            l2,
            max_norm,
            smoothing,
            uses_muon=np.bool_(hparams["optimizer"] == "muon"),
            is_averaged=np.bool_(self.layout.validated_row == AVERAGES),
        )

    def _layer_masks(self, index: int) -> LayerMasks:
        form, _, _, position = next(iter(self._network.layers[index:]), _IDENTITY)
        normalized = np.zeros(self.shape.width if index else self.shape.features, np.float32)
        rate, own_salts = np.zeros(1, np.float32), np.zeros(self.shape.width, np.int32)
        if form.is_normalized:
            normalized[self._units[index]] = 1
        if position is not None:
            rate[:] = number(self._hparams, "dropout_rate")
            own_salts[self._units[index + 1]] = salts(position, (form.width,))
        flags = form.activation == "relu", form.activation == "silu", form.starts_skip, form.ends_skip
        is_relu, is_silu, starts_skip, ends_skip = np.array(flags)[:, None]
        return LayerMasks(is_relu, is_silu, starts_skip, ends_skip, normalized, rate, own_salts)

    def _places_of_variables(self) -> NamedArrays:
        """Returns the columns of the padded state that hold each of the network's variables, by its name."""
        network, units, places = self._network, self._units, self._named(np.arange(self.shape.size))
        for prefix, read in ((SCALE, units[0]), (SPREAD, units[0]), (RESCALE, units[-1])):
            if (name := f"{prefix}0_kernel") in places:
                places[name] = places[name][..., read]
        homes = [(LATER, index - 1) if index else (FIRST, ...) for index in range(len(network.layers))]
        written = [*units[1:], np.arange(network.schema.outputs)]
        for layer, (prefix, index), inputs, outputs in zip(
            (*network.layers, network.head), (*homes, (LOGITS, ...)), units, written, strict=True
        ):
            for role, variable in layer.variables.items():
                vector = inputs if role in ("gamma", "beta") else outputs
                own = np.ix_(inputs, outputs) if role.endswith("kernel") else vector
                places[variable.name] = places[prefix + role][index][own]
        return places

    def _named(self, row: Array) -> NamedArrays:
        """Returns a view of each padded variable in one row of a padded state."""
        shapes = self.shape.variables
        parts = np.split(row, self.shape.boundaries)
        return {name: part.reshape(shapes[name]) for name, part in zip(shapes, parts, strict=True)}
