"""Builds a float32 model from raw values to the user's units, out of stock layers and operations."""

import math
from dataclasses import replace

import keras
from keras import ops

from phoenix.core.arrays import Tensor
from phoenix.features.exporting.graph_ops import constant, pick
from phoenix.features.targets.intervals import bounds_graph
from phoenix.models.towers import as_arguments
from phoenix.serving.interface import Input, Interface

# An offset within this share of its origin is a raw value, if that is this many scales from the real offsets.
_RAW_VALUE_SHARE, _RAW_VALUE_SCALES = 0.1, 500


def build_served(interface: Interface) -> keras.Model:
    """Puts each transform's graph before the trial's model, and each target's after it."""
    predictor, signature = interface.predictor, replace(interface, has_float64=False).signature
    tensors = [keras.Input(tensor.shape, dtype=tensor.dtype, name=tensor.name) for tensor in signature]
    inputs = interface.by_input(tensors)
    encoded = {one.transform.name: one.transform.graph(one.offsets, *own) for one, own in inputs}
    logits = predictor.model(as_arguments(encoded))
    for one, own in () if interface.has_float64 else inputs:
        logits = _nan_for_raw_values(one, own, logits)
    outputs = {}
    for output, part in zip(interface.outputs, predictor.schema.logit_slices, strict=True):
        own_logits, name = pick(logits, range(part.start, part.stop)), output.graph_name
        outputs[name] = output.target.graph(own_logits, name)
        if interval := output.target.interval:
            for bound, side in zip(output.bounds, bounds_graph(interval, own_logits), strict=True):
                outputs[bound.graph_name] = output.target.graph(side, bound.graph_name)
    result = outputs if interface.names_outputs else outputs.popitem()[1]
    return keras.Model(alone_or_listed(tensors), result, name="phoenix")


def holding_decisions(served: keras.Model, interface: Interface) -> keras.Model:
    """Returns a model with the same outputs, whose layer "with_decision" gives any decisions too.

    Keras's `predict` returns every output, so a further one would break the programs that expect an array.
    """
    outputs = served.output if interface.names_outputs else {interface.outputs[0].name: served.output}
    if not (decisions := interface.decisions(outputs)):
        return served
    whole = keras.Model(served.input, outputs | decisions, name="with_decision")
    tensors = alone_or_listed([keras.Input(x.shape[1:], dtype=x.dtype, name=x.name) for x in served.inputs])
    got = whole(tensors)
    shown = {name: keras.layers.Identity(name=name)(got[name]) for name in outputs}
    return keras.Model(tensors, shown if interface.names_outputs else shown.popitem()[1], name="phoenix")


def alone_or_listed(tensors: list[Tensor]) -> Tensor:
    """Returns the tensors as a Keras model takes them."""
    return tensors if len(tensors) > 1 else tensors[0]


def _nan_for_raw_values(one: Input, tensors: list[Tensor], logits: Tensor) -> Tensor:
    """Gives NaN for each row in which a client has sent a raw value in place of an offset."""
    origins = {
        place: offset.origin / offset.unit
        for place, offset in one.offsets.by_place.items()
        if not offset.is_split and abs(offset.origin) > _RAW_VALUE_SCALES * offset.spread
    }
    if not origins:
        return logits
    x = pick(one.transform.values_read(*tensors), list(origins))
    is_raw = ops.less(ops.abs(x / constant([*origins.values()]) - 1), _RAW_VALUE_SHARE)
    count = ops.sum(ops.cast(is_raw, "float32"), axis=tuple(range(1, len(x.shape))))
    return ops.where(ops.reshape(count, (-1, *[1] * (len(logits.shape) - 1))) > 0, math.nan, logits)
