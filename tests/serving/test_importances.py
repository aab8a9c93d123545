"""`phoenix explain`, on models whose importances are known."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers.dependent_rows import sales, visits
from helpers.known_model import predict_with, search, two_classes
from helpers.made_up_data import walks, write_stripes
from helpers.scripted_training import Workers
from helpers.support import orchard, write_orchard

import phoenix
from phoenix.features.pipeline import Pipeline
from phoenix.runs.folder import Run
from phoenix.serving.explaining import importance
from phoenix.serving.explaining.examples import validated

pytestmark = pytest.mark.usefixtures("in_tmp")


def explained(cli, *flags):
    return {one.pop("input"): one for one in cli("explain", "run", "--format", "json", *flags).json()}


def validation_rows():
    run = Run(Path("run"))
    return run, validated(run, run.preprocessing(Pipeline.from_json))


def test_an_importance_is_the_rise_in_the_rmse_when_a_whole_column_is_shuffled(cli, monkeypatch):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"noise": rng.normal(size=1500), "soil": rng.choice(["clay", "loam", "sand"], 1500)})
    frame["=price"] = 100.0 * frame["soil"].map({"clay": -1, "loam": 0, "sand": 1}) + rng.normal(0, 30, 1500)
    frame.to_csv("rows.csv", index=False)
    search(cli, "rows.csv", "--label", "=price", "--set", "temperature: 1")
    mean, scale = frame["=price"].mean(), frame["=price"].std(ddof=0)
    predict_with(monkeypatch, lambda x, folds: (x["features"][:, 1:] @ [[-100], [0], [100]] - mean) / scale)
    found = explained(cli)
    assert list(found) == ["soil", "noise"]
    assert found["noise"] == pytest.approx({"importance": 0, "low": 0, "high": 0}, abs=1e-6)
    truth = np.sqrt(30**2 + 2 * 100**2 * 2 / 3) - 30
    assert truth - 8 < found["soil"]["low"] < truth < found["soil"]["high"] < truth + 8

    assert cli("explain", "run").ok().out.split()[:5] == ["input", "importance", "low", "high", "soil"]
    assert float(cli("explain", "run", "--format", "csv").rows()[0]["low"]) == found["soil"]["low"]
    assert (
        phoenix.explain("run")
        == phoenix.load("run").explain()
        == [{"input": k} | v for k, v in found.items()]
    )
    with pytest.warns(UserWarning, match="trained on 700 of the 700 rows"):
        in_memory = phoenix.explain("run", frame[["noise", "soil"]][:700], frame["=price"][:700])
    assert in_memory[0]["low"] < truth < in_memory[0]["high"] != found["soil"]["high"]
    assert "on 300 of 1,500 held-out rows" in cli("explain", "run", "--max_rows", 300).ok().err


@pytest.mark.parametrize(("groups", "size", "shuffles"), [(200, 1, 1), (200, 1, 10), (40, 10, 10)])
def test_the_interval_covers_the_truth_as_often_as_it_claims(groups, size, shuffles):
    """The model is y = x. Shuffling x raises its squared error by twice the variance of x."""
    rng, covered = np.random.default_rng(0), []
    group, rows = np.arange(groups).repeat(size), groups * size
    for _ in range(300):
        x, noise = rng.uniform(-1, 1, (2, groups))[:, group]
        donors = np.array([importance._donors(np.zeros(rows), rng) for _ in range(shuffles)])
        before, after = np.square(noise) / rows, np.square(x + noise - x[donors]) / rows
        own, paired = before.mean() - before, (after - after.mean()) / shuffles
        error = importance._standard_error(own, paired, group, group[donors])
        covered.append(abs(after.sum() / shuffles - before.sum() - 2 / 3) < 2 * error)
    assert 0.91 < np.mean(covered) < 0.99


def test_each_row_is_predicted_by_the_fold_that_validated_on_it_wherever_the_data_is(cli, monkeypatch):
    frame = orchard(60).drop(columns="price")
    frame.loc[[3, 20], "grade"] = None
    frame.to_csv("rows.csv", index=False)
    search(cli, "rows.csv", "--label", "grade", "--folds", 3)
    given = []
    predict_with(monkeypatch, lambda x, folds: given.append(folds) or two_classes(x["features"][:, 0]))
    run, rows = validation_rows()
    assert rows.names == [line for line in range(2, 62) if line not in (5, 22)]
    assert rows.y_true.tolist() == run.validation().labels.tolist()
    found = explained(cli)
    assert given[0].tolist() == run.fold_of_row().tolist()

    frame[:40].to_csv("some.csv", index=False)
    warned = cli("explain", "run", "--data", "some.csv").ok().err
    assert "run was trained on 38 of the 38 rows of some.csv" in warned
    assert "held-out" not in warned
    assert "held-out" in cli("explain", "run", "--data", write_orchard("new.csv", 30, seed=1)).ok().err

    shutil.move("rows.csv", "moved.csv")
    assert "training data cannot be read" in cli("explain", "run").mistake()
    assert explained(cli, "--data", "moved.csv") == found
    write_orchard("rows.csv", 60, seed=1)
    assert "has changed since the search. Give it, or new rows, as --data" in cli("explain", "run").mistake()
    assert explained(cli, "--data", "rows.csv") != found
    assert set(given[-1]) == {-1}


def test_a_validation_file_gives_the_rows_without_its_copies_of_training_rows(cli, monkeypatch):
    write_orchard("rows.csv", 60)
    pd.concat([orchard(60)[:5], orchard(30, seed=1)]).drop(columns="price").to_csv("later.csv", index=False)
    search(cli, "rows.csv", "--label", "grade", "--validation_data", "later.csv")
    run, rows = validation_rows()
    assert rows.names == list(range(7, 37))
    assert rows.y_true.tolist() == run.validation().labels.tolist()
    assert "The model was trained on rows.csv" in cli("explain", "run", "--data", "rows.csv").mistake()


def test_a_file_that_the_search_could_not_decode_shifts_no_row(cli, in_tmp):
    write_stripes(in_tmp / "pictures", 12)
    (in_tmp / "pictures/across/2.png").write_bytes((in_tmp / "pictures/across/0.png").read_bytes()[:60])
    search(cli, "pictures", "--folds", 2)
    run, rows = validation_rows()
    assert sorted(int(Path(name).stem) for name in rows.names) == [0, 1, *range(3, 12)]
    assert rows.y_true.tolist() == run.validation().labels.tolist()


def test_a_refit_is_explained_by_the_trial_that_it_repeats_and_says_so(cli, monkeypatch):
    search(cli, write_orchard("rows.csv", 60), "--label", "grade")
    Workers().run(cli, "refit", "run").ok()
    predict_with(monkeypatch, lambda x, folds: two_classes(x["features"][:, 0] * (folds >= 0)))
    done = cli("explain", "run", "--trial", "refit", "--format", "json").ok()
    assert "so trial 1 stands in for it" in done.err
    assert (
        "give rows that are new to it.\n"
        in cli("explain", "run", "--trial=refit", "--data=rows.csv").ok().err
    )
    assert json.loads(done.out) == cli("explain", "run", "--trial", 1, "--format", "json").json()


def test_a_channel_of_series_of_any_length_is_shuffled_whole(cli, monkeypatch):
    frame = walks(60).drop(columns="rising")
    frame.assign(noise=np.random.default_rng(0).normal(size=len(frame))).to_csv("rows.csv", index=False)
    search(cli, "rows.csv", "--label", "drift", "--folds", 2)

    def mean_move(x, folds):
        is_real, moves = x["features"][:, :, 0], x["features"][:, :, 1]
        assert np.array_equal(moves != 0, is_real > 0)
        return two_classes(5 * moves.sum(axis=1) / is_real.sum(axis=1))

    predict_with(monkeypatch, mean_move)
    found = explained(cli)
    assert found["move"]["low"] > 0.5
    assert found["noise"]["importance"] == pytest.approx(0, abs=1e-9)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (("--max_rows", 1), "--max_rows must be a whole number from 2"),
        (("--format", "xml"), 'Unknown format "xml"'),
        (("--data", "unlabelled.csv"), 'lacks the label column, "grade"'),
        (("--data", "one.csv"), "at least two labelled rows"),
        (("--rows", "1"), "has no validation row at line 1. --rows takes the line of each, such as 2."),
        (("--rows=",), "--rows names no row"),
    ],
)
def test_a_mistake_is_refused_before_the_model_is_built(cli, flags, message):
    search(cli, write_orchard("rows.csv", 40), "--label", "grade")
    orchard(10, seed=1).drop(columns="grade").to_csv("unlabelled.csv", index=False)
    write_orchard("one.csv", 1, seed=1)
    assert message in cli("explain", "run", *flags).mistake()


def test_the_interval_counts_each_group_once(cli, monkeypatch):
    visits(each=20).to_csv("rows.csv", index=False)
    visits(each=20, seed=1).to_csv("new.csv", index=False)
    predict_with(monkeypatch, lambda x, folds: x["features"][:, :1] - 0.3 * x["features"][:, 1:2])

    def widths(group):
        search(
            cli,
            "rows.csv",
            "--label",
            "score",
            "--split_by_group",
            group,
            "--set",
            'data.ignore_columns: "patient"',
        )
        found = explained(cli)["height"], explained(cli, "--data", "new.csv")["height"]
        shutil.rmtree("run")
        return np.array([one["high"] - one["low"] for one in found])

    assert all(widths("patient") > 2.5 * widths("none"))


def test_after_a_split_by_time_only_the_later_rows_are_held_out(cli):
    sales().to_csv("rows.csv", index=False)
    search(cli, "rows.csv", "--label", "sold", "--split_by_time", "date")
    run, rows = validation_rows()
    assert rows.y_true.tolist() == run.validation().labels.tolist()
    assert rows.folds.tolist() == run.validation().folds.tolist()
    assert len(rows) < 300
