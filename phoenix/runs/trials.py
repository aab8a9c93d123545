"""The trials of a run, as its journal's records add up."""

import dataclasses
from dataclasses import dataclass, field
from typing import Any, Literal

from phoenix.metrics import Metric, Scores
from phoenix.runs.journal import Record
from phoenix.space.candidate import Candidate

State = Literal["running", "completed", "stopped", "failed", "interrupted"]

FINISHED: tuple[State, ...] = ("completed", "stopped", "failed")  # these count towards the budget


@dataclass(frozen=True)
class Trial:
    id: int
    candidate: Candidate
    seed: int
    threads: int
    state: State = "running"
    reason: str | None = None
    objective: float | None = None
    metrics: Scores = field(default_factory=dict)
    parameters: int | None = None
    steps: int = 0
    seconds: dict[str, float] = field(default_factory=dict)
    # Paths inside the run folder; None when there never was such a file, or once it is pruned.
    weights: str | None = None
    checkpoint: str | None = None
    test_metrics: Scores | None = None

    def to_json(self) -> dict[str, Any]:
        return {
            "id": self.id,
            "state": self.state,
            **candidate_fields(self.candidate),
            "objective": self.objective,
            "metrics": self.metrics,
            "test_metrics": self.test_metrics,
            "parameters": self.parameters,
            "steps": self.steps,
            "reason": self.reason,
            "seconds": self.seconds,
            "has_weights": self.weights is not None,
        }


def candidate_fields(candidate: Candidate) -> Record:
    return {
        "kind": candidate.kind,
        "architecture": list(candidate.architecture),
        "hparams": dict(sorted(candidate.hparams.items())),
        "parents": list(candidate.parents),
    }


class History:
    def __init__(self, records: list[Record]) -> None:
        self.trials: dict[int, Trial] = {}
        self.finish_order: list[int] = []
        self.elapsed = 0.0  # over all the commands that have worked on the run
        self.released: set[str] = set()  # files that the journal once named, and no longer needs
        for record in records:
            self.apply(record)

    def apply(self, record: Record) -> None:
        self.elapsed = record["elapsed"]
        match record["event"]:
            case "started":
                candidate = Candidate(
                    tuple(record["architecture"]), record["hparams"], tuple(record["parents"]), record["kind"]
                )
                self.trials[record["id"]] = Trial(record["id"], candidate, record["seed"], record["threads"])
            case "changed":
                self._change(self.trials[record["id"]], record["fields"])

    def ranked(self, objective: Metric) -> list[Trial]:
        """The trials that have a score, best first. Ties go to the lower loss, then to the earlier trial."""

        def rank(trial: Trial) -> tuple[float, float, int]:
            return objective.as_loss(trial.objective or 0), trial.metrics.get("log_loss") or 0, trial.id

        return sorted((trial for trial in self.trials.values() if trial.objective is not None), key=rank)

    def running(self) -> list[Trial]:
        return [trial for trial in self.trials.values() if trial.state == "running"]

    def _change(self, before: Trial, fields: Record) -> None:
        after = self.trials[before.id] = dataclasses.replace(before, **fields)
        self.released |= {file for file in (before.weights, before.checkpoint) if file}
        self.released -= {after.weights, after.checkpoint}
        if after.state in FINISHED and before.state not in FINISHED:
            self.finish_order.append(after.id)
