"""Holds `evaluate_batch`, which trains any tower through its Keras model."""

import dataclasses
import math
import re
import warnings
from collections.abc import Callable, Iterator, Sequence

from phoenix.core.errors import describe
from phoenix.core.wiring import encoder_outputs
from phoenix.training import backend
from phoenix.training.compilation import CompileOptions
from phoenix.training.config import ProgramConfig
from phoenix.training.dense.jobs import is_timed_without_keras
from phoenix.training.fold_model import FoldModel, bag_of
from phoenix.training.frozen_logits import Stopped
from phoenix.training.jobs import Job, Notice, Outcome, Plan, Progress
from phoenix.training.loop import Checkpointing, Monitor, TrainingLoop
from phoenix.training.phases import PhaseTimes
from phoenix.training.resident import ResidentData
from phoenix.training.stack import Stacks, TrainingContext
from phoenix.training.workspace import ProgramLayout, Workspace, WorkspaceCache

_STEPS_PER_CALL = 32, 256  # On a CPU, the buffers hold at least and at most this many steps.
_ROWS_PER_CALL_ON_A_DEVICE = 1 << 24
_MOST_ROWS_PER_PREDICTION = 128
_MOST_ROWS_OF_A_TABLE, _MOST_ACTIVATIONS = 2048, 1 << 25  # These limit one call that predicts.


def evaluate_batch(
    jobs: Sequence[Job],
    data: ResidentData,
    plan: Plan,
    *,
    stack_bytes: int = 0,
    workspaces: WorkspaceCache | None = None,
    monitor: Monitor = lambda progress: (),
    deliver: Callable[[Outcome], None] = lambda outcome: None,
    saving: Checkpointing | None = None,
    warn: Callable[[Notice], None] = lambda notice: warnings.warn(notice.message, RuntimeWarning, 2),
) -> list[Outcome]:
    """Trains each job on every fold, and returns the jobs' outcomes in order.

    `deliver` gets each outcome as soon as it exists. By default the folds' models train one by one. Given
    `stack_bytes`, models that share a program are stacked as far as that much memory allows. A job that
    raises fails, and jobs with other programs go on. `warn` is told of each tower that cannot be compiled and
    trains in a slower way.
    """
    cache = WorkspaceCache() if workspaces is None else workspaces
    groups: dict[tuple[ProgramConfig, Plan, int | None], list[Job]] = {}
    for job in jobs:
        # A job that goes on from a checkpoint is out of step with all others, and one that waits for its
        # teacher's or frozen towers' logits may be stopped before it starts.
        alone = job.trial_id if job.checkpoint or job.teacher or job.ensemble else None
        key = ProgramConfig.of(job, data.host.schema), plan.for_config(job.candidate.config), alone
        groups.setdefault(key, []).append(job)
    outcomes: dict[int, Outcome] = {}
    for (config, own_plan, _), group in groups.items():
        for outcome in _JobGroup(config, data, own_plan, stack_bytes, cache, warn).train(
            group, monitor, saving
        ):
            outcomes[outcome.trial_id] = outcome
            deliver(outcome)
    return [outcomes[job.trial_id] for job in jobs]


@dataclasses.dataclass
class _JobGroup:
    """Compiles the program that some jobs share, and trains them with it."""

    config: ProgramConfig
    data: ResidentData
    plan: Plan
    stack_bytes: int
    cache: WorkspaceCache
    warn: Callable[[Notice], None]

    def train(self, jobs: list[Job], monitor: Monitor, saving: Checkpointing | None) -> Iterator[Outcome]:
        """Yields the jobs' outcomes. If memory runs out, they start again in stacks of half the size."""
        config, data, waiting = self.config, self.data, {job.trial_id: job for job in jobs}
        while waiting:
            phase, size = PhaseTimes(), 1
            try:
                bags = [self._bag(job, monitor, phase) for job in waiting.values()]
                layout = self.layout(sum(map(len, bags)), phase)
                size = layout.stack_size
                workspace = self._workspace(layout, phase)
                if stale := [m.job for bag in bags for m in bag if not workspace.can_resume(m, data)]:
                    why = (
                        f"Trial {stale[0].trial_id} starts again, because its checkpoint is of another model."
                    )
                    self.warn(Notice(why, why))
                    waiting[stale[0].trial_id] = dataclasses.replace(stale[0], checkpoint=None)
                    continue
                # A head's latency would leave out its encoder's.
                is_timed = self.plan.measures_latency and not encoder_outputs(job.candidate for job in jobs)
                is_timed &= not is_timed_without_keras(jobs[0].candidate, data.host.schema, self.plan)
                timed = config.own if is_timed else None
                latency = self.cache.latencies.of(timed, data.host, phase) if timed else None
                context = TrainingContext(workspace, data, self.plan.for_depth(config.depth), phase)
                # No variable holds the loop, so that its device memory is free again before the next try.
                entries = [(bag, context.plan) for bag in bags]
                for outcome in TrainingLoop(entries, Stacks(bags, context), phase).run(monitor, saving):
                    del waiting[outcome.trial_id]
                    yield dataclasses.replace(outcome, latency=latency)
            except Stopped:
                for trial_id in waiting:
                    yield Outcome(trial_id, "interrupted", "before its first step", seconds=phase.seconds)
                return
            except Exception as error:  # A user's block may raise anything.
                if size == 1 or not backend.is_out_of_memory(error):
                    yield from (Outcome(i, "failed", describe(error), seconds=phase.seconds) for i in waiting)
                    return
                self.cache.largest_stacks[config] = size // 2

    def layout(self, models: int, phase: PhaseTimes) -> ProgramLayout:
        """Chooses the sizes of the program's tensors, for this number of models."""
        config, data, plan, traits = self.config, self.data, self.plan, self.cache.traits(self.config, phase)
        most_rows, size = _MOST_ROWS_PER_PREDICTION, 1
        if all(field.family == "table" for field in config.schema.inputs):
            most_rows = min(max(_MOST_ACTIVATIONS // traits.activations, most_rows), _MOST_ROWS_OF_A_TABLE)
        rows = _even_part(max(map(len, data.validation_rows)), most_rows)
        options = traits.compile_options(data.varied_lengths is not None, plan)
        if self.stack_bytes and options.xla and traits.is_stackable and data.is_stackable:
            model_bytes = traits.model_bytes(max(rows, plan.batch_size), data.host.steps, config.turns)
            wanted = traits.useful_stack_size(models, len(data.host.split), plan)
            fitting = max(self.stack_bytes // model_bytes, 1)
            size = _even_part(wanted, min(fitting, self.cache.largest_stacks.get(config, wanted)))
        fewest, most = _STEPS_PER_CALL
        if backend.has_accelerator():  # There, one call may take a whole epoch.
            most = max(_ROWS_PER_CALL_ON_A_DEVICE // (size * plan.batch_size), fewest)
        steps = min(max(1 << (plan.validate_every - 1).bit_length(), fewest), most)
        rows, steps = data.limit_calls(rows, steps, plan.batch_size)
        options = dataclasses.replace(options, steps_per_sync=min(options.steps_per_sync, steps))
        shapes = tuple(tuple(x.shape) for x in data.examples.inputs.values())
        return ProgramLayout(config, size, plan.batch_size, steps, rows, shapes, data.host.steps, options)

    def _bag(self, job: Job, monitor: Monitor, phase: PhaseTimes) -> list[FoldModel]:
        """Returns the job's model for each fold."""
        data, waiting = self.data, [Progress(job.trial_id, 0, None, None, 0)]
        with phase("gather"):
            logits = data.frozen_logits.lookup(job, should_stop=lambda: job.trial_id in monitor(waiting))
        return bag_of(job, data, self.plan, logits)

    def _workspace(self, layout: ProgramLayout, phase: PhaseTimes) -> Workspace:
        """Compiles the program, and falls back on a plain graph if that fails."""
        without_xla = CompileOptions(xla=False, devices=layout.options.devices)
        plain = dataclasses.replace(layout, stack_size=1, options=without_xla)
        try:
            return self.cache.lookup(layout, self.data.examples, phase)
        except Exception as error:  # Some blocks cannot be vectorised, and some XLA cannot compile.
            if layout == plain or backend.is_out_of_memory(error):
                raise
            workspace = self.cache.lookup(plain, self.data.examples, phase)  # A broken block raises here too.
            self.warn(_notice_of_fallback(layout.config, error))
            return workspace


def _even_part(total: int, most: int) -> int:
    """Returns the size of the fewest equal parts, of at most `most` each, that cover `total`."""
    return math.ceil(total / math.ceil(total / most))


def _notice_of_fallback(config: ProgramConfig, error: Exception) -> Notice:
    # TensorFlow's message names the operation only after a long preamble.
    unsupported = re.search(r"No registered '(\w+)' OpKernel", str(error))
    reason = f"XLA does not support the operation {unsupported[1]}" if unsupported else describe(error)
    blocks = " ".join(name for tower in config.towers for name in tower.architecture)
    return Notice(
        reason if unsupported else type(error).__name__,
        f"The training loop could not be compiled for the tower {blocks}: {reason.rstrip('.')}. Such towers "
        "train without it, one model at a time and in float32, which can be many times slower.",
    )
