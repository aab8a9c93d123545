"""When a search ends."""

from dataclasses import dataclass

from phoenix.spec.durations import parse_duration
from phoenix.spec.entries import replay_entries
from phoenix.spec.generated.phoenix_spec_pb2 import PhoenixSpec

DEFAULT_MAX_TRIALS, _DEFAULT_SECONDS = 200, 600


@dataclass(frozen=True)
class Budget:
    max_trials: int | None
    seconds: float | None
    trial_seconds: float | None


def budget(spec: PhoenixSpec) -> Budget:
    max_trials, seconds = spec.budget.max_trials or None, parse_duration(spec.budget.time_limit)
    if spec.HasField("replay"):
        max_trials = len(replay_entries(spec))
    elif max_trials is None and seconds is None:
        max_trials, seconds = DEFAULT_MAX_TRIALS, _DEFAULT_SECONDS
    return Budget(max_trials, seconds, parse_duration(spec.budget.trial_time_limit))
