"""Trials as the rows of a table."""

import itertools
from collections.abc import Iterable

from phoenix.runs.trials import Trial

_FIRST_COLUMNS = (
    "id",
    "state",
    "kind",
    "objective",
    "architecture",
    "parents",
    "parameters",
    "steps",
    "reason",
)


def flat_fields(trial: Trial) -> dict[str, object]:
    candidate = trial.candidate
    first = (
        *(trial.id, trial.state, candidate.kind, trial.objective),
        *(" ".join(candidate.architecture), " ".join(map(str, candidate.parents))),
        *(trial.parameters, trial.steps, trial.reason),
    )
    groups = {
        "metrics": trial.metrics.items(),
        "hparams": sorted(candidate.hparams.items()),
        "seconds": trial.seconds.items(),
    }
    rest: dict[str, object] = {
        f"{group}.{name}": value for group, pairs in groups.items() for name, value in pairs
    }
    return {**dict(zip(_FIRST_COLUMNS, first, strict=True)), **rest}


def columns_of(rows: Iterable[dict[str, object]]) -> list[str]:
    return list(dict.fromkeys(itertools.chain(_FIRST_COLUMNS, *rows)))
