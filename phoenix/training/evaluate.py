"""`evaluate_batch`: the only place where training happens."""

import math
from collections.abc import Sequence

import numpy as np

from phoenix.errors import describe
from phoenix.training.cohort import Cohort, Monitor
from phoenix.training.guides import Stopped
from phoenix.training.jobs import Job, Outcome, Plan, Progress
from phoenix.training.member import Member
from phoenix.training.modes import PLAIN, Mode
from phoenix.training.phases import PhaseTimes
from phoenix.training.resident import ResidentData
from phoenix.training.shape import Shape
from phoenix.training.stack import Stack
from phoenix.training.workspace import Layout, Workspace, WorkspaceCache

_MAX_STEPS_PER_CALL = 250
_MAX_ROWS_PER_PREDICTION = {"table": 2048, "image": 128, "sequence": 128}


def evaluate_batch(
    jobs: Sequence[Job],
    data: ResidentData,
    plan: Plan,
    *,
    stack_bytes: int = 0,
    workspaces: WorkspaceCache | None = None,
    monitor: Monitor = lambda progress: (),
) -> list[Outcome]:
    """Trains each job on every fold, and returns one outcome a job, in order.

    By default members train one by one. Given `stack_bytes`, members of one shape are stacked as far as
    that much memory allows. A job that raises fails, and the jobs of other shapes go on.
    """
    workspaces = WorkspaceCache() if workspaces is None else workspaces
    cohorts: dict[tuple[Shape, Plan, int | None], list[Job]] = {}
    for job in jobs:
        # A job that goes on from a checkpoint is out of step with all others, and one that waits for its
        # guides may be stopped before it starts.
        alone = job.trial_id if job.checkpoint or job.teacher or job.company else None
        key = Shape.of(job, data.host.signature), plan.for_recipe(job.candidate.recipe), alone
        cohorts.setdefault(key, []).append(job)
    outcomes: dict[int, Outcome] = {}
    for (shape, whole_plan, _), cohort in cohorts.items():
        phase = PhaseTimes()
        try:
            own_plan = whole_plan.for_depth(shape.depth)
            members = [member for job in cohort for member in _bag(job, data, plan, monitor, phase)]
            stacks = []
            for workspace in _workspaces(shape, len(members), data, plan, stack_bytes, workspaces, phase):
                size = workspace.layout.members
                stacks.append(Stack(members[:size], workspace, data, own_plan, phase))
                del members[:size]
            results = Cohort(stacks, own_plan, phase).run(monitor)
        except Stopped:
            results = [
                Outcome(job.trial_id, "interrupted", "before its first step", seconds=phase.seconds)
                for job in cohort
            ]
        except Exception as error:  # a user's block may raise anything
            results = [Outcome(j.trial_id, "failed", describe(error), seconds=phase.seconds) for j in cohort]
        outcomes |= {outcome.trial_id: outcome for outcome in results}
    return [outcomes[job.trial_id] for job in jobs]


def _bag(job: Job, data: ResidentData, plan: Plan, monitor: Monitor, phase: PhaseTimes) -> list[Member]:
    waiting = [Progress(job.trial_id, 0, None, None, 0)]
    with phase("gather"):
        guides = data.guides.lookup(job, should_stop=lambda: job.trial_id in monitor(waiting))
    return [Member(job, fold, data, plan.batch_size, guides) for fold in range(data.host.folds)]


def _workspaces(
    shape: Shape,
    members: int,
    data: ResidentData,
    plan: Plan,
    stack_bytes: int,
    cache: WorkspaceCache,
    phase: PhaseTimes,
) -> list[Workspace]:
    """One for each stack that the members are divided into."""
    largest_fold = max(map(len, data.validation_rows))
    rows = math.ceil(
        largest_fold / math.ceil(largest_fold / _MAX_ROWS_PER_PREDICTION[shape.signature.family])
    )
    rows, steps = data.fit_calls(rows, _MAX_STEPS_PER_CALL, plan.batch_size)

    def lookup(sizes: list[int], mode: Mode) -> list[Workspace]:
        data_shape = data.examples.features.shape
        layouts = {n: Layout(shape, n, plan.batch_size, steps, rows, tuple(data_shape), mode) for n in sizes}
        found = {size: cache.lookup(layout, data.examples, phase) for size, layout in layouts.items()}
        return [found[size] for size in sizes]

    with phase("build"):
        profile = cache.profile(shape)
    mode, stacks = profile.mode(data.lengths_vary), members
    if stack_bytes and mode.xla and profile.is_stackable and data.is_stackable:
        member_bytes = profile.member_bytes(
            max(rows, plan.batch_size), data.host.features.shape[1], shape.turns
        )
        stacks = math.ceil(members / max(stack_bytes // member_bytes, 1))
    try:
        return lookup([len(part) for part in np.array_split(range(members), stacks)], mode)
    except Exception:  # a block that cannot be vectorised, or that XLA cannot compile
        if (mode, stacks) == (PLAIN, members):
            raise
        return lookup([1] * members, PLAIN)
