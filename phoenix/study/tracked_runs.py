"""Describes a search and its trials as MLflow's runs, in the records that tracking_process.py takes."""

import re

from phoenix.core.codecs import Record
from phoenix.core.graph_text import graph_text
from phoenix.core.trial import CLOSING, Trial
from phoenix.runs.folder import Run

_STATUSES = {"completed": "FINISHED", "stopped": "FINISHED", "failed": "FAILED"}  # The others are KILLED.


def search_record(run: Run, status: str) -> Record:
    """Describes the parent run. What a resumed search may change is in tags, since parameters are final."""
    settings, best = run.settings, None if status == "RUNNING" else run.best_trial()
    parameters = {
        "data": settings.data.path.rpartition("/")[2],
        "label": settings.data.label,
        "objective": run.objective.name,
        "split": run.describe_split(),
        "seed": settings.seed,
        "phoenix_version": run.manifest.phoenix_version,
    }
    metrics = {f"baseline_{name}": value for name, value in run.manifest.baseline.items()}
    tags: Record = {"run_folder": run.path.absolute(), "time_limit": settings.budget.time_limit}
    if best:
        metrics |= _metrics(best) | {"trials": len(run.history.trials), "seconds": run.history.elapsed}
        if found := best.estimate:
            metrics |= {"estimate": found.value, "estimate_low": found.low, "estimate_high": found.high}
        tags |= {"winner": best.id, "model": _model(best)}
    return _record(None, run.path.absolute().name, status, parameters, metrics, tags)


def trial_record(run: Run, trial: Trial) -> Record:
    """Describes a nested run."""
    candidate, name = trial.candidate, "closing ensemble" if trial.id == CLOSING else f"trial {trial.id}"
    parameters = {
        "kind": candidate.kind,
        "architecture": graph_text(candidate.architecture),
        **candidate.hparams,
    }
    tags = {"state": trial.state, "reason": trial.reason or "", "model": _model(trial)}
    metrics = _metrics(trial) | {"steps": trial.steps, "seconds": sum(trial.seconds.values())}
    return _record(trial.id, name, _STATUSES.get(trial.state, "KILLED"), parameters, metrics, tags)


def _model(trial: Trial) -> str:
    if trial.candidate.kind != "ensemble":
        return graph_text(trial.candidate.architecture)
    return ", ".join(f"{tower.share:.0%} trial {tower.trial}" for tower in trial.towers)


def _metrics(trial: Trial) -> Record:
    scores = {"validation": trial.metrics, "test": trial.test_metrics or {}}
    return {f"{rows}_{name}": x for rows, own in scores.items() for name, x in own.items()} | trial.costs


def _record(
    trial: int | None, name: str, status: str, parameters: Record, metrics: Record, tags: Record
) -> Record:
    return {
        "trial": trial,
        "name": name,
        "status": status,
        "params": {_key(key): str(value) for key, value in parameters.items() if value != ""},
        "metrics": {_key(key): float(value) for key, value in metrics.items() if value is not None},
        "tags": {f"phoenix.{key}": str(value) for key, value in tags.items()},
    }


def _key(name: str) -> str:
    """Returns a name that every store takes. Those of tasks are the user's, and may hold anything."""
    return re.sub(r"[^\w -]", "_", name)[:250]
