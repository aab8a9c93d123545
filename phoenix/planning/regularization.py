"""Fits the strength of the regularisers to the length of a search's trials."""

from phoenix.planning.screening import is_brief
from phoenix.spec.settings import Settings

REGULARIZERS = tuple(
    f"training.{field}" for field in ("weight_decays", "label_smoothings", "shifts", "cutouts", "mixups")
)


def strength_for(settings: Settings, epochs: float) -> float:
    """Returns the share of the listed regularisation that suits so many epochs. Few cannot overfit."""
    return min(epochs / (settings.training.regularization_epochs or epochs), 1)


def with_fitted_regularizers(settings: Settings, own: Settings, epochs: float) -> Settings:
    """Weakens the listed values for the `epochs` of the longest trials.

    Brief trials would always prefer the weakest, so of a bundled spec's values they get only the first.
    """
    strength, fitted = strength_for(settings, epochs), {}
    for path in filter(settings.get, REGULARIZERS):
        listed = settings.get(path)[: 1 if is_brief(settings.training) and not own.get(path) else None]
        fitted[path] = tuple(float(f"{strength * value:.2g}") for value in listed) if strength < 1 else listed
    return settings.updated(fitted)
