"""Picks the command, and turns its failures into messages and exit codes."""

import contextvars
import gc
import io
import os
import pkgutil
import signal
import sys
import textwrap
import time

from phoenix import __version__
from phoenix.api.notes import notes_to
from phoenix.api.process import owns_process
from phoenix.cli import signals
from phoenix.core.errors import PhoenixError, ResumableError, UserError, suggest

COMMANDS = {
    "search": "Search for the best model of some data, or resume a search",
    "replay": "Train a trial again, with what it was built from, or given towers",
    "distill": "Teach one small tower what a run's best model knows",
    "refit": "Train one network on all rows, to stand in for a run's best model",
    "submit": "Run a search or a replay as a Slurm job",
    "predict": "Write a run's predictions for a file",
    "evaluate": "Score a run's model on a file with labels",
    "explain": "Measure which inputs a run's model relies on, overall or in each row",
    "compare": "Set runs side by side, and test their differences on new rows",
    "trials": "List a run's trials, best first",
    "show": "Describe one trial",
    "export": "Write a model that predicts without Phoenix",
    "report": "Write a run's results as one web page",
    "simulate": "Compare strategies on a table of recorded results",
    "check": "Check a spec and its data, without training",
    "blocks": "List the blocks that towers are made of",
    "init": "Write a spec to start from",
}
# These are in training.py, which takes longer to import. The others are in commands.py.
_TRAINING = "search", "replay", "distill", "refit", "submit", "check"
_OBJECTS_BETWEEN_COLLECTIONS = 20_000  # Python's own 700 makes it scan the libraries often while they load.


def main() -> None:
    """Runs the command in sys.argv, and exits."""
    started = time.monotonic()
    signals.install()
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    if isinstance(sys.stdout, io.TextIOWrapper) and sys.stdout.encoding == "ascii":  # Labels need not be.
        sys.stdout.reconfigure(encoding="utf-8")
    status = run(sys.argv[1:], started)
    gc.freeze()  # Otherwise Python scans every object several times as it exits.
    sys.exit(status)


def run(arguments: list[str], started: float) -> int:
    """Runs one command, and returns its exit code. `started` is when it began, by time.monotonic."""
    try:
        status = contextvars.copy_context().run(_dispatch, arguments, started)
        sys.stdout.flush()
        return status
    except BrokenPipeError:  # The reader has left, as in `phoenix predict | head`.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 128 + signal.SIGPIPE
    except (Exception, KeyboardInterrupt) as error:
        # An interrupted import may surface as any error.
        if signals.received:
            return signals.exit_code()
        if isinstance(error, OSError):
            error = ResumableError(f"{error}.")
        if not isinstance(error, PhoenixError):
            raise
        print(f"phoenix: {error}" if len(error.args) == 1 else error, file=sys.stderr)
        if isinstance(error, ResumableError):
            print("Fix that, then run the same command again: nothing finished is lost.", file=sys.stderr)
        return error.exit_code


def _dispatch(arguments: list[str], started: float) -> int:
    """Prints the help or the version, or else runs the named command."""
    if arguments[:1] == ["help"] and len(arguments) > 1:
        arguments = [arguments[1], "--help"]
    name = arguments[0] if arguments else "help"
    if name in ("help", "-h", "--help"):
        lines = "".join(f"  {command:<10}{summary}\n" for command, summary in COMMANDS.items())
        print(f"Usage: phoenix COMMAND [FLAGS]\n\n{lines}\n`phoenix COMMAND --help` lists a command's flags.")
        return 0
    if name == "--version":
        print(f"phoenix {__version__}")
        return 0
    if name not in COMMANDS:
        raise UserError(f'Unknown command "{name}".{suggest(name, COMMANDS)}')
    # These load absl and NumPy, which the list of commands is spared.
    from phoenix.cli.flags import Arguments
    from phoenix.cli.output import print_note

    command = pkgutil.resolve_name(f"phoenix.cli.{'training' if name in _TRAINING else 'commands'}:{name}")
    if {"-h", "--help"} & set(arguments):
        print(f"{COMMANDS[name]}.\n\nUsage: phoenix {name} {command.usage}\n")
        for flag, about in command.flags.items():
            print(textwrap.fill(f"  --{flag:<21}{about.help}", 100, subsequent_indent=" " * 25))
        return 0
    owns_process.set(True)
    with notes_to(lambda record: print_note(record.getMessage())):
        return command.run(Arguments(name, command.flags, arguments[1:], started)) or 0
