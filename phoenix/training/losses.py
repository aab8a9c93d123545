"""Cross-entropy for classes, and squared error for the single output of a regression."""

import numpy as np
from keras import ops
from scipy.special import log_softmax

from phoenix.arrays import Array
from phoenix.providers import get_provider, own_losses
from phoenix.training.backend import Tensor


def training_loss(
    logits: Tensor, targets: Tensor, weights: Tensor, smoothing: Tensor, provider: str | None
) -> Tensor:
    """The mean over the rows, of the sum over a row's steps if it has any."""
    outputs = logits.shape[-1]
    if provider:
        flat = get_provider(provider).loss(ops.reshape(targets, (-1,)), ops.reshape(logits, (-1, outputs)))
        losses = ops.reshape(flat, ops.shape(weights))
    elif outputs == 1:
        losses = ops.square(ops.squeeze(logits, -1) - targets)
    else:
        wanted = ops.cast(
            ops.equal(ops.expand_dims(targets, -1), np.arange(outputs, dtype=np.int32)), "float32"
        )
        if smoothing is not None:
            wanted = wanted * (1 - smoothing) + smoothing / outputs
        losses = -ops.sum(wanted * ops.log_softmax(logits), axis=-1)
    return ops.sum(weights * losses) / weights.shape[0]


def validation_loss(logits: Array, targets: Array, weights: Array, provider: str | None = None) -> float:
    with np.errstate(all="ignore"):  # the caller deals with divergence
        if provider:
            losses = own_losses(provider, targets, logits)
        elif logits.shape[-1] == 1:
            losses = np.square(logits[:, 0] - targets)
        else:
            losses = -log_softmax(logits, axis=-1)[np.arange(len(targets)), targets]
        return float(np.sum(losses * weights, dtype=np.float64) / np.sum(weights, dtype=np.float64))
