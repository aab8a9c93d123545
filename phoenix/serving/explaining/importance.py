"""Measures permutation importance (Breiman 2001): how much the loss rises when one input is shuffled."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from phoenix.core.arrays import Array, NamedArrays
from phoenix.core.errors import UserError
from phoenix.features.pipeline import Pipeline
from phoenix.features.targets.confidence import Noise
from phoenix.features.targets.loss import task_losses
from phoenix.serving.explaining.examples import Examples
from phoenix.serving.explaining.inputs import RawInput, exchanged, raw_inputs
from phoenix.serving.explaining.networks import Networks
from phoenix.serving.explaining.screening import most_sensitive

FEWEST_ROWS = 50  # however costly the model is

_ENOUGH_ROWS, _MOST_ROWS, _MOST_VALUES, _MOST_SHUFFLES = 200, 10_000, 1 << 26, 10
_NEVER_SCREENED, _FEWEST_SCREENED = 200, 10  # columns


@dataclass(frozen=True)
class Importance:
    """Holds the rise in the loss that shuffling an input causes, and the ends of its confidence interval."""

    input: str
    importance: float
    low: float
    high: float


@dataclass(frozen=True)
class Importances:
    """Holds the measured inputs, the most important first, and says what they were measured on."""

    ranked: list[Importance]
    loss_name: str
    loss: float  # with nothing shuffled
    rows: int
    unmeasured: int  # the columns of a wide table that were screened out


def measure_importances(
    networks: Networks, examples: Examples, budget: float, most_rows: int | None = None
) -> Importances:
    """Measures each input that the model reads, on as many rows and shuffles as `budget` FLOPs allow."""
    pipeline, rng = networks.predictor.pipeline, np.random.default_rng(0)
    inputs, affordable = raw_inputs(pipeline), int(budget / networks.cost(examples.folds))
    most_rows = most_rows or _affordable_rows(networks, examples, len(inputs), budget)
    examples, encoded = _with_primary_label(examples, pipeline).sample(most_rows).encoded(pipeline)
    if len(np.unique(examples.groups)) < 2:
        raise UserError("Importances need at least two labelled rows, of different groups.")
    features = networks.with_features(encoded)
    measured = _screened(networks, inputs, features, affordable // len(examples))
    shuffles = int(np.clip(affordable // (len(examples) * len(measured)), 1, _MOST_SHUFFLES))
    # A fold's network may know a whole text or image that it was trained on, so those stay in their fold.
    donors = {
        is_whole: np.array([_donors(examples.folds * is_whole, rng) for _ in range(shuffles)])
        for is_whole in (False, True)
    }
    variants = (
        exchanged(features, one, some, keeps_lengths=pipeline.schema.per_step)
        for one in measured
        for some in donors[one.features is None]
    )
    loss, shuffled = _Loss(pipeline, examples), networks.logits_of_each(variants, examples.folds)
    plain = loss.of_rows(networks.logits(features, examples.folds))
    found = []
    for one in measured:
        losses = np.array([loss.of_rows(next(shuffled)) for _ in range(shuffles)])
        found.append(loss.importance(one.name, plain, losses, donors[one.features is None]))
    found.sort(key=lambda one: -one.importance)
    return Importances(found, loss.name, loss.in_units(plain.sum()), len(examples), len(inputs) - len(found))


def with_unread(importances: Importances, model: Pipeline, run: Pipeline) -> Importances:
    """Adds the run's inputs that this model does not read, which cannot matter to it."""
    read = {one.name for one in raw_inputs(model)}
    unread = [Importance(one.name, 0.0, 0.0, 0.0) for one in raw_inputs(run) if one.name not in read]
    return replace(importances, ranked=sorted(importances.ranked + unread, key=lambda one: -one.importance))


def _affordable_rows(networks: Networks, examples: Examples, inputs: int, budget: float) -> int:
    """Returns as many rows as allow a shuffle of each input. A wide table gives up columns before rows."""
    each, once = (budget / networks.cost(examples.folds, with_encoders=both) for both in (False, True))
    in_memory = _MOST_VALUES / sum(math.prod(field.shape) for field in networks.predictor.schema.inputs)
    wanted = max(each / inputs, min(each / min(inputs, 2 * _FEWEST_SCREENED), _ENOUGH_ROWS))
    return int(np.clip(min(wanted, once, in_memory), FEWEST_ROWS, _MOST_ROWS))


def _with_primary_label(examples: Examples, pipeline: Pipeline) -> Examples:
    """Leaves out the rows that have only other tasks' labels, or a class that the model lacks."""
    labelled, weights = examples.weights > 0, examples.weights.astype(float)
    primary = pipeline.targets.primary(examples.y_true[labelled], weights[labelled])
    is_known = primary.targets >= 0 if primary.field.dtype == "int32" else True
    weights[labelled] *= (primary.weights > 0) & is_known
    if not weights.any():
        raise UserError(f'{examples.samples.table.source} has no label "{pipeline.targets[0].name}".')
    return examples.weighted(weights)


def _screened(
    networks: Networks, inputs: Sequence[RawInput], features: NamedArrays, affordable: int
) -> Sequence[RawInput]:
    """Returns all inputs, unless a table has too many columns to shuffle each."""
    columns = [one for one in inputs if one.is_in_a_vector]
    if len(columns) <= max(affordable, _NEVER_SCREENED):
        return inputs
    values = features[columns[0].transforms[0].name]
    others = values[_donors(np.zeros(len(values)), np.random.default_rng(0))]
    kept = most_sensitive(networks, columns, features, others, max(affordable, _FEWEST_SCREENED))
    return kept + [one for one in inputs if not one.is_in_a_vector]


def _donors(blocks: Array, rng: np.random.Generator) -> Array:
    """Gives each row another row of its block, in a random cycle, so that none keeps its own value."""
    donors = np.arange(len(blocks))
    for block in np.unique(blocks):
        order = rng.permutation(np.flatnonzero(blocks == block))
        donors[order] = np.roll(order, 1)
    return donors


class _Loss:
    """Computes the primary task's loss on fixed rows, and the uncertainty of a rise in it."""

    def __init__(self, pipeline: Pipeline, examples: Examples) -> None:
        self._labelled, target = np.nonzero(examples.weights > 0), pipeline.targets[0]
        targets = pipeline.targets.encode(examples.y_true[self._labelled])
        self._loss = task_losses(pipeline.schema, targets, examples.weights[self._labelled])[0]
        self._shares = self._loss.task.weights / self._loss.task.weights.sum()
        self._groups = np.unique(examples.groups, return_inverse=True)[1]
        self._unit, self._temperature = target.unit, 1 if self._loss.provider else target.decision.temperature
        self.name = "loss" if self._loss.provider else "log_loss" if target.has_probabilities else "rmse"

    def of_rows(self, logits: Array) -> Array:
        """Returns each row's part of the weighted mean loss."""
        own = logits[self._labelled][:, self._loss.task.outputs].astype(float)
        losses = self._loss.of_rows(own / self._temperature)
        return np.bincount(self._labelled[0], self._shares * losses)

    def in_units(self, mean: float) -> float:
        """Turns a regression's mean squared error, of the standardised label, into its RMSE."""
        return self._unit * math.sqrt(max(mean, 0)) if self.name == "rmse" else float(mean)

    def importance(self, name: str, plain: Array, shuffled: Array, donors: Array) -> Importance:
        """Compares the rows' losses with those after each shuffle, which have shape (shuffles, rows)."""
        shares = np.bincount(self._labelled[0], self._shares)
        before, after = plain.sum(), shuffled.sum() / len(shuffled)
        rise = self.in_units(after) - self.in_units(before)
        # These are each loss's effects on the rise, to first order (the delta method).
        own = -self._slope(before) * (plain - shares * before)
        paired = self._slope(after) * (shuffled - shares * after) / len(shuffled)
        error = _standard_error(own, paired, self._groups, self._groups[donors])
        margin = Noise(error, self._groups.max()).quantile() * error
        return Importance(name, rise, rise - margin, rise + margin)

    def _slope(self, mean: float) -> float:
        return self._unit / (2 * math.sqrt(max(mean, 1e-30))) if self.name == "rmse" else 1.0


def _standard_error(own: Array, paired: Array, groups: Array, donors_groups: Array) -> float:
    """Returns the standard error of a sum of terms, of which the `paired` depend on a row and on its donor.

    A group affects the sum through its rows and through the values that it gives to others, so the error is
    clustered by both (Cameron, Gelbach and Miller 2011). By the rows alone, it would be too small.
    """
    count, terms = groups.max() + 1, paired + own / len(paired)
    as_row = np.bincount(groups, terms.sum(axis=0))
    is_given = donors_groups != groups
    as_donor = np.bincount(donors_groups[is_given], terms[is_given], count)
    counted_twice = np.square(terms[is_given]).sum()
    variance = max(np.square(as_row + as_donor).sum() - counted_twice, np.square(as_row).sum())
    return math.sqrt(variance * count / (count - 1))
