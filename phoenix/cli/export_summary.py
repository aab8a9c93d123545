"""Says what `phoenix export` wrote, and what it measured."""

from collections.abc import Iterator, Mapping
from typing import Any

from phoenix.api import text


def export_summary(done: Mapping[str, Any]) -> Iterator[str]:
    """Yields the lines for a result of `phoenix.export`."""
    files = " and ".join(str(done[key]) for key in ("path", "header") if key in done)
    yield f"Exported trial {done['trial']} to {files}. {done['description']} describes it."
    yield f"Its model card is {done['card']}."
    differs = (
        f"it differs from `predict` by at most {done['largest_difference']:.1e}, "
        f"and by {done['mean_difference']:.1e} on average."
    )
    if "scores" not in done:
        yield f"It takes {done['size_bytes']:,} bytes. Reloaded without Phoenix, {differs}"
        return
    about = "" if done["ram_is_measured"] else "an estimated "
    yield f"It takes {done['size_bytes']:,} bytes, and {about}{done['ram_bytes']:,} for TFLite Micro's arena."
    if done["fine_tuned"]:
        before, after = (f"{100 * done[key]:.1f}" for key in ("cost_before_fine_tuning", "cost"))
        rows = done["compared_on"]
        yield f"On {rows}, fine-tuning cut the cost of quantising from {before} to {after} points."
    yield f"On {done['scored_on']}, {differs}"
    scores = [
        (name, *map(text.number, (x, done["float_scores"][name]))) for name, x in done["scores"].items()
    ]
    yield from text.table([("", "int8", "float"), *scores]) if scores else ()
