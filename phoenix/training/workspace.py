"""Compiled programs with their buffers, cached by shape."""

import math
import random
from collections import OrderedDict
from dataclasses import dataclass

import keras
import numpy as np
from keras import ops

from phoenix.arrays import Array, NamedArrays
from phoenix.training.model import build_trainee
from phoenix.training.modes import Mode, Profile, profile
from phoenix.training.optimizers import OPTIMIZERS
from phoenix.training.phases import PhaseTimes
from phoenix.training.program import Controls, Examples, Program, State
from phoenix.training.shape import Shape

# No back end tells the size of a compiled program, so each is counted as this much.
PROGRAM_BYTES = 32 << 20


@dataclass(frozen=True)
class Layout:
    """The sizes of one program's tensors."""

    shape: Shape
    members: int
    batch_size: int
    steps_per_call: int
    rows_per_prediction: int
    data_shape: tuple[int, ...]
    mode: Mode


class Workspace:
    def __init__(self, layout: Layout, examples: Examples, phase: PhaseTimes) -> None:
        self.layout = layout
        with phase("build"):
            trainee = build_trainee(layout.shape)
        model = trainee.model
        self.parameters = sum(math.prod(v.shape) for v in trainee.variables.values())
        names = {id(variable): name for name, variable in trainee.variables.items()}
        self.predicting_layers = [
            layer for layer in model.layers if any(id(v) in names for v in layer.weights)
        ]
        self._slots = OPTIMIZERS[layout.shape.optimizer].initial_slots * layout.shape.turns
        # For State's tensors in order: the saved name, or None for what only training needs.
        self.names = [names.get(id(variable)) for variable in _variables(model)]
        self._trainable_count = len(model.trainable_variables)
        self.rows = np.zeros((layout.steps_per_call, layout.members, layout.batch_size), np.int32)
        self.noise = np.zeros_like(self.rows)
        self.learning_rates = np.zeros(self.rows.shape[:2], np.float32)
        self.program = Program(layout.shape, trainee, layout.mode)
        with phase("compile"):
            self._warm_up([ops.convert_to_numpy(variable) for variable in _variables(model)], examples)

    @property
    def nbytes(self) -> int:
        buffers = self.rows.nbytes + self.noise.nbytes + self.learning_rates.nbytes
        return PROGRAM_BYTES + 4 * self.parameters + buffers

    def initial_tensors(self, seed: int, start: dict[str, list[Array]], fold: int) -> list[Array]:
        """One member's state before its first step: this fold's warm start, or its blocks' initialisers'."""
        random.seed(seed)  # where Keras's initialisers take their seeds from
        np.random.seed(seed)
        drawn = map(ops.convert_to_numpy, _variables(build_trainee(self.layout.shape).model))
        return self._with_slots(
            [
                next((warm[fold] for warm in start.get(name or "", ()) if warm.shape[1:] == cold.shape), cold)
                for name, cold in zip(self.names, drawn, strict=True)
            ]
        )

    def stack(self, members: list[list[Array]]) -> State:
        """Puts members' flat lists of tensors on the device."""
        tensors = iter([ops.convert_to_tensor(np.stack(values)) for values in zip(*members, strict=True)])
        variables = [next(tensors) for _ in self.names]
        count, slots = self._trainable_count, self._slots
        return State(
            variables[:count], variables[count:], [[next(tensors) for _ in slots] for _ in range(count)]
        )

    def named(self, values: list[Array]) -> NamedArrays:
        return {name: value for name, value in zip(self.names, values, strict=True) if name}

    def controls(self, numbers: dict[str, list[float]], steps_done: int, count: int) -> Controls:
        by_name = {name: np.array(values, np.float32) for name, values in numbers.items()}
        # Arrays, not Python numbers, which TensorFlow would compile in.
        counters = np.array(steps_done, np.int32), np.array(count, np.int32)
        return Controls(self.rows, self.noise, self.learning_rates, by_name, *counters)

    def _with_slots(self, variables: list[Array]) -> list[Array]:
        trainable = variables[: self._trainable_count]
        return variables + [np.full_like(weight, value) for weight in trainable for value in self._slots]

    def _warm_up(self, variables: list[Array], examples: Examples) -> None:
        layout = self.layout
        state = self.stack([self._with_slots(variables)] * layout.members)
        off = {name: [0.0] * layout.members for name in layout.shape.numbers}
        count, *steps = examples.weights.shape
        rows = np.zeros((layout.members, layout.rows_per_prediction), np.int32)
        if width := layout.shape.guide_width:
            examples = examples._replace(guides=ops.zeros((layout.members * count, *steps, width)))
        guides = [np.zeros((*rows.shape, *steps, width), np.float32)] if layout.shape.frozen_towers else []
        _, losses = self.program.train(state, examples, self.controls(off, 0, 0))
        logits = self.program.predict(state.trainable, state.non_trainable, examples.features, rows, *guides)
        ops.convert_to_numpy(losses), ops.convert_to_numpy(logits)  # wait for a device that runs ahead


class WorkspaceCache:
    """Keeps the most recently used workspaces, up to `max_bytes`."""

    def __init__(self, max_bytes: int = 512 << 20) -> None:
        self.max_bytes = max_bytes
        self.compilations = 0
        self._workspaces: OrderedDict[Layout, Workspace] = OrderedDict()
        self._profiles: dict[Shape, Profile] = {}

    def __len__(self) -> int:
        return len(self._workspaces)

    @property
    def nbytes(self) -> int:
        return sum(workspace.nbytes for workspace in self._workspaces.values())

    def lookup(self, layout: Layout, examples: Examples, phase: PhaseTimes) -> Workspace:
        workspace = self._workspaces.pop(layout, None)
        if workspace is None:
            workspace = Workspace(layout, examples, phase)
            self.compilations += 1
        self._workspaces[layout] = workspace
        while self.nbytes > self.max_bytes:
            self._workspaces.popitem(last=False)
        return workspace

    def profile(self, shape: Shape) -> Profile:
        if shape not in self._profiles:
            self._profiles[shape] = profile(build_trainee(shape).model)
        return self._profiles[shape]


def _variables(model: keras.Model) -> list[keras.Variable]:
    return [*model.trainable_variables, *model.non_trainable_variables]
