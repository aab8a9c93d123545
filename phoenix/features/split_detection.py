"""Decides whether rows must be validated by group or by time, by scoring a quick model both ways."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Literal

from phoenix.data.options import DataOptions
from phoenix.data.samples import Samples
from phoenix.data.table import Table
from phoenix.features.group_candidates import group_candidates
from phoenix.features.pipeline import Pipeline
from phoenix.features.quick_model import Gap, QuickModel
from phoenix.features.time_candidates import time_candidates
from phoenix.features.transforms.table import TableTransform

_FEWEST_ROWS, _MOST_MEASURED = 60, 3
_RATIO_OF_A_TIME = 1.1  # Random folds must understate the loss by this factor.


@dataclass(frozen=True)
class Leak:
    """Names a column by which the rows must be split, and holds the measurement that showed it."""

    by: Literal["group", "time"]
    name: str
    gap: Gap

    def __str__(self) -> str:
        gap, others = self.gap, "unseen groups" if self.by == "group" else "later rows"
        return (
            f'Split by {self.by} "{self.name}": a quick model\'s {gap.metric} is {gap.random:.3g} on random '
            f"rows, but {gap.held_out:.3g} on {others}; --split_by_{self.by} none keeps random folds"
        )

    def applied_to(self, options: DataOptions) -> DataOptions:
        """Returns the options as if the user had named the column."""
        if self.by == "group":
            return replace(options, split_by_group=self.name)
        return replace(options, split_by_time=self.name)

    def adjusted(self, pipeline: Pipeline, table: Table) -> Pipeline:
        """Returns the pipeline of those options: without the group, or with the time in range."""
        transforms = list(pipeline.transforms)
        for place, transform in enumerate(transforms):
            if isinstance(transform, TableTransform):
                columns = (
                    column.held_in_range(table) if column.name == self.name else column
                    for column in transform.columns
                    if (self.by, column.name) != ("group", self.name)
                )
                transforms[place] = replace(transform, columns=tuple(columns))
        useful = (one for one in transforms if one.table_columns or not isinstance(one, TableTransform))
        return replace(pipeline, transforms=tuple(useful))


def find_leak(samples: Samples, pipeline: Pipeline, options: DataOptions) -> Leak | None:
    """Returns the group or time through which random folds would leak most, if there is one."""
    if samples.steps is not None or samples.long_table:
        return None
    model = QuickModel.of(samples.table, pipeline)
    if len(model.rows) < _FEWEST_ROWS:
        return None
    time = _time_leak(samples, pipeline, model, options) if options.split_by_time is None else None
    group = _group_leak(samples, pipeline, model, options) if options.split_by_group is None else None
    return _largest(filter(None, (group, time)))


def _largest(leaks: Iterable[Leak]) -> Leak | None:
    return max(leaks, key=lambda leak: leak.gap.ratio, default=None)


def _time_leak(samples: Samples, pipeline: Pipeline, model: QuickModel, options: DataOptions) -> Leak | None:
    candidates = list(time_candidates(samples.table, pipeline, options, model.rows))[:_MOST_MEASURED]
    leaks = (Leak("time", name, model.gap_by_time(name, times)) for name, times in candidates)
    return _largest(leak for leak in leaks if leak.gap.exceeds(_RATIO_OF_A_TIME))


def _group_leak(samples: Samples, pipeline: Pipeline, model: QuickModel, options: DataOptions) -> Leak | None:
    declared = *options.numeric_columns, *options.categorical_columns  # The user wants these as inputs.
    candidates = [
        one
        for one in group_candidates(samples, pipeline, model.rows, model.targets)
        if one.name not in declared and pipeline.has_inputs_beside(one.name)
    ]
    for one in candidates[:_MOST_MEASURED]:
        if (gap := model.gap_by_group(one.name, one.groups, knows_groups=one.is_an_id)).exceeds(
            one.least_ratio
        ):
            return Leak("group", one.name, gap)
    return None
