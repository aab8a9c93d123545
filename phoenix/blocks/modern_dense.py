"""Defines Phoenix's own dense blocks, which are SiLU, gated and residual layers."""

from functools import partial

from phoenix.blocks.dense_layers import DenseLayer
from phoenix.blocks.registry import add_dense


def _silu(inputs: int, width: int, gated: bool) -> list[DenseLayer]:
    return [DenseLayer(width, "silu", is_gated=gated)]


def _residual(inputs: int, width: int, gated: bool) -> list[DenseLayer]:
    return [
        *([] if inputs == width else [DenseLayer(width)]),
        DenseLayer(width, "silu", is_normalized=True, is_gated=gated, starts_skip=True),
        DenseLayer(width, starts_small=True, ends_skip=True),  # A deep tower then starts as a shallow one.
    ]


def register() -> None:
    for n in (64, 128, 256, 512):
        summary = f"SiLU layer of width {n}"
        add_dense(f"SILU_{n}", "silu", summary, partial(_silu, width=n, gated=False), n * n)
        summary += ", times a linear one"
        add_dense(f"GATED_SILU_{n}", "gated", summary, partial(_silu, width=n, gated=True), 2 * n * n)
        for prefix, inner, gated in (("", "a SiLU", False), ("GATED_", "a gated", True)):
            summary = f"The input at width {n}, plus {inner} and a linear layer on its layer norm"
            listed = partial(_residual, width=n, gated=gated)
            add_dense(f"{prefix}RESIDUAL_{n}", "residual", summary, listed, (2 + gated) * n * n)
