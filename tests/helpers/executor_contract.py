"""Tests what every executor does. A subclass supplies `executor`, whose workers have loaded MODULES."""

import dataclasses
import math
import time

import numpy as np
import pytest

from helpers.support import FIXTURES
from helpers.toy_training import STACKED, assert_alike, job, toy_data
from phoenix.executors import pool
from phoenix.executors.messages import Predict, Predicted, Setup, TrialLost
from phoenix.models.saved import SavedModel
from phoenix.training.jobs import Checkpoint, Outcome, Plan, Progress, Streaming

MODULES = [str(FIXTURES / "users_blocks.py")]
SHORT, LONG = Plan(40, 16, 10), Plan(2_000_000_000, 16, 10)
BUILT_IN, USERS = ("SILU_64",), ("GELU_16",)


def events(executor):
    deadline = time.monotonic() + 120
    while time.monotonic() < deadline:
        yield from executor.poll(0.05) or [None]
    pytest.fail("The executor has nothing more to say")


def start(executor, *jobs, plan=SHORT, checkpoint_seconds=math.inf):
    """Submits the jobs, and returns the events from then on."""
    executor.configure(Setup(toy_data().host, plan, Streaming(), STACKED, checkpoint_seconds))
    idle(executor).submit(jobs)
    return events(executor)


def idle(executor):
    for event in events(executor):
        assert event is None
        if executor.has_idle_worker:
            return executor


def first(kind, stream):
    return next(event for event in stream if isinstance(event, kind))


def ending(stream):
    return first(Outcome | TrialLost, stream)


class ExecutorContract:
    def test_a_stack_trains_as_it_would_in_this_process(self, executor):
        from phoenix.training.evaluate import evaluate_batch

        jobs = [job(1), job(2, learning_rate=0.1)]
        stream = start(executor, *jobs)
        outcomes = [ending(stream), ending(stream)]
        for theirs, ours in zip(outcomes, evaluate_batch(jobs, toy_data(), SHORT), strict=True):
            assert_alike(theirs, ours, tolerance=1e-3)

    def test_a_dense_tower_trains_as_it_would_in_this_process(self, executor):
        from phoenix.training.dense.cpu import train_on_a_cpu

        trial = job(1, BUILT_IN)
        assert_alike(ending(start(executor, trial)), train_on_a_cpu(trial, toy_data(), SHORT), tolerance=1e-3)

    def test_a_users_block_trains_and_predicts_what_was_scored(self, executor):
        trial, data = job(1, USERS), toy_data()
        outcome = ending(start(executor, trial))
        model = SavedModel.of(trial.candidate, outcome.weights).fold(0)
        idle(executor).predict(Predict(model, data.host.schema, data.host.inputs_at(slice(None, None, 3))))
        assert first(Predicted, events(executor)).values == pytest.approx(outcome.logits[::3], abs=1e-4)

    def test_a_long_trial_reports_saves_stops_and_goes_on(self, executor):
        stream = start(executor, job(1, USERS), plan=LONG, checkpoint_seconds=0.3)
        assert first(Progress, stream).trial_id == 1
        saved = first(Checkpoint, stream)
        executor.stop(1)
        stopped = ending(stream)
        assert (stopped.state, stopped.steps >= saved.step > 0) == ("interrupted", True)
        plan = dataclasses.replace(LONG, stop_step=stopped.steps + 1)
        resumed = ending(start(executor, job(1, USERS, saved.arrays), plan=plan))
        assert_alike(resumed, ending(start(executor, job(1, USERS), plan=plan)))

    def test_a_large_job_reaches_a_free_place_while_its_worker_trains(self, executor):
        """The pool is told of a device. Its workers have none, so they train their jobs in turn."""
        workers = executor._workers.values()
        next(_ for _ in events(executor) if all(worker.is_idle for worker in workers))
        readies, ids = [worker.ready for worker in workers], range(1, self.WORKERS + 2)
        executor.configure(Setup(toy_data().host, LONG, Streaming(), STACKED, math.inf))
        for worker in workers:
            worker.ready = dataclasses.replace(worker.ready, devices=1)
        for trial_id in ids[:-1]:
            executor.submit([job(trial_id, BUILT_IN)], places=2)
        first(Progress, stream := events(executor))
        assert executor.has_free_place and not executor.has_idle_worker
        ballast = {"unused": [np.zeros(1 << 20)]}
        executor.submit([dataclasses.replace(job(ids[-1], BUILT_IN), start=ballast)], places=2)
        for trial_id in ids:
            executor.stop(trial_id)
        assert {(one.trial_id, one.state) for one in map(ending, [stream] * len(ids))} == {
            (n, "interrupted") for n in ids
        }
        next(_ for _ in stream if all(worker.is_idle for worker in workers))
        for worker, ready in zip(workers, readies, strict=True):
            worker.ready = ready

    def test_thresholds_reach_a_running_trial(self, executor):
        plan = Plan(27 * 20_000, 16, 1000, has_rungs=True)
        stream = start(executor, job(1, USERS), plan=plan)
        first(Progress, stream)
        executor.set_thresholds(1, (0, 0, 0))
        outcome = ending(stream)
        assert (outcome.state, outcome.steps in plan.rungs) == ("stopped", True)

    def test_a_block_that_raises_fails_its_trial_alone(self, executor):
        outcome = ending(start(executor, job(1, ("RAISES",))))
        assert (outcome.state, outcome.reason) == ("failed", "ValueError: this block is broken")

    def test_a_trial_that_is_killed_is_lost(self, executor):
        stream = start(executor, job(1, USERS), plan=LONG)
        first(Progress, stream)
        executor.kill(1)
        assert ending(stream) == TrialLost(1, "the worker was stopped", is_retryable=True)

    @pytest.mark.parametrize(
        ("block", "reason", "is_retryable"),
        [("CRASHES", "last words", False), ("IS_KILLED", "out of memory", True), ("HANGS", "hung", False)],
    )
    def test_a_worker_that_is_lost_says_why(self, executor, monkeypatch, block, reason, is_retryable):
        # The short timeout below must not hit a worker that is still starting.
        next(_ for _ in events(executor) if all(worker.ready for worker in executor._workers.values()))
        stream = start(executor, job(1, (block,)))
        if block == "HANGS":
            monkeypatch.setattr(pool, "SILENCE_SECONDS", 2)
        lost = ending(stream)
        assert (reason in lost.reason, lost.is_retryable, lost.had_started) == (
            True,
            is_retryable,
            True,
        )

    def test_after_all_that_every_worker_has_been_replaced(self, executor):
        stream = start(executor, job(1, USERS))
        assert (ending(stream).state, executor.size) == ("completed", self.WORKERS)
