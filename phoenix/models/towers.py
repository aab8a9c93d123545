"""A tower is an architecture's blocks in order, then a linear layer of logits."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import keras

from phoenix.blocks.registry import Tensor, get_block
from phoenix.space.candidate import Architecture


@dataclass(frozen=True)
class Tower:
    logits: Tensor
    # By position, block and variable. Keras's own names depend on what else the process has built.
    variables: dict[str, Any]


def build_tower(
    features: Tensor,
    architecture: Architecture,
    outputs: int,
    after_block: Callable[[Tensor, int], Tensor] | None = None,
) -> Tower:
    variables: dict[str, Any] = {}

    def apply(prefix: str, build: Callable[[Tensor], Tensor], x: Tensor) -> Tensor:
        y = build(x)
        if not isinstance(y, keras.KerasTensor):
            raise TypeError(f"block {prefix} returned {type(y).__name__}, not a Keras tensor")
        for index, variable in enumerate(_variables_between(x, y)):
            variables[f"{prefix}/{index}_{variable.name}"] = variable
        return y

    x = features
    for position, name in enumerate(architecture):
        x = apply(f"{position}/{name}", get_block(name).build, x)
        if after_block:
            x = after_block(x, position)
    if len(x.shape) != 2:
        x = keras.layers.Flatten()(x)
    return Tower(apply("logits", keras.layers.Dense(outputs), x), variables)


def _variables_between(x: Tensor, y: Tensor) -> list[Any]:
    if y is x:
        return []
    layers = [step for step in keras.Function(x, y).operations if isinstance(step, keras.Layer)]
    return [variable for layer in layers for variable in layer.weights]
