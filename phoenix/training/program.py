"""The compiled functions: many training steps in one call, and a forward pass, over a stack of members."""

from collections.abc import Callable
from typing import NamedTuple

import keras
from keras import ops

from phoenix.training import backend
from phoenix.training.backend import Tensor, Tree
from phoenix.training.losses import training_loss
from phoenix.training.model import Shape
from phoenix.training.modes import Mode
from phoenix.training.optimizers import OPTIMIZERS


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


class Program:
    def __init__(self, shape: Shape, model: keras.Model, mode: Mode) -> None:
        self._shape, self._model, self._trims = shape, model, mode.trims
        self._optimizer = OPTIMIZERS[shape.optimizer]
        self.train = backend.compile_function(self._train, xla=mode.xla)
        self.predict = backend.compile_function(self._predict, xla=mode.xla)

    def _train(self, state: State, examples: Examples, controls: Controls) -> tuple[State, Tensor]:
        """Returns the new state, and the sum of each member's batch losses."""
        settings = {
            k: v for k, v in controls.regularizers.items() if k in (*self._shape.noisy, "label_smoothing")
        }

        def step(index: Tensor, carried: tuple[State, Tensor]) -> tuple[State, Tensor]:
            state, total = carried
            rows = controls.rows[index]
            batch = [ops.take(column, rows, axis=0) for column in examples]
            gradients, loss, non_trainable = _for_each_member(
                self._gradients,
                (state.trainable, state.non_trainable, batch, controls.noise[index], settings),
            )
            number = ops.cast(controls.steps_done + index + 1, "float32")
            rates = controls.learning_rates[index]
            trainable, slots = self._update(state, gradients, rates, number, controls.regularizers)
            return State(trainable, list(non_trainable), slots), total + loss

        return backend.loop(0, controls.count, step, (state, ops.zeros_like(controls.learning_rates[0])))

    def _gradients(self, member: Tree) -> Tree:
        trainable, non_trainable, (features, targets, weights), noise, settings = member
        signature, features = self._shape.signature, self._trimmed(features)
        if signature.per_step:
            targets, weights = (part[:, : ops.shape(features)[1]] for part in (targets, weights))
        rates = [ops.broadcast_to(settings[name], noise.shape) for name in self._shape.noisy]

        def loss_of(trainable: Tree) -> tuple[Tensor, Tree]:
            inputs = [features, noise, *rates] if rates else features
            heads, updated, penalties = self._model.stateless_call(
                trainable, non_trainable, inputs, training=True, return_losses=True
            )
            loss, *auxiliary = (
                training_loss(logits, targets, weights, settings.get("label_smoothing"), signature.provider)
                for logits in keras.tree.flatten(heads)
            )
            if auxiliary:
                loss += signature.auxiliary_weight * (auxiliary[0] - loss)
            return sum(map(ops.sum, penalties), loss), updated

        return backend.gradient(loss_of, trainable)

    def _trimmed(self, features: Tensor) -> Tensor:
        """Without the steps that are padding in every row."""
        if not self._trims:
            return features
        return features[:, : ops.max(ops.sum(ops.cast(features[:, :, 0] > 0, "int32"), axis=1))]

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
            unused = [ops.zeros(x.shape[:1], "int32"), *(ops.zeros(x.shape[:1]) for _ in self._shape.noisy)]
            inputs = [self._trimmed(x), *unused] if self._shape.noisy else self._trimmed(x)
            return keras.tree.flatten(self._model.stateless_call(*variables, inputs, training=False)[0])[0]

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
