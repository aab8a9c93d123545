"""Reads the values by which rows are split: each sample's group, time or fold."""

import contextlib
import hashlib
import os
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np

from phoenix.core.arrays import Array
from phoenix.core.dataset import ALWAYS_TRAINED
from phoenix.core.errors import UserError
from phoenix.data.cells import category_key, is_missing_number, name_key, sort_values
from phoenix.data.options import DataOptions
from phoenix.data.reader import read_arrays
from phoenix.data.samples import Samples
from phoenix.data.sources.named_arrays import is_arrays
from phoenix.data.table import Table
from phoenix.data.times import read_split_times

NO_GROUP = 0
_NEVER_VALIDATED = "", "-1", "train", "training"  # These values of a column of folds name none.
_PERIODS = 8  # The rows of one test file count as so many independent stretches of time.
_EXAMPLE = "For 7_ada_12.wav, the pattern '_([a-z]+)_' finds \"ada\"."


@dataclass(frozen=True)
class SplitKeys:
    """Holds a value for each row, of whichever keys the run is split by."""

    groups: Array | None = None  # hashes, which are the same in every file, or NO_GROUP
    times: Array | None = None  # NaN for none
    folds: Array | None = None

    @property
    def is_given(self) -> bool:
        return any(values is not None for values in vars(self).values())

    def at(self, rows: Array) -> Self:
        return replace(self, **{name: None if x is None else x[rows] for name, x in vars(self).items()})

    def followed_by(self, other: Self) -> Self:
        """Returns these rows' keys and then the other's."""
        both = ((name, ours, getattr(other, name)) for name, ours in vars(self).items() if ours is not None)
        return replace(self, **{name: np.append(ours, theirs) for name, ours, theirs in both})

    def numbered_groups(self) -> Array | None:
        """Numbers the groups from 0. A row that names none is a group of its own."""
        if self.groups is None:
            return None
        hashes = np.where(self.groups == NO_GROUP, np.arange(len(self.groups), dtype=np.uint64), self.groups)
        return np.unique(hashes, return_inverse=True)[1]


def read_split_keys(
    samples: Samples, path: str, options: DataOptions, readers: Mapping[str, Callable[[Table], Array]]
) -> SplitKeys:
    """Reads the keys that the options name, for each sample. `readers` read the model's own columns."""
    keys = SplitKeys()
    if name := options.split_by_group:
        keys = replace(keys, groups=hashed_groups(*key_column(samples, path, name, "split_by_group")))
    if name := options.split_by_time:
        if samples.steps is not None:
            raise UserError(
                f"split_by_time needs one time for each row, but {path} is read as sequences with a label "
                "for each step. Set data.kind to TABLE, or give later sequences as --validation_data."
            )
        table, column = key_column(samples, path, name, "split_by_time")
        read = readers.get(column) or partial(read_split_times, name=column, day_first=options.day_first)
        times = read(table)
        keys = replace(keys, times=np.where(np.isfinite(times), times, np.nan))
    if name := options.fold_column:
        keys = replace(keys, folds=_numbered_folds(*key_column(samples, path, name, "fold_column")))
    return keys


def dependent_rows(samples: Samples, path: str, options: DataOptions) -> Array | None:
    """Numbers a test file's samples by their group, or else by their period, if it has the run's column."""
    for own in (replace(options, split_by_time=""), replace(options, split_by_group="")):
        with contextlib.suppress(UserError):
            keys = read_split_keys(samples, path, replace(own, fold_column=""), {})
            if keys.times is not None:
                return np.searchsorted(np.sort(keys.times), keys.times) * _PERIODS // len(keys.times)
            if keys.groups is not None:
                return keys.numbered_groups()
    return None


def key_column(samples: Samples, path: str, name: str, option: str) -> tuple[Table, str]:
    """Returns a table with a row for each sample, and its column for a name, or for a folder's pattern."""
    table = samples.table
    if (paths := samples.leading.get("path")) is not None:
        return replace(Table.of(path, {name: _matches(name, paths, option)}, paths), unit="file"), name
    if is_arrays(path) and name not in table.columns:
        values = read_arrays(path, [name], "", hashed=False).others.get(name)
        if values is None or values.ndim > 1:
            raise UserError(f'{option}: {path} has no array "{name}" with one value for each row.')
        return Table.of(path, {name: values}, len(values), unit="row"), name
    if (found := table.find_by_name_or_number(name)) is None:
        raise UserError(f"{option}: {table.why_absent(name)}")
    firsts = None if samples.steps is None else np.cumsum(samples.steps) - samples.steps
    return table if firsts is None else table.take(firsts), found


def hashed_groups(table: Table, name: str) -> Array:
    """Returns each row's group. Spellings that differ in case, or as 7 and 7.0 do, are one group."""
    distinct, codes = table.texts(name)
    keys = ("" if is_missing_number(text) else name_key(category_key(text)) for text in distinct)
    digests = (hashlib.blake2b(key.encode(), digest_size=8).digest() if key else bytes(8) for key in keys)
    return np.frombuffer(b"".join(digests), "<u8")[codes]


def _matches(pattern: str, paths: Array, option: str) -> list[str]:
    """Returns what the pattern's first parentheses, or else all of it, match in each file's name."""
    try:
        compiled = re.compile(pattern)
    except re.error as error:
        raise UserError(f"{option}: {pattern!r} is not a regular expression: {error}. {_EXAMPLE}") from None
    found = []
    for name in map(os.path.basename, paths):
        if not ((match := compiled.search(name)) and (text := match[min(compiled.groups, 1)])):
            raise UserError(
                f"{option}: for a folder, this is a regular expression that is searched for in each file's "
                f'name, and {pattern!r} finds nothing in "{name}". {_EXAMPLE}'
            )
        found.append(text)
    return found


def _numbered_folds(table: Table, name: str) -> Array:
    distinct, codes = table.texts(name)
    keys = [name_key(category_key(text)) for text in distinct]
    folds = sort_values({key: key for key in keys if key not in _NEVER_VALIDATED}, ".")
    number_of = {key: number for number, key in enumerate(folds)}
    return np.array([number_of.get(key, ALWAYS_TRAINED) for key in keys])[codes]
