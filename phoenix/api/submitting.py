"""Holds `phoenix.submit`, which runs a search or a replay as a Slurm job."""

import logging
import os
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from phoenix.api.arguments import as_list, require_choice, require_whole
from phoenix.api.notes import notes_as_warnings
from phoenix.api.requests import replay_request, search_request
from phoenix.core.errors import UserError
from phoenix.core.terminal import printable
from phoenix.executors.slurm import submission
from phoenix.executors.slurm.environment import default_options
from phoenix.executors.slurm.script import BatchJob, batch_script, wall_seconds
from phoenix.planning.budget import DEFAULT_MAX_TRIALS, budget
from phoenix.planning.bundled import complete_spec
from phoenix.planning.dry_run import dry_run as plan_only
from phoenix.planning.request import Request
from phoenix.planning.summary import summarize
from phoenix.runs.creation import check_usable
from phoenix.runs.folder import JOBS, Run, is_run
from phoenix.runs.lock import already_running, is_locked
from phoenix.study import launch
from phoenix.study.tracking import secrets_in

logger = logging.getLogger(__name__)

_REQUESTS: dict[str, Callable[..., Request]] = {"search": search_request, "replay": replay_request}
_GPU_OPTION = re.compile(r"\s*(--gpus|-G|--gres.*gpu)")


@dataclass(frozen=True)
class SlurmJob:
    """Describes a job. After a dry run it has only its script and its run folder."""

    script: bytes
    out: Path
    id: str | None = None
    script_file: Path | None = None
    log_file: Path | None = None


@notes_as_warnings()
def submit(command: Literal["search", "replay"], arguments: Mapping[str, Any], **job: Any) -> SlurmJob:
    """Checks a search or a replay, and submits it as a Slurm job that resumes itself until it is done.

    Args:
        command: What the job runs.
        arguments: The keywords of `phoenix.search` or `phoenix.replay`, with data given as paths.
        **job: The flags of `phoenix submit`: `nodes`, `gpus_per_node`, `cpus_per_node`, `time`, `partition`,
            `account`, `mem`, `job_name`, `setup`, `sbatch`, `max_requeues` and `dry_run`.

    Returns:
        The job, with its `script`, its run folder `out`, and unless it is a dry run its `id`, `script_file`
        and `log_file`.
    """
    require_choice("command", command, _REQUESTS)
    request = _REQUESTS[command](**arguments)
    words = [
        f"--{'module' if name == 'modules' else name}={value}"
        for name, given in arguments.items()
        for value in as_list(given)
        if name != "run"
    ]
    operands = ["--", os.fspath(arguments["run"])] if arguments.get("run") else []
    return submit_request(request, [command, *words, *operands], **job)


def submit_request(
    request: Request,
    words: Sequence[str],
    *,
    nodes: int = 1,
    gpus_per_node: int | str | None = None,
    cpus_per_node: int | None = None,
    time: str | None = None,
    partition: str | None = None,
    account: str | None = None,
    mem: str | None = None,
    job_name: str | None = None,
    setup: str | Sequence[str] = (),
    sbatch: str | Sequence[str] = (),
    max_requeues: int = 50,
    dry_run: bool = False,
) -> SlurmJob:
    """Submits the command that makes this request. `words` are what follows `phoenix` in it."""
    require_whole(1, nodes=nodes, cpus_per_node=cpus_per_node)
    require_whole(0, max_requeues=max_requeues)
    if not isinstance(time, str | None):  # Slurm would read a number as minutes, and time_limit as seconds.
        raise UserError(f'time takes text with a unit, such as "4h", not {time!r}.')
    if nodes > 1 and (request.ray_address or request.executor == "local"):
        raise UserError("A job on several nodes starts its own Ray. Remove --executor and --ray_address.")
    if secrets_in(request.mlflow or ""):
        raise UserError(
            "The job's script would store the password, token or user's name in --mlflow. Take it out of "
            "the URI, and set MLFLOW_TRACKING_USERNAME and MLFLOW_TRACKING_PASSWORD, MLFLOW_TRACKING_TOKEN, "
            "or your database's own variables."
        )
    if nodes > 1 or request.on_ray:
        launch.require_ray()
    folder, others = request.out.absolute() / JOBS, as_list(sbatch)
    given = {"nodes": nodes, "cpus-per-task": cpus_per_node, "gres": _gres(gpus_per_node)}
    given |= {"partition": partition, "account": account, "mem": mem, "job-name": job_name}
    options = {"job-name": f"phoenix-{printable(folder.parent.name)}", **default_options()}
    options |= {option: str(value) for option, value in given.items() if value}
    seconds = wall_seconds(time) if time else None
    job = BatchJob(words, Path.cwd(), folder, options, seconds, others, as_list(setup), max_requeues)
    script = batch_script(job)
    if not dry_run:
        submission.require_sbatch()
    _check(request, has_gpu="gres" in options or any(map(_GPU_OPTION.match, others)))
    if dry_run:
        return SlurmJob(script, request.out)
    file, job_id = submission.submit(script, folder)
    return SlurmJob(script, request.out, job_id, file, folder / f"{job_id}.log")


def _gres(gpus: int | str | None) -> str | None:
    """Returns the value of sbatch's --gres for these GPUs."""
    if gpus is not None and not re.fullmatch(r"([\w.-]+:)?\d+", str(gpus)):
        raise UserError(f'--gpus_per_node takes a number, or TYPE:NUMBER, not "{gpus}".')
    return f"gpu:{gpus}" if gpus and int(str(gpus).rpartition(":")[2]) else None


def _check(request: Request, *, has_gpu: bool) -> None:
    """Finds the mistakes that the job would find before it trains, and tells the user its plan."""
    spec, out = complete_spec(request.spec, request.flags), request.out
    spec.log()
    check_usable(out)
    if is_locked(out):
        raise already_running(out)
    plan = plan_only(request, spec, Run(out) if is_run(out) else None, has_gpu=has_gpu)
    for line in summarize(plan, spec.settings.training):
        logger.info(line)
    settings = spec.settings
    if not (settings.budget.max_trials or settings.budget.time_limit or settings.has("replay")):
        logger.warning(
            f"The search has no budget, so it ends after {DEFAULT_MAX_TRIALS} trials or "
            f"{budget(settings).seconds:g} s, however long the job is. Give it --time_limit or --max_trials."
        )
