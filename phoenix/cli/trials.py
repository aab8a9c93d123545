import csv
import sys

from absl import flags

from phoenix.cli import output
from phoenix.cli.arguments import Arguments, define_format
from phoenix.runs.folder import Run
from phoenix.runs.trials import Trial

USAGE = "RUN [--format table|csv|json]"

_CSV_COLUMNS = (
    "id",
    "state",
    "kind",
    "objective",
    "architecture",
    "parents",
    "parameters",
    "steps",
    "reason",
)


def define_flags(values: flags.FlagValues) -> None:
    define_format(values, "table", "csv", "json")


def run(arguments: Arguments) -> int:
    run = Run(arguments.run_folder())
    trials = run.leaderboard()
    if arguments.flags.format == "json":
        output.print_json([trial.to_json() for trial in trials])
    elif arguments.flags.format == "csv":
        rows = [_flat(trial) for trial in trials]
        columns = dict.fromkeys([*_CSV_COLUMNS, *(name for row in rows for name in row)])
        writer = csv.DictWriter(sys.stdout, list(columns), lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows)
    else:
        header = "id", "state", run.objective.name, "parameters", "steps", "seconds", "architecture"
        output.print_table([header, *map(_row, trials)])
    return 0


def _row(trial: Trial) -> tuple[object, ...]:
    return (
        trial.id,
        trial.state,
        output.number(trial.objective),
        "-" if trial.parameters is None else f"{trial.parameters:,}",
        f"{trial.steps:,}",
        f"{sum(trial.seconds.values()):.1f}",
        output.blocks(trial.candidate) + (f"  ({trial.reason})" if trial.reason else ""),
    )


def _flat(trial: Trial) -> dict[str, object]:
    fields = trial.to_json()
    row = {name: fields[name] for name in _CSV_COLUMNS}
    row |= {name: " ".join(map(str, fields[name])) for name in ("architecture", "parents")}
    for group in ("metrics", "hparams", "seconds"):
        row |= {f"{group}.{name}": value for name, value in fields[group].items()}
    return row
