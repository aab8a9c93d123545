"""Computes a teacher's logits, or frozen towers', for every row before training begins.

A fold's logits come from that fold's models alone, because the others have trained on its validation rows.
A refit has no validation rows, and learns from all folds.
"""

from collections.abc import Callable, Iterable, Iterator

import keras
import numpy as np

from phoenix.core.arrays import Array
from phoenix.core.dataset import Dataset
from phoenix.models.bags import build_bag, build_unmixed, logits_in_batches
from phoenix.training import backend
from phoenix.training.jobs import Job
from phoenix.training.synthetic import is_a_table

_ROWS_PER_CALL, _ROWS_PER_CALL_ON_AN_ACCELERATOR = 512, 16_384  # A CPU is quickest within its cache.


class Stopped(Exception):
    """The job was told to stop before its first step."""


class FrozenLogitsCache:
    """Keeps the latest logits, since the trials of a round have one teacher or one set of frozen towers."""

    def __init__(self, host: Dataset) -> None:
        self._host = host
        self._last: tuple[tuple[str, bool], Array] | None = None

    def lookup(self, job: Job, should_stop: Callable[[], bool]) -> Array | None:
        """Returns an array of (folds, rows, logits), with an axis of steps too if steps have labels."""
        saved = job.teacher or (job.ensemble.model if job.ensemble and job.ensemble.frozen else None)
        if saved is None:
            return None
        key, host = (saved.identity, job.teacher is None), self._host
        if saved.identity and self._last and self._last[0] == key:
            return self._last[1]
        self._last, folds = None, []
        is_refit, has_synthetic_rows = job.candidate.kind == "refit", job.candidate.config.synthetic_rows > 0
        for fold, (rows, _) in enumerate(host.split.folds):
            own = saved if is_refit else saved.fold(fold)
            model = (build_bag if job.teacher else build_unmixed)(own, host.schema)
            if is_a_table(host.schema) and (is_refit or has_synthetic_rows):
                marked = self._with_real_rows_marked(rows, _joined(self._of(rows, model), should_stop))
                folds.append(marked if has_synthetic_rows else marked[:, :-1])
            else:
                parts = logits_in_batches(model, host.schema, host.inputs)
                folds.append(self._padded(_joined(parts, should_stop)))
        self._last = key, np.stack(folds)
        return self._last[1]

    def _of(self, rows: Array, model: keras.Model) -> Iterator[Array]:
        """Yields the logits of these rows of a table. They are many, so compiling the model pays."""
        predict, table = (
            backend.compile_inference(model),
            self._host.inputs[self._host.schema.main_input.name],
        )
        size = _ROWS_PER_CALL_ON_AN_ACCELERATOR if backend.has_accelerator() else _ROWS_PER_CALL
        for start in range(0, len(rows), size):
            yield keras.ops.convert_to_numpy(predict(table[rows[start : start + size]]))

    def _with_real_rows_marked(self, rows: Array, logits: Array) -> Array:
        """Spreads these rows' logits over all rows, and adds a last value, which is 1 for a real row."""
        host = self._host
        marked = np.zeros((len(host), host.schema.outputs + 1), np.float32)
        marked[rows, :-1], marked[: len(host.real or host), -1] = logits, 1
        return marked

    def _padded(self, logits: Array) -> Array:
        """Spreads the logits of real steps over the padded sequences, if steps have labels."""
        host = self._host
        if not host.schema.per_step:
            return logits
        padded = np.zeros((*host.weights.shape, logits.shape[-1]), np.float32)
        padded[np.arange(host.weights.shape[1]) < host.lengths[host.schema.main_input.name][:, None]] = logits
        return padded


def _joined(parts: Iterable[Array], should_stop: Callable[[], bool]) -> Array:
    """Computes the parts one by one, and joins them. Raises Stopped as soon as `should_stop` says so."""
    done = []
    for part in parts:
        if should_stop():
            raise Stopped
        done.append(part)
    return np.concatenate(done)
