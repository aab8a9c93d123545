"""The blocks that this process knows, by name."""

import inspect
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

from phoenix.errors import UserError, did_you_mean

Tensor = Any  # Keras's symbolic tensor, which cannot be named without loading Keras
Builder = Callable[[Tensor], Tensor]
B = TypeVar("B", bound=Builder)

# The published image and sequence families.
_NOT_FOR_TABLES = re.compile(
    r"(SKIP_)?(FIXED_CHANNEL_|CONVOLUTION_|INCREASE_CHANNELS_|DOWNSAMPLE_|DILATED_|AVERAGE_POOL_|MAX_POOLING_"
    r"|RESNET_|DUAL_RESNET|GENERAL_BLOCK|FLATTEN|PLATE_REDUCTION_|CIFAR_NASA|RNN_CELL_|(BI_)?LSTM_"
    r"|RECURRENT_DENSE_|CONV1D_|SVDF_|TUNABLE_SVDF)"
)


@dataclass(frozen=True)
class Block:
    name: str
    family: str
    summary: str
    build: Builder


_BLOCKS: dict[str, Block] = {}


def add(block: Block) -> None:
    if block.name in _BLOCKS or block.name == "EMPTY_BLOCK":
        raise ValueError(f"the block name {block.name} is taken; choose another")
    _BLOCKS[block.name] = block


def register_block(name: str) -> Callable[[B], B]:
    """Registers a function that applies new Keras layers to a tensor and returns the result.

    The first line of its docstring appears in `phoenix blocks`.
    """
    if not isinstance(name, str) or not re.fullmatch(r"\w+", name, re.ASCII):
        raise ValueError(f'register_block takes a name such as "MY_BLOCK", not {name!r}')

    def register(build: B) -> B:
        add(Block(name, "user", (inspect.getdoc(build) or "").partition("\n")[0], build))
        return build

    return register


def all_blocks() -> Mapping[str, Block]:
    return _BLOCKS


def get_block(name: str) -> Block:
    if name not in _BLOCKS:
        raise UserError(why_unknown(name))
    return _BLOCKS[name]


def why_unknown(name: str) -> str:
    if _NOT_FOR_TABLES.match(name):
        return f'"{name}" is a block for images or sequences, which this release does not support.'
    remedy = " `phoenix blocks` lists them; a block of your own needs --module."
    return f'Unknown block "{name}".{did_you_mean(name, _BLOCKS) or remedy}'
