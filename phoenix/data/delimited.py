"""CSV and its kin. The standard library's reader is used because it knows each row's line."""

import csv
import itertools
from collections.abc import Iterable, Iterator

from phoenix.data import sniffing
from phoenix.data.options import Dialect
from phoenix.data.records import SAMPLE_ROWS, Record
from phoenix.errors import UserError

csv.field_size_limit(1 << 30)


def delimited_records(lines: Iterator[str], source: str, dialect: Dialect) -> tuple[str, Iterator[Record]]:
    """The delimiter, and the rows."""
    sample = list(itertools.islice(lines, SAMPLE_ROWS))
    delimiter = dialect.delimiter or sniffing.infer_delimiter(sample)
    if sample and sample[0].rstrip("\r\n").casefold() == f"sep={delimiter}":  # a hint for Excel
        sample[0] = ""
    return delimiter, _records(itertools.chain(sample, lines), delimiter, source)


def _records(lines: Iterable[str], delimiter: str, source: str) -> Iterator[Record]:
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
