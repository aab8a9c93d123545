"""Muon takes orthogonal steps for the blocks' kernels, and leaves the other weights to Adam."""

import numpy as np
import pytest
from helpers.toy_training import job, toy_data
from keras import ops

from phoenix.training.evaluate import evaluate_batch
from phoenix.training.jobs import Plan
from phoenix.training.optimizers import OPTIMIZERS


@pytest.mark.parametrize("shape", [(3, 3, 4, 8), (6, 20)])
def test_a_step_has_the_gradients_directions_at_one_size(shape):
    # The two models of this stack have gradients of very different sizes.
    gradients = np.random.default_rng(0).normal(size=(2, *shape)).astype("float32")
    left, values, right = np.linalg.svd(gradients.reshape(2, -1, shape[-1]), full_matrices=False)
    spectrum = np.geomspace(1, 0.04, values.shape[1], dtype="float32")
    gradients = (left * spectrum @ right).reshape(gradients.shape)
    gradients[1] *= 1000
    zeros = ops.zeros(gradients.shape)
    steps, _ = OPTIMIZERS["muon"].for_kernels.update(ops.convert_to_tensor(gradients), [zeros, zeros], 0.1)
    for gradient, step in zip(gradients, np.asarray(steps), strict=True):
        left, _, right = np.linalg.svd(gradient.reshape(-1, shape[-1]), full_matrices=False)
        sizes = left.T @ step.reshape(-1, shape[-1]) @ right.T
        np.testing.assert_allclose(sizes, np.diag(np.diag(sizes)), atol=1e-4)
        orthogonal = 0.2 * 0.1 * np.sqrt(max(len(left), shape[-1]))
        assert np.diag(sizes) / orthogonal == pytest.approx(1, abs=0.4)  # The gradient's span 25 to 1.
        assert np.sqrt(np.mean(step**2)) == pytest.approx(0.2 * 0.1, rel=0.25)


def test_only_the_blocks_kernels_take_another_first_step_than_under_adam():
    data, plan = toy_data(folds=1), Plan(1, 16, validate_every=1, cosine=False)
    adam, muon = (evaluate_batch([job(optimizer=name)], data, plan)[0].weights for name in ("adam", "muon"))
    differing = {name for name in adam if not np.allclose(adam[name], muon[name], atol=1e-3)}
    assert differing == {name for name in adam if name.endswith("kernel") and not name.startswith("logits")}
    assert 0 < len(differing) < len(adam)
