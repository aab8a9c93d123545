from pathlib import Path

from absl import flags

from phoenix.cli.arguments import Arguments, define_text
from phoenix.cli.output import warn
from phoenix.runs.folder import Run

USAGE = "RUN [--out FILE] [--tensorboard FOLDER]"


def define_flags(values: flags.FlagValues) -> None:
    define_text(values, "out", "The HTML file to write; by default RUN/report.html")
    define_text(values, "tensorboard", "A folder to write TensorBoard's logs to as well")


def run(arguments: Arguments) -> int:
    from phoenix.report.tensorboard import write_logs  # slow to import, which --help is spared
    from phoenix.report.writing import write_report

    run, out, logs = Run(arguments.run_folder(), warn), arguments.flags.out, arguments.flags.tensorboard
    print(write_report(run, Path(out) if out else None))
    if logs:
        write_logs(run, Path(logs))
    return 0
