"""Holds the one writer of a run folder. A file is on disk for as long as any record needs it."""

import contextlib
import dataclasses
import re
from collections.abc import Callable, Collection, Sequence
from typing import Any

from phoenix.core.arrays import NamedArrays
from phoenix.core.candidate import Candidate
from phoenix.core.codecs import Record
from phoenix.core.decision import Decisions
from phoenix.core.metrics import Scores
from phoenix.core.pareto import pareto_front
from phoenix.core.trial import CLOSING, FINISHED, TrainedTower, Trial, encoders_cost
from phoenix.runs.codecs import encode_changes, encode_start
from phoenix.runs.creation import write_manifest
from phoenix.runs.folder import FORMAT_VERSION, JOURNAL, LOGITS, SPEC, Run, replay_file, stale_record
from phoenix.runs.journal import JournalWriter
from phoenix.runs.lock import RunLock
from phoenix.runs.replay import replay_settings
from phoenix.runs.storage import WEIGHTS, DamagedFile, read_arrays, write_arrays
from phoenix.spec.files import spec_text
from phoenix.spec.settings import Settings
from phoenix.system.files import PARTIAL_SUFFIX, write_text
from phoenix.training.jobs import Checkpoint, Outcome

# This also matches what a kill left half written, or unrecorded.
_OWN_ARRAYS = re.compile(rf"(from-)*\d+-(step|closing)\d+-(weights|checkpoint)\.npz({PARTIAL_SUFFIX})?")


def interrupt_stale_trials(run: Run) -> Run:
    """Records that a killed search's trials have ended, so that readers do not list them as running."""
    if stale := run.history.running():
        with contextlib.closing(JournalWriter(run.path / JOURNAL)) as journal:
            for trial in stale:
                journal.append(record := stale_record(trial, run.history))
                run.history.apply(record)
    return run


class Recorder:
    """Writes a run's trials to its journal, and their weights to its files."""

    def __init__(self, run: Run, settings: Settings, lock: RunLock, elapsed: Callable[[], float]) -> None:
        """`settings` replace the run's own, and `elapsed` tells the run's time so far."""
        lock.require_held()
        self.run, run.settings = run, settings
        self.history = run.history
        self._lock, self._elapsed = lock, elapsed
        self._journal = JournalWriter(run.path / JOURNAL)
        for name in (WEIGHTS, "replays"):
            (run.path / name).mkdir(exist_ok=True)
        own = (file for file in (run.path / WEIGHTS).iterdir() if _OWN_ARRAYS.fullmatch(file.name))
        for file in set(own) - {run.path / name for name in self.history.files}:
            file.unlink()
        write_text(run.path / SPEC, spec_text(run.settings, run.path))
        if run.manifest.format_version < FORMAT_VERSION:  # Each version has only added to the last.
            run.manifest = dataclasses.replace(run.manifest, format_version=FORMAT_VERSION)
            write_manifest(run.path, run.manifest)

    def close(self) -> None:
        self._journal.close()

    def start(self, candidate: Candidate, seed: int, threads: int) -> Trial:
        """Records a new trial as running, and writes the spec that replays it."""
        trial = Trial(self.history.next_id, candidate, seed, threads)
        self._write_replay(trial)
        self._append({"event": "started", **encode_start(trial)})
        return trial

    def save(self, checkpoint: Checkpoint) -> None:
        """Stores a running trial's checkpoint in place of its last one."""
        name = f"{WEIGHTS}/{checkpoint.trial_id}-step{checkpoint.step}-checkpoint.npz"
        self._write_file(name, checkpoint.arrays)
        self.change(checkpoint.trial_id, checkpoint=name, lost_workers=0)
        self._delete_released()

    def finish(
        self,
        outcome: Outcome,
        metrics: Scores,
        towers: Sequence[TrainedTower] = (),
        decisions: Decisions = (),
    ) -> Trial:
        """Records an outcome. An interrupted trial that brings no weights keeps those of its last attempt."""
        before = self.history.get(outcome.trial_id)
        # Each attempt has a new name, so that the last attempt's files last until this one is recorded.
        self.change(
            before.id, **self._results(before, outcome, metrics, towers, decisions, f"step{outcome.steps}")
        )
        return self.history.get(before.id)

    def close_with_ensemble(
        self,
        ensemble: Trial,
        outcome: Outcome,
        metrics: Scores,
        towers: Sequence[TrainedTower],
        decisions: Decisions,
        held_out: float | None,
    ) -> None:
        """Records the closing ensemble, which takes the place of any earlier one."""
        fields = self._results(
            ensemble, outcome, metrics, towers, decisions, f"closing{self.history.closings + 1}"
        )
        fields["held_out_objective"] = held_out
        self._append({"event": "closed", **encode_start(ensemble), "fields": encode_changes(fields)})
        self._delete_released()

    def close_without_ensemble(self) -> None:
        """Records that no ensemble beats the best trial."""
        had_one = self.history.closing is not None
        self._append({"event": "closed"})
        self._delete_released()
        if had_one:
            replay_file(self.run.path, CLOSING).unlink(missing_ok=True)

    def prune(self, needed: Collection[int]) -> None:
        """Keeps the weights of the best towers and ensembles, a searched front and the `needed` trials."""
        # An unfinished trial may yet fail, so it does not take a finished one's place.
        ranked = self.history.ranked_with_weights(self.run.objective)
        finished = [trial for trial in ranked if trial.state in FINISHED]
        needed = {*needed, *self._on_front(finished)}
        for are_ensembles in (False, True):
            alike = [trial for trial in finished if (trial.candidate.kind == "ensemble") == are_ensembles]
            for trial in alike[self.run.settings.resources.keep_best :]:
                if trial.id not in needed:
                    self.change(trial.id, weights=None)
        self._delete_released()

    def change(self, trial_id: int, **fields: Any) -> None:
        """Records new values for some of a trial's fields."""
        self._append({"event": "changed", "id": trial_id, "fields": encode_changes(fields)})

    def mark_time(self, at_least: float = 0) -> None:
        """Records the time that the run has used, so that a kill does not give it back."""
        self._append({"event": "clock"}, at_least)

    def checkpoint(self, trial: Trial) -> NamedArrays | None:
        """Returns the arrays of the trial's checkpoint, if it has one that can be read."""
        try:
            return read_arrays(self.run.array_file(trial.checkpoint)) if trial.checkpoint else None
        except DamagedFile:
            return None  # The same seed leads to the same place, only later.

    def _on_front(self, trials: Sequence[Trial]) -> set[int]:
        """Returns the ids on the front that is searched for. Each way of measuring latency has its own."""
        costs, groups = self.run.settings.pareto, dict[str, list[Trial]]()
        for trial in sorted(trials, key=lambda one: one.id) if costs else ():
            groups.setdefault(trial.timed_by if "latency" in costs else "", []).append(trial)
        return {one.id for alike in groups.values() for one in pareto_front(alike, self.run.objective, costs)}

    def _append(self, record: Record, at_least: float = 0) -> None:
        record["elapsed"] = round(max(self._elapsed(), at_least), 3)
        self._lock.require_held()
        self._journal.append(record)
        self.history.apply(record)

    def _results(
        self,
        before: Trial,
        outcome: Outcome,
        metrics: Scores,
        towers: Sequence[TrainedTower],
        decisions: Decisions,
        attempt: str,
    ) -> dict[str, Any]:
        """Writes the files, and returns the fields that name them."""
        earlier = before.seconds
        seconds = {name: round(earlier.get(name, 0) + spent, 4) for name, spent in outcome.seconds.items()}
        fields: dict[str, Any] = {"state": outcome.state, "reason": outcome.reason, "seconds": seconds}
        if outcome.weights is None and outcome.state != "failed":
            return fields
        fields |= {
            "objective": metrics.get(self.run.objective.name),
            "metrics": metrics,
            "test_metrics": None,
            **{name: None for name in ("test_objective", "estimate") if getattr(before, name)},
            **({"decisions": decisions} if decisions != before.decisions else {}),
            "parameters": outcome.parameters,
            "steps": outcome.steps,
            "flops": sum(tower.flops for tower in towers) + encoders_cost(towers)[1] or outcome.flops,
            "latency": None,
            **(_joint_latency(towers) if towers else outcome.latency_fields(before.threads)),
            "rungs": outcome.rungs,
            "curve": outcome.curve,
            **self._write_arrays(outcome, f"{WEIGHTS}/{outcome.trial_id}-{attempt}"),
        }
        if outcome.state != "completed" or before.steps or before.id == CLOSING:
            self._write_replay(dataclasses.replace(before, **fields))  # Otherwise its first spec still holds.
        return fields | ({"ensemble_towers": towers} if towers else {})

    def _write_arrays(self, outcome: Outcome, stem: str) -> dict[str, str | None]:
        files: dict[str, str | None] = {"weights": None, "checkpoint": None}
        if outcome.weights is None:
            return files
        logits = {} if outcome.logits is None else {LOGITS: outcome.logits}  # A refit has none.
        contents = {"weights": outcome.weights | logits, "checkpoint": outcome.checkpoint}
        for role, arrays in contents.items():
            if arrays:
                name = files[role] = f"{stem}-{role}.npz"
                self._write_file(name, arrays)
        return files

    def _write_file(self, name: str, arrays: NamedArrays) -> None:
        self._lock.require_held()
        write_arrays(self.run.path / name, arrays)

    def _write_replay(self, trial: Trial) -> None:
        if trial.candidate.kind == "refit":  # A replay scores its trials, and a refit has no rows for that.
            return
        self._lock.require_held()
        path = replay_file(self.run.path, trial.id)
        write_text(path, spec_text(replay_settings(self.run, trial), path.parent))

    def _delete_released(self) -> None:
        while self.history.released:
            self.run.array_file(self.history.released.pop()).unlink(missing_ok=True)


def _joint_latency(towers: Sequence[TrainedTower]) -> dict[str, Any]:
    """Returns the fields for an ensemble's latency: the sum of its towers', if all were timed alike."""
    if len({tower.latency_method for tower in towers}) > 1:
        return {}
    latency = sum(tower.latency for tower in towers) or None
    return {"latency": latency, "latency_method": towers[0].latency_method}
