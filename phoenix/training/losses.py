"""Cross-entropy for classes, and squared error for the single output of a regression."""

import numpy as np
from keras import ops
from scipy.special import log_softmax

from phoenix.arrays import Array
from phoenix.training.backend import Tensor


def training_loss(logits: Tensor, targets: Tensor, weights: Tensor) -> Tensor:
    outputs = logits.shape[-1]
    if outputs == 1:
        return ops.mean(weights * ops.square(ops.squeeze(logits, -1) - targets))
    is_target = ops.equal(ops.expand_dims(targets, -1), np.arange(outputs, dtype=np.int32))
    return -ops.mean(weights * ops.sum(ops.cast(is_target, "float32") * ops.log_softmax(logits), axis=-1))


def validation_loss(logits: Array, targets: Array, weights: Array) -> float:
    with np.errstate(all="ignore"):  # the caller deals with divergence
        if logits.shape[-1] == 1:
            losses = np.square(logits[:, 0] - targets)
        else:
            losses = -log_softmax(logits, axis=-1)[np.arange(len(targets)), targets]
        return float(np.sum(losses * weights, dtype=np.float64) / np.sum(weights, dtype=np.float64))
