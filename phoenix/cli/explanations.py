"""Lays out what `phoenix explain` found."""

from collections.abc import Iterator, Sequence
from typing import Any

from phoenix.api import text

_MOST_SHOWN = 10  # of a row's attributions
_LONGEST_VALUE = 40


def importance_table(importances: Sequence[dict[str, Any]]) -> list[list[str]]:
    numbers = "importance", "low", "high"
    rows = ([one["input"], *(text.number(one[key]) for key in numbers)] for one in importances)
    return [["input", *numbers], *rows]


def attribution_lines(records: Sequence[dict[str, Any]]) -> Iterator[str]:
    """Yields each row's prediction, and then its largest attributions."""
    for number, one in enumerate(records):
        place = f"{one['unit'].capitalize()} {one['row']}" + (
            f", step {one['step']}" if "step" in one else ""
        )
        predicted = "" if one["explained"] == "prediction" else f"{one['prediction'] or 'no tag'}, with "
        output, baseline = text.number(one["output"]), text.number(one["baseline"])
        yield from [""] * bool(number)
        yield f"{place}: {predicted}{one['explained']} {output}, from a baseline of {baseline}"
        ranked = sorted(one["attributions"], key=lambda part: -abs(part["attribution"]))
        rows = [
            (_signed(part["attribution"]), part["input"], part["value"][:_LONGEST_VALUE])
            for part in ranked[:_MOST_SHOWN]
        ]
        if rest := ranked[_MOST_SHOWN:]:
            rows.append((_signed(sum(part["attribution"] for part in rest)), f"({len(rest):,} more)", ""))
        yield from (f"  {line}" for line in text.table(rows))


def flat_attributions(records: Sequence[dict[str, Any]]) -> list[dict[str, Any]]:
    """Returns a record for each attribution, with its row's keys."""
    return [
        {key: value for key, value in one.items() if key != "attributions"}
        | part
        | {"span": " ".join(map(str, part["span"] or ()))}
        for one in records
        for part in one["attributions"]
    ]


def _signed(value: float) -> str:
    return "+" * (value >= 0) + text.number(value)
