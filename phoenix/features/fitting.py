"""Fits a pipeline on the training data alone, choosing the kind of each input and of each column."""

import functools
import logging
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from phoenix import providers
from phoenix.core.arrays import Array
from phoenix.core.errors import UserError
from phoenix.data.options import DataFormat, DataOptions, Problem, TableFormat
from phoenix.data.samples import INPUT, Samples
from phoenix.data.table import Table
from phoenix.features.input_names import with_input_names
from phoenix.features.label_copies import without_label_copies
from phoenix.features.pipeline import Pipeline
from phoenix.features.registry import COLUMN_TRANSFORMS, INPUT_TRANSFORMS
from phoenix.features.targets.fitting import fit_targets, training_rows
from phoenix.features.transforms.category import count_categories, fit_categories, fit_text
from phoenix.features.transforms.column import ColumnTransform, LeftOut, RawColumn
from phoenix.features.transforms.ngrams import NgramTransform
from phoenix.features.transforms.number import NumberTransform
from phoenix.features.transforms.sample import SampleTransform
from phoenix.features.transforms.transform import TrainingData, Transform

logger = logging.getLogger(__name__)


def fit_pipeline(samples: Samples, data_format: DataFormat, options: DataOptions) -> Pipeline:
    """Fits the targets and the transforms to what `read_training_data` returned."""
    table = samples.file_table
    labelled = np.any([training_rows(table, task) for task in options.every_task], axis=0)
    columns = functools.partial(_fit_columns, table, labelled, options)
    inputs = list(_inputs(TrainingData(samples, data_format, options, labelled, columns)))

    # The inputs are fitted last, so that a mistake in a label shows at once, unless a task is inferred
    # from their features.
    @functools.cache
    def detected() -> list[tuple[Transform, TrainingData]]:
        fitted = (_detect(data, may_be_missing=data_format.kind == "mixed") for data in inputs)
        if not (useful := [(one, data) for one, data in zip(fitted, inputs, strict=True) if one]):
            raise UserError(f"{table.source} has no column to learn from, beside the label.")
        return useful

    def rough_features() -> tuple[Array, Array]:
        transform, data = detected()[0]
        return transform.rough_features(data)

    targets = fit_targets(table, options, rough_features)
    transforms = [one for one, _ in detected()]
    texts = [data for _, data in detected() if data.data_format.kind == "text" and options.has_ngrams]
    transforms += map(NgramTransform.fit, texts)
    if data_format.kind not in ("table", "mixed"):
        tag_columns = tuple(target.name for target in targets if target.is_multilabel)
        data_format = replace(data_format, tag_columns=tag_columns)
    provider = providers.parse_path(options.path)[0] if options.path.startswith(providers.PREFIX) else None
    is_joined = len(transforms) > 1 or data_format.kind == "mixed"
    named = with_input_names(transforms, data_format) if is_joined else tuple(transforms)
    pipeline = Pipeline(named, targets, data_format, provider=provider)
    if not (pipeline.columns or data_format.kind == "mixed"):
        return pipeline
    numbers = [column.name for column in pipeline.columns if column.holds_numbers]
    numbers += [one.name for one in targets if one.holds_numbers] + list(filter(None, [targets.weight]))
    notation = table.has_header, table.decimal_mark, options.dialect.delimiter, table.delimiter
    table_format = TableFormat(tuple(table.columns), *notation, table.select(labelled).marks_in(numbers))
    return replace(pipeline, table_format=table_format)


def _inputs(whole: TrainingData) -> Iterator[TrainingData]:
    """Yields the data of each input. Each column of a mixed table looks like data of its kind alone."""
    form = whole.data_format
    if form.kind != "mixed":
        yield from (replace(whole, column=name) for name in whole.samples.items or [INPUT])
        return
    yield replace(whole, data_format=replace(form, kind="table"))
    for name, kind in form.input_columns:
        if any(item is not None and (kind != "text" or item) for item in whole.samples.items[name]()):
            problem: Problem = "CNN" if kind == "images" else "RNN_LAST_ACTIVATIONS"
            yield replace(whole, data_format=replace(form, kind=kind, problem=problem), column=name)
        else:
            logger.warning(f'Column "{name}" is left out: it is empty.')


def _detect(data: TrainingData, *, may_be_missing: bool) -> Transform | None:
    """Fits the first kind that detects itself. It returns None for a table without a useful column."""
    transform = next(filter(None, (cls.detect(data) for cls in INPUT_TRANSFORMS)))
    if isinstance(transform, SampleTransform):
        return replace(transform, may_be_missing=may_be_missing and transform.content != "words")
    return transform if transform.table_columns else None


def _fit_columns(table: Table, labelled: Array, options: DataOptions) -> tuple[ColumnTransform, ...]:
    """Fits every column but the labels, the weights and the ignored ones, on the `labelled` rows."""
    taken = {*options.label_columns, *options.unused_columns, *dict(options.input_columns)}
    names = without_label_copies(table, [name for name in table.columns if name not in taken], options)
    table, columns = table.select(labelled), []
    for name in names:
        try:
            column = _fit_column(RawColumn(table, name, options))
            columns.append(column.held_in_range(table) if name == options.split_by_time else column)
        except LeftOut as reason:
            logger.warning(f'Column "{name}" is left out: {reason}.')
    return tuple(columns)


def _fit_column(column: RawColumn) -> ColumnTransform:
    """Fits the kind that the user declared, or else the first that detects itself, or else categories."""
    table, name, options = column.table, column.name, column.options
    if name in options.numeric_columns:
        values = table.strict_numbers(name, "Fix the cell, or take the column out of data.numeric_columns.")
        return NumberTransform.fit(name, values, (), table.is_duration(name))
    if name in options.categorical_columns:
        return fit_categories(column, count_categories(table, name, options.case_sensitive))
    return next(filter(None, (cls.detect(column) for cls in COLUMN_TRANSFORMS)), None) or fit_text(column)
