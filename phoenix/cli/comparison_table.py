"""Lays out what `phoenix.compare` returns, with a column for each run."""

from collections.abc import Iterator
from typing import Any

from phoenix.api import text
from phoenix.core.estimate import Bounded

_VERDICTS = {True: "worse, beyond noise", False: "within noise of the best", None: "too few rows to tell"}


def comparison_lines(runs: list[dict[str, Any]]) -> Iterator[str]:
    """Yields the table, and then what its figures mean."""
    columns = [_cells(run) for run in runs]
    yield from text.table([title, *(column[title] for column in columns)] for title in columns[0])
    yield "The ranges are 95% confidence intervals."
    if "score" in (first := runs[0]):
        groups = f", in {first['groups']:,} groups" * (first["groups"] < first["rows"])
        allowance = f", and allow for {len(runs)} runs being compared" * (len(runs) > 2)
        yield f"The differences are paired on the same {first['rows']:,} rows{groups}{allowance}."
    else:
        yield "To test whether a difference is beyond noise, add --data with rows that no run has seen."
    yield from (f"{run['run']}: {run['estimate']['note']}" for run in runs if run["estimate"]["note"])


def _cells(run: dict[str, Any]) -> dict[str, str]:
    cells = {
        "Run": run["run"],
        "Data": run["data"],
        "Label": ", ".join(run["label"]),
        "Split": run["split"],
        "Objective": run["objective"],
        "Estimate": _range(run["estimate"]),
        "Baseline": _range(run["estimate"]["baseline"]),
        "Parameters": f"{run['parameters']:,}",
        "Trials": f"{run['trials']:,}",
        "Seconds": f"{run['seconds']:,.0f}",
    }
    if "score" not in run:
        return cells
    return cells | {
        f"{run['score']['metric']} on --data": _range(run["score"]),
        "Difference": "" if run["is_best"] else _range(run["difference"]),
        "Verdict": "the best" if run["is_best"] else _VERDICTS[run["beyond_noise"]],
    }


def _range(score: dict[str, Any]) -> str:
    return text.bounded(Bounded(score["value"], score["low"], score["high"]), title="")
