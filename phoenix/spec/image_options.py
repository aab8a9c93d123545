"""Says which searches can screen their candidates, and which can average in mirrored images."""

from phoenix.spec.document import Document
from phoenix.spec.limits import is_for_a_device
from phoenix.spec.problem import joins_inputs
from phoenix.spec.settings import Settings


def why_not_screened(settings: Settings) -> str | None:
    """Returns the end of a sentence that says why `screening_fraction` has no effect, or None if it has."""
    if settings.has("replay"):
        return "in a replay"
    if settings.budget.max_trials and not settings.budget.time_limit:
        return "without a time limit"
    if settings.training.train_steps or settings.use_parameter_scaled_training:
        return "where the spec sets the number of steps"
    if settings.learning_spec.apply_exponential_decay:
        return "with apply_exponential_decay, whose periods suit one length of trial"
    if settings.ensemble_spec.ensemble_search_type or settings.has("distillation_spec"):
        return "where trials are built from other trials"
    return _why_not_a_plain_image_search(settings)


def why_flips_are_not_averaged(settings: Settings) -> str | None:
    """Does the same for `average_flips`."""
    if settings.constraints.given:
        return "with constraints, since it doubles a prediction's cost"
    if settings.ensemble_spec.ensemble_search_type and not settings.ensemble_spec.freeze_previous:
        return "where the towers of an ensemble train together"
    return _why_not_a_plain_image_search(settings)


def _why_not_a_plain_image_search(settings: Settings) -> str | None:
    if joins_inputs(settings) or settings.problem_type not in ("", "CNN"):
        return "unless the only input is an image"
    return "in a search for a device or for a front" if is_for_a_device(settings) or settings.pareto else None


def drop_unusable_options(document: Document) -> None:
    """Removes each of the two fields that this search cannot use, with a warning."""
    for path, why in (
        ("training.screening_fraction", why_not_screened(document.settings)),
        ("training.average_flips", why_flips_are_not_averaged(document.settings)),
    ):
        if why and document.has(path):
            document.has_no_effect(why, path)
            document.settings = document.settings.without(path)
