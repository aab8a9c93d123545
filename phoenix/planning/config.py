"""Turns resolved settings into the search space, the strategy and the training of a study."""

import dataclasses
from dataclasses import dataclass
from typing import Any, cast

from phoenix.blocks.feasibility import why_infeasible
from phoenix.blocks.flatten import DEFAULT_FLATTEN
from phoenix.blocks.registry import ImageShape, all_blocks, get_block
from phoenix.core.architecture import Architecture
from phoenix.core.candidate import Candidate
from phoenix.core.errors import UserError
from phoenix.core.graph_text import graph_text
from phoenix.core.metrics import Metric
from phoenix.core.schema import Schema
from phoenix.ensembling.options import ClosingOptions, ScheduleOptions, TransferOptions
from phoenix.planning import grids
from phoenix.planning.automatic import as_float32
from phoenix.planning.budget import Budget, budget
from phoenix.planning.cell_space import cell_space
from phoenix.planning.constraints import Space, limits_of, smallest_candidate, within_limits
from phoenix.planning.joined_space import joined_space
from phoenix.planning.suggestions import replay_seeds, replayed, suggested
from phoenix.space.cell_space import CellSpace
from phoenix.space.limits import Limits, Measure, ModelSize
from phoenix.space.parameterized import ParameterizedTowerSpace
from phoenix.space.repair import Repair
from phoenix.space.towers import TowerSpace
from phoenix.spec.block_parameters import searched_parameters
from phoenix.spec.costs import has_calibrated_loss
from phoenix.spec.encodings import searched_encodings
from phoenix.spec.limits import is_for_a_device
from phoenix.spec.problem import objective
from phoenix.spec.receptive_fields import global_pooling
from phoenix.spec.schedule import distillation_options, ensemble_options
from phoenix.spec.settings import Settings
from phoenix.spec.strategies import cell_layout, strategy_options
from phoenix.spec.support import scales_training, strategy_name
from phoenix.spec.towers import given_towers, named_blocks
from phoenix.strategies.registry import StrategyOptions, create_strategy
from phoenix.system.memory import WorkerMemory, host_memory
from phoenix.training.jobs import Plan

_REMEDY_FOR_TOWERS = "Raise the limit, lower minimum_depth, or add smaller blocks to blocks_to_use."
_REMEDY_FOR_CELLS = "Raise the limit, lower cells.stages, or add a smaller number to cells.widths."
_TRANSFERS: dict[str, Any] = {
    "SNAPSHOT_TRANSFER_LEARNING": "snapshot",
    "UNIFORM_AVERAGE_TRANSFER_LEARNING": "uniform",
    "LOSS_WEIGHTED_AVERAGE_TRANSFER_LEARNING": "loss_weighted",
}


@dataclass(frozen=True)
class StudyConfig:
    """Holds what a study needs to propose, train and rank its trials."""

    space: Space
    strategy: StrategyOptions | None  # is None if the given towers are all there is to train
    schedule: ScheduleOptions
    closing: ClosingOptions
    limits: Limits | None
    measure: Measure | None  # is None unless the search needs its candidates' sizes
    given: tuple[Candidate, ...]  # the user_suggestions, or the trials of a replay, with all hyperparameters
    rejections: tuple[str, ...]  # says why any other given towers cannot be trained
    is_replay: bool
    training: Plan
    objective: Metric
    budget: Budget
    seed: int
    trial_seeds: dict[int, int]  # by id, where a replay gives them

    @property
    def replayed_towers(self) -> int | None:
        """Returns how many of a replay's trials train, or None for a search."""
        return sum(one.has_own_tower or bool(one.hparams) for one in self.given) if self.is_replay else None

    def first_proposals(self, count: int) -> list[Candidate]:
        """Returns the candidates that the strategy would propose first."""
        if not self.strategy:
            return []
        maximize = self.objective.maximize
        strategy = create_strategy(self.strategy, self.space, maximize=maximize, seed=self.seed)
        return list(strategy.ask(count)) if count else []

    def require_a_candidate(self) -> None:
        """Raises a UserError, with the reasons, if there is no tower that may be trained."""
        space, reasons = self.space, list(self.rejections)
        if self.strategy:
            # The strategy is always created, so that a mistake in it shows before any run exists.
            if self.first_proposals(1 if self.measure else 0) or not self.measure:
                return
            if not (isinstance(space, TowerSpace) and Architecture(space.smallest).is_chain):
                blocks = graph_text(space.repaired(space.smallest))
            else:
                blocks = ", ".join(space.pooling(space.smallest) if space.pooling else space.smallest)
            smallest = smallest_candidate(space, self.limits or Limits(self.measure, ModelSize()))
            why = space.why_rejected(smallest) or "the strategy does not build it"
            reasons.append(f"No tower is within the constraints. The smallest is {blocks}, and {why}.")
            reasons.append(_REMEDY_FOR_CELLS if isinstance(space, CellSpace) else _REMEDY_FOR_TOWERS)
        if not self.given:
            raise UserError(*reasons)


def study_config(
    settings: Settings,
    schema: Schema,
    objective_unit: float = 1.0,
    measure: Measure | None = None,
    memory: WorkerMemory | None = None,
) -> StudyConfig:
    """Builds the config from resolved settings. Without `measure`, their constraints are not applied."""
    is_replay, has_stem = settings.has("replay"), schema.has_word_embeddings
    image = cast(ImageShape, schema.main_input.shape) if schema.main_input.family == "image" else None
    limits, limit = limits_of(settings, schema, measure), budget(settings)
    most_bytes = (memory or host_memory()).for_towers
    whole: Space = (
        joined_space(settings, schema, most_bytes)
        if schema.joins_inputs
        else search_space(settings, image, memory)
    )
    has_cells = settings.has("cells") and not is_replay
    whole = cell_space(settings.cells, whole) if has_cells and isinstance(whole, TowerSpace) else whole
    space = within_limits(whole, settings, limits, measure)
    towers, reasons = replayed(settings, space, limits, has_stem) if is_replay else suggested(settings, space)
    strategy = strategy_options(settings, strategy_name(settings), weighs_cost=limit.seconds is not None)
    closing = settings.closing_ensemble
    ends_in_one = is_replay or is_for_a_device(settings) or bool(searched_encodings(settings))
    always_pooled = len(towers) * closing.keep_suggestions
    return StudyConfig(
        space=space,
        strategy=strategy if has_cells or (settings.blocks_to_use and not is_replay) else None,
        schedule=_schedule(settings, has_stem, objective_unit),
        limits=limits,
        measure=measure,
        closing=ClosingOptions(1 if ends_in_one else closing.max_members, closing.pool_size, always_pooled),
        given=tuple(towers),
        rejections=tuple(f"Given tower {n} is rejected: {why}." for n, why in enumerate(reasons, 1) if why),
        is_replay=is_replay,
        training=_training(settings),
        objective=objective(settings),
        budget=limit,
        seed=settings.seed,
        trial_seeds=replay_seeds(settings),
    )


def search_space(
    settings: Settings, image: ImageShape | None, memory: WorkerMemory | None = None
) -> TowerSpace:
    """Returns the space of towers. `image` is the shape of the inputs, if they are images."""
    space = TowerSpace(
        blocks=tuple(dict.fromkeys(settings.blocks_to_use)),
        minimum_depth=settings.minimum_depth,
        maximum_depth=settings.maximum_depth,
        parameters=grids.parameters(settings),
        complexity_thresholds=tuple(settings.increase_complexity_minimum_trials),
        pooling=global_pooling(settings),
    )
    searched = searched_parameters(settings)
    has_graphs = any(one.graph for one in given_towers(settings).values())
    if searched or settings.max_skip_length or has_graphs:
        space = ParameterizedTowerSpace(
            **vars(space), block_parameters=searched, max_skip_length=settings.max_skip_length
        )
    if image is None:
        if isinstance(space, ParameterizedTowerSpace):
            return space
        weights = tuple(get_block(name).weights for name in space.blocks)
        return dataclasses.replace(space, block_weights=weights if all(weights) else ())

    def of_kind(kind: str) -> frozenset[str]:
        return frozenset(name for name, block in all_blocks().items() if block.kind == kind)

    batch_size, most_bytes = settings.training.batch_size, (memory or host_memory()).for_towers
    cells = cell_layout(settings) if strategy_name(settings) == "constrained_descent" else None
    fewest = cells.depth(cells.blocks_in_cell if cells.replicate else 1) if cells else settings.minimum_depth
    return dataclasses.replace(
        space,
        maximum_depth=max(settings.maximum_depth - 1, settings.minimum_depth, fewest),  # One is the flatten.
        repair=Repair(of_kind("dense"), of_kind("flatten"), DEFAULT_FLATTEN),
        why_rejected=lambda tower: why_infeasible(tower.architecture, image, batch_size, most_bytes),
    )


def _training(settings: Settings) -> Plan:
    """Returns the options of the training loop."""
    training = settings.training
    warmup_steps = round(as_float32(training.warmup_fraction) * training.train_steps)
    steps_per_block = max(training.train_steps // max(settings.maximum_depth, 1), 1)
    return Plan(
        steps=training.train_steps,
        batch_size=training.batch_size,
        validate_every=training.validate_every,
        patience=training.patience,
        tolerance=training.stopping_tolerance,
        calibrated_loss=has_calibrated_loss(settings),
        warmup_steps=settings.learning_spec.lr_warmup_steps or warmup_steps,
        cosine=training.schedule != "CONSTANT",
        trials_per_stack=training.trials_per_stack,
        mixed_precision=training.precision == "MIXED" if training.precision else None,
        compiles_convolutions=training.compile_convolutions,
        is_synchronous=settings.use_synchronous_optimizer,
        dense_kernels=training.dense_kernels,
        measures_latency=True,
        has_only_dense_blocks=all(block.dense_layers for block in named_blocks(settings).values()),
        has_rungs=settings.enable_fast_termination and not settings.has("replay"),
        stop_step=settings.replay.stop_step or None,
        steps_per_block=steps_per_block if scales_training(settings) else 0,
    )


def _schedule(settings: Settings, has_stem: bool, objective_unit: float) -> ScheduleOptions:
    """Returns the options that decide which trials are ensembles or students, and how they start."""
    transfer = settings.transfer_learning_spec
    return ScheduleOptions(
        ensemble_options(settings),
        distillation_options(settings.distillation_spec),
        TransferOptions(
            _TRANSFERS.get(transfer.transfer_learning_type),
            transfer.previous_trials_discount_factor,
            transfer.max_completed_trials,
            transfer.max_donors,
            objective_unit,
        ),
        settings.is_input_shared and has_stem,
    )
