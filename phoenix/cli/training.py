"""Defines the commands that train, and those that check or submit what they would train."""

import contextlib
import sys
from typing import TYPE_CHECKING

from absl import flags

import phoenix
from phoenix.api import text
from phoenix.api.options import OPTIONS
from phoenix.api.requests import distill_request, refit_request, replay_request, run_request, search_request
from phoenix.api.summary import summarize, summarize_refit
from phoenix.cli import signals
from phoenix.cli.flags import MODULE, TRIAL, Arguments, Flag, command, integer, repeated
from phoenix.cli.output import print_lines, print_table
from phoenix.cli.progress import make_watcher

if TYPE_CHECKING:
    from phoenix.planning.request import Request

_DEFINE = {str: flags.DEFINE_string, int: flags.DEFINE_integer, float: flags.DEFINE_float}
_SPEC_USAGE = "(--spec FILE | --data PATH --label NAME) [FLAGS]"
_SPEC = {
    "spec": Flag("A PhoenixSpec file"),
    **{name: Flag(option.help, _DEFINE[option.type]) for name, option in OPTIONS.items()},
    "label": repeated(OPTIONS["label"].help),
    "pretrained": repeated(OPTIONS["pretrained"].help),
    "pareto": repeated(OPTIONS["pareto"].help),
    "set": repeated("Overrides fields of the spec, as in --set 'maximum_depth: 3'"),
    **MODULE,
}
_LAUNCH = {
    "executor": Flag("Where the trials run: local (the default) or ray"),
    "ray_address": Flag("A Ray cluster's HOST:PORT, or auto; by default RAY_ADDRESS, or a new local cluster"),
    "mlflow": Flag("Logs the trials to this MLflow tracking store: a server's URL, or sqlite:///FILE"),
}


@command(
    _SPEC_USAGE,
    **_SPEC | _LAUNCH,
    out=Flag("The run folder; by default phoenix-runs/<the spec's or the data's name>"),
)
def search(arguments: Arguments) -> int:
    return _run(_request(arguments), arguments.started)


@command(
    "(RUN [--trial ID] | --spec FILE) [FLAGS]",
    **TRIAL
    | {name: flag for name, flag in _SPEC.items() if name not in ("strategy", "pretrained", "pareto")}
    | _LAUNCH,
    out=Flag("The run folder; by default RUN-replay-ID, or phoenix-runs/<the spec's name>"),
)
def replay(arguments: Arguments) -> int:
    return _run(_request(arguments), arguments.started)


@command(
    "RUN [--trial ID] [--architecture BLOCK,BLOCK] [FLAGS]",
    **TRIAL,
    architecture=Flag("The student's blocks; by default the run's smallest good tower", flags.DEFINE_list),
    loss=Flag("MSE_LOGITS, MSE_SOFTMAX, CROSS_ENTROPY or ADAPTIVELY_BALANCE_LOSSES (the default)"),
    temperature=Flag("Divides the teacher's logits; by default 1", flags.DEFINE_float),
    strength=Flag("The weight of the teacher's loss beside the labels'; by default 1", flags.DEFINE_float),
    student_steps=integer("The student's steps; by default the teacher's, or enough for its synthetic rows"),
    synthetic_rows=integer("The rows made up for each fold of a table, which the teacher labels; 0 for none"),
    data=Flag("The run's data, if it has moved"),
    **{name: _SPEC[name] for name in ("validation_data", "test_data", "encoding", "time_limit", "module")},
    **_LAUNCH,
    out=Flag("The run folder; by default RUN-student-ID"),
)
def distill(arguments: Arguments) -> int:
    return _run(distill_request(arguments.run_folder(), **arguments.options), arguments.started)


@command(
    "RUN [--trial ID] [--time_limit T] [FLAGS]",
    trial=Flag("The tower to repeat; by default the best, on a table within a tenth of the teacher's size"),
    teacher=Flag("The model that a table's refit learns from: a trial's id, best (the default) or none"),
    time_limit=Flag("The wall time of this command; images, sounds and series may use all of it"),
    data=Flag("The run's data, if it has moved"),
    validation_data=Flag("The run's validation data, if it has moved"),
    test_data=Flag("The run's test data, if it has moved"),
    **{name: _SPEC[name] for name in ("encoding", "module")},
)
def refit(arguments: Arguments) -> int:
    return _run(refit_request(arguments.run_folder(), **arguments.options), arguments.started)


@command(
    "[FLAGS] -- (search | replay) [ITS FLAGS]",
    nodes=integer("The number of nodes; more than one need Ray"),
    gpus_per_node=Flag("A number, or a type and a number, such as a100:4"),
    cpus_per_node=integer("The cores on each node; by default Slurm's, often one"),
    time=Flag("The wall time of each start: 4h, or as Slurm writes it, 4:00:00"),
    partition=Flag("Slurm's partition"),
    account=Flag("The account to charge"),
    mem=Flag("The memory on each node, such as 64G"),
    job_name=Flag("The job's name; by default phoenix- and the run folder's name"),
    setup=repeated("A shell line to run first, such as 'module load cuda'"),
    sbatch=repeated("Any other option of sbatch, as in --sbatch=--qos=high"),
    max_requeues=integer("The most times that the job puts itself back in the queue; by default 50"),
    dry_run=Flag("Prints the script, and writes and submits nothing", flags.DEFINE_boolean),
)
def submit(arguments: Arguments) -> None:
    from phoenix.api.submitting import submit_request  # This is slow to import, which a search is spared.

    words = arguments.operands(sys.maxsize)
    if not words or not (inner := {"search": search, "replay": replay}.get(words[0])):
        raise arguments.mistake("submit needs a command after its own flags: -- search ... or -- replay ...")
    request = _request(Arguments(words[0], inner.flags, words[1:], arguments.started))
    job = submit_request(request, words, **arguments.options)
    if job.id:
        print(f"Submitted batch job {job.id}")
        print_table([("Script:", job.script_file), ("Log:", job.log_file)])
        print(f"Next: {text.command('trials', job.out)}")
    else:
        sys.stdout.flush()
        sys.stdout.buffer.write(job.script)


@command(_SPEC_USAGE, **_SPEC)
def check(arguments: Arguments) -> None:
    if not (spec := arguments.flag_or_operand("spec")) and not arguments.options.get("data"):
        raise arguments.mistake("check needs --spec FILE, or --data PATH and --label NAME.")
    if lines := phoenix.check(spec, **arguments.options):
        print_lines([*lines, "The spec and the data are valid."])
    else:
        print("The spec is valid. It names no data, so a search needs --data and --label.")


def _request(arguments: Arguments) -> "Request":
    """Returns the request of a `search` or a `replay`."""
    if arguments.command == "replay":
        return replay_request(*arguments.operands(1), **arguments.options)
    arguments.operands(0)
    if not any(map(arguments.options.get, ("spec", "data", "set"))):
        raise arguments.mistake("search needs --spec FILE, or --data PATH and --label NAME.")
    return search_request(**arguments.options)


def _run(request: "Request", started: float) -> int:
    """Runs the request with a display of its progress, prints how it ended, and returns the exit code."""
    # Ray prints a dead node's log, and stdout is for results.
    with contextlib.redirect_stdout(sys.stderr if request.on_ray else sys.stdout):
        result = run_request(request, make_watcher(), started)
    print_lines((summarize_refit if request.refitted else summarize)(request, result))
    if signals.received:
        print("Run the same command again to resume.")
        return signals.exit_code()
    if request.refitted:
        return 0 if result.refit and result.refit.state == "completed" else 1
    return 0 if result.run.best_trial() else 1
