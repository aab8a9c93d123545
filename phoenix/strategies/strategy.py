"""Defines the base class of strategies, which keeps the history and never proposes a candidate twice."""

import abc
import bisect
import functools
import itertools
from collections.abc import Hashable, Iterable, Iterator, Mapping
from dataclasses import KW_ONLY, dataclass, field
from operator import attrgetter
from typing import ClassVar

import numpy as np
from numpy.random import Generator

from phoenix.core.candidate import Candidate
from phoenix.core.hyperparameters import Hparams
from phoenix.space import feasible
from phoenix.space.search_space import SearchSpace

MAX_REPEATS = 50  # After this many draws in a row that bring nothing new, a way of drawing is given up.
_MAX_REJECTIONS = 2000
_MOST_INSERTED = 1000  # into the ranking, one at a time
_MAX_LOSS = 1e100  # A surrogate can still square this.


@dataclass(slots=True)  # Like a Trial, it is never changed, but a long run makes many.
class TrialResult:
    """Reports a finished trial to a strategy."""

    trial_id: int
    candidate: Candidate
    objective: float | None  # has its natural sign, and is None for a failed trial
    seconds: float | None = None  # is None unless the trial ran to its end
    stopped: bool = False  # whether successive halving stopped it
    costs: Mapping[str, float] = field(default_factory=dict)  # see `Trial.costs`


@dataclass(slots=True)
class Observation:
    """Holds a result as a strategy sees it, which is a loss and a mapping of costs."""

    trial_id: int
    candidate: Candidate
    loss: float  # Lower is better, whatever the objective. It is infinite for a failed trial.
    costs: Mapping[str, float] = field(default_factory=dict)  # the model's costs, and the trial's "seconds"

    @property
    def failed(self) -> bool:
        return self.loss == np.inf


@dataclass(eq=False, repr=False)
class Strategy(abc.ABC):
    """Proposes the candidates of a search. A subclass implements `propose`, and may implement `vary`.

    A resumed run goes on along the same sequence if they depend only on `rng` and on these attributes.

    Attributes:
        space: The search space. It has `blocks`, `depths` and `parameters`, and makes candidates with
            `candidate(architecture, hparams, parents)` and `random_hparams(rng)`.
        history: Every finished trial, with its `trial_id`, `candidate`, `loss` and `costs`.
        ranking: The trials that did not fail, the lowest loss first.
        pending: The running candidates, as the values of a dict.
    """

    # A built-in strategy is a dataclass too. Its further fields are its options, named as in the spec.
    space: SearchSpace
    _: KW_ONLY
    maximize: bool
    seed: int

    searches_complexity: ClassVar[bool] = True  # If False, it stays at the space's least complexity.

    def __post_init__(self) -> None:
        self.history: list[Observation] = []
        self.failures: list[Observation] = []
        self.pending: dict[Hashable, Candidate] = {}
        self.seconds_left = np.inf  # The study updates this before it asks.
        self._taken: dict[Hashable, Candidate] = {}  # the finished and the pending ones, by their keys
        self._ranking: list[Observation] = []
        self._unranked: list[Observation] = []  # These wait, so that a resumed run's are sorted in one go.

    @property
    def ranking(self) -> list[Observation]:
        if len(self._unranked) > _MOST_INSERTED:
            self._ranking += self._unranked
            for name in ("trial_id", "loss"):  # Two sorts by numbers are far quicker than one by pairs.
                self._ranking.sort(key=attrgetter(name))
        else:
            for seen in self._unranked:
                bisect.insort(self._ranking, seen, key=attrgetter("loss", "trial_id"))
        self._unranked.clear()
        return self._ranking

    @abc.abstractmethod
    def propose(self, rng: Generator) -> Candidate | None:
        """Returns the next candidate to train, or None for a random one."""

    def vary(self, like: Candidate, rng: Generator) -> Iterator[Candidate]:
        """Yields candidates with the blocks and the optimiser of `like`, the most promising first.

        Such variants share one compiled program. By default there are none.
        """
        return iter(())

    def ask(self, count: int) -> list[Candidate]:
        """Returns new candidates, and marks them as pending. There are fewer only if the space is used up."""
        candidates = []
        for _ in range(count if self._has_feasible_candidate else 0):
            rng = self._next_rng()
            candidate = self.propose(rng) or self._any_new(rng)
            if candidate is None:
                break
            self.reserve(candidate)
            candidates.append(candidate)
        return candidates

    def ask_variants(self, like: Candidate, count: int) -> list[Candidate]:
        """Returns up to `count` new candidates from `vary`, and marks them as pending."""
        candidates: list[Candidate] = []
        proposals = self.vary(like, self._next_rng())
        while len(candidates) < count and (candidate := self.first_new(proposals)):
            self.reserve(candidate)
            candidates.append(candidate)
        return candidates

    def reserve(self, candidate: Candidate) -> None:
        """Marks a candidate as pending. It may also be a user's suggestion, or come from the journal."""
        if self.is_new(candidate):
            self._taken[candidate.key] = self.pending[candidate.key] = candidate

    def tell(self, result: TrialResult) -> None:
        """Adds a result to the history."""
        key = result.candidate.key
        self._taken.setdefault(key, result.candidate)
        self.pending.pop(key, None)
        if result.objective is None:
            self.history.append(Observation(result.trial_id, result.candidate, np.inf))
            self.failures.append(self.history[-1])
            return
        loss = min(max(-result.objective if self.maximize else result.objective, -_MAX_LOSS), _MAX_LOSS)
        costs = {"seconds": result.seconds, **result.costs} if result.seconds else result.costs
        self.history.append(Observation(result.trial_id, result.candidate, loss, costs))
        self._unranked.append(self.history[-1])

    def is_new(self, candidate: Candidate) -> bool:
        """Returns whether the candidate is neither finished nor pending."""
        return candidate.key not in self._taken

    def first_new(self, candidates: Iterable[Candidate | None]) -> Candidate | None:
        """Returns the first candidate that is new and that the space does not reject."""
        new = itertools.islice(filter(self.is_new, filter(None, candidates)), _MAX_REJECTIONS)
        return next((one for one in new if not self.space.why_rejected(one)), None)

    def random(self, complexity: int, rng: Generator) -> Candidate:
        """Draws a candidate of this complexity."""
        return self.space.build(self.space.random_choices(complexity, rng), self.space.random_hparams(rng))

    def _complexities(self) -> range:
        """Returns the complexities that this strategy may ever propose."""
        return self.space.complexities if self.searches_complexity else self.space.complexities[:1]

    def _allowed_complexity(self) -> int:
        """Returns the complexity that the trials so far have unlocked."""
        return self.space.allowed_complexity(len(self.ranking))

    def _variant(self, like: Candidate, hparams: Hparams) -> Candidate:
        """Returns `like` with those of the `hparams` that need no other compiled program."""
        names = [p.name for p in self.space.parameters if not p.is_compiled and p.name in hparams]
        changed = {**like.hparams, **{name: hparams[name] for name in names}}
        return self.space.candidate(like.architecture, changed, like.parents)

    def _next_rng(self) -> Generator:
        """Seeds each proposal afresh, so that a strategy rebuilt from the journal continues its sequence."""
        return np.random.default_rng([self.seed, len(self._taken)])

    @functools.cached_property
    def _has_feasible_candidate(self) -> bool:
        """Whether any candidate is within the limits. Searching in vain would measure thousands of models."""
        return feasible.has_feasible_candidate(self.space)

    def _any_new(self, rng: Generator) -> Candidate | None:
        """Returns a new candidate of the least complexity that has any left."""
        space, complexities = self.space, self._complexities()
        for complexity in complexities:
            if drawn := self.first_new(self.random(complexity, rng) for _ in range(MAX_REPEATS)):
                return drawn
            if space.smallest:
                shrunk = self.first_new(feasible.shrunk_draws(space, complexities, rng))
                return shrunk or self.first_new(feasible.around_smallest(space, complexities))
            if listed := self.first_new(space.all_candidates(complexity)):
                return listed
        return None
