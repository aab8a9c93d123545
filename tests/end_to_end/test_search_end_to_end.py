"""Runs real searches, as users do. The tests share one run, since each start costs seconds."""

import math
import shutil

import numpy as np
import pandas as pd
import pytest
from helpers.support import SMALL, orchard, phoenix, write_orchard

from phoenix.training.jobs import PHASES

SEARCH = (
    *("search", "--data", "train.csv", "--label", "grade", "--test_data", "test.csv"),
    *("--train_steps", 150, "--folds", 3, "--workers", 1, "--set", "resources.keep_best: 2"),
    *("--set", "closing_ensemble.max_members: 1"),  # test_closing.py has the ensemble
)
RUN = "phoenix-runs/train"


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    folder = tmp_path_factory.mktemp("search")
    write_orchard(folder / "train.csv", 300)
    write_orchard(folder / "test.csv", 100, seed=1)
    return folder, phoenix(*SEARCH, "--max_trials", 3, cwd=folder).ok()


@pytest.fixture(autouse=True)
def copy(original, in_tmp):
    """Gives each test a copy of the run, which also shows that a run folder can be moved."""
    shutil.copytree(original[0], in_tmp, dirs_exist_ok=True)


@pytest.fixture
def trials(cli):
    return lambda run=RUN: cli("trials", run, "--format", "json").json()


def test_the_summary_says_why_it_stopped_who_won_and_what_next(original, trials):
    result, winner = original[1], trials()[0]
    lines = result.out.splitlines()
    assert lines[0].startswith("Stopped: the limit on trials was reached. Trials: 3 completed")
    assert lines[1] == f"Winner: trial {winner['id']}"
    assert lines[4].startswith(
        f"Estimated log_loss on new data: {winner['estimate']['value']:#.4g} (95% CI 0."
    )
    assert lines[5].startswith("  Baseline, from always predicting the class frequencies: 0.69")
    assert lines[6].startswith(f"Validation log_loss: {winner['objective']:#.4g} (")
    assert lines[-1] == f"Next: phoenix predict {RUN} --data test.csv"
    assert winner["objective"] < 0.35
    assert "Numeric columns (2): size, sugar" in result.err
    assert not any(noise in result.err.lower() for noise in ("tensorflow", "cuda", "xla", "warning", "\x1b"))


def test_trials_lists_the_promised_fields_best_first(cli, trials):
    listed = trials()
    assert [trial["objective"] for trial in listed] == sorted(trial["objective"] for trial in listed)
    for trial in listed:
        assert trial.keys() >= {"id", "state", "kind", "architecture", "hparams", "parents", "parameters"}
        assert (trial["state"], trial["kind"], trial["reason"], trial["steps"]) == (
            "completed",
            "tower",
            None,
            150,
        )
        assert trial["objective"] == trial["metrics"]["log_loss"]
        assert tuple(trial["seconds"]) == PHASES
    assert [trial["test_metrics"] is not None for trial in listed] == [True, False, False]
    rows = cli("trials", RUN, "--format", "csv").rows()
    assert [float(row["objective"]) for row in rows] == [trial["objective"] for trial in listed]
    assert [line.split()[0] for line in cli("trials", RUN).out.splitlines()] == [
        "id",
        *(r["id"] for r in rows),
    ]


def test_predict_and_evaluate_agree_with_the_searchs_test_score(cli, trials):
    result = phoenix("predict", RUN, "--data", "test.csv")
    rows, truth = result.rows(), orchard(100, seed=1)["grade"]
    assert (list(rows[0]), result.err) == (["prediction", "probability_cider", "probability_table"], "")
    log_loss = -np.mean(
        [math.log(float(row[f"probability_{t}"])) for row, t in zip(rows, truth, strict=True)]
    )
    scores = cli("evaluate", RUN, "--data", "test.csv", "--format", "json").json()
    assert scores["log_loss"] == pytest.approx(log_loss)
    assert scores["accuracy"] == np.mean(truth == [row["prediction"] for row in rows]) > 0.85
    assert scores == pytest.approx(trials()[0]["test_metrics"], abs=1e-5)


def test_predict_matches_by_name_without_the_label_and_with_unseen_categories(cli):
    new = orchard(100, seed=1)[["soil", "sugar", "size"]]
    new.loc[0, "soil"] = "peat"
    new.to_parquet("new.parquet")
    assert '"peat" was not in' in cli("predict", RUN, "--data", "new.parquet", "--out", "out.csv").ok().err
    expected = [float(row["probability_table"]) for row in cli("predict", RUN, "--data", "test.csv").rows()]
    written = pd.read_csv("out.csv")["probability_table"]
    np.testing.assert_allclose(written[1:], expected[1:])
    assert 0 <= written[0] <= 1


def test_predict_gives_a_file_without_rows_a_header(cli):
    orchard(0).to_csv("none.csv", index=False)
    assert cli("predict", RUN, "--data", "none.csv").ok().out.count("\n") == 1


def test_a_pruned_trial_says_so_and_its_replay_reproduces_its_score(cli, trials, trained_here):
    worst = trials()[-1]
    replay = f"phoenix replay {RUN} --trial {worst['id']}"
    assert replay in cli("show", RUN, "--trial", worst["id"]).ok().out
    assert replay in cli("predict", RUN, "--data", "test.csv", "--trial", worst["id"]).mistake()
    cli(*replay.split()[1:]).ok()
    (again,) = trials(f"{RUN}-replay-{worst['id']}")
    assert (again["architecture"], again["hparams"]) == (worst["architecture"], worst["hparams"])
    assert again["metrics"] == pytest.approx(worst["metrics"], abs=1e-6)


def test_the_same_command_again_trains_nothing(cli, trials, trained_here):
    before = trials()
    assert "Resuming: 3 finished" in cli(*SEARCH, "--max_trials", 3).ok().err
    assert (trials(), trained_here.jobs) == (before, [])


def test_other_settings_or_data_are_refused_with_the_difference(cli, trials, trained_here):
    before = trials()
    assert "seed: was 0, now 7" in cli(*SEARCH, "--seed", 7).mistake()
    write_orchard("train.csv", 301)
    assert "training data: was" in cli(*SEARCH).mistake()
    assert trials() == before


def test_a_seed_repeats_exactly_also_when_the_run_is_extended(cli, trials):
    def without_times(listed):
        # The winner of the shorter run was tested and estimated too.
        return [
            trial
            | {"seconds": None}
            | dict.fromkeys(("test_metrics", "test_objective", "estimate") if n else ())
            for n, trial in enumerate(listed)
        ]

    for budget in (2, 3):
        cli(*SEARCH, "--max_trials", budget, "--out", "again").ok()
    assert without_times(trials("again")) == without_times(trials())


def test_a_hand_written_replay_learns_a_weighted_regression_under_search(cli, trials, in_tmp, trained_here):
    train = orchard(400).drop(columns="grade").assign(trust=np.resize([1, 1e-6], 400))
    train.loc[1::2, "price"] = 5000  # these rows would halve every effect, if they counted
    train.to_csv("prices.tsv", sep="\t", index=False)
    write_orchard("validation.csv", 100, seed=2, label="price")
    (in_tmp / "mine.pbtxt").write_text(
        f"""data {{ path: "prices.tsv" label: "price" validation_path: "validation.csv" }}
        weight_feature_name: "trust" objective: "r2"
        replay {{ towers {{ architecture: ["{SMALL}", "{SMALL}"] }} }}"""
    )
    cli("search", "--spec", "mine.pbtxt").ok()
    (trial,) = trials("phoenix-runs/mine")
    assert (trial["architecture"], trial["objective"]) == ([SMALL] * 2, trial["metrics"]["r2"])
    assert trial["objective"] > 0.85
    scores = cli("evaluate", "phoenix-runs/mine", "--data", "validation.csv", "--format", "json").json()
    assert scores == pytest.approx(trial["metrics"], rel=1e-4)  # the saved weights are the scored ones
    predicted = [
        float(r["prediction"]) for r in cli("predict", "phoenix-runs/mine", "--data", "validation.csv").rows()
    ]
    assert np.abs(predicted - orchard(100, seed=2)["price"]).mean() == pytest.approx(scores["mae"])
