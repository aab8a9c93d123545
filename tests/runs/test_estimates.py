"""The estimate of a model's score on new data, in searches with scripted workers and in released runs."""

import dataclasses
import shutil
from pathlib import Path

import numpy as np
import pytest
from helpers.released_runs import RUNS, unpack
from helpers.scripted_training import Workers
from helpers.support import FIXTURES, orchard, trials_of, write_orchard

import phoenix
from phoenix import providers
from phoenix.features.scored_rows import ScoredRows
from phoenix.runs.decisions import trial_pipeline
from phoenix.runs.estimates import compute_estimate, estimate
from phoenix.runs.folder import Run

ALONE = "--set", "closing_ensemble.max_members: 1"


class Guessing(Workers):
    """Its logits know nothing of the labels, so any score above chance is luck."""

    def logits(self, job, script):
        return np.random.default_rng(job.seed).normal(size=super().logits(job, script).shape)


@pytest.fixture
def search(cli, in_tmp):
    def run(*flags, workers=None, label="grade", out="run", trials=3):
        if not Path("rows.csv").exists():
            write_orchard("rows.csv", 120, label=label)
        words = "search", "--data", "rows.csv", "--label", label, "--out", out, "--max_trials", trials
        return (workers or Workers()).run(cli, *words, *flags).ok().out

    return run


def has_an_interval(score):
    return score["low"] < score["value"] < score["high"]


def test_the_headline_is_the_same_in_the_terminal_in_python_and_in_json(cli, search):
    write_orchard("test.csv", 60, seed=1)
    out, found, best = search("--test_data", "test.csv"), phoenix.load("run").estimate, trials_of(cli)[0]
    run = Run(Path("run"))
    ranges = "{value:#.4g} (95% CI {low:#.4g} to {high:#.4g})".format_map
    assert found == best["estimate"] == dataclasses.asdict(compute_estimate(run, run.find("0")))
    assert f"Estimated log_loss on new data: {ranges(found)}\n" in out
    assert f"from always predicting the class frequencies: {ranges(found['baseline'])}\n" in out
    assert ranges(found) in phoenix.show("run")["Estimate"]
    assert found["baseline"]["value"] == run.manifest.baseline["log_loss"]


def test_the_test_score_has_an_interval_that_narrows_with_more_rows(cli, search):
    class Scattered(Workers):
        def predict(self, request):
            return np.random.default_rng(0).normal(size=super().predict(request).shape)

    widths = []
    for rows in (40, 640):
        write_orchard("test.csv", rows, seed=1)
        out = search("--test_data", "test.csv", workers=Scattered(), out=str(rows), trials=1)
        trial = trials_of(cli, str(rows))[1]
        value, low, high = trial["test_objective"].values()
        assert low < value == trial["test_metrics"]["log_loss"] < high
        assert f"Test: log_loss {value:#.4g} (95% CI {low:#.4g} to {high:#.4g}), accuracy" in out
        widths.append(high - low)
    assert 2.5 < widths[0] / widths[1] < 6.5


@pytest.mark.parametrize(("objective", "trials"), [("roc_auc", 8), ("balanced_accuracy", 1)])
def test_luck_in_choosing_a_trial_or_a_threshold_is_taken_off(search, objective, trials):
    validated, estimated = [], []
    for seed in range(5):
        out = search(
            "--objective", objective, "--seed", seed, *ALONE, workers=Guessing(), out=str(seed), trials=trials
        )
        best = Run(Path(str(seed))).find("best")
        validated.append(best.objective)
        estimated.append(best.estimate.value)
    assert np.mean(validated) > 0.52
    assert abs(np.mean(estimated) - 0.5) < (np.mean(validated) - 0.5) / 2
    assert "no better than the baseline" in out


def test_an_ensemble_is_estimated_on_rows_that_did_not_choose_its_members(cli, search):
    search(label="price", trials=6)
    best = trials_of(cli)[0]
    assert best["objective"] < best["estimate"]["value"] == pytest.approx(best["held_out_objective"])


@pytest.mark.parametrize("folds", [1, 4])
def test_the_better_end_allows_for_averaging_the_folds_if_there_are_several(cli, search, folds):
    search("--folds", folds, label="price", workers=Workers(skill=lambda job: 0.5))
    found = trials_of(cli)[0]["estimate"]
    below, above = found["value"] / found["low"], found["high"] / found["value"]
    assert below > 1.5 * above if folds > 1 else below == pytest.approx(above)


@pytest.mark.parametrize("is_ranked_so", [False, True])
def test_the_estimate_is_for_the_calibrated_model(search, is_ranked_so):
    class Overconfident(Workers):
        def logits(self, job, script):
            return 8 * super().logits(job, script)

    write_orchard("rows.csv", 400)
    search("--set", f"training.calibrated_loss: {is_ranked_so}", workers=Overconfident(), trials=1)
    best = (run := Run(Path("run"))).find("best")
    validation = run.validation()
    labelled = validation.labels, validation.weights, run.logits(best)
    calibrated = (pipeline := trial_pipeline(run, best)).score(*labelled)["log_loss"]
    assert ScoredRows(pipeline, "log_loss", *labelled).score() == pytest.approx(calibrated)
    assert calibrated <= best.estimate.value < 1.05 * calibrated
    assert best.objective == pytest.approx(calibrated) if is_ranked_so else best.objective > 2.1 * calibrated


@pytest.mark.parametrize(
    ("label", "flags"),
    [
        ("grade", ("--objective", "f1", "--folds", 1)),
        ("grade", ("--objective", "mcc", "--set", "data.balance_classes: true")),
        ("grade", ("--objective", "cost", "--false_negative_cost", 5)),
        ("grade", ("--objective", "pr_auc", "--validation_data", "other.csv")),
        ("grade", ("--objective", "price/mae", "--label", "price")),
        ("price", ("--objective", "r2", "--set", "weight_feature_name: 'size'")),
        ("soil", ("--task", "multi_label")),
    ],
)
def test_each_kind_of_objective_label_and_validation_has_an_interval(search, label, flags):
    for seed, name in enumerate(("rows.csv", "other.csv")):
        orchard(100, seed).to_csv(name, index=False)
    search(*flags, label=label, trials=2)
    found, run = phoenix.load("run").estimate, Run(Path("run"))
    assert (found["metric"], found["note"]) == (run.objective.name, "")
    assert has_an_interval(found)
    assert run.objective.as_loss(found["value"] - run.find("best").objective) > -0.01


@pytest.mark.parametrize("split", ["--split_by_group", "--split_by_time"])
def test_errors_that_a_group_or_a_period_shares_widen_the_intervals(cli, search, split):
    class Uneven(Workers):
        """It is far off on every third stretch of 30 rows."""

        def logits(self, job, script):
            rows = np.flatnonzero(self.setup.data.fold_of_row >= 0)
            return self.setup.data.targets[rows, None] + np.where(rows // 30 % 3, 0.3, 1)[:, None]

        def predict(self, request):
            return np.where(np.arange(240) // 30 % 3, 0, 5.0)[:, None]

    for seed, name in enumerate(("rows.csv", "test.csv")):
        frame = orchard(240, seed).drop(columns=["id", "grade"])
        frame.assign(batch=np.arange(240) // 30 + 8 * seed).to_csv(name, index=False)
    widths = []
    for column in ("batch", "none"):
        flags = "--split_by_time" if "group" in split else "--split_by_group", "none", split, column
        out = search(*flags, "--test_data", "test.csv", label="price", workers=Uneven(), out=column, trials=1)
        assert ("allows for drift" in out) == ((split, column) == ("--split_by_time", "batch"))
        trial = trials_of(cli, column)[1]
        widths.append([trial[key]["high"] - trial[key]["low"] for key in ("estimate", "test_objective")])
    assert (np.divide(*widths) > 3).all()


def test_a_run_that_was_cut_short_gets_one_on_demand_and_a_replay_warns_of_its_own(cli, search, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("phoenix.study.finishing.finish", lambda *_, **__: None)
        assert "Estimated log_loss on new data" in search()
    assert not any(trial["estimate"] for trial in trials_of(cli).values())
    assert has_an_interval(phoenix.load("run").estimate)
    assert "in an earlier search, the estimate is optimistic" in Workers().run(cli, "replay", "run").ok().out


def test_a_providers_metric_has_one_that_outlasts_its_module(cli, in_tmp, own_providers, monkeypatch):
    @providers.register_provider("medians")
    class Medians:
        def train(self):
            x = np.random.default_rng(0).normal(size=(60, 2))
            return x, x.sum(axis=1)

        def metrics(self, truth, predictions):
            return {"median_error": np.median(abs(truth - predictions))}

    flags = "--objective", "median_error", "--set", "maximize: false", "--max_trials", 2, *ALONE
    Workers().run(cli, "search", "--data", "provider:medians", "--out", "run", *flags).ok()
    monkeypatch.setattr(providers, "_PROVIDERS", {})
    best, other = (phoenix.load("run", trial["id"]).estimate for trial in phoenix.trials("run"))
    assert has_an_interval(best)
    assert "the provider's module is not loaded" in other["note"]


def test_a_trial_without_logits_shows_its_validation_score_and_says_so(cli, search):
    search("--set", "resources.keep_best: 1 closing_ensemble { max_members: 1 keep_suggestions: false }")
    pruned = next(trial for trial in trials_of(cli).values() if not trial["has_weights"])
    found = phoenix.load("run", pruned["id"]).estimate
    assert (found["value"], found["low"]) == (pruned["objective"], None)
    assert "validation score, which is optimistic" in found["note"]


@pytest.mark.parametrize("name", RUNS)
def test_a_released_run_gets_one(in_tmp, name):
    unpack(name)
    found = estimate(run := Run(Path("run")), best := run.find("best"))
    assert found.low < best.objective <= found.value + 1e-6 < found.high


def test_a_run_from_before_the_labels_were_kept_says_why_it_has_no_interval(in_tmp):
    shutil.copytree(FIXTURES / "format-2/run", "run")
    assert "did not keep the validation labels" in phoenix.show("run")["Estimate"]
