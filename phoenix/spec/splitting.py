"""Reads from the settings how the rows are split into folds."""

from phoenix.core.folds import SplitBy
from phoenix.spec.settings import Settings


def describe_split(settings: Settings, by: SplitBy) -> str:
    """Says how a run's trials are validated, as in '5 folds, grouped by "subject"'."""
    folds = settings.training.folds
    return f"{folds} folds" if folds > 1 else "one holdout"
