"""Makes up rows of a table, for a teacher to label.

A teacher has learned its training rows by heart, so on those it tells a student little that their labels do
not. Synthetic rows show what it predicts around them. Each starts as a real row, is mixed with a near
neighbour as in MUNGE (Bucilă et al. 2006), and then takes a few columns from rows anywhere in the table.
Unlike MUNGE, this keeps numbers within the range of the real ones.
"""

from dataclasses import replace

import numpy as np

from phoenix.core.arrays import Array
from phoenix.core.dataset import Dataset
from phoenix.core.schema import InputField, Schema

_NEIGHBOURS = 5
_NOISE = 0.5  # The deviation of a number's noise is this share of its distance from the neighbour's.
_SWAPPED_SHARE = 0.1  # of the columns, on average
_MOST_ROWS_COMPARED = 8192
_MOST_VALUES = 1 << 26  # in the features and the teacher's logits of all rows, which then take 256 MB


def is_a_table(schema: Schema) -> bool:
    """Returns whether the only input is a table's columns, or a vector of numbers."""
    return schema.main_input.kind == "table" and len(schema.inputs) == 1 and not schema.joins_inputs


def room_for_synthetic_rows(schema: Schema, rows: int, folds: int) -> int:
    """Returns how many synthetic rows for each fold fit in memory beside these real ones."""
    values = schema.main_input.shape[0] + folds * (schema.outputs + 1) if is_a_table(schema) else _MOST_VALUES
    return max((_MOST_VALUES // values - rows) // folds, 0)


def with_synthetic_rows(real: Dataset, count: int, seed: int) -> Dataset:
    """Appends `count` rows for each fold, which are made of that fold's training rows and train it alone.

    There are fewer if memory has no room for them. A synthetic row has the weight of the row that it started
    as. It has that row's label too, which is never learned from.
    """
    if not (count := min(count, room_for_synthetic_rows(real.schema, len(real), len(real.split)))):
        return real
    field = real.schema.main_input
    table = real.inputs[field.name][:]
    features, origins, folds = [table], [np.arange(len(real))], []
    for fold, (training, validation) in enumerate(real.split.folds):
        made, made_from = synthesize(table[training], field, count, np.random.default_rng([seed, fold]))
        features.append(made)
        origins.append(training[made_from])
        numbers = len(real) + fold * count + np.arange(count, dtype=np.int32)
        folds.append((np.concatenate([training, numbers]), validation))
    rows, inputs = np.concatenate(origins), {field.name: np.concatenate(features)}
    targets, weights, split = real.targets[rows], real.weights[rows], replace(real.split, folds=tuple(folds))
    return replace(real, inputs=inputs, targets=targets, weights=weights, split=split, real=real)


def synthesize(table: Array, field: InputField, count: int, rng: np.random.Generator) -> tuple[Array, Array]:
    """Returns `count` encoded rows, and the number of the real row that each started as."""
    origins = np.resize(rng.permutation(len(table)), count)
    neighbours = _nearest_rows(table, field, rng)
    partners = neighbours[origins, rng.integers(neighbours.shape[1], size=count)]
    made, swapped_shares = table[origins], rng.uniform(0, 2 * _SWAPPED_SHARE, count)
    for column in field.column_slices:  # A column's features only make sense together.
        values, own, theirs = table[:, column], made[:, column], table[partners, column]
        mixed = np.where(rng.random((count, 1)) < 0.5, own, theirs)
        if column.start in field.numbers:
            is_comparable = (own[:, 1:] == theirs[:, 1:]).all(axis=1)  # A missing number is flagged there.
            noise = rng.normal(0, _NOISE * abs(own[:, 0] - theirs[:, 0]) * is_comparable)
            mixed[:, 0] = (mixed[:, 0] + noise).clip(values[:, 0].min(), values[:, 0].max())
        is_swapped = rng.random(count) < swapped_shares
        mixed[is_swapped] = values[rng.integers(len(table), size=is_swapped.sum())]
        made[:, column] = mixed
    return made, origins


def _nearest_rows(table: Array, field: InputField, rng: np.random.Generator) -> Array:
    """Returns each row's nearest others. A long table is searched in random parts, to keep that linear."""
    from sklearn.neighbors import NearestNeighbors  # This import is slow, and few workers need it.

    if len(table) == 1:
        return np.zeros((1, 1), int)
    points = table.copy()
    points[:, [place for place, _ in field.categories]] = 0  # Ids have no distances.
    nearest = np.empty((len(table), min(_NEIGHBOURS, len(table) - 1)), int)
    for part in np.array_split(rng.permutation(len(table)), -(-len(table) // _MOST_ROWS_COMPARED)):
        search = NearestNeighbors(n_neighbors=nearest.shape[1], algorithm="brute").fit(points[part])
        nearest[part] = part[search.kneighbors(return_distance=False)]
    return nearest
