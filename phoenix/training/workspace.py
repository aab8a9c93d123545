"""Caches compiled programs together with their buffers."""

import itertools
import math
from collections import OrderedDict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
from keras import ops

from phoenix.core.arrays import Array, NamedArrays
from phoenix.features.embeddings import FREQUENCIES
from phoenix.models.sizes import size_of
from phoenix.training import backend
from phoenix.training.compilation import CompileOptions, ModelTraits, traits_of
from phoenix.training.config import ProgramConfig
from phoenix.training.first_weights import FirstWeights, values_of
from phoenix.training.fold_model import FoldModel
from phoenix.training.latency import Latencies
from phoenix.training.model import TrainingModel, build_seeded, variables_of
from phoenix.training.optimizers import OPTIMIZERS
from phoenix.training.phases import PhaseTimes
from phoenix.training.program import Controls, DeviceData, Program, State
from phoenix.training.resident import ResidentData

T = TypeVar("T")

# No back end tells the size of a compiled program, so each is counted as this much.
PROGRAM_BYTES = 32 << 20


@dataclass(frozen=True)
class ProgramLayout:
    """Identifies a compiled program by its config, how it is compiled, and the sizes of its tensors."""

    config: ProgramConfig
    stack_size: int
    batch_size: int
    steps_per_call: int
    rows_per_prediction: int
    input_shapes: tuple[tuple[int, ...], ...]
    sequence_steps: int
    options: CompileOptions


class Workspace:
    """Holds one compiled program, and the buffers through which stacks use it."""

    def __init__(
        self, layout: ProgramLayout, training_model: TrainingModel, examples: DeviceData, phase: PhaseTimes
    ) -> None:
        """Compiles the program. `training_model` must have been built with seed 0."""
        self.layout, model = layout, training_model.model
        with phase("build"):
            self._first_weights = FirstWeights(layout.config, training_model)
            # Validation stays in full precision, as `predict` is.
            is_mixed = layout.options.mixed_precision
            stepped = build_seeded(layout.config, 0, mixed_precision=True) if is_mixed else training_model
        self.parameters = sum(math.prod(v.shape) for v in training_model.variables.values())
        names = {id(variable): name for name, variable in training_model.variables.items()}
        predicting = [layer for layer in model.layers if any(id(v) in names for v in layer.weights)]
        self.flops = size_of(predicting, layout.sequence_steps, training_model.repeats).flops
        self.flops *= 2 if layout.config.own and layout.config.own.averages_flips else 1
        self._slots = OPTIMIZERS[layout.config.optimizer].initial_slots * layout.config.turns
        # Each variable has the name that it is saved by, or None if only training needs it.
        self.names = [names.get(id(variable)) for variable in variables_of(model)]
        self._trainable_count = len(model.trainable_variables)
        unsaved = (f"training/{number}" for number in itertools.count())
        variables = [name or next(unsaved) for name in self.names]
        trainable = variables[: self._trainable_count]
        # A checkpoint gives these names to the tensors of a model's state, in the order of `_with_slots`.
        self.state_names = [
            *variables,
            *(f"{name}/slot{number}" for name in trainable for number in range(len(self._slots))),
            *(f"{name}/average" for name in trainable if "weight_averaging" in layout.config.numbers),
        ]
        self.rows = np.zeros((layout.steps_per_call, layout.stack_size, layout.batch_size), np.int32)
        self.noise = np.zeros_like(self.rows)
        self.learning_rates = np.zeros(self.rows.shape[:2], np.float32)
        self.program = Program(layout.config, stepped, model, layout.options)
        with phase("compile"):
            self._warm_up(values_of(training_model), examples)

    @property
    def nbytes(self) -> int:
        buffers = self.rows.nbytes + self.noise.nbytes + self.learning_rates.nbytes
        return PROGRAM_BYTES + 4 * self.parameters + buffers

    def can_resume(self, fold_model: FoldModel, data: ResidentData) -> bool:
        """Returns False if a user's block or the auxiliary head has changed since the checkpoint."""
        if not (saved := fold_model.saved_state(self.state_names)):
            return saved is not None
        return list(map(np.shape, saved)) == list(map(np.shape, self.initial_tensors(fold_model, data)))

    def starting_tensors(self, fold_model: FoldModel, data: ResidentData) -> list[Array]:
        """Returns the state that a model trains from, which is its checkpoint's if it has one."""
        if checkpoint := fold_model.job.checkpoint:
            return fold_model.restore(checkpoint, self.state_names)
        return self.initial_tensors(fold_model, data)

    def initial_tensors(self, fold_model: FoldModel, data: ResidentData) -> list[Array]:
        """Returns a model's state before its first step, from its fold's warm start or the initialisers."""
        tensors, has_fixed = [], len(self.names) > self._trainable_count
        fixed = data.fixed_weights(fold_model.job.candidate) if has_fixed else {}
        for name, cold in zip(self.names, self._first_weights(fold_model.seed), strict=True):
            if name and name.endswith(FREQUENCIES):
                cold = cold * np.float32(fold_model.job.candidate.hparams.get("frequency_scale", 1))
            elif name:
                cold = fixed.get(name, cold)
            tensors.append(fold_model.first_value(name or "", cold))
        return self._with_slots(tensors)

    def stack(self, fold_models: list[list[Array]]) -> State:
        """Stacks the models' flat lists of tensors, and puts them on the device."""
        fold_models = self.padded(fold_models)
        tensors = iter([ops.convert_to_tensor(np.stack(values)) for values in zip(*fold_models, strict=True)])
        variables = [next(tensors) for _ in self.names]
        count = self._trainable_count
        slots = [[next(tensors) for _ in self._slots] for _ in range(count)]
        return State(variables[:count], variables[count:], slots, averages=list(tensors))

    def padded(self, values: list[T]) -> list[T]:
        """Fills the empty places of a stack with copies of its first model's value."""
        return values + values[:1] * (self.layout.stack_size - len(values))

    def named(self, values: list[Array]) -> NamedArrays:
        """Names the values of the model's variables, and drops those that only training needs."""
        return {name: value for name, value in zip(self.names, values, strict=True) if name}

    def controls(self, numbers: dict[str, list[float]], steps_done: int, count: int) -> Controls:
        """Returns the arguments for one call that trains, given each model's numeric hyperparameters."""
        by_name = {name: np.array(self.padded(values), np.float32) for name, values in numbers.items()}
        # These are arrays, because TensorFlow would compile Python's numbers into the program.
        counters = np.array(steps_done, np.int32), np.array(count, np.int32)
        return Controls(self.rows, self.noise, self.learning_rates, by_name, *counters)

    def _with_slots(self, variables: list[Array]) -> list[Array]:
        """Appends the optimiser's slot variables, and the weights' moving averages if there are any."""
        trainable = variables[: self._trainable_count]
        slots = [np.full_like(weight, value) for weight in trainable for value in self._slots]
        return variables + slots + (trainable if "weight_averaging" in self.layout.config.numbers else [])

    def _warm_up(self, variables: list[Array], examples: DeviceData) -> None:
        """Calls both functions once, which compiles them. With an accelerator, they compile side by side."""
        layout = self.layout
        state = self.stack([self._with_slots(variables)])
        off = {name: [0.0] for name in layout.config.numbers}
        count, *steps = examples.weights.shape
        rows = np.zeros((layout.stack_size, layout.rows_per_prediction), np.int32)
        if width := layout.config.frozen_logits_width:
            examples = examples._replace(frozen_logits=ops.zeros((layout.stack_size * count, *steps, width)))
        frozen = [np.zeros((*rows.shape, *steps, width), np.float32)] if layout.config.frozen_towers else []

        def train() -> None:  # Reading a result waits until the device has finished.
            ops.convert_to_numpy(self.program.train(state, examples, self.controls(off, 0, 0))[1])

        def predict() -> None:
            ops.convert_to_numpy(self.program.predict(*state.validated, examples.inputs, rows, *frozen))

        if not backend.has_accelerator():
            train(), predict()  # type: ignore[func-returns-value]
            return
        with ThreadPoolExecutor(1) as spare_core:
            compiled = spare_core.submit(predict)
            train()
            compiled.result()


class WorkspaceCache:
    """Keeps the most recently used workspaces, up to `max_bytes`."""

    def __init__(self, max_bytes: int = 512 << 20) -> None:
        self.max_bytes = max_bytes
        self.compilations = 0
        self.latencies = Latencies()
        self._workspaces: OrderedDict[ProgramLayout, Workspace] = OrderedDict()
        self.largest_stacks: dict[ProgramConfig, int] = {}  # A larger stack has run out of memory.
        self._built: tuple[ProgramConfig, TrainingModel] | None = None
        self._traits: dict[ProgramConfig, ModelTraits] = {}

    def __len__(self) -> int:
        return len(self._workspaces)

    @property
    def nbytes(self) -> int:
        return sum(workspace.nbytes for workspace in self._workspaces.values())

    def lookup(self, layout: ProgramLayout, examples: DeviceData, phase: PhaseTimes) -> Workspace:
        """Returns the workspace for a layout, and compiles it first unless it is cached."""
        if (workspace := self._workspaces.pop(layout, None)) is None:
            workspace = Workspace(layout, self._training_model(layout.config, phase), examples, phase)
            self.compilations += 1
        self._workspaces[layout] = workspace
        while self.nbytes > self.max_bytes:
            self._workspaces.popitem(last=False)
        return workspace

    def traits(self, config: ProgramConfig, phase: PhaseTimes) -> ModelTraits:
        """Returns the traits of a config's model, which is built only the first time."""
        if config not in self._traits:
            self._traits[config] = traits_of(self._training_model(config, phase))
        return self._traits[config]

    def _training_model(self, config: ProgramConfig, phase: PhaseTimes) -> TrainingModel:
        if not self._built or self._built[0] != config:
            with phase("build"):
                self._built = config, build_seeded(config, 0)
        return self._built[1]
