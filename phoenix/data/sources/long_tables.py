"""Reads time series from a table with a row for each step, an id column and a time column."""

from dataclasses import replace

import numpy as np

from phoenix.core.arrays import Array
from phoenix.core.errors import UserError
from phoenix.data.dates import DateOrder
from phoenix.data.label_cells import has_label, label_texts
from phoenix.data.options import DataFormat
from phoenix.data.samples import LongTable, Samples
from phoenix.data.table import Table
from phoenix.data.times import read_times


def long_table_samples(table: Table, form: DataFormat) -> Samples:
    """Groups the rows into series, each in the order of time."""
    for name in (form.sequence_column, form.time_column):
        if name and name not in table.columns:
            raise UserError(table.why_absent(name))
    if not len(table):
        raise UserError(f"{table.source} has no rows.")
    table.refuse(
        table.where(form.sequence_column, "".__eq__), form.sequence_column, "is not a sequence's id."
    )
    names, sequence_of_row = table.texts(form.sequence_column)
    time = form.time_column
    times = read_times(table, time, DateOrder(*form.time_order)) if time else np.arange(len(table))
    order = np.lexsort((times, sequence_of_row))
    repeated = np.zeros(len(table), bool)
    repeated[order[1:]] = (np.diff(sequence_of_row[order]) == 0) & (np.diff(times[order]) == 0)
    table.refuse(repeated, form.time_column, "comes twice in one sequence. Remove one of the rows.")
    ids, steps = np.array(names, object), np.bincount(sequence_of_row)
    long_table = LongTable(table, order, steps)
    if form.per_step:
        place = np.argsort(order)
        step = place - (np.cumsum(steps) - steps)[sequence_of_row]
        leading = {"sequence": ids[sequence_of_row], "step": step}
        return Samples(table.take(order), {}, steps, leading, place, long_table=long_table)
    labels = table.take(_last_labelled_rows(table, form.label, sequence_of_row, order))
    others = {  # Each task's label may be on a different step.
        name: table.columns[name].take(_last_labelled_rows(table, name, sequence_of_row, order))
        for name in form.task_columns
        if name in table.columns
    }
    labels = replace(labels, columns=labels.columns | others)
    return Samples(labels, leading={"sequence": ids}, long_table=long_table)


def label_varies(table: Table, label: str, sequence_column: str) -> bool:
    """Tells whether any sequence has two different labels."""
    labelled = has_label(table, label)
    sequences, labels = table.texts(sequence_column)[1][labelled], label_texts(table, label)[1][labelled]
    return np.unique([sequences, labels], axis=1).shape[1] > len(np.unique(sequences))


def _last_labelled_rows(table: Table, label: str, sequence_of_row: Array, order: Array) -> Array:
    """Returns each sequence's last row that has a label, or else its last row."""
    labelled = has_label(table, label)[order] if label in table.columns else np.zeros(len(order), bool)
    ranked = order[np.lexsort((labelled, sequence_of_row[order]))]
    return ranked[np.cumsum(np.bincount(sequence_of_row)) - 1]
