"""`--pareto latency` compares only numbers that were measured in one way."""

import time

import keras
import pytest
from helpers.released_runs import unpack
from helpers.scripted_training import Script, Workers
from helpers.support import SMALL, trials_of, write_orchard

from phoenix.blocks import register_block
from phoenix.training.jobs import Latency

pytestmark = pytest.mark.usefixtures("in_tmp")

SEARCH = "search", "--data", "rows.csv", "--label", "grade"


def front(cli, run="run"):
    result = cli("trials", run, "--pareto", "latency", "--format", "json").ok()
    return {trial["id"]: trial["latency"] for trial in result.json()}, result.err


def test_the_way_that_a_tower_trains_does_not_change_its_latency(
    cli, trained_here, own_registry, monkeypatch
):
    """By a clock on which every call takes a second, a latency shows what it was divided by."""
    register_block("NOT_STACKED")(
        lambda x: keras.layers.Flatten()(keras.layers.MaxPooling1D(1)(keras.ops.expand_dims(x, -1)))
    )
    ticks = iter(range(10**9))
    monkeypatch.setattr(time, "perf_counter", lambda: next(ticks))
    monkeypatch.setattr("helpers.real_training.CACHE.latencies._known", {})
    write_orchard("rows.csv", 60)
    towers = " ".join(f'user_suggestions {{ architecture: "{name}" }}' for name in (SMALL, "NOT_STACKED"))
    cli(*SEARCH, "--set", towers, "--train_steps", 2, "--folds", 3, "--max_trials", 2, "--out", "run").ok()
    latencies, note = front(cli)
    assert min(latencies.values()) == 1 / 1024 and not note  # A note would say that some are left out.


def test_dense_towers_are_timed_without_keras(cli, trained_here, monkeypatch):
    monkeypatch.delattr("phoenix.training.latency.Latencies.of")
    write_orchard("rows.csv", 60)
    towers = " ".join(f'user_suggestions {{ architecture: "SILU_{width}" }}' for width in (64, 128))
    cli(*SEARCH, "--set", towers, "--train_steps", 2, "--folds", 3, "--max_trials", 2, "--out", "run").ok()
    latencies, note = front(cli)
    assert min(latencies.values()) > 0 and not note


@pytest.mark.parametrize(("method", "threads"), [("another GPU", 1), ("one GPU", 2)])
def test_trials_that_were_timed_elsewhere_are_left_out(cli, method, threads):
    def search(trials, method, threads):
        workers = Workers(
            lambda job: Script(latency=Latency(1 / job.trial_id, method)), skill=lambda job: 1 / job.trial_id
        )
        flags = "--set", f"resources.threads_per_worker: {threads} closing_ensemble.max_members: 1"
        workers.run(cli, *SEARCH, *flags, "--max_trials", trials, "--workers", 1, "--out", "run").ok()

    write_orchard("rows.csv", 60)
    search(3, "one GPU", 1)
    before = front(cli)
    search(5, method, threads)
    after, note = front(cli)
    assert before == (after, "")
    assert after[3] == 1 / 3
    assert "Only the 3 of 5 scored trials" in note


def test_an_ensemble_takes_as_long_as_its_towers_together(cli):
    write_orchard("rows.csv", 60)
    workers = Workers(lambda job: Script(latency=Latency(job.trial_id, "one GPU")))
    workers.run(cli, *SEARCH, "--max_trials", 4, "--out", "run").ok()
    assert front(cli)[0][0] == sum(tower["trial"] for tower in trials_of(cli)[0]["towers"])


def test_latencies_of_an_unknown_method_are_not_compared(cli):
    unpack("table")
    listed, note = front(cli)
    assert not listed
    assert "Use --pareto flops" in note
