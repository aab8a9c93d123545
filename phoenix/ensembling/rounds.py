"""Keeps the strategy that proposes towers. Each adaptive round gets a fresh one, with its own history."""

import dataclasses
import itertools
from collections.abc import Callable, Iterable, Sequence

from phoenix.core.candidate import Candidate
from phoenix.space.search_space import SearchSpace
from phoenix.strategies.registry import StrategyOptions, create_strategy
from phoenix.strategies.strategy import Observation, Strategy, TrialResult
from phoenix.system.collector import collector_paused

_USUAL_PARENTS = 6  # The default strategy derives proposals from this many of the best trials.

WhyRejected = Callable[[Candidate], str | None]


@dataclasses.dataclass(eq=False)
class Rounds:
    """Asks and tells the current round's strategy.

    A round is named by its `start`, the last id before it. Round 0 is the search for towers that stand alone.
    """

    options: StrategyOptions | None  # A replay has no strategy.
    space: SearchSpace
    suggestions: Sequence[Candidate]
    maximize: bool
    seed: int
    seconds_left: Callable[[], float]

    def __post_init__(self) -> None:
        self.next_id, self._start = 1, 0
        self._searched: dict[int, Candidate] = {}
        self._results: list[TrialResult] = []
        self._strategy: Strategy | None = None

    def reserve(self, trial_id: int, searched: Candidate | None) -> None:
        """Notes a trial that has started. `searched` is its candidate, if a strategy should know of it."""
        self.next_id = trial_id + 1
        if searched:
            self._searched[trial_id] = searched

    def tell(self, result: TrialResult) -> None:
        self._results.append(result)
        if self._strategy and self._belongs(result.trial_id, self._start):
            self._strategy.tell(result)

    def ask(self, start: int = 0, base: int = 0, why_over: WhyRejected = lambda _: None) -> Candidate | None:
        """Proposes a tower. `base` is the trial whose towers the round builds on."""
        strategy = self._current(start, base, why_over)
        return next(iter(strategy.ask(1)), None) if strategy else None

    def ask_variants(self, like: Candidate, count: int) -> list[Candidate]:
        strategy = self._current(0, 0, lambda _: None)
        return strategy.ask_variants(like, count) if strategy else []

    def _current(self, start: int, base: int, why_over: WhyRejected) -> Strategy | None:
        """Returns the strategy of the round that begins after `start`."""
        if self.options and (not self._strategy or start != self._start):
            self._strategy, self._start = self._rebuilt(self.options, start, base, why_over), start
        if self._strategy:
            self._strategy.seconds_left = self.seconds_left()
        return self._strategy

    def repaired(self, tower: Candidate) -> Candidate | None:
        """Adds what a suggested tower may lack, such as pooling. Returns None if it is then rejected."""
        repaired = self.space.candidate(tower.architecture, tower.hparams, tower.parents)
        if repaired.architecture == tower.architecture:
            return tower
        return None if self.space.why_rejected(repaired) else repaired

    def is_plain_tower(self, trial_id: int) -> bool:
        """Returns whether a trial is a searched tower, and neither an ensemble nor a student."""
        return trial_id in self._searched and self._searched[trial_id].kind == "tower"

    def likely_parents(self, ranking: Iterable[Observation], start: int) -> list[Observation]:
        """Returns the trials from which the strategies are likely to derive their next proposals."""
        beam = max(self.options.values["beam_size"], _USUAL_PARENTS) if self.options else 0
        by_round = ((seen for seen in ranking if self._belongs(seen.trial_id, n)) for n in {0, start})
        return [seen for own in by_round for seen in itertools.islice(own, beam)]

    def _belongs(self, trial_id: int, start: int) -> bool:
        """Returns whether the strategy of the round that begins after `start` learns from this trial."""
        if trial_id not in self._searched:
            return False
        return trial_id > start if start else self._searched[trial_id].kind != "ensemble"

    @collector_paused()
    def _rebuilt(self, options: StrategyOptions, start: int, base: int, why_over: WhyRejected) -> Strategy:
        """Creates a round's strategy, and tells it of the round's trials so far."""
        before = (result for result in self._results if result.trial_id <= start) if start else ()
        earlier = sum(result.objective is not None for result in before)
        space = dataclasses.replace(
            self.space,
            completed_earlier=earlier,
            why_rejected=lambda tower: self.space.why_rejected(tower) or why_over(tower),
        )
        strategy = create_strategy(options, space, maximize=self.maximize, seed=self.seed + (start << 32))
        for candidate in () if start else self.suggestions:
            strategy.reserve(candidate)
        results = [result for result in self._results if self._belongs(result.trial_id, start)]
        told = {result.trial_id for result in results}
        for trial_id, candidate in self._searched.items():
            # A round that found nothing better leaves the next with the same base.
            if trial_id not in told and (
                self._belongs(trial_id, start) or candidate.config.members == (base,)
            ):
                strategy.reserve(candidate)
        for result in results:
            strategy.tell(result)
        return strategy
