"""Describes the network of a dense tower without Keras: its layers, its variables and their first values.

The variables have the names and shapes of those in the tower's Keras model, which loads them as they are.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from phoenix.blocks.dense_layers import SMALL_VARIANCE, DenseLayer
from phoenix.blocks.registry import get_block
from phoenix.core.arrays import Array
from phoenix.core.candidate import Candidate, members_of
from phoenix.core.hyperparameters import scales_features
from phoenix.core.schema import InputField, Schema
from phoenix.features.embeddings import MIX_DEVIATION, PERIODIC, PIECEWISE, EmbeddingSizes, embeddings_of
from phoenix.models.saved import LOGITS, RESCALE, SCALE, SPREAD, STEM, UNDECAYED

CATEGORIES = f"{STEM}0_embeddings"
LAYER_NORM_EPSILON = 1e-3  # Keras's default
Initializer = Callable[[Generator, tuple[int, ...]], Array]


@dataclass(frozen=True)
class Variable:
    """Names one of a network's trainable arrays."""

    name: str
    shape: tuple[int, ...]
    initializer: Initializer
    is_block_kernel: bool = False

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def decays(self) -> bool:
        return not self.name.endswith(UNDECAYED)


class PlacedLayer(NamedTuple):
    """Holds a layer at its place in a tower, with its variables by their roles."""

    form: DenseLayer
    inputs: int
    variables: dict[str, Variable]  # gamma, beta, kernel, bias, gate_kernel and gate_bias, if it has them
    dropout_position: int | None = None  # that of the block which it ends, since dropout follows a block


@dataclass(frozen=True, eq=False)
class DenseNetwork:
    """Describes a tower from a table's encoded row to its logits.

    A row's features are its plain columns, the embeddings of its categories, and then those of its numbers.
    They may be scaled, and copied for each shared member, before the first layer reads them.
    """

    candidate: Candidate
    schema: Schema

    @staticmethod
    def can_describe(candidate: Candidate, schema: Schema) -> bool:
        """Returns whether the candidate is a chain of dense blocks from one table to one label."""
        options, architecture = schema.options, candidate.architecture
        return (
            len(schema.inputs) == 1
            and schema.main_input.kind == "table"
            and not (schema.joins_inputs or schema.is_multitask or schema.provider)
            and options.last_dense
            and not options.auxiliary_weight
            and architecture.is_chain
            and all(get_block(name).dense_layers for name in architecture)
        )

    @property
    def field(self) -> InputField:
        return self.schema.main_input

    @property
    def members(self) -> int:
        return members_of(self.candidate)

    @cached_property
    def plain_columns(self) -> list[int]:
        """The places in an encoded row that hold no category's id."""
        return sorted(set(range(self.field.shape[0])) - {place for place, _ in self.field.categories})

    @cached_property
    def embeddings(self) -> list[str]:
        """The prefixes of the numbers' embeddings, in the order of their features."""
        return embeddings_of(self.field, self.candidate.hparams)

    @cached_property
    def embedding_sizes(self) -> EmbeddingSizes:
        return EmbeddingSizes.among(len(self.field.numbers))

    @cached_property
    def features(self) -> int:
        """The width of what the first layer reads."""
        categories = len(self.field.categories) * self.schema.options.category_width
        numbers = len(self.embeddings) * len(self.field.numbers) * self.embedding_sizes.values
        return len(self.plain_columns) + categories + numbers

    @cached_property
    def layers(self) -> list[PlacedLayer]:
        """The layers of all blocks, in order."""
        placed, width = [], self.features
        for position, name in enumerate(self.candidate.architecture):
            listed = get_block(name).dense_layers
            assert listed
            forms, count = listed(width), 0
            for index, form in enumerate(forms, 1):
                variables = _variables_of(form, width, f"{position}/{name}/", count)
                placed.append(PlacedLayer(form, width, variables, position if index == len(forms) else None))
                width, count = form.width, count + len(variables)
        return placed

    @cached_property
    def head(self) -> PlacedLayer:
        """The layer that gives the logits."""
        form = DenseLayer(self.schema.outputs)
        width = self.layers[-1].form.width if self.layers else self.features
        return PlacedLayer(form, width, _variables_of(form, width, LOGITS))

    @cached_property
    def variables(self) -> list[Variable]:
        """All trainable variables. The piecewise embedding also has bins, which are fitted to the inputs."""
        of_layers = [variable for layer in (*self.layers, self.head) for variable in layer.variables.values()]
        return [*self._embedding_variables(), *self._scale_variables(), *of_layers]

    @property
    def parameters(self) -> int:
        return sum(variable.size for variable in self.variables) + 2 * self._bins

    @property
    def flops(self) -> int:
        """The multiplications and additions in its matrix products, for one row."""
        shared = {
            variable.name for layer in (*self.layers, self.head) for variable in layer.variables.values()
        }
        products = sum(
            variable.size * (self.members if variable.name in shared else 1)
            for variable in self.variables
            if variable.name.endswith("kernel") and len(variable.shape) > 1
        )
        return 2 * (products + self._bins)

    @property
    def _bins(self) -> int:
        return len(self.field.numbers) * self.embedding_sizes.bins if PIECEWISE in self.embeddings else 0

    def _embedding_variables(self) -> Iterator[Variable]:
        numbers, sizes = len(self.field.numbers), self.embedding_sizes
        if ids := sum(size for _, size in self.field.categories):
            yield Variable(CATEGORIES, (ids, self.schema.options.category_width), _uniform(-0.05, 0.05))
        if PERIODIC in self.embeddings:
            frequencies = _normal(0, float(self.candidate.hparams.get("frequency_scale", 1)))
            yield Variable(f"{PERIODIC}0_kernel", (numbers, sizes.waves), frequencies)
            yield Variable(f"{PERIODIC}1_bias", (numbers, sizes.waves), _uniform(0, 1))
        for prefix in self.embeddings:
            count = sizes.waves if prefix == PERIODIC else sizes.bins
            mix = _normal(0, MIX_DEVIATION / math.sqrt(count))
            yield Variable(f"{prefix}2_kernel", (numbers, count, sizes.values), mix)

    def _scale_variables(self) -> Iterator[Variable]:
        if scales_features(self.candidate.hparams):
            yield Variable(f"{SCALE}0_kernel", (self.features,), _constant(1))
        if self.members > 1:
            yield Variable(f"{SPREAD}0_kernel", (self.members, self.features), _normal(1, 0.5))
            yield Variable(f"{RESCALE}0_kernel", (self.members, self.head.inputs), _normal(0, 1))


def _variables_of(form: DenseLayer, inputs: int, prefix: str, first: int = 0) -> dict[str, Variable]:
    """Returns a layer's variables by their roles, numbered from `first` as Keras would list them."""
    matrix, limit = (inputs, form.width), math.sqrt(6 / (inputs + form.width))
    glorot, small = _uniform(-limit, limit), _normal(0, math.sqrt(SMALL_VARIANCE / inputs))
    roles: dict[str, tuple[tuple[int, ...], Initializer]] = {}
    if form.is_normalized:
        roles |= {"gamma": ((inputs,), _constant(1)), "beta": ((inputs,), _constant(0))}
    roles["kernel"] = matrix, small if form.starts_small else glorot
    if form.has_bias:
        roles["bias"] = (form.width,), _constant(0)
    if form.is_gated:
        roles |= {"gate_kernel": (matrix, glorot), "gate_bias": ((form.width,), _constant(1))}
    return {
        role: Variable(
            f"{prefix}{index}_{role.removeprefix('gate_')}",
            shape,
            initializer,
            is_block_kernel=shape is matrix and form.width > 1 and prefix != LOGITS,
        )
        for index, (role, (shape, initializer)) in enumerate(roles.items(), first)
    }


def _constant(value: float) -> Initializer:
    return lambda rng, shape: np.full(shape, value)


def _uniform(low: float, high: float) -> Initializer:
    return lambda rng, shape: rng.uniform(low, high, shape)


def _normal(mean: float, deviation: float) -> Initializer:
    return lambda rng, shape: rng.normal(mean, deviation, shape)
