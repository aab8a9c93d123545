"""How a tower is best compiled, from the layers that it has."""

import math
from dataclasses import dataclass

import keras

from phoenix.training import backend


@dataclass(frozen=True)
class Mode:
    xla: bool
    trims: bool = False  # cuts each batch to its longest sequence, which XLA's fixed shapes forbid


PLAIN = Mode(xla=False)


@dataclass(frozen=True)
class Profile:
    has_convolutions: bool
    is_recurrent: bool
    weights: int
    activations: int  # for one row, or for one step of a sequence
    is_sequence: bool

    def mode(self, lengths_vary: bool) -> Mode:
        if backend.has_accelerator() or not backend.HAS_DYNAMIC_SHAPES:
            return Mode(xla=True)
        # On a CPU, convolutions inside an XLA loop are many times slower than in a plain graph.
        return Mode(xla=not (self.has_convolutions or lengths_vary), trims=lengths_vary)

    @property
    def is_stackable(self) -> bool:
        """Vectorising either kind falls back on loops, which gain nothing and are slow to compile."""
        return not (self.has_convolutions or self.is_recurrent)

    def member_bytes(self, rows: int, steps: int, turns: int = 1) -> int:
        """Weights, two slots a turn and a gradient, before and after a step; activations and gradients."""
        return 4 * (
            4 * (1 + turns) * self.weights + 2 * rows * self.activations * (steps if self.is_sequence else 1)
        )


def profile(model: keras.Model) -> Profile:
    outputs = keras.tree.flatten([layer.output for layer in model.layers])
    return Profile(
        has_convolutions=any(
            hasattr(layer, "kernel_size") or hasattr(layer, "pool_size") for layer in model.layers
        ),
        is_recurrent=any(
            isinstance(layer, keras.layers.RNN | keras.layers.Bidirectional) for layer in model.layers
        ),
        weights=model.count_params(),
        activations=sum(math.prod(size or 1 for size in output.shape[1:]) for output in outputs),
        is_sequence=model.inputs[0].shape[1] is None,
    )
