"""`evaluate_batch`: the only place where training happens."""

import math
from collections.abc import Sequence

import numpy as np

from phoenix.errors import describe
from phoenix.training.cohort import Cohort, Monitor
from phoenix.training.jobs import Job, Outcome, Plan
from phoenix.training.member import Member
from phoenix.training.phases import PhaseTimes
from phoenix.training.program import REGULARIZERS, Shape
from phoenix.training.resident import ResidentData
from phoenix.training.stack import Stack
from phoenix.training.workspace import Layout, Workspace, WorkspaceCache

_MAX_STEPS_PER_CALL = 1000
_MAX_ROWS_PER_PREDICTION = 2048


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
    cohorts: dict[tuple[Shape, int | None], list[Job]] = {}
    for job in jobs:
        # A job that goes on from a checkpoint is out of step with all others.
        cohorts.setdefault((_shape(job, data), job.trial_id if job.checkpoint else None), []).append(job)
    outcomes: dict[int, Outcome] = {}
    for (shape, _), cohort in cohorts.items():
        phase = PhaseTimes()
        try:
            members = [Member(job, fold, data) for job in cohort for fold in range(data.host.folds)]
            stacks = []
            for workspace in _workspaces(shape, len(members), data, plan, stack_bytes, workspaces, phase):
                size = workspace.layout.members
                stacks.append(Stack(members[:size], workspace, data.examples, plan, phase))
                del members[:size]
            results = Cohort(stacks, plan, phase).run(monitor)
        except Exception as error:  # a user's block may raise anything
            results = [Outcome(j.trial_id, "failed", describe(error), seconds=phase.seconds) for j in cohort]
        outcomes |= {outcome.trial_id: outcome for outcome in results}
    return [outcomes[job.trial_id] for job in jobs]


def _shape(job: Job, data: ResidentData) -> Shape:
    architecture, hparams = job.candidate.architecture, job.candidate.hparams
    # Dropout follows blocks, so a tower without any has no place for it.
    named = tuple(
        name for name in REGULARIZERS if name in hparams and (architecture or name != "dropout_rate")
    )
    return Shape(
        architecture, str(hparams["optimizer"]), named, data.host.features.shape[1], data.host.outputs
    )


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
    rows = math.ceil(largest_fold / math.ceil(largest_fold / _MAX_ROWS_PER_PREDICTION))
    steps = min(plan.validate_every, _MAX_STEPS_PER_CALL)

    def lookup(sizes: list[int], *, xla: bool) -> list[Workspace]:
        layouts = {
            n: Layout(shape, n, plan.batch_size, steps, rows, len(data.host.features), xla) for n in sizes
        }
        found = {size: cache.lookup(layout, data.examples, phase) for size, layout in layouts.items()}
        return [found[size] for size in sizes]

    with phase("build"):
        fitting = stack_bytes and stack_bytes // cache.member_bytes(shape, max(rows, plan.batch_size))
    stacks = math.ceil(members / max(fitting, 1))
    try:
        return lookup([len(part) for part in np.array_split(range(members), stacks)], xla=True)
    except Exception:  # a block that cannot be vectorised, or that XLA cannot compile
        return lookup([1] * members, xla=False)
