"""Tracks one model in training, which is a job's candidate on one fold."""

import math
from collections.abc import Sequence

import numpy as np

from phoenix.core.arrays import Array, NamedArrays
from phoenix.features.targets.loss import task_losses
from phoenix.training.host_data import HostData
from phoenix.training.jobs import Job, Plan

# A validation loss this many times that of all-zero logits counts as divergence.
_DIVERGED_RATIO = 100
_BATCHES_SORTED_TOGETHER = 4
_TEMPERATURES = 1.2, 1.45, 1.75, 2.1, 2.6, 3.3
_FEWEST_ROWS_TO_CALIBRATE = 300  # in all folds. With fewer, a trial's overconfidence may go uncorrected.
DIVERGED = "diverged: the training loss is not finite"


class FoldModel:
    """Holds the order of a fold's rows, its best validation so far, and its state of early stopping."""

    def __init__(
        self, job: Job, fold: int, data: HostData, batch_size: int, frozen_logits: Array | None = None
    ) -> None:
        self.job = job
        self.fold = fold
        self.frozen_logits = None if frozen_logits is None else frozen_logits[fold]
        self.seed = int(np.random.SeedSequence([job.seed, fold]).generate_state(1)[0])
        self.validation_rows = data.validation_rows[fold]
        self._training_rows = data.training_rows[fold]
        self._fitted = data.weights_from_labels(job.candidate, fold)
        host = data.host
        labelled = host.weights[self.validation_rows] > 0
        # If every step has a label, a row has logits for each of its labelled steps.
        self.row_of_logits = self.validation_rows[np.nonzero(labelled)[0]]
        labels = (part[self.validation_rows][labelled] for part in (host.targets, host.weights))
        self._primary = task_losses(host.schema, *labels)[0]
        untrained = np.zeros((len(self.row_of_logits), host.schema.outputs), np.float32)
        self._diverged_loss = _DIVERGED_RATIO * max(self._loss(untrained) if len(untrained) else 0, 1.0)
        self._lengths = data.varied_lengths
        self._pool = _BATCHES_SORTED_TOGETHER * batch_size
        self.guides: Sequence[FoldModel] = ()  # the folds that stop it, if it has no validation rows itself
        self.peers: Sequence[FoldModel] = ()  # the folds whose mean loss stops it, in place of its own
        self.tolerance = 0.0  # as in the plan, where it suits the split
        self.is_calibrated = False  # whether its loss is that at the best temperature
        self._epoch: tuple[int, Array] | None = None

        self.step = 0
        self.done = False
        self.failure: str | None = None
        self.best_loss = math.inf
        self.last_loss = math.inf
        self.validations_since_best = 0
        self.best_weights: NamedArrays = {}
        self.best_logits: Array = untrained
        self._last_logits = self.best_logits

    def first_value(self, name: str, cold: Array) -> Array:
        """Returns what a variable starts from: a warm start, a value fitted to the labels, or else `cold`."""
        warm = (one[self.fold] for one in self.job.start.get(name, ()) if one.shape[1:] == cold.shape)
        return next(warm, self._fitted.get(name, cold))

    def sample(self, start: int, count: int) -> Array:
        """Returns rows and their dropout noise, at these positions of an endless sequence of epochs.

        They depend only on the seed and the position, so a checkpoint needs no random state.
        """
        size, parts = len(self._training_rows), []
        while count:
            epoch, offset = divmod(start, size)
            if self._epoch is None or self._epoch[0] != epoch:
                rng = np.random.default_rng([self.seed, epoch])
                noise = rng.integers(-(2**31), 2**31, size, dtype=np.int32)
                self._epoch = epoch, np.stack([self._grouped(rng.permutation(self._training_rows)), noise])
            parts.append(self._epoch[1][:, offset : offset + count])
            start, count = start + parts[-1].shape[1], count - parts[-1].shape[1]
        return np.concatenate(parts, axis=1)

    def _grouped(self, rows: Array) -> Array:
        """Sorts every few batches by length, up and down in turn, so that a batch needs little padding."""
        if self._lengths is None:
            return rows
        pool = np.arange(len(rows)) // self._pool
        return rows[np.lexsort((self._lengths[rows] * (-1) ** pool, pool))]

    def score(self, logits: Array) -> None:
        """Takes the logits of its validation rows, and fails if they have diverged."""
        if self.guides:
            return
        self._last_logits, self.last_loss = logits, self._loss(logits)
        if not self.last_loss < self._diverged_loss:
            self.fail(f"diverged: validation loss {self.last_loss:.3g} at step {self.step}")
        for temperature in _TEMPERATURES if self.is_calibrated else ():
            if not (loss := self._loss(logits / temperature)) < self.last_loss:
                break
            self.last_loss = loss

    def validate(self, patience: int) -> bool:
        """Returns whether the last `score` is the one to keep so far. If so, the caller sets `best_weights`.

        A refit has trained on these rows, so they only show whether it has diverged, and its latest are best.
        """
        if self.guides:  # They come before it in the stacks, so they have just been validated.
            self.done = all(fold.done for fold in self.guides)
            return any(fold.step == self.step and not fold.validations_since_best for fold in self.guides)
        loss = sum(fold.last_loss for fold in self.peers) / len(self.peers) if self.peers else self.last_loss
        lowest = math.inf if self.job.candidate.kind == "refit" else self.best_loss
        if loss < (1 + self.tolerance) * lowest:
            self.best_loss = min(loss, lowest)
            self.best_logits, self.validations_since_best = self._last_logits, 0
            return True
        self.validations_since_best += 1
        self.done = self.validations_since_best == patience
        return False

    def _loss(self, logits: Array) -> float:
        return self._primary.mean(logits[:, self._primary.task.outputs])

    def fail(self, reason: str) -> None:
        self.done, self.failure = True, reason

    def checkpoint(self, state: NamedArrays) -> NamedArrays:
        """Returns the arrays that its training can resume from, given the tensors of its state by name."""
        arrays = {
            "progress": np.array([self.step, self.done, self.best_loss, self.validations_since_best], float),
            "logits": self.best_logits,
            "last_loss": np.array(self.last_loss),
            **{f"best/{name}": value for name, value in self.best_weights.items()},
            **{f"state/{name}": value for name, value in state.items()},
        }
        return {f"{self.fold}/{name}": value for name, value in arrays.items()}

    def restore(self, checkpoint: NamedArrays, names: list[str]) -> list[Array]:
        """Restores its progress from the checkpoint, and returns its `saved_state`."""
        step, done, self.best_loss, since_best = checkpoint[f"{self.fold}/progress"].tolist()
        self.step, self.done, self.validations_since_best = int(step), bool(done), int(since_best)
        self.last_loss = float(checkpoint.get(f"{self.fold}/last_loss", self.best_loss))
        self.best_logits, self.best_weights = checkpoint[f"{self.fold}/logits"], self._saved("best/")
        return self.saved_state(names) or []

    def saved_state(self, names: list[str]) -> list[Array] | None:
        """Returns the tensors of these names from the job's checkpoint, or None if it has other tensors.

        The list is empty if there is no checkpoint, or if the model was done.
        """
        state = self._saved("state/")
        if "0" in state:  # Older run folders number the tensors, in this same order.
            names = list(map(str, range(len(names))))
        if state.keys() == set(names):
            return [state[name] for name in names]
        return None if state else []

    def _saved(self, part: str) -> NamedArrays:
        prefix, checkpoint = f"{self.fold}/{part}", self.job.checkpoint or {}
        return {k.removeprefix(prefix): v for k, v in checkpoint.items() if k.startswith(prefix)}


def bag_of(job: Job, data: HostData, plan: Plan, frozen_logits: Array | None = None) -> list[FoldModel]:
    """Returns the job's model for each fold."""
    split, schema = data.host.split, data.host.schema
    bag = [FoldModel(job, fold, data, plan.batch_size, frozen_logits) for fold in range(len(split))]
    if not len(bag[-1].validation_rows):  # It trains on all rows, for as long as any fold improves.
        bag[-1].guides = bag[:-1]
    # Overfitting a little pays only where folds are averaged, and new rows are like the validation rows.
    is_plain = not (bag[-1].guides or split.stops_together or schema.provider or schema.is_multitask)
    has_rows = sum(len(fold.validation_rows) for fold in bag) >= _FEWEST_ROWS_TO_CALIBRATE
    can_calibrate = is_plain and has_rows and schema.targets[0].kind != "regression"
    for fold in bag:
        fold.peers = bag if split.stops_together else ()
        fold.tolerance = plan.tolerance if is_plain and len(bag) > 1 else 0
        fold.is_calibrated = plan.calibrated_loss and can_calibrate
    return bag
