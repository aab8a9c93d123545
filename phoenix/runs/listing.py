"""Converts trials to the rows that `phoenix trials` lists."""

import itertools
from collections.abc import Iterable
from typing import Any

from phoenix.core.architecture import Architecture
from phoenix.core.trial import Trial
from phoenix.runs.codecs import BOUNDED, ESTIMATE, NODE

# Every listing starts with these. The metrics, hyperparameters and seconds follow.
_COLUMNS = "id", "state", "kind", "objective", "architecture", "parents", "parameters", "steps", "reason"


def flat_fields(trial: Trial) -> dict[str, object]:
    """Returns a trial as `phoenix trials --format csv` prints it."""
    candidate = trial.candidate
    blocks, parents = " ".join(candidate.architecture), " ".join(map(str, candidate.parents))
    first = trial.id, trial.state, candidate.kind, trial.objective, blocks, parents, trial.parameters
    row: dict[str, object] = dict(zip(_COLUMNS, (*first, trial.steps, trial.reason), strict=True))
    row |= {f"metrics.{name}": value for name, value in trial.metrics.items()}
    row |= {f"hparams.{name}": value for name, value in sorted(candidate.hparams.items())}
    return row | {f"seconds.{name}": value for name, value in trial.seconds.items()}


def columns_of(rows: Iterable[dict[str, object]]) -> list[str]:
    """Returns the names of all columns that any of the rows has, in order."""
    return list(dict.fromkeys(itertools.chain(_COLUMNS, *rows)))


def graph_json(architecture: Architecture) -> list[dict[str, Any]]:
    """Returns each node's block, inputs and parameters."""
    if not architecture.is_chain:
        return list(map(NODE.encode, architecture.nodes))
    return [  # This is many times as fast as making a chain's nodes.
        {"block": block, "inputs": [position - 1] if position else [], "parameters": {}}
        for position, block in enumerate(architecture)
    ]


def trial_json(trial: Trial) -> dict[str, Any]:
    """Returns a trial as `phoenix trials --format json` prints it."""
    candidate, config = trial.candidate, trial.candidate.config
    return {
        "id": trial.id,
        "state": trial.state,
        "kind": candidate.kind,
        "architecture": list(candidate.architecture),
        "graph": graph_json(candidate.architecture),
        "hparams": dict(sorted(candidate.hparams.items())),
        "parents": list(candidate.parents),
        "objective": trial.objective,
        "metrics": trial.metrics,
        "estimate": trial.estimate and ESTIMATE.encode(trial.estimate),
        "test_metrics": trial.test_metrics,
        "test_objective": trial.test_objective and BOUNDED.encode(trial.test_objective),
        "parameters": trial.parameters,
        "flops": trial.flops,
        "size_bytes": trial.size_bytes,
        "ram_bytes": trial.ram_bytes,
        "latency_seconds": trial.latency_seconds,
        "steps": trial.steps,
        "reason": trial.reason,
        "seconds": trial.seconds,
        "has_weights": trial.weights is not None,
        "towers": [
            {"trial": tower.trial, "architecture": list(tower.architecture), "share": tower.share}
            for tower in trial.towers
        ]
        if trial.ensemble_towers or not candidate.has_own_tower
        else [{"trial": trial.id, "architecture": list(candidate.architecture), "share": 1.0}],
        "donors": list(config.donors),
        "distillation": config.distillation
        and {
            "teachers": list(config.teachers),
            "loss": config.distillation.loss,
            "temperature": config.distillation.temperature,
            "lambda": config.distillation.strength,
        },
        "synthetic_rows": config.synthetic_rows,
        "held_out_objective": trial.held_out_objective,
    }
