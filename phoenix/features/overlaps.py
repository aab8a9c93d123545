"""Finds the held-out rows that are copies of rows which a model has seen.

Rows are compared as the model takes them, with their labels, so a file's format and the order of its rows and
columns do not matter. Equal rows alone prove nothing, because a table of few distinct values has them
wherever it is split. They are an overlap only where chance does not explain them.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy  # Its submodules load when they are first used.

from phoenix.core.arrays import Array, NamedArrays, Rows
from phoenix.features.transforms.transform import Content

_TOLERANCE = {"numbers": 0.01, "media": 0.2}  # how far saving may move a row, as a share of the rows' spread
_SIGNIFICANCE = 0.001
_SHARED_FOR_EACH_REPEAT = 4
_FEWEST_IN_A_BLOCK = 20
_DISTINCT_IDS, _AGREEING_IDS = 0.9, 0.99
_RARE_CONFLICTS = 0.02  # the share of distinctive inputs that have several labels in one file
_RARE_MATCHES = 0.01  # the equal rows that chance is expected to give a distinctive one
_DEPENDENCE = 10  # how many times as often as independent ones two halves of a row may agree together
_RANDOM_AXES, _PRINCIPAL_AXES = 8, 16
_NEAREST_TO_NEXT = 0.3  # a near copy is this much closer to its original than to any other row
_VALUES_AT_ONCE = 1 << 21


@dataclass(frozen=True)
class HashedRows:
    """Holds one input and the targets of a file's rows, with their hashes."""

    features: Rows
    targets: Array
    # This reads the columns that the model does not take, such as ids, with a number for each distinct text.
    unused_columns: Callable[[], NamedArrays] = dict

    @cached_property
    def input_hashes(self) -> Array:
        return _hashes(self.features, 0)

    @cached_property
    def hashes(self) -> Array:
        return self.input_hashes + _hashes(self.targets, 1)


def copied_rows(seen: HashedRows, held_out: HashedRows, content: Content) -> Array:
    """Marks each held-out row that is a copy of a seen one."""
    first_rows, ours, theirs = _numbered(seen.hashes, held_out.hashes)
    copied, is_equal = _taken_whole(ours, theirs), np.isin(theirs, ours)
    if (is_equal & ~copied).any():
        copied |= _with_the_same_ids(seen, held_out, ours, theirs)
        if _repeats_are_rare(ours, theirs[~copied]) or _shares_too_many(ours, theirs[~copied]):
            copied = is_equal
    if content != "words" and not copied.all():
        axes = _principal_axes(seen.features) if content == "media" else None
        inputs = _projected([seen.features, held_out.features], 0, axes)[first_rows]
        targets = _projected([seen.targets, held_out.targets], 1)[first_rows]
        radius = _TOLERANCE[content] * np.sqrt(inputs.var(axis=0).sum())
        inputs[:, :_RANDOM_AXES] += targets
        merged = _merge_near_copies(inputs, radius)
        if _shares_too_many(merged[ours], merged[theirs[~copied]]):
            copied = np.isin(merged[theirs], merged[ours])
    if np.isin(held_out.input_hashes[~copied], seen.input_hashes).any():
        copied |= _distinctive_copies(seen, held_out)
    return copied


def _numbered(ours: Array, theirs: Array) -> tuple[Array, Array, Array]:
    """Returns the first row of each distinct hash, counting through both sides, and each side's numbers."""
    _, first_rows, numbers = np.unique(np.append(ours, theirs), return_index=True, return_inverse=True)
    return first_rows, numbers[: len(ours)], numbers[len(ours) :]


def _distinctive_copies(seen: HashedRows, held_out: HashedRows) -> Array:
    """Inputs too varied to meet by chance are copies, however often they repeat and whatever their labels.

    That is unless many have several labels in one file, as a product's attributes do in its sales.
    """
    first_rows, ours, theirs = _numbered(seen.input_hashes, held_out.input_hashes)
    matches = _expected_matches([seen, held_out], first_rows)
    distinctive = np.flatnonzero(matches < _RARE_MATCHES)
    candidates = np.intersect1d(distinctive, theirs)
    shared = np.intersect1d(candidates, ours)
    conflicts = np.intersect1d(distinctive, np.append(_conflicts(seen, ours), _conflicts(held_out, theirs)))
    chance = scipy.stats.poisson.sf(len(shared) - 1, _DEPENDENCE * matches[candidates].sum())
    is_overlap = chance < _SIGNIFICANCE and len(conflicts) < _RARE_CONFLICTS * len(distinctive)
    return np.isin(theirs, shared) & is_overlap


def _conflicts(side: HashedRows, inputs: Array) -> Array:
    """Returns the numbers of the inputs that have several labels."""
    return np.flatnonzero(np.bincount(inputs[np.unique(side.hashes, return_index=True)[1]]) > 1)


def are_distinctive(side: HashedRows, first_rows: Array, repeated_share: float) -> Array:
    """Marks those of a file's distinct rows whose repeats are not due to chance.

    If a far larger share of them repeats than chance explains, that is nearly all.
    """
    matches = _expected_matches([side], first_rows)
    is_oversampled = repeated_share > _DEPENDENCE * np.minimum(matches, 1).mean()
    return matches < (1 if is_oversampled else _RARE_MATCHES)


def _expected_matches(sides: list[HashedRows], first_rows: Array) -> Array:
    """Estimates how many others would equal each distinct row if the rows' halves were dealt at random."""
    # The halves are equally varied. Of equal width, one might hold only padding, or one category.
    sample = _sample(sides[0].features)
    variety = np.cumsum(np.count_nonzero(np.diff(np.sort(sample, axis=0), axis=0), axis=0))
    middle = int(np.abs(variety - variety[-1] / 2).argmin()) + 1
    matches = np.full(len(first_rows), 1 / len(first_rows))
    for half in (slice(middle), slice(middle, None)):
        hashes = np.concatenate([_hashes(side.features, 0, half) for side in sides])
        _, groups, counts = np.unique(hashes[first_rows], return_inverse=True, return_counts=True)
        matches *= counts[groups]
    return matches


def _shares_too_many(ours: Array, theirs: Array) -> bool:
    """Runs a permutation test of the number of distinct rows that are on both sides.

    If the files are a random split, the copies of a repeated row are dealt to the sides at random. Many
    shared rows then come with many that repeat within one side, whereas an overlap adds only shared ones.
    """
    if not (shared := len(np.intersect1d(ours, theirs))):
        return False
    copies = np.bincount(np.append(ours, theirs))
    sizes, counts = np.unique(copies[copies > 1], return_counts=True)
    on_one_side = scipy.stats.hypergeom.pmf([0 * sizes, sizes], copies.sum(), len(theirs), sizes).sum(axis=0)
    chances = np.ones(1)  # the probability of each number of shared rows
    for count, chance in zip(counts, np.clip(1 - on_one_side, 0, 1), strict=True):
        chances = scipy.signal.convolve(chances, scipy.stats.binom.pmf(np.arange(count + 1), count, chance))
    return bool(chances[shared:].sum() < _SIGNIFICANCE)


def _repeats_are_rare(ours: Array, theirs: Array) -> bool:
    """Where rows hardly ever repeat within a file, even a few shared ones are copies."""
    repeated = np.union1d(*(np.flatnonzero(np.bincount(side) > 1) for side in (ours, theirs)))
    return len(np.intersect1d(ours, theirs)) > _SHARED_FOR_EACH_REPEAT * len(repeated)


def _taken_whole(ours: Array, theirs: Array) -> Array:
    """Marks the held-out rows that are copies because one file is a block of the other, or a reordering.

    This shows however few the distinct rows are. A block that recurs is only a pattern in the data.
    """
    copied = np.full(len(theirs), np.array_equal(np.sort(ours), np.sort(theirs)))
    block, whole = sorted((ours.tobytes(), theirs.tobytes()), key=len)
    if (size := len(block) // ours.itemsize) >= _FEWEST_IN_A_BLOCK and whole.count(block) == 1:
        start = whole.find(block) // ours.itemsize if size < len(theirs) else 0
        copied[start : start + size] = True
    return copied


def _with_the_same_ids(seen: HashedRows, held_out: HashedRows, ours: Array, theirs: Array) -> Array:
    """Marks the held-out rows that a column of ids shows to be seen ones.

    Files that each number their rows from 1 share ids too, but their rows then agree only by chance.
    """
    copied, their_columns = np.zeros(len(theirs), bool), held_out.unused_columns()
    chance = np.bincount(ours).max() / len(ours)  # This bounds the chance that unrelated rows agree.
    for name, our_ids in seen.unused_columns().items() if their_columns else ():
        ids, rows = np.unique(our_ids, return_index=True)
        if name not in their_columns or len(ids) < _DISTINCT_IDS * len(ours):
            continue
        places = np.searchsorted(ids, their_columns[name]).clip(max=len(ids) - 1)
        is_known = ids[places] == their_columns[name]
        agrees = is_known & (ours[rows[places]] == theirs)
        if agrees.sum() >= _AGREEING_IDS * is_known.sum() and chance ** agrees.sum() < _SIGNIFICANCE:
            copied |= agrees
    return copied


def _merge_near_copies(points: Array, radius: float) -> Array:
    """Numbers the points, giving one number to two that are close together and far from all others."""
    distances, neighbours = scipy.spatial.KDTree(points).query(
        points, k=[1, 2, 3], distance_upper_bound=radius / _NEAREST_TO_NEXT
    )
    numbers = np.arange(len(points))
    is_paired = distances[:, 1] < np.minimum(radius, _NEAREST_TO_NEXT * distances[:, 2])
    return np.where(is_paired, neighbours[:, :2].min(axis=1), numbers)


def _hashes(rows: Rows, seed: int, values: slice = slice(None)) -> Array:
    """Returns hashes that are equal for equal rows, however far they are padded."""
    factors = np.random.default_rng(seed).integers(2**64, size=_width(rows), dtype=np.uint64)[values]
    bits = (part.view(np.uint32)[:, values] for part in _flat_parts(rows))
    return np.concatenate([(part ^ (part >> 16)).astype(np.uint64) @ factors for part in bits])


def _projected(sides: list[Rows], seed: int, axes: Array | None = None) -> Array:
    """Projects rows, by default on a few random axes, which roughly keep the rows' distances."""
    if axes is None:
        axes = np.random.default_rng(seed).standard_normal((max(map(_width, sides)), _RANDOM_AXES))
    parts = (part[:, : len(axes)] for rows in sides for part in _flat_parts(rows))
    return np.concatenate([part @ axes[: part.shape[1]] for part in parts])


def _principal_axes(rows: Rows) -> Array:
    """Finds axes that keep the outline of an image or a sound, and little of the noise of compression."""
    sample = _sample(rows)
    axes = np.linalg.svd(sample - sample.mean(axis=0), full_matrices=False)[2][:_PRINCIPAL_AXES].T
    return np.pad(axes, ((0, 0), (0, _PRINCIPAL_AXES - axes.shape[1])))


def _sample(rows: Rows) -> Array:
    count = min(max(_VALUES_AT_ONCE // _width(rows), 4 * _PRINCIPAL_AXES), 256, len(rows))
    return np.concatenate(list(_flat_parts(rows[np.linspace(0, len(rows) - 1, count, dtype=int)])))


def _width(rows: Rows) -> int:
    return int(np.prod(rows.shape[1:]))


def _flat_parts(rows: Rows) -> Iterator[Array]:
    """Yields a few rows at a time, since they may be larger than memory."""
    count = max(_VALUES_AT_ONCE // _width(rows), 1)
    for start in range(0, len(rows), count):
        part = rows[start : start + count].reshape(-1, _width(rows))
        yield np.nan_to_num(part.astype(np.float32)) + np.float32(0)  # Adding 0 turns -0 into 0.
