"""Postpones a trial that cannot finish within the time limit, in favour of one that can."""

from phoenix.planning.cost import RecentCosts, TrialCost
from phoenix.training.jobs import Plan, Progress

# Before any trial is complete, nothing shows that another candidate would be quicker. So only a few are
# postponed then, and only if each has cost a small share of the time left.
_MOST_POSTPONED_BLINDLY, _MOST_SHARE_LOST_BLINDLY = 3, 0.02
_MARGIN = 1.5  # allows for a noisy first measurement, and for early stopping


class Postponer:
    """Decides which trials are postponed, and which of them is resumed first."""

    def __init__(self, training: Plan, recent: RecentCosts) -> None:
        self._training, self._recent = training, recent
        self._seconds_needed: dict[int, float] = {}  # for each trial that has been postponed

    def should_postpone(
        self, progress: Progress, seconds_spent: float, seconds_left: float, own_steps: int | None
    ) -> bool:
        """Judges a trial by one of its first reports, and by its own steps. None is postponed twice."""
        if progress.seconds_per_step is None or progress.trial_id in self._seconds_needed:
            return False
        training, recent = self._training, self._recent
        if recent:
            steps = recent.steps
            another_can = recent.shortest_seconds * max(training.trials_per_stack, 1) < seconds_left / 2
        else:
            steps = min(training.steps, 2 * training.patience * training.validate_every or training.steps)
            is_cheap = seconds_spent <= _MOST_SHARE_LOST_BLINDLY * seconds_left
            another_can = is_cheap and len(self._seconds_needed) < _MOST_POSTPONED_BLINDLY
        steps = min(steps, own_steps or steps)
        needed = TrialCost(progress.seconds_per_step).seconds(steps - progress.step)
        if another_can and needed > _MARGIN * seconds_left:
            self._seconds_needed[progress.trial_id] = needed
            return True
        return False

    @property
    def found_nothing_quicker(self) -> bool:
        """Returns whether the time is now better spent on a postponed trial than on more new ones."""
        return not self._recent and len(self._seconds_needed) >= _MOST_POSTPONED_BLINDLY

    def quickest(self, trial_ids: list[int]) -> int:
        """Returns the one of these postponed trials that needs the least time."""
        return min(trial_ids, key=self._seconds_needed.__getitem__)
