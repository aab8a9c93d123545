"""Divides an image search's time between brief trials that rank candidates, and long ones for the best."""

import math

from phoenix.planning.budget import budget
from phoenix.planning.cost import TrialCost
from phoenix.spec.settings import Settings, TrainingSpec
from phoenix.system.clock import Clock

_MOST_EPOCHS = 200  # Beyond these, a finalist gains little.
_LENGTHENING = 4  # These are at least so many times a screened trial's.
# With less than this, the screening would say too little to be worth the finalists' time.
_FEWEST_TRIALS_A_WORKER, _FEWEST_STEPS = 3, 60
_ONE_TRIAL_SECONDS = 0.8  # A worker then screens eight trials in a minute, and 27 in ten.
_MOST_STEPS_OF_A_BRIEF_TRIAL = 600
_SHARE_OF_A_TRIALS_LIMIT = 2 / 3


def most_final_steps(rows: int, batch_size: int) -> int:
    """Returns the steps of a finalist that has all the time that it can use, on a fold of `rows`."""
    return math.ceil(_MOST_EPOCHS * rows / batch_size)


def most_final_seconds(settings: Settings) -> float:
    """Returns the longest time to plan for a finalist, which would fail if it passed a trial's time limit."""
    return _SHARE_OF_A_TRIALS_LIMIT * (budget(settings).trial_seconds or math.inf)


def is_brief(training: TrainingSpec) -> bool:
    """Returns whether the screened trials are so short that only their last loss says anything."""
    return bool(training.screening_fraction) and 0 < training.train_steps <= _MOST_STEPS_OF_A_BRIEF_TRIAL


def plan_screening(
    settings: Settings, cost: TrialCost, most_steps: int, workers: int, clock: Clock
) -> tuple[float, int] | None:
    """Returns the share of the limit after which the finalists start, and the steps of a screened trial.

    It returns None if the search is not to be screened, or cannot afford it. `most_steps` are a finalist's.
    """
    if not (settings.training.screening_fraction and clock.limit):
        return None
    left = max(clock.left(), 0)
    seconds = max(settings.training.screening_fraction * left, left - cost.seconds(most_steps))
    # The number of trials and their length both grow with the square root of the time.
    affordable = seconds / (cost.seconds(_FEWEST_STEPS) + cost.validation_seconds)
    trials = min(math.sqrt(seconds / _ONE_TRIAL_SECONDS), affordable)
    trials = int(min(trials, (settings.budget.max_trials or math.inf) / workers - 1))
    if trials < _FEWEST_TRIALS_A_WORKER:
        return None
    steps = min(cost.steps_within(seconds / trials - cost.validation_seconds), most_steps / _LENGTHENING)
    return round((clock.elapsed() + seconds) / clock.limit, 3), math.ceil(steps)


def longest_steps(settings: Settings, cost: TrialCost | None, clock: Clock) -> float:
    """Returns the steps that one worker's finalist will have time for, or else those of any trial."""
    training = settings.training
    if not (cost and clock.limit and training.screening_fraction):
        return training.train_steps
    seconds = min((1 - training.screening_fraction) * clock.limit, most_final_seconds(settings))
    return max(cost.steps_within(seconds), training.train_steps)
