"""Defines the interface through which strategies see every search space."""

import abc
import itertools
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
from numpy.random import Generator

from phoenix.core.architecture import Architecture, BlockNames
from phoenix.core.arrays import Array
from phoenix.core.candidate import Candidate
from phoenix.core.canonical import REMEMBERED
from phoenix.core.hyperparameters import ENCODINGS, RULES, Hparams, Parameter, Value
from phoenix.space.cells import CellLayout
from phoenix.space.grid import Grid, Point

# These are the values of a space's `complexity` and of its active `architecture_parameters`, by name.
Choices = Mapping[str, Value]

_TRIALS_FOR_EACH_COMPLEXITY = 5


@dataclass(frozen=True, kw_only=True)
class SearchSpace(abc.ABC):
    """Presents a set of candidates as conditional parameters.

    A new kind of space lists its `architecture_parameters`, and converts between their values and an
    architecture in `choices_of` and `architecture_of`. The rest follows from those, and may be overridden.

    A strategy works in one of two forms. `Choices` and hyperparameters keep exact values, even those of a
    suggestion from outside the space. `encode`, `decode` and `neighbours` work on the points of the `grid`.
    """

    parameters: tuple[Parameter, ...] = ()  # the hyperparameters
    why_rejected: Callable[[Candidate], str | None] = lambda candidate: None
    smallest: BlockNames = ()  # the architecture of the least size, if sizes are known
    # These numbers of completed trials unlock complexity 2, 3 and so on. A leading 0 stands for complexity 1.
    complexity_thresholds: tuple[int, ...] = ()
    completed_earlier: int = 0  # counts towards the thresholds, besides the strategy's own trials

    @property
    def complexity(self) -> Parameter | None:
        """The parameter along which architectures grow, such as a depth. Its values are consecutive."""
        return None

    @property
    @abc.abstractmethod
    def architecture_parameters(self) -> tuple[Parameter, ...]:
        """The other parameters that decide an architecture. Each follows the parent of its condition."""

    @abc.abstractmethod
    def choices_of(self, architecture: BlockNames) -> Choices:
        """Returns the choices that describe an architecture, as far as this space can describe it."""

    @abc.abstractmethod
    def architecture_of(self, choices: Choices) -> BlockNames:
        """Returns the architecture that the choices describe."""

    def repaired(self, architecture: BlockNames) -> Architecture:
        """Returns the architecture with whatever this space adds to make it valid."""
        return Architecture(architecture)

    def with_cells(self, cells: CellLayout) -> "SearchSpace":
        """Returns the space in which a reduction block closes each cell, if this space has such a form."""
        return self

    def aligned_at_output(self) -> "SearchSpace":
        """Returns the space with its parameters counted from the output, if this space has such a form."""
        return self

    def candidate(self, architecture: BlockNames, hparams: Hparams, parents: Sequence[int] = ()) -> Candidate:
        """Returns a candidate of this space, in a form that is equal for equal trainings.

        The architecture is repaired, missing hyperparameters take their defaults, and inactive ones are
        dropped. `parents` are the ids of the trials that it derives from.
        """
        architecture = self.repaired(architecture)
        values = {parameter.name: parameter.default for parameter in self.parameters} | dict(hparams)
        active = {**self.choices_of(architecture), **values}
        for parameter in self.parameters:
            if not parameter.is_active(active) or (parameter.block and parameter.block not in architecture):
                del values[parameter.name], active[parameter.name]
        return Candidate(architecture, values, tuple(parents))

    def build(self, choices: Choices, hparams: Hparams, parents: tuple[int, ...] = ()) -> Candidate:
        """Returns the candidate whose architecture the choices describe."""
        return self.candidate(self.architecture_of(choices), hparams, parents)

    def why_outside(self, candidate: Candidate, known: Sequence[Candidate]) -> str | None:
        """Says why a user's proposal is not in this space, or returns None.

        It may inherit anything from a `known` candidate, and its numbers may lie between the listed ones.
        """
        listed = {parameter.name: parameter.values for parameter in self.parameters}
        for name, value in candidate.hparams.items():
            rule = RULES.get(name) if self.architecture_parameters and name not in ENCODINGS else None
            is_number = type(value) in (int, float) and math.isfinite(float(value))
            is_valid = rule and is_number and rule.kind in (float, type(value)) and rule.allows(float(value))
            inherited = (one.hparams.get(name) for one in known)
            if not (is_valid or value in listed.get(name, ()) or value in inherited):
                return f"{name} = {value!r} is not in self.space.parameters"
        return None

    # Complexity

    @property
    def complexities(self) -> range:
        """The values of `complexity`. A space that does not grow has only the value 0."""
        values = self.complexity.values if self.complexity else (0,)
        return range(int(values[0]), int(values[-1]) + 1)

    def allowed_complexity(self, completed: int) -> int:
        """Returns the complexity that architectures may have grown to after so many completed trials."""
        thresholds, completed = self.complexity_thresholds, completed + self.completed_earlier
        if not thresholds:
            unlocked = 1 + completed // _TRIALS_FOR_EACH_COMPLEXITY
        elif completed >= thresholds[-1]:
            unlocked = self.complexities[-1]
        else:
            unlocked = (thresholds[0] > 0) + sum(completed >= threshold for threshold in thresholds)
        return min(max(unlocked, self.complexities[0]), self.complexities[-1])

    def complexity_of(self, choices: Choices) -> int:
        """Returns the complexity among the choices, or 0 if the space does not grow."""
        return int(choices.get(self.complexity.name, 0)) if self.complexity else 0

    def with_complexity(self, choices: Choices, complexity: int) -> Choices:
        """Returns the choices at another complexity. They may then need to be `completed`."""
        return {**choices, self.complexity.name: complexity} if self.complexity else choices

    # Choices and hyperparameters

    @property
    def smallest_choices(self) -> Choices:
        """The choices that describe the `smallest` architecture. They are empty if sizes are unknown."""
        return self.choices_of(self.smallest) if self.smallest else {}

    def completed(self, choices: Choices, rng: Generator | None = None) -> Choices:
        """Drops the inactive choices, and draws the missing ones. Without `rng` they take their defaults."""
        completed = dict(choices)
        for parameter in self.architecture_parameters:
            if not parameter.is_active(completed):
                completed.pop(parameter.name, None)
            elif parameter.name not in completed:
                completed[parameter.name] = parameter.draw(rng) if rng else parameter.default
        return completed

    def random_choices(self, complexity: int, rng: Generator) -> Choices:
        """Draws an architecture of this complexity."""
        return self.completed(self.with_complexity({}, complexity), rng)

    def random_hparams(self, rng: Generator) -> dict[str, Value]:
        """Draws a value for each hyperparameter."""
        return {parameter.name: parameter.draw(rng) for parameter in self.parameters}

    def shrunk(self, choices: Choices) -> Iterator[Choices]:
        """Yields ever smaller architectures: less complex ones, then ones with the smallest's choices."""
        if not (smallest := self.smallest_choices):
            return
        least = self.complexity_of(smallest)
        for complexity in range(self.complexity_of(choices) - 1, least - 1, -1):
            yield self.completed(self.with_complexity(choices, complexity))
        shared = self.shared_names(choices, smallest)
        for kept in reversed(range(len(shared))):
            yield self.completed({**choices, **smallest, **{name: choices[name] for name in shared[:kept]}})

    def shared_names(self, one: Choices, other: Choices) -> list[str]:
        """Lists the architecture parameters that have a value in both, in the space's order."""
        return [p.name for p in self.architecture_parameters if p.name in one and p.name in other]

    def all_hparams(self) -> Iterator[Hparams]:
        """Yields every combination of the hyperparameters' values."""
        names = [parameter.name for parameter in self.parameters]
        for values in itertools.product(*(parameter.values for parameter in self.parameters)):
            yield dict(zip(names, values, strict=True))

    def all_candidates(self, complexity: int) -> Iterator[Candidate]:
        """Yields every candidate of one complexity, lazily. Some may come twice."""
        for hparams in self.all_hparams():
            stack = [self.with_complexity({}, complexity)]
            while stack:
                if parameter := self.next_undecided(choices := stack.pop()):
                    stack += [{**choices, parameter.name: value} for value in reversed(parameter.values)]
                else:
                    yield self.build(choices, hparams)

    def next_undecided(self, choices: Choices) -> Parameter | None:
        """Returns the first architecture parameter that is active and has no value among the choices."""
        undecided = (p for p in self.architecture_parameters if p.name not in choices)
        return next((parameter for parameter in undecided if parameter.is_active(choices)), None)

    @property
    def size(self) -> int:
        """The number of combinations of active values, including those that are rejected."""
        variables = self.grid.variables
        counts: dict[str, int] = {}  # the combinations of each variable with those that depend on it
        for variable in reversed(variables):
            children = [one for one in variables if one.condition and one.condition.parent == variable.name]
            counts[variable.name] = sum(
                math.prod(counts[one.name] for one in children if one.is_active({variable.name: value}))
                for value in variable.values
            )
        return math.prod(counts[variable.name] for variable in variables if not variable.condition)

    # Points

    @cached_property
    def grid(self) -> Grid:
        """The grid whose variables are the complexity, the architecture's and then the hyperparameters."""
        return Grid([*filter(None, [self.complexity]), *self.architecture_parameters], self.parameters)

    def encode(self, candidate: Candidate) -> Point:
        """Returns the canonical point that is nearest to the candidate."""
        return self.grid.point({**candidate.hparams, **self.choices_of(candidate.architecture)})

    def encode_all(self, candidates: Sequence[Candidate]) -> Array:
        """Returns what `encode` does for each candidate, in rows. Many share their architecture."""
        choices_of = lru_cache(REMEMBERED)(self.choices_of)
        points = (self.grid.point({**one.hparams, **choices_of(one.architecture)}) for one in candidates)
        return np.fromiter(itertools.chain.from_iterable(points), int).reshape(len(candidates), -1)

    def decode(self, point: Point | Array) -> Candidate:
        """Returns the candidate at a point. The space may still reject it."""
        return self.build(*self.values_at(point))

    def values_at(self, point: Point | Array) -> tuple[Choices, Hparams]:
        """Returns the active choices at a point, and all of its hyperparameters."""
        choices = self.grid.values(point)
        hparams = {parameter.name: choices.pop(parameter.name) for parameter in self.parameters}
        return self.completed(choices), hparams

    def nearest_feasible(self, point: Point | Array) -> Candidate | None:
        """Returns the candidate at a point, shrunk until it is not rejected, or None if that fails."""
        if not self.why_rejected(candidate := self.decode(point)):
            return candidate
        choices = self.choices_of(candidate.architecture)
        smaller = (self.build(one, candidate.hparams) for one in self.shrunk(choices))
        return next((one for one in smaller if not self.why_rejected(one)), None)

    def neighbours(self, point: Array, max_complexity: int) -> Array:
        """Returns the canonical points one change away. The complexity moves by one step at most."""
        found = self.grid.mutations(point)
        if not self.complexity:
            return found
        steps, may_grow = found[:, 0] - point[0], self.complexities[point[0]] < max_complexity
        return found[(steps >= -1) & (steps <= may_grow)]

    def sample_neighbours(self, points: Array, max_complexity: int, count: int, rng: Generator) -> Array:
        """Returns the neighbours of several points, or a random `count` of them if there are more."""
        found = np.concatenate([self.neighbours(point, max_complexity) for point in points])
        return found if len(found) <= count else found[rng.choice(len(found), count, replace=False)]

    def sample_points(self, count: int, rng: Generator) -> Array:
        """Draws points that have an index for every variable, active or not."""
        return rng.integers(self.grid.sizes, size=(count, len(self.grid.sizes)))

    def sample_canonical_points(self, count: int, max_complexity: int, rng: Generator) -> Array:
        """Draws canonical points, each complexity up to `max_complexity` being equally likely."""
        points = self.sample_points(count, rng)
        if self.complexity:
            points[:, 0] = rng.integers(max_complexity - self.complexities[0] + 1, size=count)
        return self.grid.canonical(points)

    def random_point(self, rng: Generator) -> Point:
        return tuple(self.sample_points(1, rng)[0].tolist())

    def relative_costs(self, points: Array) -> Array:
        """Estimates how long each canonical point takes to train, up to a common factor."""
        for variable, indices in zip(self.grid.variables, points.T, strict=True):
            if variable.name == "shared_members":
                return np.array(variable.values, float)[indices]
        return np.ones(len(points))
