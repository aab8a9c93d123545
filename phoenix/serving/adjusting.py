"""Checks the `--threshold` or the `--interval` of a command, and gives it to the targets."""

import numbers
from collections.abc import Callable, Sequence
from dataclasses import replace

from phoenix.core.decision import Spread
from phoenix.core.errors import UserError
from phoenix.features.targets.intervals import interval_at
from phoenix.features.targets.target import Target
from phoenix.features.targets.tasks import Targets


def with_threshold(targets: Targets, task: int, threshold: float) -> Targets:
    """Puts the threshold in place of that task's own."""
    if not (_is_number(threshold) and 0 <= threshold <= 1):
        raise UserError(f"--threshold takes a probability from 0 to 1, such as 0.3, not {threshold!r}.")
    if not (target := targets[task]).threshold_count:
        kind = f"has {target.outputs} classes" if target.choices else "is a regression target"
        raise UserError(f'--threshold is for two classes or for tags, but "{target.name}" {kind}.')
    decision = replace(target.decision, thresholds=(float(threshold),) * target.threshold_count)
    return targets.changed(lambda index, one: replace(one, decision=decision) if index == task else one)


def with_intervals(targets: Targets, level: float, spreads: Callable[[], Sequence[Spread | None]]) -> Targets:
    """Gives every regression an interval at this level. `spreads` reads each task's from the run."""
    if not (_is_number(level) and 0 < level < 1):
        is_percentage = _is_number(level) and 1 < level < 100
        hint = f"For {level:g}%, pass {level / 100:g}." if is_percentage else "For 90%, pass 0.9."
        given = f"{level:g}" if _is_number(level) else repr(level)
        raise UserError(f"--interval takes a level between 0 and 1, not {given}. {hint}")
    if all(target.has_probabilities for target in targets):
        remedy = "Its probabilities say how sure each prediction is."
        raise UserError(f'--interval is for a regression, but "{targets[0].name}" has classes. {remedy}')

    def of_task(index: int, target: Target) -> Target:
        if target.has_probabilities:
            return target
        if not (spread := spreads()[index]):
            raise UserError(f'No validation row has the label "{target.name}", so it can have no interval.')
        return replace(target, interval=interval_at(spread, float(level)))

    return targets.changed(of_task)


def _is_number(value: object) -> bool:
    return isinstance(value, numbers.Real) and not isinstance(value, bool)
