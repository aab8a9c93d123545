"""Chooses the trials that a new tower warm-starts from, its donors, and averages their weights."""

import heapq
import itertools
import math
from collections.abc import Iterable, Sequence

import numpy as np

from phoenix.core.architecture import Architecture, BlockNames
from phoenix.core.arrays import Array, NamedArrays
from phoenix.core.candidate import Candidate
from phoenix.core.hyperparameters import scales_features
from phoenix.ensembling.options import TransferOptions
from phoenix.models.saved import INPUT_LAYERS, STEM
from phoenix.strategies.strategy import Observation

_LEAST_LOG_WEIGHT = -600  # A donor's weight stays above 0, since no other donor may have one of its tensors.


def donor_pool(options: TransferOptions, ranking: Iterable[Observation]) -> list[Observation]:
    """Returns the trials that an average may draw on, the most preferred first."""
    towers = (seen for seen in ranking if seen.candidate.has_own_tower)
    if options.kind == "uniform":
        return heapq.nlargest(options.most_donors, towers, key=lambda seen: seen.trial_id)
    return list(itertools.islice(towers, options.most_donors if options.kind == "loss_weighted" else 0))


def choose_donors(
    options: TransferOptions, pool: Sequence[Observation], tower: Candidate, has_stem: bool
) -> dict[int, float]:
    """Returns the donors' weights by id. Only the ratios matter, so the largest is 1."""
    if options.kind != "uniform" and not has_stem:  # Any tower could take a stem from any other.
        pool = [seen for seen in pool if _first_layers(seen.candidate) == _first_layers(tower)]
    logs = {
        seen.trial_id: -seen.trial_id * math.log(options.discount)
        - (seen.loss / options.unit if options.kind == "loss_weighted" else 0)
        for seen in pool
    }
    return {donor: math.exp(max(log - max(logs.values()), _LEAST_LOG_WEIGHT)) for donor, log in logs.items()}


def _first_layers(tower: Candidate) -> tuple[object, ...]:
    """Returns the first block, and the hyperparameters that decide its input."""
    embedding, members = tower.hparams.get("number_embedding", "none"), tower.hparams.get("shared_members", 1)
    frequency = tower.hparams.get("frequency_scale") if embedding in ("periodic", "both") else None
    return tower.architecture.nodes[:1], embedding, frequency, members, scales_features(tower.hparams)


def corresponds(options: TransferOptions, name: str, donor: BlockNames, tower: BlockNames) -> bool:
    """Returns whether the tower may start from the donor's tensor of this name, if their shapes agree."""
    if name.startswith(STEM):
        return True
    # The input layers count with the first block, which was fitted to them.
    position = "0" if name.startswith(INPUT_LAYERS) else name.partition("/")[0]
    if not position.isdecimal():  # The tensor belongs to the logits, or to a task's head.
        return options.kind == "uniform" or donor == tower
    nodes = slice(int(position) if options.kind == "uniform" else 0, int(position) + 1)
    return Architecture(donor).nodes[nodes] == Architecture(tower).nodes[nodes]


def mean_weights(donors: Iterable[tuple[NamedArrays, float]], most_per_tensor: int) -> dict[str, list[Array]]:
    """Returns, for each name, a weighted mean for each of its shapes. Donors are read one at a time."""
    means: dict[tuple[str, tuple[int, ...]], tuple[Array, float, int]] = {}
    for weights, weight in donors:
        for name, values in weights.items():
            key = name, values.shape
            if key not in means:
                means[key] = values, weight, 1
            elif means[key][2] < most_per_tensor and values.dtype.kind == "f":
                mean, total, count = means[key]
                share = weight / (total + weight)
                means[key] = (1 - share) * mean + share * values, total + weight, count + 1
    by_name: dict[str, list[Array]] = {}
    for (name, _), (mean, _, _) in means.items():
        by_name.setdefault(name, []).append(np.asarray(mean))
    return by_name
