"""Builds a trial's trained model, a bag that averages the logits of one tower or ensemble for each fold."""

import contextlib
import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import keras
import numpy as np

from phoenix.core.arrays import Array, NamedArrays, NamedRows, Tensor
from phoenix.core.errors import UserError
from phoenix.core.schema import Schema
from phoenix.core.wiring import schema_for
from phoenix.models.encoders import FrozenEncoders
from phoenix.models.graphs import side_by_side
from phoenix.models.mixers import by_mixer, by_shares
from phoenix.models.saved import STEM, SavedModel, SavedTower, under
from phoenix.models.stacked_folds import NotStackable, StackedFolds
from phoenix.models.towers import (
    Stems,
    as_arguments,
    build_stems,
    build_tower,
    keras_inputs,
)
from phoenix.models.variables import Variables

_MOST_ROWS_PER_CALL, _VALUES_PER_CALL = 8192, 1 << 18
_ROWS_FOR_AN_ENCODER = 16
# A CPU's matrix product rounds its last few rows in another way than the others. Batches of vectors are
# padded to a multiple of this, so that a row's prediction does not depend on how many come with it.
_ROWS_PER_TILE = 16

_Weights = list[tuple[Any, Array]]  # pairs each variable of a network with its values in every fold


def build_bag(saved: SavedModel, schema: Schema) -> keras.Model:
    """Returns a model from the encoded inputs that the towers read to the mean of the folds' logits."""
    inputs, encoders = keras_inputs(schema_for(saved.candidates, schema)), FrozenEncoders()
    logits = [_network(inputs, saved.fold(fold), schema, encoders)[0] for fold in range(saved.folds)]
    return keras.Model(as_arguments(inputs), keras.layers.Average()(logits) if len(logits) > 1 else logits[0])


def build_stacked_bag(saved: SavedModel, schema: Schema) -> keras.Model:
    """Returns what `build_bag` does, in far fewer layers where the folds can be stacked."""
    if saved.folds > 1:
        inputs = keras_inputs(schema_for(saved.candidates, schema))
        logits, weights = _network(inputs, saved, schema, FrozenEncoders())
        with contextlib.suppress(NotStackable):
            return keras.Model(
                as_arguments(inputs), StackedFolds(inputs.values(), logits, weights).mean_logits
            )
    return build_bag(saved, schema)


class FoldByFold:
    """Computes exactly what `build_bag`'s model does, with one network that takes each fold's weights."""

    def __init__(self, saved: SavedModel, schema: Schema) -> None:
        inputs = keras_inputs(schema_for(saved.candidates, schema))
        logits, weights = _network(inputs, saved, schema, FrozenEncoders())
        self._network, self._average = keras.Model(as_arguments(inputs), logits), keras.layers.Average()
        self.inputs, self.output_shape = self._network.inputs, self._network.output_shape
        self._states = [
            [(variable, keras.ops.convert_to_tensor(values[fold])) for variable, values in weights]
            for fold in range(saved.folds)
        ]

    def __call__(self, x: Any, training: bool = False) -> Tensor:
        logits = []
        for state in self._states:
            with keras.StatelessScope(state):  # It belongs to this thread, so others may predict meanwhile.
                logits.append(self._network(x, training=training))
        return self._average(logits) if len(logits) > 1 else logits[0]


def build_unmixed(fold: SavedModel, schema: Schema) -> keras.Model:
    """Returns a model that puts the logits of one fold's towers side by side."""
    inputs = keras_inputs(schema_for(fold.candidates, schema))
    return keras.Model(
        as_arguments(inputs), side_by_side(_towers_logits(inputs, fold, schema, FrozenEncoders())[0])
    )


def build_after_stem(saved: SavedTower, schema: Schema) -> keras.Model:
    """Returns one fold of a tower for one row, from the output of a stem that has no weights."""
    field = schema.main_input
    inputs = {field.name: keras.Input(field.shape, batch_size=1, name=field.name)}
    tower = build_tower(inputs, saved.candidate, schema, stems=Stems(inputs, {}))
    _assign(tower.variables, saved.weights, " ".join(saved.candidate.architecture))
    return keras.Model(inputs[field.name], tower.logits)


def predict_logits(model: keras.Model, schema: Schema, inputs: NamedRows) -> Array:
    """Returns logits for each row, or for each real step in order if steps have labels."""
    empty = np.zeros((0, model.output_shape[-1]), np.float32)
    return np.concatenate([empty, *logits_in_batches(model, schema, inputs)])


def logits_in_batches(model: keras.Model, schema: Schema, inputs: NamedRows) -> Iterator[Array]:
    """Yields what `predict_logits` returns, a batch at a time."""
    read = {x.name for x in model.inputs}
    schema = replace(schema, inputs=tuple(field for field in schema.inputs if field.name in read))
    inputs = {field.name: inputs[field.name] for field in schema.inputs}
    values, main = sum(math.prod(rows.shape[1:]) for rows in inputs.values()), schema.main_input.name
    size = min(max(_VALUES_PER_CALL // max(values, 1), 1), _MOST_ROWS_PER_CALL)
    if any(field.encoder for field in schema.inputs):
        size = _ROWS_FOR_AN_ENCODER
    for start in range(0, len(inputs[main]), size):
        batch = {name: rows[start : start + size] for name, rows in inputs.items()}
        count = len(batch[main])
        if all(rows.ndim == 2 for rows in batch.values()):
            batch = {
                name: np.pad(rows, ((0, -count % _ROWS_PER_TILE), (0, 0))) for name, rows in batch.items()
            }
        for name in (field.name for field in schema.inputs if field.is_sequence):
            batch[name] = batch[name][:, : (batch[name][:, :, 0] > 0).sum(axis=1).max()]
        logits = keras.ops.convert_to_numpy(model(as_arguments(batch), training=False))[:count]
        yield logits[batch[main][:, :, 0] > 0] if schema.per_step else logits


def _network(
    inputs: dict[str, Tensor], saved: SavedModel, schema: Schema, encoders: FrozenEncoders
) -> tuple[Tensor, _Weights]:
    """Builds the first fold's network, and returns its logits and the weights of all folds."""
    towers, weights = _towers_logits(inputs, saved, schema, encoders)
    if not saved.mixer:
        return by_shares(towers, saved.shares), weights
    mixed, variables = by_mixer(towers, schema)
    return mixed, weights + _assign(variables, saved.mixer, "the mixer")


def _towers_logits(
    inputs: dict[str, Tensor], model: SavedModel, schema: Schema, encoders: FrozenEncoders
) -> tuple[list[Tensor], _Weights]:
    stems: dict[tuple[Schema, bytes], Stems] = {}  # Towers whose embeddings are equal share one layer.
    logits, weights = [], []
    for saved in model.towers:
        own = schema_for([saved.candidate], schema)
        key = own, b"".join(values.tobytes() for values in under(STEM, saved.weights).values())
        stems[key] = stems.get(key) or build_stems(inputs, own)
        tower = build_tower(inputs, saved.candidate, schema, stems=stems[key], encoders=encoders)
        weights += _assign(tower.variables, saved.weights, " ".join(saved.candidate.architecture))
        logits.append(tower.logits)
    return logits, weights


def _assign(variables: Variables, weights: NamedArrays, owner: str) -> _Weights:
    """Sets the variables to the first fold's weights. Raises UserError if their names or shapes differ."""
    shapes = {name: tuple(variable.shape) for name, variable in variables.items()}
    if shapes != {name: values.shape[1:] for name, values in weights.items()}:
        raise UserError(
            f"The saved weights do not fit {owner}. "
            "Pass with --module the same version of your blocks that the search used."
        )
    for name, variable in variables.items():
        variable.assign(weights[name][0])
    return [(variable, weights[name]) for name, variable in variables.items()]
