"""Claims a folder for a search, and lays out a new run in it."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from phoenix.core.arrays import NamedArrays
from phoenix.core.errors import UserError, cannot_write
from phoenix.encoders.encoder import Encoder
from phoenix.runs import folder
from phoenix.runs.journal import COPY_SUFFIX, JournalWriter
from phoenix.runs.lock import LOCK_FILE, RunLock
from phoenix.runs.storage import write_arrays
from phoenix.spec.files import spec_text
from phoenix.spec.settings import Settings
from phoenix.system.files import PARTIAL_SUFFIX, replacing, write_text

_FIRST_FILES = (folder.SPEC, folder.OWN_SETTINGS, folder.PREPROCESSING, folder.FOLDS, folder.JOURNAL)
_OWN_NAMES = {LOCK_FILE, folder.MANIFEST, folder.JOURNAL + COPY_SUFFIX, folder.ENCODERS, *_FIRST_FILES}


def check_usable(path: Path) -> None:
    """Raises a UserError if the path holds anything but a run, a job's scripts or the beginnings of a run."""
    if folder.is_run(path) or not path.exists():
        return
    if path.is_dir():
        names = {entry.name.removesuffix(PARTIAL_SUFFIX) for entry in path.iterdir()}
        names -= {folder.JOBS} if any((path / folder.JOBS).glob("job-*.sh")) else set()
        names -= {folder.STAGED} if _holds_only_staged(path / folder.STAGED) else set()
        has_trials = folder.JOURNAL in names and (path / folder.JOURNAL).stat().st_size
        ours = LOCK_FILE in names and names <= _OWN_NAMES and not has_trials
        if ours or not names or folder.is_run(path):  # Another search may have just made it one.
            return
    raise UserError(f"{path} exists and is not a run folder. Choose another --out.")


def _holds_only_staged(path: Path) -> bool:
    return path.is_dir() and all(folder.STAGED_FILE.match(file.name) for file in path.iterdir())


def claim(path: Path) -> RunLock:
    """Creates the folder if necessary, and takes its lock."""
    check_usable(path)
    try:
        path.mkdir(parents=True, exist_ok=True)
        return RunLock(path)
    except OSError as error:
        raise cannot_write(path, error) from None


def create_run(
    path: Path,
    manifest: folder.Manifest,
    settings: Settings,
    own_settings: Settings,
    preprocessing: dict[str, Any],
    split: NamedArrays,
    encoders: Sequence[Encoder] = (),
) -> folder.Run:
    """Writes the first files of a run, in a folder whose lock the caller has just taken."""
    if folder.is_run(path):
        raise UserError(f"Another search has just used {path}. Run the command again to resume it.")
    write_text(path / folder.SPEC, spec_text(settings, path))
    write_text(path / folder.OWN_SETTINGS, spec_text(own_settings, path))
    write_text(path / folder.PREPROCESSING, json.dumps(preprocessing, indent=1) + "\n")
    write_arrays(path / folder.FOLDS, split)
    for encoder in encoders:
        (own := folder.encoder_folder(path, encoder.digest)).mkdir(parents=True, exist_ok=True)
        for name, content in encoder.files.items():
            with replacing(own / name) as file:
                file.write(content)
    JournalWriter(path / folder.JOURNAL).close()
    write_manifest(path, manifest)  # This comes last, since it makes the folder a run.
    return folder.Run(path)


def write_manifest(path: Path, manifest: folder.Manifest) -> None:
    write_text(path / folder.MANIFEST, json.dumps(folder.MANIFEST_CODEC.encode(manifest), indent=1) + "\n")
