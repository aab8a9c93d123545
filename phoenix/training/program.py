"""Compiles two functions over a stack of models: many training steps in one call, and a forward pass."""

import itertools
import re
from collections.abc import Callable
from operator import itemgetter
from typing import NamedTuple

import keras
import numpy as np
from keras import ops

from phoenix.core.arrays import Tensor
from phoenix.models.saved import SCALE, TUNED, UNDECAYED
from phoenix.training import backend
from phoenix.training.backend import Tree
from phoenix.training.compilation import CompileOptions
from phoenix.training.config import ProgramConfig
from phoenix.training.cpu_kernels import as_own_graph, use_faster_kernels
from phoenix.training.losses import TeacherOutput, training_loss
from phoenix.training.model import TrainingModel, layers_of, model_inputs
from phoenix.training.optimizers import OPTIMIZERS

Inputs = dict[str, Tensor]

_KERNEL_OF_A_BLOCK = re.compile(r"(tower\d+/)?\d+/[^/]+/\d+_\w*kernel")


class State(NamedTuple):
    """Holds the variables of a stack. Every tensor has a leading axis of models."""

    trainable: list[Tensor]
    non_trainable: list[Tensor]
    slots: list[list[Tensor]]  # the optimiser's slots for each trainable tensor, the next task's first
    averages: list[Tensor]  # the moving averages of the trainable tensors, if weights are averaged

    @property
    def validated(self) -> tuple[list[Tensor], list[Tensor]]:
        """The trainable and other variables that are validated and saved."""
        return self.averages or self.trainable, self.non_trainable


class DeviceData(NamedTuple):
    """Holds the rows that are on the device, from which each step takes its batch."""

    inputs: Inputs
    targets: Tensor
    weights: Tensor
    frozen_logits: Tensor = None  # a teacher's or frozen towers' logits for all rows, model after model


class Controls(NamedTuple):
    """Says what one call of `train` is to do. Only the first `count` steps of each buffer are read."""

    rows: Tensor  # (steps, models, batch)
    noise: Tensor  # (steps, models, batch)
    learning_rates: Tensor  # (steps, models)
    numbers: dict[str, Tensor]  # (models,)
    steps_done: Tensor
    count: Tensor


class Program:
    """Holds the compiled `train` and `predict` functions for one ProgramConfig."""

    def __init__(
        self,
        config: ProgramConfig,
        training_model: TrainingModel,
        validated: keras.Model,
        options: CompileOptions,
    ) -> None:
        """Compiles `training_model` for `train`, and `validated`, which is in float32, for `predict`."""
        self._validated = validated
        self._config, self._model, self._trims = config, training_model.model, options.trims
        scales = {id(v) for name, v in training_model.variables.items() if name.endswith(UNDECAYED)}
        tuned = {id(v) for name, v in training_model.variables.items() if f"/{TUNED}" in name}
        names = {id(variable): name for name, variable in training_model.variables.items()}
        self._rate_factors = [
            _rate_factor(names.get(id(variable), "")) for variable in training_model.model.trainable_variables
        ]
        self._decays = [
            id(variable) not in scales | tuned for variable in training_model.model.trainable_variables
        ]
        self._loss_shares = training_model.loss_shares
        optimizer, kernels = OPTIMIZERS[config.optimizer], _kernels_of_blocks(training_model)
        self._optimizers = [
            optimizer.for_kernels if optimizer.for_kernels and id(variable) in kernels else optimizer
            for variable in training_model.model.trainable_variables
        ]
        self._devices, self._steps_per_sync = options.devices, options.steps_per_sync
        if options.devices > 1:
            self._mirror = backend.across_devices(options.devices)
            _share_batch_statistics(training_model.model)
        is_plain = backend.HAS_PLAIN_GRAPHS and not (options.xla or options.stepwise)
        self._step_in_loop: Callable[..., tuple[State, Tensor]] = self._step
        if is_plain and options.devices == 1 and not backend.has_accelerator():
            use_faster_kernels(layers_of(training_model.model))
            self._step_in_loop = self._step if options.trims else as_own_graph(self._step)
        self.predict = backend.compile_function(self._predict, xla=options.xla)
        self.train: Callable[[State, DeviceData, Controls], tuple[State, Tensor]]
        if options.xla or is_plain:
            self.train = backend.compile_function(self._train, xla=options.xla)
        else:
            self.train = self._train_stepwise
            self._compiled_step = backend.compile_function(self._step, xla=True)

    def _train(self, state: State, examples: DeviceData, controls: Controls) -> tuple[State, Tensor]:
        """Returns the new state, and the sum of each model's batch losses."""
        start = state, ops.zeros_like(controls.learning_rates[0])
        if self._steps_per_sync > 1:
            return self._train_with_few_syncs(start, examples, controls)
        step = self._step_in_loop
        return backend.loop(0, controls.count, lambda n, last: step(n, last, examples, controls), start)

    def _train_with_few_syncs(
        self, start: tuple[State, Tensor], examples: DeviceData, controls: Controls
    ) -> tuple[State, Tensor]:
        """Takes the steps in inner loops of a constant count, and discards those beyond `controls.count`.

        On a GPU, XLA copies a loop's condition to the host at each iteration, unless its count is a constant.
        """
        size, last = self._steps_per_sync, controls.rows.shape[0] - 1

        def step(index: Tensor, before: tuple[State, Tensor]) -> tuple[State, Tensor]:
            # An index that depended on the count would make TensorFlow compile again for each count.
            after = self._step(ops.minimum(index, last), before, examples, controls)
            is_wanted = index < controls.count
            return keras.tree.map_structure(lambda new, old: ops.where(is_wanted, new, old), after, before)

        def steps(sync: Tensor, carried: tuple[State, Tensor]) -> tuple[State, Tensor]:
            return backend.loop(0, size, lambda place, before: step(sync * size + place, before), carried)

        return backend.loop(0, (controls.count + size - 1) // size, steps, start)

    def _train_stepwise(self, state: State, examples: DeviceData, controls: Controls) -> tuple[State, Tensor]:
        """Makes a call for each step. For a count of 0, it takes one step to compile, and discards it."""
        start = carried = state, ops.zeros_like(controls.learning_rates[0])
        for index in range(max(count := int(controls.count), 1)):
            # The step's own part is cut out here, since TensorFlow would compile again for each index.
            rows, noise, rates = (buffer[index : index + 1] for buffer in controls[:3])
            done = np.array(controls.steps_done + index, np.int32)
            own = Controls(rows, noise, rates, controls.numbers, done, controls.count)
            carried = self._compiled_step(0, carried, examples, own)
        return carried if count else start

    def _step(
        self, index: Tensor, carried: tuple[State, Tensor], examples: DeviceData, controls: Controls
    ) -> tuple[State, Tensor]:
        """Takes one step of every model, and adds each one's loss to its total."""
        state, total = carried
        turns, rows, done = self._config.turns, controls.rows[index], controls.steps_done + index
        batch = _take(list(examples[:3]), rows)
        if examples.frozen_logits is not None:
            starts = examples.weights.shape[0] * np.arange(rows.shape[0], dtype=np.int32)[:, None]
            batch.append(ops.take(examples.frozen_logits, rows + starts, axis=0))
        differentiate = self._gradients if self._devices == 1 else self._gradients_across_devices
        gradients, loss, non_trainable = _for_each_model(
            lambda fold_model: differentiate(fold_model, done % turns if turns > 1 else None),
            (state.trainable, state.non_trainable, batch, controls.noise[index], controls.numbers),
        )
        number, rates = ops.cast(done // turns + 1, "float32"), controls.learning_rates[index]
        trainable, slots = self._update(state, gradients, rates, number, controls.numbers)
        averages = []
        if state.averages:
            newest = 1 / (1 + controls.numbers["weight_averaging"] * ops.cast(done, "float32"))
            pairs = zip(state.averages, trainable, strict=True)
            averages = [mean + _against(newest, mean) * (weight - mean) for mean, weight in pairs]
        return State(trainable, list(non_trainable), slots, averages), total + loss

    def _gradients_across_devices(self, fold_model: Tree, turn: Tensor) -> Tree:
        """Divides the rows among the devices, and weights each device's loss by its share of them."""
        trainable, non_trainable, batch, noise, numbers = fold_model
        count = noise.shape[0]

        def on_a_device(part: Tree) -> tuple[Tree, Tree]:
            own = trainable, non_trainable, *part, numbers
            gradients, loss, updated = self._gradients(own, turn, part[1].shape[0] / count)
            return (gradients, loss), updated

        cuts = itertools.pairwise(count * device // self._devices for device in range(self._devices + 1))
        parts = [keras.tree.map_structure(itemgetter(slice(*cut)), (batch, noise)) for cut in cuts]
        (gradients, loss), updated = self._mirror(on_a_device, parts)
        return gradients, loss, updated

    def _gradients(self, fold_model: Tree, turn: Tensor, share_of_rows: float = 1) -> Tree:
        """Returns one model's gradients, its loss and its updated non-trainable variables."""
        trainable, non_trainable, (inputs, *beside), noise, numbers = fold_model
        config, inputs = self._config, self._trimmed(inputs)
        targets, weights, frozen_logits, *_ = *(self._as_long_as(inputs, part) for part in beside), None
        rates = [ops.broadcast_to(numbers[name], noise.shape) for name in config.noise_rates]
        smoothing, teacher = numbers.get("label_smoothing"), None
        if config.student_loss:
            temperature, strength = numbers["distillation_temperature"], numbers["distillation_strength"]
            teacher = TeacherOutput(config.student_loss, frozen_logits, temperature, strength)

        def loss_of(trainable: Tree) -> tuple[Tensor, Tree]:
            arguments = model_inputs(config, inputs, noise, rates, frozen_logits)
            heads, updated, penalties = self._model.stateless_call(
                trainable, non_trainable, arguments, training=True, return_losses=True
            )
            heads = [ops.cast(logits, "float32") for logits in keras.tree.flatten(heads)]
            losses = [
                share * training_loss(config.schema, logits, targets, weights, smoothing, turn, teacher)
                for logits, share in zip(heads, self._loss_shares, strict=True)
                if share
            ]
            total = sum([*losses, *map(ops.sum, penalties)])
            return total if share_of_rows == 1 else share_of_rows * total, updated

        return backend.gradient(loss_of, trainable)

    def _as_long_as(self, inputs: Inputs, of_steps: Tensor) -> Tensor:
        """Trims a tensor that has a value for each step to the length of the trimmed main input."""
        schema = self._config.schema
        return of_steps[:, : ops.shape(inputs[schema.main_input.name])[1]] if schema.per_step else of_steps

    def _trimmed(self, inputs: Inputs) -> Inputs:
        """Drops the steps of each sequence that are padding in every row."""

        def trim(x: Tensor) -> Tensor:
            return x[:, : ops.max(ops.sum(ops.cast(x[:, :, 0] > 0, "int32"), axis=1))]

        fields = self._config.schema.inputs if self._trims else ()
        return inputs | {field.name: trim(inputs[field.name]) for field in fields if field.is_sequence}

    def _update(
        self, state: State, gradients: Tree, rates: Tensor, number: Tensor, regularizers: dict[str, Tensor]
    ) -> tuple[list[Tensor], list[list[Tensor]]]:
        """Returns the weights and the slots after the optimiser's step of this `number`, counted from 1."""
        weights = state.trainable
        if (strength := regularizers.get("l2_regularization")) is not None:
            gradients = [g + _against(strength, w) * w for g, w in zip(gradients, weights, strict=True)]
        if (limit := regularizers.get("gradient_max_norm")) is not None:
            norm = ops.sqrt(sum(ops.sum(g * g, axis=tuple(range(1, len(g.shape)))) for g in gradients))
            shrink = ops.where(limit > 0, limit / ops.maximum(norm, limit), 1.0)
            gradients = [g * _against(shrink, g) for g in gradients]
        factors = [regularizers.get(name, 0.0) if name else 1.0 for name in self._rate_factors]
        if (decay := regularizers.get("weight_decay")) is not None:
            weights = [
                w * _against(1 - decay * rates * factor, w) if decays else w
                for w, decays, factor in zip(weights, self._decays, factors, strict=True)
            ]
        trainable, slots = [], []
        variables = self._model.trainable_variables
        step_sizes = {one: one.step_size(rates, number) for one in dict.fromkeys(self._optimizers)}
        for variable, optimizer, factor, weight, gradient, old in zip(
            variables, self._optimizers, factors, weights, gradients, state.slots, strict=True
        ):
            size, own = factor * step_sizes[optimizer], len(optimizer.initial_slots)
            change, new = optimizer.update(gradient, old[:own], _against(size, weight))
            weight = weight - change
            trainable.append(_for_each_model(variable.constraint, weight) if variable.constraint else weight)
            slots.append(old[own:] + new)
        return trainable, slots

    def _predict(
        self, trainable: Tree, non_trainable: Tree, inputs: Inputs, rows: Tensor, *frozen_logits: Tensor
    ) -> Tensor:
        """Returns logits for `rows`, whose shape is (models, rows). `frozen_logits` cover only those rows."""

        def forward(fold_model: Tree) -> Tensor:
            *variables, batch, frozen_logits = fold_model
            off = [ops.zeros(rows.shape[1:]) for _ in self._config.noise_rates]
            noise, batch = ops.zeros(rows.shape[1:], "int32"), self._trimmed(batch)
            frozen = self._as_long_as(batch, frozen_logits[0]) if frozen_logits else None
            arguments = model_inputs(self._config, batch, noise, off, frozen)
            outputs, _ = self._validated.stateless_call(*variables, arguments, training=False)
            return keras.tree.flatten(outputs)[0]

        batch = _take(inputs, rows)
        logits = _for_each_model(forward, (trainable, non_trainable, batch, list(frozen_logits)))
        if not (self._config.own and self._config.own.averages_flips):
            return logits
        mirrored = {name: ops.flip(images, axis=3) for name, images in batch.items()}
        logits += _for_each_model(forward, (trainable, non_trainable, mirrored, list(frozen_logits)))
        return logits / 2


def _rate_factor(variable: str) -> str | None:
    """Returns the hyperparameter that multiplies the learning rate of the variable of this name, if any."""
    if f"/{TUNED}" in variable:
        return "encoder_learning_rate_scale"
    return "input_scale_rate" if f"/{SCALE}" in f"/{variable}" else None


def _kernels_of_blocks(training_model: TrainingModel) -> set[int]:
    """Returns the ids of the blocks' own weight matrices. A depthwise kernel has only one column."""
    return {
        id(variable)
        for name, variable in training_model.variables.items()
        if _KERNEL_OF_A_BLOCK.fullmatch(name) and variable.ndim > 1 and variable.shape[-1] > 1
    }


def _take(tensors: Tree, rows: Tensor) -> Tree:
    return keras.tree.map_structure(lambda tensor: ops.take(tensor, rows, axis=0), tensors)


def _share_batch_statistics(model: keras.Model) -> None:
    for layer in layers_of(model):
        if isinstance(layer, keras.layers.BatchNormalization):
            layer.synchronized = True


def _for_each_model(function: Callable[[Tree], Tree], stacked: Tree) -> Tree:
    if keras.tree.flatten(stacked)[0].shape[0] > 1:
        return backend.vectorize(function, stacked)
    # A lone model is not vectorised, so it may use any operation.
    results = function(keras.tree.map_structure(lambda tensor: ops.squeeze(tensor, 0), stacked))
    return keras.tree.map_structure(lambda tensor: ops.expand_dims(tensor, 0), results)


def _against(per_model: Tensor, stacked: Tensor) -> Tensor:
    """Shapes one number for each model so that it broadcasts against the stacked tensor."""
    return ops.reshape(per_model, (-1,) + (1,) * (len(stacked.shape) - 1))
