"""Proposes each trial by its role: a tower from the strategy, an ensemble or a student."""

import bisect
import itertools
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from phoenix.core.architecture import Architecture
from phoenix.core.candidate import Candidate, TrialConfig, TrialKind, program_of
from phoenix.ensembling import transfer
from phoenix.ensembling.options import ScheduleOptions
from phoenix.ensembling.roles import Role, role_of, round_start
from phoenix.ensembling.rounds import Rounds
from phoenix.strategies.strategy import MAX_REPEATS, Observation, TrialResult

_TOWERS_IN_A_TEACHER = 3  # This many towers teach while no ensemble is complete.
_MOST_GROUPS = 5000  # At most this many groups of towers are considered for one ensemble.


class _Wait(Exception):
    """The next proposal depends on a trial that is still running."""


@dataclass(eq=False)
class Schedule:
    """Stands between the study and the strategy, and adds ensembles, students and warm starts.

    Its state follows from the proposals and the results, so the journal can rebuild it.
    """

    options: ScheduleOptions
    suggestions: Sequence[Candidate]
    rounds: Rounds
    has_weights: Callable[[int], bool]
    why_over: Callable[..., str | None]  # It checks the limits, given the members' ids and any new tower.
    has_stem: bool  # whether the inputs have weights of their own, such as word embeddings

    def __post_init__(self) -> None:
        self._ranking: list[Observation] = []  # the completed trials that still have weights, best first
        self._first_completed: int | None = None
        self._tried: set[tuple[object, ...]] = (
            set()
        )  # No strategy keeps ensembles or students from repeating.
        self._running: Collection[int] = ()
        self._started = 0  # This falls behind the ids once a refit has taken one.

    def reserve(self, trial_id: int, candidate: Candidate) -> None:
        """Notes a trial that has started. It is called for every trial, in order."""
        if candidate.kind != "tower":
            self._tried.add(_identity(candidate))
        self._started += 1
        is_copy = candidate.kind == "distilled" and self.options.ensemble.kind == "intermixed"
        is_searched = candidate.has_own_tower and not (is_copy or candidate.config.promoted_from)
        self.rounds.reserve(trial_id, candidate if is_searched else None)

    def tell(self, result: TrialResult) -> None:
        self.rounds.tell(result)
        if result.objective is not None and not result.stopped:
            loss = -result.objective if self.rounds.maximize else result.objective
            if self.has_weights(result.trial_id):
                seen = Observation(result.trial_id, result.candidate, loss)
                bisect.insort(self._ranking, seen, key=lambda seen: (seen.loss, seen.trial_id))
            self._first_completed = self._first_completed or result.trial_id

    def propose(self, running: Collection[int]) -> Candidate | None:
        """Returns the next id's candidate, or None if it must wait or nothing is left to try."""
        self._running, trial_id = running, self.rounds.next_id
        try:
            if self.options.shares_input and not self._first_completed:
                self._wait_for(lambda other: True)
            if self._started < len(self.suggestions):
                return self._warm_started(self.suggestions[self._started])
            role, start = role_of(trial_id, self.options), round_start(trial_id, self.options)
            self._wait_for(lambda other: other <= start)
            match role:
                case Role.ENSEMBLE:
                    candidate = self._ensemble_of_best(trial_id)
                case Role.STUDENT:
                    candidate = self._student(trial_id, start)
                case Role.ADAPTIVE_ENSEMBLE if base := self._best(1, up_to=start) if start else None:
                    candidate = self._adaptive_ensemble(base[0].trial_id, start)
                case _:
                    candidate = None
        except _Wait:
            return None
        # If there is no new ensemble or student to try, the strategy proposes another tower.
        return candidate or ((tower := self.rounds.ask()) and self._warm_started(tower))

    def variants(self, like: Candidate, count: int) -> list[Candidate]:
        """Returns towers for the next ids, as far as they can share the compiled program of `like`."""
        first, options = self.rounds.next_id, self.options
        if like.kind != "tower" or options.shares_input:
            return []
        if given := self.suggestions[self._started : self._started + count]:
            alike = itertools.takewhile(lambda one: program_of(one) == program_of(like), given)
            return list(map(self._warm_started, alike))
        count = next((n for n in range(count) if role_of(first + n, options) is not Role.TOWER), count)
        return list(map(self._warm_started, self.rounds.ask_variants(like, count))) if count else []

    def needed(self) -> set[int]:
        """Returns the ids of the trials whose weights later ones may ask for."""
        options, ensemble = self.options, self.options.ensemble
        start = round_start(self.rounds.next_id, options)
        wanted = transfer.donor_pool(options.transfer, self._usable())
        wanted += self._best(ensemble.shortlist, "tower")
        for up_to in {start or None, None}:
            wanted += self._best(ensemble.has_rounds, up_to=up_to)
            wanted += self._teachers(up_to) if options.distillation else []
        if options.transfer.kind == "snapshot":
            wanted += self.rounds.likely_parents(self._usable(), start)
        owner = [self._first_completed] if options.shares_input and self._first_completed else []
        return {*owner, *(seen.trial_id for seen in wanted)}

    def _ensemble_of_best(self, trial_id: int) -> Candidate | None:
        """Returns an untried ensemble of some of the best towers."""
        ensemble = self.options.ensemble
        shortlist = self._best(ensemble.shortlist, "tower")
        if len(shortlist) < min(ensemble.width, ensemble.shortlist):
            self._wait_for(self.rounds.is_plain_tower)
        if (width := min(ensemble.width, len(shortlist))) < 2:
            return None
        rng = np.random.default_rng([self.rounds.seed, trial_id])
        drawn = (sorted(rng.choice(len(shortlist), width, replace=False)) for _ in range(MAX_REPEATS))

        def of(ranks: Sequence[int]) -> Candidate:
            members = tuple(sorted(shortlist[rank].trial_id for rank in ranks))
            hparams = {} if ensemble.frozen else shortlist[ranks[0]].candidate.hparams
            return Candidate(Architecture(), hparams, members, "ensemble", TrialConfig(members))

        listed = itertools.combinations(range(len(shortlist)), width)
        groups = map(of, itertools.islice(itertools.chain(drawn, listed), _MOST_GROUPS))
        return self._first_untried(group for group in groups if not self.why_over(group.parents))

    def _adaptive_ensemble(self, base: int, start: int) -> Candidate | None:
        """Returns an ensemble of the trial `base` and a new tower from this round's strategy."""
        if (tower := self.rounds.ask(start, base, lambda tower: self.why_over([base], tower))) is None:
            return None
        config = replace(self._warm_started(tower).config, members=(base,))
        if self.options.shares_input:  # The ensemble's embeddings go on training unless they are frozen.
            config = replace(config, input_from=base if self.options.ensemble.frozen else None)
        return replace(tower, parents=(base,), kind="ensemble", config=config)

    def _student(self, trial_id: int, start: int) -> Candidate | None:
        """Returns a tower that learns from the best ensemble, or else from the best towers."""
        assert self.options.distillation
        distillation, found = self.options.distillation.distillation(trial_id), self._teachers(start or None)
        if not found or (len(found) == 1 and found[0].candidate.kind != "ensemble"):
            self._wait_for(lambda other: other <= (start or trial_id))
        if not (teachers := tuple(sorted(seen.trial_id for seen in found))):
            return None

        def taught(tower: Candidate, *origin: int) -> Candidate:
            config = replace(tower.config, teachers=teachers, distillation=distillation, train_steps=None)
            if origin:
                config = replace(config, donors=origin, donor_weights=(1.0,))
            parents = tuple(dict.fromkeys((*teachers, *origin)))
            return replace(tower, parents=parents, kind="distilled", config=config)

        if self.options.ensemble.kind != "intermixed":
            return (tower := self.rounds.ask()) and taught(self._warm_started(tower))
        best = self._best(self.options.ensemble.shortlist, "tower")
        copies = ((self.rounds.repaired(seen.candidate), seen.trial_id) for seen in best)
        return self._first_untried(taught(self._warm_started(one), origin) for one, origin in copies if one)

    def _teachers(self, up_to: int | None) -> list[Observation]:
        return self._best(1, "ensemble", up_to) or self._best(_TOWERS_IN_A_TEACHER, "tower", up_to)

    def _warm_started(self, tower: Candidate) -> Candidate:
        """Returns the tower with the trials whose weights it starts from."""
        options, usable = self.options.transfer, self._usable()
        if options.kind == "snapshot":
            pool = [seen for seen in usable if seen.trial_id in tower.parents[:1]]
        else:
            pool = transfer.donor_pool(options, usable)
        input_from = self._first_completed if self.options.shares_input else None
        donors = transfer.choose_donors(options, pool, tower, self.has_stem and not input_from)
        config = TrialConfig(input_from=input_from, train_steps=tower.config.train_steps)
        return replace(tower, config=replace(config, donors=tuple(donors), donor_weights=(*donors.values(),)))

    def _best(self, count: int, kind: TrialKind | None = None, up_to: int | None = None) -> list[Observation]:
        """Returns the best trials that have weights. They may be limited to one kind, or up to an id."""
        of_kind = (seen for seen in self._usable() if kind in (None, seen.candidate.kind))
        return list(
            itertools.islice((seen for seen in of_kind if not up_to or seen.trial_id <= up_to), count)
        )

    def _usable(self) -> list[Observation]:
        self._ranking = [seen for seen in self._ranking if self.has_weights(seen.trial_id)]
        return self._ranking

    def _first_untried(self, candidates: Iterator[Candidate]) -> Candidate | None:
        untried = next((one for one in candidates if _identity(one) not in self._tried), None)
        if untried is None:  # Too few towers have finished to make anything new.
            self._wait_for(self.rounds.is_plain_tower)
        return untried

    def _wait_for(self, matters: Callable[[int], bool]) -> None:
        """Raises _Wait if any running trial matters to the next proposal."""
        if any(map(matters, self._running)):
            raise _Wait


def _identity(candidate: Candidate) -> tuple[object, ...]:
    """Returns a value that is equal for ensembles, or students, that would train alike."""
    config = candidate.config
    return candidate.architecture and candidate.key, config.members, config.teachers, config.distillation
