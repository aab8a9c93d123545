"""Named layer recipes. Listing them does not load Keras."""

from phoenix.blocks import dense as _dense  # noqa: F401  (registers the built-in blocks)
from phoenix.blocks.registry import register_block

__all__ = ["register_block"]
