"""What `search` and `replay` share: the launch, and the closing summary."""

from collections import Counter
from pathlib import Path

from absl import flags

from phoenix import launch
from phoenix.cli import output, signals
from phoenix.cli.arguments import Arguments, define_text
from phoenix.cli.progress import make_observer
from phoenix.errors import UserError
from phoenix.runs.folder import Run
from phoenix.runs.trials import Trial
from phoenix.spec.request import Request

RUNS = Path("phoenix-runs")


def define_launch_flags(values: flags.FlagValues, default_out: str) -> None:
    define_text(values, "out", f"The run folder; by default {default_out}")
    define_text(values, "executor", "Where the trials run: local", "local")


def default_out(file: str) -> Path:
    return RUNS / Path(file.removesuffix(".gz").replace(":", "-")).stem


def launch_and_report(
    arguments: Arguments, request: Request, out: Path, original: tuple[Run, Trial] | None = None
) -> int:
    values = arguments.flags
    if values.executor != "local":
        raise UserError(f"--executor {values.executor} is not supported in this release; local is.")
    observer = make_observer()
    try:
        result = launch.search(request, Path(values.out or out), values.module, observer, arguments.started)
    finally:
        observer.close()
    run, history = result.run, result.run.history
    states = Counter(trial.state for trial in history.trials.values())
    counts = ", ".join(f"{count} {state}" for state, count in sorted(states.items())) or "none"
    print(f"Stopped: {result.ending.value}. Trials: {counts}, in {history.elapsed:.0f} s.")
    if ranked := history.ranked(run.objective):
        _report_winner(result, ranked[0], original, values.module)
    elif failed := [trial for trial in history.trials.values() if trial.state == "failed"]:
        print(f"No trial succeeded. Trial {failed[0].id} failed: {output.printable(str(failed[0].reason))}")
        print(f"Next: {output.command('trials', run.path)}")
    elif not signals.received:
        print("No trial had the time to train. Run the command again with a larger --time_limit.")
    if signals.received:
        print("Run the same command again to resume.")
        return signals.exit_code()
    return 0 if ranked else 1


def _report_winner(
    result: launch.SearchResult, winner: Trial, original: tuple[Run, Trial] | None, modules: list[str]
) -> None:
    run, metric = result.run, result.run.objective
    baseline = run.manifest.baseline[metric.name]
    trivial = "the mean" if metric.task == "regression" else "the classes' shares"
    print(f"Winner: trial {winner.id}" + (f" ({winner.reason})" if winner.reason else ""))
    print(f"  {output.blocks(winner.candidate)}\n  {output.hparams(winner.candidate)}")
    print(f"Validation {metric.name}: {output.number(winner.objective)}", end="")
    print(f" (baseline {output.number(baseline)}, from always predicting {trivial})")
    if metric.as_loss(winner.objective or 0) >= metric.as_loss(baseline or 0):
        print("  That is no better than the baseline.")
    if original:
        source, trial = original
        other = "" if source.manifest.fingerprints == run.manifest.fingerprints else ", on other data"
        score = f"{source.objective.name} {output.number(trial.objective)}"
        print(f"Trial {trial.id} of the original run: {score}{other}")
    if winner.test_metrics:
        print(f"Test: {output.scores(winner.test_metrics)}")
    data = run.spec.data.test_path or run.spec.data.path
    module_flags = [word for module in modules for word in ("--module", module)]
    print(f"Next: {output.command('predict', run.path, '--data', data, *module_flags)}")
