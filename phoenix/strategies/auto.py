"""Implements the default strategy.

Its surrogate models ranks, so that neither a diverged trial nor the objective's scale can mislead it. A
failure ranks last. Pending trials count as having their predicted scores, which is the kriging believer of
Ginsbourger et al. (2010). Under a time limit, the expected improvement is weighed by the predicted cost.
"""

import functools
import importlib
import itertools
from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import scipy  # Its submodules load when they are first used.
from numpy.random import Generator
from threadpoolctl import ThreadpoolController

from phoenix.core.arrays import Array
from phoenix.core.candidate import Candidate
from phoenix.space.grid import Point
from phoenix.strategies.strategy import Observation, Strategy
from phoenix.strategies.surrogates.acquisition import Acquisition
from phoenix.strategies.surrogates.prior import NO_PRIOR, Prior

_FEWEST_RESULTS = 2
_STARTUP_TRIALS = 8  # These are random in a recorded table, where no suggestion says where to begin.
BEST_MODELLED, _OTHERS_MODELLED, _FAILURES_MODELLED, _PENDING_MODELLED = 70, 60, 20, 40
_LOCAL_SEARCH_STARTS, _LOCAL_SEARCH_STEPS = 3, 2
# Towers have this many variables only if their blocks have parameters.
_MANY_VARIABLES, _FEWEST_BEFORE_STAYING_NEAR = 60, 5
_MOST_NEIGHBOURS, _RANDOM_POINTS, _VARIANTS = 600, 100, 200
# An unexplored region is expected to be this much worse, in standard deviations, than the trials so far,
# which were chosen for being promising.
_PRIOR_MEAN = 0.8
# With many workers one fit serves several proposals, or the workers would wait for the fits.
_PENDING_FOR_EACH_REUSE, _SHORTLIST = 16, 128


@dataclass(eq=False, kw_only=True)
class Auto(Strategy):
    """Runs Bayesian optimisation over architectures and hyperparameters together."""

    weighs_cost: bool
    prior: str = "none"

    _parent_count: ClassVar[int] = 6

    def __post_init__(self) -> None:
        super().__post_init__()
        self._grid = self.space.grid
        self._prior = NO_PRIOR if self.prior == "none" else Prior.named(self.prior)
        self._points: dict[Hashable, Point] = {}  # of the candidates that have been modelled, by their keys
        self._hashes: set[int] = set()
        self._hashed = 0  # how many of the taken candidates those stand for
        self._shortlists: Iterator[Array] = iter(())  # those that are left from the last fit

    def propose(self, rng: Generator) -> Candidate | None:
        if not self.space.architecture_parameters and len(self.ranking) < _STARTUP_TRIALS:
            return None
        if len(self.ranking) < _FEWEST_RESULTS:
            return self._startup_proposal(rng)
        with _thread_pools().limit(limits=1):  # The matrices are small, and the workers need the cores.
            if (points := next(self._shortlists, None)) is None:
                self._shortlists = self._shortlists_of_one_fit(rng)
                points = next(self._shortlists)
        best = self._parents()
        return self.first_new(self._child(point, best, rng) for point in points)

    def vary(self, like: Candidate, rng: Generator) -> Iterator[Candidate]:
        grid, origin = self._grid, np.array(self.space.encode(like))
        names = {parameter.name for parameter in self.space.parameters if not parameter.is_compiled}
        free = np.array([variable.name in names for variable in grid.variables])
        # Each variant takes the hyperparameters of `like` or of a good trial, and draws about two anew.
        sources = np.array([origin, *(self._point(one.candidate.key) for one in self._parents())])
        points = sources[rng.integers(len(sources), size=_VARIANTS)]
        redrawn = rng.random(points.shape) < 2 / max((free & (grid.sizes > 1)).sum(), 1)
        points = np.where(free, np.where(redrawn, self.space.sample_points(_VARIANTS, rng), points), origin)
        points, acquisition = self._untried(grid.canonical(points)), None
        while len(points):
            best = 0
            if len(self.ranking) >= _FEWEST_RESULTS:
                with _thread_pools().limit(limits=1):
                    acquisition = acquisition or self._fit_acquisition(rng)
                    acquisition.add_pending(self._pending_points())
                    best = int(acquisition.score(points).argmax())
            chosen = points[best]
            points = points[(points != chosen).any(axis=1)]
            indices = zip(grid.variables, chosen, origin, strict=True)
            yield self._variant(like, {v.name: v.values[new] for v, new, old in indices if new != old})

    def _startup_proposal(self, rng: Generator) -> Candidate | None:
        """Stays near the first trials, because those are the spec's suggestions and are known to work."""
        space, known = self.space, [*(seen.candidate for seen in self.ranking), *self.pending.values()]
        if len(known) < _FEWEST_RESULTS:
            return self.first_new([space.build(space.random_choices(space.complexities[0], rng), {})])
        points = np.array([self._grid.filled(self._point(one.key), rng) for one in known[:_FEWEST_RESULTS]])
        near = self._neighbours(self._grid.canonical(points), rng)
        return self.first_new(self._child(point, self.ranking, rng) for point in rng.permutation(near))

    def _shortlists_of_one_fit(self, rng: Generator) -> Iterator[Array]:
        """Yields ranked points for each proposal. Later ones are ranked again, given the proposals since."""
        acquisition, proposals = self._fit_acquisition(rng), len(self.pending) // _PENDING_FOR_EACH_REUSE
        acquisition.add_pending(self._pending_points())
        yield (points := self._maximize_acquisition(acquisition, rng))
        for _ in range(proposals - 1):
            if not len(points := self._untried(points[:_SHORTLIST])):
                return
            acquisition.add_pending(self._pending_points())
            yield points[np.argsort(-acquisition.score(points), kind="stable")]

    def _fit_acquisition(self, rng: Generator) -> Acquisition:
        """Fits the surrogate to the best trials, a sample of the rest and the last failures."""
        rest = self._best_first()[BEST_MODELLED:]
        seen = self._best_first()[:BEST_MODELLED] + rest[:: len(rest) // _OTHERS_MODELLED + 1]
        seen += self.failures[-_FAILURES_MODELLED:]
        seen = [seen[index] for index in rng.permutation(len(seen))]
        points = np.array([self._point(one.candidate.key) for one in seen])
        seconds = np.array([one.costs.get("seconds", np.nan) if self.weighs_cost else np.nan for one in seen])
        return self._acquisition(seen, points, seconds, rng)

    def _acquisition(
        self, seen: list[Observation], points: Array, seconds: Array, rng: Generator
    ) -> Acquisition:
        targets = normal_scores([one.loss for one in seen]) - _PRIOR_MEAN
        return Acquisition(self.space, points, targets, seconds, self.seconds_left, self._prior)

    def _best_first(self) -> list[Observation]:
        return self.ranking

    def _parents(self) -> list[Observation]:
        return self._best_first()[: self._parent_count]

    def _maximize_acquisition(self, acquisition: Acquisition, rng: Generator) -> Array:
        """Ranks untried points from a local search that starts at the best trials and at random points."""
        scored = set(self._taken_hashes())
        points, scores = np.zeros((0, len(self._grid.sizes)), int), np.zeros(0)
        starts = np.array([self._point(one.candidate.key) for one in self._parents()])
        stays_near = self._has_too_few_results()
        for step in range(1 if stays_near else 1 + _LOCAL_SEARCH_STEPS):
            new = self._neighbours(starts, rng)
            if not step and not (stays_near and len(self._untried(new))):
                drawn = self.space.sample_canonical_points(_RANDOM_POINTS, self._allowed_complexity(), rng)
                new = np.vstack([new, drawn])
            by_hash = dict(zip(self._grid.hashes(new).tolist(), range(len(new)), strict=True))
            new = new[[row for code, row in by_hash.items() if code not in scored]]
            if not len(new):
                break
            scored.update(by_hash)
            gains = acquisition.score(new)
            points, scores = np.vstack([points, new]), np.append(scores, gains)
            starts = new[np.argsort(-gains, kind="stable")[:_LOCAL_SEARCH_STARTS]]
        return points[np.argsort(-scores, kind="stable")]

    def _has_too_few_results(self) -> bool:
        """Returns whether the surrogate cannot yet tell which distant points of a large space are bad."""
        variables, started = len(self._grid.sizes), len(self.ranking) + len(self.pending)
        return variables > _MANY_VARIABLES and _FEWEST_BEFORE_STAYING_NEAR <= started < variables

    def _child(self, point: Array, parents: list[Observation], rng: Generator) -> Candidate:
        """Decodes a point. It inherits exactly what it shares with the nearest parent, even off the grid."""
        child = self.space.decode(self._grid.filled(point, rng))
        if not parents:
            return child
        differs = np.array([self._point(one.candidate.key) for one in parents]) != point
        nearest = int(differs.sum(axis=1).argmin())
        changed = {variable.name for variable in itertools.compress(self._grid.variables, differs[nearest])}
        parent = parents[nearest]
        inherited = {name: value for name, value in parent.candidate.hparams.items() if name not in changed}
        return self.space.candidate(child.architecture, {**child.hparams, **inherited}, (parent.trial_id,))

    def _neighbours(self, points: Array, rng: Generator) -> Array:
        return self.space.sample_neighbours(points, self._allowed_complexity(), _MOST_NEIGHBOURS, rng)

    def _pending_points(self) -> list[Point]:
        return [self._point(key) for key in itertools.islice(reversed(self.pending), _PENDING_MODELLED)]

    def _untried(self, points: Array) -> Array:
        taken = self._taken_hashes()
        return points[[code not in taken for code in self._grid.hashes(points).tolist()]]

    def _point(self, key: Hashable) -> Point:
        if key not in self._points:
            self._points[key] = self.space.encode(self._taken[key])
        return self._points[key]

    def _taken_hashes(self) -> set[int]:
        if new := list(itertools.islice(reversed(self._taken.values()), len(self._taken) - self._hashed)):
            self._hashes.update(self._grid.hashes(self.space.encode_all(new[::-1])).tolist())
            self._hashed = len(self._taken)
        return self._hashes


@functools.cache
def _thread_pools() -> ThreadpoolController:
    importlib.import_module("scipy.linalg")  # It has its own BLAS, which is found only once it is loaded.
    return ThreadpoolController()


def normal_scores(values: list[float] | Array) -> Array:
    """Returns the normal quantile of each value's rank. Ties share one. `scipy.stats` is slow to import."""
    ordered = np.sort(values)
    ranks = (ordered.searchsorted(values, "left") + ordered.searchsorted(values, "right")) / 2
    return scipy.special.ndtri(ranks / len(values))
