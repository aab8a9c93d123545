"""Decides whether a label holds classes or a regression target."""

import logging
from collections.abc import Callable

import numpy as np
import scipy  # Its submodules load when they are first used.

from phoenix.core.arrays import Array
from phoenix.core.metrics import Task
from phoenix.data.names import is_id
from phoenix.data.table import Table
from phoenix.features.codes import is_code

logger = logging.getLogger(__name__)

# This returns the numbers of some of the table's rows, and a matrix of their features. It may take seconds.
FeatureSample = Callable[[], tuple[Array, Array]]

FEW_CLASSES = 20

_FEWEST_TO_MEASURE = 5  # Fewer values fall into a line by chance too often, as the three irises do.
_FEWEST_ROWS_A_VALUE = 3
_STRAY_SHARE = 0.05  # with more words among the numbers, such as "5+", they are classes
_MOST_VALUES = 1000
_SIGNIFICANCE = 0.01  # This is the level of the test that some feature depends on the value.
_RANDOM_ORDERS, _LARGEST_CHANCE = 1000, 0.05
# Five values on a line have a ratio of 0.2. Class ids in alphabetical order can fall somewhat below 1.
_RATIO, _RATIO_OF_LIKELY_IDS = 0.8, 0.55


def infer_task(
    table: Table, name: str, labelled: Array, sample: FeatureSample, *, expects_classes: bool
) -> Task:
    """Infers the task from the labels' values, and from the features only if those leave it open."""
    own = table.select(labelled)
    if own.is_duration(name):
        return "regression"
    values, stray = own.numbers(name)
    distinct, counts = np.unique(values[~stray], return_counts=True)
    if len(distinct) <= 2 or stray.mean() > 0.5 or own.is_declared_categorical(name):
        return "classification"
    if not np.isfinite(distinct).all() or (distinct % 1).any():
        return "regression"
    if is_code(own, name, values):
        return _announced(name, "classification", "they are written as codes")
    is_few = len(distinct) <= min(FEW_CLASSES, len(own) / 2)
    expects_classes |= own.has_types and own.is_text(name)
    if is_few and (expects_classes or stray.mean() > _STRAY_SHARE):
        return "classification"
    if is_few and len(distinct) < _FEWEST_TO_MEASURE:
        return _announced(name, "classification", f"it has only {len(distinct)} values")
    if not is_few and len(own) < _FEWEST_ROWS_A_VALUE * len(distinct):
        return _announced(name, "regression", "few of them repeat")
    if is_id(name) and not name.lower().endswith("index"):
        return _announced(name, "classification", "it is named as an id")
    rows, features = sample()
    sampled = table.numbers(name)[0][rows]
    kept = labelled[rows] & ~np.isnan(sampled)
    order = measure_order(sampled[kept], features[kept])
    is_numbering = distinct[0] in (0, 1) and np.ptp(distinct) == len(distinct) - 1
    is_even = 4 * counts.min() >= counts.max()
    if order is None:
        if sum(map(bool, (is_few, is_numbering, is_even))) >= 2 and (is_even or not _has_one_peak(counts)):
            return _announced(name, "classification", "the rows do not tell, but they look like class ids")
        return _announced(name, "regression", "the rows do not tell, but they look like scores or counts")
    ratio, chance = order
    if chance <= _LARGEST_CHANCE and ratio < (_RATIO_OF_LIKELY_IDS if is_numbering and is_even else _RATIO):
        return _announced(name, "regression", "neighbouring values have similar rows")
    return _announced(name, "classification", "neighbouring values do not have similar rows")


def _has_one_peak(counts: Array) -> bool:
    """Tells whether the histogram rises and then falls, but for sampling noise, as that of a count does."""
    slopes = np.diff(np.sqrt(counts))  # the root of a count has a standard deviation of a half
    peak = counts.argmax()
    return bool((slopes[:peak] > -1).all() and (slopes[peak:] < 1).all())


def measure_order(values: Array, features: Array) -> tuple[float, float] | None:
    """Measures how far apart the mean rows of neighbouring values lie, as a ratio to a random order's.

    It also returns the share of random orders that do as well, or None if no feature's mean depends on the
    value. Distances are squared, less what sampling noise adds.
    """
    distinct, counts = np.unique(values, return_counts=True)
    common = np.isin(values, distinct[np.argsort(-counts, kind="stable")[:_MOST_VALUES]])
    _, group, counts = np.unique(values[common], return_inverse=True, return_counts=True)
    if len(counts) < _FEWEST_TO_MEASURE or len(group) < 2 * len(counts):
        return None
    means, noise = _informative_means(_standardised(features[common]), group, counts)
    if not means.size:
        return None
    squares = (means**2).sum(axis=1)
    weights = 1 / np.add.outer(1 / counts, 1 / counts)  # the inverse of each difference's variance
    excess = weights * (np.add.outer(squares, squares) - 2 * means @ means.T) - noise
    own = np.arange(len(counts))
    shuffled = np.random.default_rng(0).permuted(np.tile(own, (_RANDOM_ORDERS, 1)), axis=1)
    orders = np.vstack([own, shuffled])
    steps = orders[:, :-1], orders[:, 1:]
    distances = excess[steps].sum(axis=1) / weights[steps].sum(axis=1)
    if distances[1:].mean() <= 0:
        return None
    return float(distances[0] / distances[1:].mean()), float(np.mean(distances[1:] <= distances[0]))


def _standardised(features: Array) -> Array:
    """Adds each feature's distance from its mean, which shows an effect that is not monotonic."""
    centred = features - features.mean(axis=0, dtype=float)
    is_graded = ((features != features.min(axis=0)) & (features != features.max(axis=0))).any(axis=0)
    distances = np.abs(centred[:, is_graded])
    both = np.column_stack([centred, distances - distances.mean(axis=0)])
    spreads = both.std(axis=0)
    return both[:, spreads > 1e-9] / spreads[spreads > 1e-9]


def _informative_means(features: Array, group: Array, counts: Array) -> tuple[Array, float]:
    """Returns each group's means of the features that pass an F-test, and their variance within groups."""
    starts = np.cumsum(counts) - counts
    means = np.add.reduceat(features[np.argsort(group, kind="stable")], starts) / counts[:, None]
    between_freedom, within_freedom = len(counts) - 1, len(group) - len(counts)
    between = counts @ means**2
    within = np.maximum(len(group) - between, 1e-9) / within_freedom
    chances = scipy.special.fdtrc(between_freedom, within_freedom, between / between_freedom / within)
    # A word or a category of a few rows passes the test by chance.
    is_common = (features != np.median(features, axis=0)).sum(axis=0) >= min(len(counts), len(group) / 50)
    informative = is_common & (chances < _SIGNIFICANCE / max(features.shape[1], 1))
    return means[:, informative], float(within[informative].sum())


def _announced(name: str, task: Task, why: str) -> Task:
    """Tells the user which task was inferred and why, and returns it."""
    other = "regression" if task == "classification" else "classification"
    about = f'The label "{name}" has whole numbers, and is read as a {task}'
    logger.warning(f"{about}: {why}. --task {other} overrides that.")
    return task
