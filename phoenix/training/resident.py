"""Puts a run's data on the device once."""

from collections.abc import Callable
from typing import Protocol

import numpy as np
from keras import ops, tree

from phoenix.core.arrays import Array, Tensor
from phoenix.core.dataset import Dataset
from phoenix.training.frozen_logits import FrozenLogitsCache
from phoenix.training.host_data import HostData
from phoenix.training.program import DeviceData

# A feed takes a call's buffer of row numbers and its count of steps. It returns the data that they index,
# and may renumber them to match.
Feed = Callable[[Array, int], DeviceData]


class RowSampler(Protocol):
    """Gives the order in which one model sees its training rows."""

    step: int

    def sample(self, start: int, count: int) -> Array: ...


class ResidentData(HostData):
    """Holds a dataset whose arrays all fit on the device."""

    is_stackable = True

    def __init__(self, host: Dataset, rows: slice | Array = slice(None)) -> None:
        """Copies `rows` to the device, which by default are all of them."""
        super().__init__(host)
        self.frozen_logits = FrozenLogitsCache(host.whole or host)
        parts = host.inputs_at(rows), host.targets[rows], host.weights[rows]
        self.examples = DeviceData(*tree.map_structure(ops.convert_to_tensor, parts))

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
