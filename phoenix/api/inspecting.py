"""Holds the functions that read a run folder. Only a report loads a model."""

import logging
import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, Literal

from phoenix.api import text
from phoenix.api.arguments import as_list, require_choice
from phoenix.api.decisions import describe_decisions
from phoenix.api.drawing import graph_lines
from phoenix.api.fronts import COST_TITLES, cost_text
from phoenix.api.notes import notes_as_warnings, notes_to
from phoenix.api.process import Location, import_modules, owns_process
from phoenix.core.candidate import hparams_text
from phoenix.core.errors import UserError
from phoenix.core.pareto import COSTS
from phoenix.core.trial import Trial
from phoenix.runs.folder import Run, replay_file
from phoenix.runs.listing import columns_of, flat_fields, trial_json
from phoenix.runs.overview import Overview, overviews
from phoenix.spec.limits import has_device_limits
from phoenix.system.collector import collector_paused

logger = logging.getLogger(__name__)


@notes_as_warnings()
@collector_paused()
def trials(
    run: Location,
    *,
    format: Literal["json", "csv", "table"] = "json",
    pareto: str | Sequence[str] | None = None,
) -> list[Any]:
    """Lists a run's trials, best first, also while its search is running.

    Args:
        run: The run folder.
        format: "json" gives a dict for each trial. "csv" gives a header and then a flat row for each trial,
            and "table" the same with the few columns that people read, as text.
        pareto: Lists only the trials that no other beats in both the objective and this cost, or this list
            of costs: "parameters", "flops", "latency", "size" or "ram".
    """
    return list(listed_trials(run, format=format, pareto=pareto))


@collector_paused()
def listed_trials(run: Location, *, format: str, pareto: str | Sequence[str] | None = None) -> Iterable[Any]:
    """Returns the items of `trials`, as far as possible one at a time, so that they need not be in memory."""
    require_choice("format", format, ("table", "csv", "json"))
    for cost in (costs := as_list(pareto)):
        require_choice("pareto", cost, COSTS)
    opened = Run(Path(run))
    if format == "table" and not costs and not has_device_limits(opened.settings):
        return [_table_header(opened, ["parameters"]), *map(_overview_row, overviews(opened, text.blocks))]
    listed = opened.pareto_front(*costs) if costs else opened.leaderboard()
    if "latency" in costs:
        _warn_of_incomparable_latencies(opened)
    if not listed and (screened := [cost for cost in costs if cost in ("size", "ram")]):
        logger.warning(
            f"No trial has a measured {screened[0]}. Search with --pareto {screened[0]} to get it."
        )
    if format == "table":
        shown = list(dict.fromkeys([*costs, "parameters"]))
        return [_table_header(opened, shown), *(_table_row(trial, shown) for trial in listed)]
    # A measured time would make the listings of equal runs differ, so it is there only when asked for.
    convert = trial_json if format == "json" else flat_fields
    rows = (convert(trial) | {cost: trial.costs[cost] for cost in costs} for trial in listed)
    if format == "json":
        return rows if costs else map(trial_json, listed)
    columns = columns_of(flat := list(rows))
    return [columns, *(list(map(row.get, columns)) for row in flat)]


@notes_as_warnings()
def show(run: Location, trial: int | str = "best") -> dict[str, str]:
    """Describes one trial for people to read, as texts by their titles. `trials` gives the values themselves.

    Args:
        run: The run folder.
        trial: A trial's id, "best", "best_tower" or "refit".
    """
    from phoenix.runs.estimates import estimate  # This import is slow, which `trials` is spared.

    opened = Run(Path(run))
    found, training = opened.find(str(trial)), opened.settings.training
    candidate, config = found.candidate, found.candidate.config
    loss, expected = config.distillation, estimate(opened, found)
    each = "an ensemble" if len(found.towers) > 1 else "a tower"
    steps = config.train_steps or training.train_steps
    replay = text.command("refit" if config.repeats else "replay", opened.path, "--trial", found.id)
    is_one_network = config.repeats or (opened.split_by == "time" and len(found.towers) == 1)
    size = "in one network" if is_one_network else f"{each}, in a bag of {opened.bag_size}"
    pruned = f"pruned; train it again with: {replay}" if found.objective is not None else "none"
    rows = {
        "Trial": str(found.id),
        "State": found.state + (f" ({found.reason})" if found.reason else ""),
        "Architecture": text.blocks(candidate),
        "Graph": not candidate.architecture.is_chain and "\n".join(graph_lines(candidate.architecture)),
        "Hyperparameters": hparams_text(candidate.hparams),
        "Parents": ", ".join(map(str, candidate.parents)),
        "Towers": candidate.kind == "ensemble" and "; ".join(map(str.strip, text.model(found))),
        "Distillation": loss and f"{loss.loss}, temperature {loss.temperature:g}, lambda {loss.strength:g}",
        "Synthetic rows": config.synthetic_rows and f"{config.synthetic_rows:,} for each network",
        "Warm start": config.donors and f"from {text.trials(config.donors)}",
        "Embeddings": config.input_from and f"of trial {config.input_from}, frozen",
        "Refit": config.repeats
        and f"trained on all rows; the validation scores are trial {config.repeats}'s",
        "Estimate": expected
        and f"{expected.metric} {text.bounded(expected)} on new data. {expected.note}".strip(),
        "Objective": f"{opened.objective.name} {text.number(found.objective)}",
        "Validation": text.scores(found.metrics),
        "Predicts": describe_decisions(opened, found),
        "Baseline": text.scores(opened.manifest.baseline),
        "Test": text.test_scores(found, opened.objective.name),
        "Parameters": found.parameters and f"{found.parameters:,} {size}",
        "Steps": f"{found.steps:,} of {steps:,}, at batch size {config.batch_size or training.batch_size:,}",
        "Seconds": ", ".join(f"{phase} {seconds:.2f}" for phase, seconds in found.seconds.items()),
        "Weights": opened.path / found.weights if found.weights else pruned,
        "Replay spec": not config.repeats and replay_file(opened.path, found.id),
    }
    return {title: str(value) for title, value in rows.items() if value}


@notes_as_warnings()
def write_report(
    run: Location,
    out: Location | None = None,
    *,
    tensorboard: Location | None = None,
    without_data: bool = False,
    data: Location | None = None,
    encoding: str | None = None,
    modules: Sequence[Location] = (),
) -> Path:
    """Writes a run's results as one web page, as `phoenix report` does, and returns its path.

    Args:
        run: The run folder.
        out: The HTML file. By default it is report.html in the run folder.
        tensorboard: A folder to write TensorBoard's logs to as well.
        without_data: Leaves out the sections that show rows of the data, or that run the model on them.
        data: The run's training data if it has moved, or its validation data if it has any.
        encoding: The encoding of that file, if it is text and not UTF-8, and the run does not record it.
        modules: Python files or modules that register the run's own blocks or provider.
    """
    # These are slow to import, which `trials` and `show` are spared.
    from phoenix.report.explanations import OwnData
    from phoenix.report.page import render
    from phoenix.report.tensorboard import write_logs
    from phoenix.report.writing import write_page

    if not isinstance(data, str | os.PathLike | None):
        raise UserError(f"data takes the path of a file or a folder, not a {type(data).__name__}.")
    if without_data and (data or encoding):
        raise UserError("--without_data reads no data, so leave out --data and --encoding.")
    own = None if without_data else OwnData(None if data is None else os.fspath(data), encoding)
    opened = Run(Path(run))
    import_modules(modules)
    with notes_to(lambda record: None):  # The search has already given every warning about its data.
        page = render(opened, own, owns_process=owns_process.get())
    path = write_page(page, opened, Path(out) if out else None)
    if tensorboard:
        write_logs(opened, Path(tensorboard))
    return path


def _warn_of_incomparable_latencies(run: Run) -> None:
    timed = run.comparably_timed()
    scored = sum(trial.objective is not None for trial in run.history.everything())
    if scored and not timed:
        logger.warning("No trial of this run has a latency that can be compared. Use --pareto flops instead.")
    elif scored > len(timed):
        logger.warning(
            f"Only the {len(timed)} of {scored} scored trials that were timed in one way are compared "
            f"({timed[0].timed_by}). --pareto flops compares them all."
        )


def _table_header(run: Run, costs: list[str]) -> list[str]:
    titles = (COST_TITLES[cost] for cost in costs)
    return ["id", "state", run.objective.name, *titles, "steps", "seconds", "architecture"]


def _table_row(trial: Trial, costs: list[str]) -> list[str]:
    cells = (cost_text(trial, cost) for cost in costs)
    return _row(trial, cells, sum(trial.seconds.values()), text.blocks(trial.candidate))


def _overview_row(one: Overview) -> list[str]:
    return _row(one, [f"{one.parameters:,}" if one.parameters else "-"], one.seconds, one.description)


def _row(trial: Trial | Overview, costs: Iterable[str], seconds: float, blocks: str) -> list[str]:
    score, last = text.number(trial.objective), f"{blocks}  ({trial.reason})" if trial.reason else blocks
    return [str(trial.id), trial.state, score, *costs, f"{trial.steps:,}", f"{seconds:.1f}", last]
