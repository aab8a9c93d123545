"""The trials of a run, as its journal's records add up."""

import dataclasses
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from phoenix.metrics import Metric, Scores
from phoenix.runs.journal import Record
from phoenix.space.candidate import Architecture, Candidate, Hparams, Lesson, Recipe

State = Literal["running", "completed", "stopped", "failed", "interrupted"]

FINISHED: tuple[State, ...] = ("completed", "stopped", "failed")  # these count towards the budget
CLOSING = 0  # the id of the closing ensemble


@dataclass(frozen=True)
class Part:
    """One tower of a trial's model."""

    trial: int  # where it was first trained
    architecture: Architecture
    hparams: Hparams
    parameters: int
    share: float = 1.0
    file: str | None = None  # None stands for the trial's own
    prefix: str = ""
    embeddings: str = ""  # equal for towers that share them
    input_parameters: int = 0  # in those
    flops: int = 0
    latency: float = 0

    @property
    def candidate(self) -> Candidate:
        return Candidate(self.architecture, self.hparams)

    @property
    def place(self) -> tuple[str | None, str]:
        return self.file, self.prefix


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
    towers: tuple[Part, ...] = ()  # empty where `parts` can tell without
    held_out_objective: float | None = None  # of the closing ensemble
    flops: int | None = None
    latency: float | None = None  # in seconds a row
    rungs: Sequence[float] = ()  # its validation loss at each that it reached

    @property
    def parts(self) -> tuple[Part, ...]:
        own = Part(
            self.id,
            self.candidate.architecture,
            self.candidate.hparams,
            self.parameters or 0,
            flops=self.flops or 0,
            latency=self.latency or 0,
        )
        towers = self.towers or ((own,) if self.candidate.has_own_tower else ())
        return tuple(dataclasses.replace(part, file=part.file or self.weights) for part in towers)

    @property
    def files(self) -> set[str]:
        borrowed = (part.file for part in self.towers) if self.weights else ()
        return set(filter(None, (self.weights, self.checkpoint, *borrowed)))

    def to_json(self) -> dict[str, Any]:
        recipe = self.candidate.recipe
        return {
            "id": self.id,
            "state": self.state,
            **{name: value for name, value in candidate_fields(self.candidate).items() if name != "recipe"},
            "objective": self.objective,
            "metrics": self.metrics,
            "test_metrics": self.test_metrics,
            "parameters": self.parameters,
            "flops": self.flops,
            "steps": self.steps,
            "reason": self.reason,
            "seconds": self.seconds,
            "has_weights": self.weights is not None,
            "towers": [
                {"trial": part.trial, "architecture": list(part.architecture), "share": part.share}
                for part in self.parts
            ],
            "donors": list(recipe.donors),
            "distillation": recipe.lesson
            and {
                "teachers": list(recipe.teachers),
                "loss": recipe.lesson.loss,
                "temperature": recipe.lesson.temperature,
                "lambda": recipe.lesson.strength,
            },
            "held_out_objective": self.held_out_objective,
        }


def candidate_fields(candidate: Candidate) -> Record:
    recipe = {name: value for name, value in dataclasses.asdict(candidate.recipe).items() if value}
    return {
        "kind": candidate.kind,
        "architecture": list(candidate.architecture),
        "hparams": dict(sorted(candidate.hparams.items())),
        "parents": list(candidate.parents),
    } | ({"recipe": recipe} if recipe else {})


def best_first(trials: Iterable[Trial], objective: Metric) -> list[Trial]:
    """Those that have a score. Ties go to the lower loss, then to the earlier trial."""

    def rank(trial: Trial) -> tuple[float, float, bool, int]:
        loss = trial.metrics.get("log_loss") or 0
        return objective.as_loss(trial.objective or 0), loss, trial.id == CLOSING, trial.id

    return sorted((trial for trial in trials if trial.objective is not None), key=rank)


class History:
    def __init__(self, records: list[Record]) -> None:
        self.trials: dict[int, Trial] = {}
        self.closing: Trial | None = None
        self.is_closed = False  # whether the closing selection has seen every score
        self.closings = 0
        self.finish_order: list[int] = []
        self.elapsed = 0.0  # over all the commands that have worked on the run
        self.released: set[str] = set()  # files that the journal once named, and no longer needs
        self._users: Counter[str] = Counter()
        for record in records:
            self.apply(record)

    def apply(self, record: Record) -> None:
        self.elapsed = record["elapsed"]
        match record["event"]:
            case "started":
                self.trials[record["id"]] = _started(record)
            case "changed":
                self._change(self.get(record["id"]), record["fields"])
            case "closed":
                before, self.is_closed, self.closings = self.closing, True, self.closings + 1
                self.closing = _changed(_started(record), record["fields"]) if "fields" in record else None
                self._move_files(before, self.closing)

    def get(self, trial_id: int) -> Trial:
        return self.closing if trial_id == CLOSING and self.closing else self.trials[trial_id]

    def everything(self) -> list[Trial]:
        """The trials, and the closing ensemble."""
        return [*self.trials.values(), *filter(None, [self.closing])]

    def ranked(self, objective: Metric) -> list[Trial]:
        return best_first(self.trials.values(), objective)

    def ranked_with_weights(self, objective: Metric) -> list[Trial]:
        """Few, however long the run is."""
        return best_first([trial for trial in self.trials.values() if trial.weights], objective)

    def running(self) -> list[Trial]:
        return [trial for trial in self.trials.values() if trial.state == "running"]

    def _change(self, before: Trial, fields: Record) -> None:
        after = _changed(before, fields)
        self._move_files(before, after)
        if before.id == CLOSING:
            self.closing = after
            return
        self.trials[before.id] = after
        self.is_closed &= "objective" not in fields
        if after.state in FINISHED and before.state not in FINISHED:
            self.finish_order.append(after.id)

    def _move_files(self, before: Trial | None, after: Trial | None) -> None:
        old, new = (trial.files if trial else set() for trial in (before, after))
        self._users.update(new)
        self._users.subtract(old)
        self.released |= {file for file in old if not self._users[file]}
        self.released -= new


def _started(record: Record) -> Trial:
    recipe = _with_tuples(record.get("recipe", {}))
    if "lesson" in recipe:
        recipe["lesson"] = Lesson(**recipe["lesson"])
    candidate = Candidate(
        tuple(record["architecture"]),
        record["hparams"],
        tuple(record["parents"]),
        record["kind"],
        Recipe(**recipe),
    )
    return Trial(record["id"], candidate, record["seed"], record["threads"])


def _changed(trial: Trial, fields: Record) -> Trial:
    if "towers" in fields:
        fields = fields | {"towers": tuple(Part(**_with_tuples(part)) for part in fields["towers"])}
    return dataclasses.replace(trial, **fields)


def _with_tuples(fields: Record) -> Record:
    return {name: tuple(value) if isinstance(value, list) else value for name, value in fields.items()}
