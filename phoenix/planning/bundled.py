"""Completes a user's spec with what the data shows, and with a bundled search space if it has none."""

import logging
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from phoenix.planning.detection import add_detected
from phoenix.planning.regularization import REGULARIZERS
from phoenix.planning.request import Request
from phoenix.spec.costs import error_costs
from phoenix.spec.document import Document
from phoenix.spec.files import read_spec
from phoenix.spec.image_options import drop_unusable_options, why_not_screened
from phoenix.spec.limits import is_for_a_device
from phoenix.spec.problem import joins_inputs
from phoenix.spec.receptive_fields import must_be_causal
from phoenix.spec.settings import Settings
from phoenix.spec.support import with_strategy
from phoenix.spec.towers import LIST_FIELDS
from phoenix.spec.validation import validate

if TYPE_CHECKING:
    from phoenix.features.loading import LoadedData

logger = logging.getLogger(__name__)

_BUNDLED = {
    "DNN": "table.pbtxt",
    "CNN": "image.pbtxt",
    "RNN_LAST_ACTIVATIONS": "sequence.pbtxt",
    "RNN_ALL_ACTIVATIONS": "tagging.pbtxt",
}
_WIDE, _FEWEST_WIDE_COLUMNS, _MOST_ROWS_A_WIDE_COLUMN = "wide_table.pbtxt", 100, 4
_SMALL_BY_KIND = {"SPEECH": "small_sound.pbtxt", "SERIES": "small_series.pbtxt"}

_FIELDS_OF_A_SEARCH = ("blocks_to_use", "user_suggestions", "replay", "problem_type", "search_type")
# The bundled user_suggestions could stray outside a space that any of these has changed.
_FIELDS_OF_A_SPACE = (
    *("blocks_to_use", "minimum_depth", "maximum_depth", "num_blocks_in_cell", "replicate_cell"),
    *("block_parameters", "max_skip_length"),
    *("apply_dropouts_between_blocks", "learning_spec"),
    *("training.optimizers", "training.min_learning_rate", "training.max_learning_rate"),
    *(f"training.{field}" for field in LIST_FIELDS.values()),
)
_UNSCREENED_SUGGESTIONS = 2
_BLOCKS_AS_NARROW_AS_A_TABLE = "FULLY_CONNECTED_RESIDUAL_CONCAT", "FULLY_CONNECTED_RESIDUAL_PROJECT"


@dataclass(frozen=True)
class ValidSpec:
    """Holds settings that have passed validation. They may still leave choices open, such as the steps."""

    settings: Settings
    own: Settings  # only what the user wrote, which a resumed run is compared by
    bundled: str | None  # the name of the bundled spec that was used
    warnings: tuple[str, ...]

    @property
    def may_be_wide(self) -> bool:
        """Whether the data's rows and columns may still call for another bundled spec."""
        return self.bundled == _BUNDLED["DNN"]

    def log(self) -> None:
        """Tells the user which bundled spec is used, and which of their fields have no effect."""
        if self.bundled:
            # `phoenix init` takes no limit, so it would print another spec than a device's.
            hint = "" if is_for_a_device(self.settings) else "; `phoenix init --data` prints it"
            logger.info("Spec: the bundled %s%s", self.bundled, hint)
        for warning in self.warnings:
            logger.warning(warning)


def complete_spec(spec: Document, flags: Document, *, is_wide: bool = False) -> ValidSpec:
    """Lays the flags over the spec, and both over the bundled one. Raises one error for all mistakes."""
    document = spec.overridden_by(flags)
    if flags.has("search_type") and not flags.has("strategy"):
        document.settings = document.settings.without("strategy")
    if strategy := document.settings.strategy:
        document.places["search_type"] = document.place("strategy")
        document.settings = with_strategy(document.settings, strategy)
    own, bundled = document.settings, None
    if error_costs(own) and not own.has("objective"):
        document.settings = own.replace(objective="cost")
    add_detected(document)
    if not any(map(spec.has, _FIELDS_OF_A_SEARCH)) and not (own.has("replay") or own.has("cells")):
        settings = document.settings
        bundled = _WIDE if is_wide else _bundled_for(settings)
        base = read_spec(bundled_file(bundled))
        base.settings = _adapted(base.settings, settings)
        document = base.overridden_by(document)
    validate(document)
    drop_unusable_options(document)
    document.raise_errors()
    # The user did not write the bundled spec, and is not told of its unread fields.
    warnings = (one for one in document.warnings if not (bundled and one.startswith(document.source)))
    return ValidSpec(document.settings, own, bundled, tuple(warnings))


def suited_to_the_rows(spec: ValidSpec, request: Request, data: "LoadedData") -> ValidSpec:
    """Replaces the bundled spec for tables, if the data turns out to have few rows for its columns."""
    # One-hot features do not count. On tables that only they make wide, the usual spec has a lower loss.
    pipeline, rows = data.pipeline, data.training_rows
    columns = len(pipeline.columns) or pipeline.schema.main_input.shape[0]  # Arrays have no named columns.
    is_wide = columns >= max(_FEWEST_WIDE_COLUMNS, rows / _MOST_ROWS_A_WIDE_COLUMN)
    if not (is_wide and spec.may_be_wide):
        return spec
    logger.info(f"Spec: the bundled {_WIDE} instead, for {columns:,} columns and only {rows:,} rows")
    return complete_spec(request.spec, request.flags, is_wide=True)


def _bundled_for(settings: Settings) -> str:
    """Returns the name of the bundled spec that suits the data and the limits."""
    problem = settings.problem_type or "DNN"
    if joins_inputs(settings):
        return "mixed.pbtxt"
    if is_for_a_device(settings) and problem == "DNN":
        return "small_table.pbtxt"
    if is_for_a_device(settings) and problem == "CNN":
        return _SMALL_BY_KIND.get(settings.data.kind, "small_image.pbtxt")
    return "forecasting.pbtxt" if must_be_causal(settings) else _BUNDLED[problem]


def bundled_file(name: str) -> Path:
    """Returns a bundled spec's file, which is in the package in a wheel, and beside it in a checkout."""
    package = Path(__file__).resolve().parent.parent
    return next(path for root in (package, package.parent) if (path := root / "configs" / name).exists())


def _adapted(bundled: Settings, own: Settings) -> Settings:
    """Returns the bundled settings without what would contradict the user's own."""
    if any(map(own.has, _FIELDS_OF_A_SPACE)) or own.search_type == "CONSTRAINED_ADAPTIVE_COORDINATE_DESCENT":
        bundled = bundled.without("user_suggestions")
    is_turned_off = own.has("training.screening_fraction") and not own.training.screening_fraction
    is_unscreened = bundled.training.screening_fraction and (is_turned_off or why_not_screened(own))
    if is_unscreened and bundled.user_suggestions:
        # The others are worth a brief trial each, but a given tower would now train to the end.
        bundled = bundled.replace(user_suggestions=bundled.user_suggestions[:_UNSCREENED_SUGGESTIONS])
    if any(map(own.has, REGULARIZERS)):  # The user's values are used as they are.
        bundled = bundled.without("training.regularization_epochs")
    if own.has("resources.keep_best") or own.has("closing_ensemble.pool_size"):
        bundled = bundled.without("closing_ensemble")
    if own.constraints.given and (embeddings := bundled.training.number_embeddings):
        # The smallest tower is judged at the first values, and must be able to be very small.
        none_first = tuple(sorted(embeddings, key="none".__ne__))
        bundled = bundled.updated({"training.number_embeddings": none_first})
        bundled = bundled.replace(blocks_to_use=bundled.blocks_to_use + _BLOCKS_AS_NARROW_AS_A_TABLE)
    if own.blocks_to_use:
        bundled = bundled.without("block_parameters")
    if own.data.kind != "IMAGES":  # Arrays are used as they are.
        bundled = bundled.without("training.resolution_multipliers")
    low, high = bundled.training.min_learning_rate, bundled.training.max_learning_rate
    contradicts = 0 < own.training.max_learning_rate < low or 0 < high < own.training.min_learning_rate
    if contradicts or (own.training.optimizers and bundled.training.optimizers):
        bundled = bundled.without("training.min_learning_rate", "training.max_learning_rate")
    if own.has("maximum_depth"):
        bundled = bundled.replace(minimum_depth=min(bundled.minimum_depth, max(own.maximum_depth, 1)))
    if own.has("minimum_depth"):
        bundled = bundled.replace(maximum_depth=max(bundled.maximum_depth, own.minimum_depth))
    return bundled
