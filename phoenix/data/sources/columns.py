"""Reads tables of which one column is the input: a text, an image or a sound, or the path of one."""

import os
from collections.abc import Iterator
from dataclasses import replace

from phoenix.core.errors import UserError
from phoenix.data.array_cells import holds_arrays
from phoenix.data.input_cells import CellBytes, cell_files, cell_media, cell_texts, holds_bytes, locate
from phoenix.data.options import DataFormat, Dialect, TableFormat
from phoenix.data.samples import INPUT, Samples
from phoenix.data.sources.arrays import with_label_matrices
from phoenix.data.sources.folders import hash_files
from phoenix.data.table import Table
from phoenix.data.table_files import read_parts, read_table
from phoenix.system.text import read_lines


def read_input_column(path: str, form: DataFormat, labels: list[str], dialect: Dialect) -> Samples:
    """Reads a whole table. `labels` names the columns of labels and weights."""
    return with_label_matrices(_samples(read_table(path, *_how_to_read(form, dialect)), form, labels), form)


def read_input_parts(path: str, form: DataFormat, dialect: Dialect) -> Iterator[Samples]:
    """Reads a table to predict, in parts of bounded size."""
    return (_samples(part, form, []) for part in read_parts(path, *_how_to_read(form, dialect)))


def _how_to_read(form: DataFormat, dialect: Dialect) -> tuple[Dialect, tuple[str, ...], TableFormat]:
    """Returns the arguments with which a table is read as the training file was."""
    names, notation = (form.input_column, form.label), (form.decimal_mark, None, form.file_delimiter)
    training = TableFormat(names, form.has_header is not False, *notation, sole_input=names[0] or "path")
    return replace(dialect, has_header=form.has_header, delimiter=form.delimiter), names, training


def _samples(table: Table, form: DataFormat, labels: list[str]) -> Samples:
    """Takes the input's cells out of a table, and gives the labels and weights the run's own names."""
    names, path = [form.input_column, form.label], table.source
    if not form.input_column and len(table):  # A model trained on folders knows no column of paths.
        paths = (
            name
            for name in table.columns
            if holds_bytes(table, name) or os.path.isfile(locate(table.text_at(0, name), path))
        )
        names[0] = next(paths, "path")
        form = replace(form, input_column=names[0])
    found = {name: table.find(name) for name in (*names, *labels) if name}
    if not table.has_header and len(table.columns) == 1:
        found = {form.input_column: "0"}
    if (column := found.get(form.input_column)) is None:
        raise UserError(table.why_absent(form.input_column))
    columns = {name: table.columns[there] for name, there in found.items() if there is not None}
    kept = replace(table, columns=table.columns | columns)
    if form.kind == "text":
        return Samples(kept, {INPUT: cell_texts(table, column).copy})
    if not (holds_bytes(table, column) or holds_arrays(table, column)):
        files = [locate(cell, path) for cell in cell_texts(table, column)]
        return Samples(replace(kept, fingerprint=hash_files(files, table.fingerprint)), {INPUT: files.copy})
    named = cell_files(table, column)

    def contents() -> Iterator[object]:
        """Yields an empty file for a missing one, so that its row is skipped."""
        for row, content in enumerate(cell_media(table, column, named)):
            yield CellBytes.at(table.place(row, column), b"") if content is None else content

    fingerprint = hash_files(filter(None, named), table.fingerprint)
    return Samples(replace(kept, fingerprint=fingerprint), {INPUT: contents})


def read_text_lines(path: str, encoding: str | None) -> Samples:
    """Reads a text from each line, to predict."""
    lines = read_lines(path, encoding)
    return Samples(Table.of(path, {}, len(lines)), {INPUT: lambda: lines})
