"""The compiled functions: many training steps in one call, and a forward pass, over a stack of members."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import keras
from keras import ops

from phoenix.models.towers import Tower, build_tower
from phoenix.space.candidate import Architecture
from phoenix.training import backend
from phoenix.training.backend import Tensor, Tree
from phoenix.training.dropout import HashedDropout
from phoenix.training.losses import training_loss
from phoenix.training.optimizers import OPTIMIZERS

REGULARIZERS = ("dropout_rate", "gradient_max_norm", "l2_regularization", "weight_decay")


@dataclass(frozen=True)
class Shape:
    """What is compiled in. Every number that a search varies stays a run-time tensor."""

    architecture: Architecture
    optimizer: str
    regularizers: tuple[str, ...]  # those that the candidate names, even at 0
    inputs: int
    outputs: int


class State(NamedTuple):
    """Every tensor has a leading axis of members."""

    trainable: list[Tensor]
    non_trainable: list[Tensor]
    slots: list[list[Tensor]]  # the optimiser's, for each trainable tensor


class Examples(NamedTuple):
    features: Tensor
    targets: Tensor
    weights: Tensor


class Controls(NamedTuple):
    """What one call of `train` is to do. Only the first `count` steps of each buffer are read."""

    rows: Tensor  # (steps, members, batch)
    noise: Tensor  # (steps, members, batch)
    learning_rates: Tensor  # (steps, members)
    regularizers: dict[str, Tensor]  # (members,)
    steps_done: Tensor
    count: Tensor


def build_model(shape: Shape) -> tuple[keras.Model, Tower]:
    features = keras.Input((shape.inputs,))
    if "dropout_rate" not in shape.regularizers:
        tower = build_tower(features, shape.architecture, shape.outputs)
        return keras.Model(features, tower.logits), tower
    noise, rate = keras.Input((), dtype="int32"), keras.Input(())
    tower = build_tower(
        features,
        shape.architecture,
        shape.outputs,
        lambda x, position: HashedDropout(position)(x, noise, rate),
    )
    return keras.Model([features, noise, rate], tower.logits), tower


class Program:
    def __init__(self, shape: Shape, model: keras.Model, *, xla: bool) -> None:
        self._model = model
        self._optimizer = OPTIMIZERS[shape.optimizer]
        self._has_dropout = "dropout_rate" in shape.regularizers
        self.train = backend.compile_function(self._train, xla=xla)
        self.predict = backend.compile_function(self._predict, xla=xla)

    def _train(self, state: State, examples: Examples, controls: Controls) -> tuple[State, Tensor]:
        """Returns the new state, and the sum of each member's batch losses."""
        no_loss = ops.zeros_like(controls.learning_rates[0])
        dropout_rates = controls.regularizers.get("dropout_rate", no_loss)

        def step(index: Tensor, carried: tuple[State, Tensor]) -> tuple[State, Tensor]:
            state, total = carried
            rows = controls.rows[index]
            batch = [ops.take(column, rows, axis=0) for column in examples]
            gradients, loss, non_trainable = _for_each_member(
                self._gradients,
                (state.trainable, state.non_trainable, batch, controls.noise[index], dropout_rates),
            )
            number = ops.cast(controls.steps_done + index + 1, "float32")
            rates = controls.learning_rates[index]
            trainable, slots = self._update(state, gradients, rates, number, controls.regularizers)
            return State(trainable, list(non_trainable), slots), total + loss

        return backend.loop(0, controls.count, step, (state, no_loss))

    def _gradients(self, member: Tree) -> Tree:
        trainable, non_trainable, (features, targets, weights), noise, dropout_rate = member
        inputs = [features, noise, ops.broadcast_to(dropout_rate, noise.shape)]

        def loss_of(trainable: Tree) -> tuple[Tensor, Tree]:
            logits, updated, penalties = self._model.stateless_call(
                trainable,
                non_trainable,
                inputs if self._has_dropout else features,
                training=True,
                return_losses=True,
            )
            return sum(map(ops.sum, penalties), training_loss(logits, targets, weights)), updated

        return backend.gradient(loss_of, trainable)

    def _update(
        self, state: State, gradients: Tree, rates: Tensor, number: Tensor, regularizers: dict[str, Tensor]
    ) -> tuple[list[Tensor], list[list[Tensor]]]:
        weights = state.trainable
        if (strength := regularizers.get("l2_regularization")) is not None:
            gradients = [g + _against(strength, w) * w for g, w in zip(gradients, weights, strict=True)]
        if (limit := regularizers.get("gradient_max_norm")) is not None:
            norm = ops.sqrt(sum(ops.sum(g * g, axis=tuple(range(1, len(g.shape)))) for g in gradients))
            shrink = ops.where(limit > 0, limit / ops.maximum(norm, limit), 1.0)
            gradients = [g * _against(shrink, g) for g in gradients]
        if (decay := regularizers.get("weight_decay")) is not None:
            kept = 1 - decay * rates
            weights = [w * _against(kept, w) for w in weights]
        size = self._optimizer.step_size(rates, number)
        trainable, slots = [], []
        for variable, weight, gradient, old in zip(
            self._model.trainable_variables, weights, gradients, state.slots, strict=True
        ):
            change, new = self._optimizer.update(gradient, old, _against(size, weight))
            weight = weight - change
            trainable.append(_for_each_member(variable.constraint, weight) if variable.constraint else weight)
            slots.append(new)
        return trainable, slots

    def _predict(self, trainable: Tree, non_trainable: Tree, features: Tensor, rows: Tensor) -> Tensor:
        """Logits for `rows`, which is (members, rows)."""

        def forward(member: Tree) -> Tensor:
            *variables, x = member
            unused = [ops.zeros(x.shape[:1], "int32"), ops.zeros(x.shape[:1])] if self._has_dropout else []
            return self._model.stateless_call(*variables, [x, *unused] if unused else x, training=False)[0]

        return _for_each_member(forward, (trainable, non_trainable, ops.take(features, rows, axis=0)))


def _for_each_member(function: Callable[[Tree], Tree], stacked: Tree) -> Tree:
    if keras.tree.flatten(stacked)[0].shape[0] > 1:
        return backend.vectorize(function, stacked)
    # A lone member is not vectorised, so it may use any operation.
    results = function(keras.tree.map_structure(lambda tensor: ops.squeeze(tensor, 0), stacked))
    return keras.tree.map_structure(lambda tensor: ops.expand_dims(tensor, 0), results)


def _against(per_member: Tensor, stacked: Tensor) -> Tensor:
    """One number a member, shaped to broadcast."""
    return ops.reshape(per_member, (-1,) + (1,) * (len(stacked.shape) - 1))
