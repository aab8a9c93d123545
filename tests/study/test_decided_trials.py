"""A search stores each trial's temperature and threshold, and ranks the trials by them."""

from pathlib import Path

import numpy as np
import pytest
from helpers.scripted_training import Workers
from helpers.support import orchard
from sklearn import metrics

import phoenix
from phoenix.core.decision import Decision
from phoenix.providers import register_provider
from phoenix.runs.decisions import spreads_of, trial_pipeline
from phoenix.runs.folder import Run

pytestmark = pytest.mark.usefixtures("in_tmp")
FLAGS = "--data", "rows.csv", "--max_trials", 3, "--out", "run", "--train_steps", 100, "--folds", 2


@pytest.fixture
def search(cli):
    """Searches a table in which a tenth is "rare". Scripted logits are too sure, and ignore that share."""
    frame = orchard(600).drop(columns="id")
    frame.assign(grade=np.where(frame.index % 10, "common", "rare")).to_csv("rows.csv", index=False)

    def search(*flags, label="grade"):
        return Workers().run(cli, "search", *FLAGS, "--label", label, *flags)

    return search


def predicted_rare(run, trial):
    return trial_pipeline(run, trial).targets.predictions(run.logits(trial))["prediction"] == "rare"


@pytest.mark.parametrize("balanced", ["false", "true"])
@pytest.mark.parametrize(("name", "metric"), [("f1", metrics.f1_score), ("mcc", metrics.matthews_corrcoef)])
def test_trials_are_ranked_at_their_thresholds_and_the_real_frequencies(search, name, metric, balanced):
    done = search("--objective", name, "--set", f"data.balance_classes: {balanced}").ok()
    run = Run(Path("run"))
    labels, best = run.validation().labels, run.find("best")
    assert run.history.closing
    for trial in run.history.everything():
        assert trial.objective == pytest.approx(metric(labels, predicted_rare(run, trial)))
    assert best.objective > metric(labels, run.logits(best).argmax(axis=1))
    assert run.manifest.baseline[name] == pytest.approx(metric(labels, np.ones(600)))
    (line,) = (line for line in done.out.splitlines() if line.startswith("Predicts: "))
    assert (
        f'"rare" above the probability threshold {best.decisions[0].thresholds[0]}, for the best {name}'
        in line
    )
    assert phoenix.show("run")["Predicts"] in line


def test_a_cost_becomes_the_objective_and_is_replayed(search, cli):
    search("--false_negative_cost", 20).ok()
    run = Run(Path("run"))
    is_rare, said = run.validation().labels == 1, predicted_rare(run, best := run.find("best"))
    assert run.objective.name == "cost"
    assert best.objective == pytest.approx(np.mean(20 * (is_rare & ~said) + (said & ~is_rare)))
    assert "false_negative_cost: was 20" in search("--false_negative_cost", 5).mistake()
    Workers().run(cli, "replay", "run", "--trial", 1, "--out", "again").ok()
    assert Run(Path("again")).find("best").decisions == run.find("1").decisions


def test_the_loss_calibrates_and_keeps_the_argmax(search):
    assert "calibrated at temperature" in search("--set", "training.calibrated_loss: false").ok().out
    run = Run(Path("run"))
    labels, tower = run.validation().labels, run.find("best_tower")
    assert tower.decisions[0].temperature > 1.1
    assert not tower.decisions[0].has_rule
    calibrated = trial_pipeline(run, tower).score(labels, np.ones(600), run.logits(tower))
    assert calibrated["log_loss"] < tower.metrics["log_loss"]


def test_a_specs_temperature_takes_the_place_of_calibration(search):
    assert "Predicts" not in search("--set", "temperature: 1").ok().out
    run = Run(Path("run"))
    assert trial_pipeline(run, run.find("best")).targets[0].decision == Decision()


def test_a_refit_keeps_the_threshold_and_the_spread_of_its_original(search, cli):
    search("--label", "price", "--objective", "grade/f1").ok()
    assert "Predicts: grade: " in Workers().run(cli, "refit", "run").ok().out
    run = Run(Path("run"))
    original, (grade, price) = run.original_of(refit := run.find("refit")), refit.decisions
    assert (grade, grade.has_rule) == (original.decisions[0], True)
    assert price.spread == spreads_of(run, original)[1]
    assert price.spread.rows == 600


@pytest.mark.parametrize(
    ("flags", "label", "message"),
    [
        (["--objective", "cost"], "grade", "needs the costs of errors"),
        (["--false_positive_cost", 0], "grade", "above 0"),
        (["--false_positive_cost", 2], "soil", "for two classes"),
        (["--false_positive_cost", 2, "--objective", "loss"], "price", "only in a classification"),
        (["--set", 'error_costs { actual: "rare" cost: 2 }'], "grade", "a predicted class"),
        (["--set", 'error_costs { actual: "rar" predicted: "common" cost: 2 }'], "grade", 'no class "rar"'),
    ],
)
def test_wrong_costs_are_refused_before_any_training(search, flags, label, message):
    assert message in search(*flags, label=label).mistake()
    assert not Path("run").exists()


def test_a_providers_own_metric_may_still_be_called_cost(cli, own_providers):
    @register_provider("own")
    class Own:
        def train(self):
            return np.random.default_rng(0).normal(size=(20, 2)), np.arange(20) % 2

        def metrics(self, truth, predictions):
            return {"cost": 7}

    flags = "--data", "provider:own", "--objective", "cost", "--set", "maximize: true", "--max_trials", 1
    Workers().run(cli, "search", *flags, "--out", "run").ok()
    run = Run(Path("run"))
    assert (run.find("best").objective, run.objective.maximize) == (7, True)
