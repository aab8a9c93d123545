"""A model from raw values to the user's units, of stock layers and operations. It mirrors data/."""

import math
from collections.abc import Callable, Sequence

import keras
import numpy as np
from keras import ops

from phoenix.arrays import Array
from phoenix.blocks.registry import Tensor
from phoenix.data.columns import (
    LARGEST_SCALED,
    SOFT_CLIP,
    CategoricalColumn,
    Column,
    DateColumn,
    EmbeddedColumn,
    NumericColumn,
)
from phoenix.data.encoders.numbers import LARGEST_DEVIATION, NumberEncoder
from phoenix.data.labels import ClassLabel, Label, QuantityLabel
from phoenix.models.towers import side_by_side
from phoenix.serving.interface import Interface


def build_served(interface: Interface, to_logits: Callable[[Tensor], Tensor]) -> keras.Model:
    inputs = [keras.Input(port.shape, dtype=port.dtype, name=port.name) for port in interface.inputs]
    logits, signature = to_logits(_features(interface, *inputs)), interface.predictor.signature
    outputs = {}
    for output, part in zip(interface.outputs, signature.head_outputs, strict=True):
        own = _pick(logits, range(part.start, part.stop))
        outputs[output.name] = _in_units(own, output.label, interface.predictor.spec.temperature, output.name)
    return keras.Model(
        inputs if len(inputs) > 1 else inputs[0],
        outputs if len(outputs) > 1 else outputs.popitem()[1],
        name="phoenix",
    )


def _in_units(logits: Tensor, label: Label, temperature: float, name: str) -> Tensor:
    if isinstance(label, QuantityLabel):
        return keras.layers.Rescaling(label.scale, label.mean, name=name)(logits)
    activation = "softmax" if isinstance(label, ClassLabel) else "sigmoid"
    return keras.layers.Activation(activation, name=name)(
        logits if temperature == 1 else logits / temperature
    )


def _features(interface: Interface, x: Tensor, lengths: Tensor = None) -> Tensor:
    encoder, is_sequence = interface.encoder, interface.predictor.signature.family == "sequence"
    if interface.columns:
        x = _table_features(x, list(interface.columns.values()))
    if isinstance(encoder, NumberEncoder) and encoder.means:
        x = ops.clip(_standardised(x, encoder.means, encoder.scales), -LARGEST_DEVIATION, LARGEST_DEVIATION)
    if lengths is None:
        return x
    numbers = ops.cumsum(ops.ones_like(x[:, :, :1]), axis=1)
    is_real = ops.less_equal(numbers, ops.cast(ops.reshape(lengths, (-1, 1, 1)), "float32"))
    x = ops.where(is_real, x, 0.0)
    return side_by_side([ops.cast(is_real, "float32"), x]) if is_sequence else ops.expand_dims(x, -1)


def _table_features(x: Tensor, matrix: Sequence[Column | None]) -> Tensor:
    """Each kind of input is computed for all columns at once, and then all are put in the tower's order."""
    numbers: list[tuple[int, NumericColumn]] = []
    waves: list[tuple[int, float]] = []
    marks: list[tuple[int, int, int]] = []  # a place in the matrix, its count of categories, and one of them
    order: list[tuple[str, int]] = []
    for place, column in enumerate(matrix):
        if isinstance(column, CategoricalColumn):
            kind = "ids" if isinstance(column, EmbeddedColumn) else "marks"
            order += [(kind, len(marks) + slot) for slot in range(column.width)]
            marks += [(place, len(column.categories), slot) for slot in range(column.width)]
        elif column:
            number, cycles = (column.trend, column.cycles) if isinstance(column, DateColumn) else (column, ())
            order += [(kind, len(numbers)) for kind in ("numbers", "missing")[: number.width]]
            order += [(kind, len(waves) + n) for kind in ("sines", "cosines") for n in range(len(cycles))]
            numbers.append((place, number))
            waves += [(place, cycle) for cycle in cycles]
    parts = {}
    if numbers:
        values = _pick(x, [place for place, _ in numbers])
        scaled = _standardised(values, [c.centre for _, c in numbers], [c.scale for _, c in numbers])
        scaled = ops.clip(scaled, -LARGEST_SCALED, LARGEST_SCALED)
        parts["numbers"] = scaled / ops.sqrt(1 + ops.square(scaled / SOFT_CLIP))
        parts["missing"] = ops.cast(_is_nan(values), "float32")
    if waves:
        places, cycles = zip(*waves, strict=True)
        turns = _pick(x, places) / _constant(cycles)
        angles = 2 * math.pi * (turns - ops.floor(turns))
        parts |= {
            kind: ops.where(_is_nan(turns), 0.0, wave(angles))
            for kind, wave in (("sines", ops.sin), ("cosines", ops.cos))
        }
    if marks:
        places, counts, slots = zip(*marks, strict=True)
        codes = _pick(x, places)
        is_known = ops.logical_and(ops.greater_equal(codes, 0.0), ops.less(codes, _constant(counts)))
        parts["ids"] = ops.where(is_known, codes, _constant(counts))
        parts["marks"] = ops.cast(ops.equal(parts["ids"], _constant(slots)), "float32")
    kinds = list(dict.fromkeys(kind for kind, _ in order))
    starts = dict(
        zip(kinds, np.cumsum([0, *(parts[kind].shape[-1] for kind in kinds)]).tolist(), strict=False)
    )
    return _pick(
        side_by_side([parts[kind] for kind in kinds]), [starts[kind] + index for kind, index in order]
    )


def _standardised(x: Tensor, centres: Sequence[float], scales: Sequence[float]) -> Tensor:
    return ops.where(_is_nan(x), 0.0, (x - _constant(centres)) / _constant(scales))


def _is_nan(x: Tensor) -> Tensor:
    return ops.not_equal(x, x)  # which every runtime has


def _pick(x: Tensor, places: Sequence[int]) -> Tensor:
    return x if list(places) == list(range(x.shape[-1])) else ops.take(x, np.array(places, np.int32), axis=-1)


def _constant(values: Sequence[float]) -> Array:
    return np.array(values, np.float32)
