"""Holds what searches on other data have shown about each choice, as a prior for the surrogate.

It is a linear model of a trial's rank, whose coefficients vary between data sets along a few principal
components. For example, tables that gain from dropout tend to gain from weight decay too, so a few trials
tell the surrogate about choices that it has not tried. scripts/learn_prior.py writes the file.
"""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from importlib import resources
from typing import Self

import numpy as np

from phoenix.core.arrays import Array
from phoenix.core.hyperparameters import Parameter, Value
from phoenix.space.grid import Grid

Term = tuple[str, Value]  # such as ("optimizer", "muon"), or ("block", "SILU_64") for any position


@dataclass(frozen=True)
class Prior:
    """Gives each term a row of its mean effect, and then of its loading on each component."""

    terms: Sequence[Term]
    effects: Array

    @classmethod
    def named(cls, name: str) -> Self:
        rows = json.loads(resources.files(__package__).joinpath(f"{name}_prior.json").read_bytes())
        return cls([(kind, value) for kind, value, *_ in rows], np.array([row[2:] for row in rows]))

    def at(self, grid: Grid, points: Array) -> tuple[Array, Array]:
        """Returns each point's mean and loadings. A value that the prior lacks counts as an average one."""
        values = (design_matrix(self.terms, grid, points) @ self.effects).astype(np.float32)
        return values[:, 0], values[:, 1:]


NO_PRIOR = Prior((), np.zeros((0, 1)))


def terms_of(variable: Parameter) -> list[Term]:
    return [(re.sub(r" \d+$", "", variable.name), value) for value in variable.values]


def design_matrix(terms: Sequence[Term], grid: Grid, points: Array) -> Array:
    """Returns a column for each term, which is 1 if a point has it. A block gets its share of the tower."""
    counts, columns = np.zeros((len(points), len(terms))), {term: n for n, term in enumerate(terms)}
    kinds, totals = np.array([kind for kind, _ in terms]), np.zeros_like(counts)
    for variable, indices in zip(grid.variables, points.T, strict=True) if terms else ():
        own = terms_of(variable)
        for index, term in enumerate(own):
            if term in columns:
                counts[:, columns[term]] += indices == index
        totals[:, kinds == own[0][0]] += (indices >= 0)[:, None]
    return counts / np.maximum(totals, 1)
