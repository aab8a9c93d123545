"""Defines what a user asks for when they start a search, a replay, a distillation or a refit."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from phoenix.core.arrays import Array
from phoenix.core.trial import Trial
from phoenix.runs.folder import Run
from phoenix.spec.document import Document

# It takes the rows' labels and any groups, and yields each fold's training and validation rows.
Splitter = Callable[[Array, Array | None], Iterable[tuple[Array, Array]]]


@dataclass(frozen=True)
class Request:
    """Holds a command's arguments, before anything has been detected, checked or chosen."""

    spec: Document  # is empty if the user gave no spec
    flags: Document  # overrides the spec
    out: Path
    modules: Sequence[str] = ()
    executor: str | None = None
    ray_address: str | None = None
    mlflow: str | None = field(default=None, repr=False)  # a tracking store's URI, which may hold a password
    source: Run | None = None  # the run that is replayed or distilled
    original: Trial | None = None  # the trial of `source` that is replayed
    teacher: Trial | None = None  # the trial of `source` that is distilled
    refitted: Trial | None = None  # the trial of the run in `out` that is trained again on all rows
    splitter: Splitter | None = (
        None  # A spec cannot hold code, so the run stores only the folds that it gives.
    )
    may_refit_another: bool = False  # whether a table's refit may take a smaller tower instead
    refits_teacher: Trial | Literal["best", "none"] = "best"

    @property
    def on_ray(self) -> bool:
        """Returns whether the trials run on Ray, rather than in processes on this machine."""
        return self.executor == "ray" or bool(self.ray_address)
