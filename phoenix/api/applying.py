"""Applies a trial's model to a path, or to data in memory."""

import contextlib
import logging
import numbers
import os
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from PIL import Image

from phoenix.api.frames import IndexRoles
from phoenix.api.notes import notes_as_warnings, notes_to
from phoenix.api.staging import as_frame, in_memory, is_location, is_records, stage
from phoenix.core.arrays import Array, NamedArrays
from phoenix.core.errors import UserError
from phoenix.core.metrics import Scores
from phoenix.data.array_cells import vector_name
from phoenix.data.in_memory import is_one_value
from phoenix.data.options import DataFormat, Dialect, Kind
from phoenix.data.samples import Samples
from phoenix.data.sources.mixed import mixed_parts
from phoenix.serving.predictor import Predictor

logger = logging.getLogger(__name__)

_MOST_COLOURS = 4
_DATA_NAME = "The data"  # what messages call data in memory


@notes_as_warnings()
def predict(predictor: Predictor, data: Any, dialect: Dialect = Dialect()) -> NamedArrays:
    """Returns the columns of `phoenix predict`."""
    data, pipeline = named(predictor, data), predictor.pipeline
    form, reader = pipeline.data_format, pipeline.reader.table
    if form.kind in ("table", "mixed") and reader and isinstance(data, pd.DataFrame):
        table = reader.read_frame(IndexRoles.of(data).with_levels(data), _DATA_NAME, dialect)
        samples = mixed_parts([table], form) if form.kind == "mixed" else [Samples(table)]
        parts = list(map(predictor.predict_rows, pipeline.encode_to_predict(samples)))
    else:
        with as_file(predictor, data, None) as path:
            parts = list(predictor.predict(path, dialect))
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def typed_predictions(predictor: Predictor, data: Any, dialect: Dialect = Dialect()) -> NamedArrays:
    """Returns the columns of `predict`, with each prediction in the type that its label had."""
    return predictor.pipeline.targets.typed(predict(predictor, data, dialect))


def probabilities(predictor: Predictor, data: Any, dialect: Dialect = Dialect()) -> Array:
    """Returns a column for each of the primary task's classes or tags."""
    if not (choices := predictor.pipeline.targets[0].choices):
        raise UserError("The label is a regression target, which has no probabilities. Use predict.")
    columns = predict(predictor, data, dialect)
    return np.column_stack([pd.to_numeric(columns[f"probability_{choice}"]) for choice in choices])


def classes(predictor: Predictor) -> Array:
    """Returns the primary task's classes or tags, in the label's own type."""
    return predictor.pipeline.targets[0].typed_choices()


@notes_as_warnings()
def evaluate(predictor: Predictor, data: Any, y: Any, dialect: Dialect) -> Scores:
    """Scores the model on a labelled path, or on data in memory whose labels may be in `y`."""
    if y is not None and is_location(data):
        raise UserError("y is for data in memory. A file has its own labels.")
    with as_file(predictor, named(predictor, data), y) as path:
        return predictor.evaluate(path, dialect)


def named(predictor: Predictor, data: Any) -> Any:
    """Gives a plain matrix, or a list of texts, the names of the columns that the model knows."""
    form = predictor.pipeline.data_format
    takes_arrays = form.kind in ("arrays", "series") and not form.sequence_column
    if is_location(data) or (takes_arrays and isinstance(data, pd.DataFrame | Mapping)):
        return data
    if form.kind == "arrays":
        return {"x": data}
    plain = {column.name for column in predictor.pipeline.columns}
    kinds = dict(form.input_columns) or ({form.input_column: form.kind} if form.input_column else {})
    used = [*plain, *kinds]
    if (
        isinstance(data, pd.Series)
        and used
        and all(name in data or vector_name(name) in data for name in used)
    ):
        data = [data.to_dict()]  # It is one row.
    elif isinstance(data, Mapping):
        data = [data] if _is_one_row(data, plain, kinds) else data
    elif not plain and _are_cells(data, form):
        data = {next(iter(kinds), "path"): data}
    if (frame := as_frame(data)) is None:
        return data
    if isinstance(data, pd.DataFrame | Mapping) or hasattr(data, "to_pandas") or is_records(data):
        lacks_names = form.sequence_column and frame.index.nlevels == 2 and None in frame.index.names
        return frame.rename_axis((form.sequence_column, form.time_column)) if lacks_names else frame
    names = predictor.matrix_columns or list(kinds) or ["path"]
    if len(names) != frame.shape[1]:
        raise UserError(
            f"The model takes {len(names)} columns, but the data has {frame.shape[1]}. One row is x[None]."
        )
    return frame.set_axis(names, axis=1)


def _is_one_row(data: Mapping[str, Any], plain: set[str], kinds: Mapping[str, Kind]) -> bool:
    """Tells a dict of one row's values, some of which may be arrays, from a dict of columns."""
    simple = [name for name in data if name in plain or kinds.get(name) in ("text", "speech")]
    if not all(is_one_value(data[name]) or isinstance(data[name], Mapping) for name in simple):
        return False
    if simple or any(is_one_value(data[name]) for name in kinds if name in data):
        return True

    def is_cell(name: str) -> bool:
        values = data[name]
        if kinds.get(name) != "images":
            return len(values) > 0 and all(isinstance(value, numbers.Real) for value in values)
        shape: tuple[int, ...] = getattr(values, "shape", ())
        return (
            isinstance(values, Mapping) or len(shape) == 2 or (len(shape) == 3 and shape[2] <= _MOST_COLOURS)
        )

    arrays = [name for name in data if name in kinds or name in map(vector_name, plain)]
    return bool(arrays) and all(map(is_cell, arrays))


def _are_cells(data: Any, form: DataFormat) -> bool:
    """Tells whether a list or an array holds the images, sounds or series of a model's only input."""
    kinds = [kind for _, kind in form.input_columns] or [form.kind]
    if len(kinds) > 1 or not isinstance(data, list | tuple | np.ndarray) or is_records(data):
        return False
    if form.kind == "mixed" and kinds == ["series"]:
        return True
    cells = data if getattr(data, "ndim", 1) else ()
    are_media = any(isinstance(cell, bytes | Image.Image) or getattr(cell, "ndim", 0) > 1 for cell in cells)
    return are_media and kinds[0] in ("images", "speech")


@contextlib.contextmanager
def as_file(predictor: Predictor, data: Any, y: Any) -> Iterator[str]:
    """Yields the data's path. Data in memory goes to a temporary file, which no message names."""
    if is_location(data):
        yield os.fspath(data)
        return
    target, notes = predictor.pipeline.targets[0], list[logging.LogRecord]()
    y = target.aligned(y)
    with tempfile.TemporaryDirectory() as folder:
        path = str(stage(in_memory(data, y, target.name, has_tags=target.is_multilabel)[0], Path(folder)))

        def unnamed(message: str) -> str:
            return message.replace(path, _DATA_NAME).replace(folder + os.sep, "")

        try:
            with notes_to(notes.append):
                yield path
        except UserError as error:
            raise UserError(*map(unnamed, error.args)) from None
        finally:
            for note in notes:
                logger.log(note.levelno, unnamed(note.getMessage()))
