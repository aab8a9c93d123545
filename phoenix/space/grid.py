"""Represents the values of conditional parameters as rows of integers, which strategies compute with."""

import operator
from collections.abc import Mapping, Sequence

import numpy as np
from numpy.random import Generator

from phoenix.core.arrays import Array
from phoenix.core.hyperparameters import Parameter, Value

Point = tuple[int, ...]  # holds the index of a value for each variable
INACTIVE = -1  # stands in a point for a categorical variable of the architecture that has no value


class Grid:
    """Converts between values and points, and measures and mutates points.

    Many points are the rows of one array. A point may hold any index for an inactive variable. In its
    `canonical` form it holds a placeholder there, so that equal candidates have equal points.
    """

    def __init__(self, architecture: Sequence[Parameter], hyperparameters: Sequence[Parameter]) -> None:
        self.variables = (*architecture, *hyperparameters)
        self.sizes = np.array([len(variable.values) for variable in self.variables])
        self.ordered = np.array([variable.ordered for variable in self.variables])
        self.defaults = np.array([one.nearest_index(one.default) or 0 for one in self.variables])
        # As in SMAC, an inactive number is imputed by its default. So is any hyperparameter.
        is_imputed = self.ordered | (np.arange(len(self.sizes)) >= len(architecture))
        self._placeholders: list[int] = np.where(is_imputed, self.defaults, INACTIVE).tolist()
        # A suggestion may use a block that is not listed. It is appended here, so that children inherit it.
        shared = {variable.values: list(variable.values) for variable in self.variables}
        self._values = [shared[variable.values] for variable in self.variables]
        self._names = [variable.name for variable in self.variables]
        self._indices: list[dict[Value | None, int]] = [
            {None: index} for index in self._placeholders
        ]  # so far
        self._conditions = _condition_tables(self.variables)
        self._changed_variables = np.repeat(np.arange(len(self.sizes)), self.sizes)
        self._changed_indices = np.concatenate([np.arange(size) for size in self.sizes])
        self._multipliers = np.random.default_rng(0).integers(-(2**62), 2**62, len(self.sizes))

    def point(self, values: Mapping[str, Value]) -> Point:
        """Returns the point that is nearest to these values. A missing value becomes its placeholder."""
        try:
            return tuple(map(operator.getitem, self._indices, map(values.get, self._names)))
        except KeyError:
            for place, name in enumerate(self._names):
                if (value := values.get(name)) is not None and value not in self._indices[place]:
                    self._indices[place][value] = self._index(place, value)
            return self.point(values)

    def _index(self, place: int, value: Value) -> int:
        """Returns the index that stands for a value of the variable in this place."""
        if (nearest := self.variables[place].nearest_index(value)) is not None:
            return nearest
        if self._placeholders[place] != INACTIVE:
            return self._placeholders[place]
        known = self._values[place]
        known += [] if value in known else [value]
        return known.index(value)

    def values(self, point: Point | Array) -> dict[str, Value]:
        """Returns the value of each variable by its name, active or not."""
        return {
            variable.name: variable.default if index == INACTIVE else known[index]
            for variable, known, index in zip(self.variables, self._values, point, strict=True)
        }

    def active(self, points: Array) -> Array:
        """Returns a mask of the variables whose conditions hold, for one point or for many."""
        mask = np.ones(points.shape, bool)
        for parent, children, allows in self._conditions:
            indices = np.minimum(points[..., parent], self.sizes[parent])
            mask[..., children] = mask[..., parent, None] & allows[indices]
        return mask

    def canonical(self, points: Array) -> Array:
        """Returns the points with a placeholder for each inactive variable."""
        return np.where(self.active(points), points, self._placeholders)

    def filled(self, point: Point | Array, rng: Generator) -> Point:
        """Returns the point with a random index wherever it has INACTIVE."""
        return tuple(np.where(np.equal(point, INACTIVE), rng.integers(self.sizes), point).tolist())

    def mutable(self, point: Point) -> list[int]:
        """Lists the variables that are active at this point and have more than one value."""
        return np.flatnonzero(self.active(np.array(point)) & (self.sizes > 1)).tolist()

    def mutated(self, point: Point, rng: Generator) -> Point:
        """Returns the point with another value of one random variable."""
        if not (mutable := self.mutable(point)):
            return point
        variable = mutable[rng.integers(len(mutable))]
        size = int(self.sizes[variable])
        return with_index(point, variable, (point[variable] + int(rng.integers(1, size))) % size)

    def mutations(self, point: Array) -> Array:
        """Returns every canonical point that has another value of one active variable.

        A variable that the change activates takes its default.
        """
        variables, indices, active = self._changed_variables, self._changed_indices, self.active(point)
        changes = np.flatnonzero((active & (point != INACTIVE))[variables] & (point[variables] != indices))
        mutations = np.tile(np.where(active, point, self.defaults), (len(changes), 1))
        mutations[np.arange(len(changes)), variables[changes]] = indices[changes]
        return self.canonical(mutations)

    def distances(self, points: Array, point: Array) -> Array:
        """Returns each point's Gower distance from `point`, summed over the variables."""
        gaps = np.abs(points - point)
        return np.where(self.ordered, gaps / np.maximum(self.sizes - 1, 1), gaps > 0).sum(axis=1)

    def features(self, points: Array) -> Array:
        """Scales each ordered variable from 0 to 1, and gives each categorical a centred one-hot code."""
        columns = []
        for indices, size, is_ordered in zip(self.canonical(points).T, self.sizes, self.ordered, strict=True):
            indices = indices[:, None]
            one_hot = (indices == np.arange(size)) - (indices != INACTIVE) / size
            columns.append(indices / max(size - 1, 1) if is_ordered else one_hot)
        return np.hstack(columns)

    def hashes(self, points: Array) -> Array:
        """Returns a 64-bit hash of each point."""
        return points @ self._multipliers


def with_index(point: Point, variable: int, index: int) -> Point:
    """Returns the point with another index for one variable."""
    return (*point[:variable], index, *point[variable + 1 :])


def _condition_tables(variables: Sequence[Parameter]) -> list[tuple[int, list[int], Array]]:
    """Lists each parent with its children, and a table of the children that each of its values activates."""
    tables = []
    for position, parent in enumerate(variables):
        conditions = {
            child: variable.condition
            for child, variable in enumerate(variables)
            if variable.condition and variable.condition.parent == parent.name
        }
        if conditions:
            rows = [[one.allows(value) for one in conditions.values()] for value in parent.values]
            rows.append([False] * len(conditions))  # This row serves INACTIVE and unlisted values.
            tables.append((position, list(conditions), np.array(rows)))
    return tables
