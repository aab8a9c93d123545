"""Puts a known function in place of a run's networks, so that the right explanation is known too."""

import numpy as np

from helpers.scripted_training import Workers
from phoenix.serving.explaining.networks import Networks


def search(cli, data, *flags):
    """Writes a run of one scripted trial."""
    Workers().run(cli, "search", "--data", data, "--max_trials", 1, "--out", "run", *flags).ok()


def predict_with(monkeypatch, function):
    """Makes every fold's logits `function(encoded inputs by name, folds)`. TensorFlow is then not loaded."""
    monkeypatch.setattr(Networks, "with_features", lambda self, inputs: inputs)
    monkeypatch.setattr(Networks, "logits", lambda self, inputs, folds: function(inputs, folds))


def two_classes(log_odds):
    return np.stack([np.zeros_like(log_odds), log_odds], axis=-1).astype("float32")
