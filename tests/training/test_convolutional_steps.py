"""Each way to take a convolutional step computes what Keras does."""

import dataclasses
import functools

import keras
import numpy as np
import pytest
import tensorflow as tf
from helpers.made_up_data import stripes
from helpers.schemas import dataset_of, schema_of
from helpers.toy_training import job

from phoenix.models.bags import build_bag, predict_logits
from phoenix.models.saved import SavedModel
from phoenix.training.cpu_kernels import use_faster_kernels
from phoenix.training.evaluate import evaluate_batch
from phoenix.training.jobs import Plan
from phoenix.training.resident import ResidentData
from phoenix.training.workspace import WorkspaceCache

PLAN = Plan(steps=20, batch_size=8, validate_every=20)
TRIAL = job(architecture=("CONV_BN_HALVING_16", "PLATE_REDUCTION_FLATTEN"), flip=0.5)
X, Y = stripes(60)
SCHEMA = schema_of(X.shape[1:], 2, "CNN", "uint8", averages_flips=True)
DATA = dataset_of(X, Y.astype("int32"), np.ones(60, "float32"), SCHEMA, np.where(np.arange(60) < 40, -1, 0))


def step(layer, x):
    """Returns a training step's operations, and its output, gradients and updated statistics."""

    @tf.function(autograph=False)
    def run(x, weights):
        with tf.GradientTape() as tape:
            tape.watch([x, weights])
            y, updated = layer.stateless_call(weights, layer.non_trainable_variables, x, training=True)
            loss = tf.reduce_sum(tf.sin(y))
        return y, tape.gradient(loss, [x, weights]), updated

    arguments = tf.constant(x), [tf.constant(one.numpy() + 0.1) for one in layer.trainable_variables]
    traced = run.get_concrete_function(*arguments)
    return {one.type for one in traced.graph.get_operations()}, keras.tree.flatten(traced(*arguments))


@pytest.mark.parametrize(
    ("layer", "shape", "operation"),
    [
        (lambda: keras.layers.BatchNormalization(momentum=0.9), (2, 3, 2, 4), "FusedBatchNormV3"),
        (
            lambda: keras.layers.BatchNormalization(center=False, scale=False),
            (2, 1, 1, 4),
            "FusedBatchNormV3",
        ),
        (lambda: keras.layers.Conv2D(5, 3, padding="same"), (2, 2, 6, 4), "Pad"),
        (lambda: keras.layers.Conv2D(5, (5, 4), strides=2, padding="same"), (2, 4, 3, 4), "Pad"),
    ],
)
def test_a_faster_kernel_has_the_same_output_gradients_and_statistics(layer, shape, operation):
    layer, x = layer(), np.random.default_rng(0).normal(1, 2, shape).astype("float32")
    layer.build(shape)
    usual_operations, expected = step(layer, x)
    use_faster_kernels([layer])
    operations, got = step(layer, x)
    assert operation in operations - usual_operations
    for ours, theirs in zip(got, expected, strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-3)


@functools.cache
def train(**changes):
    cache, plan = WorkspaceCache(), dataclasses.replace(PLAN, **changes)
    (outcome,) = evaluate_batch([TRIAL], ResidentData(DATA), plan, workspaces=cache, warn=pytest.fail)
    return outcome, next(iter(cache._workspaces.values()))


@pytest.fixture
def usual():
    return train()[0]


def predicted(candidate, outcome, images):
    model = build_bag(SavedModel.of(candidate, outcome.weights), SCHEMA)
    return predict_logits(model, SCHEMA, {"features": images})


def test_a_tower_that_was_trained_with_flips_is_scored_and_predicts_with_the_mirror_image(usual):
    unflipped = dataclasses.replace(TRIAL.candidate, hparams={"flip": 0})
    plain, mirrored = np.split(predicted(unflipped, usual, np.concatenate([X[40:], X[40:, :, ::-1]])), 2)
    assert np.abs(plain - mirrored).max() > 1e-2
    np.testing.assert_allclose(usual.logits, (plain + mirrored) / 2, atol=1e-4)
    np.testing.assert_allclose(predicted(TRIAL.candidate, usual, X[40:]), usual.logits, atol=1e-4)
    assert usual.flops == 2 * 2 * (12 * 12 * 27 * 16 + 16 * 2)


def test_bfloat16_steps_differ_a_little_and_are_scored_in_float32(usual):
    mixed, _ = train(mixed_precision=True)
    assert 1e-4 < np.abs(mixed.logits - usual.logits).mean() < 0.05
    np.testing.assert_allclose(predicted(TRIAL.candidate, mixed, X[40:]), mixed.logits, atol=1e-4)


def test_steps_that_xla_compiles_lead_to_the_same_weights(usual):
    compiled, workspace = train(compiles_convolutions=True)
    assert workspace.program.train == workspace.program._train_stepwise
    np.testing.assert_allclose(compiled.logits, usual.logits, atol=1e-3)


def test_a_plain_step_is_a_graph_of_its_own_with_a_fused_normalisation():
    (loop,) = train()[1].program.train._list_all_concrete_functions()
    (step,) = (one for one in loop.graph.as_graph_def().library.function if "_noinline" in one.attr)
    assert {"MaxPoolGrad", "FusedBatchNormGradV3"} <= {node.op for node in step.node_def}
