"""`phoenix explain` on trained networks, and on every released kind of run."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers.mixed_data import encoder, node, suggestion, write_listings
from helpers.released_runs import RUNS, unpack
from helpers.support import FIXTURES
from helpers.tiny_encoders import write_bert

from phoenix.runs.folder import FORMAT_VERSION, Run
from phoenix.serving.explaining import attribution, explainer

pytestmark = [pytest.mark.deploy, pytest.mark.usefixtures("in_tmp")]


@pytest.fixture(autouse=True)
def least_work(monkeypatch):
    monkeypatch.setattr(explainer, "_BUDGET", 1)
    monkeypatch.setattr(attribution, "_FLOPS_A_ROW", 1)
    monkeypatch.setattr(attribution, "_FEWEST_VARIANTS", 1)
    monkeypatch.setattr(attribution, "_COARSE_GRID", 2)


def check_against_the_run(cli, data, *flags):
    """The unshuffled loss is the one that the search recorded, and attributions add up to the prediction."""
    done = cli("explain", "run", "--format", "json", "--max_rows", 1000, *flags)
    assert all(one["low"] <= one["importance"] <= one["high"] for one in done.json())
    metrics = Run(Path("run")).find("best").metrics
    loss = float(done.err.partition(", from ")[2].partition(", ")[0])
    assert loss == pytest.approx(metrics.get("log_loss") or metrics["rmse"], rel=2e-3)
    first = cli("explain", "run", "--data", data, "--rows", "--max_rows", 1, "--format", "json").json()[0]
    predicted = pd.read_csv("predictions.csv")[first["explained"]][0]
    assert first["output"] == pytest.approx(predicted, rel=1e-5, abs=1e-5)
    assert first["baseline"] + sum(one["attribution"] for one in first["attributions"]) == pytest.approx(
        predicted, rel=1e-5, abs=1e-5
    )
    return first


@pytest.mark.parametrize("name", RUNS)
def test_a_released_run_is_explained(cli, name):
    unpack(name)
    check_against_the_run(cli, RUNS[name], *["--encoding", "windows-1252"] * (name == "table"))


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_a_run_of_each_format_is_explained(cli, in_tmp, version):
    shutil.copytree(FIXTURES / f"format-{version}", in_tmp, dirs_exist_ok=True)
    first = check_against_the_run(cli, "rows.csv")
    if version == 5:  # Its review is read as n-grams and by a fine-tuned encoder.
        assert {one["input"] for one in first["attributions"]} == {"size", "review", "photo"}


def test_the_one_column_of_a_wide_table_that_matters_is_found(cli, trained_here):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(600, 220)).round(2)).add_prefix("x")
    frame.assign(y=(3 * frame["x77"]).round(2) + rng.normal(size=600)).to_csv("rows.csv", index=False)
    flags = "--max_trials", 1, "--train_steps", 100, "--folds", 1, "--out", "run"
    cli("search", "--data", "rows.csv", "--label", "y", *flags).ok()
    done = cli("explain", "run", "--format", "json")
    best, second, *others = done.json()
    assert (best["input"], best["low"] > second["high"], len(others)) == ("x77", True, 8)
    assert "The other 210 are not listed" in done.err

    (0 * frame[:1]).assign(x77=2).to_csv("new.csv", index=False)
    (row,) = cli("explain", "run", "--data", "new.csv", "--rows", "--format", "json").json()
    assert max(row["attributions"], key=lambda one: one["attribution"])["input"] == "x77"
    assert row["attributions"][-1]["input"] == "(190 other columns)"


def test_a_frozen_encoder_reads_each_text_once_and_gives_the_recorded_loss(cli, trained_here, monkeypatch):
    from phoenix.training.extraction import FeatureExtractor

    write_listings("rows.csv", 40).drop(columns="photo").to_csv("rows.csv", index=False)
    write_bert("bert")
    graph = suggestion(encoder("review_bert"), node("JOIN", "table", 0))
    flags = "--max_trials", 1, "--train_steps", 20, "--folds", 2, "--set", graph, "--out", "run"
    cli("search", "--data", "rows.csv", "--label", "grade", "--pretrained", "bert", *flags).ok()
    cli("predict", "run", "--data", "rows.csv", "--out", "predictions.csv").ok()
    encode, counts = FeatureExtractor.__call__, []
    monkeypatch.setattr(
        FeatureExtractor, "__call__", lambda self, x: counts.append(len(x)) or encode(self, x)
    )
    cli("explain", "run").ok()
    assert counts == [40]
    check_against_the_run(cli, "rows.csv")
