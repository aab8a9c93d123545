"""Runs an export on the user's behalf, with its progress on stderr and its model card."""

import contextlib
import os
import sys
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from phoenix.api.model_card import model_card
from phoenix.api.process import Location
from phoenix.core.terminal import printable
from phoenix.runs.folder import Run
from phoenix.serving.converting import Progress
from phoenix.serving.export import export
from phoenix.serving.predictor import Predictor


def export_model(
    predictor: Predictor, form: str, out: Location, verbose: bool, **options: Any
) -> dict[str, Any]:
    """Does the work of `phoenix.export`, and returns its result."""
    with _progress_lines() if verbose else contextlib.nullcontext(lambda step: None) as progress:
        card = partial(model_card, predictor, Run(predictor.path), form)
        return {"trial": predictor.trial.id, **export(predictor, form, Path(out), progress, card, **options)}


@contextlib.contextmanager
def _progress_lines() -> Iterator[Progress]:
    """Yields a function that prints a step, after the time so far, as a search prints a trial."""
    started, stream = time.monotonic(), sys.stderr
    with contextlib.ExitStack() as cleanup:
        # The process's own stderr is hidden while the converters run, so the lines go to a copy of it.
        with contextlib.suppress(OSError, AttributeError, ValueError):
            if stream.fileno() == 2:
                stream = cleanup.enter_context(open(os.dup(2), "w", errors="backslashreplace"))

        def show(step: str) -> None:
            with contextlib.suppress(OSError):
                print(f"[{time.monotonic() - started:4.0f} s] {printable(step)}", file=stream, flush=True)

        yield show
