"""Writes the report to a file. It replaces only an earlier report."""

import os
from pathlib import Path

from phoenix.core.errors import UserError, cannot_write
from phoenix.runs.folder import Run
from phoenix.system.files import write_text

_MARK = b'<meta name="generator" content="Phoenix">'


def write_page(page: str, run: Run, out: Path | None = None) -> Path:
    """Writes the report to `out`, or into the run folder, and returns its path."""
    path = out or run.path / "report.html"
    try:
        if path.exists() and not (path.is_file() or path.is_dir()):  # It may be /dev/stdout.
            path.write_text(page, "utf-8")
            return path
        if path.exists():
            with path.open("rb") as file:
                if (head := file.read(500)) and _MARK not in head:
                    raise UserError(f"{path} exists, and is no earlier report. Choose another --out.")
        path.parent.mkdir(parents=True, exist_ok=True)
        write_text(Path(os.path.realpath(path)) if out else path, page)
    except OSError as error:
        raise cannot_write(path, error) from None
    return path
