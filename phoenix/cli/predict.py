import csv
import itertools
import os
from collections.abc import Iterable, Iterator

from absl import flags

from phoenix.cli.arguments import Arguments, define_module, define_text, define_trial
from phoenix.cli.output import printable, warn, whole_output
from phoenix.errors import UserError

USAGE = "RUN --data PATH [--trial ID] [--out FILE]"


def define_flags(values: flags.FlagValues) -> None:
    define_text(values, "data", "The rows to predict, with or without the label")
    define_trial(values)
    define_text(values, "out", "The CSV file to write; by default standard output")
    define_module(values)


def run(arguments: Arguments) -> int:
    from phoenix.serving.predictor import Predictor  # slow to import, which --help is spared

    folder, data, out = arguments.run_folder(), arguments.required("data"), arguments.flags.out
    if out and os.path.realpath(out) == os.path.realpath(data):
        raise UserError(f"--out {out} is the data file itself. Choose another.")
    arguments.load_modules()
    parts = Predictor(folder, arguments.flags.trial, warn, owns_process=True).predict(data, warn)
    first = next(parts)  # most mistakes show here, before anything is written
    with whole_output(out) as file:
        writer, clean = csv.writer(file, lineterminator="\n"), _printable if file.isatty() else iter
        writer.writerow(clean(first))
        for columns in itertools.chain([first], parts):
            writer.writerows(zip(*(clean(column.tolist()) for column in columns.values()), strict=True))
    return 0


def _printable(cells: Iterable[object]) -> Iterator[object]:
    return (printable(str(cell)) for cell in cells)
