"""Takes a request through its trials to a finished run folder. `launch` shows the whole way."""

import importlib.util
import logging
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING

from phoenix.core.errors import ResumableError, UserError
from phoenix.core.observer import Observer, StopReason
from phoenix.core.trial import Trial
from phoenix.executors.executor import Executor
from phoenix.executors.local import LocalExecutor
from phoenix.executors.measuring import MeasuringProcess
from phoenix.executors.resources import allocate
from phoenix.planning.budget import budget
from phoenix.planning.bundled import complete_spec, suited_to_the_rows
from phoenix.planning.constraints import needs_sizes
from phoenix.planning.request import Request
from phoenix.planning.workers import Hardware, worker_options
from phoenix.runs.creation import check_usable, claim
from phoenix.runs.damage import set_aside_damaged
from phoenix.runs.distillation import copy_teacher, require_teachers_data
from phoenix.runs.folder import Run, is_run
from phoenix.runs.recorder import Recorder, interrupt_stale_trials
from phoenix.runs.resuming import resumed_settings
from phoenix.spec.limits import has_device_limits, is_for_a_device, needs_int8_latency
from phoenix.spec.problem import require_data
from phoenix.spec.settings import Settings, TrainingSpec
from phoenix.study.tracking import Tracker
from phoenix.system import drivers, machine
from phoenix.system.clock import Clock, within

if TYPE_CHECKING:
    from phoenix.features.loading import LoadedData

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class StudyResult:
    """Holds the run as a study left it, and why the study stopped."""

    run: Run
    stop_reason: StopReason
    refit: Trial | None = None  # the one that `phoenix refit` has worked on


def launch(request: Request, observer: Observer, started: float) -> StudyResult:
    """Runs a search, or resumes the one in `request.out`. `started` is the command's time.monotonic()."""
    # 1. Parse: complete the spec, and find all of its mistakes.
    spec, out = complete_spec(request.spec, request.flags), request.out
    if spec.may_be_wide and is_run(out):
        spec = replace(spec, bundled=Run(out).manifest.bundled_spec)
    spec.log()
    require_data(spec.settings)
    check_usable(out)
    with ExitStack() as cleanup:
        lock = cleanup.enter_context(claim(out)) if is_run(out) else None
        # The workers load TensorFlow while this process imports the rest and reads the data.
        executor = cleanup.enter_context(closing(start_workers(request, spec.settings)))
        if tracker := Tracker(request.mlflow, observer) if request.mlflow else None:
            cleanup.push(tracker.end)
            observer = tracker
        resumed = interrupt_stale_trials(Run(out)) if lock else None
        measurer = measure = None
        if needs_sizes(spec.settings):
            measurer = cleanup.enter_context(closing(MeasuringProcess(request.modules)))
            timed = needs_int8_latency(spec.settings)
            measure = partial(measurer.measure, for_device=is_for_a_device(spec.settings), timed=timed)
        from phoenix.planning.plan import (
            plan_search,
            refine_by_timing,
            require_same_folds,
            restore_plan,
            store_plan,
        )
        from phoenix.planning.refit import clock_of_the_trials
        from phoenix.planning.summary import summarize
        from phoenix.study.finishing import finish
        from phoenix.study.study import Study

        settings = resumed_settings(resumed, spec.own, spec.settings) if resumed else spec.settings
        clock = Clock(started, limit=None if resumed else budget(settings).seconds)
        # 2. Load the data.
        data, hardware = load_for_workers(request, settings, resumed, executor, clock)

        with within(clock, "planning the search"):
            # 3. Plan: make the automatic choices, or take those that the run has stored.
            if resumed:
                plan = restore_plan(resumed, settings, data, hardware, measure)
                require_same_folds(plan, request.splitter)
            else:
                spec = suited_to_the_rows(spec, request, data)
                spent = clock.elapsed() if data.frozen_features else 0
                plan = plan_search(spec, data, hardware, measure, spent, request)
        if not resumed:
            if request.source and request.teacher:
                require_teachers_data(request.source, data.fingerprints, plan.folds.of_row)
            plan = refine_by_timing(plan, spec, executor, clock_of_the_trials(plan, clock))

        try:
            # 4. Create the run, only now, so that a mistake in the data leaves no folder behind.
            lock = lock or cleanup.enter_context(claim(out))
            run = resumed or store_plan(plan, spec, out)
            for line in [*summarize(plan, spec.settings.training), *_describe(run, executor)]:
                logger.info(line)
            clock = Clock(started, run.history.elapsed, plan.config.budget.seconds)
            observer.on_training_begin()
            recorder = cleanup.enter_context(closing(Recorder(run, plan.settings, lock, clock.elapsed)))
            set_aside_damaged(recorder)
            if tracker:
                tracker.begin(run, clock)
            executor.configure(plan.worker_setup(executor.threads))
            had_time = clock.left() > 0
            if request.source and request.teacher:
                copy_teacher(recorder, request.source, request.teacher, plan.config.given)

            # 5. Study: train the trials, then build the closing model and score the test data.
            own = spec.settings.training
            sizes = plan.trial_sizes(TrainingSpec() if request.teacher else own)
            are_steps_open, trials_clock = not own.train_steps, clock_of_the_trials(plan, clock)
            reason = Study(
                plan,
                recorder,
                executor,
                trials_clock,
                observer,
                sizes,
                pacing=plan.pacing(own),
                may_shorten=are_steps_open,
            ).run()
            if reason is not StopReason.REQUESTED:
                # A command that had no time to train is here to finish what an earlier one could not.
                clock = clock if had_time else replace(clock, limit=None)
                finish(plan, recorder, executor, observer, clock, measurer, may_lengthen=are_steps_open)
        except OSError as error:
            raise ResumableError(f"The search cannot go on in {out}: {error}.") from error
    return StudyResult(run, reason)


def load_for_workers(
    request: Request, settings: Settings, resumed: Run | None, executor: Executor, clock: Clock
) -> tuple["LoadedData", Hardware]:
    """Reads the data while the workers start, and has them run any frozen encoders over it."""
    from phoenix.planning.encoder_choice import EncoderChooser
    from phoenix.planning.frozen_features import with_frozen_features
    from phoenix.planning.loading import cache_of, load

    with within(clock, "reading the data"):
        has_gpu = executor.can_use_gpus()
        hardware = Hardware.of(settings, has_gpu, executor.size if request.on_ray else None)
        chooser = EncoderChooser(settings, executor, clock, has_gpu)
        data = load(request, settings, hardware.memory, resumed, chooser)
    with within(clock, "running the pretrained encoders"):
        data = with_frozen_features(data, settings, executor, cache_of(settings, hardware.memory), clock)
    return data, hardware


def require_ray() -> None:
    """Raises a UserError unless Ray is installed."""
    if not importlib.util.find_spec("ray"):
        raise UserError("This needs Ray. Install it with `pip install 'phoenix-nas[ray]'`.")


def start_workers(request: Request, settings: Settings) -> Executor:
    """Starts the workers that the settings ask for, on this machine or on Ray."""
    wanted = worker_options(settings)
    if request.teacher or request.refitted or has_device_limits(settings):  # A teacher needs Keras.
        wanted = replace(wanted, expects_dense=False)
    if not request.on_ray:
        return LocalExecutor(allocate(wanted), request.modules, allocate(wanted, gpus_work=False))
    require_ray()
    from phoenix.executors.ray_cluster import RayExecutor

    return RayExecutor(request.ray_address, wanted, request.modules)


def _describe(run: Run, executor: Executor) -> list[str]:
    lines = [executor.describe(), f"Run folder: {run.path}"]
    if machine.is_job_without_gpus() and drivers.nvidia_gpus():
        lines.insert(1, "This Slurm job asked for no GPU, so it leaves those of its node alone.")
    if run.history.trials:
        finished, elapsed = len(run.history.finish_order), run.history.elapsed
        lines.append(f"Resuming: {finished} finished so far, in {elapsed:.0f} s")
    return lines
