"""The choices that a spec leaves open. They are made once, and stored with the run."""

import math

from phoenix.metrics import Task
from phoenix.spec.generated.phoenix_spec_pb2 import DataSpec, PhoenixSpec
from phoenix.spec.support import STRATEGIES, strategy_name

_FOLDS = 5
_MOST_ROWS_FOR_FOLDS = 50_000
# From this many training rows on, that batch size.
_BATCH_SIZES = ((200_000, 1024), (50_000, 512), (10_000, 256), (2_000, 128), (300, 64), (0, 32))
_EPOCHS = 100
_FEWEST_STEPS, _MOST_STEPS = 1_000, 3_000
_FEWEST_EPOCHS = 3
_FEWEST_STEPS_BETWEEN_VALIDATIONS = 20
_FEWEST_VALIDATIONS = 10


def choose_folds(spec: PhoenixSpec, rows: int) -> int:
    if spec.training.folds:
        return spec.training.folds
    return 1 if spec.data.validation_path or rows > _MOST_ROWS_FOR_FOLDS else min(_FOLDS, rows)


def resolve(spec: PhoenixSpec, task: Task, folds: int, training_rows: int) -> PhoenixSpec:
    """`training_rows` is what one member trains on."""
    resolved = PhoenixSpec()
    resolved.CopyFrom(spec)
    resolved.problem_type = PhoenixSpec.DNN
    if not spec.HasField("replay"):
        resolved.search_type = STRATEGIES[strategy_name(spec)]
    resolved.data.task = DataSpec.CLASSIFICATION if task == "classification" else DataSpec.REGRESSION
    training = resolved.training
    training.folds = folds
    usual_batch = next(size for rows, size in _BATCH_SIZES if training_rows >= rows)
    training.batch_size = min(training.batch_size or usual_batch, training_rows)
    epoch = math.ceil(training_rows / training.batch_size)
    usual_steps = max(min(max(_EPOCHS * epoch, _FEWEST_STEPS), _MOST_STEPS), _FEWEST_EPOCHS * epoch)
    training.train_steps = training.train_steps or usual_steps
    training.validate_every = training.validate_every or min(
        max(epoch, _FEWEST_STEPS_BETWEEN_VALIDATIONS),
        2 * epoch,  # a tiny table overfits within a few
        math.ceil(training.train_steps / _FEWEST_VALIDATIONS),
    )
    # Written out, so that a later release's defaults change neither this run nor its replays.
    training.patience, training.schedule = training.patience, training.schedule
    return resolved
