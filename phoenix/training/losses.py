"""Computes a batch's loss against its labels or its teacher."""

import dataclasses
from dataclasses import dataclass

from keras import ops

from phoenix.core.arrays import Tensor
from phoenix.core.candidate import StudentLoss
from phoenix.core.schema import Schema, TaskTargets
from phoenix.features.registry import TARGETS
from phoenix.providers import call_for_task, get_provider


@dataclass(frozen=True)
class TeacherOutput:
    """Holds a teacher's logits for a batch, and says how the student learns from them."""

    loss: StudentLoss
    logits: Tensor  # If some rows are synthetic, a last value after these is 1 for a real row.
    temperature: Tensor
    strength: Tensor


def training_loss(
    schema: Schema,
    logits: Tensor,
    targets: Tensor,
    weights: Tensor,
    smoothing: Tensor = None,
    turn: Tensor = None,
    teacher: TeacherOutput | None = None,
) -> Tensor:
    """Sums the loss over each row's steps and tasks, and averages it over the rows.

    If tasks alternate, `turn` is the number of the one that counts.
    """

    def flat(values: Tensor) -> Tensor:
        return ops.reshape(values, (-1, *values.shape[2:])) if schema.per_step else values

    if (members := (logits.shape[0] or 0) // weights.shape[0]) > 1:  # Each shared member has its own row.
        targets, weights = (_repeated(part, members) for part in (targets, weights))
        teacher = teacher and dataclasses.replace(teacher, logits=_repeated(teacher.logits, members))
    total, logits = 0, flat(logits)
    parts = schema.split_targets(flat(targets), flat(weights), ops.cast)
    for number, part in enumerate(parts):
        own = logits[:, part.outputs] if schema.is_multitask else logits
        if teacher is None:
            losses = _against_labels(part, own, smoothing, schema.provider)
        else:
            losses = _against_teacher(part, own, flat(teacher.logits)[:, part.outputs], teacher)
            if teacher.loss == "ADAPTIVELY_BALANCE_LOSSES":
                is_real = teacher.logits[:, -1] if teacher.logits.shape[-1] > schema.outputs else 1
                against_labels = _against_labels(part, own, smoothing, schema.provider)
                losses = is_real * against_labels + teacher.strength * losses
        loss = ops.sum(part.weights * losses)
        total += loss if turn is None else loss * ops.cast(ops.equal(turn, number), "float32")
    return total / weights.shape[0]


def _repeated(rows: Tensor, times: int) -> Tensor:
    return ops.reshape(ops.stack([rows] * times, axis=1), (-1, *rows.shape[1:]))


def _against_labels(task: TaskTargets, logits: Tensor, smoothing: Tensor, provider: str | None) -> Tensor:
    if provider:
        losses = call_for_task(get_provider(provider).loss, task.task_name, task.labels, logits)
        if losses is not None:
            return ops.reshape(losses, ops.shape(task.weights))
    return TARGETS[task.field.kind].training_loss(logits, task.targets, smoothing)


def _against_teacher(task: TaskTargets, logits: Tensor, taught: Tensor, teacher: TeacherOutput) -> Tensor:
    target = TARGETS[task.field.kind]
    if teacher.loss == "MSE_LOGITS" or not target.has_probabilities:
        return ops.mean(ops.square(logits - taught), axis=-1)
    softened = target.activation(taught / teacher.temperature)
    if teacher.loss == "MSE_SOFTMAX":
        return ops.mean(ops.square(target.activation(logits) - softened), axis=-1)
    return target.cross_entropy(logits, softened)
