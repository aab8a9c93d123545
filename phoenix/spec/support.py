"""No field is silently ignored: it works, is refused, or is accepted with a note."""

from typing import Any

from phoenix.spec.document import Document
from phoenix.spec.generated.phoenix_spec_pb2 import PhoenixSpec
from phoenix.spec.generated.transfer_learning_spec_pb2 import TransferLearningSpec

STRATEGIES = {
    "coordinate_descent": PhoenixSpec.ADAPTIVE_COORDINATE_DESCENT,
    "constrained_descent": PhoenixSpec.CONSTRAINED_ADAPTIVE_COORDINATE_DESCENT,
    "random": PhoenixSpec.NONADAPTIVE_RANDOM_SEARCH,
    "harmonica": PhoenixSpec.HARMONICA_SEARCH,
    "linear_model": PhoenixSpec.LINEAR_MODEL,
    "genetic": PhoenixSpec.ADAPTIVE_COORDINATE_DESCENT_GENETIC,
}
DEFAULT_STRATEGY = "coordinate_descent"

UNSUPPORTED_FIELDS = (
    "distillation_spec",
    "enable_fast_termination",
    "ensemble_spec",
    "is_input_shared",
    "merge_losses_of_multitask",
    "multi_task_spec",
    "pass_label_dict_as_is",
    "primary_task_name",
    "transfer_learning_spec",
    "use_synchronous_optimizer",
)

_DESCENTS = ("coordinate_descent", "constrained_descent", "genetic")
_STRATEGIES_READING = {
    "beam_size": _DESCENTS,
    "use_parameter_scaled_training": _DESCENTS,
    "maximum_depth": (*_DESCENTS, "linear_model"),
    "increase_complexity_probability": (*_DESCENTS, "linear_model"),
    "increase_complexity_minimum_trials": (*_DESCENTS, "linear_model"),
    **dict.fromkeys(
        ("mutate_probability", "crossover_probability", "random_architecture_probability"), ("genetic",)
    ),
    **dict.fromkeys(
        ("num_blocks_in_cell", "reduction_block_type", "replicate_cell"), ("constrained_descent",)
    ),
    "linear_model": ("linear_model",),
    "harmonica": ("harmonica",),
}
_SWITCHES = {
    "learning_spec.apply_exponential_decay": ("decay_times", "learning_rate_decay_rate"),
    "learning_spec.apply_gradient_clipping": ("gradient_norm_when_clipping",),
    "learning_spec.apply_l2_regularization": ("l2_regularization",),
    "apply_dropouts_between_blocks": ("dropout",),
}


def strategy_name(spec: PhoenixSpec) -> str:
    return next((name for name, value in STRATEGIES.items() if value == spec.search_type), DEFAULT_STRATEGY)


def scales_training(spec: PhoenixSpec) -> bool:
    return spec.use_parameter_scaled_training and strategy_name(spec) in _DESCENTS


def check_support(document: Document) -> None:
    spec = document.spec
    for field, value in spec.ListFields():
        if field.name not in UNSUPPORTED_FIELDS:
            continue
        path = f"{field.name}[0]" if field.is_repeated else field.name
        if _asks_for_nothing(field, value):
            document.note(path, f"{field.name} is at its default, and has no effect.")
        else:
            document.complain(path, f"{field.name} is not supported in this release. Remove it.")
    if len(spec.replay.towers) > 1:
        document.complain("replay.towers[1]", "A replay of several towers is not supported in this release.")
    _note_unread_fields(document)


def _asks_for_nothing(field: Any, value: Any) -> bool:
    if field.message_type is None:
        return value == field.default_value
    no_transfer = TransferLearningSpec(transfer_learning_type=TransferLearningSpec.NO_TRANSFER_LEARNING)
    return not field.is_repeated and (value == no_transfer or not value.ListFields())


def _note_unread_fields(document: Document) -> None:
    if document.spec.HasField("replay"):
        searching = "blocks_to_use", "user_suggestions", "search_type", "budget.max_trials", "beam_size"
        if any(map(document.has, searching)):
            document.note("replay", "With replay there is no search, so the search's fields have no effect.")
        return
    strategy = strategy_name(document.spec)
    for name, readers in _STRATEGIES_READING.items():
        if document.has(name) and strategy not in readers:
            document.note(name, f"{name} has no effect on the {strategy} strategy.")
    for switch, ranges in _SWITCHES.items():
        for path in (f"learning_spec.{end}_{name}" for name in ranges for end in ("min", "max")):
            if document.has(path) and not document.get(switch):
                document.note(path, f"{path} has no effect without {switch}.")
