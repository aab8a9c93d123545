"""The one writer of a run folder. A file is on disk before the record that names it, and goes after."""

import contextlib
import dataclasses
from collections.abc import Callable
from typing import Any

from phoenix.arrays import NamedArrays
from phoenix.metrics import Scores
from phoenix.runs.folder import JOURNAL, LOGITS, SPEC, Run, orphan_record, replay_file
from phoenix.runs.journal import JournalWriter, Record
from phoenix.runs.storage import DamagedFile, read_arrays, write_arrays, write_text
from phoenix.runs.trials import Trial, candidate_fields
from phoenix.space.candidate import Candidate
from phoenix.spec.files import spec_text
from phoenix.spec.replay import replay_spec
from phoenix.training.jobs import Outcome


def close_orphans(run: Run) -> None:
    """Called on taking the lock, since readers believe a locked run's journal."""
    history = run.history
    with contextlib.closing(JournalWriter(run.path / JOURNAL)) as journal:
        for trial in history.running():
            journal.append(orphan_record(trial, history))


class Recorder:
    """The caller holds the run's lock. `elapsed` tells the run's time so far."""

    def __init__(self, run: Run, elapsed: Callable[[], float]) -> None:
        self.run = run
        self.history = run.history
        self._elapsed = elapsed
        self._journal = JournalWriter(run.path / JOURNAL)
        for name in ("weights", "replays"):
            (run.path / name).mkdir(exist_ok=True)
        write_text(run.path / SPEC, spec_text(run.spec, run.path))
        self._prune()

    def close(self) -> None:
        self._journal.close()

    def start(self, candidate: Candidate, seed: int, threads: int) -> Trial:
        trial = Trial(len(self.history.trials) + 1, candidate, seed, threads)
        self._write_replay(trial)
        self._append(
            {
                "event": "started",
                "id": trial.id,
                **candidate_fields(candidate),
                "seed": seed,
                "threads": threads,
            }
        )
        return trial

    def finish(self, outcome: Outcome, metrics: Scores) -> Trial:
        """An interrupted trial that brings no weights keeps those of its earlier attempt."""
        before = self.history.trials[outcome.trial_id]
        seconds = {
            name: round(before.seconds.get(name, 0) + spent, 4) for name, spent in outcome.seconds.items()
        }
        fields: dict[str, Any] = {"state": outcome.state, "reason": outcome.reason, "seconds": seconds}
        if outcome.weights is not None or outcome.state == "failed":
            fields |= {
                "objective": metrics.get(self.run.objective.name),
                "metrics": metrics,
                "test_metrics": None,
                "parameters": outcome.parameters,
                "steps": outcome.steps,
                **self._write_arrays(outcome),
            }
            self._write_replay(dataclasses.replace(before, **fields))
        self.change(before.id, **fields)
        self._prune()
        return self.history.trials[before.id]

    def change(self, trial_id: int, **fields: Any) -> None:
        self._append({"event": "changed", "id": trial_id, "fields": fields})

    def mark_time(self, at_least: float = 0) -> None:
        self._append({"event": "clock"}, at_least)

    def checkpoint(self, trial: Trial) -> NamedArrays | None:
        try:
            return read_arrays(self.run.array_file(trial.checkpoint)) if trial.checkpoint else None
        except DamagedFile:
            return None  # the same seed leads to the same place, only later

    def _append(self, record: Record, at_least: float = 0) -> None:
        record["elapsed"] = round(max(self._elapsed(), at_least), 3)
        self._journal.append(record)
        self.history.apply(record)

    def _write_arrays(self, outcome: Outcome) -> dict[str, str | None]:
        files: dict[str, str | None] = {"weights": None, "checkpoint": None}
        if outcome.weights is None or outcome.logits is None:
            return files
        # A new name for each attempt, so that the last attempt's files last until this one is recorded.
        stem = f"weights/{outcome.trial_id}-step{outcome.steps}"
        contents = {"weights": outcome.weights | {LOGITS: outcome.logits}, "checkpoint": outcome.checkpoint}
        for role, arrays in contents.items():
            if arrays:
                name = files[role] = f"{stem}-{role}.npz"
                write_arrays(self.run.path / name, arrays)
        return files

    def _write_replay(self, trial: Trial) -> None:
        path = replay_file(self.run.path, trial.id)
        write_text(path, spec_text(replay_spec(self.run.spec, trial), path.parent))

    def _prune(self) -> None:
        # An unfinished trial may yet fail, so it does not take a finished one's place.
        finished = [trial for trial in self.history.ranked(self.run.objective) if trial.state == "completed"]
        for trial in finished[self.run.spec.resources.keep_best :]:
            if trial.weights:
                self.change(trial.id, weights=None)
        while self.history.released:
            self.run.array_file(self.history.released.pop()).unlink(missing_ok=True)
