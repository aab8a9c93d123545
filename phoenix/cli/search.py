from pathlib import Path

from absl import flags

from phoenix.cli.arguments import Arguments
from phoenix.cli.running import Launch, define_launch_flags, launch_and_report
from phoenix.cli.spec_flags import define_spec_flags, request_from_flags
from phoenix.runs.folder import default_out
from phoenix.spec.files import read_spec

USAGE = "(--spec FILE | --data PATH --label NAME) [FLAGS]"


def define_flags(values: flags.FlagValues) -> None:
    define_spec_flags(values)
    define_launch_flags(values, "phoenix-runs/<the spec's or the data's name>")


def run(arguments: Arguments) -> int:
    return launch_and_report(arguments, plan(arguments))


def plan(arguments: Arguments) -> Launch:
    arguments.operands(0)
    spec = arguments.flags.spec
    if not (spec or arguments.flags.data or arguments.flags.set):
        raise arguments.mistake("search needs --spec FILE, or --data PATH and --label NAME.")
    request = request_from_flags(arguments, read_spec(spec) if spec else None)
    return Launch(request, Path(arguments.flags.out or default_out(spec or request.spec.data.path)))
