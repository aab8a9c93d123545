"""The closing selection and learned mixers, on made-up logits."""

from pathlib import Path

import numpy as np
import pytest
from helpers.schemas import schema_of, target
from helpers.scripted_training import Script, Workers
from helpers.support import trials_of, write_orchard

from phoenix.ensembling.mixer import fit_mixer
from phoenix.ensembling.selection import select
from phoenix.ensembling.validation import ValidationSet
from phoenix.features.targets.loss import task_losses
from phoenix.runs.decisions import trial_pipeline
from phoenix.runs.folder import Run

SEARCH = "search", "--data", "rows.csv", "--label", "grade", "--out", "run"
RNG = np.random.default_rng(0)


@pytest.fixture(autouse=True)
def rows(in_tmp):
    write_orchard("rows.csv", 200)


def validation_of(schema, targets, folds):
    rows = np.arange(len(targets))
    return ValidationSet(None, schema, targets, np.ones(len(rows), "float32"), rows % folds, rows, rows)


def up_to(count):
    return lambda towers: len(towers) <= count


def test_selection_finds_shares_leaves_out_harm_and_keeps_to_the_cap():
    truth, errors = RNG.normal(size=5000), RNG.normal(size=(4, 5000))
    logits = [(truth + size * error)[:, None] for size, error in zip([1, 1, 2**0.5, 30], errors, strict=True)]
    loss, towers = task_losses(schema_of((), 1), truth, np.ones(5000))[0], [frozenset([n]) for n in range(4)]
    assert select(logits, towers, up_to(8), loss) == pytest.approx([0.4, 0.4, 0.2, 0], abs=0.05)
    assert select(logits, towers, up_to(2), loss) == pytest.approx([0.5, 0.5, 0, 0], abs=0.05)
    assert sorted(select(logits, towers, up_to(8), loss, has_time=lambda: False)) == [0, 0, 0, 1]


@pytest.mark.parametrize("folds", [1, 4])
def test_a_mixer_learns_which_tower_to_trust(folds):
    truth = RNG.normal(size=2000).astype("float32")
    logits = [(truth + size * RNG.normal(size=2000))[:, None] for size in (0.1, 1)]
    mixer, mixed = fit_mixer(logits, validation_of(schema_of((), 1), truth, folds), folds)
    assert mixer["mixer/0/kernel"] == pytest.approx(np.tile([[1], [0]], (folds, 1, 1)), abs=0.04)
    assert np.square(mixed[:, 0] - truth).mean() < 0.012


@pytest.mark.parametrize("folds", [1, 4])
def test_no_row_is_scored_by_a_mixer_that_saw_its_label(folds):
    classes, logits = RNG.integers(3, size=60).astype("int32"), list(RNG.normal(size=(5, 60, 3)))
    before = fit_mixer(logits, validation_of(schema_of((), 3), classes, folds), folds)[1]
    classes[7] = (classes[7] + 1) % 3
    moved = (fit_mixer(logits, validation_of(schema_of((), 3), classes, folds), folds)[1] != before).any(
        axis=1
    )
    assert not moved[7]
    assert moved.mean() > 0.7


def test_each_task_has_a_mixer_of_its_own_width_unlike_in_model_search():
    schema = schema_of((), 4, tasks=(target("a", "classes", 3), target("b", "regression", 1)))
    targets = np.column_stack([RNG.integers(3, size=50), np.ones(50), RNG.normal(size=50), np.arange(50) % 2])
    mixer, _ = fit_mixer(list(RNG.normal(size=(2, 50, 4))), validation_of(schema, targets, 2), 2)
    assert [values.shape for values in mixer.values()] == [(2, 6, 3), (2, 3), (2, 2, 1), (2, 1)]


def test_a_search_ends_with_an_ensemble_that_is_no_trial_and_stands_beside_the_best_tower(cli):
    write_orchard("test.csv", 50, seed=1)
    workers = Workers()
    flags = "--max_trials", 12, "--test_data", "test.csv", "--set", "closing_ensemble.max_members: 4"
    lines = workers.run(cli, *SEARCH, *flags).ok().out.splitlines()
    trials, run = trials_of(cli), Run(Path("run"))
    ensemble, tower = trials.pop(0), min(trials.values(), key=lambda trial: trial["objective"])
    assert "Trials: 12 completed" in lines[0]
    assert (list(trials), ensemble["kind"], len(ensemble["towers"])) == (list(range(1, 13)), "ensemble", 4)
    assert (run.find("best").id, run.find("0").id, run.find("best_tower").id) == (0, 0, tower["id"])
    assert ensemble["objective"] <= ensemble["held_out_objective"] < tower["objective"]
    rows = [line.split()[-4:] for line in lines if line.startswith(("Ensemble", "Best tower"))]
    assert [row[:3] for row in rows] == [
        ["0", f"{ensemble['objective']:#.4g}", "4"],
        ["best_tower", f"{tower['objective']:#.4g}", "1"],
    ]
    assert [len(request.model.towers) for request in workers.predictions] == [4]
    assert [number for number, trial in trials_of(cli).items() if trial["test_metrics"]] == [0]


def test_the_selection_can_be_turned_off_and_says_when_one_trial_is_best(cli):
    Workers().run(cli, *SEARCH, "--max_trials", 4, "--set", "closing_ensemble.max_members: 1").ok()
    assert 0 not in trials_of(cli)
    workers = Workers(skill=lambda job: 2 if job.trial_id == 1 else -50)
    assert "No ensemble of the trials" in workers.run(cli, *SEARCH[:-1], "alone", "--max_trials", 3).ok().out
    assert "an id from 1 to 3" in cli("show", "alone", "--trial", 0).mistake()


class Overconfident(Workers):
    """Makes the first trial the most skilful, with logits that are far too large."""

    def logits(self, job, script):
        truth = np.eye(2)[self.setup.data.targets] - 0.5
        spread, scale = (1, 8) if job.trial_id == 1 else (1.5, 1 / 1.5**2)
        return scale * (truth + spread * np.random.default_rng(job.seed).normal(size=truth.shape))


def test_with_a_calibrated_loss_trials_are_ranked_and_joined_as_they_would_predict(cli):
    write_orchard("rows.csv", 1000)
    for out, is_calibrated in (("plain", "false"), ("run", "true")):
        flags = "--max_trials", 3, "--set", f"training.calibrated_loss: {is_calibrated}"
        Overconfident().run(cli, *SEARCH[:-1], out, *flags).ok()
    plain, run = Run(Path("plain")), Run(Path("run"))
    assert (plain.find("best_tower").id != 1, run.find("best_tower").id, run.find("best").id) == (True, 1, 0)
    ensemble = run.find("best")
    assert ensemble.objective < plain.find("best").objective
    validation = run.validation()
    predicted = trial_pipeline(run, ensemble).score(
        validation.labels, validation.weights, run.logits(ensemble)
    )
    assert ensemble.objective == pytest.approx(predicted["log_loss"])
    assert ensemble.objective < ensemble.estimate.value < run.find("best_tower").objective


def test_a_specs_own_temperature_turns_the_calibrated_loss_off(cli):
    write_orchard("rows.csv", 1000)
    for out, is_calibrated in (("plain", "false"), ("run", "true")):
        flags = "--max_trials", 3, "--set", f"temperature: 2 training.calibrated_loss: {is_calibrated}"
        Overconfident().run(cli, *SEARCH[:-1], out, *flags).ok()
    plain, asked = (Run(Path(out)).find("0") for out in ("plain", "run"))
    assert (asked.objective, asked.held_out_objective) == (plain.objective, plain.held_out_objective)


def test_it_ends_inside_the_time_limit_and_an_extended_run_chooses_anew(cli):
    def workers():
        return Workers(count=2, script=lambda job: Script(seconds=22))

    (first := workers()).run(cli, *SEARCH, "--time_limit", "40s").ok()
    before = trials_of(cli)
    assert first.now <= 40
    assert "interrupted" in [before[member]["state"] for member in before[0]["parents"]]
    assert "stop_step" in Path("run/replays/0.pbtxt").read_text()
    workers().run(cli, *SEARCH, "--time_limit", "40s").ok()
    assert trials_of(cli) == before

    with pytest.MonkeyPatch.context() as patch:  # as if killed after the members' files were replaced
        patch.setattr("phoenix.ensembling.closing.close", lambda *_: None)
        workers().run(cli, *SEARCH, "--max_trials", 4).ok()
    run = Run(Path("run"))
    assert all((run.path / file).exists() for file in run.history.closing.files)
    workers().run(cli, *SEARCH, "--max_trials", 4).ok()
    assert len(list(Path("run/weights").iterdir())) == 5
    assert "stop_step" not in Path("run/replays/0.pbtxt").read_text()


@pytest.mark.parametrize("flags", [(), ("--test_data", "test.csv")])
def test_a_worker_that_is_still_compiling_at_the_limit_does_not_cost_the_ensemble(cli, flags):
    write_orchard("test.csv", 200, seed=1)
    workers = Workers(script=lambda job: Script(seconds=5, hangs=job.trial_id > 3))
    workers.run(cli, *SEARCH, "--time_limit", "20s", "--set", "training.calibrated_loss: false", *flags).ok()
    assert len(trials_of(cli)[0]["towers"]) == 3
    assert (workers.now <= 20) == (not flags)
