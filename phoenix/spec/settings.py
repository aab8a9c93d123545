"""What a valid spec says of the search and the training, as typed settings."""

from dataclasses import dataclass

from phoenix.metrics import Metric
from phoenix.search.options import (
    DescentOptions,
    GeneticOptions,
    HarmonicaOptions,
    LinearModelOptions,
    StrategyOptions,
)
from phoenix.space.candidate import Candidate
from phoenix.space.cells import CellLayout
from phoenix.space.space import SearchSpace
from phoenix.spec import grids
from phoenix.spec.durations import parse_duration
from phoenix.spec.generated.phoenix_spec_pb2 import LinearModelSpec, PhoenixSpec, TrainingSpec
from phoenix.spec.problem import objective
from phoenix.spec.support import strategy_name
from phoenix.spec.towers import read_tower
from phoenix.training.jobs import Plan

_DEFAULT_MAX_TRIALS, _DEFAULT_SECONDS = 200, 600
# The published default is a convolution, which cannot follow a dense block.
_REDUCTION_FOR_TABLES = "FULLY_CONNECTED_PYRAMID"


@dataclass(frozen=True)
class Budget:
    max_trials: int | None
    seconds: float | None
    trial_seconds: float | None


@dataclass(frozen=True)
class Settings:
    space: SearchSpace
    strategy: StrategyOptions | None  # None: the suggestions are all there is to train
    suggestions: tuple[Candidate, ...]
    is_replay: bool
    plan: Plan
    objective: Metric
    budget: Budget
    seed: int
    trial_seed: int | None
    keep_best: int


def settings(spec: PhoenixSpec) -> Settings:
    """`spec` has its automatic choices made."""
    is_replay, training = spec.HasField("replay"), spec.training
    return Settings(
        space=search_space(spec),
        strategy=strategy_options(spec) if spec.blocks_to_use and not is_replay else None,
        suggestions=tuple(map(read_tower, spec.replay.towers if is_replay else spec.user_suggestions)),
        is_replay=is_replay,
        plan=Plan(
            steps=training.train_steps,
            batch_size=training.batch_size,
            validate_every=training.validate_every,
            patience=training.patience,
            warmup_steps=spec.learning_spec.lr_warmup_steps,
            cosine=training.schedule != TrainingSpec.CONSTANT,
            stop_step=spec.replay.stop_step or None,
        ),
        objective=objective(spec),
        budget=budget(spec),
        seed=spec.seed,
        trial_seed=spec.replay.trial_seed if spec.replay.HasField("trial_seed") else None,
        keep_best=spec.resources.keep_best,
    )


def budget(spec: PhoenixSpec) -> Budget:
    max_trials, seconds = spec.budget.max_trials or None, parse_duration(spec.budget.time_limit)
    if spec.HasField("replay"):
        max_trials = 1
    elif max_trials is None and seconds is None:
        max_trials, seconds = _DEFAULT_MAX_TRIALS, _DEFAULT_SECONDS
    return Budget(max_trials, seconds, parse_duration(spec.budget.trial_time_limit))


def search_space(spec: PhoenixSpec) -> SearchSpace:
    return SearchSpace(
        blocks=tuple(dict.fromkeys(spec.blocks_to_use)),
        minimum_depth=spec.minimum_depth,
        maximum_depth=spec.maximum_depth,
        parameters=grids.parameters(spec),
        depth_thresholds=tuple(spec.increase_complexity_minimum_trials),
    )


def cell_layout(spec: PhoenixSpec) -> CellLayout:
    reduction = spec.reduction_block_type if spec.HasField("reduction_block_type") else _REDUCTION_FOR_TABLES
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
