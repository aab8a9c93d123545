"""Embeds a table's columns (Gorishniy et al. 2022) with stock layers.

A dense layer sees a number as a slope. An embedding lets it learn sharp changes too, as a tree does.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from phoenix.core.arrays import Array, NamedArrays, Rows, Tensor
from phoenix.core.hyperparameters import Hparams
from phoenix.core.schema import InputField
from phoenix.system.lazy_keras import initializers, layers, ops

PERIODIC, PIECEWISE = "periodic/", "piecewise/"  # these begin the names of the embeddings' variables
FREQUENCIES = f"{PERIODIC}0_kernel"

MIX_DEVIATION = 0.3  # of an embedding's first values

_MOST_ROWS_FOR_BINS = 50_000
_MOST_VALUES, _MOST_BINS = 256, 6144  # for all of a row's numbers together


@dataclass(frozen=True)
class EmbeddingSizes:
    """Says how much each number of a table gets when it is embedded. A wider table gives each one less."""

    values: int  # the features that one kind of embedding adds to the row
    bins: int
    waves: int

    @classmethod
    def among(cls, numbers: int) -> "EmbeddingSizes":
        """Returns the sizes for a table with this many numeric columns."""
        bins = min(max(_MOST_BINS // max(numbers, 1), 6), 48)
        return cls(min(max(_MOST_VALUES // max(numbers, 1), 1), 4), bins, bins // 3)


def embed_categories(features: Tensor, field: InputField, width: int) -> Tensor:
    """Returns the features, with each category's id replaced by its embedding."""
    places, sizes = zip(*field.categories, strict=True)
    starts = np.cumsum([0, *sizes[:-1]], dtype=np.int32)[None]  # a vector is a BiasAdd, which TFLite lacks
    ids = ops.cast(ops.take(features, places, axis=1), "int32") + starts
    table = layers.Embedding(sum(sizes), width)
    embedded = layers.Flatten()(table(ids))
    others = [place for place in range(field.shape[0]) if place not in places]
    return layers.Concatenate()([ops.take(features, others, axis=1), embedded]) if others else embedded


def embeddings_of(field: InputField, hparams: Hparams) -> list[str]:
    """Returns the prefix of each embedding of numbers that the hyperparameters ask for."""
    kind = hparams.get("number_embedding", "none")
    return [name for name in (PERIODIC, PIECEWISE) if kind in (name.rstrip("/"), "both") and field.numbers]


def embed_numbers(x: Tensor, field: InputField, hparams: Hparams) -> Iterator[tuple[str, Tensor]]:
    """Yields each of those embeddings, after its prefix."""
    places = list(field.numbers)
    sizes = EmbeddingSizes.among(len(places))
    for name in embeddings_of(field, hparams):
        basis, count = (_waves, sizes.waves) if name == PERIODIC else (_ramps, sizes.bins)
        values = basis(ops.take(x, places, axis=1), count)
        start = initializers.RandomNormal(stddev=MIX_DEVIATION / count**0.5)
        mix = layers.EinsumDense("bnk,nkw->bnw", (len(places), sizes.values), kernel_initializer=start)
        yield name, layers.Flatten()(mix(values))


def fitted_bins(rows: Rows, field: InputField) -> NamedArrays:
    """Returns the piecewise embedding's fixed weights. No label has a part in them."""
    sample = rows[:: len(rows) // _MOST_ROWS_FOR_BINS + 1]
    bins = EmbeddingSizes.among(len(field.numbers)).bins
    slopes, offsets = np.zeros((2, len(field.numbers), bins), np.float32)
    for number, place in enumerate(field.numbers):
        edges = _edges(sample[:, place], bins)
        slope = 1 / np.maximum(np.diff(edges), 1e-12)
        slopes[number, : len(slope)], offsets[number, : len(slope)] = slope, -slope * edges[:-1] - 0.5
    return {f"{PIECEWISE}0_kernel": slopes, f"{PIECEWISE}1_bias": offsets}


def _edges(values: Array, bins: int) -> Array:
    """Returns quantiles in which a value counts by the root of its rows, so a common one takes few bins."""
    distinct, counts = np.unique(values.astype(float), return_counts=True)
    if len(distinct) <= bins + 1:
        return distinct
    ranks = np.cumsum(np.sqrt(counts))
    return np.unique(distinct[np.searchsorted(ranks, np.linspace(ranks[0], ranks[-1], bins + 1))])


def _lines(numbers: Tensor, count: int, **options: object) -> Tensor:
    """Computes `count` linear functions of each number. Half precision would blur nearby values."""
    shape = numbers.shape[1], count
    return layers.EinsumDense("bn,nk->bnk", shape, bias_axes="nk", dtype="float32", **options)(numbers)


def _waves(numbers: Tensor, count: int) -> Tensor:
    """Computes periodic functions. Parabolas stand in for the paper's sines, which are slow on a CPU."""
    kernel, bias = initializers.RandomNormal(stddev=1), initializers.RandomUniform(0, 1)
    turns = _lines(numbers, count, kernel_initializer=kernel, bias_initializer=bias)
    phase = turns - ops.stop_gradient(ops.floor(turns + 0.5))
    return 16 * phase * (0.5 - ops.abs(phase))


def _ramps(numbers: Tensor, count: int) -> Tensor:
    """Computes functions that each rise from -0.5 to 0.5 across one bin."""
    return ops.clip(_lines(numbers, count, kernel_initializer="zeros", trainable=False), -0.5, 0.5)
