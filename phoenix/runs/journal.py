"""Keeps an append-only file of JSON records, one a line with its checksum, and a copy to repair it from."""

import json
import logging
import os
import zlib
from collections.abc import Iterator
from pathlib import Path

import orjson

from phoenix.core.codecs import Record
from phoenix.runs.storage import DamagedFile, write_all
from phoenix.system.files import replacing, sync_folder

logger = logging.getLogger(__name__)

COPY_SUFFIX = ".copy"

_HEAD = b'{"crc":"%08x","record":'
_HEAD_BYTES = len(_HEAD % 0)
_BYTES_AT_ONCE = 1 << 16  # So many fit the CPU's cache.


def read_journal(path: Path) -> Iterator[Record]:
    """Yields the records, except for an unfinished last line, which is torn or still being written."""
    for bodies in _checked_bodies(path):
        for body in bodies:
            try:
                yield orjson.loads(body)
            except orjson.JSONDecodeError:  # orjson refuses the surrogates in a file name that is not UTF-8.
                yield json.loads(body)


class JournalWriter:
    """Appends records to the journal and its copy, after repairing whichever of the two needs it."""

    def __init__(self, path: Path) -> None:
        copy = _copy_of(path)
        if not (path.exists() and copy.exists() and _are_equal(path, copy) and _ends_with_a_line(path)):
            path.touch()
            text = b"".join(line + b"\n" for line in _whole_lines(path)[0])
            for file in (path, copy):
                _make_equal(file, text)
            sync_folder(path.parent)
        self._file, self._copy = (file.open("ab", buffering=0) for file in (path, copy))

    def append(self, record: Record) -> None:
        """Adds a record, and returns once it is on disk."""
        line = _line(json.dumps(record, separators=(",", ":"), allow_nan=False).encode()) + b"\n"
        write_all(self._file, line)
        os.fsync(self._file.fileno())
        write_all(self._copy, line)  # It is not synced, since the next writer brings it up to date.

    def close(self) -> None:
        self._file.close()
        self._copy.close()


def _checked_bodies(path: Path) -> Iterator[list[bytes]]:
    """Yields the records' bytes, a few at a time. Only a journal with a flaw is held in memory as a whole."""
    count, copied_bytes = 0, _size(_copy_of(path))
    if path.exists() and _ends_with_a_line(path) and _size(path) >= copied_bytes:
        with path.open("rb", buffering=_BYTES_AT_ONCE) as file:
            while lines := file.readlines(_BYTES_AT_ONCE):
                bodies = [line[_HEAD_BYTES:-2] for line in lines]
                frames = b"".join([line[:_HEAD_BYTES] + line[-2:] for line in lines])
                if frames != (_HEAD + b"}\n") * len(lines) % tuple(map(zlib.crc32, bodies)):
                    break
                count += len(lines)
                yield bodies
            else:
                return
    lines, warning = _whole_lines(path, count)
    if warning:
        logger.warning(warning)
    for line in lines[count:]:
        yield [line[_HEAD_BYTES:-1]]


def _whole_lines(path: Path, already_used: int = 0) -> tuple[list[bytes], str | None]:
    """Returns the complete lines, and a warning if some had to be taken from the copy."""
    copy = _copy_of(path)
    if not path.exists() and not copy.exists():
        raise DamagedFile(path, "there is no such file")
    # The copy is written last and measured first, so it is longer only if the journal has lost something.
    copied_bytes = _size(copy)
    text = _read(path)
    lines = text.split(b"\n")[:-1]
    damaged = next((number for number, line in enumerate(lines, 1) if not _is_whole(line)), None)
    if not damaged and text.rfind(b"\n") + 1 >= copied_bytes:
        return lines, None
    repaired = _repaired(lines, _read(copy).split(b"\n")[:-1])
    if damaged and (repaired is None or repaired[:already_used] != lines[:already_used]):
        raise DamagedFile(f"{path}, line {damaged},", "its checksum does not match")
    if repaired is None or repaired == lines:
        return lines, None
    fault = f"{path}, line {damaged}, is damaged" if damaged else f"{path} has lost lines"
    return repaired, f"{fault}. {copy.name} has all of them, and a resumed search repairs it."


def _repaired(lines: list[bytes], copied: list[bytes]) -> list[bytes] | None:
    """Returns the copy and the newer lines of the journal, or None if that would still lose a record."""
    if not copied:
        return None
    newer = lines[len(lines) - lines[::-1].index(copied[-1]) :] if copied[-1] in lines else []
    repaired = copied + newer
    is_complete = not any(map(_is_whole, set(lines).difference(repaired)))
    return repaired if is_complete and all(map(_is_whole, repaired)) else None


def _make_equal(path: Path, text: bytes) -> None:
    if path.exists() and _read(path).startswith(text):
        os.truncate(path, len(text))
    else:
        with replacing(path) as file:
            file.write(text)


def _are_equal(path: Path, other: Path) -> bool:
    with path.open("rb") as file, other.open("rb") as other_file:
        while (part := file.read(_BYTES_AT_ONCE)) == other_file.read(_BYTES_AT_ONCE):
            if not part:
                return True
    return False


def _ends_with_a_line(path: Path) -> bool:
    with path.open("rb") as file:
        file.seek(max(_size(path) - 1, 0))
        return file.read(1) in (b"", b"\n")


def _size(path: Path) -> int:
    return path.stat().st_size if path.exists() else 0


def _read(path: Path) -> bytes:
    return path.read_bytes() if path.exists() else b""


def _copy_of(path: Path) -> Path:
    return path.with_name(path.name + COPY_SUFFIX)


def _is_whole(line: bytes) -> bool:
    return line[:_HEAD_BYTES] == _HEAD % zlib.crc32(line[_HEAD_BYTES:-1]) and line.endswith(b"}")


def _line(body: bytes) -> bytes:
    return _HEAD % zlib.crc32(body) + body + b"}"
