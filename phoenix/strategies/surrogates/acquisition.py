"""Scores untried points from the results and the pending trials, with an acquisition function."""

import numpy as np
import scipy  # Its submodules load when they are first used.

from phoenix.core.arrays import Array
from phoenix.space.grid import Point
from phoenix.space.search_space import SearchSpace
from phoenix.strategies.surrogates.gaussian_process import GaussianProcess
from phoenix.strategies.surrogates.prior import NO_PRIOR, Prior

_COST_EXPONENT = 0.5


def expected_improvement(gain: Array, deviation: Array) -> Array:
    """Returns the mean positive part of a normal gain with this mean and standard deviation."""
    z = (gain / deviation).astype(float)
    return deviation * (z * scipy.special.ndtr(z) + np.exp(-z * z / 2) / np.sqrt(2 * np.pi))


class Acquisition:
    """Weighs the expected improvement under a Gaussian process by a trial's cost (Snoek et al. 2012)."""

    def __init__(
        self,
        space: SearchSpace,
        points: Array,
        targets: Array,
        seconds: Array,
        seconds_left: float,
        prior: Prior = NO_PRIOR,
    ) -> None:
        """Fits the surrogate. `seconds` is NaN where it is unknown, and everywhere to ignore the cost."""
        self._space, self._points, self._targets = space, points, targets
        self._weighs_cost = not np.isnan(seconds).all()
        # The surrogate learns only how the costs depart from the space's estimates.
        residuals = np.log(seconds) - np.log(space.relative_costs(points))
        usual = np.nanmedian(residuals) if self._weighs_cost else 0
        self._log_costs = np.nan_to_num(residuals - usual)
        self._most_log_cost = np.log(max(seconds_left, 1e-3)) - usual
        self._model = GaussianProcess(space.grid, points, targets, prior)
        self._incumbent = self._model.predict(points)[0].min()
        self._pending: set[Point] = set()

    def add_pending(self, pending: list[Point]) -> None:
        """Counts each pending trial as having its predicted score, so that proposals spread out."""
        if new := [point for point in pending if point not in self._pending]:
            self._pending.update(new)
            scores = self._model.predict(np.array(new))[0]
            self._points, self._targets = np.vstack([self._points, new]), np.append(self._targets, scores)
            self._log_costs = np.append(self._log_costs, np.zeros(len(new)))
            self._incumbent = min(self._incumbent, scores.min())
            self._model.condition(self._points, self._targets)

    def score(self, points: Array) -> Array:
        """Scores points, the higher the better. Those that cannot finish in time get negative scores."""
        mean, deviation, log_cost = self._model.predict(points, self._log_costs)
        gains = self._gains(points, mean, deviation)
        if not self._weighs_cost:
            return gains
        log_cost = log_cost + np.log(self._space.relative_costs(points))
        overrun = log_cost - self._most_log_cost
        return np.where(overrun > 0, -overrun, gains * np.exp(-_COST_EXPONENT * log_cost))

    def _gains(self, points: Array, mean: Array, deviation: Array) -> Array:
        return expected_improvement(self._incumbent - mean, deviation)
