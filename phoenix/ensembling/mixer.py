"""Fits the mixer of an ensemble of frozen towers to their stored validation logits, as in stacking.

No row is scored by weights that were fitted to it. Fold i's mixer is fitted to the other folds' rows. A
single holdout is divided into parts that do the same for each other, and its mixer is the mean of theirs.
"""

from collections.abc import Sequence

import numpy as np
import scipy  # Its submodules load when they are first used.

from phoenix.core.arrays import Array, NamedArrays
from phoenix.ensembling.validation import ValidationSet, subsample
from phoenix.features.targets.loss import Loss
from phoenix.models.saved import mixer_names

_PARTS_OF_A_HOLDOUT = 5
_ITERATIONS = 30
# The coordinator waits for the fit, so large data is sampled.
_MOST_ROWS, _FEWEST_ROWS, _MOST_PRODUCTS = 20_000, 200, 20_000_000
_USUAL_CHANGE = 0.5  # The prior expects a mixed logit to differ by this much from the towers' mean.


def fit_mixer(logits: Sequence[Array], validation: ValidationSet, networks: int) -> tuple[NamedArrays, Array]:
    """Returns the mixer's weights by their saved names, for each of a bag's networks, and the logits."""
    is_holdout, schema = not validation.folds.any(), validation.schema
    parts = validation.parts(_PARTS_OF_A_HOLDOUT) if is_holdout else validation.folds
    mixer: NamedArrays = {}
    mixed = np.zeros_like(logits[0])
    for number, outputs in enumerate(schema.logit_slices):
        inputs = np.column_stack([*(tower[:, outputs] for tower in logits), np.ones(len(parts))])
        width = schema.targets[number].outputs
        mean = np.vstack([*[np.eye(width) / len(logits)] * len(logits), np.zeros(width)])
        most_rows, matrices = min(max(_MOST_PRODUCTS // mean.size, _FEWEST_ROWS), _MOST_ROWS), []
        for part in range(parts.max() + 1):
            others = subsample(most_rows, np.flatnonzero(parts != part))
            matrices.append(_fit(inputs[others], validation.losses(others)[number], mean))
            mixed[parts == part, outputs] = inputs[parts == part] @ matrices[-1]
        # A network that trains on all rows has no fold, and takes the mean too.
        own = [] if is_holdout else matrices
        stacked = np.array(own + [np.mean(matrices, axis=0)] * (networks - len(own)), np.float32)
        mixer |= dict(zip(mixer_names(number), (stacked[:, :-1], stacked[:, -1]), strict=True))
    return mixer, mixed


def _fit(inputs: Array, loss: Loss, mean: Array) -> Array:
    """Fits a linear model with a ridge penalty that draws it towards the mean of the towers."""
    weights = loss.task.weights
    if not weights.any():
        return mean
    shares = (weights / weights.sum())[:, None]
    scale = _USUAL_CHANGE / np.sqrt(np.square(inputs).mean(axis=0).sum())
    penalty = 0.5 / np.count_nonzero(weights)

    def value_and_gradient(change: Array) -> tuple[float, Array]:
        logits = inputs @ (mean + scale * change.reshape(mean.shape))
        gradient = scale * inputs.T @ np.where(shares > 0, shares * loss.gradient(logits), 0)
        return loss.mean(logits) + penalty * float(change @ change), gradient.ravel() + 2 * penalty * change

    options = {"maxiter": _ITERATIONS}
    found = scipy.optimize.minimize(
        value_and_gradient, np.zeros(mean.size), jac=True, method="L-BFGS-B", options=options
    )
    return mean + scale * found.x.reshape(mean.shape)
