"""The CPU's kernels take the same steps as the Keras model does, and save weights that it loads."""

import dataclasses

import numpy as np
import pytest
from helpers.dense_towers import EVERY_LAYER, dense_table, with_start
from helpers.real_training import CACHE
from helpers.toy_training import assert_alike, job

from phoenix.blocks.registry import all_blocks
from phoenix.core.candidate import Candidate
from phoenix.models.bags import build_bag, predict_logits
from phoenix.models.saved import SavedModel, SavedTower
from phoenix.models.towers import build_tower, keras_inputs
from phoenix.training.dense import tower
from phoenix.training.dense.cpu import train_on_a_cpu
from phoenix.training.dense.jobs import is_dense
from phoenix.training.dense.network import DenseNetwork
from phoenix.training.evaluate import evaluate_batch
from phoenix.training.host_data import HostData
from phoenix.training.jobs import Plan
from phoenix.training.resident import ResidentData

TABLE, PLAN = dense_table(), Plan(12, 16, 12)
SCALED = {"input_dropout_rate": 0.1, "input_scale_rate": 2.0}
REGULARIZERS = {"weight_decay": 0.3, "l2_regularization": 0.01, "gradient_max_norm": 1.0}
REGULARIZERS |= {"label_smoothing": 0.1, "weight_averaging": 0.3}


@pytest.mark.parametrize(
    ("kind", "architecture", "hparams"),
    [
        ("classes", EVERY_LAYER, {"number_embedding": "both", "dropout_rate": 0.2, **SCALED, **REGULARIZERS}),
        (
            "regression",
            ["SILU_64"],
            {"optimizer": "muon", "number_embedding": "piecewise", "shared_members": 3},
        ),
        ("tags", ["BOTTLENECK_32_SKIP"], {"optimizer": "momentum", "label_smoothing": 0.1}),
        ("classes", ["IDENTITY"], {"optimizer": "sgd", "number_embedding": "periodic"}),
        ("regression", ["IDENTITY"], {"optimizer": "adagrad"}),
        ("regression", ["IDENTITY"], {"optimizer": "rmsprop"}),
    ],
)
def test_it_takes_the_steps_that_keras_takes(kind, architecture, hparams):
    table = dense_table(kind)
    trial = with_start(job(1, architecture, learning_rate=0.003, **hparams), table)
    own = train_on_a_cpu(trial, HostData(table), PLAN)
    (by_keras,) = evaluate_batch([trial], ResidentData(table), PLAN, workspaces=CACHE)
    assert_alike(own, by_keras, 3e-4)
    assert (own.parameters, own.flops) == (by_keras.parameters, by_keras.flops)
    assert all(abs(own.weights[name] - first).max() > 0 for name, (first,) in trial.start.items())


def test_both_trainers_keep_the_same_selection_of_columns():
    trial = job(1, ["SILU_64"], column_selection=1.0, number_embedding="both", weight_decay=1.0)
    outcomes = (
        train_on_a_cpu(trial, HostData(TABLE), PLAN),
        *evaluate_batch([trial], ResidentData(TABLE), PLAN),
    )
    fitted = [HostData(TABLE).weights_from_labels(trial.candidate, fold)["scale/0_kernel"] for fold in (0, 1)]
    for outcome in outcomes:
        np.testing.assert_array_equal(outcome.weights["scale/0_kernel"], fitted)


def test_every_dense_block_has_the_variables_of_its_keras_layers():
    names = [name for name, block in all_blocks().items() if block.dense_layers and "1024" not in name]
    candidate = Candidate([name for name in names if "512" not in name and "256" not in name])
    built = build_tower(keras_inputs(TABLE.schema), candidate, TABLE.schema).variables
    described = DenseNetwork(candidate, TABLE.schema).variables
    assert {one.name: one.shape for one in described} == {name: one.shape for name, one in built.items()}


def test_an_ensemble_predicts_as_its_keras_model_does():
    trials = job(1, EVERY_LAYER, number_embedding="both"), job(2, ["SILU_64"], shared_members=2)
    weights = [train_on_a_cpu(trial, HostData(TABLE), PLAN).weights for trial in trials]
    model = SavedModel(tuple(map(SavedTower, (trial.candidate for trial in trials), weights)), (0.7, 0.3))
    by_keras = predict_logits(build_bag(model, TABLE.schema), TABLE.schema, TABLE.inputs)
    np.testing.assert_allclose(tower.predict_logits(model, TABLE.schema, TABLE.inputs), by_keras, atol=2e-5)


def test_an_interrupted_trial_goes_on_to_exactly_the_same_weights():
    trial, plan = job(1, EVERY_LAYER, dropout_rate=0.1, optimizer="muon", **REGULARIZERS), Plan(40, 16, 10)
    stopped = train_on_a_cpu(trial, HostData(TABLE), plan, lambda reports: [1] * (reports[0].step >= 20))
    assert (stopped.state, stopped.steps) == ("interrupted", 20)
    resumed = dataclasses.replace(trial, checkpoint=stopped.checkpoint)
    assert is_dense(resumed, TABLE, plan)
    assert_alike(train_on_a_cpu(resumed, HostData(TABLE), plan), train_on_a_cpu(trial, HostData(TABLE), plan))


def test_a_checkpoint_of_a_keras_model_is_left_to_keras():
    trial = job(1, ["SILU_64"], checkpoint={"0/state/logits/0_kernel": np.zeros(1)})
    assert is_dense(job(1, ["SILU_64"]), TABLE, PLAN) and not is_dense(trial, TABLE, PLAN)


@pytest.mark.parametrize("block", ["SILU_64", "FIXED_OUTPUT_FULLY_CONNECTED_64"])
def test_a_trial_that_diverges_fails(block):
    trial = job(1, [block] * 2, optimizer="sgd", learning_rate=1e6, number_embedding="piecewise")
    outcome = train_on_a_cpu(trial, HostData(dense_table("regression")), PLAN)
    assert outcome.state == "failed" and outcome.reason.startswith("diverged")
