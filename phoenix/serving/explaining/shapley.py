"""Estimates Shapley values by sampling permutations (Strumbelj and Kononenko 2014)."""

from collections.abc import Callable

import numpy as np

from phoenix.core.arrays import Array


def shapley_values(
    outputs_of: Callable[[Array, Array], Array], parts: int, pairs: int
) -> tuple[Array, Array]:
    """Returns the baseline of each output, and the values, in the shape (parts, outputs).

    `outputs_of` takes masks of the parts to keep, and the number of the pair of permutations that each is of.
    The parts join one by one, in `pairs` random orders and their reverses, which cancels much of the noise
    (Mitchell et al. 2022). Each order's gains add up to the output less the baseline, and so do their means.
    """
    rng = np.random.default_rng(0)
    turns = np.array([rng.permutation(parts) for _ in range(pairs)])  # when each part joins
    turns = np.stack([turns, parts - 1 - turns], axis=1).reshape(2 * pairs, parts)
    kept = turns[:, None, :] < np.arange(parts + 1)[:, None]
    pair_of_mask = np.arange(pairs).repeat(2 * (parts + 1))
    outputs = outputs_of(kept.reshape(len(pair_of_mask), parts), pair_of_mask).reshape(
        2 * pairs, parts + 1, -1
    )
    gains = np.take_along_axis(np.diff(outputs, axis=1), turns[:, :, None], axis=1)
    return outputs[:, 0].mean(axis=0), gains.mean(axis=0)
