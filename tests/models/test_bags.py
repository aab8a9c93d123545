"""A trained model predicts rows in batches."""

from dataclasses import replace

import keras
import numpy as np
import pytest
from helpers.schemas import schema_of
from helpers.support import LARGE, SMALL

from phoenix.blocks import register_block
from phoenix.core.candidate import Candidate
from phoenix.models.bags import FoldByFold, build_bag, build_stacked_bag, predict_logits
from phoenix.models.saved import SavedModel, SavedTower
from phoenix.models.towers import build_model, build_tower, keras_inputs


@pytest.mark.parametrize("outputs", [1, 3])
def test_a_row_alone_gets_exactly_the_logits_that_it_gets_among_others(outputs):
    keras.utils.set_random_seed(0)
    schema, rows = schema_of((3,), outputs), np.random.default_rng(0).normal(size=(15, 3)).astype("float32")
    model = build_model(Candidate((LARGE, SMALL)), schema)
    alone = [predict_logits(model, schema, {"features": row[None]})[0] for row in rows]
    np.testing.assert_array_equal(alone, predict_logits(model, schema, {"features": rows}))


def random_bag(schema, *candidates, folds=3, has_mixer=False):
    rng, towers = np.random.default_rng(0), []
    for candidate in candidates:
        variables = build_tower(keras_inputs(schema), candidate, schema).variables
        weights = {name: x.numpy() + rng.normal(0, 0.1, (folds, *x.shape)) for name, x in variables.items()}
        towers.append(SavedTower(candidate, {name: x.astype("float32") for name, x in weights.items()}))
    shapes = {
        "mixer/0/kernel": (len(towers) * schema.outputs, schema.outputs),
        "mixer/0/bias": (schema.outputs,),
    }
    mixer = {name: rng.normal(size=(folds, *shape)).astype("float32") for name, shape in shapes.items()}
    return SavedModel(tuple(towers), (0.7, 0.3)[: len(towers)], mixer if has_mixer else {})


def test_every_form_of_a_bag_gives_the_same_logits():
    schema, rng = schema_of((4,), 3), np.random.default_rng(0)
    schema = replace(schema, inputs=(replace(schema.main_input, numbers=(0, 1, 2), categories=((3, 5),)),))
    schema = replace(schema, options=replace(schema.options, category_width=2))
    rows = {"features": np.column_stack([rng.normal(size=(7, 3)), rng.integers(5, size=7)]).astype("float32")}
    saved = random_bag(
        schema,
        Candidate(("GATED_RESIDUAL_64",), {"number_embedding": "both", "shared_members": 4}),
        Candidate(("FULLY_CONNECTED_RESIDUAL_CONCAT_BATCHNORM",)),
        has_mixer=True,
    )
    plain, stacked = build_bag(saved, schema), build_stacked_bag(saved, schema)
    expected = predict_logits(plain, schema, rows)
    assert np.ptp(expected, axis=0).min() > 0.01
    np.testing.assert_array_equal(predict_logits(FoldByFold(saved, schema), schema, rows), expected)
    np.testing.assert_allclose(predict_logits(stacked, schema, rows), expected, atol=1e-5)
    assert len(stacked.weights) <= len(plain.weights) / 3


def test_a_layer_that_cannot_be_stacked_is_built_for_each_fold(own_registry):
    register_block("LEAKY")(lambda x: keras.layers.PReLU()(x))
    schema, rows = (
        schema_of((4,), 2),
        {"features": np.random.default_rng(0).normal(size=(5, 4)).astype("float32")},
    )
    saved = random_bag(schema, Candidate(("LEAKY",)))
    model = build_stacked_bag(saved, schema)
    assert sum(isinstance(layer, keras.layers.PReLU) for layer in model.layers) == 3
    expected = predict_logits(FoldByFold(saved, schema), schema, rows)
    np.testing.assert_array_equal(predict_logits(model, schema, rows), expected)
