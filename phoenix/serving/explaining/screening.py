"""Picks the columns of a wide table that are worth measuring, with one backward pass for all of them."""

from collections.abc import Sequence

import numpy as np

from phoenix.core.arrays import Array, NamedArrays, Tensor
from phoenix.serving.explaining.examples import NEW
from phoenix.serving.explaining.inputs import RawInput
from phoenix.serving.explaining.networks import Networks

_VALUES_A_PASS, _MOST_ROWS = 1 << 19, 512


def most_sensitive(
    networks: Networks, columns: Sequence[RawInput], features: NamedArrays, others: Array, count: int
) -> list[RawInput]:
    """Returns the `count` columns that would move the logits most if rows took the values of the `others`.

    The estimate is the gradient, at a random point between both values, times their difference. It reads no
    label, so the choice does not flatter the columns' importances. An embedded category has no gradient, and
    is always kept.
    """
    field, rng = columns[0].transforms[0].field, np.random.default_rng(0)
    ids, moves = [place for place, _ in field.categories], np.zeros(field.shape)
    rows = rng.permutation(len(others))[:_MOST_ROWS]
    passes = max(networks.saved.folds, len(rows) * field.shape[0] // _VALUES_A_PASS)
    for number, some in enumerate(np.array_split(rows, min(passes, len(rows)))):
        batch = {name: values[some] for name, values in features.items()}
        change = others[some] - batch[field.name]
        change[:, ids] = 0
        batch[field.name] += rng.random((len(some), 1), np.float32) * change
        fold = number % networks.saved.folds if networks.saved.folds > 1 else NEW
        moves += np.square(_gradient(networks, fold, batch, field.name, rng) * change).sum(axis=0)
    moves[ids] = np.inf
    ranked = np.argsort([-moves[one.features].sum() for one in columns], kind="stable")
    return [columns[place] for place in np.sort(ranked[:count])]


def _gradient(
    networks: Networks, fold: int, batch: NamedArrays, name: str, rng: np.random.Generator
) -> Array:
    """Differentiates a random mix of each row's logits, for the primary task, by one of its inputs."""
    model, schema = networks.model(fold), networks.predictor.schema
    from keras import ops

    from phoenix.models.towers import as_arguments
    from phoenix.training.backend import gradient

    outputs = schema.logit_slices[0]
    mix = rng.standard_normal((len(batch[name]), schema.targets[0].outputs), np.float32)
    tensors = {key: ops.convert_to_tensor(values) for key, values in batch.items()}

    def mixed(watched: list[Tensor]) -> tuple[Tensor, None]:
        logits = model(as_arguments(tensors | {name: watched[0]}), training=False)
        return ops.sum(logits[:, outputs] * mix), None

    return ops.convert_to_numpy(gradient(mixed, [tensors[name]])[0][0])
