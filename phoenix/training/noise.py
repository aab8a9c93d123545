"""Holds the constants from which dropout and augmentation hash their random numbers."""

import numpy as np

from phoenix.core.arrays import Array

# These numbers are odd, and their bits are well mixed.
MULTIPLIERS = np.int32(0x2C1B3C6D), np.int32(0x297A2D39)
INPUTS_POSITION = 1 << 16  # seeds the dropout of a table's features, as a block's position seeds its own


def salts(seed: int, shape: tuple[int, ...]) -> Array:
    """Returns fixed random words, to hash the noise with."""
    return np.random.default_rng(seed).integers(-(2**31), 2**31, shape, dtype=np.int32)
