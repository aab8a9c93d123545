"""CSV and its kin. The standard library's reader is used because it knows each row's line."""

import csv
import io
import itertools
from collections import Counter
from collections.abc import Collection, Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from phoenix.data import sniffing
from phoenix.data.options import Dialect
from phoenix.data.sniffing import Row
from phoenix.data.table import Table
from phoenix.errors import UserError
from phoenix.text import decode

_SAMPLE_ROWS = 500
_SAMPLE_CELLS = 20_000
_ROWS_PER_CHUNK = 20_000

csv.field_size_limit(1 << 30)


def read_delimited(
    content: bytes, source: str, dialect: Dialect, names: Collection[str], usual_mark: str | None
) -> Table:
    decode(content, source)  # names the line of a bad byte, which the stream below could not

    def stream() -> Iterator[str]:
        return io.TextIOWrapper(io.BytesIO(content), "utf-8-sig", newline="")

    delimiter = dialect.delimiter or sniffing.infer_delimiter(list(itertools.islice(stream(), _SAMPLE_ROWS)))
    records = _records(stream(), delimiter, source)
    sample = [(line, [cell.strip() for cell in row]) for line, row in itertools.islice(records, _SAMPLE_ROWS)]
    if not any(any(row) for _, row in sample):
        raise UserError(f"{source} is empty.")
    if any(len(row) > 1 for _, row in sample):  # with one column, a lone empty cell is a missing value
        sample = [(line, row) for line, row in sample if row != [""]]
        records = ((line, row) for line, row in records if len(row) > 1 or row[0].strip())
    has_header = dialect.has_header
    if has_header is not False:
        below = sample[sniffing.count_title_rows([row for _, row in sample]) :]
        has_header = has_header or sniffing.infer_header(_affordable([row for _, row in below]), names)
        sample = below if has_header else sample
    first_line, first = sample.pop(0) if has_header else sample[0]

    rows = _affordable([row for _, row in sample])
    # Whoever separates cells with commas does not write decimal commas, unless the numbers prove it.
    fallback = usual_mark or ("." if delimiter == "," else None)
    sample_lines = [line for line, _ in sample[: len(rows)]]
    mark = dialect.decimal_mark or sniffing.infer_decimal_mark(rows, sample_lines, source, fallback)

    columns, lines = _collect(itertools.chain(sample, records), len(first), source, first_line)
    titles = first if has_header else list(map(str, range(len(first))))
    named = [
        (title or f"Unnamed: {index}", column)
        for index, (title, column) in enumerate(zip(titles, columns, strict=True))
        if title or pc.any(pc.not_equal(column, "")).as_py()
    ]
    if repeated := [name for name, count in Counter(name for name, _ in named).items() if count > 1]:
        raise UserError(f'{source}, line {first_line}: two columns are named "{repeated[0]}". Rename one.')
    return Table(source, dict(named), np.array(lines), has_header, mark)


def _affordable(rows: list[Row]) -> list[Row]:
    return rows[: max(_SAMPLE_CELLS // max(map(len, rows), default=1), 20)]


def _records(lines: Iterator[str], delimiter: str, source: str) -> Iterator[tuple[int, Row]]:
    # Strict, or one stray quote would swallow the rows after it.
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    line = 1
    try:
        for row in reader:
            if row:
                yield line, row
            line = reader.line_num + 1
    except csv.Error as error:
        raise UserError(
            f"{source}, line {line}: a quoted cell does not end where it should ({error}). "
            'Close the quote, and double any " inside it.'
        ) from None


def _collect(
    records: Iterator[tuple[int, Row]], width: int, source: str, first_line: int
) -> tuple[list[pa.ChunkedArray], list[int]]:
    chunks: list[list[pa.Array]] = [[] for _ in range(width)]
    lines: list[int] = []
    while batch := list(itertools.islice(records, _ROWS_PER_CHUNK)):
        for line, row in batch:
            if len(row) < width or any(cell.strip() for cell in row[width:]):
                raise UserError(
                    f"{source}, line {line}: {len(row)} cells, where line {first_line} has {width}. "
                    "Mend the row, and quote any cell that holds the delimiter."
                )
            lines.append(line)
        for column, texts in zip(chunks, zip(*(row for _, row in batch), strict=False), strict=False):
            column.append(pa.array(texts, pa.large_string()))
    return [pa.chunked_array(column, pa.large_string()) for column in chunks], lines
