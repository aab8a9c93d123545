"""Scores several models on the same rows, and tests which differences from the best are beyond noise."""

import dataclasses
import functools
import logging
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from phoenix.core.arrays import Array
from phoenix.core.codecs import Record
from phoenix.core.errors import UserError
from phoenix.core.estimate import LEVEL, Bounded
from phoenix.core.metrics import Metric
from phoenix.data.options import Dialect
from phoenix.data.split_keys import dependent_rows
from phoenix.data.storage import Cache
from phoenix.features.encoded import LabelledRows
from phoenix.features.scored_rows import ScoredRows
from phoenix.features.targets.confidence import jackknife
from phoenix.serving.predictor import Predictor
from phoenix.serving.seen_rows import warn_of_seen_rows
from phoenix.spec.problem import data_options

logger = logging.getLogger(__name__)

_BITS_OF_A_STEP = 32


@dataclass(frozen=True)
class _Reading:
    """Holds the data as one run has read it, with an entry for each row or labelled step."""

    predictor: Predictor
    rows: LabelledRows
    groups: Array | None  # of the file's samples, if the run's group or time column is there

    @property
    def places(self) -> Array:
        """Returns a number for each entry's sample and step, which is the same for every run."""
        rows, *steps = np.nonzero(self.rows.weights > 0)
        return (self.rows.numbers[rows].astype(np.int64) << _BITS_OF_A_STEP) + sum(steps)

    def scored(self, metric: str, places: Array) -> ScoredRows:
        logits = self.rows.labelled_logits(self.predictor.logits(self.rows.inputs))
        every = ScoredRows(self.predictor.pipeline, metric, *self.rows.labelled(), logits)
        return every.at(np.isin(self.places, places))


def score_side_by_side(
    predictors: Sequence[Predictor], metric: Metric, path: str, dialect: Dialect
) -> list[Record]:
    """Returns each model's score, and its difference from the best's."""
    with predictors[0].scratch() as cache:
        # Every mistake in the data shows before any model is loaded.
        readings = [_read(predictor, path, dialect, cache) for predictor in predictors]
        places = functools.reduce(np.intersect1d, (one.places for one in readings))
        if not len(places):
            raise UserError(f"{path} has no labelled row that every run can read.")
        if left_out := max(len(one.places) for one in readings) - len(places):
            logger.warning(f"Rows or steps that only some of the runs can score are left out: {left_out:,}.")
        scored = [one.scored(metric.name, places) for one in readings]
    weights, samples = scored[0].weights, places >> _BITS_OF_A_STEP
    if not all(np.allclose(one.weights / one.weights.mean(), weights / weights.mean()) for one in scored):
        logger.warning(f"The runs weight the rows differently, so all are scored as {predictors[0].path} is.")
        scored = [dataclasses.replace(one, weights=weights) for one in scored]
    scores = [one.score() for one in scored]
    for predictor, score in zip(predictors, scores, strict=True):
        if math.isnan(score):
            remedy = "Give rows of every class, the provider's --module, or another --objective."
            raise UserError(f"{predictor.path} has no {metric.name} on {path}. {remedy}")
    known = (one.groups[samples] for one in readings if one.groups is not None)
    groups = min(known, key=lambda own: len(np.unique(own)), default=samples)  # The fewest are the safest.
    best = scored[int(np.argmin(list(map(metric.as_loss, scores))))]
    return [
        {
            "score": {"metric": metric.name, **dataclasses.asdict(one.bounded(score, groups))},
            "rows": len(places),
            "groups": len(np.unique(groups)),
            "is_best": one is best,
            **_against_the_best(one, best, groups, math.comb(len(scored), 2)),
        }
        for one, score in zip(scored, scores, strict=True)
    ]


def _read(predictor: Predictor, path: str, dialect: Dialect, cache: Cache) -> _Reading:
    pipeline, options = predictor.pipeline, data_options(predictor.settings)
    samples = pipeline.read(path, "test", dialect)
    rows, groups = pipeline.encode_labelled(samples, "test", cache), dependent_rows(samples, path, options)
    warn_of_seen_rows(predictor, rows, path, dialect, cache, "its score is too good. Compare on new rows.")
    if groups is None and (name := options.split_by_group):
        logger.warning(
            f'{path} lacks the groups of {predictor.path}, "{name}", so its rows count as independent.'
        )
    return _Reading(predictor, rows, groups)


def _against_the_best(own: ScoredRows, best: ScoredRows, groups: Array, pairs: int) -> Record:
    """Tests a difference on the same groups. Any run might have been the best, so every pair counts."""
    difference = own.score() - best.score()
    noise = jackknife(lambda some: own.score(some) - best.score(some), groups, own.logits.shape[1])
    bounded, p_value = Bounded(difference), None
    if noise.standard_error > 0:
        margin = noise.quantile(1 - (1 - LEVEL) / pairs) * noise.standard_error
        bounded = Bounded(difference, difference - margin, difference + margin)
        p_value = min(pairs * noise.p_value(difference), 1.0)
    elif not difference and own is not best:
        p_value = 1.0
    beyond_noise = None if p_value is None else p_value < 1 - LEVEL
    return {"difference": dataclasses.asdict(bounded), "p_value": p_value, "beyond_noise": beyond_noise}
