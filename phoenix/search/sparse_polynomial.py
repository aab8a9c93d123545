"""A sparse, low-degree polynomial over categorical variables, recovered by lasso."""

import itertools
import math
import warnings
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from sklearn.linear_model import Lasso, LinearRegression

from phoenix.arrays import Array

Factor = tuple[int, int]  # a variable, and the level of it that the factor tests for
Term = tuple[Factor, ...]

_LASSO_ALPHA = 0.1  # against a target of unit variance
_MAX_TERMS = 50_000
# Products far outnumber single factors, so some fit by chance: they pay a higher penalty.
_DISCOUNT_PER_DEGREE = 0.8


@dataclass(frozen=True)
class SparsePolynomial:
    sizes: Sequence[int]
    coefficients: dict[Term, float]

    def __call__(self, levels: Array) -> Array:
        values = np.zeros(len(levels))
        for term, coefficient in self.coefficients.items():
            values += coefficient * _evaluate(term, levels, self.sizes)
        return values


def recover(
    levels: Array, losses: Array, sizes: Sequence[int], free: Sequence[int], degree: int, sparsity: int
) -> SparsePolynomial:
    """The `sparsity` strongest terms over the `free` variables."""
    # With two levels, one factor is the other's negative.
    factors = [(v, level) for v in free for level in range(sizes[v] if sizes[v] > 2 else 1)]
    terms = [
        term
        for order in range(1, degree + 1)
        if order == 1 or math.comb(len(factors), order) <= _MAX_TERMS
        for term in itertools.combinations(factors, order)
        if len({variable for variable, _ in term}) == order
    ]
    if not terms or np.ptp(losses) == 0:
        return SparsePolynomial(sizes, {})
    single = {factor: _evaluate((factor,), levels, sizes) for factor in factors}
    features = np.column_stack([math.prod(single[factor] for factor in term) for term in terms])
    scale = np.array([_DISCOUNT_PER_DEGREE ** (len(term) - 1) for term in terms])
    scale /= np.maximum(features.std(axis=0), 1e-6)
    with warnings.catch_warnings(action="ignore"):  # an unconverged fit still ranks the terms
        lasso = Lasso(alpha=_LASSO_ALPHA).fit(features * scale, (losses - losses.mean()) / losses.std())
    strongest = [i for i in np.argsort(-np.abs(lasso.coef_), kind="stable")[:sparsity] if lasso.coef_[i]]
    if not strongest:
        return SparsePolynomial(sizes, {})
    # The lasso shrinks what it keeps; least squares restores the sizes.
    refitted = LinearRegression().fit(features[:, strongest], losses).coef_
    return SparsePolynomial(sizes, {terms[i]: float(c) for i, c in zip(strongest, refitted, strict=True)})


def _evaluate(term: Term, levels: Array, sizes: Sequence[int]) -> Array:
    """A product of centred indicators. For variables of two levels, that is a parity function."""
    return np.prod([(levels[:, v] == level) - 1 / sizes[v] for v, level in term], axis=0)
