"""A stored run of format 5 that is split by time, and has an estimate and a taught refit, opens whole."""

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest
from helpers.scripted_training import Workers
from helpers.support import FIXTURES


@pytest.fixture(autouse=True)
def stored(in_tmp):
    shutil.copytree(FIXTURES / "format-5-by-time", in_tmp, dirs_exist_ok=True)


@pytest.mark.parametrize(("trial", "file"), [("best", "predictions.csv"), ("refit", "refit.csv")])
def test_it_predicts_the_same_on_later_dates(cli, trial, file):
    cli("predict", "run", "--data", "later.csv", "--trial", trial, "--interval", 0.8, "--out", "now.csv").ok()
    pd.testing.assert_frame_equal(pd.read_csv("now.csv"), pd.read_csv(file), atol=1e-4)


def test_it_lists_the_same_trials_and_resumes_with_its_final_network(cli):
    stored = json.loads(Path("trials.json").read_text())
    listed = cli("trials", "run", "--format", "json").json()
    assert [{key: now[key] for key in then} for then, now in zip(stored, listed, strict=True)] == stored
    (workers := Workers()).run(cli, "search", "--spec", "spec.pbtxt", "--out", "run", "--max_trials", 4).ok()
    assert [tuple(map(len, fold)) for fold in workers.setup.data.split.folds] == [
        (80, 40),
        (120, 40),
        (160, 0),
    ]
