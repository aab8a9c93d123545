"""Splits a new run's rows into folds, in the way that its model will be used."""

import logging
from collections.abc import Iterable

import numpy as np

from phoenix.core.arrays import Array
from phoenix.core.dataset import ALWAYS_TRAINED
from phoenix.core.errors import UserError, describe
from phoenix.core.folds import Folds
from phoenix.data import splits
from phoenix.features.copies import numbered_copies
from phoenix.features.loading import LoadedData
from phoenix.planning import automatic
from phoenix.planning.request import Splitter
from phoenix.spec.settings import Settings

logger = logging.getLogger(__name__)

_FEW_ROWS, _FEWEST_GROUPS, _MOST_FOLDS = 30, 3, 1000


def choose_split(
    settings: Settings, data: LoadedData, splitter: Splitter | None = None, *, has_given_folds: bool
) -> Folds:
    """Returns the folds. Unless it `has_given_folds`, the settings' number of them is only a wish."""
    schema, rows = data.pipeline.schema, data.training_rows
    count = _count_of_folds(settings, data, has_given_folds=has_given_folds)
    holdout, groups = automatic.choose_holdout(settings, schema, rows), data.keys.numbered_groups()
    if rows < _FEW_ROWS:
        logger.warning(f"With only {rows} rows to learn from, validation scores are rough and optimistic.")
    if splitter and (len(data) > rows or data.keys.folds is not None):
        raise UserError(
            "A splitter takes the place of validation_data and of a column of folds. Give only one."
        )
    if len(data) > rows or splitter or data.keys.folds is not None:
        folds = _given(settings, data, splitter, groups)
        if data.keys.folds is not None and has_given_folds and count != len(folds):
            raise UserError(f'Column "{settings.data.fold_column}" names {len(folds)} folds, not {count}.')
    elif data.keys.times is not None:
        # The network that trains on all rows takes the place of one fold, so that a trial costs no more.
        count = count if has_given_folds or count < 3 else min(count, automatic.FOLDS) - 1
        folds = _by_time(settings, data.keys.times, groups, count, holdout)
    elif groups is not None:
        _require_groups(settings, data, groups, count if has_given_folds else 0)
        count = min(count, groups.max() + 1)
        folds = Folds(
            splits.assign_groups(groups, data.strata, count, settings.seed, holdout), groups, "group"
        )
    else:
        folds = _at_random(data, count, settings.seed, holdout)
    _require_no_leak(settings, data, folds, groups)
    data.require_labels_in_each(folds.of_row)
    if data.keys.times is None or folds.by == "time":
        return folds
    trained = [np.isin(np.arange(len(data)), training) for training, _ in folds.split.folds]
    return splits.forward(folds.of_row, trained, data.keys.times)


def _count_of_folds(settings: Settings, data: LoadedData, *, has_given_folds: bool) -> int:
    schema, rarest = data.pipeline.schema, data.rarest_class()
    folds = automatic.choose_folds(settings, schema, data.training_rows, data.training_steps)
    if rarest and rarest[1] < folds:
        # Where only some folds hold a class, their early stopping gives its rows away.
        if schema.targets[0].outputs == 2 and not has_given_folds:
            folds = max(rarest[1], 2)
        logger.warning(
            f'Only {rarest[1]} of the rows are of class "{rarest[0]}". Validation scores that weigh '
            "classes equally, such as roc_auc, cannot be trusted."
        )
    return folds


def _at_random(data: LoadedData, count: int, seed: int, holdout: float) -> Folds:
    """Returns stratified folds, in which the copies of a row stay together."""
    if count > len(data):
        raise UserError(f"{count} folds need as many rows, but the data has {len(data)}. Lower --folds.")
    copies = numbered_copies(data.pipeline, data.rows)
    if count <= copies.max() < len(data) - 1:
        return Folds(splits.assign_groups(copies, data.strata, count, seed, holdout), copies)
    stratify = bool(np.ptp(data.strata))
    of_row = splits.assign_folds(data.strata, count, seed, stratify=stratify, holdout=holdout)
    return Folds.of_independent_rows(of_row)


def _by_time(settings: Settings, times: Array, groups: Array | None, count: int, holdout: float) -> Folds:
    name = settings.data.split_by_time
    if len(np.unique(times[~np.isnan(times)])) < 2:
        raise UserError(f'split_by_time: "{name}" needs two different times at least, to put rows in order.')
    if missing := np.count_nonzero(np.isnan(times)):
        logger.warning(f'Rows without a "{name}" train the final model, and no fold: {missing:,}.')
    folds = splits.split_by_time(times, count, holdout)
    if groups is None:
        return folds
    narrowed = splits.only_new_groups(folds, groups)
    if len(np.unique(narrowed.of_row[narrowed.is_validated])) < len(folds):
        raise UserError(
            f'Too few groups of "{settings.data.split_by_group}" first appear late in "{name}" to validate '
            "on rows that are both later and of new groups. Lower --folds, or split in only one of the ways."
        )
    return narrowed


def _given(settings: Settings, data: LoadedData, splitter: Splitter | None, groups: Array | None) -> Folds:
    """Returns the folds of the user's validation file, splitter or column."""
    rows = np.arange(len(data))
    units = rows if groups is None else groups
    if len(data) > data.training_rows:
        return Folds(np.where(rows < data.training_rows, ALWAYS_TRAINED, 0).astype(np.int16), units, "given")
    if splitter:
        pairs = _masks(splitter, data, groups)
        folds = splits.split_as_given(pairs, units)
        if len(folds) < len(pairs):
            logger.warning(f"Only {len(folds)} of the {len(pairs)} splits validate on a row that is new.")
        return folds
    assert data.keys.folds is not None
    named, of_row = np.unique(np.append(ALWAYS_TRAINED, data.keys.folds), return_inverse=True)
    if not 1 < len(named) <= _MOST_FOLDS + 1 or np.ptp(data.keys.folds) == 0:
        raise UserError(
            f'fold_column: "{settings.data.fold_column}" names {len(named) - 1:,} folds. It needs from 2 to '
            f"{_MOST_FOLDS:,}, or one beside rows that only train, which have -1. "
            "For a column of ids, use --split_by_group."
        )
    return Folds((of_row[1:] - 1).astype(np.int16), units, "given")


def _masks(splitter: Splitter, data: LoadedData, groups: Array | None) -> list[tuple[Array, Array]]:
    """Calls the splitter on all of the user's rows, since its numbers count those without a label too."""
    used, pairs = data.rows.numbers, list[tuple[Array, Array]]()
    usable_row = np.searchsorted(used, np.arange(data.samples)).clip(max=len(used) - 1)
    labels = data.strata if data.rows.y_true.ndim > 1 else data.rows.y_true
    try:
        for sides in splitter(labels[usable_row], None if groups is None else groups[usable_row]):
            training, validation = (_mask(side, data.samples)[used] for side in sides)
            if (training & validation).any() or not (training.any() and validation.any()):
                raise UserError("Each split needs rows to train on, and other rows to validate on.")
            pairs.append((training, validation))
            if len(pairs) > _MOST_FOLDS:
                break
    except (ValueError, TypeError, IndexError) as error:
        remedy = " Name the groups with split_by_group." * ("groups" in str(error) and groups is None)
        raise UserError(f"folds: the splitter failed ({describe(error)}).{remedy}") from error
    if not 0 < len(pairs) <= _MOST_FOLDS:
        raise UserError(f"folds: the splitter must give from 1 to {_MOST_FOLDS:,} splits.")
    return pairs


def _mask(rows: Iterable[int], count: int) -> Array:
    mask = np.zeros(count, bool)
    mask[np.asarray(rows)] = True
    return mask


def _require_groups(settings: Settings, data: LoadedData, of_row: Array, given_folds: int) -> None:
    name, groups = settings.data.split_by_group, of_row.max() + 1
    about = f'split_by_group: "{name}" has only {groups}'
    if groups < _FEWEST_GROUPS:
        raise UserError(
            f"{about} of the {_FEWEST_GROUPS} groups that validation needs. Choose another column."
        )
    if groups < given_folds:
        raise UserError(f"{about} groups, and {given_folds} folds need one each. Lower --folds.")
    if data.strata.max() > 1 and splits.confines_classes(of_row, data.strata):
        raise UserError(
            f'split_by_group: most classes lie in a single group of "{name}", so no fold could both learn a '
            "class and be scored on it. Choose another column, or none."
        )


def _require_no_leak(settings: Settings, data: LoadedData, folds: Folds, groups: Array | None) -> None:
    """Refuses the user's own folds, or validation file, where they contradict the group or the time."""
    times, named = data.keys.times, settings.data
    for training, validation in folds.split.folds[: len(folds)]:
        if groups is not None and (shared := len(np.intersect1d(groups[training], groups[validation]))):
            raise UserError(
                f'split_by_group: {shared:,} of the groups of "{named.split_by_group}" are among both the '
                "training rows and the validation rows that you gave. Separate them, or let Phoenix split."
            )
        if times is not None and (times[validation] <= np.nanmax(times[training], initial=-np.inf)).any():
            raise UserError(
                f'split_by_time: by "{named.split_by_time}", some of the validation rows that you gave are '
                "no later than the training rows. Separate them, or let Phoenix split."
            )
