"""What `search`, `replay` and `distill` share: the launch, and how it ended."""

from collections import Counter
from pathlib import Path

from absl import flags

from phoenix import launch
from phoenix.cli import output, signals
from phoenix.cli.arguments import Arguments, define_text
from phoenix.cli.progress import make_observer
from phoenix.cli.summary import report_winner
from phoenix.errors import UserError
from phoenix.runs.adoption import Source
from phoenix.runs.folder import Run
from phoenix.runs.trials import Trial
from phoenix.spec.request import Request

RUNS = Path("phoenix-runs")


def define_launch_flags(values: flags.FlagValues, default_out: str) -> None:
    define_text(values, "out", f"The run folder; by default {default_out}")
    define_text(values, "executor", "Where the trials run: local", "local")


def default_out(file: str) -> Path:
    return RUNS / Path(file.removesuffix(".gz").replace(":", "-")).stem


def beside(run: Path, suffix: str) -> Path:
    folder = run if run.name not in ("", "..") else run.resolve()
    return folder.with_name(f"{folder.name}-{suffix}")


def require_own_folder(out: str | None, source: Run) -> None:
    if out and Path(out).resolve() == source.path.resolve():
        raise UserError(f"This needs a run folder of its own. Choose another --out than {source.path}.")


def launch_and_report(
    arguments: Arguments,
    request: Request,
    out: Path,
    original: tuple[Run, Trial] | None = None,
    source: Source | None = None,
) -> int:
    values = arguments.flags
    if values.executor != "local":
        raise UserError(f"--executor {values.executor} is not supported in this release; local is.")
    observer = make_observer()
    try:
        result = launch.search(
            request, Path(values.out or out), values.module, observer, arguments.started, source
        )
    finally:
        observer.close()
    run, history = result.run, result.run.history
    states = Counter(trial.state for trial in history.trials.values())
    counts = ", ".join(f"{count} {state}" for state, count in sorted(states.items())) or "none"
    print(f"Stopped: {result.ending.value}. Trials: {counts}, in {history.elapsed:.0f} s.")
    winner, last = run.winner(), run.manifest.replay_entries
    if not winner and last > 1 and (ended := history.trials.get(last)) and ended.state == "failed":
        print(f"The replay's last entry, trial {last}, has no score: {output.printable(str(ended.reason))}")
        print(f"Next: {output.command('trials', run.path)}")
    elif winner:
        report_winner(run, winner, original, values.module)
    elif failed := [trial for trial in history.trials.values() if trial.state == "failed"]:
        print(f"No trial succeeded. Trial {failed[0].id} failed: {output.printable(str(failed[0].reason))}")
        print(f"Next: {output.command('trials', run.path)}")
    elif not signals.received:
        what = "The replay did not have" if last > 1 else "No trial had"
        print(f"{what} the time to train. Run the command again with a larger --time_limit.")
    if signals.received:
        print("Run the same command again to resume.")
        return signals.exit_code()
    return 0 if winner else 1
