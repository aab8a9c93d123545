"""Keeps the folders of the user's machine out of what is meant to be shared: reports and model cards."""

import os
import re

from phoenix.runs.folder import STAGED_FILE, Run
from phoenix.spec.problem import data_options

_FOLDERS = re.compile(r"""(?<![^\s"'(\[=])(?:~|\.\.)?(?:/[^\s/"']+)+/(?=[^\s/])""")


def file_name(path: str) -> str:
    """Leaves out a path's folders, and the name under which a run keeps data from memory."""
    name = os.path.basename(os.path.normpath(path))
    return "data from Python's memory" if STAGED_FILE.fullmatch(name) else name


def without_folders(message: str, run: Run) -> str:
    """Shortens the paths in a message to their files' names. The run's own may be relative or hold spaces."""
    options = data_options(run.settings)
    own = filter(None, (options.path, options.validation_path, options.test_path, os.fspath(run.path)))
    for path in sorted((path for path in own if os.sep in path.strip(os.sep)), key=len, reverse=True):
        for spelling in (os.path.abspath(path), path):
            message = message.replace(spelling, file_name(path))
    return _FOLDERS.sub("", message)
