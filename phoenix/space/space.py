"""The search space: sequences of blocks, with hyperparameters."""

import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from numpy.random import Generator

from phoenix.space.candidate import Architecture, Candidate, Hparams, Value
from phoenix.space.hyperparameters import Parameter, number
from phoenix.space.repair import Repair


@dataclass(frozen=True)
class SearchSpace:
    blocks: tuple[str, ...]
    minimum_depth: int
    maximum_depth: int
    parameters: tuple[Parameter, ...] = ()
    # Completed trials needed for depth 2, 3, ...; a leading 0 stands for depth 1. Empty: five for each.
    depth_thresholds: tuple[int, ...] = ()
    repair: Repair | None = None  # for image towers; the depths above leave its flatten out
    why_rejected: Callable[[Architecture], str | None] = lambda architecture: None
    completed_earlier: int = 0  # trials that unlock depths, though they are not in the strategy's history

    def allowed_depth(self, completed: int) -> int:
        thresholds, completed = self.depth_thresholds, completed + self.completed_earlier
        if not thresholds:
            unlocked = 1 + completed // 5
        elif completed >= thresholds[-1]:
            unlocked = self.maximum_depth
        else:
            unlocked = (thresholds[0] > 0) + sum(completed >= threshold for threshold in thresholds)
        return min(max(unlocked, self.minimum_depth), self.maximum_depth)

    def candidate(self, blocks: Architecture, hparams: Hparams, parents: tuple[int, ...] = ()) -> Candidate:
        """Repairs, adds defaults, and drops what has no effect, so that equal trainings look equal."""
        values = {parameter.name: parameter.default for parameter in self.parameters} | dict(hparams)
        idle = {p.name for p in self.parameters if p.needs and not number(values, p.needs)}
        idle |= {p.name for p in self.parameters if p.block and p.block not in blocks}
        values = {name: value for name, value in values.items() if name not in idle}
        return Candidate(self.repair(blocks) if self.repair else blocks, values, parents)

    def searched(self, architecture: Architecture) -> Architecture:
        return self.repair.undone(architecture) if self.repair else architecture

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
