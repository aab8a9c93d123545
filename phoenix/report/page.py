"""Renders the report: the run's facts as JSON, inside a page whose script draws them."""

import base64
import dataclasses
import hashlib
import json
import string
from importlib import resources
from typing import Any

from phoenix.core.candidate import hparams_text
from phoenix.core.curves import curve_points
from phoenix.core.errors import UserError
from phoenix.core.graph_text import graph_text
from phoenix.core.trial import Trial
from phoenix.report.effects import block_effects, hparam_effects
from phoenix.report.explanations import Explanations, OwnData
from phoenix.report.graphs import graph_facts
from phoenix.runs.decisions import trial_pipeline
from phoenix.runs.estimates import estimate
from phoenix.runs.folder import Run
from phoenix.runs.lock import is_locked
from phoenix.runs.sharing import file_name, without_folders
from phoenix.training.jobs import PHASES

_TRIALS_WITH_CURVES = 50
_SCRIPTS = "charts.js", "graphs.js", "leaderboard.js", "explanations.js", "sections.js"


def render(run: Run, data: OwnData | None, *, owns_process: bool = False) -> str:
    """Returns the HTML of the page, which needs no other file. Without `data`, it shows no rows."""

    def asset(name: str) -> str:
        return resources.files(__package__).joinpath(name).read_text("utf-8")

    script = "\n".join(map(asset, _SCRIPTS))
    winner = run.best_trial()
    explained = winner and Explanations(run, winner, data, owns_process=owns_process)
    shown = _facts(run) | {"explanations": explained.facts() if explained else {}}
    # With no "<", users' text cannot end the element that holds it.
    facts = json.dumps(shown, allow_nan=False, separators=(",", ":")).replace("<", "\\u003c")
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    return string.Template(asset("page.html")).substitute(
        style=asset("page.css"), facts=facts, script=script, digest=digest
    )


def _facts(run: Run) -> dict[str, Any]:
    """Returns all that the page shows, under the keys that its scripts read."""
    trials, winner, objective = run.leaderboard(), run.best_trial(), run.objective
    # A trial that was cut short, or had a teacher, says little about its blocks.
    scored = (trial for trial in trials if trial.objective is not None)
    towers = [t for t in scored if t.candidate.kind == "tower" and t.state in ("completed", "stopped")]
    timed = {trial.id for trial in run.comparably_timed()}
    return {
        "name": run.path.resolve().name,
        "data": file_name(run.settings.data.path),
        "isLive": is_locked(run.path),
        "elapsed": run.history.elapsed,
        "split": run.describe_split(),
        "objective": objective.name,
        "maximize": objective.maximize,
        "baseline": run.manifest.baseline.get(objective.name),
        "trials": [
            _row(run, trial, with_curve=rank < _TRIALS_WITH_CURVES, with_latency=trial.id in timed)
            for rank, trial in enumerate(trials)
        ],
        "winner": winner and _winner(run, winner),
        "blocks": list(map(dataclasses.asdict, block_effects(towers))),
        "settings": list(map(dataclasses.asdict, hparam_effects(towers))),
        "phases": {phase: sum(trial.seconds.get(phase, 0) for trial in trials) for phase in PHASES},
    }


def _row(run: Run, trial: Trial, *, with_curve: bool, with_latency: bool) -> dict[str, Any]:
    candidate = trial.candidate
    members = f"ensemble of {len(trial.towers)} towers" if candidate.kind == "ensemble" else ""
    reason = trial.reason and without_folders(trial.reason, run)
    return {
        "id": trial.id,
        "state": trial.state,
        "kind": candidate.kind,
        "score": trial.objective,
        "at": trial.scored_at,
        "parameters": trial.parameters,
        "latency": 1e6 * trial.costs["latency"] if with_latency else None,
        "steps": trial.steps,
        "seconds": round(sum(trial.seconds.values()), 2),
        "blocks": members or graph_text(candidate.architecture),
        "settings": hparams_text(candidate.hparams),
        "reason": reason or (candidate.config.repeats and f"refit of trial {candidate.config.repeats}"),
        "curve": curve_points(trial.curve) if with_curve else [],
    }


def _winner(run: Run, trial: Trial) -> dict[str, Any]:
    expected = estimate(run, trial)
    return {
        "id": trial.id,
        "repeats": trial.candidate.config.repeats,
        "metrics": trial.metrics,
        "estimate": expected and dataclasses.asdict(expected),
        "testMetrics": trial.test_metrics,
        "testObjective": trial.test_objective and dataclasses.asdict(trial.test_objective),
        "towers": [
            {
                "trial": part.trial,
                "blocks": part.architecture
                if part.architecture.is_chain
                else [graph_text(part.architecture)],
                "graph": None if part.architecture.is_chain else graph_facts(part.architecture),
                "share": part.share,
                "settings": hparams_text(part.hparams),
            }
            for part in trial.towers
        ],
        "mistakes": _mistakes(run, trial),
    }


def _mistakes(run: Run, trial: Trial) -> dict[str, Any]:
    """Returns a confusion matrix or residuals, or under "absent" the reason why there are none."""
    try:
        validation, logits = run.validation(), run.logits(run.original_of(trial))
    except UserError as error:  # A running search may have just pruned the file.
        return {"absent": without_folders(str(error), run)}
    if validation is None:
        return {"absent": "This run is from a release that did not keep the validation labels. Replay it."}
    return trial_pipeline(run, trial).error_analysis(validation.labels, logits)
