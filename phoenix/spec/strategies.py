"""Reads and checks the options of the strategies."""

from phoenix.core.errors import suggest
from phoenix.space.cells import CellLayout
from phoenix.spec.bounds import FRACTION, NOT_NEGATIVE, POSITIVE, Bound, between
from phoenix.spec.document import Document
from phoenix.spec.problem import family
from phoenix.spec.settings import Settings
from phoenix.spec.support import SEARCH_TYPES, SHARED_OPTIONS, WITH_OWN_OPTIONS
from phoenix.strategies.registry import StrategyOptions

# The published default is a convolution, which suits only images.
_REDUCTIONS = {"table": "FULLY_CONNECTED_PYRAMID", "sequence": "IDENTITY"}

_LOCAL = ("Nelder-Mead", "Powell", "CG", "BFGS", "L-BFGS-B", "COBYLA", "SLSQP")
_MUTATIONS = ("best1", "rand1", "randtobest1", "best2", "rand2")
_CHOICES = {
    "auto.prior": ("none", "table"),
    "basinhopping.method": (*_LOCAL, "TNC"),
    "minimize.method": (*_LOCAL, "TNC"),
    "dual_annealing.method": (*_LOCAL, "trust-constr"),
    "diff_evo.method": tuple(mutation + crossover for mutation in _MUTATIONS for crossover in ("bin", "exp")),
    "genetic_algorithm.method": ("single_point", "two_point", "uniform", "disruptive_uniform"),
    "neighbor": ("Hamming", "adjacent"),
}
# The keys are paths or names. Any other number must be 0 or more.
_BOUNDS: dict[str, Bound] = {
    "diff_evo.popsize": between(6, 10_000),
    "crossover_probability": between(0, 1),
    "popsize": between(2, 10_000),
    "simulated_annealing.alpha": ("between 0 and 1", lambda value: 0 < value < 1),
    **dict.fromkeys(("fraction", "random_walk"), FRACTION),
    **dict.fromkeys(("maxiter", "mutation_chance", "population_size", "tournament_size", "trials"), POSITIVE),
    **dict.fromkeys(("simulated_annealing.T", "T_min", "step_size"), POSITIVE),
}


def cell_layout(settings: Settings) -> CellLayout:
    """Returns how constrained descent arranges blocks into cells."""
    reduction = settings.reduction_block_type
    if not settings.has("reduction_block_type"):
        reduction = _REDUCTIONS.get(family(settings) or "table", reduction)
    return CellLayout(settings.num_blocks_in_cell, reduction, settings.replicate_cell)


def strategy_options(settings: Settings, name: str, *, weighs_cost: bool = False) -> StrategyOptions:
    """Returns the options of the strategy of this name. Under a time limit it always weighs costs."""
    values = {field: getattr(settings, field) for field in SHARED_OPTIONS}
    values |= getattr(settings, name).as_dict() if name in WITH_OWN_OPTIONS else {}
    values["pareto"] = settings.pareto
    values["cells"] = cell_layout(settings)
    values["align_head"] = settings.linear_model.network_alignment != "NET_ALIGN_BASE"
    values["weighs_cost"] = weighs_cost or bool(settings.budget.time_limit)
    if name == "random_sample" and settings.budget.max_trials and not settings.random_sample.has("fraction"):
        values["fraction"] = 1.0  # As in Kernel Tuner, a number of trials goes before the default fraction.
    return StrategyOptions(name, values)


def check_strategy_options(document: Document) -> None:
    """Reports each strategy's options that are out of range or unknown."""
    for strategy in WITH_OWN_OPTIONS:
        if strategy in SEARCH_TYPES:  # Their options are checked with the other published fields.
            continue
        for name, value in getattr(document.settings, strategy).given.items():
            path = f"{strategy}.{name}"
            if (choices := _CHOICES.get(path) or _CHOICES.get(name)) and value not in choices:
                document.add_error(path, f'Unknown {path} "{value}".{suggest(value, choices)}')
            elif type(value) in (int, float):
                wording, allows = _BOUNDS.get(path) or _BOUNDS.get(name) or NOT_NEGATIVE
                if not allows(value):
                    document.add_error(path, f"{path} must be {wording}, not {value:.7g}.")
    if (annealing := document.settings.simulated_annealing).T_min > annealing.T > 0:
        document.add_error("simulated_annealing", "simulated_annealing.T_min is above its T.")
