"""What the user said about their data."""

from dataclasses import dataclass

from phoenix.metrics import Task

# A path that starts with this names a data set that comes with scikit-learn.
BUILTIN_PREFIX = "sklearn:"
BUILTIN_NAMES = ("breast_cancer", "diabetes", "digits", "iris", "wine")


@dataclass(frozen=True)
class Dialect:
    """How to read a text file. Whatever is None is inferred."""

    has_header: bool | None = None
    delimiter: str | None = None
    decimal_mark: str | None = None


@dataclass(frozen=True)
class DataOptions:
    path: str
    label: str
    task: Task | None = None
    validation_path: str | None = None
    test_path: str | None = None
    weight: str | None = None
    positive_class: str | None = None
    numeric_columns: tuple[str, ...] = ()
    categorical_columns: tuple[str, ...] = ()
    ignore_columns: tuple[str, ...] = ()
    dialect: Dialect = Dialect()
