"""Random search at the minimum depth."""

from numpy.random import Generator

from phoenix.search.strategy import Strategy
from phoenix.space.candidate import Candidate


class RandomSearch(Strategy):
    def _propose(self, rng: Generator) -> Candidate | None:
        return self._first_new([self._random(self.space.minimum_depth, rng)])
