"""Describes how a search, a replay, a distillation or a refit has ended."""

from collections import Counter
from collections.abc import Iterator

from phoenix.api import text
from phoenix.api.decisions import describe_decisions
from phoenix.api.fronts import describe_front
from phoenix.api.headline import headline
from phoenix.core.observer import StopReason
from phoenix.core.trial import CLOSING, Trial
from phoenix.planning.request import Request
from phoenix.runs.folder import Run
from phoenix.runs.teachers import deployed_parameters, teacher_of
from phoenix.study.launch import StudyResult


def summarize(request: Request, result: StudyResult) -> Iterator[str]:
    """Yields lines that say why the study stopped, what it found and what to do next."""
    run, trials = result.run, result.run.history.trials
    states = Counter(trial.state for trial in trials.values())
    counts = ", ".join(f"{count} {state}" for state, count in sorted(states.items())) or "none"
    yield f"Stopped: {result.stop_reason.value}. Trials: {counts}, in {run.history.elapsed:.0f} s."
    last, failed = run.manifest.replay_trials, [trial for trial in trials.values() if trial.state == "failed"]
    if best := run.best_trial():
        yield from _describe_best(request, run, best)
    elif failed:
        if last > 1 and failed[-1].id == last:
            yield f"The replay's last trial, trial {last}, has no score: {failed[-1].reason}"
        else:
            yield f"No trial succeeded. Trial {failed[0].id} failed: {failed[0].reason}"
        yield f"Next: {text.command('trials', run.path)}"
    elif result.stop_reason is StopReason.SPACE_USED_UP:
        yield "Every candidate was rejected for this data. Choose other blocks, or a lower minimum_depth."
    elif result.stop_reason is not StopReason.REQUESTED:
        what = "The replay did not have" if last > 1 else "No trial had"
        yield f"{what} the time to train. Run the command again with a larger --time_limit."


def summarize_refit(request: Request, result: StudyResult) -> Iterator[str]:
    """Yields lines that say what `phoenix refit` has added to the run, and how to use it."""
    run, refit = result.run, result.refit
    if not (refit and refit.state == "completed"):
        yield why_unfinished(refit)
        if result.stop_reason is StopReason.TIME_LIMIT:
            yield "Run the command again, with a larger --time_limit or none."
        return
    original = run.original_of(refit)
    size = f"{refit.parameters or 0:,} parameters"
    yield f"Refit: trial {refit.id}, one network of {size}, trained for {refit.steps:,} steps on all rows"
    yield from (f"  {line}" for line in text.model(refit))
    yield from headline(run, refit)
    yield f"Validation {run.objective.name}: {text.number(refit.objective)} (that of trial {original.id})"
    yield from _describe_teacher(run, refit)
    yield from _test_and_next(request, run, refit, "--trial", "refit")


def _describe_teacher(run: Run, refit: Trial) -> Iterator[str]:
    """Yields lines about a refit's teacher, if it has one, and about what the scores say of the refit."""
    if not (teacher := teacher_of(run, refit)):
        return
    size, synthetic_rows = deployed_parameters(run, teacher), refit.candidate.config.synthetic_rows
    score = f"a validation {run.objective.name} of {text.number(teacher.objective)}"
    labelled = f". It labelled {synthetic_rows:,} synthetic rows." if synthetic_rows else ""
    yield f"Teacher: trial {teacher.id}, with {size:,} parameters in all and {score}{labelled}"
    yield "No score above was measured on the refit itself. Only rows that it has not seen can score it."


def why_unfinished(refit: Trial | None) -> str:
    """Explains why a refit is not complete. It is None if it never started."""
    if refit and refit.state == "failed":
        return f"The refit failed: {refit.reason}"
    return f"The refit is unfinished ({refit.reason})." if refit else "The refit had no time to start."


def _describe_best(request: Request, run: Run, best: Trial) -> Iterator[str]:
    """Yields lines about the best trial's model, its scores, and how to predict with it."""
    remark = "the closing ensemble" if best.id == CLOSING else best.reason
    if repeated := best.candidate.config.repeats:
        remark = f"one network, trained on all rows; its validation score is that of trial {repeated}"
    yield f"Winner: trial {best.id}" + (f" ({remark})" if remark else "")
    yield from (f"  {line}" for line in text.model(best))
    if request.teacher and (networks := run.bag_size) > 1:
        yield f"  It is a bag of {networks} networks. For a single one: {text.command('refit', run.path)}"
    if best.size_bytes and best.ram_bytes:
        latency = (
            f", and {text.number(1e3 * best.latency_seconds)} ms a row here" if best.latency_seconds else ""
        )
        yield f"As an int8 file: {best.size_bytes:,} bytes, with an arena of {best.ram_bytes:,}{latency}"
    yield from headline(run, best)
    yield f"Validation {run.objective.name}: {text.number(best.objective)} ({run.describe_split()})"
    yield from _compare(run, best)
    if (source := request.source) and (original := request.original):
        other = "" if source.manifest.fingerprints == run.manifest.fingerprints else ", on other data"
        score = f"{source.objective.name} {text.number(original.objective)}"
        yield f"Trial {original.id} of the original run: {score}{other}"
    if run.settings.pareto and not run.settings.has("replay"):
        yield from describe_front(run)
    yield from _test_and_next(request, run, best)


def _test_and_next(request: Request, run: Run, best: Trial, *flags: str) -> Iterator[str]:
    """Yields any threshold or calibration, any test scores, and the command that predicts with the model."""
    if decisions := describe_decisions(run, best):
        yield f"Predicts: {decisions}"
    if best.test_metrics:
        yield f"Test: {text.test_scores(best, run.objective.name)}"
    modules = [word for module in request.modules for word in ("--module", module)]
    data = run.settings.data.test_path or run.settings.data.path
    yield f"Next: {text.command('predict', run.path, '--data', data, *flags, *modules)}"


def _compare(run: Run, best: Trial) -> Iterator[str]:
    """Yields a table of the ensemble beside the best single tower, or of a student beside its teacher."""
    history, teachers, folds = run.history, best.candidate.config.teachers, run.bag_size
    if run.settings.has("replay") and teachers:
        rows = [("Student", "best", best), *(("Teacher", str(n), history.trials[n]) for n in teachers)]
    else:
        ensemble = next((one for one in (best, *run.leaderboard()) if one.candidate.kind == "ensemble"), None)
        tower = run.best_trial(single_tower=True)
        if not (ensemble and ensemble.objective is not None and tower):
            if history.is_closed and sum(bool(trial.weights) for trial in history.trials.values()) > 1:
                yield "No ensemble of the trials kept is within the limits and better than one alone."
            return
        rows = [("Ensemble", str(ensemble.id), ensemble), ("Best tower", "best_tower", tower)]
    parameters = f"parameters, in each of {folds} folds" if folds > 1 else "parameters"
    parameters += ", which share the encoders" * (folds > 1 and any(tower.encoders for tower in best.towers))
    cells = [
        (title, name, text.number(trial.objective), len(trial.towers), f"{trial.parameters or 0:,}")
        for title, name, trial in rows
    ]
    yield from text.table([("", "--trial", run.objective.name, "towers", parameters), *cells])
    if any(history.trials[teacher].candidate.config.shares for teacher in teachers):
        yield "The teacher was chosen on these rows, so both scores are optimistic. Compare on test rows."
    if rows[0][2].id == CLOSING:
        yield "Validation scores are optimistic, since the same rows chose the models. Quote the estimate."
