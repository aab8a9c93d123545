"""Reads a new run's training data, and settles how the run's other files will be read."""

import itertools
import logging
import os
from dataclasses import replace
from pathlib import Path

from phoenix import providers
from phoenix.core.errors import UserError
from phoenix.data.array_cells import cell_arrays, is_vector, with_vectors_split
from phoenix.data.dates import DateOrder
from phoenix.data.label_cells import is_tag_lists
from phoenix.data.options import COLUMN_FIELDS, DataFormat, DataOptions
from phoenix.data.reader import Reader, read_arrays
from phoenix.data.samples import LABEL, Samples
from phoenix.data.sources.long_tables import label_varies, long_table_samples
from phoenix.data.sources.mixed import mixed_samples
from phoenix.data.sources.named_arrays import with_labels_named
from phoenix.data.table import Table
from phoenix.data.table_files import read_table

logger = logging.getLogger(__name__)

_NOT_INPUTS = {"ignore_columns", "split_by_group", "fold_column"}  # One column may be given as all of these.


def read_training_data(options: DataOptions) -> tuple[Samples, DataFormat, DataOptions]:
    """Returns the samples, their format, and the options with the samples' own names for their columns."""
    is_plain_table = options.kind in (None, "table")
    if is_plain_table or options.kind == "mixed" or options.input_column or options.sequence_column:
        options = with_labels_named(options)
        table = read_table(options.path, options.dialect, [options.label])
        options = _with_own_names(table, options)
        if is_plain_table or options.kind == "mixed":
            table, options = _with_vectors_as_numbers(table, options)
            return (Samples(table), DataFormat(), options) if is_plain_table else _as_mixed(table, options)
        if not options.input_column:
            return _as_long_table(table, options)
        form = _format_of_input_column(table, options)
    else:
        form, options = _format_of_other_data(options)
    samples = Reader(form, options.weight).read(options.path, options.dialect)
    if absent := next((name for name in options.label_columns if name not in samples.table.columns), None):
        wanted = "labels" if absent == LABEL else f"column or array {absent!r}"
        raise UserError(f"{options.path} has no {wanted}.")
    return samples, form, _with_settled_tasks(samples, options)


def _with_settled_tasks(samples: Samples, options: DataOptions) -> DataOptions:
    """Adds the tasks that the data's format settles, once there are rows to learn them from."""
    if not len(samples):
        raise UserError(f"{options.path} has no rows.")
    tasks = tuple(replace(task, task=task.task or samples.tasks.get(task.column)) for task in options.tasks)
    return replace(options, task=options.task or samples.tasks.get(options.label), tasks=tasks)


def _basic_format(options: DataOptions) -> DataFormat:
    """Returns the part of the format that the options settle."""
    task_columns = (*options.label_columns, *(options.other_labels or ())) if options.tasks else ()
    return DataFormat(
        options.kind or "arrays",
        options.problem or "RNN_LAST_ACTIVATIONS",
        options.label,
        lengths_name=options.lengths_name,
        is_txt=options.path.lower().endswith(".txt"),
        task_columns=tuple(dict.fromkeys(task_columns)),
    )


def _tag_columns(options: DataOptions) -> tuple[str, ...]:
    """Returns the labels that the user declared to be multi-label."""
    tags = [task.column for task in options.tasks if task.multi_label]
    return (*tags, options.label) if options.multi_label else tuple(tags)


def _as_mixed(table: Table, options: DataOptions) -> tuple[Samples, DataFormat, DataOptions]:
    """Does what `read_training_data` does, for a table with texts, images, sounds or series."""
    form = replace(_basic_format(options), problem="DNN", input_columns=options.input_columns)
    form = replace(form, steps_last=bool(options.channels_first), tag_columns=_tag_columns(options))
    samples = mixed_samples(table, form, hashed=True)
    options = _with_settled_tasks(samples, options)
    # Another file's matrix of tags may have one tag in each row, and so look one-hot.
    tags = (name for name in options.label_columns if is_tag_lists(samples.table, name))
    form = replace(form, tag_columns=tuple(dict.fromkeys((*form.tag_columns, *tags))))
    for name, kind in form.input_columns:
        given = (one for one in samples.items[name]() if one is not None and (kind != "text" or one))
        if (first := next(given, None)) is None:
            raise UserError(
                f'{table.source}: column "{name}" is empty. Take it out of data.{COLUMN_FIELDS[kind]}.'
            )
        if all(isinstance(one, Path) and not os.path.isfile(one) for one in itertools.chain([first], given)):
            raise UserError(f'{table.source}: column "{name}" names no file that exists, such as {first}.')
    return samples, form, options


def _with_vectors_as_numbers(table: Table, options: DataOptions) -> tuple[Table, DataOptions]:
    """Splits each column of vectors, such as embeddings, into columns of numbers."""
    taken = {*options.label_columns, *options.unused_columns, *options.categorical_columns}
    taken |= set(dict(options.input_columns))
    widths = {
        name: next(len(array) for array in cell_arrays(table, name) if array is not None)
        for name in table.columns
        if name not in taken and is_vector(table, name)
    }
    numeric = tuple(name for name in options.numeric_columns if name not in widths)
    return with_vectors_split(table, widths.items()), replace(options, numeric_columns=numeric)


def _as_long_table(table: Table, options: DataOptions) -> tuple[Samples, DataFormat, DataOptions]:
    """Does what `read_training_data` does, for a table with a row for each step."""
    sequence, time = options.sequence_column, options.time_column
    form = replace(_basic_format(options), sequence_column=sequence, time_column=time)
    if time:
        form = replace(form, time_order=DateOrder.shown_by(table.texts(time)[0], options.day_first))
    if not form.per_step and label_varies(table, options.label, sequence):
        logger.warning(
            "The label changes within sequences. Each takes its last; RNN_ALL_ACTIVATIONS would learn all."
        )
    ignored = (*options.ignore_columns, *filter(None, (sequence, time)))
    return long_table_samples(table, form), form, replace(options, ignore_columns=ignored)


def _format_of_input_column(table: Table, options: DataOptions) -> DataFormat:
    name = options.input_column
    read = name, *options.label_columns, *options.unused_columns
    if unread := [column for column in table.columns if column not in read]:
        logger.warning(f'Only column "{name}" is read, not {", ".join(unread[:10])}; see data.kind.')
    return replace(
        _basic_format(options),
        input_column=name,
        tag_columns=_tag_columns(options),
        has_header=table.has_header,
        delimiter=options.dialect.delimiter,
        decimal_mark=table.decimal_mark,
        file_delimiter=table.delimiter,
    )


def _format_of_other_data(options: DataOptions) -> tuple[DataFormat, DataOptions]:
    """Settles the format of data that is not a table: arrays, CoNLL files, .ts files and folders."""
    given = options.label
    if options.kind == "arrays":
        options = _with_provided_names(replace(options, label=given or "y"))
        arrays = read_arrays(options.path, [options.label], options.lengths_name, hashed=False)
        form = replace(_basic_format(options), tag_columns=_tag_columns(options))
        return arrays.with_axes(form, options), options
    options = options if options.tasks else replace(options, label=LABEL)
    if options.kind == "tagged_text":
        return replace(_basic_format(options), input_column=given), options
    if len(options.tasks) > 1:
        raise UserError(f"{options.path} has one label. For several tasks, give a table of paths, or arrays.")
    if given and not options.tasks:
        logger.warning(f"{options.path} carries its own labels, so --label has no effect.")
    return _basic_format(options), options


def _with_provided_names(options: DataOptions) -> DataOptions:
    """Names each task's weights by their side, if a provider keeps features and labels apart."""
    if not options.tasks or not options.path.startswith(providers.PREFIX):
        return options
    arrays = read_arrays(options.path, [], options.lengths_name).others
    labels = [name.removeprefix("labels/") for name in arrays if name.startswith("labels/")]
    if not labels:
        return options
    sides = {True: "features", False: "labels"}
    tasks = tuple(
        replace(task, weight=task.weight and f"{sides[task.weight_is_a_feature]}/{task.weight}")
        for task in options.tasks
    )
    others = tuple(name for name in labels if name not in (task.column for task in tasks))
    return replace(options, tasks=tasks, other_labels=None if options.other_labels is None else others)


def _with_own_names(table: Table, options: DataOptions) -> DataOptions:
    """Puts the table's own names for its columns into the options. It reports all mistakes together."""
    wanted = {
        "label": [task.column for task in options.tasks] or [options.label],
        "weight_feature_name": filter(None, [options.weight, *(task.weight for task in options.tasks)]),
        "numeric_columns": options.numeric_columns,
        "categorical_columns": options.categorical_columns,
        "split_by_group": filter(None, [options.split_by_group]),
        "fold_column": filter(None, [options.fold_column]),
        "ignore_columns": options.ignore_columns,
    }
    for kind, field in COLUMN_FIELDS.items():
        wanted[field] = [name for name, listed in options.input_columns if listed == kind]
    own: dict[str, str] = {}
    claimed: dict[str, str] = {}
    problems = []
    for option, names in wanted.items():
        for name in names:
            if (found := table.find_by_name_or_number(name)) is None:
                problems.append(f"{option}: {table.why_absent(name)}")
            elif claimed.setdefault(found, option) != option and {claimed[found], option} - _NOT_INPUTS:
                problems.append(
                    f'Column "{found}" is given both as {claimed[found]} and as {option}. Choose one.'
                )
            elif option == "label" and found in own.values():
                problems.append(f'Column "{found}" is the label of two tasks. Give it to one.')
            else:
                own[name] = found
    time = options.split_by_time and table.find_by_name_or_number(options.split_by_time)
    if options.split_by_time and time is None:
        problems.append(f"split_by_time: {table.why_absent(options.split_by_time)}")
    elif time and claimed.get(time) == "label":
        problems.append(f'Column "{time}" is given both as label and as split_by_time. Choose one.')
    if problems:
        raise UserError(*problems)
    tasks = (replace(one, column=own[one.column], weight=own.get(one.weight or "")) for one in options.tasks)
    return replace(
        options,
        label=own[options.label],
        weight=own.get(options.weight or ""),
        numeric_columns=tuple(own[name] for name in options.numeric_columns),
        categorical_columns=tuple(own[name] for name in options.categorical_columns),
        ignore_columns=tuple(own[name] for name in options.ignore_columns),
        split_by_group=options.split_by_group and own[options.split_by_group],
        split_by_time=time,
        fold_column=options.fold_column and own[options.fold_column],
        input_columns=tuple(dict.fromkeys((own[name], kind) for name, kind in options.input_columns)),
        tasks=tuple(tasks),
    )
