"""Fits a table's folds, batch size and steps to the time limit.

The pace is estimated, not timed: timing would cost the first seconds, in which a result is due. The estimate
is for a usual tower, three layers of 128 on embedded numbers, on a usual core.
"""

import math

from phoenix import machine
from phoenix.signature import Signature
from phoenix.spec import automatic
from phoenix.spec.budget import budget
from phoenix.spec.generated.phoenix_spec_pb2 import PhoenixSpec

_SECONDS_A_ROW, _SECONDS_AN_INPUT, _SECONDS_A_NUMBER = 5e-6, 1.5e-8, 1.7e-7
_CORES_IN_A_GPU = 20
# Two minutes of two cores go to ten trials. More time makes them both longer and more.
_USUAL_CORE_SECONDS, _USUAL_TRIALS, _GROWTH_OF_TRIALS = 240, 10, 0.4
_FEWEST_ROUNDS = 3  # of each worker
_FEWEST_STEPS, _ENOUGH_STEPS, _MOST_STEPS, _SMALLEST_BATCH = 200, 1200, 50_000, 64
_EPOCHS, _FEWEST_EPOCHS_FOR_FOLDS = 120, 15
_MOST_ROWS_ALWAYS_FOLDED, _FEWEST_ROWS_FOR_A_TENTH, _MOST_ROWS_FOR_FOLDS = 10_000, 20_000, 200_000
# A validation an epoch would take a tenth of the time.
_STEPS_IN_A_LONG_EPOCH, _VALIDATIONS, _PATIENCE = 20, 28, 7
_FIRST_TRIAL_SECONDS = 6  # of the usual tower; the bundled spec's first takes about half as long


def fit_to_time(spec: PhoenixSpec, signature: Signature, rows: int, *, is_bundled: bool) -> PhoenixSpec:
    """Leaves alone what the user chose, and all of it if they chose the steps."""
    seconds = budget(spec).seconds
    if signature.family != "table" or not seconds or spec.training.train_steps or spec.HasField("replay"):
        return spec
    fitted = PhoenixSpec()
    fitted.CopyFrom(spec)
    training, gpus = fitted.training, len(machine.visible_gpus())
    workers, speed = spec.resources.workers or gpus or machine.cores(), _CORES_IN_A_GPU if gpus else 1
    trials = _USUAL_TRIALS * (seconds * workers / _USUAL_CORE_SECONDS) ** _GROWTH_OF_TRIALS
    trial_seconds = min(
        seconds / max(trials / workers, _FEWEST_ROUNDS), (budget(spec).trial_seconds or seconds) / 2
    )
    rows_a_second = speed / (
        _SECONDS_A_ROW
        + _SECONDS_AN_INPUT * signature.shape[0]
        + _SECONDS_A_NUMBER * len(signature.number_places)
    )
    if not (training.folds or spec.data.validation_path) and rows > _MOST_ROWS_ALWAYS_FOLDED:
        epochs = trial_seconds * rows_a_second / (rows * (automatic.FOLDS - 1))
        training.folds = (
            automatic.FOLDS if epochs >= _FEWEST_EPOCHS_FOR_FOLDS and rows <= _MOST_ROWS_FOR_FOLDS else 1
        )
        if (
            training.folds == 1
            and rows >= _FEWEST_ROWS_FOR_A_TENTH
            and not training.HasField("holdout_fraction")
        ):
            training.holdout_fraction = 0.1
    folds = automatic.choose_folds(fitted, signature, rows, rows)
    held_out = 0 if spec.data.validation_path else 1 / folds if folds > 1 else training.holdout_fraction
    member_rows, affordable = rows * (1 - held_out), trial_seconds * rows_a_second / folds
    batch = training.batch_size or automatic.usual_table_batch(round(member_rows))
    while not training.batch_size and batch > _SMALLEST_BATCH and affordable / batch < _ENOUGH_STEPS:
        batch //= 2
    steps = min(max(_EPOCHS * member_rows / batch, _ENOUGH_STEPS), _MOST_STEPS, affordable / batch)
    training.batch_size, training.train_steps = batch, max(round(steps), _FEWEST_STEPS)
    if member_rows / batch >= _STEPS_IN_A_LONG_EPOCH and not (
        training.validate_every or training.HasField("patience")
    ):
        training.validate_every, training.patience = math.ceil(training.train_steps / _VALIDATIONS), _PATIENCE
    quick = max(round(_FIRST_TRIAL_SECONDS * rows_a_second / folds / batch), _FEWEST_STEPS)
    if (
        is_bundled
        and spec.user_suggestions
        and quick < training.train_steps
        and not training.first_trial_steps
    ):
        training.first_trial_steps = quick
    return fitted
