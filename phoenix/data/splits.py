"""Splits rows into folds: at random, by whole groups, by time, or as a splitter says."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from phoenix.core.arrays import Array
from phoenix.core.dataset import ALWAYS_TRAINED
from phoenix.core.folds import Folds

_SHARE_VALIDATED_BY_TIME = 0.5  # With less to train on, the first fold would say little of the final model.
_MOST_GROUPS_TO_BALANCE = 20_000  # More are balanced by chance.
_BLOCKS = 24  # A score's interval resamples this many stretches of time.


def assign_folds(strata: Array, folds: int, seed: int, *, stratify: bool, holdout: float = 0.2) -> Array:
    """Returns the fold that validates on each row. One fold means a holdout of that share.

    These are the folds of scikit-learn's shuffled `StratifiedKFold` or `KFold`, which take 0.6 s to import.
    """
    parts = folds if folds > 1 else min(round(1 / holdout), len(strata))
    rng, part_of_row = np.random.RandomState(seed), np.zeros(len(strata), np.int16)
    turns = np.arange(len(strata)) % parts
    if stratify and np.bincount(strata).max() >= parts:
        # The strata are dealt out in the order of their first rows, each from where the last one ended.
        _, first_rows, stratum_of_row = np.unique(strata, return_index=True, return_inverse=True)
        order = np.argsort(first_rows[stratum_of_row], kind="stable")
        for places in np.split(np.arange(len(strata)), np.flatnonzero(np.diff(strata[order])) + 1):
            part_of_row[order[places]] = rng.permutation(np.sort(turns[places]))
    else:
        part_of_row[rng.permutation(len(strata))] = np.sort(turns)
    return np.where(part_of_row < folds, part_of_row, ALWAYS_TRAINED)


def assign_groups(groups: Array, strata: Array, folds: int, seed: int, holdout: float) -> Array:
    """Does what `assign_folds` does, for whole groups, which are numbered from 0.

    A group counts as the rarest stratum that it has, so that every fold gets some of a rare class.
    """
    by_rarity = np.argsort(np.bincount(strata)[strata], kind="stable")
    of_group = strata[by_rarity[np.unique(groups[by_rarity], return_index=True)[1]]]
    sizes, rng = np.bincount(groups), np.random.default_rng(seed)
    if len(sizes) > _MOST_GROUPS_TO_BALANCE:
        return assign_folds(of_group, folds, seed, stratify=bool(np.ptp(of_group)), holdout=holdout)[groups]
    parts = folds if folds > 1 else min(round(1 / holdout), len(sizes))
    filled, part_of_group = np.zeros((parts, of_group.max() + 1)), np.zeros(len(sizes), np.int16)
    # The larger groups go first, each to the part that has the fewest rows of its stratum, and then in all.
    for group in np.argsort(-sizes * rng.uniform(1, 2, len(sizes))):
        part_of_group[group] = part = np.lexsort((filled.sum(axis=1), filled[:, of_group[group]]))[0]
        filled[part, of_group[group]] += sizes[group]
    # A holdout is the last part, which does not have the largest group.
    return np.maximum(part_of_group - (parts - folds), ALWAYS_TRAINED)[groups]


def confines_classes(groups: Array, classes: Array) -> bool:
    """Tells whether most classes lie in a single group, so that no fold could both learn and score them."""
    groups_of_class = np.unique(np.unique([classes, groups], axis=1)[0], return_counts=True)[1]
    return bool(np.mean(groups_of_class == 1) > 0.5)


def split_by_time(times: Array, folds: int, holdout: float) -> Folds:
    """Validates on consecutive periods of the newest rows, each with a network that trains on all before it.

    Equal times stay together, so there may be fewer folds. A row without a time is never validated on.
    """
    share = _SHARE_VALIDATED_BY_TIME if folds > 1 else holdout
    has_time = ~np.isnan(times)
    distinct, earlier = np.unique(np.sort(times[has_time]), return_index=True)
    wanted = has_time.sum() * np.linspace(1 - share, 1, folds, endpoint=False)
    starts = distinct[1:][np.unique([np.abs(earlier[1:] - rows).argmin() for rows in wanted])]
    of_row = np.where(has_time, np.searchsorted(starts, times, side="right") - 1, ALWAYS_TRAINED)
    return forward(of_row.astype(np.int16), [times < start for start in starts], times)


def forward(of_row: Array, trained: Sequence[Array], times: Array) -> Folds:
    """Completes folds that each train on earlier rows, with a network that trains on all of them."""
    blocks, is_validated = np.zeros(len(times), int), of_row != ALWAYS_TRAINED
    earlier = np.searchsorted(np.sort(times[is_validated]), times[is_validated])
    blocks[is_validated] = 1 + earlier * _BLOCKS // len(earlier)
    return Folds(of_row, blocks, "time", np.array([*trained, np.ones(len(times), bool)]))


def only_new_groups(folds: Folds, groups: Array) -> Folds:
    """Narrows a split by time, so that each fold validates only on groups that its network has not seen."""
    of_row = folds.of_row.copy()
    for fold, (training, validation) in enumerate(folds.split.folds):
        of_row[validation] = np.where(np.isin(groups[validation], groups[training]), ALWAYS_TRAINED, fold)
    return replace(folds, of_row=of_row, groups=groups)


def split_as_given(pairs: Sequence[tuple[Array, Array]], groups: Array) -> Folds:
    """Converts a splitter's pairs of masks. A row that several validate on counts in the first of them."""
    of_row, trained = np.full(len(groups), ALWAYS_TRAINED, np.int16), list[Array]()
    for training, validation in pairs:
        if (is_new := validation & (of_row == ALWAYS_TRAINED)).any():
            of_row[is_new] = len(trained)
            trained.append(training)
    goes_forward = all(np.flatnonzero(training)[-1] < validation.argmax() for training, validation in pairs)
    if len(trained) < 2 or not goes_forward:
        return Folds(of_row, groups, "given", np.array(trained))
    return forward(of_row, trained, np.arange(len(of_row)))  # It is a TimeSeriesSplit, or like one.
