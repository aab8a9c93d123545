"""Chooses the closing ensemble from a search's trials when it ends."""

import math
import time
from typing import Any

import numpy as np

from phoenix.core.architecture import Architecture
from phoenix.core.arrays import Array
from phoenix.core.candidate import Candidate, TrialConfig
from phoenix.core.trial import CLOSING, Trial
from phoenix.ensembling.assembly import join_stored
from phoenix.ensembling.options import ClosingOptions
from phoenix.ensembling.selection import MOST_VALUES, select
from phoenix.ensembling.validation import ValidationSet, subsample
from phoenix.runs.recorder import Recorder
from phoenix.space.limits import Limits
from phoenix.training.jobs import Outcome
from phoenix.training.phases import PhaseTimes

_LEAST_SECONDS = 1.0


def close(
    recorder: Recorder,
    options: ClosingOptions,
    validation: ValidationSet,
    deadline: float,
    limits: Limits | None,
) -> None:
    """Records the ensemble, or that one trial alone is best. `deadline` is a `time.monotonic()`."""
    run, phase = recorder.run, PhaseTimes()
    pool = [t for t in run.history.ranked_with_weights(run.objective) if len(t.towers) <= options.most_towers]
    always = run.history.first_ids(options.always_pooled)
    pool = [t for rank, t in enumerate(pool) if rank < options.pool_size or t.id in always]
    if len(pool) < 2:
        return recorder.close_without_ensemble()
    primary = validation.losses(np.arange(len(validation.rows)))[0].task
    sample = subsample(max(MOST_VALUES // primary.field.outputs, 1), np.flatnonzero(primary.weights))
    # Otherwise a weak model would be chosen only to make an overconfident one less so.
    temperatures = [validation.decider.ranking_temperature(trial.decisions) for trial in pool]
    with phase("gather"):
        logits = [
            run.logits(trial)[sample, primary.outputs] / temperature
            for trial, temperature in zip(pool, temperatures, strict=True)
        ]
    towers = [frozenset(part.location for part in trial.towers) for trial in pool]

    # The selection gets a moment even if the last trials have overrun the time limit.
    deadline = max(deadline, time.monotonic() + _LEAST_SECONDS)

    candidates = {part.location: part.candidate for trial in pool for part in trial.towers}

    def fits(places: frozenset[Any]) -> bool:
        is_over = limits and places not in towers and limits.why_over(map(candidates.__getitem__, places))
        return len(places) <= options.most_towers and not is_over

    def choose(some: Array) -> tuple[list[Trial], list[float]]:
        """Returns the members, and the factor of each one's uncalibrated logits."""
        loss = validation.losses(sample[some])[0]
        shares = select(
            [own[some] for own in logits], towers, fits, loss, lambda: time.monotonic() < deadline
        )
        return [pool[index] for index in np.flatnonzero(shares)], (shares / temperatures)[shares > 0].tolist()

    def logits_chosen_on(some: Array) -> Array:
        """Keeps the primary task's logits calibrated, so that two such ensembles can be scored together."""
        members, factors = choose(some)
        mixed = join_stored(run, members, _as_shares(factors))[1]
        mixed[:, primary.outputs] *= math.fsum(factors)
        return mixed

    with phase("evaluate"):
        members, factors = choose(np.ones(len(sample), bool))
        if len(members) < 2:
            return recorder.close_without_ensemble()
        shares = _as_shares(factors)
        model, mixed = join_stored(run, members, shares)
        decisions = validation.decider.decide(mixed)
        metrics, halves, held_out = validation.score(mixed, decisions), validation.parts(2), None
        if time.monotonic() < deadline and len(np.unique(halves[sample])) == 2:
            # Each half of the rows is scored by an ensemble that was chosen on the other half.
            first, second = (logits_chosen_on(halves[sample] == half) for half in (0, 1))
            held_out = validation.score(np.where(halves[:, None] == 0, second, first))[run.objective.name]
    ids = tuple(member.id for member in members)
    stops = tuple(0 if member.state == "completed" else member.steps for member in members)
    candidate = Candidate(Architecture(), {}, ids, "ensemble", TrialConfig(ids, tuple(shares), stops))
    outcome = Outcome(CLOSING, "completed", None, 0, model.parameters, phase.seconds, model.arrays, mixed)
    trial = Trial(CLOSING, candidate, 0, members[0].threads)
    recorder.close_with_ensemble(trial, outcome, metrics, model.towers, decisions, held_out)


def _as_shares(factors: list[float]) -> list[float]:
    return [factor / math.fsum(factors) for factor in factors]
