"""Trains dense towers in masked stacks, and lets new ones join while the others go on."""

import math
from collections.abc import Callable, Iterator, Sequence

from phoenix.core.errors import describe
from phoenix.training import backend
from phoenix.training.fold_model import bag_of
from phoenix.training.jobs import Job, Notice, Plan
from phoenix.training.loop import Arrivals, Checkpointing, Entry, Monitor, TrainingLoop
from phoenix.training.masked.stack import MaskedStacks
from phoenix.training.phases import PhaseTimes
from phoenix.training.resident import ResidentData


class MaskedTrainer:
    """Trains jobs that are `is_masked`, and remembers how large a stack the device has room for."""

    def __init__(self, data: ResidentData, plan: Plan, stack_bytes: int) -> None:
        self._data, self._plan, self._stack_bytes = data, plan, stack_bytes
        self.most_places = math.inf

    def train(
        self,
        jobs: Sequence[Job],
        send: Callable[[object], None],
        monitor: Monitor = lambda progress: (),
        arrivals: Arrivals = tuple,
        saving: Checkpointing | None = None,
    ) -> list[Job]:
        """Trains the jobs and all that arrive meanwhile, and sends each outcome as soon as it exists.

        If memory runs out, they start again in stacks of half the size. If nothing helps, it sends a notice,
        and returns the jobs that are left.
        """
        unfinished = {job.trial_id: job for job in jobs}
        while unfinished:
            most_places, phase = 1 if jobs[0].is_unstacked else self.most_places, PhaseTimes()
            stacks = MaskedStacks(self._data, self._stack_bytes, most_places, phase)
            newcomers = self._newcomers(stacks, unfinished, arrivals)
            try:
                for outcome in TrainingLoop([], stacks, phase).run(monitor, saving, newcomers):
                    del unfinished[outcome.trial_id]
                    send(outcome)
            except Exception as error:  # A back end may raise anything for what it cannot compile.
                largest = max((layout.places for layout in stacks.layouts), default=1)
                if largest == 1 or not backend.is_out_of_memory(error):
                    why = f"Dense towers could not share a compiled program: {describe(error).rstrip('.')}."
                    send(Notice("no masked stack", f"{why} They are compiled one by one, which is slower."))
                    break
                self.most_places = largest // 2
        return list(unfinished.values())

    def _newcomers(
        self, stacks: MaskedStacks, unfinished: dict[int, Job], arrivals: Arrivals
    ) -> Callable[[], Iterator[Entry]]:
        """Returns a function that adds the waiting jobs to the stacks. Arrivals become `unfinished` too."""
        waiting = list(unfinished.values())

        def add_waiting() -> Iterator[Entry]:
            while True:
                for job in arrivals():
                    waiting.append(unfinished.setdefault(job.trial_id, job))
                if not waiting:
                    return
                job = waiting.pop(0)
                plan = self._plan.for_config(job.candidate.config).for_depth(len(job.candidate.architecture))
                stacks.add(bag := bag_of(job, self._data, plan), plan)
                yield bag, plan

        return add_waiting
