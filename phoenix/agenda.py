"""Which trial a free worker gets next."""

import numpy as np

from phoenix.runs.recorder import Recorder
from phoenix.runs.trials import Trial
from phoenix.search.factory import create_strategy
from phoenix.search.pacing import Pacing
from phoenix.search.strategy import Result
from phoenix.search.suggestions import complete_suggestions
from phoenix.space.candidate import Candidate
from phoenix.spec.settings import Settings


class Agenda:
    """Interrupted trials, then the user's suggestions, then the strategy's, then trials that gave way."""

    def __init__(self, settings: Settings, recorder: Recorder, pacing: Pacing) -> None:
        self._settings, self._recorder, self._pacing = settings, recorder, pacing
        history = recorder.history
        self._suggestions = complete_suggestions(settings.suggestions, settings.space, settings.seed)
        self._strategy = settings.strategy and create_strategy(
            settings.strategy, settings.space, maximize=settings.objective.maximize, seed=settings.seed
        )
        self.interrupted = [trial.id for trial in history.trials.values() if trial.state == "interrupted"]
        self.gave_way: list[int] = []
        if self._strategy:
            for candidate in [*self._suggestions, *(trial.candidate for trial in history.trials.values())]:
                self._strategy.reserve(candidate)
        for trial_id in history.finish_order:
            self.tell(history.trials[trial_id])

    def tell(self, trial: Trial) -> None:
        """Of a finished trial."""
        if self._strategy:
            self._strategy.tell(Result(trial.id, trial.candidate, trial.objective))
        if trial.state == "completed":
            self._pacing.completed(trial.steps, trial.seconds)

    def start_next(self, threads: int) -> Trial | None:
        """Records the trial as running. None when there is nothing left to try."""
        if self.interrupted:
            return self._restart(self.interrupted.pop(0), threads)
        if not (self.gave_way and self._pacing.found_nothing_quicker) and (
            candidate := self._new_candidate()
        ):
            return self._recorder.start(candidate, self._next_seed(), threads)
        if self.gave_way:
            self.gave_way.remove(trial_id := self._pacing.quickest(self.gave_way))
            return self._restart(trial_id, threads)
        return None

    def _new_candidate(self) -> Candidate | None:
        started = len(self._recorder.history.trials)
        if started < len(self._suggestions):
            return self._suggestions[started]
        return next(iter(self._strategy.ask(1)), None) if self._strategy else None

    def _next_seed(self) -> int:
        if self._settings.trial_seed is not None:
            return self._settings.trial_seed
        trial_id = len(self._recorder.history.trials) + 1
        return int(np.random.SeedSequence([self._settings.seed, trial_id]).generate_state(1)[0])

    def _restart(self, trial_id: int, threads: int) -> Trial:
        self._recorder.change(trial_id, state="running", reason=None, threads=threads)
        return self._recorder.history.trials[trial_id]
