"""Exports and estimators hold a trial's calibration, its decisions and its intervals."""

import json
import pickle
import runpy
from pathlib import Path

import keras
import numpy as np
import onnxruntime
import pandas as pd
import pytest
import tensorflow as tf
from ai_edge_litert.interpreter import Interpreter
from helpers.decided_runs import unpack_decided
from helpers.exports import assert_applied_alike
from helpers.released_runs import unpack
from helpers.support import SMALL, orchard

import phoenix
from phoenix.core.decision import Decision
from phoenix.features.targets.classes import ClassTarget
from phoenix.features.targets.tags import TagsTarget
from phoenix.serving import runtimes

pytestmark = [pytest.mark.deploy, pytest.mark.usefixtures("in_tmp", "checked_here")]
PATHS = {"keras": "m.keras", "saved_model": "m", "tflite": "m.tflite", "onnx": "m.onnx", "source": "code"}


def export(form, **options):
    """Returns the last output's description, and the matrix of rows.csv."""
    about = json.loads(phoenix.export("run", form, PATHS[form], **options)["description"].read_text())
    frame = pd.read_csv("rows.csv")
    columns = [
        pd.Index(one["categories"]).get_indexer(frame[one["name"]])
        if "categories" in one
        else frame[one["name"]]
        for one in about["columns"]
    ]
    return about["outputs"][-1], np.column_stack(columns).astype("float32")


def test_every_format_decides_by_the_threshold_and_keeps_its_first_output():
    unpack_decided("student", Decision(2))
    threshold = float(np.sort(phoenix.load("run").predict_proba("rows.csv")[:, 1])[15:17].mean())
    unpack_decided("student", Decision(2, (threshold,)))
    expected = (result := phoenix.load("run")).predict_proba("rows.csv")
    decided = (expected[:, 1] > threshold).astype(int)
    assert (decided != expected.argmax(axis=1)).any()
    for form in PATHS:
        about, values = export(form)
        assert (about["threshold"], about["positive_index"], about["decision"]) == (threshold, 1, "decision")
        got = runtimes.load(form, PATHS[form])("numeric", {"values": values})
        np.testing.assert_allclose(got["probabilities"], expected, atol=1e-4)
        if form not in ("keras", "source"):
            np.testing.assert_array_equal(got["decision"], decided)
    for model in (keras.saving.load_model("m.keras"), result.model):
        assert model(values).shape == expected.shape
        np.testing.assert_array_equal(model.get_layer("with_decision")(values)["decision"], decided)
    np.testing.assert_array_equal(runpy.run_path("code/model.py")["decide"](expected), decided)
    named = tf.saved_model.load("m").signatures["numeric"](values=values)["prediction"].numpy()
    assert [name.decode() for name in named] == list(result.predict("rows.csv"))
    assert onnxruntime.InferenceSession("m.onnx").get_outputs()[0].name == "probabilities"
    assert Interpreter("m.tflite").get_output_details()[0]["dtype"] == np.float32
    assert_applied_alike("m.onnx", "rows.csv")


def test_every_format_gives_the_bounds():
    unpack("ensemble")
    plain = phoenix.predict("run", "rows.csv", trial="best_tower")["prediction"]
    unpack_decided("ensemble", Decision(2), trial="best_tower")
    expected = phoenix.predict("run", "rows.csv", trial="best_tower", interval=0.9)
    assert expected["prediction"].std() == pytest.approx(plain.std() / 2)
    for form in PATHS:
        about, values = export(form, trial="best_tower", interval=0.9)
        got = runtimes.load(form, PATHS[form])("numeric", {"values": values})
        np.testing.assert_allclose(np.hstack([got[name] for name in expected]), expected, rtol=1e-5)
    table = about["interval"]
    above = np.interp(expected["prediction"], table["predictions"], table["above"])
    np.testing.assert_allclose(expected["prediction"] + above, expected["upper"])
    assert (table["level"], about["lower"], about["upper"]) == (0.9, "lower", "upper")
    got = phoenix.load("run", "best_tower", interval=0.9).model(values)
    np.testing.assert_allclose(got["lower"][:, 0], expected["lower"], rtol=1e-5)
    by_the_file = phoenix.predict("run", "rows.csv", export="m.onnx", interval=0.9)
    pd.testing.assert_frame_equal(by_the_file, expected, rtol=1e-5)


COSTS = (0, 1, 1), (4, 0, 1), (30, 1, 0)


@pytest.mark.parametrize(
    "target",
    [
        ClassTarget("y", ("a", "b"), 0, decision=Decision(thresholds=(0.2,))),
        ClassTarget("y", ("a", "b", "c"), None, decision=Decision(class_weights=(1, 3, 9))),
        ClassTarget("y", ("a", "b", "c"), None, decision=Decision(1, (), (2, 1, 1), True), costs=COSTS),
        TagsTarget("y", ("a", "b"), decision=Decision(thresholds=(0.2, 0.7))),
    ],
)
def test_each_rules_graph_decides_in_tflite_as_predict_does_at_every_step(target):
    given = target.probabilities(np.random.default_rng(0).normal(0, 2, (60, target.outputs)))
    traced = tf.function(target.decision_graph).get_concrete_function(tf.TensorSpec((3, 20, target.outputs)))
    file = tf.lite.TFLiteConverter.from_concrete_functions([traced], tf.Module()).convert()
    run = Interpreter(model_content=file).get_signature_runner()
    (got,) = run(probabilities=given.reshape(3, 20, -1).astype("float32")).values()
    assert got.dtype == "int32"
    np.testing.assert_array_equal(np.ravel(got), target.decide(given).ravel())


@pytest.fixture
def small():
    Path("spec.pbtxt").write_text(f'blocks_to_use: "{SMALL}" maximum_depth: 2')
    return {"spec": "spec.pbtxt", "max_trials": 1, "folds": 1, "train_steps": 30, "workers": 1}


def test_a_pickled_classifier_its_test_score_and_its_c_header_follow_the_costs(small, trained_here):
    frame = orchard(300).drop(columns=["id", "price"])
    x, y = frame.drop(columns="grade"), frame["grade"]
    (new := orchard(200, seed=1).drop(columns=["id", "price"])).assign(
        y=1 * (new["grade"] == "table")
    ).to_csv("new.csv")
    options = small | {"false_negative_cost": 30, "out": "run", "set": 'data.test_path: "new.csv"'}
    classifier = pickle.loads(pickle.dumps(phoenix.PhoenixClassifier(**options).fit(x, y)))
    about = json.loads(phoenix.export("run", "c", "m.h")["description"].read_text())
    threshold = about["outputs"][0]["threshold"]
    assert f"#define M_OUTPUT_THRESHOLD {threshold}\n" in Path("m.h").read_text()
    given, said = classifier.predict_proba(x)[:, 1], classifier.predict(x) == "table"
    assert list(said) == list(given > threshold)
    assert said.sum() > (given > 0.5).sum()
    (trial,) = phoenix.trials("run")
    assert trial["test_metrics"] == pytest.approx(phoenix.evaluate("run", "new.csv"), abs=1e-5)


def test_a_pickled_regressor_gives_intervals_without_its_run(small, trained_here):
    old, new = (orchard(300, seed).drop(columns=["id", "grade"]) for seed in (0, 1))
    fitted = phoenix.PhoenixRegressor(**small).fit(old.drop(columns="price"), old["price"])
    lower, upper = pickle.loads(pickle.dumps(fitted)).predict_interval(new.drop(columns="price"), 0.8).T
    assert 0.68 < new["price"].between(lower, upper).mean() < 0.92
    with pytest.raises(ValueError, match="between 0 and 1"):
        fitted.predict_interval(new.drop(columns="price"), 80)
