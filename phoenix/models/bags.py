"""A trial's model: the mean logits of one tower for each fold."""

import math

import keras
import numpy as np

from phoenix.arrays import Array, NamedArrays, Rows
from phoenix.errors import UserError
from phoenix.models.towers import build_tower, input_for
from phoenix.signature import Signature
from phoenix.space.candidate import Candidate

_MOST_ROWS_PER_CALL, _VALUES_PER_CALL = 8192, 1 << 18


def build_bag(candidate: Candidate, signature: Signature, weights: NamedArrays) -> keras.Model:
    """`weights` holds each variable's values, with a leading axis of members."""
    features, logits = input_for(signature), []
    for member in range(len(next(iter(weights.values())))):
        tower = build_tower(features, candidate, signature)
        shapes = {name: tuple(variable.shape) for name, variable in tower.variables.items()}
        if shapes != {name: values.shape[1:] for name, values in weights.items()}:
            raise UserError(
                f"The saved weights do not fit {' '.join(candidate.architecture)}. "
                "Pass with --module the same version of your blocks that the search used."
            )
        for name, variable in tower.variables.items():
            variable.assign(weights[name][member])
        logits.append(tower.logits)
    return keras.Model(features, keras.layers.Average()(logits) if len(logits) > 1 else logits[0])


def predict_logits(model: keras.Model, features: Rows) -> Array:
    """One row for each of the features', or with a label a step, one for each real step in order."""
    parts = [np.zeros((0, model.output_shape[-1]), np.float32)]
    rows = min(max(_VALUES_PER_CALL // max(math.prod(features.shape[1:]), 1), 1), _MOST_ROWS_PER_CALL)
    for start in range(0, len(features), rows):
        batch = features[start : start + rows]
        if model.input_shape[1] is None:
            batch = batch[:, : (batch[:, :, 0] > 0).sum(axis=1).max()]
        logits = keras.ops.convert_to_numpy(model(batch, training=False))
        parts.append(logits[batch[:, :, 0] > 0] if logits.ndim == 3 else logits)
    return np.concatenate(parts)
