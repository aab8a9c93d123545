"""A search's dense towers round up to a few shapes."""

from collections import Counter

import numpy as np
import pytest
from helpers.dense_towers import dense_table
from helpers.support import request

from phoenix.core.candidate import Candidate
from phoenix.planning.config import search_space
from phoenix.training.dense.network import DenseNetwork
from phoenix.training.masked.shape import Shape

SCHEMA = dense_table().schema


@pytest.mark.parametrize(
    ("blocks", "width", "depth"),
    [
        (["IDENTITY"], 128, 0),
        (["SILU_64", "RESIDUAL_128"], 128, 8),
        (["RESIDUAL_64", "RESIDUAL_256", "RESIDUAL_64"], 256, 16),
        (["SILU_512", "SILU_64"], 512, 4),
        (["FIXED_OUTPUT_FULLY_CONNECTED_1024"] * 3, 1024, 4),
    ],
)
def test_the_width_and_the_depth_are_rounded_up(blocks, width, depth):
    shape = Shape.of(DenseNetwork(Candidate(blocks), SCHEMA))
    assert (shape.width, shape.depth) == (width, depth)


def test_nearly_all_towers_of_the_default_search_have_one_of_four_shapes():
    space, rng = search_space(request("").settings, None), np.random.default_rng(0)
    depths = [*space.complexities] * 100
    towers = (space.build(space.random_choices(depth, rng), space.random_hparams(rng)) for depth in depths)
    shapes = Counter(Shape.of(DenseNetwork(tower, SCHEMA)) for tower in towers)
    assert sum(count for _, count in shapes.most_common(4)) > 0.9 * len(depths)
