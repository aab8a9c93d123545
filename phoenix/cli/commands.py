"""Defines the commands that take no spec. Each calls its function of the API, and prints the result."""

import os
import sys

from absl import flags

import phoenix
from phoenix.api import text
from phoenix.api.arguments import require_choice
from phoenix.cli.comparison_table import comparison_lines
from phoenix.cli.explanations import attribution_lines, flat_attributions, importance_table
from phoenix.cli.export_summary import export_summary
from phoenix.cli.flags import (
    DIALECT,
    ENCODING,
    EXPORT,
    FORMAT,
    INTERVAL,
    MODULE,
    THRESHOLD,
    TRIAL,
    Arguments,
    Flag,
    command,
    integer,
    optional_list,
    repeated,
)
from phoenix.cli.output import print_csv, print_json, print_json_lines, print_lines, print_note, print_table


@command(
    "RUN --data PATH [--trial ID | --export FILE] [--out FILE] [--threshold P] [--interval LEVEL]",
    data=Flag("The rows to predict, with or without the label"),
    out=Flag("The CSV file to write; by default standard output"),
    **THRESHOLD | INTERVAL | DIALECT | TRIAL | EXPORT | MODULE,
)
def predict(arguments: Arguments) -> None:
    out = arguments.options.pop("out", None) or "-"
    phoenix.predict(arguments.run_folder(), out=out, **arguments.requiring("data"))


@command(
    "RUN --data PATH [--trial ID | --export FILE] [--threshold P] [--format table|json]",
    data=Flag("The rows to score, with the label; of a folder with splits, test/ or else val/"),
    **THRESHOLD | DIALECT | TRIAL | EXPORT | FORMAT | MODULE,
)
def evaluate(arguments: Arguments) -> None:
    format = arguments.options.pop("format", "table")
    scores = phoenix.evaluate(arguments.run_folder(), **arguments.requiring("data"))
    if format == "json":
        print_json(scores)
    else:
        print_table((name, text.number(value)) for name, value in scores.items())


@command(
    "RUN [--data PATH] [--trial ID] [--rows [NAME,...]] [--format table|csv|json]",
    data=Flag("Rows that the model was not trained on; by default the run's validation rows"),
    rows=optional_list("Gives each row's attributions. It may name the rows, by line, file or sequence"),
    max_rows=integer("The most rows to use; by default as many as take up to about a minute"),
    format=Flag("table (the default), csv or json"),
    **DIALECT | TRIAL | MODULE,
)
def explain(arguments: Arguments) -> None:
    format, rows = arguments.options.pop("format", "table"), arguments.optional_list("rows")
    require_choice("format", format, ("table", "csv", "json"))
    found = phoenix.explain(arguments.run_folder(), rows=rows, **arguments.options)
    if format == "json":
        print_json_lines(found)
    elif format == "csv":
        records = flat_attributions(found) if rows else found
        print_csv([*map(list, records[:1]), *(record.values() for record in records)])
    elif rows:
        print_lines(attribution_lines(found))
    else:
        print_table(importance_table(found))


@command(
    "RUN RUN... [--data PATH [--objective NAME]] [--format table|json]",
    data=Flag("Labelled rows that no run has seen, on which the differences are tested"),
    objective=Flag("The metric on those rows; by default the first run's objective"),
    **DIALECT | FORMAT | MODULE,
)
def compare(arguments: Arguments) -> None:
    format = arguments.options.pop("format", "table")
    runs = phoenix.compare(arguments.operands(sys.maxsize), **arguments.options)
    if format == "json":
        print_json(runs)
    else:
        print_lines(comparison_lines(runs))


@command(
    "RUN [--format table|csv|json] [--pareto parameters|flops|latency|size|ram]",
    format=Flag("table (the default), csv or json"),
    pareto=repeated(
        "Lists only the trials that no other beats in both the objective and this cost; repeatable"
    ),
)
def trials(arguments: Arguments) -> None:
    from phoenix.api.inspecting import listed_trials

    format = arguments.options.setdefault("format", "table")
    rows = listed_trials(arguments.run_folder(), **arguments.options)
    if format == "json":
        print_json_lines(rows)
    elif format == "csv":
        print_csv(rows)
    else:
        print_table(rows)


@command("RUN [--trial ID]", **TRIAL)
def show(arguments: Arguments) -> None:
    rows = []
    for title, value in phoenix.show(arguments.run_folder(), **arguments.options).items():
        first, *others = value.split("\n") if title == "Graph" else [value]  # Other breaks are users' text.
        rows += [(title, first), *(("", line) for line in others)]
    print_table(rows)


@command(
    "RUN --format FORMAT --out PATH [--trial ID] [--int8 [--data PATH]]",
    format=Flag("keras, saved_model, tflite, onnx, mlflow, source, or c for an int8 file as a C array"),
    out=Flag("The file or folder. PATH.json describes the model, and PATH.card.md is its model card"),
    quantize=Flag("Stores a TFLite model's weights in 8 bits", flags.DEFINE_boolean),
    int8=Flag("Makes a TFLite model all integers, for a microcontroller", flags.DEFINE_boolean),
    data=Flag("The rows on which an int8 model is calibrated; by default the run's training data"),
    **INTERVAL | ENCODING | TRIAL | MODULE,
)
def export(arguments: Arguments) -> None:
    folder, options = arguments.run_folder(), arguments.requiring("format", "out")
    os.environ["CUDA_VISIBLE_DEVICES"] = "-1"  # An export needs no GPU, and a search may be using it.
    done = phoenix.export(folder, **options)
    print_lines(export_summary(done))


@command(
    "RUN [--out FILE] [--tensorboard FOLDER] [--data PATH | --without_data]",
    out=Flag("The HTML file to write; by default RUN/report.html"),
    tensorboard=Flag("A folder to write TensorBoard's logs to as well"),
    without_data=Flag("Leaves out what shows rows of the data, or runs the model", flags.DEFINE_boolean),
    data=Flag("The run's training data if it has moved, or its validation data if it has any"),
    **ENCODING | MODULE,
)
def report(arguments: Arguments) -> None:
    print(phoenix.write_report(arguments.run_folder(), **arguments.options))


@command(
    "--table CSV --parameters a,b,c --objective COLUMN --goal maximize|minimize --max_trials N [FLAGS]",
    table=Flag("A table with a row for each candidate"),
    parameters=Flag("The columns that make a candidate", flags.DEFINE_list),
    objective=Flag("The column of results; an empty cell is a failed trial"),
    goal=Flag("maximize or minimize"),
    strategy=repeated("By default auto. Several, with commas or repeated, or all, are compared"),
    max_trials=integer("The distinct rows that each search evaluates"),
    repeats=integer("The searches with each strategy; by default 1"),
    seed=integer("The seed of the first repeat; the others count on from it"),
    workers=integer("The trials that run at once; by default 1"),
    cost=Flag("A column of the trials' durations, which workers take and auto weighs"),
    pareto=repeated("A column of costs. Searches for the Pareto front against it; repeatable"),
    plot=Flag("A file for the best-so-far curves: .png, .svg or .pdf"),
    set=repeated("A strategy's options, as in --set 'pso.popsize: 10'"),
    **ENCODING | FORMAT | MODULE,
)
def simulate(arguments: Arguments) -> None:
    arguments.operands(0)
    format = arguments.options.pop("format", "table")
    result = phoenix.simulate(**arguments.requiring("table", "parameters", "objective", "goal", "max_trials"))
    if format == "json":
        rows = {name: one["rows"] for name, one in result["strategies"].items()}
        print_json(rows if len(rows) > 1 else next(iter(rows.values())))
        return
    objective, optimum = arguments.options["objective"], text.number(result["optimum"])
    front = result.get("front")
    titles = ["hypervolume"] if front else []
    lines = [("strategy", *titles, "rank", f"median {objective}", "found the best", "trials", "time")]
    strategies = result["strategies"].items()
    for name, one in sorted(strategies, key=lambda item: (-item[1].get("hypervolume", 0), item[1]["rank"])):
        volume = [f"{one['hypervolume']:.1%}"] if front else []
        median, found = text.number(one["median"]), f"{one['found_best']} of {len(one['rows'])}"
        rank, count = f"{one['rank']:,.1f}", f"{one['trials']:,.0f}"
        lines.append((name, *volume, rank, median, found, count, text.number(one["time"])))
    print_table(lines)
    if front:
        print(
            f"Hypervolume is the mean share of that of the table's Pareto front, which has {front:,} points."
        )
    print(f"Rank is the best row's, of {result['rows']:,}, as a geometric mean. Rank 1 has {optimum}.")


@command("[--module FILE]", **MODULE)
def blocks(arguments: Arguments) -> None:
    arguments.operands(0)
    print_table(block.values() for block in phoenix.list_blocks(**arguments.options))


@command(
    "[--data PATH] [--label NAME] [--out FILE]",
    data=Flag("The data that the spec names"),
    label=Flag("The column to predict"),
    out=Flag("A new file to write; by default standard output"),
    **ENCODING,
)
def init(arguments: Arguments) -> None:
    if (out := arguments.flag_or_operand("out")) and out != "-":
        phoenix.init(**arguments.options, out=out)
        print_note(f"Wrote {out}. Next: {text.command('check', '--spec', out)}")
    else:
        print(phoenix.init(**arguments.options), end="")
