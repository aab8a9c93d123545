"""Holds the targets that trials are validated on."""

from dataclasses import dataclass

import numpy as np

from phoenix.core.arrays import Array
from phoenix.core.decision import Decisions
from phoenix.core.folds import deal
from phoenix.core.metrics import Scores
from phoenix.core.schema import Schema
from phoenix.features.targets.loss import Loss, task_losses
from phoenix.runs.decisions import Decider


@dataclass(frozen=True)
class ValidationSet:
    """Holds one entry for each validation row or labelled step, in the order of a trial's stored logits."""

    decider: Decider
    schema: Schema
    targets: Array
    weights: Array
    folds: Array
    rows: Array  # each entry's row in the data, which the steps of a sequence share
    groups: Array  # Entries that share a number are not independent.

    def score(self, logits: Array, decisions: Decisions | None = None) -> Scores:
        """Computes the metrics of logits. Any threshold is chosen for them, unless `decisions` has it."""
        return self.decider.score(logits, decisions)

    def losses(self, entries: Array) -> list[Loss]:
        """Returns each task's loss on these entries."""
        return task_losses(self.schema, self.targets[entries], self.weights[entries])

    def parts(self, count: int) -> Array:
        """Assigns the entries to `count` parts at random, in the same way each time, and by whole groups."""
        return deal(self.groups, count)


def subsample(count: int, entries: Array) -> Array:
    """Returns at most `count` of the entries, the same ones each time."""
    if len(entries) <= count:
        return entries
    return np.sort(np.random.default_rng(0).choice(entries, count, replace=False))
