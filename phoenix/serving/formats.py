"""Writes a served Keras model in each format."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import keras
from ai_edge_litert import schema_py_generated as schema

from phoenix.core.arrays import Tensor
from phoenix.features.exporting.file_bytes import checked
from phoenix.features.exporting.precision import InputOffsets
from phoenix.features.exporting.signatures import TensorSpec
from phoenix.features.exporting.strings import LookupTables
from phoenix.serving.graph import alone_or_listed, holding_decisions
from phoenix.serving.interface import DEFAULT, NUMERIC, Interface
from phoenix.serving.mlflow_model.columns import describe_columns
from phoenix.serving.mlflow_model.pandas_reading import padded_names
from phoenix.serving.runtimes import SAVED_MODEL_IN_MLFLOW
from phoenix.serving.source.module import write_source
from phoenix.system.lazy_keras import tf


def write(model: keras.Model, interface: Interface, form: str, path: Path, *, quantize: bool) -> None:
    """Writes the model at the path, in the given format."""
    if form == "keras":
        holding_decisions(model, interface).save(path)
    elif form == "source":
        write_source(model, interface, path)
    elif form == "saved_model":
        _write_saved_model(model, interface, path)
    elif form == "mlflow":
        from phoenix.serving.mlflow_model.writing import write_mlflow_files

        _write_saved_model(model, interface, path / SAVED_MODEL_IN_MLFLOW)
        write_mlflow_files(path, describe_columns(interface), padded_names(interface.predictor))
    elif form == "tflite":
        path.write_bytes(_tflite(model, interface, quantize))
    else:
        path.write_bytes(_onnx(model, interface))


def leave_cudnn_out(layer: keras.Layer) -> None:
    """Stops Keras from tracing recurrent layers as cuDNN's, as it does whenever there is a GPU."""
    for inner in layer._flatten_layers():
        if hasattr(inner, "use_cudnn"):
            inner.use_cudnn = False


def _traced(function: Callable[..., Any], signature: list[TensorSpec], rows: int | None = None) -> Any:
    """Makes a TensorFlow function that takes these tensors, with so many rows or any number."""
    specs = [tf.TensorSpec((rows, *tensor.shape), tensor.dtype, tensor.name) for tensor in signature]
    return tf.function(function, input_signature=specs, autograph=False)


def _from_numbers(model: keras.Model, interface: Interface) -> Callable[..., dict[str, Tensor]]:
    """Wraps the float32 model in the conversions from and to float64, where the format has that."""

    def predict(*tensors: Tensor) -> dict[str, Tensor]:
        inputs = []
        for one, (x, *others) in interface.by_input(tensors):
            inputs += [_as_offsets(x, one.offsets) if x.dtype == tf.float64 else x, *others]
        got = model(alone_or_listed(inputs), training=False)
        to_float64 = partial(tf.cast, dtype=tf.float64)
        outputs = {one.name: one.from_graph(got, to_float64) for one in interface.outputs_with_bounds}
        return outputs | interface.decisions(outputs)

    return predict


def _as_offsets(values: Tensor, offsets: InputOffsets) -> Tensor:
    """Does what `InputOffsets.apply` does, in TensorFlow's operations."""
    origins, units = offsets.origins_and_units
    values = (values - origins) / units
    rounded = tf.cast(values, tf.float32)
    if not (split := offsets.fraction_places):
        return rounded
    days = tf.round(tf.gather(rounded, list(split), axis=-1))
    fractions = tf.cast(tf.gather(values, list(split), axis=-1) - tf.cast(days, tf.float64), tf.float32)
    end = offsets.width + len(split)
    order = [*(split.get(place, place) for place in range(offsets.width)), *range(end, end + len(split))]
    return tf.gather(tf.concat([rounded, days, fractions], axis=-1), order, axis=-1)


def _holder(model: keras.Model) -> Any:
    """Returns an object through which TensorFlow finds the model's variables."""
    holder = tf.Module()
    holder.weights = [variable.value for variable in model.variables]
    return holder


def _tflite(model: keras.Model, interface: Interface, quantize: bool) -> bytes:
    function = _traced(_from_numbers(model, interface), interface.signature, interface.tflite_rows)
    traced = function.get_concrete_function()
    converter = tf.lite.TFLiteConverter.from_concrete_functions([traced], _holder(model))
    converter.optimizations = [tf.lite.Optimize.DEFAULT] if quantize else []
    file, usual = bytearray(converter.convert()), {one.name.encode() for one in interface.outputs}
    # Bounds and decisions come last, for the programs that take an output by its place.
    root = schema.Model.GetRootAs(file)
    if not root.SignatureDefsLength():
        return bytes(file)  # The converter could not write its temporary files. The check refuses this one.
    named = map(root.SignatureDefs(0).Outputs, range(root.SignatureDefs(0).OutputsLength()))
    added = {one.TensorIndex() for one in named if one.Name() not in usual}
    places = root.Subgraphs(0).OutputsAsNumpy()  # This is a view of the file.
    places[:] = sorted(places, key=added.__contains__)
    return bytes(file)


def _onnx(model: keras.Model, interface: Interface) -> bytes:
    from phoenix.serving.onnx_file import to_onnx

    converted = to_onnx(_traced(_from_numbers(model, interface), interface.signature))
    usual = {one.name for one in interface.outputs}
    converted.graph.output.sort(key=lambda output: output.name not in usual)  # as in a TFLite file
    return converted.SerializeToString()


def _write_saved_model(model: keras.Model, interface: Interface, path: Path) -> None:
    """Writes the signature "numeric", and one that takes cells, texts and files by name."""
    predict, tables = _from_numbers(model, interface), LookupTables()
    readers = [
        one.transform.named_reader(tables, one.signature[0].dtype) if one.named_signature else None
        for one in interface.inputs
    ]

    def with_strings(*tensors: Tensor) -> dict[str, Tensor]:
        outputs = predict(*tensors)
        for one in interface.outputs:
            strings = one.target.string_outputs(outputs[one.name])
            outputs |= {one.prefix + name: y for name, y in strings.items()}
        return outputs

    numeric = _traced(with_strings, interface.signature)

    def from_raw(*tensors: Tensor) -> dict[str, Tensor]:
        by_name, numbers = dict(zip(interface.raw_signature, tensors, strict=True)), []
        for one, read in zip(interface.inputs, readers, strict=True):
            own = [by_name[tensor] for tensor in one.named_signature or one.signature]
            if one.takes_files and not interface.allows_missing:
                own = [checked(own[0], tf.reduce_all(own[0] != ""), "This model cannot take an empty file.")]
            numbers += read(*own) if read else own
        return numeric(*numbers)

    signatures = dict.fromkeys((DEFAULT, NUMERIC), numeric)
    if any(readers):
        signatures[interface.raw_key] = _traced(from_raw, interface.raw_signature)
    holder = _holder(model)
    holder.tables = tables.made
    tf.saved_model.save(holder, str(path), signatures)
