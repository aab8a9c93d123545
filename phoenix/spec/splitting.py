"""Reads from the settings how the rows are split into folds."""

from phoenix.core.folds import SplitBy
from phoenix.spec.settings import Settings


def split_key(given: str) -> str | None:
    """Reads `split_by_group` or `split_by_time`, as a column, as "" for none, or as None to detect one."""
    return "" if given.lower() == "none" else given or None


def describe_split(settings: Settings, by: SplitBy) -> str:
    """Says how a run's trials are validated, as in '5 folds, grouped by "subject"'."""
    folds, data = settings.training.folds, settings.data
    parts = [f"{folds} folds" if folds > 1 else "one holdout"]
    if data.fold_column:
        parts.append(f'from column "{data.fold_column}"')
    if group := split_key(data.split_by_group):
        parts.append(f'grouped by "{group}"')
    if by == "time":
        time = split_key(data.split_by_time)
        parts.append(f'in the order of "{time}"' if time else "in the order of the rows")
    return ", ".join(parts)
