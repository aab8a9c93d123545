"""Selects an ensemble greedily, with replacement (Caruana et al. 2004), by the primary task's loss."""

import math
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import numpy as np

from phoenix.core.arrays import Array
from phoenix.features.targets.loss import Loss

ROUNDS = 24
MOST_VALUES = 400_000  # At most this many of each candidate's logits are used.


def select(
    logits: Sequence[Array],
    towers: Sequence[frozenset[Hashable]],
    fits: Callable[[frozenset[Any]], bool],
    loss: Loss,
    has_time: Callable[[], bool] = lambda: True,
) -> Array:
    """Returns each candidate's share in the best of the ensembles that the rounds pass through.

    `towers` names each candidate's towers, and `fits` says whether a set of towers is within the limits.
    """
    logits = list(map(np.asfortranarray, logits))  # A loss reads a class at a time.
    counts, total = np.zeros(len(logits)), np.zeros_like(logits[0])
    best, lowest = np.eye(len(logits))[0], math.inf
    taken: frozenset[Hashable] = frozenset()
    for size in range(1, ROUNDS + 1):
        allowed = [index for index, own in enumerate(towers) if fits(taken | own)]
        losses = [loss.mean((total + logits[index]) / size) for index in allowed]
        chosen = allowed[int(np.argmin(np.nan_to_num(losses, nan=math.inf)))]
        counts[chosen] += 1
        total, taken = total + logits[chosen], taken | towers[chosen]
        if min(losses) < lowest - 1e-7 * abs(min(losses)):  # A gain within rounding is not worth a tower.
            best, lowest = counts / size, min(losses)
        if not has_time():
            break
    return best
