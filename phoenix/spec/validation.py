"""Finds every mistake that can be seen without reading the data."""

import itertools
from collections.abc import Sequence
from pathlib import Path

from phoenix import providers
from phoenix.blocks.registry import EMPTY_BLOCK, all_blocks, why_unknown
from phoenix.core.errors import suggest
from phoenix.core.metrics import OBJECTIVE_NAMES, named_metric
from phoenix.core.pareto import COSTS
from phoenix.core.wiring import named_inputs
from phoenix.spec.block_parameters import check_block_parameters
from phoenix.spec.bounds import FRACTION, NOT_NEGATIVE, POSITIVE, Bound, between
from phoenix.spec.cells import check_cells
from phoenix.spec.costs import check_costs
from phoenix.spec.document import Document
from phoenix.spec.durations import parse_duration
from phoenix.spec.encodings import check_encodings
from phoenix.spec.files import PATH_FIELDS, is_file_path
from phoenix.spec.graphs import read_graph
from phoenix.spec.limits import check_device_limits
from phoenix.spec.problem import joins_inputs
from phoenix.spec.receptive_fields import check_receptive_fields
from phoenix.spec.replay import check_replay, is_placeholder
from phoenix.spec.schedule import check_schedule
from phoenix.spec.settings import TowerSuggestion
from phoenix.spec.strategies import cell_layout, check_strategy_options
from phoenix.spec.suitability import check_heads, check_suitability
from phoenix.spec.support import AT_MINIMUM_DEPTH, check_support, strategy_name
from phoenix.spec.tasks import TASKS, check_tasks, has_built_in_objective, split_objective, task_options
from phoenix.spec.towers import LIST_FIELDS, check_hparams, given_towers, value_problem
from phoenix.system.text import is_encoding, similar_file, unknown_encoding

_SEVERAL: Bound = "2 or more", lambda value: value >= 2
_GPUS: Bound = (
    "0, a fraction from 0.01, or a whole number up to 64",
    lambda value: 0.01 <= value < 1 or value in range(65),
)
_BOUNDS: list[tuple[Bound, str]] = [
    (_GPUS, "resources.gpus_per_worker"),
    (between(1, 1000), "num_blocks_in_cell training.folds"),
    (NOT_NEGATIVE, "pretrained.tuned_blocks resources.feature_cache_mb"),
    (between(0, 1), "increase_complexity_probability mutate_probability crossover_probability"),
    (between(0, 1), "random_architecture_probability auxiliary_head_loss_weight training.warmup_fraction"),
    (between(0.001, 0.5), "training.holdout_fraction"),
    (between(0, 1), "training.screening_fraction"),
    (NOT_NEGATIVE, "training.regularization_epochs"),
    (POSITIVE, "temperature data.max_length resources.memory_mb resources.keep_best"),
    (POSITIVE, "false_positive_cost false_negative_cost"),
    (POSITIVE, "constraints.max_parameters constraints.max_flops"),
    (between(1, 100_000), "shared_width"),
    (between(1, 1000), "closing_ensemble.max_members closing_ensemble.pool_size"),
    (between(1, 1000), "transfer_learning_spec.max_donors"),
    (FRACTION, "transfer_learning_spec.previous_trials_discount_factor"),
    (POSITIVE, "transfer_learning_spec.max_completed_trials distillation_spec.temperature"),
    (POSITIVE, "ensemble_spec.adaptive_search.increase_width_every"),
    (_SEVERAL, "ensemble_spec.intermixed_search.try_ensembling_every"),
    (_SEVERAL, "ensemble_spec.intermixed_search.width ensemble_spec.nonadaptive_search.width"),
    (_SEVERAL, "ensemble_spec.intermixed_search.num_trials_to_consider"),
    (_SEVERAL, "ensemble_spec.nonadaptive_search.num_trials_to_consider"),
    (NOT_NEGATIVE, "ensemble_spec.nonadaptive_search.minimal_pool_size"),
    (NOT_NEGATIVE, "ensemble_spec.adaptive_search.minimal_pool_size distillation_spec.minimal_pool_size"),
    (NOT_NEGATIVE, "distillation_spec.balance_losses_spec.minimum_lambda"),
    (NOT_NEGATIVE, "distillation_spec.balance_losses_spec.maximum_lambda"),
    (between(0, 2**32 - 1), "seed replay.trial_seed"),
    (between(0, 8), "max_skip_length"),
    (between(0, 1), "training.stopping_tolerance"),
    (between(2, 6), "cells.nodes"),
    (between(1, 6), "cells.stages"),
    (between(1, 3), "harmonica.degree"),
    (between(1, 8), "harmonica.sparsity"),
    (between(1, 1024), "resources.workers resources.threads_per_worker training.trials_per_stack"),
    (between(0, 1024), "training.category_embedding_width"),
    (POSITIVE, "beam_size linear_model.ridge_penalty replay.stop_step budget.max_trials"),
    (POSITIVE, "harmonica.samples_per_stage harmonica.stages harmonica.restriction_size"),
    (POSITIVE, "training.train_steps training.batch_size training.validate_every training.first_trial_steps"),
    (NOT_NEGATIVE, "linear_model.trials_before_fit training.patience learning_spec.lr_warmup_steps"),
]
# Each pattern stands for a pair of min_ and max_ fields.
_RANGES: dict[str, Bound] = {
    "learning_spec.{}_decay_times": POSITIVE,
    "learning_spec.{}_learning_rate_decay_rate": FRACTION,
    "learning_spec.{}_gradient_norm_when_clipping": POSITIVE,
    "learning_spec.{}_l2_regularization": NOT_NEGATIVE,
    "learning_spec.{}_dropout": ("0 or more, and below 1", lambda value: 0 <= value < 1),
    "training.{}_learning_rate": POSITIVE,
}


def validate(document: Document) -> None:
    """Adds to the document all the errors and warnings about its settings."""
    check_support(document)
    known = len(document.errors)
    in_bounds = check_numbers(document)
    _check_blocks(document)
    check_block_parameters(document)
    check_device_limits(document)
    check_encodings(document)
    if in_bounds and document.is_complete and not document.settings.has("replay"):
        _check_strategy(document)
    check_strategy_options(document)
    check_schedule(document)
    check_tasks(document)
    if len(document.errors) == known and document.is_complete:
        check_replay(document)
    _check_training(document)
    _check_objective(document)
    check_costs(document)
    _check_pareto(document)
    _check_data(document)


def check_numbers(document: Document) -> bool:
    """Reports numbers that are out of range, and returns whether all are in range."""
    settings, known = document.settings, len(document.errors)
    bounds = [(path, bound) for bound, paths in _BOUNDS for path in paths.split()]
    fewest_blocks = 0 if joins_inputs(settings) else 1  # Joined inputs need no block.
    bounds += [(path, between(fewest_blocks, 1000)) for path in ("minimum_depth", "maximum_depth")]
    bounds += [(pattern.format(end), bound) for pattern, bound in _RANGES.items() for end in ("min", "max")]
    for path, (wording, allows) in bounds:
        if settings.has(path) and not allows(settings.get(path)):
            document.add_error(path, f"{path} must be {wording}, not {settings.get(path):.10g}.")
    pairs = [("minimum_depth", "maximum_depth"), *((p.format("min"), p.format("max")) for p in _RANGES)]
    for low, high in pairs:
        if settings.get(low) > settings.get(high) > 0:
            message = f"{low} ({settings.get(low):g}) is above {high} ({settings.get(high):g})."
            document.errors.append((document.place(low, high), message))
    name = "increase_complexity_minimum_trials"
    for index, (before, count) in enumerate(itertools.pairwise([0, *settings.get(name)])):
        if count < before:
            document.add_error(f"{name}[{index}]", f"{name} must rise from 0 or more, but falls to {count}.")
    if len(settings.get(name)) > max(settings.maximum_depth, 1):
        document.add_error(f"{name}[0]", f"{name} has more entries than maximum_depth has depths.")
    return len(document.errors) == known


def _blocks_by_path(path: str, architecture: Sequence[str]) -> dict[str, str]:
    return {f"{path}.architecture[{i}]": name for i, name in enumerate(architecture) if name != EMPTY_BLOCK}


def _check_blocks(document: Document) -> None:
    """Checks each block that the spec names, and the hyperparameters of the given towers."""
    settings, heads = document.settings, dict[str, str]()
    names = {f"blocks_to_use[{index}]": name for index, name in enumerate(settings.blocks_to_use)}
    for path, tower in given_towers(settings).items():
        field, blocks = path.partition("[")[0], _blocks_by_path(path, tower.architecture)
        if tower.graph:
            blocks = _check_graph(document, tower, path)
        elif not blocks and document.is_complete:
            document.add_error(path, f"Each of {field} needs an architecture of one block or more.")
        names |= {} if field == "replay.towers" and is_placeholder(tower) else blocks
        check_hparams(document, tower, path)
    if settings.has("reduction_block_type") and strategy_name(settings) == "constrained_descent":
        names["reduction_block_type"] = settings.reduction_block_type
    for index, task in enumerate(settings.multi_task_spec):
        heads |= _blocks_by_path(f"multi_task_spec[{index}]", task.architecture)
    for path, name in (names | heads).items():
        if name not in all_blocks():
            document.add_error(path, why_unknown(name))
    check_suitability(document, names)
    check_heads(document, heads)
    check_receptive_fields(document, names | heads)
    if settings.has("replay") and not settings.replay.towers and document.is_complete:
        document.add_error("replay", "replay needs a tower: replay { towers { architecture: ... } }.")


def _check_graph(document: Document, tower: TowerSuggestion, path: str) -> dict[str, str]:
    """Checks a given tower's wiring, and returns its blocks by their paths in the spec."""
    if tower.architecture:
        document.add_error(path, "A tower has either an architecture or a graph, not both.")
    try:
        graph = read_graph(tower.graph)
    except ValueError as error:
        document.add_error(path, str(error))
    else:
        if joins_inputs(document.settings) and not graph.nodes[0].inputs:
            document.add_error(path, f"Node 0 ({graph[0]}) needs inputs, since the model has several.")
        elif document.settings.data.kind and not joins_inputs(document.settings) and named_inputs(graph):
            document.add_error(path, "This graph names inputs, but the model has only one. Leave them out.")
    return {f"{path}.graph[{index}].block": node.block for index, node in enumerate(tower.graph)}


def _check_strategy(document: Document) -> None:
    settings, strategy = document.settings, strategy_name(document.settings)
    chances = "mutate_probability", "crossover_probability", "random_architecture_probability"
    if strategy == "genetic" and not any(map(settings.get, chances)):
        message = "Without mutate_probability or crossover_probability, genetic search is coordinate descent."
        document.add_warning("search_type", message)
    if settings.has("cells"):
        check_cells(document)
        return
    if not settings.blocks_to_use and not settings.user_suggestions:
        document.add_error("blocks_to_use", "blocks_to_use is empty. `phoenix blocks` lists the choices.")
    if strategy in AT_MINIMUM_DEPTH:
        for index, tower in enumerate(settings.user_suggestions):
            if sum("FLATTEN" not in name for name in tower.architecture) != settings.minimum_depth:
                message = f"This tower is trained, but {strategy} search stays at minimum_depth."
                document.add_warning(f"user_suggestions[{index}]", message)
    if strategy == "constrained_descent":
        _check_cells(document)


def _check_cells(document: Document) -> None:
    settings, cells = document.settings, cell_layout(document.settings)
    if settings.maximum_depth <= cells.blocks_in_cell:
        message = "maximum_depth has no room for a whole cell and its reduction block."
        document.add_warning("maximum_depth", message)
    elif not settings.has("reduction_block_type"):
        document.add_warning("search_type", f"reduction_block_type is unset; here it is {cells.reduction}.")
    smallest = cells.depth(cells.blocks_in_cell if cells.replicate else 1)
    if settings.maximum_depth < smallest:
        message = f"maximum_depth must be {smallest} or more, to hold a cell and its reduction block."
        document.add_error("maximum_depth", message)
    for index, name in enumerate(settings.blocks_to_use):
        if any(word in name for word in ("REDUCTION", "DOWNSAMPLE", "POOL")):
            message = f"Constrained descent places the reductions itself. Take {name} out of blocks_to_use."
            document.add_error(f"blocks_to_use[{index}]", message)


def _check_training(document: Document) -> None:
    settings = document.settings
    for name, field in {"optimizer": "optimizers", **LIST_FIELDS}.items():
        for index, value in enumerate(getattr(settings.training, field)):
            if problem := value_problem(name, value):
                document.add_error(f"training.{field}[{index}]", problem)
    check_durations(document)


def check_durations(document: Document) -> None:
    """Reports lengths of time that cannot be read."""
    settings = document.settings
    for path in ("budget.time_limit", "budget.trial_time_limit", "resources.checkpoint_every"):
        if settings.has(path) and not parse_duration(text := settings.get(path)):
            document.add_error(path, f'{path} must be a time such as 90s, 10m or 2h, not "{text}".')


def _check_objective(document: Document) -> None:
    settings, given, report = document.settings, document.settings.objective, document.add_error
    about, name = split_objective(settings)
    is_built_in = has_built_in_objective(settings)
    if is_built_in and settings.has("maximize"):
        report("maximize", f"{given} has a direction of its own. Remove maximize.")
    elif not is_built_in and settings.data.path.startswith(providers.PREFIX):
        if not settings.has("maximize"):
            report("objective", f"Say with maximize: true or false which way {given} improves.")
    elif not is_built_in:
        prefixes = ["", *(f"{task.label_name}/" for task in settings.multi_task_spec)]
        known = (prefix + metric for prefix in prefixes for metric in OBJECTIVE_NAMES)
        report("objective", f'Unknown metric "{given}".{suggest(given, known)}')
    elif metric := named_metric(name):
        task = task_options(settings, about).task if about else TASKS.get(settings.data.task)
        if task not in (None, metric.task):
            report("objective", f"{given} is a metric for {metric.task}, but the task is {task}.")


def _check_pareto(document: Document) -> None:
    costs = document.settings.pareto
    for index, name in enumerate(costs):
        if name not in COSTS:
            document.add_error(f"pareto[{index}]", f'Unknown cost "{name}".{suggest(name, COSTS)}')
        elif name in costs[:index]:
            document.add_error(f"pareto[{index}]", f"pareto names {name} twice.")


def _check_data(document: Document) -> None:
    data = document.settings.data
    for path in PATH_FIELDS:
        file, flag = document.settings.get(path), path.removeprefix("data.").replace("path", "data")
        moved = "" if document.place(path).source.startswith("--") else f" If it has moved, pass --{flag}."
        if document.has(path) and is_file_path(file) and not Path(file or "\0").exists():
            document.add_error(path, f'There is no file "{file}".{similar_file(file) or moved}')
    if data.validation_path and document.settings.training.folds > 1:
        document.add_error("training.folds", "A validation file takes the place of folds. Give only one.")
    if data.validation_path and data.fold_column:
        document.add_error("data.fold_column", "A validation file takes the place of folds. Give only one.")
    if data.has("delimiter") and (len(data.delimiter) != 1 or data.delimiter in '"\r\n'):
        document.add_error("data.delimiter", 'data.delimiter must be one character, such as ";" or "\\t".')
    if data.has("encoding") and not is_encoding(data.encoding):
        document.add_error("data.encoding", unknown_encoding(data.encoding))
    if data.has("decimal_mark") and data.decimal_mark not in (".", ","):
        document.add_error("data.decimal_mark", 'data.decimal_mark must be "." or ",".')
