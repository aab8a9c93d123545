"""Measures what a trial costs, by training the first towers for a few seconds."""

import dataclasses
import itertools
import math
import statistics
from collections.abc import Callable

from phoenix.blocks.registry import get_block
from phoenix.core.candidate import Candidate
from phoenix.executors.executor import Executor
from phoenix.executors.messages import TrialLost
from phoenix.planning.config import StudyConfig
from phoenix.planning.cost import TrialCost
from phoenix.system.clock import Clock
from phoenix.training.jobs import Job, Outcome, Progress

_TIMED_SECONDS, _MOST_TIMED_TOWERS = 3.0, 16
_MOST_SHARE_TIMED = 0.05  # of the time left


def time_first_towers(config: StudyConfig, executor: Executor, clock: Clock) -> TrialCost | None:
    """Returns the cost of the slowest of the towers that will be trained first, if any takes a step."""
    workers = min(executor.size, _MOST_TIMED_TOWERS)
    towers = _given(config)[:workers] or config.first_proposals(workers)
    return _time([[Job(-number, tower, 0)] for number, tower in enumerate(towers, start=1)], executor, clock)


def time_a_stack(
    config: StudyConfig, executor: Executor, clock: Clock, needs_own_program: Callable[[Candidate], bool]
) -> TrialCost | None:
    """Returns the cost of a full stack, without the time to start.

    It holds the first towers if they can train side by side, and otherwise copies of the largest.
    """
    places = max(config.training.trials_per_stack, 1)
    towers = _given(config) or config.first_proposals(places)
    if any(map(needs_own_program, towers)):
        towers = [max(towers, key=lambda one: sum(get_block(name).weights or 0 for name in one.architecture))]
    jobs = [Job(-n, tower, n) for n, tower in zip(range(1, places + 1), itertools.cycle(towers))]
    cost = _time([jobs], executor, clock) if jobs else None
    return cost and TrialCost(cost.seconds_per_step)


def time_a_tower(tower: Candidate, executor: Executor, clock: Clock) -> TrialCost | None:
    """Returns the cost of a tower's steps. Its worker keeps the compiled program, and so starts at once."""
    cost = _time([[Job(-1, tower, 0)]], executor, clock)
    return cost and TrialCost(cost.seconds_per_step)


def _given(config: StudyConfig) -> list[Candidate]:
    return [Candidate(one.architecture, one.hparams) for one in config.given if one.architecture]


def _time(waiting: list[list[Job]], executor: Executor, clock: Clock) -> TrialCost | None:
    """Runs each stack for a few seconds, and returns the slowest step with the slowest start."""
    step_times: dict[int, list[float]] = {}
    stop_at: dict[int, float] = {}
    running: set[int] = set()
    give_up_at, costs, validation = math.inf, [TrialCost(0)], 0.0
    while (waiting or running) and clock.left() > 0:
        if waiting and executor.has_idle_worker:
            running.update(job.trial_id for job in waiting[0])
            give_up_at = min(give_up_at, clock.elapsed() + clock.left() / 2)
            executor.submit(waiting.pop(0))
        for event in executor.poll(0.1):
            if isinstance(event, Outcome | TrialLost):
                running.discard(event.trial_id)
                if isinstance(event, Outcome):
                    costs.append(TrialCost.measured(event.seconds, event.steps))
                    validation = max(validation, event.seconds.get("evaluate", 0))
            elif isinstance(event, Progress) and event.seconds_per_step:
                step_times.setdefault(event.trial_id, []).append(event.seconds_per_step)
                timed = min(_TIMED_SECONDS, _MOST_SHARE_TIMED * clock.left())
                if clock.elapsed() > stop_at.setdefault(event.trial_id, clock.elapsed() + timed):
                    executor.stop(event.trial_id)
        if clock.elapsed() > give_up_at:  # Half of the time is gone, as when a block hangs.
            waiting.clear()
            for trial_id in running - set(step_times):
                executor.kill(trial_id)
    for trial_id in running:
        executor.kill(trial_id)
    while running:
        running -= {event.trial_id for event in executor.poll(0.1) if isinstance(event, Outcome | TrialLost)}
    if not step_times:
        return None
    slowest_start = max(costs, key=lambda cost: cost.startup_seconds)
    pace = max(map(statistics.median, step_times.values()))
    return dataclasses.replace(slowest_start, seconds_per_step=pace, validation_seconds=validation)
