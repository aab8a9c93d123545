"""What Phoenix made of the data, in words, so that a wrong inference is seen before it costs time."""

from phoenix.data.columns import CategoricalColumn, NumericColumn
from phoenix.data.dataset import Dataset
from phoenix.data.labels import ClassLabel

_MOST_NAMES = 30


def summarize(dataset: Dataset, source: str) -> list[str]:
    fitted, label = dataset.preprocessing, dataset.preprocessing.label
    rows = [f"{dataset.training_rows:,} rows"]
    if validation_rows := len(dataset.examples.truth) - dataset.training_rows:
        rows.append(f"{validation_rows:,} to validate on")
    if dataset.test:
        rows.append(f"{len(dataset.test.truth):,} to test on")
    layout = "" if fitted.has_header else ", no header"
    layout += ", decimal commas" if fitted.decimal_mark == "," else ""
    task = f'Task: {label.task} of column "{label.name}"'
    if isinstance(label, ClassLabel):
        task += f", {label.outputs} classes: {_listed(list(label.classes))}"
        task += "" if label.positive is None else f" (positive: {label.classes[label.positive]})"
    lines = [f"Data: {source}, {', '.join(rows)}{layout}", task]
    for title, kind in (("Numeric", NumericColumn), ("Categorical", CategoricalColumn)):
        if names := [column.name for column in fitted.columns if isinstance(column, kind)]:
            lines.append(f"{title} columns ({len(names)}): {_listed(names)}")
    return lines + ([f"Row weights: {fitted.weight}"] if fitted.weight else [])


def _listed(names: list[str]) -> str:
    return ", ".join(names[:_MOST_NAMES]) + (", ..." if len(names) > _MOST_NAMES else "")
