"""No field is silently ignored: it works, is refused, or is accepted with a note."""

from phoenix.spec.document import Document
from phoenix.spec.generated.phoenix_spec_pb2 import PhoenixSpec

STRATEGIES = {
    "coordinate_descent": PhoenixSpec.ADAPTIVE_COORDINATE_DESCENT,
    "constrained_descent": PhoenixSpec.CONSTRAINED_ADAPTIVE_COORDINATE_DESCENT,
    "random": PhoenixSpec.NONADAPTIVE_RANDOM_SEARCH,
    "harmonica": PhoenixSpec.HARMONICA_SEARCH,
    "linear_model": PhoenixSpec.LINEAR_MODEL,
    "genetic": PhoenixSpec.ADAPTIVE_COORDINATE_DESCENT_GENETIC,
}
DEFAULT_STRATEGY = "coordinate_descent"

UNSUPPORTED_FIELDS = ("enable_fast_termination", "use_synchronous_optimizer")

DESCENTS = ("coordinate_descent", "constrained_descent", "genetic")
_STRATEGIES_READING = {
    "beam_size": DESCENTS,
    "use_parameter_scaled_training": DESCENTS,
    "maximum_depth": (*DESCENTS, "linear_model"),
    "increase_complexity_probability": (*DESCENTS, "linear_model"),
    "increase_complexity_minimum_trials": (*DESCENTS, "linear_model"),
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
    return spec.use_parameter_scaled_training and strategy_name(spec) in DESCENTS


def check_support(document: Document) -> None:
    for name in filter(document.has, UNSUPPORTED_FIELDS):
        if document.get(name):
            document.complain(name, f"{name} is not supported in this release. Remove it.")
        else:
            document.note(name, f"{name} is at its default, and has no effect.")
    _note_unread_fields(document)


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
