"""Describes what an exported model takes and gives."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal, TypeVar

import numpy as np

from phoenix.core.arrays import Array, NamedArrays, Tensor
from phoenix.data.options import DataFormat
from phoenix.data.samples import INPUT
from phoenix.features.exporting.precision import INPUT_GAP, InputOffsets
from phoenix.features.exporting.signatures import TensorSpec, identifiers
from phoenix.features.input_names import column_name
from phoenix.features.targets.target import Target
from phoenix.features.transforms.transform import Transform
from phoenix.serving.predictor import Predictor
from phoenix.spec.problem import data_options

T = TypeVar("T")

NUMERIC, DEFAULT, FILES = "numeric", "serving_default", "files"  # These are the keys of the signatures.
# TFLite has no arithmetic in float64, and Keras's `predict` rounds it to float32 without a word.
FORMATS_WITH_FLOAT64 = "saved_model", "onnx", "mlflow"


@dataclass(frozen=True)
class Input:
    """Describes the tensors by which an export takes one of the model's inputs."""

    transform: Transform
    offsets: InputOffsets
    has_float64: bool
    raw_name: str | None = None  # names the tensor of texts or files that all readers of its column share

    @property
    def signature(self) -> list[TensorSpec]:
        """Returns the input's tensors, in float64 or with fractions of days where offsets need that."""
        values, *others = self.transform.signature()
        if self.offsets and self.has_float64:
            values = replace(values, dtype="float64")
        elif fractions := self.offsets.fraction_places:
            values = replace(values, shape=(*values.shape[:-1], self.offsets.width + len(fractions)))
        return [replace(tensor, name=self._name_of(tensor.name)) for tensor in (values, *others)]

    @property
    def named_signature(self) -> list[TensorSpec]:
        """Returns the input's tensors in a SavedModel's raw signature, if it takes cells, texts or files."""
        tensors = self.transform.named_signature(self.offsets)
        return [replace(tensor, name=self.raw_name or tensor.name) for tensor in tensors]

    @property
    def takes_files(self) -> bool:
        """Tells whether a SavedModel decodes this input from the bytes of files."""
        return self.transform.content == "media" and bool(self.named_signature)

    def named(self, arrays: Sequence[Array]) -> NamedArrays:
        """Names the arrays of the `signature`, and rounds the values as a client must round them."""
        values, *others = arrays
        values = self.offsets.apply(values) if self.signature[0].dtype == "float32" else values
        return {x.name: y.astype(x.dtype) for x, y in zip(self.signature, [values, *others], strict=True)}

    def _name_of(self, tensor: str) -> str:
        """Begins a tensor's name with that of the input, if a run has several. It says nothing twice."""
        if (name := self.transform.name) == INPUT:
            return tensor
        return name if name.endswith(f"_{tensor}") else f"{name}_{tensor}"


@dataclass(frozen=True)
class Output:
    """Describes the tensor by which an export gives one task's predictions."""

    target: Target
    prefix: str  # begins the tensors' names, if there are several tasks
    column_prefix: str  # begins the names of the task's columns in `predict`
    has_float64: bool
    bound: Literal["", "lower", "upper"] = ""  # is set for the outputs that an interval adds

    @property
    def name(self) -> str:
        return self.prefix + (self.bound or self.target.output_name) if self.has_float64 else self.graph_name

    @property
    def bounds(self) -> list["Output"]:
        """Returns the outputs of the task's interval, if it has one."""
        return [replace(self, bound="lower"), replace(self, bound="upper")] if self.target.interval else []

    @property
    def decision_name(self) -> str | None:
        """Returns the name of the output of decisions, which only a task with a rule of its own has."""
        return f"{self.prefix}decision" if self.target.decision.has_rule else None

    @property
    def graph_name(self) -> str:
        """Returns the name in the float32 graph, where an offset must not be taken for the prediction."""
        return (
            self.prefix + (self.bound or self.target.output_name) + ("_offset" if self.target.offset else "")
        )

    @property
    def columns(self) -> list[str]:
        """Returns the columns of `predict` that hold the same numbers."""
        names = [f"probability_{choice}" for choice in self.target.choices]
        return [self.column_prefix + name for name in names or [self.bound or "prediction"]]

    def from_graph(self, outputs: Any, to_float64: Any) -> Tensor:
        """Picks this output from the graph's, and adds its origin if the format has float64 to hold it."""
        values = outputs[self.graph_name] if isinstance(outputs, dict) else outputs
        offset = self.target.offset
        return to_float64(values) * offset.unit + offset.origin if offset and self.has_float64 else values

    def in_units(self, values: Array) -> Array:
        """Does what a client must do to the output, which is an offset in a format without float64."""
        offset = None if self.has_float64 else self.target.offset
        return values.astype(np.float64) * offset.unit + offset.origin if offset else values


@dataclass(frozen=True)
class Interface:
    """Lists an export's inputs and outputs."""

    predictor: Predictor
    has_float64: bool = True  # whether the format has float64, for values that float32 would spoil
    largest_gap: float = INPUT_GAP

    @property
    def joins_inputs(self) -> bool:
        """Tells whether the run has several inputs, even if this trial's model reads only one."""
        return any(one.name != INPUT for one in self.predictor.pipeline.transforms)

    @property
    def allows_missing(self) -> bool:
        """Tells whether a row may lack its image, its sound or its series."""
        return self.predictor.pipeline.data_format.kind == "mixed"

    @cached_property
    def inputs(self) -> list[Input]:
        # The pipeline has forgotten the texts, images, sounds and series that this trial does not read.
        others = dict(data_options(self.predictor.settings).input_columns)
        matrix = [name for name in self.predictor.matrix_columns if name not in others]
        transforms = [one.for_export(matrix) for one in self.predictor.pipeline.transforms]
        inputs = [Input(one, one.offsets(self.largest_gap), self.has_float64) for one in transforms]
        return _with_raw_names(inputs, self.predictor.pipeline.data_format) if self.joins_inputs else inputs

    @cached_property
    def outputs(self) -> list[Output]:
        tasks = self.predictor.pipeline.targets.tasks
        return [
            Output(task.target, prefix, prefix and f"{task.name}/", self.has_float64)
            for task, prefix in zip(tasks, _prefixes([task.name for task in tasks]), strict=True)
        ]

    @property
    def outputs_with_bounds(self) -> list[Output]:
        return [*self.outputs, *(bound for one in self.outputs for bound in one.bounds)]

    @property
    def names_outputs(self) -> bool:
        """Tells whether a Keras model gives a dict. It does for an offset, which is not the prediction."""
        return len(self.outputs_with_bounds) > 1 or bool(self.outputs[0].target.offset)

    def decisions(self, outputs: Mapping[str, Tensor]) -> dict[str, Tensor]:
        """Computes the outputs of decisions from those of probabilities."""
        ruled = ((one.decision_name, one) for one in self.outputs)
        return {name: one.target.decision_graph(outputs[one.name]) for name, one in ruled if name}

    @property
    def signature(self) -> list[TensorSpec]:
        return [tensor for one in self.inputs for tensor in one.signature]

    @property
    def tflite_rows(self) -> int | None:
        """Returns the rows that one call takes. TFLite holds a recurrent layer only for a fixed number."""
        return 1 if any(field.is_sequence for field in self.predictor.schema.inputs) else None

    @property
    def needs_float64(self) -> bool:
        return any(one.offsets for one in self.inputs) or any(one.target.offset for one in self.outputs)

    @property
    def raw_signature(self) -> list[TensorSpec]:
        """Lists the tensors of a SavedModel's raw signature, in which a column comes only once."""
        tensors = (tensor for one in self.inputs for tensor in one.named_signature or one.signature)
        return list(dict.fromkeys(tensors))

    @property
    def raw_key(self) -> str:
        """Returns the raw signature's key. A lone image or sound keeps numbers in the default signature."""
        return FILES if self.inputs[0].takes_files and not self.joins_inputs else DEFAULT

    @cached_property
    def tokenizer_files(self) -> dict[bytes, str]:
        """Maps the content of each tokenizer's file to the suffix that it adds to the export's name."""
        contents = dict.fromkeys(filter(None, (one.transform.tokenizer_file for one in self.inputs)))
        return {
            content: f".tokenizer-{number}.json" if number > 1 else ".tokenizer.json"
            for number, content in enumerate(contents, 1)
        }

    def by_input(self, tensors: Sequence[T]) -> list[tuple[Input, list[T]]]:
        """Groups tensors that are in the order of the numeric signature."""
        remaining = iter(tensors)
        return [(one, [next(remaining) for _ in one.signature]) for one in self.inputs]


def _with_raw_names(inputs: list[Input], form: DataFormat) -> list[Input]:
    """Names each raw tensor of texts or files after its column, and unlike any other tensor."""
    taken, columns = list[str](), dict[str, str]()
    for one in inputs:
        if one.named_signature and not one.transform.table_columns:
            columns[one.transform.column] = column_name(one.transform, form)
        else:
            taken += [tensor.name for tensor in one.named_signature or one.signature]
    raw_names = dict(zip(columns, identifiers([*taken, *columns.values()])[len(taken) :], strict=True))
    return [
        one if one.transform.table_columns else replace(one, raw_name=raw_names.get(one.transform.column))
        for one in inputs
    ]


def _prefixes(names: list[str]) -> list[str]:
    return [f"{name}_" for name in identifiers(names)] if len(names) > 1 else [""]
