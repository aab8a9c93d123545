"""Strategies, and the schedule around them."""

from phoenix.search.registry import register_strategy
from phoenix.search.strategy import Strategy

__all__ = ["Strategy", "register_strategy"]
