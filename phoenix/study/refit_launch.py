"""Takes the request of `phoenix refit` to one more network in its run folder."""

import logging
from contextlib import ExitStack, closing
from dataclasses import replace
from typing import TYPE_CHECKING

from phoenix.blocks.registry import get_block
from phoenix.core.errors import ResumableError, UserError
from phoenix.core.observer import Observer, StopReason
from phoenix.core.trial import FINISHED, Trial
from phoenix.planning.request import Request
from phoenix.runs.creation import claim
from phoenix.runs.damage import set_aside_damaged
from phoenix.runs.folder import OWN_SETTINGS, Run
from phoenix.runs.recorder import Recorder, interrupt_stale_trials
from phoenix.runs.resuming import resumed_settings
from phoenix.runs.teachers import best_teacher, small_tower
from phoenix.spec.durations import parse_duration
from phoenix.spec.validation import check_durations
from phoenix.study.launch import StudyResult, load_for_workers, start_workers
from phoenix.system.clock import Clock, within

if TYPE_CHECKING:
    from phoenix.planning.plan import SearchPlan

logger = logging.getLogger(__name__)


def launch_refit(request: Request, observer: Observer, started: float) -> StudyResult:
    """Refits `request.refitted`, or resumes that. `started` is the command's time.monotonic()."""
    original, flags = request.refitted, request.flags
    assert original
    check_durations(flags)
    flags.raise_errors()
    for name in original.candidate.architecture:
        get_block(name)  # This raises an error if a user's block has not been registered.
    # The limit is for this command alone, which takes nothing from the search's own budget.
    clock = Clock(started, limit=parse_duration(flags.settings.budget.time_limit))
    with ExitStack() as cleanup:
        lock = cleanup.enter_context(claim(request.out))
        run = interrupt_stale_trials(Run(request.out))
        own = run.read_settings(OWN_SETTINGS)
        moved = replace(request.spec, settings=run.settings).overridden_by(flags).settings
        settings = resumed_settings(run, own, moved.replace(budget=run.settings.budget))
        one_worker = settings.updated({"resources.workers": 1})
        executor = cleanup.enter_context(closing(start_workers(request, one_worker)))
        from phoenix.planning.plan import restore_plan
        from phoenix.planning.refit import useful_steps
        from phoenix.study.finishing import score_test_data
        from phoenix.study.refit import Refit

        data, hardware = load_for_workers(request, settings, run, executor, clock)
        with within(clock, "planning the refit"):
            plan = restore_plan(run, settings, data, hardware)
        try:
            logger.info(executor.describe())
            observer.on_training_begin()
            searched = run.history.elapsed
            recorder = cleanup.enter_context(closing(Recorder(run, settings, lock, lambda: searched)))
            set_aside_damaged(recorder)
            executor.configure(plan.worker_setup(executor.threads))
            original, teacher = _tower_and_teacher(request, run, plan)
            refit = _complete_refit(run, original)
            # Another is worth training only if it could be longer, or has another teacher.
            is_unscored = refit and data.test_rows and refit.test_metrics is None
            may_differ = clock.limit or teacher or (refit and refit.candidate.config.synthetic_rows)
            if refit and (is_unscored or not (may_differ or refit.steps < useful_steps(plan, original))):
                logger.info(f"Trial {refit.id} has already refitted trial {original.id}.")
            else:
                refit = Refit(plan, recorder, executor, clock, observer, original, teacher).run(
                    may_lengthen=not own.training.train_steps
                )
            if refit and refit.state == "completed":
                score_test_data(plan, recorder, executor, observer, clock, refit)
        except OSError as error:
            raise ResumableError(f"The refit cannot go on in {request.out}: {error}.") from error
    reason = StopReason.ALL_TRAINED if refit and refit.state in FINISHED else StopReason.TIME_LIMIT
    reason = StopReason.REQUESTED if observer.stop_requests() else reason
    return StudyResult(run, reason, refit and run.history.get(refit.id))


def _tower_and_teacher(request: Request, run: Run, plan: "SearchPlan") -> tuple[Trial, Trial | None]:
    """Returns the trial to repeat and its teacher, as far as the request leaves them to the data."""
    from phoenix.planning.students import can_be_taught

    tower, named = request.refitted, request.refits_teacher
    assert tower
    if not can_be_taught(plan.schema, len(plan.data)) and isinstance(named, Trial):
        raise UserError(
            "--teacher is for a table without text, images or sounds, whose rows can be made up. "
            "Train a student with `phoenix distill`, and refit that run."
        )
    if named == "none" or not can_be_taught(plan.schema, len(plan.data)):
        return tower, None
    teacher = named if isinstance(named, Trial) else best_teacher(run, tower)
    if teacher and request.may_refit_another and (small := small_tower(run, tower, teacher)).id != tower.id:
        logger.info(
            f"The tower is that of trial {small.id}, the best within a tenth of the teacher's size. "
            "--trial best_tower takes the best of any size."
        )
        tower = small
    return tower, teacher


def _complete_refit(run: Run, original: Trial) -> Trial | None:
    """Returns the latest refit, if it is a complete one of this trial."""
    refit = run.history.latest_refit
    is_complete = refit and refit.state == "completed" and refit.weights
    return refit if refit and is_complete and refit.candidate.config.repeats == original.id else None
