"""Keeps the blocks that this process knows, by name."""

import dataclasses
import inspect
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Literal, TypeVar, get_args

from phoenix.blocks.dense_layers import DenseLayers, apply_layers
from phoenix.blocks.parameters import declared
from phoenix.core.architecture import BlockNames, Node
from phoenix.core.arrays import Tensor
from phoenix.core.errors import UserError, did_you_mean
from phoenix.core.hyperparameters import Hparams, Parameter, Value
from phoenix.core.schema import Family, InputField

Builder = Callable[..., Tensor]
B = TypeVar("B", bound=Builder)

# In an image tower, "image" and "any" blocks stand before the flatten, and "dense" ones after it.
Kind = Literal["dense", "image", "flatten", "sequence", "any", "graph"]
_KINDS_FOR: dict[Family, tuple[Kind, ...]] = {
    "table": ("dense", "any"),
    "image": ("image", "flatten", "dense", "any"),
    "sequence": ("sequence", "any"),
}

ImageShape = tuple[int, int, int]  # height, width and channels

EMPTY_BLOCK = "EMPTY_BLOCK"  # Published specs pad their architectures with this name.
_MOST_VALUES_LISTED = 5


@dataclass(frozen=True)
class Context:
    """Holds what a block may read besides its input. A block gets it by a parameter named `context`.

    Attributes:
        previous: The input of the block before. For the first block, it is the tower's input.
        mask: For sequences, a tensor of shape (batch, steps, 1) that is 1 at real steps and 0 in the padding.
        earlier: The names of the blocks before this one.
        hparams: The trial's hyperparameters, and the parameters of the block's own node.
        field: For a block that reads one of the model's inputs, the description of that input.
        raw: For such a block, that input as it was encoded, before any layer.
        others: For `ADD`, the outputs of its sources after the first.
    """

    previous: Tensor = None
    mask: Tensor = None
    earlier: BlockNames = ()
    hparams: Hparams = dataclasses.field(default_factory=dict)
    field: InputField | None = None
    raw: Tensor = None
    others: tuple[Tensor, ...] = ()


@dataclass(frozen=True)
class Block:
    """Describes a named function that applies new Keras layers to a tensor."""

    name: str
    group: str  # is shared by blocks that differ only in their sizes, and is "user" for users' blocks
    summary: str
    build: Builder  # takes the input, the `node_parameters` by name, and the Context if it names `context`
    kind: Kind = "dense"
    # This gives an image's shape after the block, so that a candidate can be judged without Keras.
    # It takes the input's shape, the earlier blocks' names, and the `node_parameters` by name.
    output_shape: Callable[..., ImageShape] = lambda shape, earlier, **values: shape
    parameters: tuple[Parameter, ...] = ()  # the hyperparameters that it reads
    weights: int = 0  # the rough number of weights at an input of its own width, or 0 if it is unknown
    # These describe a sequence block's receptive field. A block that does not say is assumed to be neither.
    is_causal: bool = False  # no step's output depends on a later step
    is_global: bool = False  # the last step's output depends on every step, however long the sequence
    node_parameters: tuple[Parameter, ...] = ()  # Each use of the block has its own values of these.
    dense_layers: DenseLayers | None = None  # lists its layers, if it consists of nothing else

    @property
    def description(self) -> str:
        """Returns the summary, followed by the values of each of the `node_parameters`."""

        def listing(values: tuple[Value, ...]) -> str:
            is_range = len(values) > _MOST_VALUES_LISTED and not isinstance(values[0], str)
            return f"{values[0]} to {values[-1]}" if is_range else "/".join(map(str, values))

        parameters = ", ".join(f"{one.name} {listing(one.values)}" for one in self.node_parameters)
        return f"{self.summary} ({parameters})".lstrip() if parameters else self.summary

    def values(self, given: Hparams) -> dict[str, Value]:
        """Returns a value for each of the `node_parameters`: the given one, or else its default."""
        return {one.name: given.get(one.name, one.default) for one in self.node_parameters}

    def node(self, **given: Value) -> Node:
        """Returns a node of this block, without its sources."""
        return Node(self.name, tuple(self.values(given).items()))

    @cached_property
    def takes_context(self) -> bool:
        return "context" in inspect.signature(self.build).parameters

    def apply(self, x: Tensor, context: Context) -> Tensor:
        """Applies new layers to `x`, and returns their output."""
        if self.takes_context:
            return self.build(x, context=context, **self.values(context.hparams))
        return self.build(x, **self.values(context.hparams))

    def suits(self, family: Family) -> bool:
        """Returns whether the block can stand in a tower for this family of inputs."""
        return self.kind in _KINDS_FOR[family] or self.group == "identity"


_BLOCKS: dict[str, Block] = {}


def add(block: Block) -> None:
    """Registers a block, and raises ValueError if its name is taken."""
    if block.name in _BLOCKS and _BLOCKS[block.name].group != "user":
        raise ValueError(
            f"the block name {block.name} is taken by a built-in block; choose another. If a run has trained "
            "your block under this name, search again, because that run would now use the built-in one"
        )
    if block.name in _BLOCKS or block.name == EMPTY_BLOCK:
        raise ValueError(f"the block name {block.name} is taken; choose another")
    _BLOCKS[block.name] = block


def add_dense(name: str, group: str, summary: str, listed: DenseLayers, weights: int = 0) -> None:
    """Registers a block that consists of the listed layers."""
    add(Block(name, group, summary, partial(apply_layers, listed), weights=weights, dense_layers=listed))


def register_block(
    name: str,
    kind: Kind = "any",
    *,
    parameters: Mapping[str, Iterable[Value]] | None = None,
    is_causal: bool = False,
    is_global: bool = False,
) -> Callable[[B], B]:
    """Registers a function that applies new Keras layers to a tensor and returns the result.

    The first line of the function's docstring appears in `phoenix blocks`.

    Args:
        name: The name that specs use for the block. No other block may have it.
        kind: `"dense"`, `"image"`, `"flatten"` or `"sequence"` keeps the block to that place in a tower.
        parameters: Names arguments of the function to search over, each with a list or a range of values.
        is_causal: Whether no step's output depends on a later step, for a sequence block.
        is_global: Whether the last step's output depends on every step, for a sequence block.
    """
    if not isinstance(name, str) or not re.fullmatch(r"\w+", name, re.ASCII):
        raise ValueError(f'register_block takes a name such as "MY_BLOCK", not {name!r}')
    if kind not in (kinds := [one for one in get_args(Kind) if one != "graph"]):
        raise ValueError(f"kind must be one of {', '.join(kinds)}, not {kind!r}")

    def register(build: B) -> B:
        summary = (inspect.getdoc(build) or "").partition("\n")[0]
        block = Block(name, "user", summary, build, kind, is_causal=is_causal, is_global=is_global)
        add(dataclasses.replace(block, node_parameters=declared(build, parameters or {})))
        return build

    return register


def all_blocks() -> Mapping[str, Block]:
    return _BLOCKS


def get_block(name: str) -> Block:
    if name not in _BLOCKS:
        raise UserError(why_unknown(name))
    return _BLOCKS[name]


def why_unknown(name: str) -> str:
    """Returns the message for a name that no block has."""
    remedy = " `phoenix blocks` lists them; a block of your own needs --module."
    return f'Unknown block "{name}".{did_you_mean(name, _BLOCKS) or remedy}'
