"""Finds the user's cache folder, and has JAX keep its compiled programs there."""

import importlib.util
import os
from pathlib import Path

_MOST_BYTES = 256 << 20
_FEWEST_SECONDS = 0.2  # A program that compiles faster than this is not worth a file.


def user_cache_folder() -> Path:
    return Path(os.path.expanduser(os.environ.get("XDG_CACHE_HOME") or "~/.cache"), "phoenix").absolute()


def settings_for_jax() -> dict[str, str]:
    """Returns the variables that turn on JAX's compilation cache, apart from those that the user has set.

    The cache holds machine code. So no spec can move it, and it is used only if nobody else can write to it.
    """
    if "JAX_COMPILATION_CACHE_DIR" in os.environ or not importlib.util.find_spec("filelock"):
        return {}  # JAX needs filelock to limit the cache's size.
    folder = user_cache_folder() / "programs"
    try:
        folder.mkdir(0o700, parents=True, exist_ok=True)
        status = folder.stat()
    except OSError:
        return {}
    if status.st_uid != os.getuid() or status.st_mode & 0o022:
        return {}
    settings = {
        "JAX_COMPILATION_CACHE_DIR": folder,
        "JAX_COMPILATION_CACHE_MAX_SIZE": _MOST_BYTES,
        "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": _FEWEST_SECONDS,
    }
    return {name: str(value) for name, value in settings.items() if name not in os.environ}
