"""`predict` and `evaluate` follow a trial's decisions, a threshold and an interval."""

import shutil

import numpy as np
import pandas as pd
import pytest
from helpers.decided_runs import unpack_decided
from helpers.released_runs import unpack
from helpers.support import FIXTURES
from scipy.special import expit, logit
from sklearn import metrics

import phoenix
from phoenix.core.decision import Decision

pytestmark = pytest.mark.usefixtures("in_tmp")


def test_a_stored_temperature_and_threshold_hold_until_a_flag_overrides_it(cli):
    unpack("student")
    calibrated = expit(logit(pd.read_csv("predictions.csv")["probability_table"]) / 2)
    low, high = (float(np.mean(np.sort(calibrated)[place : place + 2])) for place in (15, 60))
    unpack_decided("student", Decision(2, (low,)))
    truth = pd.read_csv("rows.csv")["grade"] == "table"
    for threshold, flags in ((low, []), (high, ["--threshold", high])):
        got = pd.DataFrame(cli("predict", "run", "--data", "rows.csv", *flags).rows())
        np.testing.assert_allclose(got["probability_table"].astype(float), calibrated, atol=1e-5)
        assert list(got["prediction"] == "table") == list(calibrated > threshold)
        scores = cli("evaluate", "run", "--data", "rows.csv", "--format", "json", *flags).json()
        assert scores["f1"] == pytest.approx(metrics.f1_score(truth, calibrated > threshold))
        assert scores["log_loss"] == pytest.approx(metrics.log_loss(truth, calibrated), abs=1e-5)
    result = phoenix.load("run")
    assert [(result.predict("rows.csv", threshold=t) == "table").sum() for t in (high, None)] == [19, 64]


def test_a_released_run_gains_intervals_around_the_same_predictions(cli):
    unpack("ensemble")
    for level in (0.5, 0.9):  # The second replaces the first's file.
        cli("predict", "run", "--data", "rows.csv", "--interval", level, "--out", "now.csv").ok()
    got = pd.read_csv("now.csv")
    assert list(got) == ["prediction", "lower", "upper"]
    pd.testing.assert_frame_equal(got[["prediction"]], pd.read_csv("predictions.csv"), atol=1e-5)
    assert pd.read_csv("rows.csv")["price"].between(got["lower"], got["upper"]).mean() >= 0.85
    narrow = phoenix.load("run").predictions("rows.csv", interval=0.5)
    order = got["lower"], narrow["lower"], got["prediction"], narrow["upper"], got["upper"]
    assert (np.diff(order, axis=0) > 0).all()


def test_the_intervals_of_a_shrunk_regression_still_hold_the_labels():
    unpack_decided("ensemble", Decision(4))
    got = phoenix.predict("run", "rows.csv", interval=0.9)
    assert pd.read_csv("rows.csv")["price"].between(got["lower"], got["upper"]).mean() > 0.85


def test_of_several_tasks_the_regressions_get_intervals():
    unpack("tasks")
    got = phoenix.predict("run", "rows.csv", interval=0.8)
    assert list(got.filter(regex="lower|upper")) == ["price/lower", "price/upper"]
    assert got["price/prediction"].between(got["price/lower"], got["price/upper"], "neither").all()


@pytest.mark.parametrize(
    ("run", "flag", "value", "message"),
    [
        ("ensemble", "--interval", 90, "between 0 and 1, not 90. For 90%, pass 0.9."),
        ("ensemble", "--interval", 0, "between 0 and 1"),
        ("ensemble", "--interval", 1, "between 0 and 1"),
        ("ensemble", "--interval", "nan", "between 0 and 1"),
        ("ensemble", "--interval", 0.999, "needs 999 validation rows"),
        ("student", "--interval", 0.9, 'for a regression, but "grade" has classes'),
        ("student", "--threshold", 50, "from 0 to 1"),
        ("ensemble", "--threshold", 0.5, '"price" is a regression target'),
        ("tagging", "--threshold", 0.5, "has 5 classes"),
    ],
)
def test_a_wrong_level_or_threshold_is_refused_before_the_data_is_read(cli, run, flag, value, message):
    unpack(run)
    assert message in cli("predict", "run", "--data", "absent.csv", flag, value).mistake()


def test_a_run_without_validation_labels_says_how_to_get_intervals(cli, in_tmp):
    shutil.copytree(FIXTURES / "format-2", in_tmp, dirs_exist_ok=True)
    assert "phoenix replay" in cli("predict", "run", "--data", "rows.csv", "--interval", 0.9).mistake()
