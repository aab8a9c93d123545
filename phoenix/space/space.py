"""The search space: sequences of blocks, with hyperparameters."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass

from numpy.random import Generator

from phoenix.space.candidate import Architecture, Hparams, Value
from phoenix.space.hyperparameters import Parameter, number


@dataclass(frozen=True)
class SearchSpace:
    blocks: tuple[str, ...]
    minimum_depth: int
    maximum_depth: int
    parameters: tuple[Parameter, ...] = ()
    # Completed trials needed for depth 2, 3, ...; a leading 0 stands for depth 1. Empty: five for each.
    depth_thresholds: tuple[int, ...] = ()

    def allowed_depth(self, completed: int) -> int:
        thresholds = self.depth_thresholds
        if not thresholds:
            unlocked = 1 + completed // 5
        elif completed >= thresholds[-1]:
            unlocked = self.maximum_depth
        else:
            unlocked = (thresholds[0] > 0) + sum(completed >= threshold for threshold in thresholds)
        return min(max(unlocked, self.minimum_depth), self.maximum_depth)

    def complete(self, hparams: Hparams) -> dict[str, Value]:
        """Adds defaults, and drops what has no effect, so that equal trainings look equal."""
        values = {parameter.name: parameter.default for parameter in self.parameters} | dict(hparams)
        idle = {p.name for p in self.parameters if p.needs and not number(values, p.needs)}
        return {name: value for name, value in values.items() if name not in idle}

    def random_block(self, rng: Generator) -> str:
        return self.blocks[rng.integers(len(self.blocks))]

    def random_blocks(self, depth: int, rng: Generator) -> Architecture:
        return tuple(self.random_block(rng) for _ in range(depth))

    def random_hparams(self, rng: Generator) -> dict[str, Value]:
        return {p.name: p.values[rng.integers(len(p.values))] for p in self.parameters}

    def points(self, depth: int) -> Iterator[tuple[Architecture, Hparams]]:
        """Every combination at one depth, lazily."""
        names = [parameter.name for parameter in self.parameters]
        for values in itertools.product(*(parameter.values for parameter in self.parameters)):
            for blocks in itertools.product(self.blocks, repeat=depth):
                yield blocks, dict(zip(names, values, strict=True))
