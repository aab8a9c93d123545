"""Holds the recipe by which a table's student learns from synthetic rows, for `refit` and `distill` alike."""

import logging
import math
from dataclasses import replace

from phoenix.core.candidate import Candidate, Distillation, TrialConfig
from phoenix.core.errors import UserError
from phoenix.core.hyperparameters import Hparams
from phoenix.core.schema import Schema
from phoenix.core.trial import Trial
from phoenix.features.pipeline import Pipeline
from phoenix.runs.folder import Run
from phoenix.training.synthetic import is_a_table, room_for_synthetic_rows

logger = logging.getLogger(__name__)

_SYNTHETIC_FOR_EACH_REAL, _MOST_ROWS = 32, 160_000  # The most counts the real rows too.
_FEWEST_FOR_EACH_REAL = 2  # With fewer, the student of `phoenix distill` trains as any trial does.
_MOST_LOGITS = 1 << 26
_EPOCHS, _VALIDATIONS = 16, 10
_USUAL_BATCH_SIZE, _MOST_GROWTH_OF_A_BATCH = 256, 4
# On a real row the label outweighs the teacher, but over all rows the teacher outweighs the labels.
_LABELS_WEIGHT = 3
# The teacher's smooth labels keep a student from overfitting, and these would only keep it from imitating.
_REGULARIZERS = "dropout_rate", "input_dropout_rate", "weight_decay", "l2_regularization"


def can_be_taught(schema: Schema, rows: int) -> bool:
    """Returns whether the data is a plain table, and a teacher's logits for all of it fit in memory."""
    return is_a_table(schema) and rows * schema.outputs <= _MOST_LOGITS


def usual_synthetic_rows(schema: Schema, rows: int, folds: int) -> int:
    """Returns the number of synthetic rows for each fold. A long table needs none."""
    wanted = min(_SYNTHETIC_FOR_EACH_REAL * rows, _MOST_ROWS - rows)
    return max(min(wanted, room_for_synthetic_rows(schema, rows, folds)), 0)


def student_batch_size(trials_batch_size: int) -> int:
    """Returns a batch size that is quicker for each row than the one which suits a small table."""
    return max(min(_MOST_GROWTH_OF_A_BATCH * trials_batch_size, _USUAL_BATCH_SIZE), trials_batch_size)


def student_steps(rows: int, batch_size: int) -> int:
    """Returns the steps that a student needs for this many real and synthetic rows."""
    return math.ceil(_EPOCHS * rows / batch_size)


def usual_distillation(rows: int, synthetic_rows: int) -> Distillation:
    """Returns a loss that learns from both the teacher and the real rows' labels."""
    strength = max(1 / _LABELS_WEIGHT, _LABELS_WEIGHT * rows / (rows + synthetic_rows))
    return Distillation("ADAPTIVELY_BALANCE_LOSSES", strength=round(strength, 2))


def as_student(tower: Candidate, config: TrialConfig) -> Candidate:
    """Returns the tower without its regularisers, to be trained as `config` says."""
    hparams: Hparams = {name: 0.0 if name in _REGULARIZERS else own for name, own in tower.hparams.items()}
    every = math.ceil((config.train_steps or 1) / _VALIDATIONS)
    return replace(tower, hparams=hparams, config=replace(config, validate_every=every))


def as_long_as_its_teacher(student: Candidate, run: Run, teacher: Trial) -> Candidate:
    """Gives a student without steps those of the teacher's longest tower, if they are more than the run's.

    The steps of a search that screens its candidates are far too few for a finished model.
    """
    configs = (run.history.get(tower.trial).candidate.config for tower in teacher.towers)
    longest = max(configs, key=lambda config: config.train_steps or 0)
    if student.config.train_steps or (longest.train_steps or 0) <= run.settings.training.train_steps:
        return student
    own = replace(student.config, train_steps=longest.train_steps, validate_every=longest.validate_every)
    return replace(student, config=own)


def student_of_a_run(run: Run, student: Candidate, synthetic_rows: int | None) -> Candidate:
    """Gives the student of `phoenix distill` synthetic rows, by default as many as suit the run's data."""
    config, training = student.config, run.settings.training
    schema, rows = run.preprocessing(Pipeline.from_json).schema, len(run.fold_of_row())
    folds, batch_size = len(run.folds().split), student_batch_size(training.batch_size)
    if synthetic_rows is None:
        # Every fold trains a network, so each gets half of a refit's rows, and sees them twice at least.
        seen_twice = (config.train_steps or math.inf) * batch_size / 2
        synthetic_rows = int(min(usual_synthetic_rows(schema, rows, folds) / 2, seen_twice))
        loss = config.distillation
        ignores_the_teacher = loss and loss.loss == "ADAPTIVELY_BALANCE_LOSSES" and not loss.strength
        if ignores_the_teacher or synthetic_rows < _FEWEST_FOR_EACH_REAL * rows:
            return student
    if not synthetic_rows:
        return student
    if not is_a_table(schema):
        raise UserError("--synthetic_rows is for a table without text, images or sounds.")
    if synthetic_rows > (room := room_for_synthetic_rows(schema, rows, folds)):
        raise UserError(f"--synthetic_rows is {synthetic_rows:,}, but this table has room for only {room:,}.")
    steps = config.train_steps or max(student_steps(rows + synthetic_rows, batch_size), training.train_steps)
    logger.info(
        f"The student takes {steps:,} steps of {batch_size:,} rows. The teacher labels {synthetic_rows:,} "
        "synthetic rows for each fold (see --synthetic_rows)."
    )
    return as_student(
        student, replace(config, synthetic_rows=synthetic_rows, train_steps=steps, batch_size=batch_size)
    )
