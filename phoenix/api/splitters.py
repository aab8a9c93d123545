"""Takes the ways in which Python users say how to split rows: splitters, and arrays of groups or times."""

import functools
from collections.abc import Iterable, Mapping
from typing import Any, Protocol, TypeAlias

import numpy as np

from phoenix.core.arrays import Array
from phoenix.core.errors import UserError
from phoenix.planning.request import Splitter


class CrossValidator(Protocol):
    """Describes scikit-learn's splitters, such as GroupKFold."""

    def split(self, X: Any, y: Any, groups: Any) -> Iterable[tuple[Array, Array]]: ...


FoldsLike: TypeAlias = int | str | CrossValidator | Iterable[tuple[Any, Any]]


def as_splitter(folds: Any, x: Any = None) -> Splitter | None:
    """Returns the splitter that `folds` stands for, if it is not a number or a column. `x` is the data."""
    if isinstance(folds, str | bytes) or not (hasattr(folds, "split") or isinstance(folds, Iterable)):
        return None
    return functools.partial(_split, folds if hasattr(folds, "split") else list(folds), x)


def _split(folds: Any, x: Any, labels: Array, groups: Array | None) -> Iterable[tuple[Array, Array]]:
    if isinstance(folds, list):
        return folds
    has_rows = getattr(x, "shape", ())[:1] == (len(labels),)
    return iter(folds.split(x if has_rows else np.zeros((len(labels), 1)), labels, groups))


def index_if_named(data: Any, key: Any) -> Any:
    """Returns a DataFrame's index if the key is its name and no column's, and otherwise the key."""
    is_its_name = isinstance(key, str) and key == getattr(getattr(data, "index", None), "name", None)
    return data.index if is_its_name and key not in getattr(data, "columns", ()) else key


def with_key_column(data: Any, keyword: str, values: Any) -> tuple[Any, str]:
    """Adds an array of groups or of times to data in memory, and returns the data and the column's name."""
    from phoenix.api.staging import as_frame, is_location  # This loads pandas, which a command is spared.

    if data is None or is_location(data):
        raise UserError(f"{keyword} takes an array only beside data in memory. Name the file's column.")
    is_arrays = isinstance(data, Mapping) and np.ndim(data.get("x", 0)) > 1
    frame = None if is_arrays else as_frame(data)
    rows = len(frame) if frame is not None else len(data["x"] if is_arrays else data)
    if np.shape(values) != (rows,):
        raise UserError(f"The data has {rows:,} rows, but {keyword} has the shape {np.shape(values)}.")
    if frame is None:
        return (dict(data) if is_arrays else {"x": data}) | {keyword: np.asarray(values)}, keyword
    return frame.assign(**{keyword: np.asarray(values)}), keyword
