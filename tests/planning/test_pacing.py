"""In a timed search, each dense tower gets the steps that its cost and the trials before it suggest."""

import dataclasses

import numpy as np
import pytest
from helpers.dense_towers import dense_table
from helpers.scripted_training import Script, Workers
from helpers.support import write_orchard

from phoenix.core.candidate import Candidate
from phoenix.core.dataset import Split
from phoenix.core.trial import Trial
from phoenix.planning.pacing import Pacing
from phoenix.training.jobs import Plan

TOWER = Candidate(["SILU_128"] * 3, {"optimizer": "adam"})


def pacing(seconds_per_step=None, validate_every=0, rows=5000):
    split = Split.from_fold_of_row(np.arange(rows) % 5)
    paced = Pacing(dense_table().schema, Plan(2800, 128, 100), split, 3000, 20, validate_every)
    if seconds_per_step:
        paced.tell(trial_of(1000, seconds_per_step))
    return paced


def trial_of(steps, seconds_per_step=0):
    seconds = {"build": 0, "compile": 9, "train": steps * seconds_per_step}
    return dataclasses.replace(Trial(1, TOWER, 0, 1), steps=steps, seconds=seconds)


def steps(paced, candidate=TOWER, best=None, seconds_left=100):
    return paced.sized(candidate, best, seconds_left).config.train_steps


def test_a_trial_fills_its_share_of_the_time_at_the_measured_pace():
    assert steps(pacing(0.02)) == pytest.approx(20 / 0.02, rel=0.1)
    assert steps(pacing(0.04)) == pytest.approx(20 / 0.04, rel=0.1)


def test_a_dearer_tower_gets_fewer_steps():
    assert steps(pacing(0.01), Candidate(TOWER.architecture, {"optimizer": "muon"})) < steps(pacing(0.01)) / 2


@pytest.mark.parametrize("seconds_left", [10, 28])
def test_the_last_trial_ends_with_the_time(seconds_left):
    assert 0.9 * seconds_left < 0.02 * steps(pacing(0.02), seconds_left=seconds_left) < seconds_left


def test_trials_grow_while_the_best_one_uses_all_of_its_steps():
    quick = pacing(1e-5)
    assert [steps(quick, best=trial_of(taken)) for taken in (900, 3000, 6000)] == [3000, 6000, 9000]


def test_a_shorter_trial_is_validated_as_often_unless_the_user_has_said_when():
    config = pacing(0.02).sized(TOWER, None, 100).config
    assert config.train_steps / config.validate_every == pytest.approx(28, abs=1)
    assert pacing(0.02, validate_every=300).sized(TOWER, None, 100).config.validate_every == 300


@pytest.mark.parametrize(("rows", "validations"), [(50_000, 6), (1_000_000, 1)])
def test_a_trial_is_validated_less_often_where_that_would_take_its_time(rows, validations):
    config = pacing(0.02, rows=rows).sized(TOWER, None, 100).config
    assert round(config.train_steps / config.validate_every) == validations


@pytest.mark.parametrize(
    ("flags", "is_paced"),
    [
        (("--time_limit", "20s"), True),
        (("--time_limit", "20s", "--train_steps", 500), False),
        (("--time_limit", "20s", "--pareto", "flops"), False),
        (("--max_trials", 4), False),
    ],
)
def test_only_a_timed_search_whose_steps_are_open_is_paced(cli, in_tmp, flags, is_paced):
    workers = Workers(lambda job: Script(seconds=4, flops=100))
    workers.run(cli, "search", "--data", write_orchard("rows.csv", 60), "--label", "grade", *flags).ok()
    assert {bool(job.candidate.config.validate_every) for job in workers.jobs} == {is_paced}
