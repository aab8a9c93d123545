"""Builds the Keras model that Python callers get, which takes raw values whatever their size."""

from typing import Any

import keras
import numpy as np

from phoenix.core.errors import UserError
from phoenix.serving.graph import alone_or_listed, build_served, holding_decisions
from phoenix.serving.interface import Interface


def build_python_model(interface: Interface) -> keras.Model:
    """Returns the served model, in a Float64Model if some values need offsets."""
    served = build_served(interface)
    return (
        Float64Model(served, interface) if interface.needs_float64 else holding_decisions(served, interface)
    )


class Float64Model(keras.Model):  # type: ignore[misc]
    """Wraps a float32 model, so that NumPy subtracts the origins before it and adds them after."""

    def __init__(self, served: keras.Model, interface: Interface) -> None:
        super().__init__(name="phoenix_float64")
        self.served, self._interface, self.built = served, interface, True

    @property
    def inputs(self) -> list[Any]:
        return [keras.Input(one.shape, dtype=one.dtype, name=one.name) for one in self._interface.signature]

    def __call__(self, x: Any, **options: Any) -> Any:
        return self._in_units(self.served(self._as_offsets(x), **options))

    def predict(self, x: Any, *arguments: Any, **options: Any) -> Any:
        return self._in_units(self.served.predict(self._as_offsets(x), *arguments, **options))

    def predict_on_batch(self, x: Any) -> Any:
        return self(x)

    def save(self, *arguments: Any, **options: Any) -> None:
        raise UserError(
            "This model has values that need float64, which a file that Keras writes would lose. "
            "Write it with Result.export."
        )

    export = save

    def _as_offsets(self, x: Any) -> Any:
        if not any(one.offsets for one in self._interface.inputs):
            return x
        names, arrays = [tensor.name for tensor in self._interface.signature], []
        given = [x[name] for name in names] if isinstance(x, dict) else x if len(names) > 1 else [x]
        for one, (values, *others) in self._interface.by_input(list(map(np.asarray, given))):
            arrays += [one.offsets.apply(values.astype(np.float64)) if one.offsets else values, *others]
        return alone_or_listed(arrays)

    def _in_units(self, got: Any) -> Any:
        """Converts the served model's outputs to the labels' units."""
        got = keras.tree.map_structure(keras.ops.convert_to_numpy, got)
        outputs = {one.name: one.from_graph(got, np.float64) for one in self._interface.outputs_with_bounds}
        return outputs if len(outputs) > 1 else outputs.popitem()[1]
