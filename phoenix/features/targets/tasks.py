"""Treats all of a run's labels as one, whose columns and logits lie side by side as `Schema` says."""

import logging
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TypeVar

import numpy as np

from phoenix.core.arrays import Array, NamedArrays
from phoenix.core.errors import UserError
from phoenix.core.metrics import Scores
from phoenix.core.schema import Schema, TaskTargets
from phoenix.data.table import Table
from phoenix.features.targets.target import Target

logger = logging.getLogger(__name__)

V = TypeVar("V")


@dataclass(frozen=True)
class FittedTask:
    """Holds one task's target, and the column of its weights."""

    name: str  # the task's name in the spec, which may differ from its column's
    target: Target
    weight: str | None


@dataclass(frozen=True)
class Targets:
    """Holds a Target for each task, the primary one first. One label is a list of one."""

    tasks: tuple[FittedTask, ...]
    is_multitask: bool = False  # whether the spec lists tasks, even if it lists only one
    other_labels: tuple[str, ...] | None = None  # see Schema

    def __getitem__(self, index: int) -> Target:
        return self.tasks[index].target

    def __iter__(self) -> Iterator[Target]:
        return (task.target for task in self.tasks)

    def changed(self, change: Callable[[int, Target], Target]) -> "Targets":
        """Returns the tasks with other targets, which `change` makes of each one's index and target."""
        tasks = (replace(task, target=change(index, task.target)) for index, task in enumerate(self.tasks))
        return replace(self, tasks=tuple(tasks))

    @cached_property
    def schema(self) -> Schema:
        """Returns a schema that has these targets, and no inputs yet."""
        fields = tuple(replace(task.target.field, name=task.name) for task in self.tasks)
        return Schema((), fields, is_multitask=self.is_multitask, other_labels=self.other_labels)

    @property
    def weight(self) -> str | None:
        """Returns the column of weights for whole rows, which only a single label has."""
        return None if self.is_multitask else self.tasks[0].weight

    def read(self, table: Table, role: str) -> tuple[Array, Array, Array]:
        """Marks the usable rows, and returns their `y_true` and their weights.

        A row is usable if any task has its label. Files other than the training file may lack whole tasks.
        """
        if not self.is_multitask:
            return _read_task(table, self.tasks[0], role)
        present = [task for task in self.tasks if role == "training" or _has_any(table, task.target)]
        if not present:
            raise UserError(f"{table.source} has none of the labels: {', '.join(one.name for one in self)}.")
        columns = [np.zeros((len(table), field.columns + 1)) for field in self.schema.targets]
        for task, values in zip(self.tasks, columns, strict=True):
            if task in present:
                rows, y_true, weights = _read_task(table, task, role, " of this task")
                values[rows] = np.column_stack([y_true, weights])
            else:
                missing = task.target.name
                logger.warning(f'{table.source} has no label "{missing}", so that task is not scored.')
        usable = np.any([values[:, -1] for values in columns], axis=0)
        for values in columns:  # A task with few labels counts as much as the others.
            values[:, -1] /= values[usable, -1].mean() or 1
        for name in self.other_labels or ():
            columns.append(table.numbers(name)[0] if name in table.columns else np.full(len(table), np.nan))
        return usable, np.column_stack(columns)[usable], np.ones(usable.sum())

    def usable_rows(self, table: Table) -> Array:
        """Marks the rows that `read` keeps, without its notes."""
        usable = np.zeros(len(table), bool)
        for task in self.tasks:
            if _has_any(table, task.target):
                weight = task.weight if task.weight in table.columns else None
                usable |= weighted_rows(table, task.target.name, task.target.has_label(table), weight)
        return usable

    def primary(self, y_true: Array, weights: Array) -> TaskTargets:
        """Returns the primary task's part of some labels."""
        return self.schema.split_targets(y_true, weights)[0]

    def encode(self, y_true: Array) -> Array:
        """Returns the targets that a model is trained on."""
        if not self.is_multitask:
            return self[0].encode(y_true)
        targets, start = y_true.copy(), 0
        for target in self:
            end = start + target.field.columns
            is_labelled = y_true[..., [end]] > 0
            targets[..., start:end] = np.where(is_labelled, target.encode(y_true[..., start:end]), 0)
            start = end + 1
        return targets.astype(np.float32)

    def baseline_logits(self, y_true: Array, weights: Array) -> Array:
        """Returns the logits of every task's best constant prediction."""
        parts = zip(self, self.schema.split_targets(y_true, weights), strict=True)
        tiny = 1e-12 * self.is_multitask  # these rows may have no label for some task
        return np.concatenate([one.baseline_logits(part.targets, part.weights + tiny) for one, part in parts])

    def predictions(self, logits: Array) -> NamedArrays:
        """Returns the columns of `phoenix predict`."""
        own = [logits[:, outputs] for outputs in self.schema.logit_slices]
        return self.named(lambda index: self[index].predictions(own[index]) | self[index].bounds(own[index]))

    def typed(self, columns: NamedArrays) -> NamedArrays:
        """Converts each prediction and bound among these columns to the type that its label had."""
        targets = self.named(lambda index: dict.fromkeys(("prediction", "lower", "upper"), self[index]))
        return columns | {name: one.typed(columns[name]) for name, one in targets.items() if name in columns}

    def score(self, y_true: Array, logits: Array, weights: Array) -> Scores:
        """Computes the metrics of each task that these rows have labels for."""
        parts = self.schema.split_targets(y_true, weights)

        def of_task(index: int) -> Scores:
            part = parts[index]
            if not (rows := part.weights > 0).any():
                return {}
            return self[index].score(part.targets[rows], logits[rows, part.outputs], part.weights[rows])

        return self.named(of_task)

    def named(self, of_task: Callable[[int], dict[str, V]]) -> dict[str, V]:
        """Gives the primary task's values their bare names, and then every task's the names task/name."""
        values = [of_task(index) for index in range(len(self.tasks))]
        tasks = zip(self.tasks, values, strict=True) if self.is_multitask else ()
        prefixed = {f"{task.name}/{name}": value for task, own in tasks for name, value in own.items()}
        return values[0] | prefixed


def weighted_rows(table: Table, label: str, labelled: Array, weight: str | None) -> Array:
    """Marks those of the `labelled` rows whose weight is above 0. There must be some."""
    if not labelled.any():
        raise UserError(f'{table.source} has no row with a value for the label "{label}".')
    if weight is None:
        return labelled
    weights = table.numbers(weight)[0]
    is_weight = np.isfinite(weights) & (weights >= 0)
    table.refuse(labelled & ~is_weight, weight, "is not a weight. Give a number of 0 or more.")
    if not weights[labelled].any():
        raise UserError(f'{table.source}: every weight in column "{weight}" is 0.')
    return labelled & (weights > 0)


def _read_task(table: Table, task: FittedTask, role: str, scope: str = "") -> tuple[Array, Array, Array]:
    """Does what `Targets.read` does, for one task."""
    name, weight = task.target.name, task.weight
    if name not in table.columns:
        raise UserError(f'{table.source} lacks the label column, "{name}".')
    if weight and weight not in table.columns:
        logger.warning(f'{table.source} has no column "{weight}", so its rows count equally.')
        weight = None
    usable = weighted_rows(table, name, labelled := task.target.has_label(table), weight)
    if not labelled.all():
        first = table.place(int(labelled.argmin()), name)
        logger.warning(f"{first}: no label. Rows left out{scope}: {(~labelled).sum():,}.")
    table = table.select(usable)
    y_true = task.target.read(table, is_test=role == "test")
    return usable, y_true, table.numbers(weight)[0] if weight else np.ones(len(table))


def _has_any(table: Table, target: Target) -> bool:
    return target.name in table.columns and bool(target.has_label(table).any())
