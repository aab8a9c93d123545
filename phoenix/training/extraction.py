"""Runs a frozen encoder over encoded rows, to compute the features that heads train on."""

from collections.abc import Sequence
from dataclasses import replace

import keras
import numpy as np

from phoenix.core.arrays import Array, NamedArrays, NamedRows
from phoenix.core.candidate import Candidate
from phoenix.core.schema import InputField, Schema
from phoenix.core.wiring import EncoderOutput, encoder_outputs, tuned_blocks
from phoenix.models.bags import build_bag, predict_logits
from phoenix.models.encoders import FrozenEncoders, encoder_of
from phoenix.models.graphs import side_by_side
from phoenix.models.saved import SavedModel
from phoenix.training import backend

# A call does about this much work: on a CPU, little enough for its activations to stay in the cache.
_FLOPS_A_CALL, _FLOPS_A_CALL_ON_AN_ACCELERATOR = 2e10, 1e12
_MOST_ROWS_A_CALL, _ROWS_IN_MEMORY = 256, 1024


class FeatureExtractor:
    """Computes several outputs of one encoder in one pass, for inputs of one shape."""

    def __init__(self, field: InputField, outputs: Sequence[EncoderOutput]) -> None:
        self._field, self._network, frozen = field, encoder_of(field).network, FrozenEncoders()
        x = keras.Input((None, *field.shape) if field.is_sequence else field.shape, dtype=field.dtype)
        features = [frozen.features(x, field, replace(output, input=field.name)) for output in outputs]
        model = keras.Model(x, side_by_side(features))
        self._width, self._forward = model.output_shape[-1], backend.compile_inference(model)

    def __call__(self, rows: Array) -> Array:
        """Returns the outputs side by side. Texts are batched by length, so that little is padding."""
        field, features = self._field, np.zeros((len(rows), self._width), np.float32)
        sizes = (rows[:, :, 0] > 0).sum(axis=1) if field.is_sequence else np.full(len(rows), field.shape[0])
        waiting = np.argsort(-sizes, kind="stable")
        if field.may_be_missing:  # A missing image or sound is zeros, and so are its features.
            waiting = waiting[[bool(rows[row].any()) for row in waiting]]
        flops = _FLOPS_A_CALL_ON_AN_ACCELERATOR if backend.has_accelerator() else _FLOPS_A_CALL
        while len(waiting):
            size = int(sizes[waiting[0]])
            if field.is_sequence and not backend.HAS_PLAIN_GRAPHS:  # Each new shape is compiled.
                size = 1 << (size - 1).bit_length()
            count = int(np.clip(flops / self._network.flops(size), 1, _MOST_ROWS_A_CALL))
            some, waiting = waiting[:count], waiting[count:]
            batch = rows[some, :size]
            if not backend.HAS_PLAIN_GRAPHS:
                padding = [(0, count - len(some)), (0, size - batch.shape[1])] + [(0, 0)] * (batch.ndim - 2)
                batch = np.pad(batch, padding)
            features[some] = keras.ops.convert_to_numpy(self._forward(batch))[: len(some)]
        return features


class FrozenFeatures:
    """Computes the features that some candidates read from frozen encoders. `schema` has them as inputs."""

    def __init__(self, candidates: Sequence[Candidate], schema: Schema) -> None:
        frozen = encoder_outputs(one for one in candidates if not tuned_blocks(one))
        self.schema = replace(schema, inputs=schema.inputs + tuple(output.field(schema) for output in frozen))
        # Columns that are prepared alike share one compiled encoder, which gives what any of them needs.
        alike: dict[InputField, list[EncoderOutput]] = {}
        for output in frozen:
            alike.setdefault(replace(schema.input(output.input), name="", column=""), []).append(output)
        self._stages: list[tuple[str, list[EncoderOutput], FeatureExtractor]] = []
        for outputs in alike.values():
            by_input = {
                name: list(dict.fromkeys(replace(output, input=name) for output in outputs))
                for name in dict.fromkeys(output.input for output in outputs)
            }
            extract = FeatureExtractor(schema.input(outputs[0].input), by_input[outputs[0].input])
            self._stages += [(name, own, extract) for name, own in by_input.items()]

    def add_to(self, inputs: NamedArrays) -> NamedArrays:
        """Returns these inputs, and the features of those among them that an encoder reads."""
        both = dict(inputs)
        for name, outputs, extract in self._stages:
            if name in inputs:
                ends = np.cumsum([output.field(self.schema).shape[0] for output in outputs])
                features = np.split(extract(inputs[name]), ends[:-1], axis=1)
                both |= zip((output.name for output in outputs), features, strict=True)
        return both


class StagedModel:
    """Predicts as a search does: compiled encoders compute the frozen features, and then the heads run."""

    def __init__(self, saved: SavedModel, schema: Schema) -> None:
        self._frozen = FrozenFeatures(saved.candidates, schema)
        self._heads = build_bag(saved, self._frozen.schema)

    def logits(self, inputs: NamedRows) -> Array:
        schema = self._frozen.schema
        parts = [np.zeros((0, schema.outputs), np.float32)]
        for start in range(0, len(next(iter(inputs.values()))), _ROWS_IN_MEMORY):
            some = {name: rows[start : start + _ROWS_IN_MEMORY] for name, rows in inputs.items()}
            parts.append(predict_logits(self._heads, schema, self._frozen.add_to(some)))
        return np.concatenate(parts)
