"""What a valid spec says of the search and the training, as typed settings."""

import dataclasses
import functools
from dataclasses import dataclass
from typing import cast

from phoenix.blocks.feasibility import why_infeasible
from phoenix.blocks.flatten import DEFAULT_FLATTEN
from phoenix.blocks.registry import Size, all_blocks
from phoenix.metrics import Metric
from phoenix.search.options import (
    ClosingOptions,
    DescentOptions,
    GeneticOptions,
    HarmonicaOptions,
    LinearModelOptions,
    ScheduleOptions,
    StrategyOptions,
)
from phoenix.search.suggestions import complete_entry, complete_suggestions
from phoenix.signature import Signature
from phoenix.space.candidate import Candidate
from phoenix.space.cells import CellLayout
from phoenix.space.repair import Repair
from phoenix.space.space import SearchSpace
from phoenix.spec import grids
from phoenix.spec.durations import parse_duration
from phoenix.spec.entries import replay_entries, replay_seeds
from phoenix.spec.generated.phoenix_spec_pb2 import LinearModelSpec, PhoenixSpec, TrainingSpec
from phoenix.spec.problem import family, objective
from phoenix.spec.resources import worker_bytes
from phoenix.spec.schedule import schedule_options
from phoenix.spec.support import scales_training, strategy_name
from phoenix.spec.towers import read_tower
from phoenix.training.jobs import Plan

_DEFAULT_MAX_TRIALS, _DEFAULT_SECONDS = 200, 600
# The published default is a convolution, which suits only images.
_REDUCTIONS = {"table": "FULLY_CONNECTED_PYRAMID", "sequence": "IDENTITY"}


@dataclass(frozen=True)
class Budget:
    max_trials: int | None
    seconds: float | None
    trial_seconds: float | None


@dataclass(frozen=True)
class Settings:
    space: SearchSpace
    strategy: StrategyOptions | None  # None: the suggestions are all there is to train
    schedule: ScheduleOptions
    closing: ClosingOptions
    suggestions: tuple[Candidate, ...]  # or a replay's entries; with all their hyperparameters
    rejections: tuple[str, ...]  # of suggestions that cannot be trained
    is_replay: bool
    plan: Plan
    objective: Metric
    budget: Budget
    seed: int
    trial_seeds: dict[int, int]  # by id, where a replay gives them


def settings(spec: PhoenixSpec, signature: Signature, objective_unit: float = 1.0) -> Settings:
    """`spec` has its automatic choices made."""
    is_replay, training, has_stem = spec.HasField("replay"), spec.training, bool(signature.vocabularies)
    space = search_space(spec, cast(Size, signature.shape) if signature.family == "image" else None)
    schedule = schedule_options(spec, has_stem=has_stem, objective_unit=objective_unit)
    towers = (
        replay_entries(spec, has_stem=has_stem) if is_replay else list(map(read_tower, spec.user_suggestions))
    )
    reasons = [space.why_rejected(space.candidate(tower.architecture, {}).architecture) for tower in towers]
    if not is_replay:
        accepted = [tower for tower, reason in zip(towers, reasons, strict=True) if not reason]
        towers = complete_suggestions(accepted, space, spec.seed)
    else:  # which is whole, or nothing
        towers = [] if any(reasons) else [complete_entry(entry, space, schedule.ensemble) for entry in towers]
    return Settings(
        space=space,
        strategy=strategy_options(spec) if spec.blocks_to_use and not is_replay else None,
        schedule=schedule,
        closing=ClosingOptions(
            1 if is_replay else spec.closing_ensemble.max_members, spec.closing_ensemble.pool_size
        ),
        suggestions=tuple(towers),
        rejections=tuple(
            f"Given tower {n} is rejected: {reason}." for n, reason in enumerate(reasons, 1) if reason
        ),
        is_replay=is_replay,
        plan=Plan(
            steps=training.train_steps,
            batch_size=training.batch_size,
            validate_every=training.validate_every,
            patience=training.patience,
            warmup_steps=spec.learning_spec.lr_warmup_steps
            or round(training.warmup_fraction * training.train_steps),
            cosine=training.schedule != TrainingSpec.CONSTANT,
            stop_step=spec.replay.stop_step or None,
            steps_per_block=max(training.train_steps // spec.maximum_depth, 1)
            if scales_training(spec)
            else 0,
        ),
        objective=objective(spec),
        budget=budget(spec),
        seed=spec.seed,
        trial_seeds=replay_seeds(spec),
    )


def budget(spec: PhoenixSpec) -> Budget:
    max_trials, seconds = spec.budget.max_trials or None, parse_duration(spec.budget.time_limit)
    if spec.HasField("replay"):
        max_trials = len(replay_entries(spec))
    elif max_trials is None and seconds is None:
        max_trials, seconds = _DEFAULT_MAX_TRIALS, _DEFAULT_SECONDS
    return Budget(max_trials, seconds, parse_duration(spec.budget.trial_time_limit))


def search_space(spec: PhoenixSpec, image: Size | None) -> SearchSpace:
    space = SearchSpace(
        blocks=tuple(dict.fromkeys(spec.blocks_to_use)),
        minimum_depth=spec.minimum_depth,
        maximum_depth=spec.maximum_depth,
        parameters=grids.parameters(spec),
        depth_thresholds=tuple(spec.increase_complexity_minimum_trials),
    )
    if image is None:
        return space

    def of_kind(kind: str) -> frozenset[str]:
        return frozenset(name for name, block in all_blocks().items() if block.kind == kind)

    limits = {"image": image, "batch_size": spec.training.batch_size, "most_bytes": worker_bytes(spec)}
    cells = cell_layout(spec) if strategy_name(spec) == "constrained_descent" else None
    fewest = cells.depth(cells.blocks_in_cell if cells.replicate else 1) if cells else spec.minimum_depth
    return dataclasses.replace(
        space,
        maximum_depth=max(spec.maximum_depth - 1, spec.minimum_depth, fewest),  # the flatten takes a place
        repair=Repair(of_kind("dense"), of_kind("flatten"), DEFAULT_FLATTEN),
        why_rejected=functools.partial(why_infeasible, **limits),  # type: ignore[arg-type]
    )


def cell_layout(spec: PhoenixSpec) -> CellLayout:
    reduction = spec.reduction_block_type
    if not spec.HasField("reduction_block_type"):
        reduction = _REDUCTIONS.get(family(spec) or "table", reduction)
    return CellLayout(spec.num_blocks_in_cell, reduction, spec.replicate_cell)


def strategy_options(spec: PhoenixSpec) -> StrategyOptions:
    linear, harmonica = spec.linear_model, spec.harmonica
    return StrategyOptions(
        name=strategy_name(spec),
        descent=DescentOptions(spec.beam_size, spec.increase_complexity_probability),
        cells=cell_layout(spec),
        genetic=GeneticOptions(
            spec.mutate_probability, spec.crossover_probability, spec.random_architecture_probability
        ),
        linear_model=LinearModelOptions(
            align_head=linear.network_alignment != LinearModelSpec.NET_ALIGN_BASE,
            ridge_penalty=linear.ridge_penalty,
            remove_outliers=linear.remove_outliers,
            trials_before_fit=linear.trials_before_fit,
        ),
        harmonica=HarmonicaOptions(
            samples_per_stage=harmonica.samples_per_stage,
            stages=harmonica.stages,
            degree=harmonica.degree,
            sparsity=harmonica.sparsity,
            restriction_size=harmonica.restriction_size,
        ),
    )
