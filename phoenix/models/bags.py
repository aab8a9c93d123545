"""A trial's model: the mean logits of one tower for each fold."""

import keras
import numpy as np

from phoenix.arrays import Array, NamedArrays
from phoenix.errors import UserError
from phoenix.models.towers import build_tower
from phoenix.space.candidate import Architecture

_ROWS_PER_CALL = 8192


def build_bag(architecture: Architecture, inputs: int, outputs: int, weights: NamedArrays) -> keras.Model:
    """`weights` holds each variable's values, with a leading axis of members."""
    features = keras.Input((inputs,), name="features")
    logits = []
    for member in range(len(next(iter(weights.values())))):
        tower = build_tower(features, architecture, outputs)
        shapes = {name: tuple(variable.shape) for name, variable in tower.variables.items()}
        if shapes != {name: values.shape[1:] for name, values in weights.items()}:
            raise UserError(
                f"The saved weights do not fit {' '.join(architecture)}. "
                "Pass with --module the same version of your blocks that the search used."
            )
        for name, variable in tower.variables.items():
            variable.assign(weights[name][member])
        logits.append(tower.logits)
    return keras.Model(features, keras.layers.Average()(logits) if len(logits) > 1 else logits[0])


def predict_logits(model: keras.Model, features: Array) -> Array:
    parts = [np.zeros((0, model.output_shape[-1]), np.float32)]
    for start in range(0, len(features), _ROWS_PER_CALL):
        logits = model(features[start : start + _ROWS_PER_CALL], training=False)
        parts.append(keras.ops.convert_to_numpy(logits))
    return np.concatenate(parts)
