"""Runs Model Search's seven specs, unmodified, on suitable real data."""

import re

import pytest
from helpers.scripted_training import Workers
from helpers.support import trials_of

DATA = {
    "dnn": ("tables/credit-g.csv", "--label", "default"),
    "small_dnn": ("tables/concrete.csv", "--label", "strength"),
    "cnn": ("images/cifar10-3k", "--set", "data.image_size: 8"),
    "cnn_genetic": ("images/cifar10-3k", "--set", "data.image_size: 8"),
    "cifar_nasnet": ("images/cifar10-3k", "--set", "data.image_size: 8"),
    "rnn_last": ("sequences/JapaneseVowels/JapaneseVowels_TRAIN.ts",),
    "rnn_all": ("sequences/ud-english-ewt/en_ewt-ud-dev.conllu",),
}


def command(reference, name, *flags):
    data, *about = DATA[name]
    spec = reference / "published-specs" / f"{name}_config.pbtxt"
    return "search", "--spec", spec, "--data", reference / "data" / data, *about, "--out", "run", *flags


@pytest.mark.parametrize("name", DATA)
def test_its_schedule_runs_with_scripted_training(reference, cli, in_tmp, name):
    Workers(count=2).run(cli, *command(reference, name, "--max_trials", 12)).ok()
    kinds = "".join(trial["kind"][0] for number, trial in trials_of(cli).items() if number)
    assert kinds == {"dnn": "ttttedtttedt", "small_dnn": "ttttedtttedt", "cnn": "ttttettttett"}.get(
        name, "t" * 12
    )


@pytest.mark.exhaustive
def test_the_dense_one_trains_its_ensemble_and_its_student(reference, cli, in_tmp, trained_here):
    cli(*command(reference, "dnn", "--max_trials", 6, "--train_steps", 100, "--folds", 1)).ok()
    trials = trials_of(cli)
    assert [trials[number]["kind"] for number in (5, 6)] == ["ensemble", "distilled"]
    assert max(trials[number]["objective"] for number in (5, 6)) < 0.6  # the classes' shares alone score 0.61


def train_first_tower(cli, reference, name, steps, batch_size=16):
    sizes = f"training {{ train_steps: {steps} batch_size: {batch_size} validate_every: {steps} folds: 1 }}"
    out = cli(*command(reference, name, "--max_trials", 1, "--set", sizes)).ok().out
    assert trials_of(cli)[1]["state"] == "completed"
    return trials_of(cli)[1], float(re.search(r"Baseline, .*: ([\d.]+)", out)[1])


@pytest.mark.parametrize(
    ("name", "steps"),
    [
        ("small_dnn", 200),
        pytest.param("cnn", 1000, marks=pytest.mark.exhaustive),  # its shallow towers take 15% of the steps
        pytest.param("cnn_genetic", 150, marks=pytest.mark.exhaustive),
        pytest.param("rnn_last", 60, marks=pytest.mark.exhaustive),
        pytest.param("rnn_all", 100, marks=pytest.mark.exhaustive),
    ],
)
def test_its_first_tower_beats_the_baseline(reference, cli, in_tmp, trained_here, name, steps):
    trial, baseline = train_first_tower(cli, reference, name, steps)
    assert trial["objective"] < 0.95 * baseline


@pytest.mark.exhaustive
def test_the_whole_nasnet_compiles_and_takes_steps(reference, cli, in_tmp, trained_here):
    """It is too large to learn anything within a test's time."""
    trial, baseline = train_first_tower(cli, reference, "cifar_nasnet", steps=4, batch_size=4)
    assert (trial["steps"], sum("NASA" in block for block in trial["architecture"])) == (4, 20)
    assert trial["objective"] < 2 * baseline
