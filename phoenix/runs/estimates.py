"""Estimates what a trial's model will score on new data, from the out-of-fold logits that a run keeps.

The validation score is optimistic, because the same rows chose the model, its temperature and its threshold.
So each half of the rows makes those choices again, and the other half scores them.
"""

import contextlib
import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from phoenix.core.arrays import Array
from phoenix.core.decision import Decisions
from phoenix.core.errors import UserError
from phoenix.core.estimate import Bounded, Estimate
from phoenix.core.folds import ValidatedLabels
from phoenix.core.trial import Trial, best_first
from phoenix.features.pipeline import Pipeline
from phoenix.features.scored_rows import ScoredRows
from phoenix.runs.decisions import Decider, deciding
from phoenix.runs.folder import Run

_MOST_RIVALS, _MOST_VALUES = 12, 50_000  # The halves choose among so many trials, by so many logits of each.
_MOST_HALVINGS, _VALUES_FOR_ONE_HALVING = 5, 10_000  # Few rows need several, since one would be noisy.
_FEWEST_PERIODS = 4

_UNCORRECTED = "This is the validation score, which is optimistic, because"
_REPLAYED = (
    "If the same rows chose this model or its teacher in an earlier search, the estimate is optimistic."
)
_BY_TIME = "The interval allows for drift: it is for the next period, of one fold's length."
_TOO_FEW = "The validation rows are too few, or too alike, for an interval."


def estimate(run: Run, trial: Trial) -> Estimate | None:
    """Returns the estimate for the trial's model, or None if it has no score. It never loads Keras."""
    return trial.estimate or compute_estimate(run, trial)


def compute_estimate(run: Run, trial: Trial) -> Estimate | None:
    """Does what `estimate` does, whether or not the run has stored one."""
    original, metric = run.original_of(trial), run.objective.name
    if trial.objective is None or original.objective is None:
        return None
    plain = Estimate(original.objective, metric=metric, baseline=Bounded(run.manifest.baseline[metric] or 0))
    if (validation := run.validation()) is None:
        return replace(plain, note=f"{_UNCORRECTED} an earlier release did not keep the validation labels.")
    try:
        rows = _OutOfFold(run, original, run.logits(original), validation)
    except UserError:
        return replace(plain, note=f"{_UNCORRECTED} the logits of trial {original.id} are gone.")
    if math.isnan(rows.as_ranked(original, rows.logits).score()):
        return replace(plain, note=f"{_UNCORRECTED} the provider's module is not loaded.")
    own = rows.bounded(plain.value + rows.correction(), rows.logits, original.decisions)
    if own.low is not None and (gain := _gain_of_averaging(run)):
        better = rows.bounded(own.value + gain, rows.logits, original.decisions)
        ends = [end for end in (own.low, own.high, better.value, better.low, better.high) if end is not None]
        own = replace(own, high=max(ends)) if run.objective.maximize else replace(own, low=min(ends))
    notes = (
        trial.id != original.id
        and f"It is the estimate for trial {original.id}, which this refit repeats and may beat.",
        run.settings.has("replay") and _REPLAYED,
        _TOO_FEW if own.low is None else run.split_by == "time" and _BY_TIME,
    )
    baseline, note = rows.baseline(plain.baseline.value), " ".join(note for note in notes if note)
    return Estimate(own.value, own.low, own.high, metric=metric, baseline=baseline, note=note)


@dataclass(frozen=True)
class _OutOfFold:
    """Scores one trial's out-of-fold logits, and those of the trials that it was chosen from."""

    run: Run
    trial: Trial
    logits: Array
    validation: ValidatedLabels

    @cached_property
    def _decider(self) -> Decider:
        return Decider(self.run.preprocessing(Pipeline.from_json), self.run.settings, self.validation)

    @property
    def _has_threshold(self) -> bool:
        return bool(self._decider.metric) and self.run.objective.scores_decisions

    def correction(self) -> float:
        """Returns what the score changes by, where the rows that score a choice have not made it."""
        distinct, groups = np.unique(self.validation.groups, return_inverse=True)
        rng, changes = np.random.default_rng(0), []
        sample = rng.random(len(groups)) < _MOST_VALUES / self.logits.size
        halvings = min(math.ceil(_VALUES_FOR_ONE_HALVING / self.logits.size), _MOST_HALVINGS)
        for _ in range(halvings if len(distinct) > 1 else 0):
            first = rng.permutation(len(distinct))[groups] % 2 == 0
            changes += [self._change(half, half & sample) for half in (first, ~first)]
        known = [change for change in changes if math.isfinite(change)]  # A half may lack a class.
        return float(np.mean(known)) if known else _correction_for_members(self.trial)

    def _change(self, half: Array, sample: Array) -> float:
        """Chooses on this half, and returns how the choice differs from the trial on the other."""

        def loss(rival: tuple[Trial, ScoredRows]) -> float:
            score = rival[1].score(sample if sample.any() else half)
            return math.inf if math.isnan(score) else self.run.objective.as_loss(score)

        chosen, scored = min(self._rivals, key=loss) if len(self._rivals) > 1 else self._rivals[0]
        if self.trial.decisions:
            some = ValidatedLabels(**{name: x[half] for name, x in vars(self.validation).items()})
            decisions = replace(self._decider, validation=some).decide(scored.logits[half])
            scored = self._as_deployed(scored.logits, decisions)
        return scored.score(~half) + _correction_for_members(chosen) - self._rivals[0][1].score(~half)

    def bounded(self, value: float, logits: Array, decisions: Decisions) -> Bounded:
        """Returns the value with the interval of these logits' score."""
        scored, groups = self._as_deployed(logits, decisions), self.validation.groups
        if self.run.split_by != "time":
            return scored.bounded(value, groups)
        # Neighbouring blocks of time drift together, so whole periods are left out.
        periods = self.validation.folds
        if (folds := len(np.unique(periods))) < _FEWEST_PERIODS:
            ranks = np.unique(groups, return_inverse=True)[1]
            periods = ranks * _FEWEST_PERIODS // (ranks.max() + 1)
        return scored.bounded(value, groups, scored.noise(periods).of_the_next(folds))

    def baseline(self, value: float) -> Bounded:
        """Returns the baseline's score with its interval."""
        decider, validation = self._decider, self.validation
        constant = decider.pipeline.targets.baseline_logits(validation.labels, validation.weights)
        logits = np.broadcast_to(constant, self.logits.shape)
        return self.bounded(value, logits, decider.decide(logits) if self._has_threshold else ())

    def as_ranked(self, trial: Trial, logits: Array) -> ScoredRows:
        """Scores a trial as the search did, which is at its threshold if the objective has one."""
        scored = self._as_deployed(logits, trial.decisions)
        if self._has_threshold:
            return scored
        return replace(scored, pipeline=self._decider.ranking_pipeline(trial.decisions))

    def _as_deployed(self, logits: Array, decisions: Decisions) -> ScoredRows:
        pipeline = deciding(self._decider.pipeline, self.run.settings, decisions)
        weights = self._decider.weights if self._has_threshold else self.validation.weights
        return ScoredRows(pipeline, self.run.objective.name, self.validation.labels, weights, logits)

    @cached_property
    def _rivals(self) -> list[tuple[Trial, ScoredRows]]:
        """Returns the trial, and then those that it was preferred to. A replay has chosen nothing."""
        run, rivals = self.run, [(self.trial, self.as_ranked(self.trial, self.logits))]
        ranked = best_first((one for one in run.history.everything() if one.weights), run.objective)
        behind = ranked[[one.id for one in ranked].index(self.trial.id) + 1 :]
        for other in () if run.settings.has("replay") else behind[: _MOST_RIVALS - 1]:
            with contextlib.suppress(UserError):  # A running search may have just pruned the file.
                rivals.append((other, self.as_ranked(other, run.logits(other))))
        return rivals


def _gain_of_averaging(run: Run) -> float:
    """Returns by how much the closing ensemble beats its own members, if the model averages several folds.

    Averaging the folds' networks gains about as much again, which no out-of-fold row can show.
    """
    trials = run.history.everything()
    ensemble = next((one for one in reversed(trials) if one.candidate.config.shares and one.weights), None)
    if not ensemble or run.bag_size == 1:
        return 0.0
    config = ensemble.candidate.config
    members = np.dot([run.history.get(one).objective or 0 for one in config.members], config.shares)
    gain = (ensemble.objective or 0) - float(members)
    return gain if run.objective.as_loss(gain) < 0 else 0.0


def _correction_for_members(trial: Trial) -> float:
    """Returns the correction for the closing ensemble's members, which were chosen on halves too."""
    if trial.held_out_objective is None or trial.objective is None:
        return 0.0
    return trial.held_out_objective - trial.objective
