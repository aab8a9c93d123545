"""`--format source` writes a tidy model.py that predicts as its trial does, without Phoenix."""

import json
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import keras
import numpy as np
import pandas as pd
import pytest
from helpers.made_up_data import walks, write_stripes
from helpers.released_runs import unpack
from helpers.scripted_training import Workers
from helpers.support import FIXTURES, SMALL, orchard
from keras import layers, ops

import phoenix
from phoenix.blocks import register_block
from phoenix.models.towers import build_tower, keras_inputs

pytestmark = [pytest.mark.deploy, pytest.mark.usefixtures("in_tmp")]

ODD_NAME, ODD_CLASS = 'soil """ \\N{x} np.', 'it\'s\n"""; raise SystemExit # \u202e'


class Untrained(Workers):
    """Gives each fold other random weights, in the shapes that its tower really has."""

    def _weights(self, job):
        data, rng = self.setup.data, np.random.default_rng(job.seed)
        variables = build_tower(keras_inputs(data.schema), job.candidate, data.schema).variables
        folds = {name: np.stack([x.numpy()] * len(data.split)) for name, x in variables.items()}
        return {name: x + rng.normal(0, 0.05, x.shape).astype(x.dtype) for name, x in folds.items()}


@pytest.fixture
def train(cli):
    def train(data, *towers, rest="", hparams="", folds=2):
        entries = " ".join(f"towers {{ architecture: {json.dumps(t.split())} {hparams} }}" for t in towers)
        Path("spec.pbtxt").write_text(f"data {{ {data} }} replay {{ {entries} }} {rest}")
        Untrained().run(cli, "replay", "--spec", "spec.pbtxt", "--out", "run", "--folds", folds).ok()

    return train


@pytest.fixture
def export(cli):
    def export():
        """Exports the run, which compares the model with `predict`, and returns the text of model.py."""
        cli("export", "run", "--format", "source", "--out", "model").ok()
        for command in (["check", "--select", "B,C4,E,F,I,SIM,UP,W"], ["format", "--diff"]):
            words = [sys.executable, "-m", "ruff", *command, "--isolated", "--no-cache", "model/model.py"]
            done = subprocess.run(words, capture_output=True, text=True)
            assert done.returncode == 0, done.stdout
        return Path("model/model.py").read_text("utf-8")

    return export


@pytest.fixture
def numbers():
    orchard(40)[["size", "sugar", "grade"]].to_csv("rows.csv", index=False)
    return 'path: "rows.csv" label: "grade"'


def test_an_ensemble_of_bags_keeps_odd_names_as_text(train, export):
    frame = orchard(60).drop(columns="price").rename(columns={"soil": ODD_NAME})
    frame["grade"] = frame["grade"].replace("cider", ODD_CLASS)
    frame.to_csv("rows.csv", index=False)
    hparams = 'hparams { hparam { key: "number_embedding" value { bytes_value: "both" } } }'
    train('path: "rows.csv" label: "grade"', "GATED_RESIDUAL_64", f"{SMALL} SILU_64", hparams=hparams)
    text, names = export(), runpy.run_path("model/model.py")
    assert "phoenix" not in text.lower()
    assert text.count('layers.Dense(64, activation="relu")') == 1  # and not once for each fold
    assert f"# {SMALL}: ReLU layer of width 64" in text
    assert names["COLUMNS"] == list(frame.columns.drop("grade"))
    assert names["CLASSES"] == list(phoenix.load("run").classes)
    matrix = frame[names["COLUMNS"]].copy()
    matrix[ODD_NAME] = pd.Index(names["CATEGORIES"][ODD_NAME]).get_indexer(matrix[ODD_NAME])
    values, expected = matrix.to_numpy("float32"), phoenix.load("run").predict_proba("rows.csv")
    model = names["build"](weights=None)
    assert not np.allclose(model(values), expected, atol=1e-3)
    model.load_weights("model/model.weights.h5")
    np.testing.assert_allclose(model(values), expected, atol=1e-5)


def test_a_large_ensemble_makes_each_layer_once_for_all_folds(train, export, numbers, checked_here):
    train(numbers, "RESIDUAL_64", SMALL, "FULLY_CONNECTED_RESIDUAL_CONCAT_BATCHNORM", folds=6)
    text = export()
    assert f"# {SMALL}: ReLU layer of width 64" in text
    assert "for _ in range" not in text
    untrained = runpy.run_path("model/model.py")["build"](weights=None)
    assert {weight.shape[0] for weight in untrained.weights} == {6}
    assert np.ptp(untrained(np.float32([[1, 2], [90, 20]])), axis=0).all()  # It could learn.


def test_images_have_only_the_arguments_that_matter(train, export, checked_here, in_tmp):
    write_stripes(in_tmp / "pictures", 8)
    train('path: "pictures"', "CONV_BN_HALVING_16 RESIDUAL_BN PLATE_REDUCTION_FLATTEN")
    text = export()
    assert 'x = layers.MaxPooling2D(padding="same")(x)' in text
    assert 'y = layers.Conv2D(16, 3, padding="same", use_bias=False)(x)' in text
    assert "x = layers.Add()([x, y])" in text


def test_a_tower_that_averages_flips_shares_its_layers_with_the_mirror_image(
    train, export, checked_here, in_tmp
):
    write_stripes(in_tmp / "pictures", 8)
    flip = 'hparams { hparam { key: "flip" value { float_value: 0.5 } } }'
    tower, rest = "CONV_BN_HALVING_16 FLATTEN", "training { average_flips: true }"
    train('path: "pictures"', tower, rest=rest, hparams=flip)
    text = export()
    assert (text.count("layers.Conv2D("), text.count("[:, :, ::-1]")) == (1, 1)


def test_series_with_a_mixer(train, export, checked_here):
    walks(12).drop(columns="rising").to_csv("walks.csv", index=False)
    mixer = "ensemble_spec { combining_type: WEIGHTED_ENSEMBLE }"
    train('path: "walks.csv" label: "drift"', "CAUSAL_ATTENTION_64", "SEQUENCE_SUMMARY", rest=mixer)
    text = export()
    assert "def mix(" in text
    assert "layers.LayerNormalization()(x)" in text


def test_several_tasks_have_named_outputs(export, checked_here):
    unpack("tasks")
    assert '"grade_probabilities": grade_probabilities,' in export()


def test_a_pretrained_encoder_is_refused(cli, in_tmp):
    shutil.copytree(FIXTURES / "format-5" / "run", "run")
    assert "pretrained encoder" in cli("export", "run", "--format", "source", "--out", "model").mistake()


def test_a_users_block_of_stock_parts_is_written_out(train, export, numbers, own_registry, checked_here):
    @register_block("OWN")
    def own(x):
        shared = layers.Dense(4, kernel_regularizer=keras.regularizers.L2(0.5))
        first, second = ops.split(keras.Sequential([layers.Dense(8), layers.LeakyReLU(0.1)])(x), 2, axis=-1)
        return layers.Lambda(ops.tanh)(shared(first) - (1 - shared(second))[:, ::-1]) / -2.0

    train(numbers, "OWN")
    text = export()
    assert text.count("kernel_regularizer=keras.regularizers.L2(l2=0.5)") == 1
    assert "ops.tanh(" in text


def test_a_layer_with_weights_of_its_own_is_refused(cli, train, numbers, own_registry):
    class Gain(layers.Layer):
        def build(self, shape):
            self.gain = self.add_weight(shape=shape[1:], name="gain")

        def call(self, x):
            return x * self.gain

    register_block("GAIN")(lambda x: Gain()(x))
    train(numbers, f"{SMALL} GAIN")
    assert 'its block "GAIN" has a' in cli("export", "run", "--format", "source", "--out", "model").mistake()
    assert not Path("model").exists()


def test_it_replaces_an_earlier_export_unless_that_was_edited(cli, train, export, numbers, checked_here):
    train(numbers, SMALL)
    text = export()
    Path("model/__pycache__").mkdir()
    assert export() == text
    scores = [
        cli("evaluate", "run", "--data", "rows.csv", *flags).ok().out for flags in ([], ["--export", "model"])
    ]
    assert scores[0] == scores[1]
    Path("model/model.py").write_text(edited := f"{text}# my note\n")
    assert "not an earlier export" in cli("export", "run", "--format", "source", "--out", "model").mistake()
    assert Path("model/model.py").read_text() == edited
