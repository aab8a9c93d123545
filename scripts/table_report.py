"""Prints the results of benchmark_tables.py as Markdown. Each cell is a mean over seeds and splits."""

import statistics
from typing import Any

import pandas as pd

_OUTLIER = "letter"  # Networks beat trees by so much there that it would decide the mean.
_ABOUT_A_SEARCH = {
    "best_tower": "Best tower's loss",
    "trials": "Trials",
    "first_result": "First result, s",
    "compiling": "Share compiling",
    "coordinator": "Coordinator's share",
    "megabytes": "Peak MB",
}


def print_table(title: str, cells: pd.DataFrame) -> None:
    rows = [[title, *cells.columns], ["---"] * (1 + len(cells.columns))]
    rows += [
        [name, *("" if pd.isna(cell) else f"{cell:,.5g}" for cell in row)] for name, row in cells.iterrows()
    ]
    print(*(f"| {' | '.join(row)} |" for row in rows), sep="\n", end="\n\n")


def compare(own: pd.Series, other: pd.Series) -> None:
    ratios = (own / other).dropna()
    if ratios.empty:
        return
    line = f"{own.name} against {other.name}: lower on {sum(ratios < 1)} of {len(ratios)}"
    line += f", and {statistics.geometric_mean(ratios):.3f} times its loss"
    if _OUTLIER in ratios and len(ratios) > 1:
        line += f" ({statistics.geometric_mean(ratios.drop(_OUTLIER)):.3f} without {_OUTLIER})"
    print(line, end="\n\n")


def print_report(results: list[dict[str, Any]], tables: list[str]) -> None:
    frame = pd.DataFrame([result for result in results if result["table"] in tables])
    if frame.empty:
        return

    def by_tool(column: str, how: str) -> pd.DataFrame:
        return frame.pivot_table(column, "table", "tool", how).reindex(tables).dropna(how="all")

    losses = by_tool("loss", "mean")
    print_table("Test loss", losses)
    if frame.duplicated(["table", "tool"]).any():
        print_table("Standard deviation", by_tool("loss", "std"))
        print_table("Runs", by_tool("loss", "count"))
    print_table("Seconds taken", by_tool("seconds", "mean"))
    for tool, searches in frame[frame["tool"].str.startswith(("phoenix", "earlier"))].groupby("tool"):
        means = searches.groupby("table")[list(_ABOUT_A_SEARCH)].mean()
        print_table(tool, means.rename(columns=_ABOUT_A_SEARCH))
    own = [tool for tool in losses if tool.startswith("phoenix")]
    for tool in own:
        for other in losses.columns.drop(own):
            compare(losses[tool], losses[other])
