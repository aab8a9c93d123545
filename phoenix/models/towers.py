"""A tower is a stem, an architecture's blocks in order, then a linear layer of logits."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import keras
from keras import ops

from phoenix.blocks.registry import Context, Tensor, get_block
from phoenix.signature import Signature
from phoenix.space.candidate import Candidate

_WORD_WIDTH, _WORD_PART_WIDTH = 64, 16

# For training only. It takes the stem's output (position -1) or a block's, the position and the mask.
Disturbance = Callable[[Tensor, int, Tensor], Tensor]


@dataclass(frozen=True)
class Tower:
    logits: Tensor
    # By position, block and variable. Keras's own names depend on what else the process has built.
    variables: dict[str, Any]
    outputs: list[Tensor]  # the stem's, then each block's


def input_for(signature: Signature) -> Tensor:
    steps = (None,) if signature.family == "sequence" else ()
    return keras.Input((*steps, *signature.shape), dtype=signature.dtype, name="features")


def build_tower(
    features: Tensor,
    candidate: Candidate,
    signature: Signature,
    disturb: Disturbance = lambda x, position, mask: x,
) -> Tower:
    variables: dict[str, Any] = {}

    def keep(prefix: str, inputs: list[Tensor], y: Tensor) -> Tensor:
        if not isinstance(y, keras.KerasTensor):
            raise TypeError(f"block {prefix} returned {type(y).__name__}, not a Keras tensor")
        for index, variable in enumerate(_variables_between(inputs, y)):
            variables[f"{prefix}/{index}_{variable.name}"] = variable
        return y

    mask = ops.cast(features[:, :, :1] > 0, "float32") if signature.family == "sequence" else None

    def settle(x: Tensor, position: int) -> Tensor:
        if mask is not None and len(x.shape) != 3:
            raise ValueError(f"block {candidate.architecture[position]} must keep the sequence's steps")
        return disturb(x if mask is None else x * mask, position, mask)

    outputs = [settle(keep("stem", [features], _stem(features, signature)), -1)]
    for position, name in enumerate(candidate.architecture):
        x, previous = outputs[-1], outputs[max(position - 1, 0)]
        y = get_block(name).apply(
            x, Context(previous, mask, candidate.architecture[:position], candidate.hparams)
        )
        outputs.append(settle(keep(f"{position}/{name}", [x, previous, mask], y), position))
    x = _readout(outputs[-1], mask, signature)
    if signature.last_dense:
        x = keep("logits", [x], keras.layers.Dense(signature.outputs)(x))
    elif x.shape[-1] != signature.outputs:
        raise ValueError(
            f"disable_last_dense_layer needs a last block {signature.outputs} wide, not {x.shape[-1]}"
        )
    return Tower(x, variables, outputs)


def _stem(features: Tensor, signature: Signature) -> Tensor:
    if signature.dtype == "uint8":
        return keras.layers.Rescaling(1 / 64, -2)(features)  # to about a unit variance
    if signature.vocabularies:
        parts = [
            keras.layers.Embedding(size, _WORD_PART_WIDTH if channel else _WORD_WIDTH)(
                features[:, :, channel]
            )
            for channel, size in enumerate(signature.vocabularies)
        ]
        return keras.layers.Concatenate()(parts) if len(parts) > 1 else parts[0]
    return features[:, :, 1:] if signature.family == "sequence" else features


def _readout(x: Tensor, mask: Tensor, signature: Signature) -> Tensor:
    if mask is None:
        return x if len(x.shape) == 2 else keras.layers.Flatten()(x)
    if signature.per_step:
        return x
    from_last_step_on = ops.equal(ops.cumsum(mask, axis=1), ops.sum(mask, axis=1, keepdims=True))
    return ops.sum(x * ops.cast(from_last_step_on, "float32"), axis=1)  # the padding is all zeros


def _variables_between(inputs: list[Tensor], y: Tensor) -> list[Any]:
    distinct = {id(x): x for x in inputs if x is not None}
    if id(y) in distinct:
        return []
    steps = keras.Function(list(distinct.values()), y).operations
    return [variable for step in steps if isinstance(step, keras.Layer) for variable in step.weights]
