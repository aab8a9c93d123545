"""The one reader behind search, predict and evaluate."""

import dataclasses
import gzip
import hashlib
import zlib
from collections.abc import Collection

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from phoenix.data.delimited import read_delimited
from phoenix.data.options import BUILTIN_NAMES, BUILTIN_PREFIX, Dialect
from phoenix.data.table import Table
from phoenix.errors import UserError, describe, suggest
from phoenix.text import read_bytes

_HEAD_BYTES = 1 << 18


def read_table(
    path: str,
    dialect: Dialect,
    names: Collection[str],
    usual_mark: str | None = None,
    *,
    head_only: bool = False,
) -> Table:
    """`names` are columns that the file should have, and `usual_mark` the decimal mark of related files."""
    if path.startswith(BUILTIN_PREFIX):
        return _read_builtin(path)
    content = read_bytes(path)
    if content.startswith(b"\x1f\x8b"):
        try:
            content = gzip.decompress(content)
        except (OSError, EOFError, zlib.error) as error:
            raise UserError(f"{path} is a damaged gzip file ({describe(error)}).") from None
    if content.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        raise UserError(f"{path} is a workbook or an archive. Save the table as CSV, TSV or Parquet.")
    if path.lower().endswith(".parquet") or (content.startswith(b"PAR1") and content.endswith(b"PAR1")):
        table = _read_parquet(content, path)
    else:
        if head_only and len(content) > _HEAD_BYTES:
            content = content[: _end_of_a_row(content)]
        table = read_delimited(content, path, dialect, names, usual_mark)
    return dataclasses.replace(table, fingerprint=hashlib.sha256(content).hexdigest())


def _end_of_a_row(content: bytes) -> int:
    """The first line end past the head that is outside quotes."""
    end = content.find(b"\n", _HEAD_BYTES)
    quotes = content.count(b'"', 0, end)
    while quotes % 2 and (following := content.find(b"\n", end + 1)) > 0:
        quotes, end = quotes + content.count(b'"', end, following), following
    return end + 1 or len(content)


def _read_parquet(content: bytes, path: str) -> Table:
    try:
        return _from_arrow(pq.read_table(pa.BufferReader(content)), path)
    except (pa.ArrowException, OSError) as error:
        raise UserError(f"{path} cannot be read as Parquet ({describe(error)}).") from None


def _read_builtin(path: str) -> Table:
    from sklearn import datasets

    name = path.removeprefix(BUILTIN_PREFIX)
    if name not in BUILTIN_NAMES:
        raise UserError(f'scikit-learn has no data set "{name}".{suggest(name, BUILTIN_NAMES)}')
    frame = getattr(datasets, f"load_{name}")(as_frame=True).frame
    table = _from_arrow(pa.Table.from_pandas(frame), path)
    return dataclasses.replace(table, fingerprint=hashlib.sha256(frame.to_numpy().tobytes()).hexdigest())


def _from_arrow(table: pa.Table, source: str) -> Table:
    # pandas stores an unnamed index as a column of this name.
    columns = {name: table[name] for name in table.column_names if not name.startswith("__index_level_")}
    return Table(source, columns, np.arange(1, len(table) + 1), unit="row")
