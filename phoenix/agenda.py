"""Which trial a free worker gets next."""

from collections.abc import Collection, Sequence

import numpy as np

from phoenix.runs.recorder import Recorder
from phoenix.runs.trials import FINISHED, Trial
from phoenix.search.pacing import Pacing
from phoenix.search.rounds import Rounds
from phoenix.search.schedule import Schedule
from phoenix.search.strategy import Result
from phoenix.space.candidate import Candidate
from phoenix.spec.settings import Settings


class Agenda:
    """Interrupted trials, then the schedule's or the replay's, then trials that gave way."""

    def __init__(self, settings: Settings, recorder: Recorder, pacing: Pacing, *, has_stem: bool) -> None:
        self._settings, self._recorder, self._pacing = settings, recorder, pacing
        self._history = history = recorder.history
        maximize, given = settings.objective.maximize, settings.suggestions
        self._schedule = Schedule(
            settings.schedule,
            given,
            Rounds(settings.strategy, settings.space, given, maximize=maximize, seed=settings.seed),
            lambda trial_id: history.trials[trial_id].weights is not None,
            self._why_over,
            has_stem=has_stem,
        )
        self.interrupted = [trial.id for trial in history.trials.values() if trial.state == "interrupted"]
        self.gave_way: list[int] = []
        self._unfinished = set(self.interrupted)
        for trial in history.trials.values():
            self._schedule.reserve(trial.id, trial.candidate)
        for trial_id in history.finish_order:
            self.tell(history.trials[trial_id])

    def tell(self, trial: Trial) -> None:
        """Of a finished trial."""
        self._unfinished.discard(trial.id)
        seconds = sum(trial.seconds.values()) if trial.state == "completed" else None
        self._schedule.tell(
            Result(trial.id, trial.candidate, trial.objective, seconds, trial.state == "stopped")
        )
        if trial.state == "completed" and trial.steps:
            self._pacing.completed(trial.steps, trial.seconds)

    def needed(self) -> set[int]:
        """The trials whose weights must stay, for the sake of others."""
        waiting = [self._history.trials[trial_id].candidate for trial_id in self._unfinished]
        if self._settings.is_replay:
            waiting += self._settings.suggestions[len(self._history.trials) :]
            later = {len(self._settings.suggestions)}  # which is what is replayed
        else:
            later = self._schedule.needed()
        return later | {source for candidate in waiting for source in candidate.recipe.sources}

    def start_next(self, threads: int, running: Collection[int]) -> Trial | None:
        """Records the trial as running. None when it must wait for a running one, or nothing is left."""
        if self.interrupted:
            return self._restart(self.interrupted.pop(0), threads)
        if not (self.gave_way and self._pacing.found_nothing_quicker) and (
            candidate := self._next_entry() if self._settings.is_replay else self._schedule.propose(running)
        ):
            trial = self._recorder.start(candidate, self._next_seed(), threads)
            self._schedule.reserve(trial.id, candidate)
            self._unfinished.add(trial.id)
            return trial
        if self.gave_way:
            self.gave_way.remove(trial_id := self._pacing.quickest(self.gave_way))
            return self._restart(trial_id, threads)
        return None

    def _why_over(self, members: Sequence[int], *towers: Candidate) -> str | None:
        imported = [part.candidate for member in members for part in self._history.trials[member].parts]
        return self._settings.limits.why_over([*imported, *towers]) if self._settings.limits else None

    def _next_entry(self) -> Candidate | None:
        trials = self._history.trials
        entry = next(iter(self._settings.suggestions[len(trials) :]), None)
        return (
            entry
            if entry and all(trials[source].state in FINISHED for source in entry.recipe.sources)
            else None
        )

    def _next_seed(self) -> int:
        trial_id = len(self._history.trials) + 1
        if (given := self._settings.trial_seeds.get(trial_id)) is not None:
            return given
        return int(np.random.SeedSequence([self._settings.seed, trial_id]).generate_state(1)[0])

    def _restart(self, trial_id: int, threads: int) -> Trial:
        self._recorder.change(trial_id, state="running", reason=None, threads=threads)
        return self._history.trials[trial_id]
