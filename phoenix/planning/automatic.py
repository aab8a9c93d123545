"""Chooses the folds, batch size and steps from the size of the data. A run stores these choices."""

import math
from dataclasses import dataclass

import numpy as np

from phoenix import providers
from phoenix.core.architecture import Architecture
from phoenix.core.candidate import Candidate
from phoenix.core.schema import InputField, Schema
from phoenix.planning.budget import DEFAULT_MAX_TRIALS, budget
from phoenix.planning.screening import is_brief
from phoenix.spec.limits import has_device_limits
from phoenix.spec.problem import problem_of
from phoenix.spec.settings import Settings, TrainingSpec
from phoenix.spec.support import strategy_name, with_strategy
from phoenix.spec.tasks import primary_first, split_objective
from phoenix.spec.towers import named_blocks
from phoenix.strategies.registry import offers_variants
from phoenix.training.dense.network import DenseNetwork


@dataclass(frozen=True)
class Defaults:
    """Holds everything in which the plans for tables, images and sequences differ."""

    batch_sizes: tuple[tuple[int, int], ...]  # Each pair is a least number of training rows, and its size.
    epochs: int
    fewest_steps: int
    most_steps: int
    # Trials that take seconds can be sized by an estimate, use folds on more data, and be stacked.
    has_short_trials: bool = False
    # Successive halving pays only where compiling is a small part of a trial.
    stops_early: bool = False

    def batch_size(self, training_rows: int) -> int:
        """Returns the usual batch size for this many rows."""
        return next(size for rows, size in self.batch_sizes if training_rows >= rows)

    def usual_steps(self, epoch: int) -> int:
        """Returns the steps of a trial without a time limit, given those of an epoch."""
        return max(min(max(self.epochs * epoch, self.fewest_steps), self.most_steps), _FEWEST_EPOCHS * epoch)


_TABLE_BATCHES = (200_000, 1024), (50_000, 512), (10_000, 256), (2_000, 128), (300, 64), (0, 32)
_SEQUENCE_BATCHES = (50_000, 128), (10_000, 64), (0, 32)
_BY_FAMILY = {
    "table": Defaults(_TABLE_BATCHES, 100, 1000, 3000, has_short_trials=True),
    "image": Defaults(((50_000, 128), (0, 32)), 60, 400, 20_000, stops_early=True),
    "sequence": Defaults(_SEQUENCE_BATCHES, 60, 400, 10_000),
}
_WITH_WORDS = Defaults(_SEQUENCE_BATCHES, 20, 400, 10_000)  # Embeddings soon learn the data by heart.

_TASKS = {"classes": "CLASSIFICATION", "regression": "REGRESSION", "tags": "MULTI_LABEL"}
FOLDS = 5
_MOST_ROWS_FOR_FOLDS = 50_000
_MOST_VALUES_FOR_FOLDS = 300_000  # in all images or sequences, whose towers cost far more than a table's
_MOST_ROWS_FOR_FOLDS_OF_TOWERS = 1000  # where they are joined to other inputs
_VALUES_IN_A_WORD = 64
_HOLDOUT, _FEWEST_HELD_OUT = 0.1, 50
# A refit learns from the held-out rows too, so the trials before it can spare more, and rank with less noise.
_HOLDOUT_FOR_RANKING, _ROWS_FOR_RANKING, _VALIDATIONS_IN_RANKING = 0.33, 2000, 3
_FEWEST_EPOCHS = 3
_TRIALS_ON_A_CORE, _TRIALS_ON_A_GPU, _ROWS_IN_A_SMALL_TRIAL = 4, 8, 150_000
_FEWEST_STEPS_BETWEEN_VALIDATIONS = 20
_FEWEST_VALIDATIONS, _MOST_VALIDATIONS = 10, 20  # Only images and sequences have the upper bound.


def defaults_for(schema: Schema) -> Defaults:
    """Returns the defaults of a run. With several inputs they suit a head, and towers get their own."""
    return _BY_FAMILY["table"] if schema.joins_inputs else defaults_of(schema.main_input)


def defaults_of(field: InputField) -> Defaults:
    """Returns the defaults that suit a tower on this input."""
    return _WITH_WORDS if field.vocabularies else _BY_FAMILY[field.family]


def ends_in_a_refit(settings: Settings) -> bool:
    """Returns whether a search must yield a single network, as one for a device must."""
    return has_device_limits(settings) and not settings.has("replay")


def ends_in_a_long_refit(settings: Settings, schema: Schema) -> bool:
    """Returns whether a share of the time limit is set aside to train the best candidate for longer."""
    is_timed = bool(budget(settings).seconds)
    return is_timed and ends_in_a_refit(settings) and not defaults_for(schema).has_short_trials


def trials_only_rank(own: Settings, schema: Schema) -> bool:
    """Returns whether no trial's own model will be used. `own` has steps only if the user chose them."""
    return ends_in_a_long_refit(own, schema) and not (own.training.train_steps or own.pareto)


def needs_costly_tower(schema: Schema, rows: int) -> bool:
    """Returns whether some column of several can be learned only by a tower, which is too slow for folds."""
    covered = {field.column for field in schema.inputs if field.encoder or field.family == "table"}
    is_needed = schema.joins_inputs and any(field.column not in covered for field in schema.inputs)
    return is_needed and rows > _MOST_ROWS_FOR_FOLDS_OF_TOWERS


def has_only_dense_towers(settings: Settings, schema: Schema) -> bool:
    """Returns whether none of the search's towers needs a compiled program of its own."""
    every_block = Candidate(Architecture(named_blocks(settings)))
    if settings.training.has("dense_kernels") and not settings.training.dense_kernels:
        return False
    is_plain = not (settings.max_skip_length or settings.use_synchronous_optimizer)
    return (
        is_plain and settings.training.precision != "MIXED" and DenseNetwork.can_describe(every_block, schema)
    )


def choose_folds(settings: Settings, schema: Schema, rows: int, steps: int) -> int:
    """Returns the number of folds. `steps` is the length of all sequences together, or else the rows."""
    if settings.training.folds:
        return settings.training.folds
    main = schema.main_input
    values = steps * (_VALUES_IN_A_WORD if main.vocabularies else math.prod(main.shape))
    are_short = defaults_for(schema).has_short_trials
    is_large = rows > _MOST_ROWS_FOR_FOLDS if are_short else values > _MOST_VALUES_FOR_FOLDS
    is_large |= needs_costly_tower(schema, rows)
    return 1 if settings.data.validation_path or is_large else min(FOLDS, rows)


def choose_holdout(settings: Settings, schema: Schema, rows: int) -> float:
    """Returns the share of the rows that validates, where there is one fold and no validation file."""
    if trials_only_rank(settings, schema) and not settings.has("training.holdout_fraction"):
        return as_float32(min(_HOLDOUT_FOR_RANKING, math.ceil(100 * _ROWS_FOR_RANKING / rows) / 100))
    is_usual = settings.has("training.holdout_fraction") or defaults_for(schema).has_short_trials
    is_small = rows * _HOLDOUT < _FEWEST_HELD_OUT
    return as_float32(settings.training.holdout_fraction) if is_usual or is_small else _HOLDOUT


def as_float32(fraction: float) -> float:
    """Returns a fraction as the spec stores it. Runs have rounded their rows and steps from this value."""
    return float(np.float32(fraction))


def with_cooling_schedule(settings: Settings) -> Settings:
    """Fixes the trials over which simulated annealing cools, so that an extended run retraces its steps."""
    trials = settings.simulated_annealing.trials or settings.budget.max_trials or DEFAULT_MAX_TRIALS
    return settings.updated({"simulated_annealing.trials": trials})


def resolve(
    settings: Settings,
    schema: Schema,
    folds: int,
    training_rows: int,
    most_steps: int | None = None,
    *,
    has_gpu: bool = False,
) -> Settings:
    """Returns the settings with a choice for all that they leave open. One fold trains on `training_rows`."""
    settings = _with_tasks(settings, schema)
    training = _training(settings.training.replace(folds=folds), schema, training_rows, most_steps)
    only_ranks = trials_only_rank(settings, schema)
    if only_ranks and not settings.training.validate_every:
        training = training.replace(validate_every=math.ceil(training.train_steps / _VALIDATIONS_IN_RANKING))
    if is_brief(training) and not settings.training.validate_every:
        training = training.replace(validate_every=training.train_steps)
    settings = settings.replace(training=training)
    if settings.has("replay"):  # Without trials_per_stack, it was written when all folds were stacked.
        return settings
    if schema.main_input.kind == "table" and not training.has("dense_kernels"):
        settings = settings.updated({"training.dense_kernels": True})
    settings = with_strategy(settings, strategy_name(settings))
    if settings.strategy == "simulated_annealing":
        settings = with_cooling_schedule(settings)
    # The trials before a long refit or finalists are brief, and their early losses say little.
    stops_early = defaults_for(schema).stops_early and not (only_ranks or is_brief(training))
    if stops_early and not (settings.has("enable_fast_termination") or settings.pareto):
        settings = settings.replace(enable_fast_termination=True)
    stack = training.trials_per_stack or _trials_per_stack(settings, schema, has_gpu)
    return settings.updated({"training.trials_per_stack": stack})


def _with_tasks(settings: Settings, schema: Schema) -> Settings:
    """Records the problem type, each label's task and the objective, as the data has decided them."""
    if schema.provider and split_objective(settings)[1] == "loss":
        own_loss = settings.objective.removesuffix("loss") + providers.OWN_LOSS
        settings = settings.replace(objective=own_loss, maximize=False)
    kinds = {
        task.label_name: _TASKS[target.kind]
        for task, target in zip(primary_first(settings), schema.targets, strict=False)
    }
    return settings.replace(
        problem_type=settings.problem_type if schema.joins_inputs else problem_of(schema),
        data=settings.data.replace(task=_TASKS[schema.targets[0].kind]),
        multi_task_spec=tuple(task.replace(task=kinds[task.label_name]) for task in settings.multi_task_spec),
    )


def _training(given: TrainingSpec, schema: Schema, rows: int, most_steps: int | None) -> TrainingSpec:
    """Chooses the batch size, the steps and the steps between validations."""
    defaults = defaults_for(schema)
    batch_size = min(given.batch_size or defaults.batch_size(rows), rows)
    epoch = math.ceil(rows / batch_size)
    usual_steps = defaults.usual_steps(epoch)
    steps = given.train_steps or min(usual_steps, most_steps or usual_steps)
    # A tiny table overfits within a few epochs.
    gap = min(max(epoch, _FEWEST_STEPS_BETWEEN_VALIDATIONS), 2 * epoch)
    if not defaults.has_short_trials:
        gap = max(gap, math.ceil(steps / _MOST_VALIDATIONS))
    return given.replace(
        batch_size=batch_size,
        train_steps=steps,
        validate_every=given.validate_every or min(gap, math.ceil(steps / _FEWEST_VALIDATIONS)),
        # These are written out, so that a later release's defaults change neither this run nor its replays.
        patience=given.patience,
        schedule=given.schedule,
    )


def _trials_per_stack(settings: Settings, schema: Schema, has_gpu: bool) -> int:
    """Returns how many trials train together. Unless they are dense towers, they must be variants.

    Folds already fill a core, and a budget of trials alone is better spent on towers that differ.
    """
    if has_only_dense_towers(settings, schema):
        return _TRIALS_ON_A_GPU if has_gpu and not budget(settings).trial_seconds else 1
    training = settings.training
    has_variants = offers_variants(strategy_name(settings))
    if not (defaults_for(schema).has_short_trials and budget(settings).seconds and has_variants):
        return 1
    if has_gpu:
        return _TRIALS_ON_A_GPU
    is_small = training.folds == 1 and training.train_steps * training.batch_size <= _ROWS_IN_A_SMALL_TRIAL
    return _TRIALS_ON_A_CORE if is_small else 1
