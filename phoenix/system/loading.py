"""Loads the slow libraries: Keras on the right back end, quickly and without start-up noise, and SciPy."""

import gc
import importlib
import importlib.util
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager

# Keras and TensorFlow import these for plots and wrappers if they can, which takes a third of their start.
_UNNEEDED = ("matplotlib", "pandas", "scipy.signal", "sklearn")


def backend_name() -> str:
    """Returns KERAS_BACKEND, or else TensorFlow, unless only JAX is installed."""
    has_only_jax = not importlib.util.find_spec("tensorflow") and importlib.util.find_spec("jax")
    return os.environ.get("KERAS_BACKEND") or ("jax" if has_only_jax else "tensorflow")


def load_keras_quickly() -> None:
    """Imports Keras without its optional packages. Use it only in a process that Phoenix owns."""
    other = "tensorflow" if backend_name() == "jax" else "jax"
    hidden = [name for name in (*_UNNEEDED, other) if name not in sys.modules]
    sys.modules.update(dict.fromkeys(hidden))  # type: ignore[arg-type]
    gc.disable()  # scanning TensorFlow's objects would slow the start, and every later tracing
    try:
        # A shape that is a list makes Keras look for TensorFlow, and remember what it found.
        importlib.import_module("keras").KerasTensor([1])
    finally:
        for name in hidden:
            del sys.modules[name]
        gc.freeze()
        gc.enable()


def load_scipy() -> None:
    """Imports what scoring a trial and proposing the next need, so that no idle worker waits for that."""
    for name in ("scipy.optimize", "scipy.interpolate"):
        importlib.import_module(name)


@contextmanager
def native_stderr_hidden() -> Iterator[None]:
    """Discards all of stderr, since TensorFlow writes some noise before it reads TF_CPP_MIN_LOG_LEVEL."""
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    sys.stderr.flush()
    original = os.dup(2)
    try:
        with open(os.devnull, "w") as nowhere:
            os.dup2(nowhere.fileno(), 2)
        yield
    finally:
        sys.stderr.flush()
        os.dup2(original, 2)
        os.close(original)
