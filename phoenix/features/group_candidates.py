"""Finds the columns that may identify a subject. A measurement then decides on each."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from phoenix.core.arrays import Array
from phoenix.data import names
from phoenix.data.cells import is_missing_number
from phoenix.data.samples import Samples
from phoenix.data.split_keys import key_column
from phoenix.data.splits import confines_classes
from phoenix.data.table import Table
from phoenix.features.pipeline import Pipeline
from phoenix.features.transforms.date import DateTransform

_FEWEST_SUBJECTS, _FEWEST_IDS, _FEWEST_GROUPS, _FEWEST_SCATTERED_CODES = 5, 8, 20, 50
_LARGEST_GROUP, _LEAST_REPEATED = 0.3, 0.3  # These are shares of the rows.
_LEAST_EXPLAINED = 0.25  # of the labels' variance, by a column whose name says nothing
# Random folds must understate the loss by these factors. The less a name says, the larger the factor is.
_RATIO_OF_A_SUBJECT, _RATIO_OF_AN_ID, _RATIO_OF_ANY_OTHER = 1.1, 1.15, 1.5
_LEAST_CORRELATION_OF_AMOUNTS = 0.4
_MOST_COLUMNS, _MOST_CELLS, _FIRST_ROWS, _MOST_PARTS_OF_A_NAME = 200, 10_000_000, 1000, 4


@dataclass(frozen=True)
class GroupCandidate:
    """Holds a column, or a pattern for files' names, whose values repeat as a subject's id does."""

    name: str
    groups: Array  # numbered from 0
    least_ratio: float  # of the loss on unseen groups to that on random rows, at which it counts
    explained: float  # the share of the labels' variance
    # Any other column is a useful category, unless the other inputs recognise its groups as subjects.
    is_an_id: bool


def group_candidates(
    samples: Samples, pipeline: Pipeline, rows: Array, targets: Array
) -> list[GroupCandidate]:
    """Returns the candidates among these samples, the likeliest first."""
    if (paths := samples.leading.get("path")) is not None:
        columns = [key_column(samples, "", pattern, "") for pattern in _parts_of_names(paths)]
    else:
        columns = [(samples.table, name) for name in _identifying_columns(samples.table, pipeline)]
    inputs = {column.name for column in pipeline.columns}
    found = (_as_groups(table, name, rows, targets, is_input=name in inputs) for table, name in columns)
    useful = [one for one in found if one and not _is_the_class(one.groups, targets, pipeline)]
    # A subject's age repeats too, but gives less away than its id.
    return sorted(useful, key=lambda one: (one.least_ratio, -one.explained))


def _as_groups(
    table: Table, name: str, rows: Array, targets: Array, *, is_input: bool
) -> GroupCandidate | None:
    codes, is_blank = table.texts(name)[1], table.where(name, is_missing_number)
    groups = np.unique(np.where(is_blank, -1 - np.arange(len(codes)), codes)[rows], return_inverse=True)[1]
    sizes, is_subject, is_id = np.bincount(groups), names.is_subject(name), names.mentions_id(name)
    fewest = _FEWEST_SUBJECTS if is_subject else _FEWEST_IDS if is_id else _FEWEST_GROUPS
    are_many = np.count_nonzero(sizes > 1) >= fewest
    do_repeat = sizes[sizes > 1].sum() >= _LEAST_REPEATED * len(rows)
    if not (are_many and do_repeat) or sizes.max() > _LARGEST_GROUP * len(rows):
        return None
    centred = targets - targets.mean(axis=0)
    sums = np.column_stack([np.bincount(groups, column) for column in centred.T])
    errors = centred - (sums[groups] - centred) / sizes[groups, None]  # of the mean of each row's fellows
    explained = float(1 - np.square(errors).sum() / (np.square(centred).sum() or 1))
    if is_subject:
        return GroupCandidate(name, groups, _RATIO_OF_A_SUBJECT, explained, True)
    if is_id:
        return GroupCandidate(name, groups, _RATIO_OF_AN_ID, explained, _are_many_or_together(groups))
    if explained < _LEAST_EXPLAINED:
        return None
    is_an_id = not is_input or _looks_like_ids(table, name, rows, groups, sums / sizes[:, None])
    return GroupCandidate(name, groups, _RATIO_OF_ANY_OTHER, explained, is_an_id)


def _is_the_class(groups: Array, targets: Array, pipeline: Pipeline) -> bool:
    """Tells whether the groups only name the classes again, as a `label_id` or "beagle_7.jpg" does."""
    rows, classes = np.nonzero(targets)
    return not pipeline.targets[0].holds_numbers and confines_classes(groups[rows], classes)


def _are_many_or_together(groups: Array) -> bool:
    stand_together = np.count_nonzero(np.diff(groups)) < 1.1 * groups.max()
    return bool(stand_together or groups.max() >= _FEWEST_SCATTERED_CODES)


def _looks_like_ids(table: Table, name: str, rows: Array, groups: Array, means: Array) -> bool:
    """Tells whether the values are arbitrary codes, which are many or have their rows together."""
    has_digits = table.where(name, lambda text: any(map(str.isdecimal, text)))[rows].mean() > 0.9
    if not (has_digits and _are_many_or_together(groups)):
        return False
    values = table.numbers(name)[0][rows[np.unique(groups, return_index=True)[1]]]
    if np.isnan(values).all():
        return True
    # Unlike codes, amounts that are near each other have labels that are alike.
    means = means[np.argsort(values)]
    return bool((means[1:] * means[:-1]).sum() < _LEAST_CORRELATION_OF_AMOUNTS * np.square(means).sum())


def _identifying_columns(table: Table, pipeline: Pipeline) -> Iterator[str]:
    """Yields the columns of texts or of whole numbers, except labels, dates and ordinary categories."""
    form = pipeline.data_format
    taken = {name for task in pipeline.targets.tasks for name in (task.target.name, task.weight)}
    taken |= {form.input_column, form.sequence_column, form.time_column, *dict(form.input_columns)}
    taken |= {column.name for column in pipeline.columns if isinstance(column, DateTransform)}
    head, most = table.part(0, _FIRST_ROWS), min(_MOST_CELLS // len(table), _MOST_COLUMNS)
    for place, name in enumerate(table.columns):
        is_named = names.is_subject(name) or names.mentions_id(name)
        is_worth_a_look = (is_named or place <= most) and name not in taken and not names.is_category(name)
        if is_worth_a_look and table.has_plain_cells(name):
            values = head.numbers(name)[0]
            if is_named or not (values[np.isfinite(values)] % 1).any():
                yield name


def _parts_of_names(paths: Array) -> Iterator[str]:
    """Yields a pattern for each part, between underscores, that all of the files' names have."""
    for before in range(_MOST_PARTS_OF_A_NAME):
        pattern = "^" + "[^_]*_" * before + "([^_]+)_"
        if all(re.search(pattern, os.path.basename(path)) for path in paths):
            yield pattern
