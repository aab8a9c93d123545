"""Which strategy runs, and with what settings."""

from dataclasses import dataclass

from phoenix.space.cells import CellLayout


@dataclass(frozen=True)
class DescentOptions:
    beam_size: int
    growth_probability: float


@dataclass(frozen=True)
class GeneticOptions:
    mutate_probability: float
    crossover_probability: float
    random_probability: float


@dataclass(frozen=True)
class LinearModelOptions:
    align_head: bool
    ridge_penalty: float
    remove_outliers: bool
    trials_before_fit: int


@dataclass(frozen=True)
class HarmonicaOptions:
    samples_per_stage: int
    stages: int
    degree: int
    sparsity: int
    restriction_size: int


@dataclass(frozen=True)
class StrategyOptions:
    name: str
    descent: DescentOptions
    cells: CellLayout
    genetic: GeneticOptions
    linear_model: LinearModelOptions
    harmonica: HarmonicaOptions
