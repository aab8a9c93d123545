"""`phoenix compare`, on runs of scripted workers, whose models are stood in for by formulas."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers.scripted_training import Workers
from helpers.support import orchard

import phoenix
from phoenix.serving.predictor import Predictor

SEARCHES = {
    "good": {},
    "twin": {"seed": 1},
    "poor": {"data": "more.csv", "objective": "f1", "folds": 3},
    "trees": {"split_by_group": "tree"},
    "price": {"label": "price"},
}


def write(path, rows, seed):
    frame = orchard(rows, seed).drop(columns="id").assign(tree=np.arange(rows) * 12 // rows + 12 * seed)
    frame.to_csv(path, index=False)
    return frame


@pytest.fixture(scope="module")
def searched(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder := tmp_path_factory.mktemp("compared"))
        for seed, (name, rows) in enumerate({"rows.csv": 60, "more.csv": 72, "new.csv": 240}.items()):
            write(name, rows, seed)
        Workers().install(patch)
        for out, own in SEARCHES.items():
            usual = {"data": "rows.csv", "label": "grade", "split_by_group": "none", "max_trials": 1}
            phoenix.search(**usual | own, out=out, verbose=False)
    return folder


@pytest.fixture(autouse=True)
def confidence(searched, monkeypatch):
    """Holds each run's logit for the true class of each row of new.csv, which a test may change."""
    monkeypatch.chdir(searched)
    noise, labels = np.random.default_rng(0).normal(size=(3, 240)), pd.read_csv("new.csv")["grade"] == "table"
    by_run = {"good": 2 + noise[0], "twin": 2 + noise[1], "poor": 1 + noise[2], "trees": 2 + noise[1]}

    def logits(predictor, inputs):
        own = by_run[predictor.path.name] * (2 * labels.to_numpy() - 1)
        return np.column_stack([0 * own, own])[: len(next(iter(inputs.values())))]

    monkeypatch.setattr(Predictor, "logits", logits)
    return by_run


def test_without_data_it_lists_the_estimates_and_says_which_are_not_comparable(cli):
    listed = (result := cli("compare", *SEARCHES, "--format", "json")).json()
    differences = [[], [], ["metric", "data"], ["split"], ["label", "metric"]]
    assert [run["differs_in"] for run in listed] == differences
    assert result.err.count("are not comparable") == 3
    assert [run["estimate"] for run in listed] == [phoenix.load(name).estimate for name in SEARCHES]
    table = cli("compare", "good", "trees").ok().out
    assert "{value:#.4g} ({low:#.4g} to {high:#.4g})".format_map(listed[3]["estimate"]) in table
    assert '5 folds, grouped by "tree"' in table


def test_with_data_only_a_real_difference_is_beyond_noise(cli):
    words = "compare", "good", "twin", "poor", "--data", "new.csv"
    good, twin, poor = (result := cli(*words, "--format", "json")).json()
    assert "compared by the first's, log_loss" in result.err
    assert poor["score"]["value"] == pytest.approx(phoenix.evaluate("poor", "new.csv")["log_loss"])
    best, other = (good, twin) if good["is_best"] else (twin, good)
    assert [run["beyond_noise"] for run in (best, other, poor)] == [None, False, True]
    assert other["difference"]["low"] < 0 < poor["difference"]["low"]
    assert poor["difference"]["value"] == pytest.approx(poor["score"]["value"] - best["score"]["value"])
    assert "worse, beyond noise" in cli(*words).ok().out
    alone = phoenix.compare(best["run"], "poor", data="new.csv", objective="log_loss")[1]
    assert poor["p_value"] == pytest.approx(3 * alone["p_value"])


def test_the_rows_are_paired_so_a_small_steady_difference_shows(confidence):
    confidence["twin"] = confidence["good"] - 0.05
    frame = pd.read_csv("new.csv")
    good, twin = phoenix.compare([phoenix.load("good"), Path("twin")], data=frame, y=frame.pop("grade"))
    assert twin["score"]["low"] < good["score"]["value"]
    assert twin["beyond_noise"]


def test_a_difference_in_two_of_twelve_groups_is_noise_though_the_rows_would_show_it(confidence, tmp_path):
    confidence["twin"] = confidence["trees"] = confidence["good"] - 2 * (np.arange(240) < 40)
    by_row, by_group = (phoenix.compare("good", other, data="new.csv")[1] for other in ("twin", "trees"))
    assert [(one["groups"], one["beyond_noise"]) for one in (by_row, by_group)] == [(240, True), (12, False)]


def test_it_warns_of_rows_that_a_run_was_trained_on(cli, tmp_path):
    assert "good was trained on rows.csv" in cli("compare", "good", "poor", "--data", "rows.csv").ok().err
    pd.concat([pd.read_csv("new.csv")[:50], pd.read_csv("more.csv")[:30]]).to_csv(
        tmp_path / "mix.csv", index=False
    )
    warned = cli("compare", "good", "poor", "--data", tmp_path / "mix.csv").ok().err
    assert "poor was trained on 30 of the 80 rows" in warned
    assert "good was trained" not in warned


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("good", "two run folders or more"),
        ("good ./good", "given twice"),
        ("good rows.csv", "not a run folder"),
        ("good twin --objective f1", "are for --data"),
        ("good price --data new.csv", 'good predicts "grade" by classification, but price predicts "price"'),
        ("good twin --data new.csv --objective rmse", 'cannot be ranked by "rmse"'),
        ("good twin --data absent.csv", "absent.csv"),
    ],
)
def test_a_mistake_is_named(cli, words, message):
    assert message in cli("compare", *words.split()).mistake()


def test_a_copy_of_a_run_is_within_noise_of_it(tmp_path):
    copy = phoenix.compare("good", shutil.copytree("good", tmp_path / "good"), data="new.csv")[1]
    assert (copy["difference"]["value"], copy["beyond_noise"]) == (0, False)
