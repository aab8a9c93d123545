"""An append-only file of JSON records, each on a line with its checksum."""

import json
import os
import zlib
from pathlib import Path
from typing import Any

from phoenix.runs.storage import DamagedFile, sync_folder

Record = dict[str, Any]

_HEAD = b'{"crc":"%08x","record":'
_HEAD_BYTES = len(_HEAD % 0)


def read_journal(path: Path) -> list[Record]:
    """A last line without its end was torn by a crash, or is being written, and is left out."""
    try:
        *lines, _ = path.read_bytes().split(b"\n")
    except OSError as error:
        raise DamagedFile(path, str(error.strerror)) from None
    records = []
    for number, line in enumerate(lines, start=1):
        body = line[_HEAD_BYTES:-1]
        if line != _line(body):
            raise DamagedFile(f"{path}, line {number},", "its checksum does not match")
        records.append(json.loads(body))
    return records


class JournalWriter:
    def __init__(self, path: Path) -> None:
        self._file = path.open("a+b", buffering=0)
        self._file.truncate(path.read_bytes().rfind(b"\n") + 1)
        sync_folder(path.parent)

    def append(self, record: Record) -> None:
        unwritten = _line(json.dumps(record, separators=(",", ":"), allow_nan=False).encode()) + b"\n"
        while unwritten:
            unwritten = unwritten[self._file.write(unwritten) :]
        os.fsync(self._file.fileno())

    def close(self) -> None:
        self._file.close()


def _line(body: bytes) -> bytes:
    return _HEAD % zlib.crc32(body) + body + b"}"
