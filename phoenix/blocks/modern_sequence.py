"""Phoenix's own sequence blocks. They normalise each step alone: a batch's statistics would see padding."""

from functools import partial

from phoenix.blocks.lazy import layers, ops
from phoenix.blocks.registry import Block, Context, Tensor, add
from phoenix.blocks.sequence import plus_input, recurrent

_HEADS = 4


def _temporal_convolution(x: Tensor, filters: int, dilation: int) -> Tensor:
    y = layers.Conv1D(filters, 3, padding="same", dilation_rate=dilation)(x)
    return plus_input(x, layers.ReLU()(layers.LayerNormalization()(y)))


def _self_attention(x: Tensor, context: Context, width: int) -> Tensor:
    if x.shape[-1] != width:
        x = layers.Dense(width)(x)
    normal, keys = layers.LayerNormalization()(x), ops.transpose(context.mask, (0, 2, 1)) > 0
    x = x + layers.MultiHeadAttention(_HEADS, width // _HEADS)(normal, normal, attention_mask=keys)
    return x + layers.Dense(width)(layers.Dense(2 * width, activation="relu")(layers.LayerNormalization()(x)))


def _summary(x: Tensor, context: Context) -> Tensor:
    mask = context.mask
    mean = ops.sum(x, axis=1, keepdims=True) / ops.maximum(ops.sum(mask, axis=1, keepdims=True), 1.0)
    largest = ops.max(x + (mask - 1.0) * 1e9, axis=1, keepdims=True)
    return layers.LayerNormalization()(layers.Concatenate()([mean, largest])) * mask


def register() -> None:
    for n in (64, 128):
        gru = partial(recurrent, layer="GRU", units=n)
        add(Block(f"GRU_{n}", "gru", f"GRU of {n} units", gru, "sequence"))
        add(
            Block(
                f"BI_GRU_{n}", "gru", f"GRU of {n} units each way", partial(gru, both_ways=True), "sequence"
            )
        )
        for dilation in (1, 2, 4, 8):
            summary = f"The input plus a convolution of 3 taps {dilation} apart, to {n} channels"
            build = partial(_temporal_convolution, filters=n, dilation=dilation)
            add(Block(f"TEMPORAL_CONV_{n}_{dilation}", "temporal_conv", summary, build, "sequence"))
        summary = f"Transformer layer of width {n}, without positions"
        add(Block(f"SELF_ATTENTION_{n}", "attention", summary, partial(_self_attention, width=n), "sequence"))
    summary = "Each channel's mean and maximum over the sequence, at every step"
    add(Block("SEQUENCE_SUMMARY", "summary", summary, _summary, "sequence"))
