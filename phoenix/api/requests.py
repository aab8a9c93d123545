"""Turns the arguments of `search`, `replay`, `distill` and `refit` into a request, and runs it.

The command line and the Python functions both come through here.
"""

import contextlib
import dataclasses
import logging
import os
import re
import typing
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

from phoenix.api.arguments import as_list, require_choice, require_whole
from phoenix.api.notes import notes_to
from phoenix.api.options import parse_options
from phoenix.api.process import Location, import_modules
from phoenix.api.splitters import as_splitter
from phoenix.api.watching import Watcher
from phoenix.core.candidate import Distillation, StudentLoss, TrialConfig
from phoenix.core.errors import UserError
from phoenix.core.trial import Trial
from phoenix.planning.detection import without_detected
from phoenix.planning.request import Request
from phoenix.runs.distillation import student_settings, student_tower, synthetic_rows_of
from phoenix.runs.folder import OWN_SETTINGS, Run, default_out, is_run
from phoenix.runs.model_references import ModelReference
from phoenix.runs.replay import replay_settings
from phoenix.spec.document import Document
from phoenix.spec.files import read_spec
from phoenix.spec.limits import device_limits, has_device_limits
from phoenix.spec.settings import Settings
from phoenix.study.launch import StudyResult, launch
from phoenix.study.refit_launch import launch_refit
from phoenix.system.mlflow_extra import require_mlflow

logger = logging.getLogger(__name__)

_LOSSES = typing.get_args(StudentLoss)


def run_request(request: Request, watcher: Watcher, started: float) -> StudyResult:
    """Runs the request, with its progress going to `watcher`. `started` is the caller's time.monotonic()."""
    with notes_to(watcher.on_log), contextlib.closing(watcher):
        return (launch_refit if request.refitted else launch)(request, watcher, started)


def search_request(spec: Location | None = None, out: Location | None = None, **options: Any) -> Request:
    """Returns the request for a search. By default its folder is named after the spec or the data."""
    document = read_spec(os.fspath(spec)) if spec else Document("the command line")
    request = _request(document, Path(out or ""), **options)
    name = os.fspath(spec or request.flags.settings.data.path)
    return request if out else dataclasses.replace(request, out=default_out(name))


def replay_request(
    run: Location | None = None,
    trial: int | str | None = None,
    spec: Location | None = None,
    out: Location | None = None,
    **options: Any,
) -> Request:
    """Returns the request that replays a trial of a run, or the `replay` section of a spec."""
    if bool(run) == bool(spec) or (spec and trial is not None):
        raise UserError("replay needs a run folder, with or without a trial, or else --spec, but not both.")
    original, source = None, None
    if run:
        source = _source_run(run, out)
        original = _validated_trial(source, "best" if trial is None else str(trial), "replay")
        settings = replay_settings(source, original)
        if options.get("data") is not None:
            settings = without_detected(settings, source.read_settings(OWN_SETTINGS))
        document = Document(f"trial {original.id} of {source.path}", settings)
        usual_out = _beside(source.path, f"replay-{original.id}")
    else:
        file = Path(spec or "")
        document, usual_out = read_spec(file), default_out(str(file))
        if document.is_complete and not document.has("replay"):
            message = "There is no replay { towers { ... } } here. To search, use `phoenix search`."
            document.add_error("replay", message)
        if file.parent.name == "replays" and is_run(file.parent.parent):
            source = Run(file.parent.parent)
            usual_out = _beside(source.path, f"replay-{file.stem}")
    if options.get("train_steps"):
        document.settings = _without_recorded_steps(document.settings)
    if options.get("validation_data") is not None:
        document.settings = document.settings.without("training.folds")
    request = _request(document, Path(out or usual_out), **options)
    return dataclasses.replace(request, source=source, original=original)


def distill_request(
    run: Location,
    trial: int | str = "best",
    architecture: Sequence[str] = (),
    loss: str = _LOSSES[-1],
    temperature: float | None = None,
    strength: float | None = None,
    student_steps: int | None = None,
    out: Location | None = None,
    synthetic_rows: int | None = None,
    **options: Any,
) -> Request:
    """Returns the request that trains one student of a run's trial."""
    # This is slow to import, which a search is spared.
    from phoenix.planning.students import as_long_as_its_teacher, student_of_a_run

    source = _source_run(run, out)
    teacher = _validated_trial(source, str(trial), "distill")
    ModelReference.of(source, teacher)  # This raises an error if the weights are gone.
    require_choice("loss", loss := str(loss).upper(), _LOSSES)
    require_whole(1, student_steps=student_steps)
    require_whole(0, synthetic_rows=synthetic_rows)
    distillation = Distillation(
        typing.cast(StudentLoss, loss),
        1.0 if temperature is None else temperature,
        1.0 if strength is None else strength,
    )
    if temperature is not None and distillation.loss == "MSE_LOGITS":
        logger.warning(f"--temperature has no effect on {distillation.loss}.")
    if strength is not None and distillation.loss != "ADAPTIVELY_BALANCE_LOSSES":
        logger.warning(f"--strength has no effect on {distillation.loss}.")
    folder = Path(out or _beside(source.path, f"student-{teacher.id}"))
    if synthetic_rows is None and is_run(folder):  # An earlier release's student resumes without any.
        synthetic_rows = synthetic_rows_of(Run(folder))
    config = TrialConfig(distillation=distillation, train_steps=student_steps)
    student = dataclasses.replace(student_tower(source, tuple(as_list(architecture))), config=config)
    student = as_long_as_its_teacher(student_of_a_run(source, student, synthetic_rows), source, teacher)
    settings = student_settings(source, teacher, student)
    request = _request(Document(f"the student of {source.path}", settings), folder, **options)
    return dataclasses.replace(request, source=source, teacher=teacher)


def refit_request(
    run: Location, trial: int | str | None = None, teacher: int | str = "best", **options: Any
) -> Request:
    """Returns the request that trains a trial's tower again on all rows, and adds it to the same run."""
    opened = Run(Path(run))
    # A search for a device has passed over any better tower whose file was over a limit.
    is_for_a_device, name = has_device_limits(opened.settings), "best_tower" if trial is None else str(trial)
    original = opened.original_of(opened.find("best" if name == "best_tower" and is_for_a_device else name))
    if original.candidate.kind == "ensemble":
        towers = ", ".join(map(str, sorted({tower.trial for tower in original.towers})))
        raise UserError(
            f"Trial {original.id} is an ensemble, and a refit is one network. "
            f"Leave out --trial, and a table's refit learns from it. Or name one of its towers: {towers}."
        )
    if original.objective is None:
        raise UserError(f"Trial {original.id} has no score for a refit to show: it is {original.state}.")
    most = device_limits(opened.settings).on_a_device
    if over := [cost for cost in most if (getattr(original, cost) or 0) > most[cost]]:
        raise UserError(
            f"The {over[0]} of trial {original.id} was measured to be over the run's limit. "
            f"Name another with --trial. `phoenix trials {opened.path} --format json` lists their figures."
        )
    if len(opened.history.trials) < opened.manifest.replay_trials:
        raise UserError(f"The replay in {opened.path} is unfinished. Run its command again first.")
    request = _request(Document(str(opened.path)), opened.path, **options)
    is_replayed = original.id == opened.manifest.replay_trials  # The user has chosen that tower before.
    return dataclasses.replace(
        request,
        refitted=original,
        may_refit_another=trial is None and not (is_for_a_device or is_replayed),
        refits_teacher=_refits_teacher(opened, str(teacher)),
    )


def _refits_teacher(run: Run, name: str) -> Trial | Literal["best", "none"]:
    """Returns the trial that --teacher names, or the word that stands in for one."""
    if name in ("best", "none"):
        return "best" if name == "best" else "none"
    try:
        teacher = run.find(name)
    except UserError:
        raise UserError(f'--teacher takes a trial of {run.path}, best or none, and not "{name}".') from None
    if teacher.candidate.kind == "refit":
        raise UserError(f"Trial {teacher.id} is a refit itself. Give --teacher a trial of the search.")
    ModelReference.of(run, teacher)  # This raises an error if the weights are gone.
    return teacher


def _validated_trial(run: Run, name: str, command: str) -> Trial:
    """Returns the named trial for a command that needs validation rows, of which a refit has none."""
    found = run.find(name)
    if (original := run.original_of(found)) is found:
        return found
    if name != "best":
        remedy = ", and then refit that run" if command == "replay" else ""
        raise UserError(
            f"Trial {found.id} is a refit, which has no validation rows to be scored on. "
            f"Give `phoenix {command}` --trial {original.id}, which it repeats{remedy}."
        )
    logger.info(f"The best model is a refit, so this takes trial {original.id}, which it repeats.")
    return original


def _request(
    spec: Document,
    out: Path,
    *,
    set: str | Sequence[str] = (),
    modules: Sequence[Location] = (),
    executor: str | None = None,
    ray_address: str | None = None,
    in_memory: Any = None,
    mlflow: Location | None = None,
    **options: Any,
) -> Request:
    """Returns the request for a spec and the keywords that override it, after importing the modules."""
    require_choice("executor", executor, ("local", "ray"))
    if ray_address and executor == "local":
        raise UserError("--ray_address is for --executor ray.")
    store = None if mlflow is None else _tracking_uri(mlflow)
    names = import_modules(modules)
    if as_list(options.get("label")):
        spec.settings = spec.settings.without("primary_task_name")  # The first label is the primary one.
    if splitter := as_splitter(options.get("folds"), in_memory):
        del options["folds"]
    flags = parse_options(options, as_list(set), spec.settings)
    return Request(spec, flags, out, names, executor, ray_address, mlflow=store, splitter=splitter)


def _tracking_uri(given: object) -> str:
    if not (isinstance(given, str | os.PathLike) and os.fspath(given).strip()):
        raise UserError("--mlflow takes the URI of a tracking store, such as sqlite:///mlflow.db.")
    if _is_a_bare_address(os.fspath(given).strip()):  # It may hold a password, so it is not repeated.
        raise UserError(
            "--mlflow looks like a server's address, so put http:// or https:// before it. "
            "For a folder of that name, begin with ./ instead."
        )
    require_mlflow("--mlflow")
    return os.fspath(given)


def _is_a_bare_address(uri: str) -> bool:
    """Recognises HOST:PORT and USER:PASSWORD@HOST, of which MLflow would make a folder."""
    return bool(re.match(r"[^/]+:\d+([/?]|$)|[^/]*:[^/]*@", uri))


def _source_run(run: Location, out: Location | None) -> Run:
    source = Run(Path(run))
    if out and Path(out).resolve() == source.path.resolve():
        raise UserError(f"This needs a run folder of its own. Choose another --out than {source.path}.")
    return source


def _beside(run: Path, suffix: str) -> Path:
    folder = run if run.name not in ("", "..") else run.resolve()
    return folder.with_name(f"{folder.name}-{suffix}")


def _without_recorded_steps(settings: Settings) -> Settings:
    """Drops the steps at which the original trials were stopped or shortened."""
    if not settings.has("replay"):
        return settings
    paths = [f"step.{name}" for name in ("stop_step", "train_steps", "shortened_at", "shortened_from")]
    towers = tuple(tower.without(*paths) for tower in settings.replay.towers)
    return settings.updated({"replay.stop_step": None, "replay.towers": towers})
