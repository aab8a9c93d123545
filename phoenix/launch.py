"""A whole search or replay, from a valid request to a finished run folder."""

import contextlib
import math
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from phoenix.clock import Clock, within
from phoenix.errors import ResumableError, UserError
from phoenix.executors.executor import Executor
from phoenix.executors.local import LocalExecutor
from phoenix.executors.measuring import MeasuringProcess
from phoenix.executors.messages import Predict, Predicted
from phoenix.executors.resources import Slot, allocate
from phoenix.observer import Observer
from phoenix.runs.adoption import Source, adopt
from phoenix.runs.blueprints import Blueprint
from phoenix.runs.creation import check_usable, claim
from phoenix.runs.folder import Run, is_run
from phoenix.runs.recorder import Recorder, close_orphans
from phoenix.spec.budget import budget
from phoenix.spec.constraints import needs_sizes
from phoenix.spec.problem import require_data
from phoenix.spec.request import Request

if TYPE_CHECKING:
    from phoenix.preparation import Prepared
    from phoenix.study import Ending

# How far the test score may run past a time limit, and how long it may take without one.
_TEST_OVERTIME_SECONDS, _TEST_SECONDS = 3.0, 600.0


@dataclass(frozen=True)
class SearchResult:
    run: Run
    ending: "Ending"


def search(
    request: Request,
    out: Path,
    modules: Sequence[str],
    observer: Observer,
    started: float,
    source: Source | None = None,
) -> SearchResult:
    """Resumes when `out` holds a run. `started` is when the command began, by time.monotonic.

    With a `source`, all of a replay's entries but the last are taken from there instead of being trained.
    """
    spec = request.spec
    require_data(spec)
    check_usable(out)
    with contextlib.ExitStack() as cleanup:
        if resumes := is_run(out):
            cleanup.callback(claim(out).release)
            close_orphans(Run(out))
        slots = allocate(spec.resources.workers, spec.resources.threads_per_worker, budget(spec).max_trials)
        executor = LocalExecutor(slots, modules, observer.note)
        cleanup.callback(executor.close)
        measure = None
        if needs_sizes(spec):
            measure = cleanup.enter_context(contextlib.closing(MeasuringProcess(modules))).measure

        # Imported once the workers are starting: these take seconds too.
        from phoenix import preparation
        from phoenix.closing import close
        from phoenix.sizing import affordable_steps
        from phoenix.study import Ending, Study

        if resumes:
            prepared = preparation.prepare_stored(request, Run(out), observer.note, measure)
        else:
            clock = Clock(started, limit=budget(spec).seconds)
            with within(clock, "reading the data"):
                prepared = preparation.prepare_new(request, observer.note, measure, executor.can_use_gpus)
            if source:
                preparation.require_same_data(prepared, source.run)
            # A table's trials take seconds; others could each take more than the whole budget.
            if clock.limit and not spec.training.train_steps and prepared.signature.family != "table":
                observer.note("Timing a few steps, to fit the trials to the time limit")
                executor.configure(prepared.setup(executor.threads))
                prepared = prepared.resolved(
                    spec, affordable_steps(prepared.settings, executor, len(slots), clock)
                )
        try:
            if not resumes:  # only now, so that a mistake in the data leaves no folder behind
                cleanup.callback(claim(out).release)
                if is_run(out):
                    raise UserError(
                        f"Another search has just used {out}. Run the command again to resume it."
                    )
                preparation.store(prepared, request, out)
            run = Run(out)
            run.spec = prepared.spec
            for line in [*prepared.summary(), *_describe(run, slots)]:
                observer.note(line)
            chosen = prepared.settings
            clock = Clock(started, run.history.elapsed, chosen.budget.seconds)
            observer.training_begins()
            recorder = Recorder(run, clock.elapsed)
            cleanup.callback(recorder.close)
            executor.configure(prepared.setup(executor.threads))
            validation, had_time = prepared.validation, clock.left() > 0
            if source:
                adopt(recorder, source, chosen.suggestions)
            study = Study(chosen, recorder, executor, validation, clock, observer, prepared.test_share)
            ending = study.run()
            if ending is not Ending.REQUESTED:
                # A command that had no time to train is here to do what an earlier one could not.
                limit = time.monotonic() + (clock.left() if had_time else math.inf)
                if chosen.closing.most_towers > 1 and not run.history.is_closed:
                    close(recorder, chosen.closing, validation, limit, chosen.limits)
                deadline = min(limit + _TEST_OVERTIME_SECONDS, time.monotonic() + _TEST_SECONDS)
                _test_winner(recorder, prepared, executor, observer, deadline)
        except OSError as error:
            raise ResumableError(f"Cannot go on in {out}: {error}.") from error
    return SearchResult(run, ending)


def _describe(run: Run, slots: list[Slot]) -> list[str]:
    gpus = dict.fromkeys(slot.gpus[0] for slot in slots if slot.gpus)
    devices = f"GPU {', '.join(gpus)}" if gpus else "the CPU"
    lines = [
        f"Workers: {len(slots)} on {devices}; threads each: {slots[0].threads}",
        f"Run folder: {run.path}",
    ]
    if run.history.trials:
        finished, elapsed = len(run.history.finish_order), run.history.elapsed
        lines.append(f"Resuming: {finished} finished so far, in {elapsed:.0f} s")
    return lines


def _test_winner(
    recorder: Recorder, prepared: "Prepared", executor: Executor, observer: Observer, deadline: float
) -> None:
    """The one use of the test rows. They reach a worker only now, and without their labels."""
    from phoenix.data.scoring import score

    run, test, fitted = recorder.run, prepared.dataset.test, prepared.dataset.preprocessing
    if test is None or (winner := run.winner()) is None or winner.test_metrics is not None:
        return
    request: Predict | None = Predict(Blueprint.of(run, winner).load(run), prepared.signature, test.features)
    while time.monotonic() < deadline and not observer.stop_requests():
        if request and executor.has_idle_worker:
            executor.predict(request)
            request = None
        for event in executor.poll(0.1):
            if isinstance(event, Predicted):
                recorder.change(
                    winner.id,
                    test_metrics=score(fitted, *test.labelled(), test.labelled_logits(event.logits)),
                )
                return
    observer.note("No time was left to score the test data. The same command again does only that.")
