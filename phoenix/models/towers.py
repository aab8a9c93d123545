"""Builds an architecture in Keras: a stem for each input, the nodes in order, and then the output layers."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import keras
from keras import ops

from phoenix.core.architecture import Architecture, Source
from phoenix.core.arrays import Tensor
from phoenix.core.candidate import Candidate, members_of
from phoenix.core.hyperparameters import scales_features
from phoenix.core.schema import InputField, Schema
from phoenix.core.wiring import FEATURES, schema_for
from phoenix.features.registry import TRANSFORMS
from phoenix.models import shared_members
from phoenix.models.encoders import FrozenEncoders
from phoenix.models.graphs import AddNoise, Graph, NodeOutput, as_vector, side_by_side
from phoenix.models.saved import LOGITS, RESCALE, SCALE, SPREAD, STEM, input_prefix
from phoenix.models.variables import Variables, named_variables, reapplied


@dataclass(frozen=True)
class Tower:
    """Holds the tensors and the variables of an architecture that has been built on a model's inputs."""

    logits: Tensor
    variables: Variables
    outputs: dict[Source, NodeOutput]
    member_logits: Tensor  # These have a row for each shared member, and `logits` is their mean.


@dataclass(frozen=True)
class Stems:
    """Holds the first layers for each input, which the towers of an ensemble may share."""

    outputs: dict[str, Tensor]
    variables: Variables


def keras_inputs(schema: Schema) -> dict[str, Tensor]:
    """Returns a new `keras.Input` for each of the schema's inputs, by name."""
    shapes = {field: (None, *field.shape) if field.is_sequence else field.shape for field in schema.inputs}
    return {field.name: keras.Input(shapes[field], dtype=field.dtype, name=field.name) for field in shapes}


def as_arguments(inputs: Mapping[str, Tensor], *others: Tensor) -> Any:
    """Arranges tensors as our models take them: a list, or a single tensor if there is only one."""
    tensors = [*(inputs[name] for name in sorted(inputs)), *others]  # The back ends sort dicts too.
    return tensors if len(tensors) > 1 else tensors[0]


def build_model(candidate: Candidate, schema: Schema) -> keras.Model:
    """Builds an untrained model from the schema's inputs to the logits."""
    inputs = keras_inputs(schema_for([candidate], schema))
    return keras.Model(as_arguments(inputs), build_tower(inputs, candidate, schema).logits)


def build_stems(inputs: Mapping[str, Tensor], schema: Schema) -> Stems:
    """Applies each input's first layers, such as embeddings, which its transform provides."""
    stems = Stems({}, {})
    for field in with_stems(schema):
        x = inputs[field.name]
        stems.outputs[field.name] = y = TRANSFORMS[field.kind].stem(x, field, schema.options)
        stems.variables.update(named_variables(STEM + input_prefix(field.name), [x], y))
    return stems


def with_stems(schema: Schema) -> list[InputField]:
    """Lists the inputs that blocks read, and not a pretrained encoder."""
    return [field for field in schema.inputs if not field.encoder and field.kind != FEATURES]


def build_tower(
    inputs: Mapping[str, Tensor],
    candidate: Candidate,
    schema: Schema,
    add_noise: AddNoise = lambda x, source, mask: x,
    stems: Stems | None = None,
    encoders: FrozenEncoders | None = None,
) -> Tower:
    """Builds the candidate on these inputs. It gets new stems and encoders, unless some are given."""
    schema = schema_for([candidate], schema)
    stems = stems or build_stems(inputs, schema)
    own = tuple(STEM + input_prefix(field.name) for field in schema.inputs)
    variables = {name: variable for name, variable in stems.variables.items() if name.startswith(own)}
    sources = build_input_layers(inputs, stems, candidate, schema, variables)
    encoded = {field.name: (field, inputs[field.name]) for field in schema.inputs}
    graph = Graph(candidate, variables, "", add_noise, encoded, encoders or FrozenEncoders())
    last = graph.build(sources)
    each = build_output_layers(last.x, last.mask, candidate, schema, variables)
    members = members_of(candidate)
    logits = shared_members.mean(each, members) if members > 1 else each
    if schema.options.mirrors(candidate.hparams):
        image = inputs[schema.main_input.name]
        logits = (logits + reapplied([image], logits, [image[:, :, ::-1]])) / 2
    return Tower(logits, variables, graph.outputs, each)


def build_input_layers(
    inputs: Mapping[str, Tensor], stems: Stems, candidate: Candidate, schema: Schema, variables: Variables
) -> dict[str, tuple[Tensor, Tensor]]:
    """Returns what the nodes read of each input, and its mask. Adds the new layers' `variables`."""
    sources = {}
    for field in with_stems(schema):
        raw, prefix = inputs[field.name], input_prefix(field.name)
        mask = ops.cast(raw[:, :, :1] > 0, "float32") if field.is_sequence else None
        embedded = dict(TRANSFORMS[field.kind].embeddings(raw, field, candidate.hparams))
        for name, embedding in embedded.items():
            variables |= named_variables(prefix + name, [raw], embedding)
        x = side_by_side([stems.outputs[field.name], *embedded.values()])
        if field.kind == "table" and scales_features(candidate.hparams):
            plain, x = x, keras.layers.EinsumDense("bw,w->bw", x.shape[-1:], kernel_initializer="ones")(x)
            variables |= named_variables(prefix + SCALE, [plain], x)
        if (members := members_of(candidate)) > 1:
            if field.family != "table":
                raise ValueError(f'shared_members works only on tables, and "{field.name}" is not one')
            shared, x = x, shared_members.spread(x, members)
            variables |= named_variables(prefix + SPREAD, [shared], x)
        sources[field.name] = x, mask
    return sources


def build_output_layers(
    x: Tensor, mask: Tensor, candidate: Candidate, schema: Schema, variables: Variables
) -> Tensor:
    """Returns the logits for the last node's output. Adds the new layers' `variables`."""
    options = schema.options
    x, mask = (x, mask) if schema.per_step else (as_vector(x, mask), None)
    if (members := members_of(candidate)) > 1 and options.last_dense:
        shared, x = x, shared_members.rescale(x, members)
        variables |= named_variables(RESCALE, [shared], x)
    if options.last_dense:
        x = _dense(x, options.shared_width or schema.outputs, LOGITS, variables)
    elif x.shape[-1] != schema.outputs and not schema.is_multitask:
        raise ValueError(
            f"disable_last_dense_layer needs a last block {schema.outputs} wide, not {x.shape[-1]}"
        )
    logits = []
    for number, (head, target) in enumerate(zip(options.task_heads, schema.targets, strict=False)):
        # Logits after a ReLU could never be negative, so only the bare output may stand for them.
        if not (head.blocks or head.has_relu) and x.shape[-1] == target.outputs:
            logits.append(x)
            continue
        prefix, source = f"task{number}/", {"": (keras.layers.ReLU()(x) if head.has_relu else x, mask)}
        last = Graph(Candidate(Architecture(head.blocks), candidate.hparams), variables, prefix).build(source)
        logits.append(_dense(last.x, target.outputs, f"{prefix}{LOGITS}", variables))
    return side_by_side(logits or [x])


def _dense(x: Tensor, width: int, prefix: str, variables: Variables) -> Tensor:
    y = keras.layers.Dense(width)(x)
    variables |= named_variables(prefix, [x], y)
    return y
