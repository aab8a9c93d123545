"""Finds the columns that may identify a subject, or tell the time. A measurement then decides on each."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from phoenix.core.arrays import Array
from phoenix.data import names
from phoenix.data.samples import Samples
from phoenix.data.split_keys import key_column
from phoenix.data.table import Table
from phoenix.features.codes import are_times
from phoenix.features.pipeline import Pipeline
from phoenix.features.transforms.date import DateTransform

_FEWEST_SUBJECTS, _FEWEST_GROUPS, _FEWEST_SCATTERED_CODES = 8, 20, 50
_LARGEST_GROUP, _LEAST_REPEATED = 0.3, 0.3  # These are shares of the rows.
_LEAST_EXPLAINED = 0.25  # of the labels' variance, by a column whose name says nothing
# Random folds must understate the loss by these factors. The less a name says, the larger the factor is.
_RATIO_OF_A_SUBJECT, _RATIO_OF_AN_ID, _RATIO_OF_ANY_OTHER = 1.1, 1.15, 1.5
_LEAST_CORRELATION_OF_AMOUNTS = 0.4
_MOST_COLUMNS, _MOST_CELLS, _FIRST_ROWS, _MOST_PARTS_OF_A_NAME = 200, 10_000_000, 1000, 4
_FEWEST_TIMES, _FEWEST_TIMES_IN_A_PANEL = 3, 8
_RISING = 0.8  # In a file that is sorted by subject and then by time, this share of the changes are upward.
_LONGEST_CYCLE = 53  # A day of the month, or a week of the year, is not a time.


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
    # A subject's age repeats too, but gives less away than its id.
    return sorted(filter(None, found), key=lambda one: (one.least_ratio, -one.explained))


def _as_groups(
    table: Table, name: str, rows: Array, targets: Array, *, is_input: bool
) -> GroupCandidate | None:
    distinct, codes = table.texts(name)
    is_blank = np.array([not text for text in distinct])[codes]
    groups = np.unique(np.where(is_blank, -1 - np.arange(len(codes)), codes)[rows], return_inverse=True)[1]
    sizes, is_subject = np.bincount(groups), names.is_subject(name)
    are_many = np.count_nonzero(sizes > 1) >= (_FEWEST_SUBJECTS if is_subject else _FEWEST_GROUPS)
    do_repeat = sizes[sizes > 1].sum() >= _LEAST_REPEATED * len(rows)
    if not (are_many and do_repeat) or sizes.max() > _LARGEST_GROUP * len(rows):
        return None
    centred = targets - targets.mean(axis=0)
    sums = np.column_stack([np.bincount(groups, column) for column in centred.T])
    errors = centred - (sums[groups] - centred) / sizes[groups, None]  # of the mean of each row's fellows
    explained = float(1 - np.square(errors).sum() / (np.square(centred).sum() or 1))
    means = sums / sizes[:, None]
    if names.is_lasting(name):  # New rows are of the same stores, unless the label is a store's own.
        is_constant = np.allclose(centred, means[groups], atol=1e-6 * centred.std())
        return GroupCandidate(name, groups, _RATIO_OF_AN_ID, explained, True) if is_constant else None
    if is_subject or names.mentions_id(name):
        ratio = _RATIO_OF_A_SUBJECT if is_subject else _RATIO_OF_AN_ID
        return GroupCandidate(name, groups, ratio, explained, True)
    if explained < _LEAST_EXPLAINED:
        return None
    is_an_id = not is_input or _looks_like_ids(table, name, rows, groups, means)
    return GroupCandidate(name, groups, _RATIO_OF_ANY_OTHER, explained, is_an_id)


def _looks_like_ids(table: Table, name: str, rows: Array, groups: Array, means: Array) -> bool:
    """Tells whether the values are arbitrary codes, which are many or have their rows together."""
    stand_together = np.count_nonzero(np.diff(groups)) < 1.1 * groups.max()
    has_digits = table.where(name, lambda text: any(map(str.isdecimal, text)))[rows].mean() > 0.9
    if not (has_digits and (stand_together or groups.max() >= _FEWEST_SCATTERED_CODES)):
        return False
    values = table.numbers(name)[0][rows[np.unique(groups, return_index=True)[1]]]
    if np.isnan(values).all():
        return True
    # Unlike codes, amounts that are near each other have labels that are alike.
    means = means[np.argsort(values)]
    return bool((means[1:] * means[:-1]).sum() < _LEAST_CORRELATION_OF_AMOUNTS * np.square(means).sum())


def time_candidates(table: Table, pipeline: Pipeline, rows: Array) -> Iterator[tuple[str, Array]]:
    """Yields the columns that may say when each row was recorded, with the times of these rows."""
    for column in pipeline.columns:
        is_date, name = isinstance(column, DateTransform), column.name
        is_named = column.holds_numbers and names.may_name_a_timestamp(name)
        if names.is_fixed_date(name) or not (is_date or is_named):
            continue
        times = column.read(table)[rows]
        known = times[np.isfinite(times)]
        if len(known) < len(times) / 2 or len(np.unique(known)) < _FEWEST_TIMES:
            continue
        if is_date or _are_timestamps(known) or (names.is_moment(name) and _orders_the_file(known)):
            yield name, np.where(np.isfinite(times), times, np.nan)


def _identifying_columns(table: Table, pipeline: Pipeline) -> Iterator[str]:
    """Yields the columns of texts or of whole numbers, except labels, dates and ordinary categories."""
    form = pipeline.data_format
    taken = {name for task in pipeline.targets.tasks for name in (task.target.name, task.weight)}
    taken |= {form.input_column, form.sequence_column, form.time_column, *dict(form.input_columns)}
    taken |= {column.name for column in pipeline.columns if isinstance(column, DateTransform)}
    head, most = table.part(0, _FIRST_ROWS), min(_MOST_CELLS // len(table), _MOST_COLUMNS)
    for place, name in enumerate(table.columns):
        is_worth_a_look = place <= most or names.is_subject(name) or names.mentions_id(name)
        if (
            is_worth_a_look
            and name not in taken
            and not names.is_category(name)
            and table.has_plain_cells(name)
        ):
            values = head.numbers(name)[0]
            if not (values[np.isfinite(values)] % 1).any():
                yield name


def _parts_of_names(paths: Array) -> Iterator[str]:
    """Yields a pattern for each part, between underscores, that all of the files' names have."""
    for before in range(_MOST_PARTS_OF_A_NAME):
        pattern = "^" + "[^_]*_" * before + "([^_]+)_"
        if all(re.search(pattern, os.path.basename(path)) for path in paths):
            yield pattern


def _are_timestamps(values: Array) -> bool:
    """Recognises Unix times, and dates written as 20260131."""
    some = values[:: len(values) // _FIRST_ROWS + 1]
    return are_times([f"{value:.0f}" for value in np.unique(some)], len(some))


def _orders_the_file(times: Array) -> bool:
    """Tells whether the file is sorted by these numbers, as a whole or within each subject's rows."""
    steps = np.diff(times)
    if (steps >= 0).all() or (steps <= 0).all():
        return True
    is_a_calendar = not (times % 1).any() and times.max() > _LONGEST_CYCLE
    has_enough = len(np.unique(times)) >= _FEWEST_TIMES_IN_A_PANEL
    return bool(is_a_calendar and has_enough and (steps > 0).sum() >= _RISING * np.count_nonzero(steps))
