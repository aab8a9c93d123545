"""Computes partial dependence (Friedman 2001): the mean prediction with a column set to one value."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from phoenix.core.arrays import Array
from phoenix.data.table import Table
from phoenix.features.transforms.category import CategoryTransform
from phoenix.features.transforms.column import ColumnTransform
from phoenix.serving.explaining.examples import Examples
from phoenix.serving.explaining.inputs import RawInput, exchanged
from phoenix.serving.explaining.networks import Networks

_MOST_VALUES = 12
_QUANTILES = np.linspace(0.02, 0.98, _MOST_VALUES)  # The extremes would stretch the axis.
_FEWEST_ROWS, _MOST_ROWS = 30, 500


@dataclass(frozen=True)
class Dependence:
    """Holds the mean outputs at some of a column's values, which all occur in the data."""

    column: ColumnTransform
    cells: list[str]  # the values, as the file has them
    positions: list[float] | None  # the same as numbers, unless they are categories
    outputs: Array  # (values, outputs): the primary task's probabilities, or its prediction


def partial_dependence(
    networks: Networks, examples: Examples, columns: Sequence[RawInput], budget: float
) -> list[Dependence]:
    """Varies as many of these columns, the first ones, on as many rows as `budget` FLOPs allow."""
    each, once = (networks.cost(examples.folds, with_encoders=both) for both in (False, True))
    columns = columns[: max(int(budget / (each * _MOST_VALUES * _FEWEST_ROWS)), 1)]
    rows = budget / (once + each * _MOST_VALUES * len(columns))
    examples = examples.sample(int(np.clip(rows, _FEWEST_ROWS, _MOST_ROWS)))
    examples, encoded = examples.encoded(networks.predictor.pipeline)
    features, table = networks.with_features(encoded), examples.samples.table.take(examples.numbers)
    values = [one.column.read(table) for one in columns if one.column]
    grids = [_grid(own, one) for own, one in zip(values, columns, strict=True)]
    variants = (
        exchanged(features, one, np.full(len(examples), donor), keeps_lengths=False)
        for one, grid in zip(columns, grids, strict=True)
        for donor in grid
    )
    outputs = map(networks.outputs.numbers, networks.logits_of_each(variants, examples.folds))
    means = (np.average(own, axis=0, weights=examples.weights) for own in outputs)
    return [
        Dependence(
            one.column,
            [_cell(table, donor, one.column, own[donor]) for donor in grid],
            own[grid].tolist() if one.column.is_ordered else None,
            np.array([next(means) for _ in grid]),
        )
        for one, own, grid in zip(columns, values, grids, strict=True)
        if grid and one.column
    ]


def _cell(table: Table, row: int, column: ColumnTransform, value: float) -> str:
    is_pooled = isinstance(column, CategoryTransform) and value == len(column.categories)
    return "(rare values)" if is_pooled else table.text_at(row, column.name)


def _grid(values: Array, one: RawInput) -> list[int]:
    """Returns rows with a number's quantiles, or with the commonest categories."""
    distinct, rows, counts = np.unique(values, return_index=True, return_counts=True)
    if one.column and not one.column.is_ordered:
        return rows[np.argsort(-counts, kind="stable")[:_MOST_VALUES]].tolist()
    if len(finite := distinct[np.isfinite(distinct)]) <= _MOST_VALUES:
        return rows[np.isfinite(distinct)].tolist()
    quantiles = np.quantile(values[np.isfinite(values)], _QUANTILES, method="nearest")
    if 2 * len(set(quantiles)) < _MOST_VALUES:  # Most rows have one value, such as 0.
        quantiles = np.append(quantiles, np.quantile(finite, _QUANTILES, method="lower"))
    return rows[np.isin(distinct, quantiles)].tolist()
