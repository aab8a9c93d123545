"""Keeps padded networks on the device, and deals them into the places of their programs for each call."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

import keras
import numpy as np
from keras import ops

from phoenix.core.arrays import Array, NamedArrays, Tensor
from phoenix.training.dense.network import DenseNetwork
from phoenix.training.dense.state import STATE, StateLayout
from phoenix.training.dense.updates import coefficients
from phoenix.training.fold_model import DIVERGED, FoldModel
from phoenix.training.jobs import Plan
from phoenix.training.masked.padding import Masks, Padding
from phoenix.training.masked.program import Examples, Steps, program_for
from phoenix.training.masked.shape import Shape
from phoenix.training.networks import Size
from phoenix.training.phases import PhaseTimes
from phoenix.training.resident import ResidentData
from phoenix.training.schedules import learning_rates

T = TypeVar("T")

_STEPS_PER_CALL, _MOST_ROWS_PER_PREDICTION = 64, 2048
# A call needs about this many copies of the weights, and of each layer's activations.
_COPIES_OF_WEIGHTS, _COPIES_OF_ACTIVATIONS = 24, 8


class StackLayout(NamedTuple):
    """Identifies a compiled program."""

    shape: Shape
    places: int
    batch_size: int


@dataclass(eq=False)
class _Network:
    """Holds one fold's padded state, and what it shares with the trial's other folds."""

    model: FoldModel
    state: Tensor
    plan: Plan
    layout: StackLayout
    padding: Padding
    treatment: Tensor
    masks: Masks
    best_state: Tensor = None  # Most are soon bettered, so it stays on the device until it is needed.

    def own(self, state: Tensor) -> Array:
        return self.padding.unpadded(ops.convert_to_numpy(state))

    def fetch_best_weights(self) -> None:
        if self.best_state is not None:
            self.model.best_weights = self.padding.layout.saved_weights(self.own(self.best_state))
            self.best_state = None


class MaskedStacks:
    """Implements `Networks` for dense towers that come and go. The stacks of all shapes take turns."""

    steps_per_call, steps_per_sync = _STEPS_PER_CALL, 1

    def __init__(self, data: ResidentData, stack_bytes: int, most_places: float, phase: PhaseTimes) -> None:
        self._data, self._stack_bytes, self._most_places, self._phase = data, stack_bytes, most_places, phase
        (table,) = data.examples.inputs.values()
        self._examples = Examples(table, data.examples.targets, data.examples.weights)
        rows = max(map(len, data.validation_rows))
        self._rows_per_prediction = math.ceil(rows / math.ceil(rows / _MOST_ROWS_PER_PREDICTION))
        self._networks: list[_Network] = []
        self._sizes: dict[int, Size] = {}
        self.layouts: set[StackLayout] = set()  # those that it has used, or tried to

    def add(self, bag: list[FoldModel], plan: Plan) -> None:
        """Puts a trial's networks on the device, and compiles their program if it is a new one."""
        job = bag[0].job
        with self._phase("build"):
            network = DenseNetwork(job.candidate, self._data.host.schema)
            fixed = self._data.fixed_weights(job.candidate)
            padding = Padding(StateLayout(network, fixed))
            layout = self._layout(padding.shape, plan)
            is_new = layout not in self.layouts
            self.layouts.add(layout)
            shared = plan, layout, padding, ops.convert_to_tensor(padding.treatment()), padding.masks(fixed)
            added = [
                _Network(model, ops.convert_to_tensor(padding.padded(state)), *shared)
                for model in bag
                if (state := padding.layout.starting_state(model)) is not None
            ]
        if added and is_new:
            with self._phase("compile"):
                self._step(added[:1], _no_steps(layout))
                self._logits(added[:1], [np.zeros(1, int)])
        self._networks += added
        self._sizes[job.trial_id] = Size(network.parameters, network.flops, padding.shape.relative_cost)

    def size(self, trial: int) -> Size:
        return self._sizes[trial]

    def train(self, steps: Mapping[int, range]) -> None:
        for stack in self._stacks(steps):
            with self._phase("gather"):
                taken = _steps_of(stack, steps)
            with self._phase("train"):
                is_finite = self._step(stack, taken)
            for place, network in enumerate(stack):
                network.model.step += int(taken.counts[place])
                if not is_finite[place]:
                    network.model.fail(DIVERGED)

    def validate(self, trials: Collection[int]) -> None:
        with self._phase("evaluate"):
            for stack in self._stacks(trials):
                logits = self._logits(stack, [network.model.row_of_logits for network in stack])
                for network, own in zip(stack, logits, strict=True):
                    network.model.score(own)
        for network in self._live(trials):
            if network.model.validate(network.plan.patience):
                network.best_state = network.state

    def states(self, trial: int) -> dict[FoldModel, NamedArrays]:
        self._fetch_best_weights(trial)
        return {network.model: {STATE: network.own(network.state)} for network in self._live([trial])}

    def remove(self, trial: int) -> None:
        self._fetch_best_weights(trial)
        self._networks = [network for network in self._networks if network.model.job.trial_id != trial]
        del self._sizes[trial]

    def _layout(self, shape: Shape, plan: Plan) -> StackLayout:
        """Gives a larger shape fewer places, since an empty place costs as much as a full one."""
        trials = max(plan.trials_per_stack // shape.relative_cost, 1)
        wanted = trials * len(self._data.host.split)
        rows = shape.members * max(plan.batch_size, self._rows_per_prediction)
        activations = rows * (shape.features + shape.depth * shape.width)
        each = 4 * (_COPIES_OF_WEIGHTS * shape.size + _COPIES_OF_ACTIVATIONS * activations)
        most = max(min(self._stack_bytes // each, self._most_places), 1)
        return StackLayout(shape, math.ceil(wanted / math.ceil(wanted / most)), plan.batch_size)

    def _live(self, trials: Collection[int]) -> list[_Network]:
        return [one for one in self._networks if one.model.job.trial_id in trials and not one.model.done]

    def _stacks(self, trials: Collection[int]) -> Iterator[list[_Network]]:
        """Divides the live networks of these trials into as few stacks as will hold them."""
        by_layout = defaultdict(list)
        for network in self._live(trials):
            by_layout[network.layout].append(network)
        for (_, places, _), networks in by_layout.items():
            yield from (networks[start : start + places] for start in range(0, len(networks), places))

    def _fetch_best_weights(self, trial: int) -> None:
        for network in self._networks:
            if network.model.job.trial_id == trial:
                network.fetch_best_weights()

    def _step(self, stack: list[_Network], steps: Steps) -> Array:
        """Takes the steps, and returns whether each network's weights are still finite."""
        shape, places, _ = stack[0].layout
        full = _filled(stack, places)
        tensors = [one.state for one in full], [one.treatment for one in full]
        states, is_finite = program_for(shape).train(*tensors, _masks_of(full), self._examples, steps)
        for network, state in zip(stack, states, strict=False):
            network.state = state
        return np.asarray(ops.convert_to_numpy(is_finite))

    def _logits(self, stack: list[_Network], rows: list[Array]) -> list[Array]:
        """Returns each network's logits for its own rows. Every call has as many rows, so some repeat."""
        (shape, places, _), size = stack[0].layout, self._rows_per_prediction
        full, calls = _filled(stack, places), max(math.ceil(max(map(len, rows)) / size), 1)
        arguments = [one.state for one in full], _masks_of(full), self._examples.table
        repeated = np.stack([np.resize(own, calls * size) for own in _filled(rows, places)]).astype(np.int32)
        parts = [program_for(shape).predict(*arguments, some) for some in np.split(repeated, calls, axis=1)]
        logits = np.concatenate([ops.convert_to_numpy(part) for part in parts], axis=1)
        return [logits[place, : len(own)].copy() for place, own in enumerate(rows)]


def _no_steps(layout: StackLayout) -> Steps:
    rows, noise = np.zeros((2, _STEPS_PER_CALL, layout.places, layout.batch_size), np.int32)
    return Steps(rows, noise, np.zeros((*rows.shape[:2], 5), np.float32), np.zeros(layout.places, np.int32))


def _steps_of(stack: list[_Network], steps: Mapping[int, range]) -> Steps:
    """Returns the batches and the coefficients of each network's own steps."""
    taken, batch = _no_steps(stack[0].layout), stack[0].layout.batch_size
    for place, network in enumerate(stack):
        model, own = network.model, np.array(steps[network.model.job.trial_id])
        count, hparams = len(own), model.job.candidate.hparams
        draws = model.sample(model.step * batch, count * batch).reshape(2, count, batch)
        taken.rows[:count, place], taken.noise[:count, place] = draws
        rates = learning_rates(hparams, network.plan, own)
        taken.coefficients[:count, place] = np.column_stack([coefficients(hparams, rates, own), rates])
        taken.counts[place] = count
    return taken


def _masks_of(stack: list[_Network]) -> Masks:
    masks: Masks = keras.tree.map_structure(lambda *each: np.stack(each), *(one.masks for one in stack))
    return masks


def _filled(values: Sequence[T], places: int) -> list[T]:
    """Fills a stack's empty places with its first value. What they compute is dropped."""
    return [*values, *[values[0]] * (places - len(values))]
