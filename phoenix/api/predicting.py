"""Holds the functions that apply or export a trial's model.

They import pandas only for data in memory, since Keras loads more quickly in a process without it.
"""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from phoenix.api.csv_output import write_predictions
from phoenix.api.exporting import export_model
from phoenix.api.notes import notes_as_warnings
from phoenix.api.process import Location, import_modules, owns_process
from phoenix.core.errors import UserError
from phoenix.data.options import Dialect
from phoenix.serving.exported_predictor import open_export
from phoenix.serving.predictor import Predictor
from phoenix.spec.files import PATH_FIELDS

if TYPE_CHECKING:
    import pandas as pd
    from numpy.typing import ArrayLike

    from phoenix.api.staging import Data


@notes_as_warnings()
def predict(
    run: Location,
    data: "Data",
    *,
    trial: int | str | None = None,
    export: Location | None = None,
    out: Location | None = None,
    threshold: float | None = None,
    interval: float | None = None,
    encoding: str | None = None,
    decimal_mark: Literal[".", ","] | None = None,
    day_first: bool | None = None,
    modules: Sequence[Location] = (),
) -> "pd.DataFrame | None":
    """Predicts each row of the data. To predict many times, `phoenix.load` the run once instead.

    Args:
        run: The run folder.
        data: A path, a DataFrame or an array, with or without the label.
        trial: A trial's id, "best" (the default), "best_tower" or "refit".
        export: An export of the run, which then computes the predictions in its own runtime.
        out: A CSV file to write, or "-" for stdout. A large file is then predicted a part at a time.
        threshold: The probability above which the positive class, or a tag, is predicted.
        interval: A level such as 0.9, which adds the columns `lower` and `upper` to a regression.
        encoding: The encoding of a text file that is not UTF-8.
        decimal_mark: The file's decimal mark, if it is not the training file's.
        day_first: Whether the file's 01/02/2026 is in February, if it differs from the training file.
        modules: Python files or modules that register the run's own blocks or provider.

    Returns:
        A DataFrame with the prediction and each class's probability, or None if it was written to `out`.
    """
    path = os.fspath(data) if isinstance(data, str | os.PathLike) else None
    if out and path and os.path.realpath(out) == os.path.realpath(path):
        raise UserError(f"--out {out} is the data file itself. Choose another.")
    dialect = checked_dialect(encoding, decimal_mark, day_first)
    predictor = open_predictor(run, trial, modules, export).adjusted(threshold=threshold, interval=interval)
    if out and path:
        parts = predictor.predict(path, dialect=dialect)
    else:
        import pandas as pd

        from phoenix.api import applying

        if not out:
            return pd.DataFrame(applying.typed_predictions(predictor, data, dialect))
        parts = iter([applying.predict(predictor, data, dialect)])
    write_predictions(parts, os.fspath(out), list(map(predictor.settings.get, PATH_FIELDS)))
    return None


@notes_as_warnings()
def evaluate(
    run: Location,
    data: "Data",
    y: "ArrayLike | None" = None,
    *,
    trial: int | str | None = None,
    export: Location | None = None,
    threshold: float | None = None,
    encoding: str | None = None,
    decimal_mark: Literal[".", ","] | None = None,
    day_first: bool | None = None,
    modules: Sequence[Location] = (),
) -> dict[str, float | None]:
    """Scores a trial's model on labelled data, and returns the metrics by name.

    `y` holds the labels of data in memory that has no column for them. The other arguments are `predict`'s.
    """
    dialect = checked_dialect(encoding, decimal_mark, day_first)
    predictor = open_predictor(run, trial, modules, export).adjusted(threshold=threshold)
    if y is None and isinstance(data, str | os.PathLike):
        return predictor.evaluate(os.fspath(data), dialect=dialect)
    from phoenix.api import applying

    return applying.evaluate(predictor, data, y, dialect)


@notes_as_warnings()
def export(
    run: Location,
    format: Literal["keras", "saved_model", "tflite", "onnx", "c", "source", "mlflow"],
    out: Location,
    *,
    trial: int | str = "best",
    interval: float | None = None,
    quantize: bool = False,
    int8: bool = False,
    data: Location | None = None,
    encoding: str | None = None,
    modules: Sequence[Location] = (),
    verbose: bool = True,
) -> dict[str, Any]:
    """Writes a model that predicts without Phoenix, after checking that it predicts the same.

    Args:
        run: The run folder.
        format: The format of the model.
        out: The file to write, or the folder of a SavedModel, of source or of an MLflow model.
        trial: A trial's id, "best", "best_tower" or "refit".
        interval: A level such as 0.9, which adds the outputs `lower` and `upper` to a regression.
        quantize: Stores a TFLite model's weights in 8 bits.
        int8: Makes all of a TFLite model's weights, activations, inputs and outputs integers, as "c" does.
        data: The rows on which an int8 model is calibrated, in place of the run's training data.
        encoding: The encoding of that file, if it is text and not UTF-8.
        modules: Python files or modules that register the run's own blocks or provider.
        verbose: Whether to print the progress on stderr.

    Returns:
        The `trial`'s id, the model's `path` and `size_bytes`, the paths of its JSON `description` and of its
        model `card`, and its `largest_difference` and `mean_difference` from `predict`. An int8 model adds
        its arena and its scores.
    """
    predictor = open_predictor(run, trial, modules).adjusted(interval=interval)
    return export_model(
        predictor, format, out, verbose, quantize=quantize, int8=int8, data=data, encoding=encoding
    )


def checked_dialect(encoding: str | None, decimal_mark: str | None, day_first: bool | None) -> Dialect:
    if decimal_mark not in (None, ".", ","):
        raise UserError(f'decimal_mark takes "." or ",", not {decimal_mark!r}.')
    if day_first not in (None, True, False):
        raise UserError(f"day_first takes True or False, not {day_first!r}.")
    return Dialect(decimal_mark=decimal_mark, encoding=encoding, day_first=day_first)


def open_predictor(
    run: Location, trial: int | str | None, modules: Sequence[Location], export: Location | None = None
) -> Predictor:
    import_modules(modules)
    name = None if trial is None else str(trial)
    if export is not None:
        return open_export(Path(run), Path(export), name, owns_process=owns_process.get())
    return Predictor(Path(run), "best" if name is None else name, owns_process=owns_process.get())
