"""The task's metrics, and a provider's own."""

import math

import numpy as np

from phoenix import providers
from phoenix.arrays import Array
from phoenix.data.stored import Fitted
from phoenix.errors import UserError, describe
from phoenix.metrics import Scores


def score(fitted: Fitted, truth: Array, weights: Array, logits: Array) -> Scores:
    label, name = fitted.label, getattr(fitted, "provider", None)
    scores = label.score(truth, logits, weights)
    if not (name and providers.is_registered(name)):
        return scores
    provider, own = providers.get_provider(name), {}
    try:
        if hasattr(provider, "loss"):
            losses = providers.own_losses(name, label.targets(truth), logits)
            own[providers.OWN_LOSS] = float(np.average(losses, weights=weights))
        if hasattr(provider, "metrics"):
            prediction, *probabilities = label.predictions(logits).values()
            given = provider.metrics(truth, np.column_stack(probabilities) if probabilities else prediction)
            own |= {str(metric): float(value) for metric, value in given.items()}
    except UserError:
        raise
    except Exception as error:  # a user's code may raise anything
        raise UserError(
            f"The loss or the metrics of provider {name} failed with {describe(error)}"
        ) from error
    return {metric: value if math.isfinite(value) else None for metric, value in own.items()} | scores
