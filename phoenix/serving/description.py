"""Writes the JSON file beside an export, which docs/export-format.md specifies."""

import hashlib
import json

from phoenix.core.codecs import Record
from phoenix.core.trial import Trial
from phoenix.features.input_names import column_name
from phoenix.serving.interface import Input, Interface, Output

_VERSION, _VERSION_BEYOND_FLOAT32, _VERSION_WITH_SEVERAL_INPUTS = 1, 2, 3
INT8_VERSION = 4


def origin(trial: Trial) -> Record:
    """Names a trial. The fingerprint tells it from the trial of that number in another run."""
    identity = trial.seed, trial.metrics, [list(tower.architecture) for tower in trial.towers]
    digest = hashlib.sha256(json.dumps(identity, sort_keys=True).encode())
    return {"trial": trial.id, "fingerprint": digest.hexdigest()[:16]}


def describe_export(interface: Interface, form: str, name: str) -> Record:
    """Describes the export of this file name."""
    rows = interface.tflite_rows if form == "tflite" else None
    steps = [None] * interface.predictor.schema.per_step
    inputs = [{"name": x.name, "dtype": x.dtype, "shape": [rows, *x.shape]} for x in interface.signature]
    record = {
        "phoenix_export": form,
        "version": _VERSION_BEYOND_FLOAT32 if interface.needs_float64 else _VERSION,
        **origin(interface.predictor.trial),
        "inputs": inputs,
        "outputs": [_output(one, [rows, *steps]) for one in interface.outputs],
    }
    if interface.joins_inputs:
        by_input = {one.transform.name: _preprocessing(one, interface, name) for one in interface.inputs}
        return record | {"version": _VERSION_WITH_SEVERAL_INPUTS, "preprocessing": by_input}
    (only,) = interface.inputs
    return record | only.transform.description(only.offsets, only.has_float64)


def _preprocessing(one: Input, interface: Interface, export_name: str) -> Record:
    """Says how a client prepares one of several inputs."""
    transform = one.transform
    about: Record = {"kind": transform.kind, "inputs": [tensor.name for tensor in one.signature]}
    if not transform.table_columns:
        about["column"] = column_name(transform, interface.predictor.pipeline.data_format)
        if one.raw_name and one.named_signature:
            about["raw_input"] = one.raw_name
        if interface.allows_missing:
            about["missing"] = "empty_text" if transform.content == "words" else "zeros"
    if content := transform.tokenizer_file:
        about["tokenizer_file"] = export_name + interface.tokenizer_files[content]
    return about | transform.description(one.offsets, one.has_float64)


def _output(output: Output, leading_shape: list[int | None]) -> Record:
    target = output.target
    about: Record = {"name": output.name, "shape": [*leading_shape, target.outputs], "label": target.name}
    about |= {target.kind: target.choices} if target.choices else {}
    about |= target.rule() | ({"decision": output.decision_name} if output.decision_name else {})
    about |= {one.bound: one.name for one in output.bounds}
    return about | (target.offset.description(output.has_float64) if target.offset else {})
