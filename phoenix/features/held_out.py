"""Keeps the rows that a model has seen out of its validation and test scores."""

import contextlib
import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from phoenix.core.arrays import Array, NamedArrays
from phoenix.core.errors import UserError
from phoenix.data.options import Dialect
from phoenix.features.encoded import LabelledRows
from phoenix.features.overlaps import HashedRows, copied_rows
from phoenix.features.pipeline import Pipeline
from phoenix.features.transforms.transform import Transform

logger = logging.getLogger(__name__)

_FEWEST_LEFT = 4
_WITHOUT = {
    "validation": "the trials are scored on a holdout of the training data instead",
    "test": "there is no test score. For one, give --test_data that the model is not trained or chosen on",
}


@dataclass(frozen=True)
class DataFile:
    """Holds one file's encoded rows, in the forms in which they are compared with another's."""

    role: str  # "training", "validation" or "test"
    path: str
    dialect: Dialect
    pipeline: Pipeline
    rows: LabelledRows

    @property
    def labelled(self) -> Array:
        """Marks the rows, or the steps, that have a label."""
        return self.rows.weights > 0

    @property
    def compared(self) -> list[Transform]:
        """Returns one transform for each column."""
        return [one for one in self.pipeline.transforms if not (one.is_derived or one.encoding)]

    @cached_property
    def hashed_inputs(self) -> list[HashedRows]:
        inputs = (one.comparable(self.rows.inputs[one.name]) for one in self.compared)
        return [HashedRows(values, self._targets, lambda: self._unused_columns) for values in inputs]

    @cached_property
    def hashed_steps(self) -> HashedRows:
        """Returns the main input's labelled steps, each as a row."""
        features = self.rows.inputs[self.pipeline.transforms[0].name]
        steps = [features[row : row + 1][0, : len(own)][own] for row, own in enumerate(self.labelled)]
        return HashedRows(np.concatenate(steps), self._targets[self.labelled])

    @cached_property
    def _targets(self) -> Array:
        """Returns the primary task's targets, or 0 for none. One file may lack the other tasks' labels."""
        y_true, weights = self.rows.labelled()
        primary = self.pipeline.targets.primary(self.pipeline.targets.encode(y_true), weights).targets
        targets = np.zeros((*self.labelled.shape, *primary.shape[1:]), np.float32)
        targets[self.labelled] = primary
        return targets

    @cached_property
    def _unused_columns(self) -> NamedArrays:
        """Returns hashes of the cells of a plain table's unused columns, among which may be ids."""
        pipeline, columns = self.pipeline, NamedArrays()
        if pipeline.data_format.kind not in ("table", "mixed") or not pipeline.table_format:
            return columns
        used = {pipeline.targets[0].name, *(column.name for column in pipeline.columns)}
        used |= dict(pipeline.data_format.input_columns).keys()
        if unused := set(pipeline.table_format.columns) - used:
            is_training_file = self.role == "training"
            table = pipeline.reader.read(self.path, self.dialect, is_training_file=is_training_file).table
            usable = pipeline.targets.usable_rows(table)
            for name in unused & set(table.columns):
                with contextlib.suppress(UserError):  # a column of lists, for one, has no text
                    distinct, codes = table.texts(name)
                    columns[name] = np.array(list(map(hash, distinct)))[codes[usable]]
        return columns


def unseen_part(held_out: DataFile, seen: Sequence[DataFile]) -> Array:
    """Marks the rows that may be scored, or the steps if each has a label."""
    scored = held_out.labelled
    for other in seen:
        if (copied := scored & copied_from(held_out, other)).any():
            scored &= ~copied
            overlap = _overlap(held_out, copied, other)
            logger.warning(f"{overlap}, and are left out of the {held_out.role} score.")
    if scored.sum() < min(_FEWEST_LEFT, held_out.labelled.sum()):
        left = "Too few rows" if scored.any() else "No rows"
        logger.warning(f"{left} of {held_out.path} are left, so {_WITHOUT[held_out.role]}.")
        scored[:] = False
    return scored


def as_before(held_out: DataFile, scored: Array) -> Array:
    """Repeats what an earlier run decided for the same data."""
    if (left_out := held_out.labelled & ~scored).any():
        logger.warning(
            f"As before, {_count(held_out, left_out)} are left out of the {held_out.role} score, "
            "because of an overlap with the data that the model is trained or chosen on."
        )
    return scored


def all_as_before(validation: DataFile, training: DataFile) -> Array:
    """Marks every validation row, as a run from before format 4 did, so that its trials stay comparable."""
    if (copied := copied_from(validation, training)).any():
        logger.warning(
            f"{_overlap(validation, copied, training)}. They stay, because the recorded scores include them, "
            "and they flatter those scores. A new search would leave them out."
        )
    return validation.labelled


def scored_rows(file: DataFile, scored: Array) -> LabelledRows | None:
    """Returns the rows that are scored, if any are. A step that is not stays, but loses its label."""
    if np.array_equal(scored, file.labelled):
        return file.rows
    if not len(numbers := np.flatnonzero(scored.reshape(len(scored), -1).any(axis=1))):
        return None
    return replace(file.rows, weights=file.rows.weights * scored).take(numbers).normalized()


def copied_from(held_out: DataFile, seen: DataFile) -> Array:
    """Marks the held-out rows or steps for which any input shows that they are copies."""
    transforms, labelled = held_out.compared, held_out.labelled
    inputs = zip(transforms, seen.hashed_inputs, held_out.hashed_inputs, strict=True)
    copied = np.any([copied_rows(ours, theirs, one.content) for one, ours, theirs in inputs], axis=0)
    if not held_out.rows.per_step:
        return copied
    copied = labelled & copied[:, None]
    # Two files may hold parts of the same series.
    if transforms[0].content == "numbers" and (labelled & ~copied).any():
        copied[labelled] |= copied_rows(seen.hashed_steps, held_out.hashed_steps, "numbers")
    return copied


def _overlap(held_out: DataFile, copied: Array, seen: DataFile) -> str:
    return f"{_count(held_out, copied)} are also in the {seen.role} data"


def _count(file: DataFile, chosen: Array) -> str:
    """Counts the chosen rows or steps for a message, as in "3 of the 50 rows of test.csv"."""
    labelled, noun = file.labelled, file.pipeline.row_noun
    if chosen.ndim > 1:
        whole: Array = np.count_nonzero(chosen, axis=1) > 0
        if np.array_equal(chosen, labelled & whole[:, None]):
            chosen, labelled = whole, np.count_nonzero(labelled, axis=1) > 0
        else:
            noun = "labelled steps"
    return f"{chosen.sum():,} of the {labelled.sum():,} {noun} of {file.path}"
