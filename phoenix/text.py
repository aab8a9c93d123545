"""Users' files as bytes and as text."""

import io
from pathlib import Path

from phoenix.errors import UserError, did_you_mean


def read_bytes(path: str) -> bytes:
    try:
        return Path(path).read_bytes()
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


def decode(content: bytes, source: str) -> str:
    try:
        if (position := content.find(b"\0")) < 0:
            return content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        position = error.start
    line = content.count(b"\n", 0, position) + 1
    raise UserError(f"{source}, line {line}: this is not UTF-8 text. Save the file with the UTF-8 encoding.")


def read_lines(path: str) -> list[str]:
    """Split at line ends only; str.splitlines would also split at a form feed."""
    return [line.rstrip("\n") for line in io.StringIO(decode(read_bytes(path), path), newline=None)]
