"""What every strategy shares: the history, pending trials, and never proposing a candidate twice."""

import abc
import bisect
import itertools
from collections.abc import Hashable, Iterable
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from phoenix.space.candidate import Architecture, Candidate, Hparams
from phoenix.space.space import SearchSpace

# Repeats in a row after which a way of drawing candidates is given up.
MAX_REPEATS = 50
_MAX_REJECTIONS = 2000


@dataclass(frozen=True)
class Result:
    trial_id: int
    candidate: Candidate
    objective: float | None  # in its natural sign; None for a failed trial


@dataclass(frozen=True)
class Observation:
    trial_id: int
    candidate: Candidate
    loss: float  # lower is better, whatever the objective; infinite for a failed trial


class Strategy(abc.ABC):
    """Proposes candidates. Its state is a function of the seed, the proposals and the results."""

    def __init__(self, space: SearchSpace, *, maximize: bool, seed: int) -> None:
        self.space = space
        self.maximize = maximize
        self.history: list[Observation] = []  # in the order told
        self.ranking: list[Observation] = []  # without the failures, best first
        self._seed = seed
        self._taken: set[Hashable] = set()

    def ask(self, count: int) -> list[Candidate]:
        """New candidates; fewer than `count` only when the space is used up."""
        candidates = []
        for _ in range(count):
            # Seeded afresh, so that a strategy rebuilt from the journal goes on along the same sequence.
            rng = np.random.default_rng([self._seed, len(self._taken)])
            candidate = self._propose(rng) or self._any_new(rng)
            if candidate is None:
                break
            self.reserve(candidate)
            candidates.append(candidate)
        return candidates

    def reserve(self, candidate: Candidate) -> None:
        """Counts as pending a candidate from elsewhere: a user's suggestion, or the journal."""
        self._taken.add(candidate.key)

    def tell(self, result: Result) -> None:
        self.reserve(result.candidate)
        if result.objective is None:
            self.history.append(Observation(result.trial_id, result.candidate, np.inf))
            return
        loss = -result.objective if self.maximize else result.objective
        self.history.append(Observation(result.trial_id, result.candidate, loss))
        bisect.insort(self.ranking, self.history[-1], key=lambda seen: (seen.loss, seen.trial_id))

    @abc.abstractmethod
    def _propose(self, rng: Generator) -> Candidate | None:
        """A new candidate, or None to leave the choice to chance."""

    def _lengths(self) -> range:
        """The numbers of blocks that this strategy may choose for one candidate."""
        return range(self.space.minimum_depth, self.space.minimum_depth + 1)

    def _candidate(self, blocks: Architecture, hparams: Hparams, parents: tuple[int, ...] = ()) -> Candidate:
        return self.space.candidate(blocks, hparams, parents)

    def _is_new(self, candidate: Candidate) -> bool:
        return candidate.key not in self._taken

    def _first_new(self, candidates: Iterable[Candidate]) -> Candidate | None:
        new = itertools.islice(filter(self._is_new, candidates), _MAX_REJECTIONS)
        return next((one for one in new if not self.space.why_rejected(one.architecture)), None)

    def _random(self, length: int, rng: Generator) -> Candidate:
        return self._candidate(self.space.random_blocks(length, rng), self.space.random_hparams(rng))

    def _any_new(self, rng: Generator) -> Candidate | None:
        """A new candidate of the smallest length that has any left."""
        for length in self._lengths():
            drawn = (self._random(length, rng) for _ in range(MAX_REPEATS))
            listed = (self._candidate(*point) for point in self.space.points(length))
            if candidate := self._first_new(drawn) or self._first_new(listed):
                return candidate
        return None
