"""Blocks' parameters and skip connections are searched, and proposals are fitted to the limits."""

import dataclasses

import keras
import numpy as np
import pytest
from helpers.landscapes import make, play
from helpers.manual import example
from helpers.schemas import schema_of
from helpers.support import request

from phoenix.blocks import register_block
from phoenix.blocks.registry import get_block
from phoenix.core.candidate import Candidate
from phoenix.core.errors import UserError
from phoenix.models.towers import build_model, build_tower, keras_inputs
from phoenix.planning.config import search_space
from phoenix.space.widths import WidthMultiplier
from phoenix.spec.towers import read_tower, write_tower
from phoenix.strategies.registry import BUILT_IN

FLATTEN, SHAPE = "PLATE_REDUCTION_FLATTEN", (12, 10, 3)
BLOCKS = [
    "CONV_2D",
    "INVERTED_BOTTLENECK_2D",
    "POOL_2D",
    "CONV_1D",
    "DILATED_CONV_1D",
    "RESIDUAL_BN",
    "DENSE",
]
IMAGES = f"problem_type: CNN blocks_to_use: {BLOCKS} minimum_depth: 2 maximum_depth: 6 max_skip_length: 2"


def space_of(text=IMAGES, shape=SHAPE):
    return search_space(request(text).settings.updated({"training.batch_size": 8}), shape)


def drawn(space, count):
    rng = np.random.default_rng(0)
    return [space.decode(space.random_point(rng)) for _ in range(count)]


def values_of(candidates, block, name):
    nodes = (node for one in candidates for node in one.architecture.nodes if node.block == block)
    return {dict(node.parameters)[name] for node in nodes}


def weights(candidate):
    """Counts roughly the weights of a tower, so that no model has to be built."""
    widths = [dict(node.parameters).get("width") for node in candidate.architecture.nodes]
    widths = [3, *filter(None, widths), 10]
    return int(np.dot(widths[:-1], widths[1:]))


def limited(most):
    space = space_of("problem_type: DNN blocks_to_use: 'DENSE' minimum_depth: 2 maximum_depth: 4", None)
    return dataclasses.replace(
        space,
        widths=WidthMultiplier(lambda one: weights(one) / most, space.block_parameters),
        why_rejected=lambda one: "too large" if weights(one) > most else None,
        smallest=space.with_least_values(("DENSE",) * 2),
    )


def test_a_candidate_survives_its_point_and_its_spec():
    space = space_of()
    candidates = drawn(space, 200)
    assert sum("ADD" in one.architecture for one in candidates) > 50
    for one in candidates:
        assert space.decode(space.encode(one)) == one
        assert space.given(read_tower(write_tower(one)).architecture, one.hparams) == one
        assert space.why_outside(one, []) is None


def test_drawn_towers_have_the_shapes_that_their_blocks_declare():
    space, schema = space_of(), schema_of(SHAPE, 3, "CNN")
    for one in [one for one in drawn(space, 30) if not space.why_rejected(one)][:12]:
        with keras.StatelessScope(initialize_variables=False):
            outputs = build_tower(keras_inputs(schema), one, schema).outputs
        for position, node in enumerate(one.architecture.nodes):
            if (block := get_block(node.block)).kind == "image":
                before = outputs[next(iter(node.inputs), "features")].x.shape[1:]
                assert outputs[position].x.shape[1:] == block.output_shape(
                    before, (), **dict(node.parameters)
                )


def test_a_skip_connection_adds_and_has_weights_only_where_shapes_differ():
    def model(width):
        graph = " ".join(f"graph {{ block: 'DENSE' parameters: 'width={one}' }}" for one in (4, width))
        spec = request(f"user_suggestions {{ {graph} graph {{ block: 'ADD' inputs: ['1', '0'] }} }}")
        return build_model(read_tower(spec.settings.user_suggestions[0]), schema_of((5,), 2))

    same, x = model(4), np.random.default_rng(0).normal(size=(6, 5))
    first, _, second, _, last, _ = same.get_weights()
    hidden = np.maximum(x @ first, 0)
    np.testing.assert_allclose(same(x), (hidden + np.maximum(hidden @ second, 0)) @ last, atol=1e-5)
    assert model(8).count_params() == 6 * 4 + 5 * 8 + 4 * 8 + 9 * 2


def test_a_neighbour_changes_one_value_or_inserts_or_deletes_a_block():
    space = space_of()
    origin = space.build(
        {"depth": 3, **{f"block {n}": "CONV_2D" for n in (1, 2, 3)}, "block 2 width": 64}, {}
    )
    found = [space.decode(point) for point in space.neighbours(np.array(space.encode(origin)), 5)]

    def widths(one):
        return tuple(dict(node.parameters).get("width") for node in one.architecture.nodes[:-1])

    assert {(32, 8, 32), (64, 32), (32, 32), (32, 64, 64, 32), (32, None, 64, 32)} <= set(map(widths, found))
    assert {len(one.architecture) - one.architecture.count("ADD") for one in found} == {3, 4, 5}


def test_auto_stays_beside_its_trials_while_they_are_few_for_so_large_a_space():
    space = space_of()
    assert len(space.grid.sizes) > 60
    tried = [result.candidate for result in play(make("auto", space), lambda one: -weights(one), 12)]
    for count, proposal in enumerate(tried[5:], 5):
        near = np.vstack([space.neighbours(np.array(space.encode(one)), 5) for one in tried[:count]])
        assert proposal.key in {space.decode(point).key for point in near}


def test_the_manuals_example_narrows_the_values():
    candidates = drawn(space_of("problem_type: CNN " + example("blocks.md", "pbtxt")), 40)
    widths = values_of(candidates, "SEPARABLE_CONV_2D", "width")
    assert (min(widths), max(widths)) == (8, 64)
    assert values_of(candidates, "CONV_2D", "kernel") == {1, 3}
    assert values_of(candidates, "SEPARABLE_CONV_2D", "kernel") == {1, 3, 5, 7}
    assert values_of(candidates, "CONV_2D", "activation") == {"relu"}


def test_names_alone_get_the_defaults_and_released_blocks_stay_a_chain():
    space = space_of()
    (first, _) = space.candidate(("CONV_2D",), {}).architecture.nodes
    assert dict(first.parameters) == {
        "width": 32,
        "kernel": 3,
        "stride": 1,
        "activation": "relu",
        "repeats": 1,
    }
    assert space.candidate(("RESIDUAL_BN",), {}).architecture == ("RESIDUAL_BN", FLATTEN)


@pytest.mark.parametrize("strategy", BUILT_IN)
def test_every_strategy_uses_most_of_a_limit_that_few_random_candidates_meet(strategy):
    space = limited(1500)
    assert (
        np.mean([weights(one) <= 1500 for one in drawn(dataclasses.replace(space, widths=None), 100)]) < 0.25
    )
    options = "reduction_block_type: 'IDENTITY' harmonica { samples_per_stage: 8 }"
    results = play(make(strategy, space, options), lambda one: -weights(one), 16)
    loads = np.array([weights(result.candidate) / 1500 for result in results])
    assert len({result.candidate.key for result in results}) == 16
    assert loads.max() <= 1
    assert np.mean(loads >= 0.6) > 0.75


def test_a_limit_that_every_width_meets_leaves_the_widths_to_the_search():
    assert drawn(limited(10**7), 20) == drawn(dataclasses.replace(limited(10**7), widths=None), 20)


def test_a_users_block_gets_its_values(own_registry):
    @register_block(
        "SCALED", "dense", parameters={"width": np.arange(2, 9, 2), "factor": [2, 0.5], "way": ["up"]}
    )
    def scaled(x, factor, way, width=6):
        return keras.layers.Dense(width, kernel_initializer="ones")(x) * factor

    assert get_block("SCALED").node().parameters == (("width", 6), ("factor", 0.5), ("way", "up"))
    space = space_of("problem_type: DNN blocks_to_use: 'SCALED' minimum_depth: 1 maximum_depth: 1", None)
    assert space.size == 4 * 2 * len(list(space.all_hparams()))
    chosen = space.build({"depth": 1, "block 1": "SCALED", "block 1 width": 4, "block 1 factor": 2.0}, {})
    stored = Candidate(read_tower(write_tower(chosen)).architecture)
    model = build_model(stored, schema_of((3,), 4, last_dense=False))
    np.testing.assert_array_equal(model(np.ones((1, 3))), [[6] * 4])


@pytest.mark.parametrize(
    ("parameters", "complaint"),
    [
        ({"depth": [1]}, "no argument 'depth'"),
        ({"x": [1]}, "no argument 'x'"),
        ({"width": []}, "needs a list or a range"),
        ({"width": 8}, "needs a list or a range"),
        ({"width": "relu"}, "needs a list or a range"),
        ({"width": [8, "wide"]}, "all numbers or all words"),
        ({"width": [8, None]}, "all numbers or all words"),
    ],
)
def test_a_bad_declaration_is_refused(own_registry, parameters, complaint):
    with pytest.raises(ValueError, match=complaint):
        register_block("MINE", parameters=parameters)(lambda x, width: x)


@pytest.mark.parametrize(
    ("line", "complaint"),
    [
        ("block_parameters { name: 'widht' max: 8 }", 'has a parameter "widht". Did you mean "width"?'),
        ("block_parameters { name: 'width' blocks: 'POOL_2D' }", 'POOL_2D has no parameter "width"'),
        ("block_parameters { name: 'width' blocks: 'POOL_1D' }", '"POOL_1D" is not in blocks_to_use'),
        ("block_parameters { name: 'width' min: 33 max: 39 }", "has no width between min and max"),
        ("block_parameters { name: 'width' values: 8.5 }", "a whole number from 4 to 256, not 8.5."),
        ("block_parameters { name: 'width' values: nan }", "a whole number from 4 to 256, not nan."),
        ("block_parameters { name: 'width' choices: 'wide' }", "a whole number from 4 to 256, not wide."),
        ("block_parameters { name: 'activation' choices: 'rellu' }", 'Did you mean "relu"?'),
        ("block_parameters { name: 'activation' max: 2 }", "has no min or max"),
        ("user_suggestions { graph { block: 'CONV_2D' parameters: 'stride=3' } }", "from 1 to 2, not 3."),
        ("user_suggestions { graph { block: 'CONV_2D' parameters: 'size=3' } }", 'no parameter "size"'),
        ("user_suggestions { graph { block: 'ADD' } }", "Node 0 (ADD) needs inputs"),
        ("constraints { max_size: '50 kilos' }", 'a size such as 50KB or 1MiB, not "50 kilos"'),
        ("use_auxiliary_head: true", "is for towers without parameters"),
        ("constraints { max_latency: '2' }", "a time such as 2ms"),
    ],
)
def test_a_mistake_is_named_on_its_line(line, complaint):
    with pytest.raises(UserError) as refusal:
        request(f"{IMAGES}\n{line}")
    (found,) = str(refusal.value).splitlines()
    assert found.startswith("spec.pbtxt:2: ")
    assert complaint in found
