"""Holds `phoenix.explain`."""

import contextlib
import os
from collections.abc import Sequence
from dataclasses import asdict
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

from phoenix.api.arguments import as_list, require_whole
from phoenix.api.notes import notes_as_warnings
from phoenix.api.predicting import checked_dialect, open_predictor
from phoenix.api.process import Location
from phoenix.core.errors import UserError
from phoenix.data.options import Dialect
from phoenix.serving.explaining.explainer import Explainer
from phoenix.serving.predictor import Predictor

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

    from phoenix.api.staging import Data

RowNames: TypeAlias = bool | int | str | Sequence[int | str]


@notes_as_warnings()
def explain(
    run: Location,
    data: "Data | None" = None,
    y: "ArrayLike | None" = None,
    *,
    rows: RowNames = False,
    max_rows: int | None = None,
    trial: int | str | None = None,
    encoding: str | None = None,
    decimal_mark: Literal[".", ","] | None = None,
    day_first: bool | None = None,
    modules: Sequence[Location] = (),
) -> list[dict[str, Any]]:
    """Measures how much a trial's model relies on each input, or why it predicts what it does for some rows.

    Args:
        run: The run folder.
        data: Rows that the model was not trained on, as a path, a DataFrame or an array. By default they are
            the run's own, and each is predicted by the fold that validated on it.
        y: The labels of data in memory that has no column for them. Attributions need no labels.
        rows: True gives the attributions of the first rows. A list names rows by their lines in the file, or
            by their files or their sequences' ids. Rows in memory count from 1.
        max_rows: The most rows to use. By default it is as many as take up to about a minute.
        trial: A trial's id, "best" (the default), "best_tower" or "refit".
        encoding: The encoding of a text file that is not UTF-8.
        decimal_mark: The file's decimal mark, if it is not the training file's.
        day_first: Whether the file's 01/02/2026 is in February, if it differs from the training file.
        modules: Python files or modules that register the run's own blocks or provider.

    Returns:
        A dict for each `input`, the most important first, with its permutation `importance` and the `low` and
        `high` end of a 95% confidence interval. With `rows`, a dict for each `row`, whose `attributions` are
        sampled Shapley values that add up to its `output` less its `baseline`.
    """
    dialect = checked_dialect(encoding, decimal_mark, day_first)
    return explain_with(open_predictor(run, trial, modules), data, y, rows, max_rows, dialect)


def explain_with(
    predictor: Predictor, data: Any, y: Any, rows: RowNames, max_rows: int | None, dialect: Dialect
) -> list[dict[str, Any]]:
    """Does what `explain` does, with a model that is already open."""
    require_whole(2 if rows is False else 1, max_rows=max_rows)
    names = [] if isinstance(rows, bool) else list(map(str, as_list(rows)))
    if not (isinstance(rows, bool) or names):
        raise UserError("--rows names no row. Leave its value out to explain the first rows.")
    with contextlib.ExitStack() as stack:
        if data is None or isinstance(data, str | os.PathLike):
            if y is not None:
                raise UserError("y is for data in memory. A file has its own labels.")
            path = None if data is None else os.fspath(data)
        else:
            from phoenix.api import applying  # It imports pandas, which slows the start of Keras.

            path = stack.enter_context(applying.as_file(predictor, applying.named(predictor, data), y))
        explainer = Explainer(predictor, path, dialect)
        if rows is False:
            return list(map(asdict, explainer.importances(max_rows).ranked))
        return explainer.attributions(names, max_rows)
