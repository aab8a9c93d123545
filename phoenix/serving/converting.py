"""Sets the process up for a converter, which must run on the CPU and keep quiet."""

import contextlib
import copy
import io
import logging
import warnings
from collections.abc import Callable, Iterator

from phoenix.core.errors import UserError
from phoenix.serving.predictor import Predictor
from phoenix.system.loading import native_stderr_hidden

Progress = Callable[[str], None]  # is told of each step of an export as it begins


@contextlib.contextmanager
def converting(predictor: Predictor, form: str) -> Iterator[Predictor]:
    """Yields a copy whose model is on the CPU. The caller's model, and its GPU, stay as they are.

    On a GPU, `predict` would multiply in TF32, whose rounding can fail the check; and recurrent layers would
    be written as cuDNN's, which no other runtime has.
    """
    with quietly():
        keras = predictor.load_keras()
        if form not in ("keras", "source") and keras.backend.backend() != "tensorflow":
            raise UserError(f"Writing {form} needs TensorFlow as Keras's back end. Unset KERAS_BACKEND.")
        with keras.device("cpu:0"):
            yield copy.copy(predictor)  # A copy builds its own model.


@contextlib.contextmanager
def quietly() -> Iterator[None]:
    """Silences the converters and the runtimes, which report their every step."""
    level = logging.root.manager.disable
    logging.disable()
    try:
        with (
            native_stderr_hidden(),
            warnings.catch_warnings(action="ignore"),
            contextlib.redirect_stdout(io.StringIO()),
        ):
            yield
    finally:
        logging.disable(level)
