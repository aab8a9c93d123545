"""Fits the trials to the time limit, given what a trial costs.

For a table on a CPU, an estimate chooses the folds and the batch size, which must be fixed before anything
trains. planning/pacing.py then gives each dense tower its steps from the pace of those before it. On a GPU
the steps follow from a timing. Images and sequences are always timed.
"""

import math

from phoenix.core.schema import Schema
from phoenix.planning import automatic
from phoenix.planning.budget import budget
from phoenix.planning.cost import TrialCost
from phoenix.planning.workers import planned_workers
from phoenix.spec.settings import Settings
from phoenix.spec.support import scales_training
from phoenix.system import machine

_FEWEST_SECONDS_FOR_A_TIMING = 30  # Under a shorter limit, a GPU is planned for as a core is.
# Two minutes of two cores go to ten trials. More time makes them both longer and more.
_USUAL_CORE_SECONDS, _USUAL_TRIALS, _GROWTH_OF_TRIALS = 240, 10, 0.4
_FEWEST_TRIALS_A_WORKER, _FEWEST_PACED_TRIALS_A_WORKER = 3, 2
FEWEST_STEPS, _ENOUGH_STEPS, MOST_STEPS, _SMALLEST_BATCH = 200, 1200, 50_000, 64
_EPOCHS, _FEWEST_EPOCHS_FOR_FOLDS = 120, 15
_MOST_FOLDS, _FEWEST_ROWS_FOR_MOST_FOLDS = 8, 400
_MOST_ROWS_ALWAYS_FOLDED, _FEWEST_ROWS_FOR_A_TENTH = 10_000, 20_000
# Validating after each long epoch would take a tenth of the time.
_STEPS_IN_A_LONG_EPOCH, _VALIDATIONS, _PATIENCE = 20, 28, 7
_FIRST_TRIAL_SECONDS = 6  # for a typical tower; the bundled spec's first takes about half as long

# On images and sequences, each worker trains one trial in this time. Beyond it, the trials' number and
# length both grow with the square root of the time: one well-trained tower beats many that have barely begun.
_ONE_TRIAL_SECONDS = 180
# Before a long refit, trials need only rank the candidates. With fewer steps, they favour quick starters.
_ONE_RANKING_TRIAL_SECONDS, _FEWEST_RANKING_STEPS = 1.6, 300
_MARGIN, _FEWEST_TIMED_STEPS = 0.93, 20


def fit_table_to_time(
    settings: Settings,
    schema: Schema,
    rows: int,
    rarest_class: int,
    *,
    has_bundled_towers: bool,
    has_gpu: bool,
    workers: int | None = None,
    measured: TrialCost | None = None,
    seconds_spent: float = 0,
) -> Settings:
    """Chooses a table's folds, batch size and steps, where the user has not. Other data is left alone.

    `rarest_class` is its number of rows, and `workers` are a cluster's. `measured` is a GPU's timing, which
    changes only the steps. `seconds_spent` went on pretrained encoders.
    If the user chose the steps, nothing is changed.
    """
    limit, training = budget(settings).seconds, settings.training
    defaults = automatic.defaults_for(schema)
    if not (defaults.has_short_trials and limit) or training.train_steps or settings.has("replay"):
        return settings
    limit = max(limit - seconds_spent, limit / 10)
    is_timed = has_gpu and limit >= _FEWEST_SECONDS_FOR_A_TIMING
    workers = workers or (len(planned_workers(settings, has_gpu=True)) if has_gpu else None)
    paced = is_paced(settings, schema, has_gpu=has_gpu)
    seconds = seconds_for_a_trial(settings, limit, workers, is_paced=paced)
    affordable_rows = TrialCost.from_settings(settings, schema, rows_per_step=1).steps_within(seconds)
    if not (training.folds or settings.data.validation_path or training.has("holdout_fraction")):
        # A GPU trains a trial's folds side by side, so it has at least those of a search without a limit.
        fewest = automatic.choose_folds(settings, schema, rows, rows) if is_timed else 1
        training = training.replace(folds=max(_folds(rows, rarest_class, affordable_rows), fewest))
        training = training.replace(folds=1) if automatic.needs_costly_tower(schema, rows) else training
        if training.folds == 1 and rows >= _FEWEST_ROWS_FOR_A_TENTH:
            training = training.replace(holdout_fraction=0.1)
    folds = training.folds or automatic.choose_folds(settings, schema, rows, rows)
    holdout = automatic.as_float32(training.holdout_fraction)
    fold_rows = rows * (1 - (0 if settings.data.validation_path else 1 / folds if folds > 1 else holdout))
    batch = training.batch_size or defaults.batch_size(round(fold_rows))
    # On a GPU, a small batch takes as long as a large one.
    may_shrink = not (training.batch_size or is_timed)
    while may_shrink and batch > _SMALLEST_BATCH and affordable_rows / folds / batch < _ENOUGH_STEPS:
        batch //= 2
    cost = measured if is_timed and measured else TrialCost.from_settings(settings, schema, folds * batch)
    steps = min(useful_rows(fold_rows, batch) / batch, cost.steps_within(seconds), MOST_STEPS)
    training = training.replace(batch_size=batch, train_steps=max(round(steps), FEWEST_STEPS))
    has_long_epochs = fold_rows / batch >= _STEPS_IN_A_LONG_EPOCH
    if has_long_epochs and not (training.validate_every or training.has("patience")):
        every = math.ceil(training.train_steps / _VALIDATIONS)
        training = training.replace(validate_every=every, patience=_PATIENCE)
    quick = max(round(cost.steps_within(_FIRST_TRIAL_SECONDS)), FEWEST_STEPS)
    if has_bundled_towers and settings.budget.max_trials != 1 and quick < training.train_steps:
        training = training.replace(first_trial_steps=training.first_trial_steps or quick)
    return settings.replace(training=training)


def is_paced(settings: Settings, schema: Schema, *, has_gpu: bool) -> bool:
    """Returns whether each trial of a search may have its own steps, unless the user has chosen them."""
    needs_equal_steps = settings.enable_fast_termination or settings.pareto or scales_training(settings)
    is_a_timed_search = budget(settings).seconds and not (settings.has("replay") or needs_equal_steps)
    return bool(is_a_timed_search and not has_gpu and automatic.has_only_dense_towers(settings, schema))


def affordable_steps(
    cost: TrialCost, seconds_left: float, most_seconds: float | None, trials: int | None
) -> int:
    """Returns the steps of a trial on images or sequences, which takes `most_seconds` at most.

    `trials` is how many each worker must train, if that is fixed.
    """
    seconds = max(seconds_left, 0)
    trials = trials or trials_in_turn(seconds)
    steps = cost.steps_within(min(seconds / trials, most_seconds or math.inf))
    return max(int(_MARGIN * steps), _FEWEST_TIMED_STEPS)


def trials_in_turn(seconds: float) -> int:
    """Returns how many towers on images or sequences a worker trains in this time."""
    return max(round(math.sqrt(max(seconds, 0) / _ONE_TRIAL_SECONDS)), 1)


def ranking_trials_in_turn(cost: TrialCost, seconds: float) -> int:
    """Returns how many towers a worker trains in this time, if a long refit of the best will follow."""
    usual = math.sqrt(max(seconds, 0) / _ONE_RANKING_TRIAL_SECONDS)
    return max(round(min(usual, seconds / cost.seconds(_FEWEST_RANKING_STEPS))), trials_in_turn(seconds))


def seconds_for_a_trial(settings: Settings, limit: float, workers: int | None, *, is_paced: bool) -> float:
    """Returns a trial's share of the time limit, on a table."""
    workers = workers or settings.resources.workers or machine.cores()
    trials = _USUAL_TRIALS * (limit * workers / _USUAL_CORE_SECONDS) ** _GROWTH_OF_TRIALS
    own_limit = budget(settings).trial_seconds or math.inf
    fewest = _FEWEST_PACED_TRIALS_A_WORKER if is_paced else _FEWEST_TRIALS_A_WORKER
    return min(limit / max(trials / workers, fewest), own_limit / 2)


def useful_rows(rows: float, batch: int) -> float:
    """Returns the rows in all of a fold's steps, beyond which more training gains nothing."""
    return max(_EPOCHS * rows, _ENOUGH_STEPS * batch)


def _folds(rows: int, rarest_class: int, affordable_rows: float) -> int:
    """Returns as many folds as there is time for, since with more, each model learns from more rows."""
    can_be_finer = rarest_class >= _MOST_FOLDS and rows >= _FEWEST_ROWS_FOR_MOST_FOLDS
    needed = _MOST_FOLDS * useful_rows(rows * (1 - 1 / _MOST_FOLDS), _SMALLEST_BATCH)
    if can_be_finer and affordable_rows >= needed:
        return _MOST_FOLDS
    has_time = affordable_rows >= _FEWEST_EPOCHS_FOR_FOLDS * rows * (automatic.FOLDS - 1)
    return min(automatic.FOLDS, rows) if rows <= _MOST_ROWS_ALWAYS_FOLDED or has_time else 1
