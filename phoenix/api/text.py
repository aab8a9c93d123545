"""Formats numbers, trials and commands for people to read."""

import shlex
from collections.abc import Iterable, Sequence

from phoenix.core.candidate import Candidate, hparams_text
from phoenix.core.estimate import Bounded
from phoenix.core.graph_text import graph_text
from phoenix.core.metrics import Scores
from phoenix.core.terminal import printable
from phoenix.core.trial import Trial


def number(value: float | None) -> str:
    """Returns a number with four significant digits, or a dash for None."""
    if value is None:
        return "-"
    return f"{value:,.0f}" if 1e4 <= abs(value) < 1e15 else f"{value:#.4g}".rstrip(".")


def bounded(score: Bounded, title: str = "95% CI ") -> str:
    """Returns a score, and its confidence interval if it has one."""
    ends = "" if score.low is None else f" ({title}{number(score.low)} to {number(score.high)})"
    return number(score.value) + ends


def blocks(candidate: Candidate) -> str:
    """Returns a candidate's blocks, and the trials that it joins or is taught by."""
    own, config = graph_text(candidate.architecture), candidate.config
    if config.members:
        return f"{own}, added to {trials(config.members)}" if own else f"ensemble of {trials(config.members)}"
    if config.repeats:
        own = f"{own}, refit of trial {config.repeats}"
    return f"{own}, taught by {trials(config.teachers)}" if config.teachers else own


def trials(ids: Sequence[int]) -> str:
    """Returns "trial 1" or "trials 1, 2"."""
    return f"trial{'s' * (len(ids) > 1)} {', '.join(map(str, ids))}"


def model(trial: Trial) -> list[str]:
    """Returns lines with a tower's blocks and hyperparameters, or with an ensemble's towers."""
    if trial.candidate.kind != "ensemble":
        return [blocks(trial.candidate), hparams_text(trial.candidate.hparams)]
    return [f"{part.share:4.0%} trial {part.trial}: {graph_text(part.architecture)}" for part in trial.towers]


def scores(metrics: Scores) -> str:
    """Returns the metrics' names and values on one line."""
    return ", ".join(f"{name} {number(value)}" for name, value in metrics.items())


def test_scores(trial: Trial, objective: str) -> str:
    """Returns the trial's test metrics on one line, with the objective's confidence interval."""
    values = {name: number(value) for name, value in (trial.test_metrics or {}).items()}
    values |= {objective: bounded(trial.test_objective)} if trial.test_objective else {}
    return ", ".join(map(" ".join, values.items()))


def command(*words: object) -> str:
    """Returns a phoenix command, quoted for the shell."""
    return shlex.join(["phoenix", *map(str, words)])


def table(rows: Iterable[Iterable[object]]) -> list[str]:
    """Returns a line for each row, with the columns aligned. rich would take a minute for 100,000 trials."""
    columns = [list(map(str, column)) for column in zip(*rows, strict=True)]
    columns = [cells if "".join(cells).isprintable() else list(map(printable, cells)) for cells in columns]
    template = "  ".join(f"%-{max(map(len, cells))}s" for cells in columns)
    return [(template % row).rstrip() for row in zip(*columns, strict=True)]
