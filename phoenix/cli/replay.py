from pathlib import Path

from absl import flags

from phoenix.cli.arguments import Arguments, define_trial
from phoenix.cli.running import default_out, define_launch_flags, launch_and_report
from phoenix.cli.spec_flags import define_spec_flags, request_from_flags
from phoenix.errors import UserError
from phoenix.runs.folder import Run
from phoenix.spec.document import Document
from phoenix.spec.files import read_spec
from phoenix.spec.replay import replay_spec

USAGE = "(RUN [--trial ID] | --spec FILE) [FLAGS]"


def define_flags(values: flags.FlagValues) -> None:
    define_trial(values)
    define_spec_flags(values, without=["strategy"])
    define_launch_flags(values, "RUN-replay-ID, or phoenix-runs/<the spec's name>")


def run(arguments: Arguments) -> int:
    values = arguments.flags
    if values.spec:
        if arguments.operands(1) or values["trial"].present:
            raise arguments.mistake("replay takes a run folder and a trial, or --spec, but not both.")
        document = read_spec(values.spec)
        if document.whole and not document.has("replay"):
            document.complain(
                "replay", "There is no replay { towers { ... } } here. To search, use `phoenix search`."
            )
        return launch_and_report(arguments, request_from_flags(arguments, document), default_out(values.spec))
    source = Run(arguments.run_folder())
    trial = source.find(values.trial)
    folder = source.path if source.path.name not in ("", "..") else source.path.resolve()
    if values.out and Path(values.out).resolve() == folder.resolve():
        raise UserError(f"A replay needs a run folder of its own. Choose another --out than {folder}.")
    document = Document(f"trial {trial.id} of {source.path}", replay_spec(source.spec, trial))
    if values.train_steps:
        document.spec.replay.ClearField("stop_step")  # it belongs to the original's schedule
    out = folder.with_name(f"{folder.name}-replay-{trial.id}")
    return launch_and_report(arguments, request_from_flags(arguments, document), out, trial)
