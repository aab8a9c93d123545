"""Holds the functions that train: `phoenix.search`, `replay`, `distill` and `refit`."""

import contextlib
import itertools
import os
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from phoenix.api.arguments import as_list
from phoenix.api.frames import IndexRoles
from phoenix.api.notes import notes_to
from phoenix.api.options import OPTIONS
from phoenix.api.process import Location
from phoenix.api.requests import distill_request, refit_request, replay_request, run_request, search_request
from phoenix.api.results import Result
from phoenix.api.splitters import FoldsLike, index_if_named, with_key_column
from phoenix.api.staging import Data, in_memory, is_location, stage
from phoenix.api.summary import why_unfinished
from phoenix.api.watching import ScriptWatcher
from phoenix.core.errors import PhoenixError, UserError
from phoenix.planning.request import Request
from phoenix.runs.creation import check_usable
from phoenix.runs.folder import STAGED, Run, default_out, is_run
from phoenix.spec.files import PATH_FIELDS
from phoenix.spec.settings import DataSpec, Settings
from phoenix.spec.text import to_text

_DATA_OPTIONS = "data", "label", "validation_data", "test_data"


def search(
    data: Data | None = None,
    y: ArrayLike | str | None = None,
    *,
    label: str | int | Sequence[str] | None = None,
    spec: Location | None = None,
    out: Location | None = None,
    task: Literal["classification", "regression", "multi_label"] | None = None,
    validation_data: Data | tuple[Data, ArrayLike] | None = None,
    test_data: Data | tuple[Data, ArrayLike] | None = None,
    encoding: str | None = None,
    pretrained: Location | Sequence[Location] | None = None,
    objective: str | None = None,
    false_positive_cost: float | None = None,
    false_negative_cost: float | None = None,
    max_size: str | int | None = None,
    max_ram: str | int | None = None,
    max_latency: str | float | None = None,
    pareto: str | Sequence[str] | None = None,
    max_trials: int | None = None,
    time_limit: str | float | None = None,
    trial_time_limit: str | float | None = None,
    strategy: str | None = None,
    seed: int | None = None,
    folds: FoldsLike | None = None,
    split_by_group: str | int | ArrayLike | None = None,
    split_by_time: str | int | ArrayLike | None = None,
    train_steps: int | None = None,
    batch_size: int | None = None,
    workers: int | None = None,
    gpus_per_worker: float | None = None,
    executor: Literal["local", "ray"] | None = None,
    ray_address: str | None = None,
    mlflow: Location | None = None,
    set: str | Sequence[str] = (),
    modules: Sequence[Location] = (),
    verbose: bool = True,
) -> Result:
    """Searches for the best model of the data, or resumes the search in `out`.

    An interrupt saves the running trials before it is raised.

    Args:
        data: A file, a folder, a DataFrame, an array or a dict of arrays. Data in memory is copied into the
            run folder.
        y: The labels of data in memory, or the name of their column.
        label: The column to predict, by name or number. Several columns are several tasks.
        spec: A spec file. By default the bundled spec for this kind of data is searched.
        out: The run folder. By default it is in phoenix-runs/, named after the spec or the data.
        task: What the label is. By default that is inferred.
        validation_data: Data that scores the trials in place of folds. It may be a pair `(x, y)`.
        test_data: Data that scores the best model, once, at the end. It may be a pair `(x, y)`.
        encoding: The encoding of a text file that is not UTF-8.
        pretrained: Adds pretrained encoders to the search: "auto", a Hugging Face name, a folder, or a list.
        objective: The metric that ranks the trials. By default it is the loss, or the cost if one is given.
        false_positive_cost: The cost of predicting the positive class, or a tag, for a row that lacks it.
        false_negative_cost: The cost of missing the positive class, or a tag. Each cost is 1 by default.
        max_size: The largest int8 TFLite file, in bytes or as text such as "50KB".
        max_ram: The largest arena that TFLite Micro may need for it, in bytes or as text such as "64KB".
        max_latency: The longest time that it may take for one row, in seconds or as text such as "2ms".
        pareto: Searches for the Pareto front of the objective against a cost, or against a list of them:
            "parameters", "flops", "latency", "size" or "ram".
        max_trials: The most finished trials in the whole run.
        time_limit: The wall time of the whole run, in seconds or as text such as "10m".
        trial_time_limit: The time after which a trial fails.
        strategy: The name of the search strategy. By default it is "auto".
        seed: The seed of the folds, the strategy and the trials.
        folds: The folds of cross-validation. With 1, there is a single holdout. It may also be the name of a
            column of folds, a scikit-learn splitter, or pairs of training and validation rows' numbers.
        split_by_group: Validates on unseen subjects. It is their column, a pattern in files' names, an
            array, or "none". By default a measurement decides.
        split_by_time: Validates on later rows. It is their column, an array, or "none". The default is the
            same.
        train_steps: The most training steps in a trial.
        batch_size: The rows in a training step.
        workers: The worker processes. By default there is one for each GPU, or else for each core.
        gpus_per_worker: Each worker's GPUs. 0.25 puts four workers on each.
        executor: Where the trials run. By default they run on this machine.
        ray_address: The address of a Ray cluster.
        mlflow: The URI of an MLflow tracking store, to which the search and its trials are logged.
        set: Fields that override the spec's, as in "maximum_depth: 3".
        modules: Python files or modules that register your own blocks, provider or strategy.
        verbose: Whether to print the progress on stderr.

    Returns:
        The run, with the model of its best trial.

    Raises:
        UserError: The spec, the arguments or the data have a mistake.
        PhoenixError: No trial succeeded.
    """
    given, started, watcher = dict(locals()), time.monotonic(), ScriptWatcher(verbose)
    options = {name: given[name] for name in OPTIONS if name not in _DATA_OPTIONS}
    options |= {"modules": modules, "executor": executor, "ray_address": ray_address, "mlflow": mlflow}
    if isinstance(y, str):
        y, label = None, y
    if y is not None and (data is None or is_location(data)):
        raise UserError("y is for data in memory. Name a file's label with label=.")
    folder = Path(out) if out else _usual_folder(spec, data)
    options["in_memory"] = data
    options["folds"] = list(folds) if isinstance(folds, Iterator) else folds  # It is read twice.
    for keyword in ("split_by_group", "split_by_time"):
        options[keyword] = index_if_named(data, options[keyword])
        if np.ndim(options[keyword]):
            data, options[keyword] = with_key_column(data, keyword, options[keyword])
            set = [*as_list(set), *_ignoring(keyword, search_request(spec, folder, set=set))]
    # How data in memory is stored depends on what the other arguments say of it.
    request = search_request(spec, folder, set=set, **options)
    declared, index = request.spec.overridden_by(request.flags).settings.data, IndexRoles.of(data, y)
    training = data if y is None else (data, y)
    sources = {"data": training, "validation_data": validation_data, "test_data": test_data}
    labels = list(map(str, as_list(label)))
    with notes_to(watcher.on_log), _staged(sources, labels, folder, declared.task == "MULTI_LABEL") as staged:
        index.warn_if_unused()
        assignments = [*_series_columns(index, declared), *as_list(set)]
        return _run(search_request(spec, folder, set=assignments, **options, **staged), watcher, started)


def replay(
    run: Location | None = None,
    trial: int | str | None = None,
    *,
    spec: Location | None = None,
    out: Location | None = None,
    verbose: bool = True,
    **options: Any,
) -> Result:
    """Trains a trial again, with the trials that it was built from, on the same data or on other data.

    Args:
        run: The run folder that holds the trial.
        trial: The trial's id, "best" or "best_tower". By default it is "best".
        spec: A spec file with a `replay` section, in place of `run` and `trial`.
        out: The new run folder. By default it is RUN-replay-ID, beside the run.
        verbose: Whether to print the progress on stderr.
        **options: Other keywords of `phoenix.search`, such as `data` (a path) or `train_steps`.

    Returns:
        The new run, with the model that was trained.
    """
    started, watcher = time.monotonic(), ScriptWatcher(verbose)
    with notes_to(watcher.on_log):
        return _run(replay_request(run, trial, spec, out, **options), watcher, started)


def distill(
    run: Location,
    trial: int | str = "best",
    *,
    architecture: Sequence[str] = (),
    loss: str = "ADAPTIVELY_BALANCE_LOSSES",
    temperature: float | None = None,
    strength: float | None = None,
    student_steps: int | None = None,
    synthetic_rows: int | None = None,
    out: Location | None = None,
    verbose: bool = True,
    **options: Any,
) -> Result:
    """Trains one small tower, the student, to imitate a trial's model, the teacher.

    The student has a network for each fold. `phoenix.refit` of its run trains a single one on all rows.

    Args:
        run: The run folder that holds the teacher.
        trial: The teacher's id, "best" or "best_tower".
        architecture: The student's blocks. The default is the smallest tower in the run's better half.
        loss: "MSE_LOGITS", "MSE_SOFTMAX", "CROSS_ENTROPY" or "ADAPTIVELY_BALANCE_LOSSES".
        temperature: The number that divides the teacher's logits. By default it is 1.
        strength: The weight of the teacher's loss beside the labels'. By default it is 1.
        student_steps: The student's steps. By default they are the teacher's, or suit its synthetic rows.
        synthetic_rows: The rows that are made up for each fold of a table, and that the teacher labels. By
            default there are several for each real one.
        out: The new run folder. By default it is RUN-student-ID, beside the run.
        verbose: Whether to print the progress on stderr.
        **options: Other keywords of `phoenix.search`, such as `time_limit`, or `data` if that has moved.

    Returns:
        The new run, with the student's model.
    """
    started, watcher = time.monotonic(), ScriptWatcher(verbose)
    with notes_to(watcher.on_log):
        request = distill_request(
            run,
            trial,
            architecture,
            loss,
            temperature,
            strength,
            student_steps,
            out,
            synthetic_rows,
            **options,
        )
        return _run(request, watcher, started)


def refit(
    run: Location,
    trial: int | str | None = None,
    *,
    teacher: int | str = "best",
    time_limit: str | float | None = None,
    data: Location | None = None,
    validation_data: Location | None = None,
    test_data: Location | None = None,
    encoding: str | None = None,
    modules: Sequence[Location] = (),
    verbose: bool = True,
) -> Result:
    """Trains a trial's tower again, as one network on all training and validation rows, in the same run.

    On a table it learns from the run's best model too, which labels many synthetic rows for it. An interrupt
    saves the network before it is raised, and the same call then resumes it.

    Args:
        run: The run folder.
        trial: The id of the trial to repeat. By default it is the best single tower, or on a table the best
            one within a tenth of the teacher's size.
        teacher: The model that a table's refit learns from: a trial's id, "best" or "none".
        time_limit: The wall time of this call. A network on images, sounds or series may use all of it.
        data: The run's training data, if it has moved.
        validation_data: The run's validation data, if it has moved.
        test_data: The run's test data, if it has moved.
        encoding: The encoding of a text file, if the run has not recorded it.
        modules: Python files or modules that register the run's own blocks or provider.
        verbose: Whether to print the progress on stderr.

    Returns:
        The run, with the refit's model.

    Raises:
        UserError: The trial is not a tower with a score, or the data is not the run's own.
        PhoenixError: The refit failed, or ran out of time.
    """
    started, watcher = time.monotonic(), ScriptWatcher(verbose)
    files = {"data": data, "validation_data": validation_data, "test_data": test_data, "encoding": encoding}
    with notes_to(watcher.on_log):
        request = refit_request(run, trial, teacher, time_limit=time_limit, modules=modules, **files)
        result = run_request(request, watcher, started)
    if watcher.stop_requests():
        raise KeyboardInterrupt("The refit is saved. To resume, call phoenix.refit again.")
    if not (result.refit and result.refit.state == "completed"):
        raise PhoenixError(why_unfinished(result.refit))
    return Result(result.run.path, result.refit.id)


def _run(request: Request, watcher: ScriptWatcher, started: float) -> Result:
    run = run_request(request, watcher, started).run
    if watcher.stop_requests():
        raise KeyboardInterrupt(f"The trials are saved. To resume, pass out={str(run.path)!r}.")
    if not run.best_trial():
        reasons = (trial.reason for trial in run.history.trials.values() if trial.state == "failed")
        reason = next(reasons, "the time limit is too short")
        raise PhoenixError(f"No trial in {run.path} succeeded: {reason}.")
    return Result(run.path)


def _ignoring(column: str, request: Request) -> list[str]:
    """Returns the assignment that adds a column to those that the request ignores."""
    ignored = request.spec.overridden_by(request.flags).settings.data.ignore_columns
    return [to_text(Settings(data=DataSpec(ignore_columns=(*ignored, column))))]


def _series_columns(index: IndexRoles, declared: DataSpec) -> list[str]:
    """Returns the assignment that reads an (id, time) index as series, unless the spec says otherwise."""
    if not (names := index.series_names) or declared.kind not in ("", "SERIES") or declared.sequence_column:
        return []
    series = DataSpec(sequence_column=names[0]).replace(
        time_column=None if declared.time_column else names[1]
    )
    return [to_text(Settings(data=series))]


def _usual_folder(spec: Location | None, data: Any) -> Path:
    """Returns the default run folder. Data in memory has no name, so each search of it gets a new one."""
    if spec or is_location(data):
        return default_out(os.fspath(spec or data))
    if data is None:
        raise UserError("search needs data, or a spec that names it.")
    numbered = (default_out(f"search-{number}") for number in itertools.count(1))
    return next(path for path in numbered if not path.exists())


@contextlib.contextmanager
def _staged(
    sources: dict[str, Any], labels: list[str], folder: Path, has_tags: bool
) -> Iterator[dict[str, Any]]:
    """Stores data in memory as files, and yields the keywords that name all data and its labels.

    If the search fails, the files that its run does not use are removed again.
    """
    check_usable(folder)
    paths, was_there = dict[str, str](), folder.exists()
    before = list((folder / STAGED).glob("*"))
    try:
        for name, source in sources.items():
            if source is None or is_location(source):
                paths |= {name: os.fspath(source)} if source else {}
                continue
            x, y = source if isinstance(source, tuple) and len(source) == 2 else (source, None)
            held, own = in_memory(x, y, labels[0] if labels else None, has_tags=has_tags)
            paths[name], labels = str(stage(held, folder / STAGED)), labels or own
        yield {**paths, "label": labels}
    except BaseException:
        used = [Path(Run(folder).settings.get(field)).name for field in PATH_FIELDS] if is_run(folder) else []
        for file in map(Path, paths.values()):
            if file.parent == folder / STAGED and file not in before and file.name not in used:
                file.unlink(missing_ok=True)
        for empty in (folder / STAGED, *[folder] * (not was_there)):
            with contextlib.suppress(OSError):
                empty.rmdir()
        raise
