"""Puts a run's data on the device once."""

from collections.abc import Callable
from functools import cached_property
from typing import Protocol

import numpy as np
from keras import ops, tree

from phoenix.core.arrays import Array, NamedArrays, Tensor
from phoenix.core.candidate import Candidate
from phoenix.core.dataset import Dataset
from phoenix.core.wiring import ENCODER, FEATURES, EncoderOutput
from phoenix.features.registry import TRANSFORMS
from phoenix.models.saved import STEM
from phoenix.models.towers import input_prefix
from phoenix.training.frozen_logits import FrozenLogitsCache
from phoenix.training.program import DeviceData

# A feed takes a call's buffer of row numbers and its count of steps. It returns the data that they index,
# and may renumber them to match.
Feed = Callable[[Array, int], DeviceData]

_MOST_PADDING = 0.25  # If a larger share of the steps is padding, trimming it gains more than XLA does.
_ROWS_FOR_STATISTICS = 20_000
_LEAST_DEVIATION = 0.2  # of the features' mean deviation. A unit that is seldom active is not magnified.


class RowSampler(Protocol):
    """Gives the order in which one model sees its training rows."""

    step: int

    def sample(self, start: int, count: int) -> Array: ...


class ResidentData:
    """Holds a dataset whose arrays all fit on the device."""

    is_stackable = True

    def __init__(self, host: Dataset, rows: slice | Array = slice(None)) -> None:
        """Copies `rows` to the device, which by default are all of them."""
        self.host = host
        self._standardizations: dict[EncoderOutput, tuple[Array, Array]] = {}
        self.frozen_logits = FrozenLogitsCache(host.whole or host)
        parts = host.inputs_at(rows), host.targets[rows], host.weights[rows]
        self.examples = DeviceData(*tree.map_structure(ops.convert_to_tensor, parts))
        self.training_rows, self.validation_rows = zip(*host.split.folds, strict=True)
        # Batches are grouped by these lengths, and trimmed, if that saves enough padding.
        varied = (one for one in host.lengths.values() if one.mean() < (1 - _MOST_PADDING) * one.max())
        self.varied_lengths = next(varied, None)

    def fixed_weights(self, candidate: Candidate) -> NamedArrays:
        """Returns the values of a candidate's variables that are fitted to the inputs, by name."""
        weights, scale = dict(self._of_the_transforms), float(candidate.hparams.get("feature_scale", 1))
        for position, node in enumerate(candidate.architecture.nodes):
            if node.block == ENCODER:
                names = f"{position}/{ENCODER}/0_kernel", f"{position}/{ENCODER}/1_bias"
                weights |= zip(
                    names, (scale * one for one in self._standardization(EncoderOutput.of(node))), strict=True
                )
        return weights

    @cached_property
    def _of_the_transforms(self) -> NamedArrays:
        weights: NamedArrays = {}
        for field in (field for field in self.host.schema.inputs if field.kind != FEATURES):
            transform, rows, prefix = (
                TRANSFORMS[field.kind],
                (self.host.real or self.host).inputs[field.name],
                input_prefix(field.name),
            )
            weights |= {prefix + name: x for name, x in transform.fixed_weights(rows, field).items()}
            weights |= {STEM + prefix + name: x for name, x in transform.stem_weights(rows, field).items()}
        return weights

    def _standardization(self, output: EncoderOutput) -> tuple[Array, Array]:
        """Returns the factors and the shifts that standardise a frozen encoder's features."""
        if output not in self._standardizations:
            rows = (self.host.whole or self.host).inputs[output.name]
            some = rows[:: len(rows) // _ROWS_FOR_STATISTICS + 1]
            some = some[some.any(axis=1)] if some.any() else some  # Rows that lack the input are zeros.
            deviations = some.std(axis=0)
            factors = 1 / np.maximum(deviations, _LEAST_DEVIATION * deviations.mean() or 1)
            self._standardizations[output] = factors, -factors * some.mean(axis=0)
        return self._standardizations[output]

    def limit_calls(self, rows: int, steps: int, batch_size: int) -> tuple[int, int]:
        """Limits the rows of a prediction, and the steps of a call, to what the device holds at once."""
        return rows, steps

    def feed(self, fold_model: RowSampler, batch_size: int, frozen_logits: list[Array]) -> Feed:
        """Returns the source of a stack's batches. `frozen_logits` has each model's, or is empty."""
        logits = ops.convert_to_tensor(np.concatenate(frozen_logits)) if frozen_logits else None
        return lambda rows, count: self.examples._replace(frozen_logits=logits)

    def inputs_at(self, rows: Array) -> tuple[dict[str, Tensor], Array]:
        """Returns inputs on the device, and the positions of these rows in them."""
        return self.examples.inputs, rows
