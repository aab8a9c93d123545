"""Writes the JSON file beside an int8 export, which docs/export-format.md specifies."""

from dataclasses import asdict

from phoenix.core.codecs import Record
from phoenix.serving.description import INT8_VERSION, origin
from phoenix.serving.int8 import interpreters
from phoenix.serving.predictor import Predictor


def describe_int8(predictor: Predictor, file: bytes, form: str, arena_bytes: int) -> Record:
    """Says how a client computes the file's input, and what its output means."""
    schema, (transform,) = predictor.schema, predictor.pipeline.transforms
    given = {"dtype": "int8", "shape": [1, *interpreters.input_shape(file)]}
    result = {"dtype": "int8", "shape": [1, schema.outputs], **asdict(interpreters.output_quantization(file))}
    outputs = [
        result
        | {"label": target.name, "start": part.start, "count": target.outputs}
        | ({target.kind: target.choices} if target.choices else {})
        | target.decoding()
        | target.rule()
        for target, part in zip(predictor.pipeline.targets, schema.logit_slices, strict=True)
    ]
    return {
        "phoenix_export": form,
        "version": INT8_VERSION,
        **origin(predictor.trial),
        "size_bytes": len(file),
        "arena_bytes": arena_bytes,
        "operators": interpreters.operators(file),
        "inputs": [given | asdict(interpreters.input_quantization(file))],
        "outputs": outputs,
        "encoding": transform.device_description(),
    }
