"""Writes every optimiser as one rule with different coefficients, so that none needs a program of its own.

    mean = momentum * mean + gain * gradient
    square = memory * square + novelty * gradient ** 2
    weight = kept * weight - size * mean / (sqrt(square + inner) + outer)
    average += newest * (weight - average)

Muon follows Adam's rule, except for the blocks' kernels.
"""

from typing import NamedTuple

import numpy as np

from phoenix.core.arrays import Array
from phoenix.core.hyperparameters import Hparams, number
from phoenix.training.optimizer_constants import ADAGRADS_FIRST_SUM, BETA_1, BETA_2, EPSILON, MOMENTUM, RHO


class Rule(NamedTuple):
    """Holds the coefficients that are the same at every step."""

    momentum: float = 0
    memory: float = 1
    novelty: float = 0
    inner: float = 0
    outer: float = 0
    first_square: float = 1


_ADAM = Rule(BETA_1, BETA_2, 1 - BETA_2, outer=EPSILON, first_square=0)
RULES = {
    "adam": _ADAM,
    "muon": _ADAM,
    "momentum": Rule(MOMENTUM),
    "sgd": Rule(),
    "adagrad": Rule(novelty=1, inner=EPSILON, first_square=ADAGRADS_FIRST_SUM),
    "rmsprop": Rule(memory=RHO, novelty=1 - RHO, inner=EPSILON, first_square=0),
}


def rule_of(hparams: Hparams) -> Rule:
    return RULES[str(hparams["optimizer"])]


def coefficients(hparams: Hparams, rates: Array, steps: Array) -> Array:
    """Returns a row of `gain`, `size`, `kept` and `newest` for each of these steps, which count from 0."""
    ones, averaging = np.ones(len(steps)), number(hparams, "weight_averaging")
    if (rule := rule_of(hparams)) is _ADAM:
        unbiased = np.sqrt(1 - rule.memory ** (steps + 1)) / (1 - rule.momentum ** (steps + 1))
        gain, size = ones * (1 - rule.momentum), rates * unbiased
    else:
        gain, size = (rates, ones) if rule.momentum else (ones, rates)
    kept = 1 - number(hparams, "weight_decay") * rates
    newest = 1 / (1 + averaging * steps) if averaging else 0 * ones
    return np.column_stack([gain, size, kept, newest]).astype(np.float32)
