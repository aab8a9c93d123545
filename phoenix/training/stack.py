"""A stack trains several models that share a program in one call."""

import math
from collections.abc import Collection, Mapping
from operator import getitem
from typing import NamedTuple

import keras
import numpy as np
from keras import ops

from phoenix.core.arrays import Array, NamedArrays
from phoenix.training.fold_model import DIVERGED, FoldModel
from phoenix.training.jobs import Plan
from phoenix.training.networks import Size
from phoenix.training.phases import PhaseTimes
from phoenix.training.resident import ResidentData
from phoenix.training.schedules import learning_rates
from phoenix.training.workspace import Workspace

ModelState = tuple[FoldModel, list[Array]]  # a model, and its own slice of each tensor of the stack


class TrainingContext(NamedTuple):
    """Holds what all stacks of one training loop share."""

    workspace: Workspace
    data: ResidentData
    plan: Plan
    phase: PhaseTimes


class Stack:
    """Steps and validates its models together.

    A model that is done is stepped with the rest until the stack is repacked, but it is never read again.
    """

    def __init__(self, states: list[ModelState], context: TrainingContext) -> None:
        self.workspace, self._data, self._plan, self._phase = context
        self._models = [model for model, _ in states]
        numbers = [model.job.numbers for model in self._models]
        self._numbers = {
            name: [own[name] for own in numbers] for name in self.workspace.layout.config.numbers
        }
        self.state = self.workspace.stack([tensors for _, tensors in states])
        frozen_logits = [model.frozen_logits for model in self._models if model.frozen_logits is not None]
        self._frozen_logits = self.workspace.padded(frozen_logits)
        self._feed = self._data.feed(self._models[0], self._plan.batch_size, self._frozen_logits)

    def live(self, trials: Collection[int] | None = None) -> list[tuple[int, FoldModel]]:
        """Returns the models that are not done, with their positions. `trials` limits them to these ids."""
        live = ((place, model) for place, model in enumerate(self._models) if not model.done)
        return [(place, model) for place, model in live if trials is None or model.job.trial_id in trials]

    def train(self, steps_done: int, count: int) -> None:
        """Takes `count` steps, and fails each model whose loss is not finite."""
        if not (live := self.live()):
            return
        workspace, batch = self.workspace, self._plan.batch_size
        with self._phase("gather"):
            steps = np.arange(steps_done, steps_done + count)
            for place, model in live:
                draws = model.sample(steps_done * batch, count * batch).reshape(2, count, batch)
                workspace.rows[:count, place], workspace.noise[:count, place] = draws
                hparams = model.job.candidate.hparams
                workspace.learning_rates[:count, place] = learning_rates(hparams, self._plan, steps)
            examples = self._feed(workspace.rows, count)
            controls = workspace.controls(self._numbers, steps_done, count)
        with self._phase("train"):
            self.state, losses = workspace.program.train(self.state, examples, controls)
            finite = np.isfinite(ops.convert_to_numpy(losses))
        for place, model in live:
            model.step = steps_done + count
            if not finite[place]:
                model.fail(DIVERGED)

    def score(self, trials: Collection[int]) -> None:
        """Scores the live models of these trials on their validation rows."""
        with self._phase("evaluate"):
            logits = self._validation_logits() if self.live(trials) else []
            for place, model in self.live(trials):
                model.score(logits[place])

    def keep_improved(self, trials: Collection[int]) -> None:
        """Keeps the weights of those that have improved. Every stack must have been scored first."""
        patience = self._plan.patience
        improved = [(place, model) for place, model in self.live(trials) if model.validate(patience)]
        with self._phase("save"):
            weights = _on_host(self.state.validated) if improved else []
            for place, model in improved:
                model.best_weights = self.workspace.named([np.array(values[place]) for values in weights])

    def unpacked(self, trials: Collection[int] | None = None) -> list[ModelState]:
        """Returns the live models with their tensors, only those of `trials` if it is given."""
        live = self.live(trials)
        tensors = _on_host(self.state) if live else []
        return [(model, [values[place] for values in tensors]) for place, model in live]

    def _validation_logits(self) -> list[Array]:
        """Returns each model's logits for its labelled validation rows or steps."""
        size, host = self.workspace.layout.rows_per_prediction, self._data.host
        parts = [[np.zeros((0, host.schema.outputs), np.float32)] for _ in self._models]
        for start in range(0, max(len(model.validation_rows) for model in self._models), size):
            wanted = [model.validation_rows[start : start + size] for model in self._models]
            # Every call has the same number of rows, so a short one is filled up by repeats.
            rows = np.stack(self.workspace.padded([np.resize(some, size) for some in wanted]))
            inputs = [*self._data.inputs_at(rows)]
            if self.workspace.layout.config.frozen_towers:
                inputs.append(np.stack(list(map(getitem, self._frozen_logits, rows))))
            logits = ops.convert_to_numpy(self.workspace.program.predict(*self.state.validated, *inputs))
            for part, some, values in zip(parts, wanted, logits, strict=False):
                labelled = host.weights[some] > 0
                labelled = labelled[:, : values.shape[1]] if labelled.ndim == 2 else labelled
                part.append(values[: len(some)][labelled])
        return [np.concatenate(part) for part in parts]


class Stacks:
    """Implements `Networks` with as many stacks as the models need, which take turns."""

    def __init__(self, bags: list[list[FoldModel]], context: TrainingContext) -> None:
        workspace, data, _, self._phase = self._context = context
        layout = workspace.layout
        self.steps_per_call, self.steps_per_sync = layout.steps_per_call, layout.options.steps_per_sync
        self._size = layout.stack_size
        with self._phase("build"):
            states = [(fold, workspace.starting_tensors(fold, data)) for bag in bags for fold in bag]
            self._pack([(fold, tensors) for fold, tensors in states if not fold.done])

    def size(self, trial: int) -> Size:
        return Size(self._context.workspace.parameters, self._context.workspace.flops)

    def train(self, steps: Mapping[int, range]) -> None:
        (shared,) = set(steps.values())  # Its trials start together, and follow one plan.
        self._repack()
        for stack in self._stacks:
            stack.train(shared.start, len(shared))

    def validate(self, trials: Collection[int]) -> None:
        for stack in self._stacks:
            stack.score(trials)
        for stack in self._stacks:
            stack.keep_improved(trials)

    def states(self, trial: int) -> dict[FoldModel, NamedArrays]:
        names = self._context.workspace.state_names
        unpacked = (states for stack in self._stacks for states in stack.unpacked([trial]))
        return {model: dict(zip(names, tensors, strict=True)) for model, tensors in unpacked}

    def remove(self, trial: int) -> None:
        """Does nothing, because the next repacking drops its models."""

    def _pack(self, states: list[ModelState]) -> None:
        starts = range(0, len(states), self._size)
        self._stacks = [Stack(states[start : start + self._size], self._context) for start in starts]

    def _repack(self) -> None:
        """Drops the models that are done from their stacks, once that saves a whole stack."""
        self._stacks = [stack for stack in self._stacks if stack.live()]
        if math.ceil(sum(len(stack.live()) for stack in self._stacks) / self._size) < len(self._stacks):
            with self._phase("gather"):
                self._pack([states for stack in self._stacks for states in stack.unpacked()])


def _on_host(tensors: object) -> list[Array]:
    return [ops.convert_to_numpy(tensor) for tensor in keras.tree.flatten(tensors)]
