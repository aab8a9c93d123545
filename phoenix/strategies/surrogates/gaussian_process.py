"""Implements a Gaussian process on a grid, since scikit-learn's has no kernel for categorical variables.

The kernel is a sum of three terms. An exponential term with a relevance for each variable says that near
points score alike. An additive term says that each variable has an effect of its own. A term on counts says
that a value, such as a block, does much the same in any position. A prior from other data adds a mean, and a
fourth term whose variance is already known.
"""

import math

import numpy as np
import scipy  # Its submodules load when they are first used.

from phoenix.core.arrays import Array
from phoenix.space.grid import INACTIVE, Grid
from phoenix.strategies.surrogates.prior import NO_PRIOR, Prior

_MOST_FITTED, _STOPPING = 90, {"maxfun": 14, "ftol": 1e-3}
# The priors are log-normal. At the median relevance, two unrelated points are about this far apart.
_TOTAL_DISTANCE, _RELEVANCE_SPREAD = 2.0, 0.9
_VARIANCES = np.log([0.7, 0.3, 0.15, 0.03])  # the prior variances of the three terms, and of the noise
_VARIANCE_SPREADS = np.array([0.7, 1.0, 1.2, 1.5])
_JITTER = 1e-5


class GaussianProcess:
    """Models targets of about unit variance around the prior's mean. The first points fit its kernel."""

    def __init__(self, grid: Grid, points: Array, targets: Array, prior: Prior = NO_PRIOR) -> None:
        self._grid, self._prior = grid, prior
        self._variables = np.flatnonzero((grid.sizes > 1) & (points.max(axis=0) >= 0)).tolist()
        self._groups = _interchangeable(grid)
        self._fit(points[:_MOST_FITTED], targets[:_MOST_FITTED])
        self.condition(points, targets)

    def condition(self, points: Array, targets: Array) -> None:
        """Replaces the observations, and keeps the kernel."""
        self._points, self._counts = points, self._value_counts(points)
        expected, self._loadings = self._prior.at(self._grid, points)
        noise = (self._noise + _JITTER * len(points)) * np.eye(len(points))
        covariance = self._covariance(points, self._loadings).astype(float) + noise
        factor = scipy.linalg.cholesky(covariance, lower=True, check_finite=False)
        self._whitener = scipy.linalg.lapack.dtrtri(factor, lower=True)[0].astype(np.float32)
        self._residuals = targets - expected

    def predict(self, points: Array, *others: Array) -> tuple[Array, ...]:
        """Returns the mean and the standard deviation, and then the means for other observed targets."""
        expected, loadings = self._prior.at(self._grid, points)
        whitened = self._covariance(points, loadings) @ self._whitener.T
        by_counts = self._by_counts * np.square(self._value_counts(points)).sum(axis=1)
        variance = self._exponential + self._additive + by_counts + np.square(loadings).sum(axis=1)
        deviation = np.sqrt(np.maximum(variance - np.square(whitened).sum(axis=1), 1e-6))
        mean, *means = (whitened @ (self._whitener @ values) for values in (self._residuals, *others))
        return expected + mean, deviation, *means

    def _covariance(self, points: Array, loadings: Array) -> Array:
        distance = np.zeros((len(points), len(self._points)), np.float32)
        for variable, relevance in zip(self._variables, self._relevances, strict=True):
            distance += self._distances(variable, points, self._points, relevance)
        additive = self._additive * (1 - distance / np.float32(self._relevances.sum() or 1))
        by_counts = self._by_counts * self._value_counts(points) @ self._counts.T
        return self._exponential * np.exp(-distance) + additive + by_counts + loadings @ self._loadings.T

    def _distances(self, variable: int, points: Array, others: Array, scale: float = 1) -> Array:
        """Returns one variable's distances, from 0 to `scale`. They are computed once for each index."""
        own = points[:, variable]
        gaps = np.abs(np.arange(INACTIVE, own.max(initial=0) + 1)[:, None] - others[:, variable])
        distances = gaps / (self._grid.sizes[variable] - 1) if self._grid.ordered[variable] else gaps > 0
        return (scale * distances).astype(np.float32)[own - INACTIVE]

    def _value_counts(self, points: Array) -> Array:
        """Counts each value among interchangeable variables. The counts are centred and normalised."""
        columns = [np.zeros((len(points), 0))]
        for group in self._groups:
            size, indices = self._grid.sizes[group[0]], points[:, group]
            present = np.maximum((indices >= 0).sum(axis=1, keepdims=True), 1)
            counts = (indices[:, :, None] == np.arange(size)).sum(axis=1)
            columns.append((counts - present / size) / np.sqrt(present * len(self._groups)))
        return np.hstack(columns, dtype=np.float32)

    def _fit(self, points: Array, targets: Array) -> None:
        """Sets the kernel's relevances and variances to their maximum a posteriori values."""
        count, size = len(self._variables), len(points)
        distances = np.array([self._distances(v, points, points) for v in self._variables], np.float64)
        distances = distances.reshape(count, size * size)
        counts = self._value_counts(points).astype(float)
        by_counts, identity = counts @ counts.T, np.eye(size)
        expected, loadings = self._prior.at(self._grid, points)
        residuals, known = targets - expected, loadings.astype(float) @ loadings.T + _JITTER * identity
        prior_mean = np.append(np.full(count, math.log(_TOTAL_DISTANCE / max(count, 1))), _VARIANCES)
        spread = np.append(np.full(count, _RELEVANCE_SPREAD), _VARIANCE_SPREADS)

        def negative_log_posterior(standard: Array) -> tuple[float, Array]:
            """Returns its value and its gradient, given the standardised logs of the kernel's parameters."""
            values = np.exp(prior_mean + spread * standard)
            relevances, variances, total = values[:count], values[count:], values[:count].sum() or 1
            distance = (relevances @ distances).reshape(size, size)
            parts = np.exp(-distance), 1 - distance / total, by_counts, identity
            covariance = sum(map(np.multiply, variances, parts), known)
            factor = scipy.linalg.cholesky(covariance, lower=True, check_finite=False)
            inverse = scipy.linalg.cho_solve((factor, True), identity, check_finite=False)
            solved = inverse @ residuals
            by_covariance = (inverse - np.outer(solved, solved)) / 2
            by_distance = -by_covariance * (variances[0] * parts[0] + variances[1] / total)
            by_total = variances[1] * np.vdot(by_covariance, distance) / total**2
            gradient = distances @ by_distance.ravel() + by_total
            gradient = np.append(gradient, [np.vdot(by_covariance, part) for part in parts]) * values * spread
            value = float(residuals @ solved + standard @ standard) / 2 + np.log(factor.diagonal()).sum()
            return value, gradient + standard

        start = np.zeros(len(prior_mean))
        bounds = scipy.optimize.Bounds(-4, 4)  # With bounds, SciPy uses L-BFGS-B.
        found = scipy.optimize.minimize(
            negative_log_posterior, start, jac=True, bounds=bounds, options=_STOPPING
        )
        values = np.exp(prior_mean + spread * found.x)
        self._relevances = values[:count]
        self._exponential, self._additive, self._by_counts, self._noise = values[count:].tolist()


def _interchangeable(grid: Grid) -> list[list[int]]:
    """Groups the variables that have the same values, such as a tower's positions."""
    groups: dict[tuple[object, ...], list[int]] = {}
    for index, variable in enumerate(grid.variables):
        groups.setdefault(variable.values, []).append(index)
    return [group for values, group in groups.items() if len(group) > 1 and len(values) > 1]
