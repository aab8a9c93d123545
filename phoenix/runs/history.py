"""Adds up a journal's records into the trials of a run."""

import itertools
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace

from phoenix.core.codecs import Record
from phoenix.core.metrics import Metric
from phoenix.core.trial import CLOSING, DAMAGED, FINISHED, Trial, best_first
from phoenix.runs.codecs import change_in_place, decode_trial


class History:
    """Holds a run's trials, and tracks which weight files they still need."""

    def __init__(self, records: Iterable[Record]) -> None:
        self.trials: dict[int, Trial] = {}
        self.refits: dict[int, Trial] = {}  # They take ids too, but no part of a search learns from them.
        self.closing: Trial | None = None
        self.is_closed = False  # whether the closing selection has seen every score
        self.closings = 0
        self.finish_order: list[int] = []
        self.elapsed = 0.0  # over all the commands that have worked on the run
        self.released: set[str] = set()  # files that are no longer needed, since the journal was read
        self._users: Counter[str] = Counter()
        self._finished: set[int] = set()
        self._refit_ids: set[int] = set()
        self._with_weights: dict[int, Trial] = {}
        for trial in self._read(records):
            self._put(trial.id, trial)

    def apply(self, record: Record) -> None:
        """Updates the trials with one more record."""
        self._follow(record)
        match record["event"]:
            case "started":
                self._put(record["id"], decode_trial(record, {}))
            case "changed":
                self._put(record["id"], change_in_place(replace(self.get(record["id"])), record["fields"]))
            case "closed":
                self._put(CLOSING, decode_trial(record, record["fields"]) if "fields" in record else None)

    @property
    def files(self) -> set[str]:
        """Returns the files of weights and checkpoints that some trial needs."""
        return set(self._users)

    @property
    def next_id(self) -> int:
        return len(self.trials) + len(self.refits) + 1

    @property
    def latest_complete_refit(self) -> Trial | None:
        refits = reversed(self.refits.values())
        return next((one for one in refits if one.state == "completed" and one.weights), None)

    @property
    def latest_refit(self) -> Trial | None:
        return next(reversed(self.refits.values()), None)

    def first_ids(self, count: int) -> set[int]:
        """Returns the ids of the search's first trials, which are those of the given towers."""
        return set(itertools.islice(self.trials, count))

    def get(self, trial_id: int) -> Trial:
        """Returns the trial with this id, which may be the closing ensemble or a refit."""
        if trial_id == CLOSING and self.closing:
            return self.closing
        return self.refits.get(trial_id) or self.trials[trial_id]

    def everything(self) -> list[Trial]:
        """Returns the trials and the closing ensemble, which have validation scores of their own."""
        return [*self.trials.values(), *filter(None, [self.closing])]

    def ranked(self, objective: Metric) -> list[Trial]:
        """Returns the scored trials, best first."""
        return best_first(self.trials.values(), objective)

    def ranked_with_weights(self, objective: Metric) -> list[Trial]:
        """Returns the trials that still have weights, best first. They are few, however long the run is."""
        return best_first(self._with_weights.values(), objective)

    def running(self) -> list[Trial]:
        return [trial for trial in (self.trials | self.refits).values() if trial.state == "running"]

    def _read(self, records: Iterable[Record]) -> Iterable[Trial]:
        """Returns the trials as the records leave them, several times quicker than `apply` would."""
        trials: dict[int, Trial] = {}
        for record in records:
            self._follow(record)
            if record["event"] == "changed":
                change_in_place(trials[record["id"]], record["fields"])
            elif "id" in record:
                trials[record["id"]] = decode_trial(record, record.get("fields", {}))
            elif record["event"] == "closed":
                trials.pop(CLOSING, None)
        return trials.values()

    def _follow(self, record: Record) -> None:
        """Updates what depends on the order of the records."""
        self.elapsed, event = record["elapsed"], record["event"]
        if is_scored := "objective" in (fields := record.get("fields", ())):
            fields["scored_at"] = self.elapsed
        if event == "changed" and (trial_id := record["id"]) not in self._refit_ids:
            if is_scored or fields.get("reason") == DAMAGED:
                self.is_closed = False
            if fields.get("state") in FINISHED and trial_id not in self._finished:
                self._finished.add(trial_id)
                self.finish_order.append(trial_id)
        elif event == "closed":
            self.is_closed, self.closings = True, self.closings + 1
        elif record.get("kind") == "refit":
            self._refit_ids.add(record["id"])

    def _put(self, trial_id: int, trial: Trial | None) -> None:
        alike = self.refits if trial_id in self._refit_ids else self.trials
        before = self.closing if trial_id == CLOSING else alike.get(trial_id)
        if before or (trial and (trial.weights or trial.checkpoint)):
            self._move_files(before, trial)
        if trial_id == CLOSING or trial is None:
            self.closing = trial
            return
        alike[trial_id] = trial
        if trial.weights and alike is self.trials:
            self._with_weights[trial_id] = trial
        else:
            self._with_weights.pop(trial_id, None)

    def _move_files(self, before: Trial | None, after: Trial | None) -> None:
        old, new = (trial.files if trial else set() for trial in (before, after))
        self._users.update(new)
        self._users.subtract(old)
        for file in [file for file in old if not self._users[file]]:
            del self._users[file]
            self.released.add(file)
        self.released -= new
