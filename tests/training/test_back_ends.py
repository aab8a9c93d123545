"""TensorFlow and JAX, both on the CPU."""

import os

import numpy as np
import pandas as pd
import pytest
from helpers import backend_parity
from helpers.support import phoenix, run_helper, trials_of, write_orchard

pytestmark = pytest.mark.exhaustive
ON_JAX = os.environ | {"KERAS_BACKEND": "jax", "JAX_PLATFORMS": "cpu", "CUDA_VISIBLE_DEVICES": "-1"}


def test_both_train_alike_and_jax_does_without_tensorflow(monkeypatch, tmp_path):
    done = run_helper("backend_parity", tmp_path / "jax.npz", env=ON_JAX)
    assert done.returncode == 0, done.stderr
    monkeypatch.setattr(backend_parity.workspace, "FirstWeights", backend_parity.SameOnEveryBackEnd)
    ours, theirs = backend_parity.train_all(), np.load(tmp_path / "jax.npz")
    assert not theirs["has_tensorflow"]
    for name in backend_parity.TOWERS:
        assert np.abs(ours[name] - ours[f"{name} untrained"]).max() > 0.05, name
        np.testing.assert_allclose(ours[name], theirs[name], atol=1e-3, err_msg=name)


def test_a_search_on_jax_needs_no_tensorflow_and_its_model_runs_on_tensorflow(cli, in_tmp):
    (in_tmp / "tensorflow.py").write_text("raise SystemExit('TensorFlow was imported')")
    for name, seed in (("rows.csv", 0), ("test.csv", 1)):
        write_orchard(name, 200, seed)
    flags = (
        "--data",
        "rows.csv",
        "--label",
        "grade",
        "--test_data",
        "test.csv",
        "--folds",
        2,
        "--max_trials",
        1,
    )
    phoenix(
        "search", *flags, "--train_steps", 100, "--out", "run", env=ON_JAX | {"PYTHONPATH": str(in_tmp)}
    ).ok()
    scores = cli("evaluate", "run", "--data", "test.csv", "--format", "json").json()
    assert scores == pytest.approx(trials_of(cli)[1]["test_metrics"], abs=1e-4)
    assert scores["accuracy"] > 0.8


def test_both_explain_a_wide_table_alike(cli, in_tmp, trained_here):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 120)).round(2)).add_prefix("x")
    frame.assign(y=3 * frame["x7"] + frame["x8"]).to_csv("rows.csv", index=False)
    flags = "--max_trials", 1, "--train_steps", 50, "--folds", 1, "--out", "run"
    cli("search", "--data", "rows.csv", "--label", "y", *flags).ok()
    words = "explain", "run", "--rows", "--max_rows", 1, "--format", "json"  # Gradients pick its columns.
    ours, theirs = (
        {part["input"]: part["attribution"] for part in done.json()[0]["attributions"]}
        for done in (cli(*words), phoenix(*words, env=ON_JAX))
    )
    assert "x7" in ours
    assert ours == pytest.approx(theirs, abs=1e-3)
