"""A tower's parameters and FLOPs, block by block, so that thousands of candidates can be measured."""

import math
from collections.abc import Callable, Hashable, Mapping

import keras

from phoenix.blocks.registry import Context, Tensor, get_block
from phoenix.models.towers import build_ending, build_opening, build_stem, input_for, layers_between
from phoenix.signature import Signature
from phoenix.space.candidate import Candidate
from phoenix.space.hyperparameters import members_of
from phoenix.space.limits import Size

Shape = tuple[int | None, ...]


def size_of(layers: list[keras.Layer], steps: int, repeats: Mapping[int, int] | None = None) -> Size:
    """A FLOP is a multiplication or an addition in a product of matrices, for a sequence of `steps`."""
    parameters = flops = 0
    for layer in layers:
        parameters += sum(math.prod(variable.shape) for variable in layer.weights)
        if isinstance(layer, keras.layers.Embedding):
            continue
        output = keras.tree.flatten(layer.output)[0]
        is_recurrent = isinstance(layer, keras.layers.RNN | keras.layers.Bidirectional)
        places = steps if is_recurrent else math.prod(side or steps for side in output.shape[1:-1])
        if isinstance(layer, keras.layers.EinsumDense):  # Phoenix's use each weight once a row
            places = 1
        elif repeats and layer.weights:
            places *= repeats.get(id(layer.weights[0]), 1)
        flops += (
            2
            * places
            * sum(math.prod(v.shape) for v in layer.weights if len(v.shape) > 1 and "bias" not in v.name)
        )
        if isinstance(layer, keras.layers.MultiHeadAttention):
            flops += 2 * places**2 * layer.num_heads * (layer.key_dim + layer.value_dim)
    return Size(parameters, flops)


class Measurer:
    def __init__(self, signature: Signature, steps: int) -> None:
        self._signature, self._steps = signature, steps
        self._known: dict[Hashable, tuple[Size, Shape]] = {}

    def __call__(self, candidate: Candidate) -> Size:
        signature = self._signature
        members = members_of(candidate)
        opening = "opening", candidate.hparams.get("number_embedding"), members
        first, shape = self._part(opening, [], lambda _: _opening(candidate, signature))
        total, previous = Size(), shape
        for position, name in enumerate(candidate.architecture):
            block, earlier = get_block(name), candidate.architecture[:position]

            def build(inputs: list[Tensor], block=block, earlier=earlier) -> tuple[list[Tensor], Tensor]:  # type: ignore[no-untyped-def]
                x, before, mask = inputs
                return inputs, block.apply(x, Context(before, mask, earlier, candidate.hparams))

            own = tuple(candidate.hparams.get(parameter.name) for parameter in block.parameters)
            # Of the built-in blocks, only NASNet's look further back than their input.
            key = (name, own, previous, earlier) if block.family in ("nasnet", "user") else (name, own)
            size, after = self._part((key, shape), [shape, previous], build)
            total, previous, shape = total + size, shape, after
        ending = self._part(
            ("ending", shape, members),
            [shape],
            lambda inputs: (inputs, build_ending(inputs[0], inputs[1], candidate, signature, {})),
        )
        total += ending[0]
        rescaling = 2 * shape[-1] * members if members > 1 and signature.last_dense else 0  # type: ignore[operator]
        return first + Size(total.parameters, (total.flops - rescaling) * members + rescaling)

    def _part(
        self, key: Hashable, shapes: list[Shape], build: Callable[[list[Tensor]], tuple[list[Tensor], Tensor]]
    ) -> tuple[Size, Shape]:
        if key not in self._known:
            mask = keras.Input((None, 1)) if self._signature.family == "sequence" else None
            with keras.StatelessScope(initialize_variables=False):  # so that no weight takes memory
                inputs, output = build([*map(keras.Input, shapes), mask])
            self._known[key] = size_of(layers_between(inputs, output), self._steps), tuple(output.shape[1:])
        return self._known[key]


def _opening(candidate: Candidate, signature: Signature) -> tuple[list[Tensor], Tensor]:
    features = input_for(signature)
    return [features], build_opening(
        features, build_stem(features, signature).output, candidate, signature, {}
    )
