"""On a GPU, a dense tower that ends hands its place to the next candidate. The workers are scripted."""

import dataclasses

import pytest
from helpers.planned_training import Planned
from helpers.scripted_training import Script, Workers, conduct
from helpers.support import COMPILED, LARGE, SMALL, write_orchard

from phoenix.executors.messages import Done
from phoenix.executors.pool import Pool
from phoenix.runs.folder import Run
from phoenix.training.jobs import Outcome

DENSE = f'blocks_to_use: ["{SMALL}", "{LARGE}", "SILU_64", "SILU_128"] minimum_depth: 4 maximum_depth: 4'


@pytest.fixture
def search(tmp_path, monkeypatch):
    def search(workers, *assignments, gpus="0", spec=DENSE):
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", gpus)
        run = conduct(tmp_path, monkeypatch, workers, "strategy: random", *assignments, spec=spec)[1]
        return run.history.trials

    return search


@dataclasses.dataclass
class Watched(Workers):
    """Records which trials were training beside each one when it started."""

    neighbours: dict = dataclasses.field(default_factory=dict)

    def _go_wrong(self, job, script, send):
        self.neighbours[job.trial_id] = self.running - {job.trial_id}
        super()._go_wrong(job, script, send)


def states(trials):
    return [trial.state for trial in trials.values()]


@pytest.mark.parametrize("limit", ["", "time_limit: '9m'"])
def test_new_architectures_pass_through_the_places_beside_a_long_trial(search, limit):
    workers = Watched(lambda job: Script(60 if job.trial_id == 1 else 1 + job.trial_id % 3))
    trials = search(workers, f"budget {{ {limit} max_trials: 30 }}")
    assert states(trials) == ["completed"] * 30 and workers.most_at_once == 8
    assert all(1 in workers.neighbours[later] for later in range(2, 31))
    assert len({trial.candidate.architecture for trial in trials.values()}) > 26
    assert workers.now < 65


def test_idle_gpus_come_before_free_places(search):
    sizes = []

    class Counting(Workers):
        def _take_steps(self, attempts, monitor, send):
            sizes.append(len(attempts))
            super()._take_steps(attempts, monitor, send)

    search(Counting(count=2), "budget.max_trials: 6", gpus="0,1")
    assert max(sizes) == 3


def test_a_tower_that_compiles_waits_for_a_worker_of_its_own_and_keeps_its_turn(search):
    blocks = SMALL, LARGE, COMPILED[0], "SILU_64", "SILU_128"
    towers = "".join(f'user_suggestions {{ architecture: "{name}" }}' for name in blocks)
    flags = "training.trials_per_stack: 4", "budget.max_trials: 5"
    trials = search(workers := Watched(), *flags, spec=f"{DENSE} {towers}")
    assert [trial.candidate.architecture for trial in trials.values()] == [(name,) for name in blocks]
    assert workers.neighbours == {1: {2}, 2: {1}, 3: set(), 4: {5}, 5: {4}}


def test_a_trial_with_a_time_limit_of_its_own_has_no_neighbours(search):
    search(
        workers := Workers(),
        "training.trials_per_stack: 4",
        "budget { trial_time_limit: '1m' max_trials: 4 }",
    )
    assert workers.most_at_once == 1


def test_after_a_crash_each_trial_goes_alone_and_only_the_cause_fails(search):
    workers = Watched(lambda job: Script(lost=("it crashed", False) if job.trial_id == 2 else None))
    trials = search(workers, "training.trials_per_stack: 3", "budget.max_trials: 5")
    assert states(trials) == ["completed", "failed", *["completed"] * 3]
    assert workers.neighbours == {1: set(), 2: set(), 3: set(), 4: {5}, 5: {4}}


def test_the_time_limit_saves_every_trial_and_they_resume_side_by_side(search):
    class Dense(Watched):
        def progress(self, job, script, since):
            return (
                None if job.trial_id == 5 else super().progress(job, script, since)
            )  # It has yet to report.

    seconds = {1: 1, 2: 1}
    workers = Dense(lambda job: Script(seconds.get(job.trial_id, 25)))
    flags = "training.trials_per_stack: 3", "budget.max_trials: 5"
    trials = search(workers, *flags, "budget.time_limit: 20s")
    assert states(trials) == ["completed"] * 2 + ["interrupted"] * 3
    assert all(trials[saved].checkpoint and trials[saved].weights for saved in (3, 4))
    trials = search(workers := Watched(), *flags, "budget.time_limit: 9m")
    assert states(trials) == ["completed"] * 5 and workers.most_at_once == 3
    assert [bool(job.checkpoint) for job in workers.jobs] == [True, True, False]


def test_a_job_that_crosses_a_workers_done_is_trained_and_the_worker_stays_busy(search, monkeypatch):
    on_message, late, crossed = Pool._on_message, [], []

    def with_second_outcome_late(pool, handle, message):
        """Keeps back the end of trial 2 and the Done after it, until the worker's next message."""
        if (isinstance(message, Outcome) and message.trial_id == 2) or (
            isinstance(message, Done) and late and not crossed
        ):
            late.append(message)
            crossed.extend([True] * isinstance(message, Done))
            return []
        messages, late[:] = [*late, message], []
        events = [event for one in messages for event in on_message(pool, handle, one)]
        assert not (pool.has_idle_worker and workers.running)
        return events

    monkeypatch.setattr(Pool, "_on_message", with_second_outcome_late)
    trials = search(workers := Workers(), "training.trials_per_stack: 2", "budget.max_trials: 4")
    assert states(trials) == ["completed"] * 4 and crossed


def test_trials_that_are_shortened_come_back_to_their_places_and_end_in_time(cli, in_tmp, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0")
    write_orchard("rows.csv", 40)
    workers = Planned(seconds_per_step=lambda job: 0.1)
    flags = "--label", "grade", "--time_limit", "25s", "--max_trials", 4, "--out", "run"
    workers.run(cli, "search", "--data", "rows.csv", *flags).ok()
    trials = Run(in_tmp / "run").history.trials
    assert states(trials) == ["completed"] * 4 and workers.now < 25
    assert all(trial.candidate.config.shortened_at for trial in trials.values())
