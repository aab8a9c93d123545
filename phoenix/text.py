"""Users' files as bytes and as text, and users' text on a terminal."""

import codecs
import io
import re
from pathlib import Path
from typing import IO

from phoenix.errors import UserError, did_you_mean

WINDOWS_ENCODING = "cp1252"

_BLOCK_BYTES = 1 << 22
# With the marks that reverse the direction of writing.
_CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def open_bytes(path: str) -> IO[bytes]:
    """A file that can be read more than once, so a pipe is taken into memory."""
    try:
        file = Path(path).open("rb")  # noqa: SIM115
        if file.seekable():
            return file
        with file:
            return io.BytesIO(file.read())
    except IsADirectoryError:
        raise UserError(f"{path} is a folder. Give one file.") from None
    except OSError as error:
        raise UserError(f"Cannot read {path}: {error.strerror}.{similar_file(path)}") from None


def similar_file(path: str) -> str:
    file = Path(path)
    return (
        ""
        if file.exists()
        else did_you_mean(
            file.name,
            (other.name for other in file.parent.glob("*") if other.suffix == file.suffix or other.is_file()),
        )
    )


def encoding_of(file: IO[bytes], source: str) -> str:
    """UTF-16 by its byte-order mark; else UTF-8 or, for text with no sign of that, Windows-1252."""
    is_wide = file.read(2) in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
    encoding = "utf-16" if is_wide else "utf-8-sig"
    line, has_accents = _first_fault(file, "utf-16" if is_wide else "utf-8")
    if line and not (is_wide or has_accents or _first_fault(file, WINDOWS_ENCODING)[0]):
        line, encoding = 0, WINDOWS_ENCODING
    if line:
        raise UserError(
            f"{source}, line {line}: this is not UTF-8 text. Save the file with the UTF-8 encoding."
        )
    file.seek(0)
    return encoding


def _first_fault(file: IO[bytes], encoding: str) -> tuple[int, bool]:
    """The line of the first bytes that are no text, or 0; and whether the text before is more than ASCII."""
    file.seek(0)
    decoder, line, has_accents, block = codecs.getincrementaldecoder(encoding)(), 1, False, b" "
    while block:
        block = file.read(_BLOCK_BYTES)
        state = decoder.getstate()
        try:
            text = decoder.decode(block, final=not block)
        except UnicodeDecodeError:
            decoder.setstate(state)
            decoder.errors = "replace"
            text = decoder.decode(block, final=not block).replace("\N{REPLACEMENT CHARACTER}", "\0")
        sound, fault, _ = text.partition("\0")
        line, has_accents = line + sound.count("\n"), has_accents or not sound.isascii()
        if fault:
            return line, has_accents
    return 0, has_accents


def read_text(path: str) -> str:
    with open_bytes(path) as file:
        return io.TextIOWrapper(file, encoding_of(file, path)).read()


def read_lines(path: str) -> list[str]:
    """Split at line ends only; str.splitlines would also split at a form feed."""
    return [line.rstrip("\n") for line in io.StringIO(read_text(path))]


def printable(text: str) -> str:
    return text if text.isprintable() else _CONTROLS.sub(lambda match: ascii(match[0])[1:-1], text)
