"""Decides which trial an idle worker, or a free place in a masked stack, gets next."""

import math
from collections.abc import Callable, Collection, Sequence

import numpy as np

from phoenix.core.candidate import Candidate, program_of
from phoenix.core.trial import FINISHED, Trial
from phoenix.core.wiring import tuned_blocks
from phoenix.ensembling.rounds import Rounds
from phoenix.ensembling.schedule import Schedule
from phoenix.planning.cost import RECENT_TRIALS, RecentCosts, TrialCost
from phoenix.planning.fine_tuning import FineTuning
from phoenix.planning.pacing import Pacing
from phoenix.planning.plan import SearchPlan
from phoenix.planning.trial_sizes import TrialSizes
from phoenix.planning.variants import VariantBudget
from phoenix.runs.recorder import Recorder
from phoenix.strategies.strategy import TrialResult
from phoenix.study.postponing import Postponer
from phoenix.system.clock import Clock

_HEADS_WORTH_VARYING = 3


class TrialQueue:
    """Gives out interrupted trials first, then new ones, then those that were postponed."""

    def __init__(
        self,
        plan: SearchPlan,
        recorder: Recorder,
        clock: Clock,
        sizes: TrialSizes | None,
        pacing: Pacing | None,
        seconds_for_trials: Callable[[], float],
    ) -> None:
        self._pacing, self._seconds_for_trials = pacing, seconds_for_trials
        config = plan.config
        self._clock, self._sizes, self._fine_tuning = clock, sizes, plan.fine_tuning
        self._plan, self._config, self._recorder = plan, config, recorder
        self.recent_costs = RecentCosts()
        self.postponer = Postponer(config.training, self.recent_costs)
        self._history = history = recorder.history
        maximize, given = config.objective.maximize, config.given
        self._schedule = Schedule(
            config.schedule,
            given,
            Rounds(
                config.strategy,
                config.space,
                given,
                maximize=maximize,
                seed=config.seed,
                seconds_left=clock.left,
            ),
            lambda trial_id: history.trials[trial_id].weights is not None,
            self._why_over,
            has_stem=plan.schema.has_word_embeddings,
        )
        self.interrupted = [trial.id for trial in history.trials.values() if trial.state == "interrupted"]
        self.postponed: list[int] = []
        self._held: Candidate | None = None  # It was proposed for a free place, but needs a worker to itself.
        # A trial's own time limit is not to be spent on its neighbours.
        self._stack = 1 if config.budget.trial_seconds else max(config.training.trials_per_stack, 1)
        self._unfinished = set(self.interrupted)
        folds = recorder.run.settings.training.folds
        self._variants = VariantBudget(
            config.training, folds, plan.needs_own_program, is_timed=bool(config.budget.seconds)
        )
        self._restore()

    def _restore(self) -> None:
        """Rebuilds the state that a resumed run had. It takes little time for each of the earlier trials."""
        trials = self._history.trials
        finished = [trials[trial_id] for trial_id in self._history.finish_order]
        earlier, last = finished[:-1], finished[-1:]
        for trial in trials.values():
            self._schedule.reserve(trial.id, trial.candidate)
        self._schedule.rounds.next_id = self._history.next_id  # A refit may have taken the last id.
        for trial in earlier:
            self._schedule.tell(_result_of(trial))
        self._variants.restore(earlier)
        for trial in [trial for trial in earlier if _shows_a_cost(trial)][-RECENT_TRIALS:]:
            self._note_cost(trial)
        for trial in [*(trial for trial in trials.values() if trial.state not in FINISHED), *last]:
            self._variants.on_started(trial.candidate)
        for trial in last:  # Its tower may deserve variants next.
            self.tell(trial)

    def tell(self, trial: Trial) -> None:
        """Tells the strategy and the cost model the result of a finished trial."""
        self._unfinished.discard(trial.id)
        self._schedule.tell(_result_of(trial))
        self._variants.on_finished(trial)
        if _shows_a_cost(trial):
            self._note_cost(trial)

    def _note_cost(self, trial: Trial) -> None:
        self.recent_costs.add(TrialCost.measured(trial.seconds, trial.steps), trial.steps)
        if self._pacing and trial.candidate.has_own_tower:
            self._pacing.tell(trial)

    def needed(self) -> set[int]:
        """Returns the trials whose weights must stay, because others are built from them."""
        waiting = [self._history.trials[trial_id].candidate for trial_id in self._unfinished]
        waiting += [refit.candidate for refit in self._history.refits.values() if refit.state not in FINISHED]
        waiting += [self._held] if self._held else []
        if self._config.is_replay:
            waiting += self._config.given[len(self._history.trials) :]
            later = {len(self._config.given)}  # The last trial is the one that is replayed.
        else:
            later = self._schedule.needed() | self._history.first_ids(self._config.closing.always_pooled)
        return later | {source for candidate in waiting for source in candidate.config.sources}

    def start_next(self, threads: int, running: Collection[int], most: float) -> list[Trial]:
        """Records one worker's next trials as running, and returns them. There are none if it must wait."""
        if self.interrupted:
            return [self._restart(self.interrupted.pop(0), threads)]
        trials, tuning = list[Trial](), self._fine_tuning
        if self._config.is_replay:
            trials = [self._start(candidate, threads)] if (candidate := self._next_replayed()) else []
        elif self._wants_new_trials:
            if tuning and self._is_fine_tuning_due(tuning, most):
                if tuned := self._fine_tuned(tuning, threads):
                    return [self._start(tuned, threads)]
                if most == 1 and running and tuning.asked:  # The last trial waits for a head to start from.
                    return []
            room = max(most - 1, 1) if tuning and tuning.asked else most  # No stack takes the last trial.
            trials = self._start_searched(threads, running, int(min(self._stack, room)))
            is_used_up = not (trials or running or self.postponed)
            if is_used_up and tuning and tuning.asked != 0 and (tuned := self._fine_tuned(tuning, threads)):
                return [self._start(tuned, threads)]
        return [self._resume_quickest(self.postponed, threads)] if self.postponed and not trials else trials

    def start_beside_others(self, threads: int, running: Collection[int]) -> list[Trial]:
        """Does the same for a free place. If the next trial cannot share a worker, all others wait for it."""
        if self.interrupted:
            can_share = self.places(self._history.trials[self.interrupted[0]]) > 1
            return [self._restart(self.interrupted.pop(0), threads)] if can_share else []
        new = self._next_replayed() if self._config.is_replay else None
        if not self._config.is_replay and self._wants_new_trials:
            new = self._held = self._proposal(running)
        if new:
            return [] if self._plan.needs_own_program(new) else [self._start(new, threads)]
        sharing = [one for one in self.postponed if self.places(self._history.trials[one]) > 1]
        return [self._resume_quickest(sharing, threads)] if sharing else []

    def places(self, trial: Trial) -> int:
        """Returns how many trials may come and go on this one's worker. One that lost a worker goes alone."""
        plan, candidate = self._plan, trial.candidate
        may_share = plan.hardware.has_gpu and not (trial.lost_workers or plan.needs_own_program(candidate))
        is_masked = may_share and not plan.needs_own_program(candidate, self._recorder.checkpoint(trial))
        return self._stack if is_masked else 1

    @property
    def _wants_new_trials(self) -> bool:
        return not (self.postponed and self.postponer.found_nothing_quicker)

    def _proposal(self, running: Collection[int]) -> Candidate | None:
        return self._held or self._schedule.propose(running)

    def start_finalist(self, candidate: Candidate, threads: int) -> Trial:
        """Records a trial as running that no strategy has proposed."""
        return self._start(candidate, threads)

    def _start_searched(self, threads: int, running: Collection[int], most: int) -> list[Trial]:
        def start_variants(like: Candidate, count: int) -> list[Trial]:
            variants = self._schedule.variants(like, min(count, self._variants.remaining(like)))
            return [self._start(variant, threads) for variant in variants]

        if self._sizes:  # Heads differ so much by their inputs that only the best are worth varying.
            best = self._history.ranked_with_weights(self._config.objective)[:_HEADS_WORTH_VARYING]
            programs = {program_of(trial.candidate) for trial in best}
            self._variants.idle = [like for like in self._variants.idle if program_of(like) in programs]
        if (
            self._variants.idle
            and not self._held
            and (trials := start_variants(self._variants.idle.pop(), most))
        ):
            return trials
        new = self._proposal(running)
        is_slow = new and self._sizes and self._sizes.is_slow(new)
        return [self._start(new, threads), *start_variants(new, 0 if is_slow else most - 1)] if new else []

    def _is_fine_tuning_due(self, tuning: FineTuning, trials_left: float) -> bool:
        share_of_time = self._clock.elapsed() / (self._clock.limit or math.inf)
        return tuning.is_due(share_of_time, trials_left, len(self._history.trials) >= len(self._config.given))

    def _fine_tuned(self, tuning: FineTuning, threads: int) -> Candidate | None:
        """Returns the best head with its encoders unfrozen, if that is worth a trial."""
        ranked = (
            one
            for one in self._history.ranked_with_weights(self._config.objective)
            if one.state == "completed"
        )
        tried = {tuned_blocks(trial.candidate) for trial in self._history.trials.values()} - {0}
        return tuning.propose(ranked, tried, self._clock.left(), threads)

    def _start(self, candidate: Candidate, threads: int) -> Trial:
        # A replay has recorded the sizes of all its trials, except that of a new student.
        is_open = not (
            self._config.is_replay and (candidate.kind != "distilled" or candidate.config.batch_size)
        )
        candidate = (
            self._sizes.sized(candidate) if self._sizes and is_open and candidate.has_own_tower else candidate
        )
        if self._pacing and candidate.has_own_tower:
            best = next(iter(self._history.ranked_with_weights(self._config.objective)), None)
            seconds = self._seconds_for_trials() - self.recent_costs.startup_seconds
            candidate = self._pacing.sized(candidate, best, seconds)
        trial, self._held = self._recorder.start(candidate, self._next_seed(), threads), None
        measure = self._config.measure if candidate.kind != "ensemble" else None
        if estimates := measure(candidate).on_a_device if measure else {}:
            self._recorder.change(trial.id, **estimates)
        self._schedule.reserve(trial.id, candidate)
        self._variants.on_started(candidate)
        self._unfinished.add(trial.id)
        return trial

    def _why_over(self, members: Sequence[int], *towers: Candidate) -> str | None:
        imported = [part.candidate for member in members for part in self._history.trials[member].towers]
        return self._config.limits.why_over([*imported, *towers]) if self._config.limits else None

    def _next_replayed(self) -> Candidate | None:
        trials = self._history.trials
        candidate = next(iter(self._config.given[len(trials) :]), None)
        is_ready = candidate and all(trials[source].state in FINISHED for source in candidate.config.sources)
        return candidate if is_ready else None

    def _next_seed(self) -> int:
        trial_id = len(self._history.trials) + 1
        if (given := self._config.trial_seeds.get(trial_id)) is not None:
            return given
        return int(np.random.SeedSequence([self._config.seed, trial_id]).generate_state(1)[0])

    def _resume_quickest(self, postponed: list[int], threads: int) -> Trial:
        self.postponed.remove(trial_id := self.postponer.quickest(postponed))
        return self._restart(trial_id, threads)

    def _restart(self, trial_id: int, threads: int) -> Trial:
        self._recorder.change(trial_id, state="running", reason=None, threads=threads)
        return self._history.trials[trial_id]


def _result_of(trial: Trial) -> TrialResult:
    seconds = sum(trial.seconds.values()) if trial.state == "completed" else None
    return TrialResult(
        trial.id, trial.candidate, trial.objective, seconds, trial.state == "stopped", trial.costs
    )


def _shows_a_cost(trial: Trial) -> bool:
    return trial.state == "completed" and trial.steps > 0
