"""Scores a small forest on a sample of the rows, on random folds and on folds by group or by time."""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import Self

import numpy as np
import scipy  # Its submodules load when they are first used.

from phoenix.core.arrays import Array
from phoenix.core.folds import deal
from phoenix.data.splits import split_by_time
from phoenix.data.table import Table
from phoenix.features.pipeline import Pipeline

_MOST_ROWS, _MOST_COLUMNS, _MOST_OUTPUTS = 4800, 100, 20
_MOST_NEIGHBOURS = 80  # A sample has runs of this many rows from one group, or from one stretch of time.
_FOLDS, _TREES, _COLUMNS_TRIED_AT_A_SPLIT = 3, 16, 12
_SIGNIFICANCE_OF_GROUPS, _SIGNIFICANCE_OF_TIMES = 0.04, 0.005  # Five groups can reach no less than 0.031.
_LEAST_SHARE_OF_SPREAD = 0.02  # Between two nearly perfect scores, a ratio means nothing.


@dataclass(frozen=True)
class Gap:
    """Holds the quick model's error on random rows, and on rows that were held out by group or by time."""

    metric: str
    random: float
    held_out: float
    is_beyond_noise: bool

    @property
    def ratio(self) -> float:
        return self.held_out / max(self.random, 1e-12)

    def exceeds(self, ratio: float) -> bool:
        return self.is_beyond_noise and self.ratio >= ratio


@dataclass(frozen=True)
class QuickModel:
    """Holds the rows that have the primary label. It reads and fits nothing until it is asked to."""

    table: Table
    pipeline: Pipeline
    rows: Array

    @classmethod
    def of(cls, table: Table, pipeline: Pipeline) -> Self:
        is_usable = pipeline.targets.usable_rows(table) & pipeline.targets[0].has_label(table)
        return cls(table, pipeline, np.flatnonzero(is_usable))

    @cached_property
    def targets(self) -> Array:
        """Returns a regression target, or a column of 0 and 1 for each of the commonest classes or tags."""
        target = self.pipeline.targets[0]
        labels = target.read(self.table.take(self.rows), is_test=False)
        if target.holds_numbers:
            return labels.reshape(len(labels), -1)
        if labels.ndim == 1:
            return (labels[:, None] == np.argsort(-np.bincount(labels))[:_MOST_OUTPUTS]).astype(np.float32)
        return labels[:, np.argsort(-labels.sum(axis=0))[:_MOST_OUTPUTS]].astype(np.float32)

    def gap_by_group(self, name: str, groups: Array, *, knows_groups: bool) -> Gap:
        """Scores without the column. If it `knows_groups`, it also learns each seen group's own offset."""
        rng = np.random.default_rng(0)
        order = np.lexsort((rng.random(len(groups)), rng.permutation(groups.max() + 1)[groups]))
        _, firsts, own = np.unique(groups[order], return_index=True, return_inverse=True)
        sample = order[np.arange(len(order)) - firsts[own] < _MOST_NEIGHBOURS][:_MOST_ROWS]
        features, targets, groups = self._features(sample, without=name), self.targets[sample], groups[sample]
        at_random, by_group = deal(np.arange(len(sample)), _FOLDS), deal(groups, _FOLDS)
        random, held_out = (_out_of_fold_errors(features, targets, folds) for folds in (at_random, by_group))
        if knows_groups:
            random = random - _offsets(random, groups, at_random)
        return self._gap(random, held_out, groups, _SIGNIFICANCE_OF_GROUPS)

    def gap_by_time(self, name: str, times: Array) -> Gap:
        """Scores the same rows twice: after training on earlier ones, and on as many from any time."""
        order = np.argsort(times, kind="stable")[: np.isfinite(times).sum()]
        starts = np.linspace(0, len(order) - _MOST_NEIGHBOURS, _MOST_ROWS // _MOST_NEIGHBOURS, dtype=int)
        runs = (starts[:, None] + np.arange(_MOST_NEIGHBOURS)).ravel()
        sample = order if len(order) <= _MOST_ROWS else order[runs]
        features, targets, rng = self._features(sample), self.targets[sample], np.random.default_rng(0)
        if np.ptp(times[sample]) == 0:
            return self._gap(targets, targets, sample, _SIGNIFICANCE_OF_TIMES)
        folds, timeless = split_by_time(times[sample], _FOLDS, 0), self._features(sample, without=name)
        scored, random, with_time, without_time = [], [], [], []
        for earlier, period in folds.split.folds[:-1]:
            scored.append(period := rng.permutation(period))
            for half in filter(len, np.array_split(period, 2)):
                anywhen = rng.permutation(np.setdiff1d(np.arange(len(sample)), half))[: len(earlier)]
                random.append(_errors(features, targets, anywhen, half))
            with_time.append(_errors(features, targets, earlier, period))
            without_time.append(_errors(timeless, targets, earlier, period))
        # A tree predicts all later rows from its last few, which adds noise even where time is of no account.
        held_out = min(map(np.concatenate, (with_time, without_time)), key=np.linalg.norm)
        rows = np.concatenate(scored)
        has_blocks = len(np.unique(folds.groups[rows])) > 2 * _FOLDS  # A few distinct times give too few.
        blocks = folds.groups[rows] if has_blocks else rows
        return self._gap(np.concatenate(random), held_out, blocks, _SIGNIFICANCE_OF_TIMES)

    def _features(self, sample: Array, without: str = "") -> Array:
        """Returns a number for each cell, which is all that a tree needs, and a constant column."""
        table, columns = self.table.take(self.rows[sample]), self.pipeline.columns[:_MOST_COLUMNS]
        values = [column.read(table) for column in columns if column.name != without]
        # Ranks keep an outlier from taking most of the random splits.
        ranks = (np.unique(column, return_inverse=True)[1] for column in values)
        return np.column_stack([np.zeros(len(sample)), *ranks]).astype(np.float32)

    def _gap(self, random: Array, held_out: Array, groups: Array, significance: float) -> Gap:
        """Compares two sets of errors, with paired tests over the groups."""
        before, after = np.square(random).sum(axis=1), np.square(held_out).sum(axis=1)
        by_group = np.bincount(np.unique(groups, return_inverse=True)[1], after - before)
        # A few large groups hide a gap from the first test, and a rare class hides it from the second.
        tests = partial(scipy.stats.ttest_1samp, popmean=0), scipy.stats.wilcoxon
        is_clear = np.ptp(by_group) and any(
            test(by_group, alternative="greater").pvalue < significance for test in tests
        )
        scores = np.sqrt(before.mean()), np.sqrt(after.mean())
        is_large = scores[1] - scores[0] >= _LEAST_SHARE_OF_SPREAD * np.sqrt(self.targets.var(axis=0).sum())
        metric = "RMSE" if self.pipeline.targets[0].holds_numbers else "root Brier score"
        return Gap(metric, float(scores[0]), float(scores[1]), bool(is_clear and is_large))


def _errors(features: Array, targets: Array, training: Array, scored: Array) -> Array:
    from sklearn.ensemble import ExtraTreesRegressor  # This import is slow, and most data has no candidate.

    tried = min(features.shape[1], _COLUMNS_TRIED_AT_A_SPLIT)
    forest = ExtraTreesRegressor(_TREES, min_samples_leaf=2, max_features=tried, random_state=0)
    forest.fit(features[training], targets[training] if targets.shape[1] > 1 else targets[training, 0])
    return targets[scored] - forest.predict(features[scored]).reshape(len(scored), -1)


def _out_of_fold_errors(features: Array, targets: Array, folds: Array) -> Array:
    errors = np.empty(targets.shape)
    for fold in range(_FOLDS):
        training, scored = np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)
        errors[scored] = _errors(features, targets, training, scored)
    return errors


def _offsets(errors: Array, groups: Array, folds: Array) -> Array:
    """Returns the mean error of each row's group in the other folds, shrunk by as much as fits best."""
    means = np.zeros(errors.shape)
    for fold in range(_FOLDS):
        sums, others = np.zeros((groups.max() + 1, errors.shape[1])), folds != fold
        np.add.at(sums, groups[others], errors[others])
        counts = np.bincount(groups[others], minlength=len(sums))
        means[~others] = (sums / np.maximum(counts, 1)[:, None])[groups[~others]]
    return means * np.clip((means * errors).sum() / (np.square(means).sum() or 1), 0, 1)
