"""Estimates a network's int8 TFLite file, and its arena in TFLite Micro, from a list of its operators."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from phoenix.core.candidate import Candidate, members_of
from phoenix.core.errors import Unconvertible
from phoenix.core.hyperparameters import scales_features
from phoenix.core.schema import Schema
from phoenix.core.wiring import FEATURES, schema_for
from phoenix.system.loading import backend_name

ALIGNMENT = 16  # of the weights in a file, and of the tensors in an arena
INPUT = "INPUT"  # is listed like an operator, for each tensor that none writes
CONVOLUTIONS = "CONV_2D", "DEPTHWISE_CONV_2D"
WEIGHTED = *CONVOLUTIONS, "FULLY_CONNECTED"

# The flatbuffer's tables take these bytes. They were fitted to converted files, and then rounded up.
_FILE, _KIND_OF_OPERATOR, _OPERATOR, _ZERO_POINT, _WEIGHTS, _INDICES = 190, 44, 78, 8, 84, 28
# TFLite Micro's own records take these bytes on a 64-bit machine, and fewer on a 32-bit one.
_INTERPRETER, _TENSOR_RECORD, _WEIGHTED_RECORD, _OTHER_RECORD = 720, 24, 176, 148
_CHANNEL_RECORD = 8  # A convolution keeps a multiplier and a shift for each channel.
# While it loads a model, it borrows these bytes of the activations' space.
_TO_PLAN_A_TENSOR, _TO_PLAN_AN_ACTIVATION, _TO_PLAN_A_SUM, _TO_PREPARE_AN_OPERATOR = 32, 40, 272, 384
_SUMS = "MEAN", "SUM"  # These add up in int32, in a buffer of their own.


class Constant(NamedTuple):
    """Describes a tensor whose values are in the file."""

    shape: tuple[int, ...]
    item_bytes: int = 1
    scales: int = 1  # is the number of channels for a convolution, and 0 for indices such as a shape


class Window(NamedTuple):
    """Says how a convolution or a pool moves over an image."""

    size: tuple[int, ...]
    strides: tuple[int, ...]
    padding: str
    dilation: tuple[int, ...] = (1, 1)


class Operator(NamedTuple):
    """Describes one of TFLite's operators. It names a tensor by the place of the operator that writes it."""

    name: str
    sources: tuple[int, ...]
    shape: tuple[int, ...]  # of its output, with a batch of 1
    constants: tuple[Constant, ...] = ()
    window: Window | None = None
    axes: tuple[int, ...] = ()  # that it reduces or concatenates
    activation: str = ""  # RELU or RELU6, if the operator applies one

    def reading(self, places: Sequence[int] | Mapping[int, int]) -> "Operator":
        """Returns the operator for another list, given the new place of each operator of its own."""
        return Operator(self.name, tuple(places[source] for source in self.sources), *self[2:])


Network = list[Operator]  # in the order of execution, from the input to the logits


def require_convertible(candidate: Candidate, schema: Schema) -> None:
    """Raises Unconvertible if the candidate's inputs or hyperparameters rule out an int8 file."""
    field, *others = schema_for([candidate], schema).inputs
    obstacles = {
        "the converter needs TensorFlow as Keras's back end, so unset KERAS_BACKEND": (
            backend_name() != "tensorflow"
        ),
        "it reads a pretrained encoder, so search without --pretrained": (
            field.encoder or field.kind == FEATURES
        ),
        "it reads several inputs, and an int8 file takes one table, image, sound or series": others,
        "it reads tokens, and an int8 file takes a table, an image, a sound or a series": field.vocabularies,
        "it reads sequences of any length, so search with problem_type: CNN, which fixes one": (
            field.is_sequence
        ),
        "it embeds categories, so search with training.category_embedding_width: 0": field.categories,
        'it embeds numbers, so search with number_embedding "none"': (
            field.numbers and candidate.hparams.get("number_embedding", "none") != "none"
        ),
        "it scales its features, so search with input_scale_rate and column_selection 0": scales_features(
            candidate.hparams
        ),
        "it is an ensemble inside one tower, so search with shared_members 1": members_of(candidate) > 1,
    }
    if reason := next((reason for reason, applies in obstacles.items() if applies), None):
        raise Unconvertible(reason)


def execution_order(sources: Sequence[Sequence[int]], last: int) -> list[int]:
    """Orders the operators that lead to the `last`, given the earlier ones that each reads.

    A branch is finished before the next begins, and the longest goes first, so that few tensors wait.
    """
    depths: list[int] = []
    for own in sources:
        depths.append(1 + max((depths[source] for source in own), default=0))
    order: dict[int, None] = {}
    path = [last]
    while path:
        if missing := [source for source in sources[path[-1]] if source not in order]:
            path.append(max(missing, key=depths.__getitem__))
        else:
            order[path.pop()] = None
    return list(order)


def file_bytes(network: Network) -> int:
    """Estimates the size of the file that `to_int8` writes."""
    constants = _stored_constants(network)
    total = _FILE + _KIND_OF_OPERATOR * len({one.name for one in network}) + _OPERATOR * (len(network) - 1)
    total += _ZERO_POINT * sum(not one.activation for one in network)  # After a ReLU, all are equal.
    for shape, item_bytes, scales in constants:
        total += math.prod(shape) * item_bytes + (_WEIGHTS + 4 * scales if scales else _INDICES)
    # Equal shapes share one vector, and so do the weights' zero points, which take 8 bytes each.
    shapes = {one.shape for one in network} | {one.shape for one in constants}
    total += sum(4 + 4 * len(shape) for shape in shapes)
    return total + sum(8 + 8 * scales for scales in {one.scales for one in constants} if scales)


def arena_bytes(network: Network) -> int:
    """Estimates the arena that TFLite Micro needs for its own records and for the activations."""
    records = _INTERPRETER + _TENSOR_RECORD * (len(network) + len(_stored_constants(network)))
    records += sum(_WEIGHTED_RECORD if one.name in WEIGHTED else _OTHER_RECORD for one in network[1:])
    records += _CHANNEL_RECORD * sum(one.shape[-1] for one in network if one.name in CONVOLUTIONS)
    return records + max(_activation_bytes(network), loading_bytes(network))


def loading_bytes(network: Network) -> int:
    """Estimates what TFLite Micro needs in the activations' space before it runs, and does not report."""
    planning = _TO_PLAN_A_TENSOR * (len(network) + len(_stored_constants(network)))
    planning += sum(_TO_PLAN_AN_ACTIVATION + _TO_PLAN_A_SUM * (one.name in _SUMS) for one in network)
    widest = max((one.shape[-1] for one in network if one.name in CONVOLUTIONS), default=0)
    return max(planning, _TO_PREPARE_AN_OPERATOR + _CHANNEL_RECORD * widest) + ALIGNMENT


def _stored_constants(network: Network) -> list[Constant]:
    """Lists the constants. Operators that have equal axes, or reshape alike, share those indices."""
    weights = [own for one in network for own in one.constants if own.scales]
    alike = {(one.name, one.axes or one.shape): one for one in network}.values()
    return weights + [own for one in alike for own in one.constants if not own.scales]


def _activation_bytes(network: Network) -> int:
    """Lays the tensors out as TFLite Micro does: the largest first, each in the first gap that it fits.

    That can take much more than the most that is alive at once.
    """
    last_uses = {source: step for step, one in enumerate(network) for source in one.sources}
    buffers = [(math.prod(one.shape), step, last_uses.get(step, step)) for step, one in enumerate(network)]
    for step, one in enumerate(network):
        if one.name in _SUMS:
            buffers.append((4 * math.prod(one.shape), step, step))
    buffers = [(size + -size % ALIGNMENT, first, last) for size, first, last in buffers]
    placed: list[tuple[int, int, int, int]] = []
    for size, first, last in sorted(buffers, key=lambda buffer: buffer[0])[::-1]:
        offset = 0
        for start, end, _, _ in sorted(one for one in placed if one[2] <= last and first <= one[3]):
            if start - offset >= size:
                break
            offset = max(offset, end)
        placed.append((offset, offset + size, first, last))
    return max(end for _, end, _, _ in placed)
