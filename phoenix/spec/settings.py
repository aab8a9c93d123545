"""Defines `Settings`, a spec as frozen Python values.

scripts/generate_protos.py writes this file from protos/, where each field is described. Do not edit it.
"""

from collections.abc import Mapping
from typing import Literal

from phoenix.spec.section import Section


class LearningSpec(Section):
    """Holds the fields of the LearningSpec message."""

    apply_exponential_decay: bool = False
    min_decay_times: int = 1
    max_decay_times: int = 5
    min_learning_rate_decay_rate: float = 0.75
    max_learning_rate_decay_rate: float = 0.95
    apply_gradient_clipping: bool = False
    min_gradient_norm_when_clipping: int = 2
    max_gradient_norm_when_clipping: int = 5
    apply_l2_regularization: bool = False
    min_l2_regularization: float = 0.0
    max_l2_regularization: float = 0.05
    lr_warmup_steps: int = 0
    min_dropout: float = 0.1
    max_dropout: float = 0.6


class NonadaptiveSearchSpec(Section):
    """Holds the fields of the NonadaptiveSearchSpec message."""

    width: int = 3
    minimal_pool_size: int = 100
    num_trials_to_consider: int = 10


class AdaptiveSearchSpec(Section):
    """Holds the fields of the AdaptiveSearchSpec message."""

    increase_width_every: int = 5
    minimal_pool_size: int = 100


class IntermixedSearchSpec(Section):
    """Holds the fields of the IntermixedSearchSpec message."""

    width: int = 3
    try_ensembling_every: int = 5
    num_trials_to_consider: int = 10


class EnsemblingSpec(Section):
    """Holds the fields of the EnsemblingSpec message."""

    freeze_previous: bool = True
    combining_type: Literal["", "WEIGHTED_ENSEMBLE", "AVERAGE_ENSEMBLE"] = "AVERAGE_ENSEMBLE"
    ensemble_search_type: Literal[
        "",
        "ADAPTIVE_ENSEMBLE_SEARCH",
        "NONADAPTIVE_ENSEMBLE_SEARCH",
        "RESIDUAL_ENSEMBLE_SEARCH",
        "INTERMIXED_NONADAPTIVE_ENSEMBLE_SEARCH",
    ] = ""
    nonadaptive_search: NonadaptiveSearchSpec = NonadaptiveSearchSpec()
    adaptive_search: AdaptiveSearchSpec = AdaptiveSearchSpec()
    intermixed_search: IntermixedSearchSpec = IntermixedSearchSpec()
    no_train_speedup: int = 100


class Int64List(Section):
    """Holds the fields of the Int64List message."""

    value: tuple[int, ...] = ()


class FloatList(Section):
    """Holds the fields of the FloatList message."""

    value: tuple[float, ...] = ()


class BytesList(Section):
    """Holds the fields of the BytesList message."""

    value: tuple[bytes, ...] = ()


class BoolList(Section):
    """Holds the fields of the BoolList message."""

    value: tuple[bool, ...] = ()


class HParamType(Section):
    """Holds the fields of the HParamType message."""

    int64_value: int = 0
    float_value: float = 0.0
    bytes_value: bytes = b""
    int64_list: Int64List = Int64List()
    float_list: FloatList = FloatList()
    bytes_list: BytesList = BytesList()
    bool_value: bool = False
    bool_list: BoolList = BoolList()


class HParamDef(Section):
    """Holds the fields of the HParamDef message."""

    hparam: Mapping[str, HParamType] = {}


class AdaptivelyBalancingLossesSpec(Section):
    """Holds the fields of the AdaptivelyBalancingLossesSpec message."""

    num_ramp_trials: int = 0
    minimum_lambda: float = 1.0
    maximum_lambda: float = 1.0


class DistillationSpec(Section):
    """Holds the fields of the DistillationSpec message."""

    distillation_type: Literal[
        "", "MSE_LOGITS", "MSE_SOFTMAX", "CROSS_ENTROPY", "ADAPTIVELY_BALANCE_LOSSES"
    ] = ""
    minimal_pool_size: int = 100
    temperature: float = 1.0
    balance_losses_spec: AdaptivelyBalancingLossesSpec = AdaptivelyBalancingLossesSpec()


class ReplayStep(Section):
    """Holds the fields of the ReplayStep message."""

    seed: int = 0
    stop_step: int = 0
    train_steps: int = 0
    members: tuple[int, ...] = ()
    shares: tuple[float, ...] = ()
    teachers: tuple[int, ...] = ()
    distillation: DistillationSpec = DistillationSpec()
    donors: tuple[int, ...] = ()
    donor_weights: tuple[float, ...] = ()
    input_from: int = 0
    shortened_at: tuple[int, ...] = ()
    shortened_from: tuple[int, ...] = ()
    batch_size: int = 0
    validate_every: int = 0
    synthetic_rows: int = 0


class GraphNode(Section):
    """Holds the fields of the GraphNode message."""

    block: str = ""
    inputs: tuple[str, ...] = ()
    parameters: tuple[str, ...] = ()


class TowerSuggestion(Section):
    """Holds the fields of the TowerSuggestion message."""

    architecture: tuple[str, ...] = ()
    hparams: HParamDef = HParamDef()
    step: ReplayStep = ReplayStep()
    graph: tuple[GraphNode, ...] = ()


class TaskSpec(Section):
    """Holds the fields of the TaskSpec message."""

    label_name: str = ""
    number_of_classes: int = 2
    architecture: tuple[str, ...] = ()
    weight_feature_name: str = ""
    weight_is_a_feature: bool = True
    apply_activation_on_shared_logits: bool = True
    task: Literal["", "CLASSIFICATION", "REGRESSION", "MULTI_LABEL"] = ""


class TransferLearningSpec(Section):
    """Holds the fields of the TransferLearningSpec message."""

    transfer_learning_type: Literal[
        "",
        "NO_TRANSFER_LEARNING",
        "UNIFORM_AVERAGE_TRANSFER_LEARNING",
        "SNAPSHOT_TRANSFER_LEARNING",
        "LOSS_WEIGHTED_AVERAGE_TRANSFER_LEARNING",
    ] = ""
    previous_trials_discount_factor: float = 1.0
    max_completed_trials: int = 1000000
    max_donors: int = 16


class LinearModelSpec(Section):
    """Holds the fields of the LinearModelSpec message."""

    network_alignment: Literal["", "NET_ALIGN_HEAD", "NET_ALIGN_BASE"] = "NET_ALIGN_HEAD"
    ridge_penalty: float = 0.001
    remove_outliers: bool = True
    trials_before_fit: int = 10


class HarmonicaSpec(Section):
    """Holds the fields of the HarmonicaSpec message."""

    samples_per_stage: int = 20
    stages: int = 3
    degree: int = 2
    sparsity: int = 4
    restriction_size: int = 2


class ArchitectureReplay(Section):
    """Holds the fields of the ArchitectureReplay message."""

    towers: tuple[TowerSuggestion, ...] = ()
    trial_seed: int = 0
    stop_step: int = 0
    starts_cold: bool = False


class DataSpec(Section):
    """Holds the fields of the DataSpec message."""

    path: str = ""
    label: str = ""
    task: Literal["", "CLASSIFICATION", "REGRESSION", "MULTI_LABEL"] = ""
    validation_path: str = ""
    test_path: str = ""
    has_header: bool = False
    delimiter: str = ""
    decimal_mark: str = ""
    numeric_columns: tuple[str, ...] = ()
    categorical_columns: tuple[str, ...] = ()
    ignore_columns: tuple[str, ...] = ()
    positive_class: str = ""
    kind: Literal["", "TABLE", "IMAGES", "SPEECH", "SERIES", "TEXT", "TAGGED_TEXT", "ARRAYS", "MIXED"] = ""
    input_column: str = ""
    text_columns: tuple[str, ...] = ()
    image_columns: tuple[str, ...] = ()
    audio_columns: tuple[str, ...] = ()
    series_columns: tuple[str, ...] = ()
    ngrams: bool = False
    sequence_column: str = ""
    time_column: str = ""
    causal: bool = False
    image_size: tuple[int, ...] = ()
    max_length: int = 0
    label_separator: str = ""
    case_sensitive: bool = False
    day_first: bool = False
    balance_classes: bool = False
    encoding: str = ""
    channels_first: bool = False
    split_by_group: str = ""
    split_by_time: str = ""
    fold_column: str = ""


class TrainingSpec(Section):
    """Holds the fields of the TrainingSpec message."""

    folds: int = 0
    train_steps: int = 0
    batch_size: int = 0
    validate_every: int = 0
    patience: int = 12
    stopping_tolerance: float = 0.0
    calibrated_loss: bool = False
    schedule: Literal["", "COSINE", "CONSTANT"] = "COSINE"
    optimizers: tuple[str, ...] = ()
    min_learning_rate: float = 0.0
    max_learning_rate: float = 0.0
    weight_decays: tuple[float, ...] = ()
    holdout_fraction: float = 0.2
    warmup_fraction: float = 0.0
    label_smoothings: tuple[float, ...] = ()
    shifts: tuple[float, ...] = ()
    time_shifts: tuple[float, ...] = ()
    flips: tuple[float, ...] = ()
    cutouts: tuple[float, ...] = ()
    mixups: tuple[float, ...] = ()
    time_masks: tuple[float, ...] = ()
    resolution_multipliers: tuple[float, ...] = ()
    mel_bands: tuple[int, ...] = ()
    cepstral_coefficients: tuple[int, ...] = ()
    hop_milliseconds: tuple[int, ...] = ()
    weight_averagings: tuple[float, ...] = ()
    number_embeddings: tuple[str, ...] = ()
    frequency_scales: tuple[float, ...] = ()
    feature_scales: tuple[float, ...] = ()
    shared_members: tuple[int, ...] = ()
    dense_kernels: bool = False
    input_dropout_rates: tuple[float, ...] = ()
    input_scale_rates: tuple[float, ...] = ()
    column_selections: tuple[float, ...] = ()
    category_embedding_width: int = 0
    trials_per_stack: int = 0
    precision: Literal["", "FULL", "MIXED"] = ""
    first_trial_steps: int = 0
    screening_fraction: float = 0.0
    average_flips: bool = False
    compile_convolutions: bool = False
    regularization_epochs: int = 0


class BudgetSpec(Section):
    """Holds the fields of the BudgetSpec message."""

    max_trials: int = 0
    time_limit: str = ""
    trial_time_limit: str = ""


class ResourcesSpec(Section):
    """Holds the fields of the ResourcesSpec message."""

    workers: int = 0
    threads_per_worker: int = 0
    keep_best: int = 10
    memory_mb: int = 0
    cache_dir: str = ""
    feature_cache_mb: int = 2048
    autotune: Literal["", "HILL_CLIMB", "GRADIENT_DESCENT", "MAX_PARALLELISM", "STAGE_BASED"] = ""
    gpus_per_worker: float = 0.0
    checkpoint_every: str = "2m"


class ClosingEnsembleSpec(Section):
    """Holds the fields of the ClosingEnsembleSpec message."""

    max_members: int = 8
    pool_size: int = 30
    keep_suggestions: bool = False


class ConstraintsSpec(Section):
    """Holds the fields of the ConstraintsSpec message."""

    max_parameters: int = 0
    max_flops: int = 0
    max_size: str = ""
    max_ram: str = ""
    max_latency: str = ""


class PretrainedSpec(Section):
    """Holds the fields of the PretrainedSpec message."""

    encoders: tuple[str, ...] = ()
    image_sizes: tuple[int, ...] = ()
    tuned_blocks: int = 0


class CellsSpec(Section):
    """Holds the fields of the CellsSpec message."""

    nodes: int = 4
    operations: tuple[str, ...] = ()
    stages: int = 3
    cells_per_stage: tuple[int, ...] = ()
    widths: tuple[int, ...] = ()
    stem: str = "CELL_STEM"
    reduction: str = "CELL_REDUCTION"
    first_cell: tuple[str, ...] = ()


class BlockParameter(Section):
    """Holds the fields of the BlockParameter message."""

    name: str = ""
    blocks: tuple[str, ...] = ()
    values: tuple[float, ...] = ()
    choices: tuple[str, ...] = ()
    min: float = 0.0
    max: float = 0.0


class ErrorCost(Section):
    """Holds the fields of the ErrorCost message."""

    actual: str = ""
    predicted: str = ""
    cost: float = 0.0


class BasinhoppingSpec(Section):
    """Holds the fields of the BasinhoppingSpec message."""

    method: str = "L-BFGS-B"
    T: float = 1.0


class DiffEvoSpec(Section):
    """Holds the fields of the DiffEvoSpec message."""

    method: str = "best1bin"
    popsize: int = 20
    maxiter: int = 100


class DualAnnealingSpec(Section):
    """Holds the fields of the DualAnnealingSpec message."""

    method: str = "Powell"


class FireflySpec(Section):
    """Holds the fields of the FireflySpec message."""

    popsize: int = 20
    maxiter: int = 100
    B0: float = 1.0
    gamma: float = 1.0
    alpha: float = 0.2


class GeneticAlgorithmSpec(Section):
    """Holds the fields of the GeneticAlgorithmSpec message."""

    popsize: int = 20
    maxiter: int = 100
    method: str = "uniform"
    mutation_chance: int = 10


class GreedyIlsSpec(Section):
    """Holds the fields of the GreedyIlsSpec message."""

    neighbor: str = "Hamming"
    restart: bool = True
    no_improvement: int = 50
    random_walk: float = 0.3


class GreedyMlsSpec(Section):
    """Holds the fields of the GreedyMlsSpec message."""

    neighbor: str = "Hamming"
    restart: bool = True
    order: tuple[int, ...] = ()
    randomize: bool = True


class MinimizeSpec(Section):
    """Holds the fields of the MinimizeSpec message."""

    method: str = "L-BFGS-B"


class MlsSpec(Section):
    """Holds the fields of the MlsSpec message."""

    neighbor: str = "Hamming"
    restart: bool = False
    order: tuple[int, ...] = ()
    randomize: bool = True


class OrderedGreedyMlsSpec(Section):
    """Holds the fields of the OrderedGreedyMlsSpec message."""

    neighbor: str = "Hamming"
    restart: bool = True
    order: tuple[int, ...] = ()
    randomize: bool = False


class PsoSpec(Section):
    """Holds the fields of the PsoSpec message."""

    popsize: int = 20
    maxiter: int = 100
    w: float = 0.5
    c1: float = 2.0
    c2: float = 1.0


class RandomSampleSpec(Section):
    """Holds the fields of the RandomSampleSpec message."""

    fraction: float = 0.1


class SimulatedAnnealingSpec(Section):
    """Holds the fields of the SimulatedAnnealingSpec message."""

    T: float = 1.0
    T_min: float = 0.001
    alpha: float = 0.995
    maxiter: int = 1
    trials: int = 0


class RegularizedEvolutionSpec(Section):
    """Holds the fields of the RegularizedEvolutionSpec message."""

    population_size: int = 30
    tournament_size: int = 10


class GradientDescentSpec(Section):
    """Holds the fields of the GradientDescentSpec message."""

    step_size: float = 0.1
    maxiter: int = 1000


class Nsga2Spec(Section):
    """Holds the fields of the Nsga2Spec message."""

    population_size: int = 20
    crossover_probability: float = 0.9
    mutations: float = 1.0


class AutoSpec(Section):
    """Holds the fields of the AutoSpec message."""

    prior: str = "none"


class Settings(Section):
    """Holds the fields of the PhoenixSpec message."""

    minimum_depth: int = 2
    maximum_depth: int = 30
    search_type: Literal[
        "",
        "ADAPTIVE_COORDINATE_DESCENT",
        "NONADAPTIVE_RANDOM_SEARCH",
        "HARMONICA_SEARCH",
        "CONSTRAINED_ADAPTIVE_COORDINATE_DESCENT",
        "LINEAR_MODEL",
        "ADAPTIVE_COORDINATE_DESCENT_GENETIC",
    ] = ""
    increase_complexity_minimum_trials: tuple[int, ...] = ()
    problem_type: Literal["", "CNN", "DNN", "RNN_ALL_ACTIVATIONS", "RNN_LAST_ACTIVATIONS"] = ""
    blocks_to_use: tuple[str, ...] = ()
    apply_dropouts_between_blocks: bool = False
    learning_spec: LearningSpec = LearningSpec()
    ensemble_spec: EnsemblingSpec = EnsemblingSpec()
    lengths_feature_name: str = "lengths"
    use_synchronous_optimizer: bool = False
    user_suggestions: tuple[TowerSuggestion, ...] = ()
    weight_feature_name: str = ""
    multi_task_spec: tuple[TaskSpec, ...] = ()
    primary_task_name: str = ""
    cnn_data_format: str = "NHWC"
    beam_size: int = 1
    increase_complexity_probability: float = 1.0
    transfer_learning_spec: TransferLearningSpec = TransferLearningSpec()
    use_parameter_scaled_training: bool = False
    use_auxiliary_head: bool = False
    auxiliary_head_loss_weight: float = 0.0
    mutate_probability: float = 0.0
    crossover_probability: float = 0.0
    random_architecture_probability: float = 0.0
    num_blocks_in_cell: int = 4
    reduction_block_type: str = "DOWNSAMPLE_CONVOLUTION_3X3"
    replicate_cell: bool = False
    linear_model: LinearModelSpec = LinearModelSpec()
    harmonica: HarmonicaSpec = HarmonicaSpec()
    distillation_spec: DistillationSpec = DistillationSpec()
    is_input_shared: bool = False
    replay: ArchitectureReplay = ArchitectureReplay()
    temperature: float = 1.0
    disable_last_dense_layer: bool = False
    pass_label_dict_as_is: bool = False
    merge_losses_of_multitask: bool = False
    enable_fast_termination: bool = False
    data: DataSpec = DataSpec()
    training: TrainingSpec = TrainingSpec()
    budget: BudgetSpec = BudgetSpec()
    objective: str = "loss"
    seed: int = 0
    resources: ResourcesSpec = ResourcesSpec()
    maximize: bool = False
    closing_ensemble: ClosingEnsembleSpec = ClosingEnsembleSpec()
    shared_width: int = 0
    strategy: str = ""
    constraints: ConstraintsSpec = ConstraintsSpec()
    pretrained: PretrainedSpec = PretrainedSpec()
    pareto: tuple[str, ...] = ()
    cells: CellsSpec = CellsSpec()
    block_parameters: tuple[BlockParameter, ...] = ()
    max_skip_length: int = 0
    false_positive_cost: float = 1.0
    false_negative_cost: float = 1.0
    error_costs: tuple[ErrorCost, ...] = ()
    basinhopping: BasinhoppingSpec = BasinhoppingSpec()
    diff_evo: DiffEvoSpec = DiffEvoSpec()
    dual_annealing: DualAnnealingSpec = DualAnnealingSpec()
    firefly_algorithm: FireflySpec = FireflySpec()
    genetic_algorithm: GeneticAlgorithmSpec = GeneticAlgorithmSpec()
    greedy_ils: GreedyIlsSpec = GreedyIlsSpec()
    greedy_mls: GreedyMlsSpec = GreedyMlsSpec()
    minimize: MinimizeSpec = MinimizeSpec()
    mls: MlsSpec = MlsSpec()
    ordered_greedy_mls: OrderedGreedyMlsSpec = OrderedGreedyMlsSpec()
    pso: PsoSpec = PsoSpec()
    random_sample: RandomSampleSpec = RandomSampleSpec()
    simulated_annealing: SimulatedAnnealingSpec = SimulatedAnnealingSpec()
    regularized_evolution: RegularizedEvolutionSpec = RegularizedEvolutionSpec()
    gradient_descent: GradientDescentSpec = GradientDescentSpec()
    nsga2: Nsga2Spec = Nsga2Spec()
    auto: AutoSpec = AutoSpec()
