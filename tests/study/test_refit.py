"""A refit adds one network, trained on all rows, and leaves the search as it was."""

import os
from pathlib import Path

import pytest
from helpers.made_up_data import walks, write_stripes
from helpers.planned_training import Planned, refits
from helpers.scripted_training import Script
from helpers.support import LARGE, SMALL, orchard, trials_of, write_orchard

import phoenix
from phoenix.runs.folder import Run
from phoenix.runs.lock import RunLock

pytestmark = pytest.mark.usefixtures("in_tmp")

TABLE = "--data", "rows.csv", "--label", "grade", "--test_data", "test.csv", "--out", "run"
SERIES = "--data", "walks.csv", "--label", "drift", "--out", "run"
FOR_A_DEVICE = "--max_size", "1MB"
UNTAUGHT = "refit", "run", "--teacher", "none"


@pytest.fixture(autouse=True)
def files(in_tmp):
    write_orchard("rows.csv", 60), write_orchard("test.csv", 20, seed=1)


def test_it_repeats_the_best_tower_and_shows_its_score(cli):
    (workers := Planned()).run(cli, "search", *TABLE, "--max_trials", 3).ok()
    before, best = trials_of(cli), int(phoenix.show("run", "best_tower")["Trial"])
    winner, front = phoenix.show("run")["Trial"], phoenix.trials("run", pareto="parameters")
    assert "has no refit yet" in cli("show", "run", "--trial", "refit").mistake()
    assert "--trial refit" in workers.run(cli, *UNTAUGHT).ok().out
    (refit,) = refits(cli)
    assert (refit["id"], refit["state"], refit["parents"]) == (4, "completed", [best])
    assert all(refit[key] == before[best][key] for key in ("graph", "hparams", "objective", "metrics"))
    assert refit["test_metrics"]
    assert {number: trial for number, trial in trials_of(cli).items() if number != 4} == before
    assert (phoenix.show("run")["Trial"], phoenix.trials("run", pareto="parameters")) == (winner, front)
    assert f"trial {best}'s" in phoenix.show("run", "refit")["Refit"]
    assert "refit of trial" in phoenix.write_report("run").read_text()
    assert "already" in workers.run(cli, *UNTAUGHT).ok().err
    assert len(refits(cli)) == 1


@pytest.mark.parametrize(("best_share", "steps"), [(1, 1250), (0.1, 125)])
def test_its_steps_follow_from_when_the_folds_were_best(cli, best_share, steps):
    workers = Planned(best_share=best_share)
    workers.run(cli, "search", *TABLE, "--max_trials", 1, "--train_steps", 1000, "--folds", 5).ok()
    workers.run(cli, *UNTAUGHT).ok()
    assert refits(cli)[0]["steps"] == steps


def test_one_network_trains_on_every_row_of_both_files_and_keeps_its_last_weights(cli, monkeypatch):
    from helpers.real_training import InProcess

    from phoenix.training.fold_model import FoldModel

    # With the labels swapped, the loss on these rows rises, which would stop any other trial early.
    contrary = orchard(10, seed=2).drop(columns="price")
    contrary.replace({"cider": "table", "table": "cider"}).to_csv("contrary.csv", index=False)
    tower = f'user_suggestions {{ architecture: "{SMALL}" }} training {{ patience: 1 validate_every: 10 }}'
    flags = "--validation_data", "contrary.csv", "--max_trials", 1, "--train_steps", 240, "--set", tower
    Planned().run(cli, "search", *TABLE[:4], "--out", "run", *flags).ok()
    seen, sample = set(), FoldModel.sample
    monkeypatch.setattr(FoldModel, "sample", lambda *given: seen.update((rows := sample(*given))[0]) or rows)
    kept_at, validate = [], FoldModel.validate
    monkeypatch.setattr(
        FoldModel, "validate", lambda own, *given: validate(own, *given) and not kept_at.append(own.step)
    )
    InProcess().run(cli, "refit", "run").ok()
    assert (seen, kept_at) == (set(range(70)), [70, 140, 210, 280])
    assert phoenix.evaluate("run", "test.csv", trial="refit")["accuracy"] > 0.7


def test_a_search_goes_on_as_if_there_had_been_no_refit(cli):
    towers = "".join(
        f'user_suggestions {{ architecture: "{block}" }} ' for block in (SMALL, LARGE, "SILU_128")
    )

    def search(out, trials):
        flags = "--set", f"{towers} resources.keep_best: 1", "--max_trials", trials, "--out", out
        Planned().run(cli, "search", *TABLE, *flags).ok()
        searched = [one for one in trials_of(cli, out).values() if one["kind"] == "tower"]
        return [
            (one["architecture"], one["hparams"], one["objective"], one["has_weights"]) for one in searched
        ]

    search("run", 2), search("plain", 2)
    elapsed = Run(Path("run")).history.elapsed
    Planned().run(cli, "refit", "run", "--trial", 1).ok()
    assert Run(Path("run")).history.elapsed == elapsed
    assert search("run", 6) == search("plain", 6)
    (refit,) = refits(cli)
    assert (refit["id"], refit["has_weights"]) == (3, True)
    assert all(3 not in one["parents"] for one in trials_of(cli).values())


def test_it_is_saved_when_told_to_stop_and_resumes(cli, monkeypatch):
    (workers := Planned()).run(cli, "search", *TABLE, "--max_trials", 1).ok()
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr("phoenix.api.watching.ScriptWatcher.stop_requests", lambda _: len(workers.jobs) > 1)
        workers.run(phoenix.refit, "run")
    assert refits(cli)[0]["state"] == "interrupted"
    assert "has no complete refit yet" in cli("show", "run", "--trial", "refit").mistake()
    assert workers.run(phoenix.refit, "run").path.name == "run"
    assert [(one["id"], one["state"]) for one in refits(cli)] == [(2, "completed")]
    assert workers.jobs[-1].checkpoint


def test_it_is_shortened_to_its_time_limit_and_trained_in_full_without_one(cli):
    Planned().run(cli, "search", *TABLE, "--max_trials", 1, "--train_steps", 1000, "--folds", 5).ok()
    slow = Planned(seconds_per_step=lambda job: 0.1)
    assert "may be worse than its score" in slow.run(cli, *UNTAUGHT, "--time_limit", "30s").ok().err
    assert slow.now < 30
    slow.run(cli, *UNTAUGHT).ok()
    short, full = refits(cli)
    assert (short["state"], full["steps"]) == ("completed", 1250)
    assert 200 < short["steps"] < 300
    assert "for no fewer steps" in slow.run(cli, *UNTAUGHT, "--time_limit", "30s").ok().err
    assert len(refits(cli)) == 2


def test_a_refit_that_fails_says_why(cli):
    Planned().run(cli, "search", *TABLE, "--max_trials", 1).ok()
    done = Planned(lambda job: Script(lost=("it crashed", False, True))).run(cli, "refit", "run")
    assert (done.code, done.out) == (1, "The refit failed: it crashed\n")


def test_mistakes_are_refused(cli):
    (workers := Planned()).run(cli, "search", *TABLE, "--max_trials", 3).ok()

    def mistake(*arguments):
        return workers.run(cli, *arguments).mistake()

    assert "is an ensemble" in mistake("refit", "run", "--trial", 0)
    assert "must be a time" in mistake("refit", "run", "--time_limit", "soon")
    assert "other data" in mistake("refit", "run", "--data", write_orchard("other.csv", 61))
    with RunLock(Path("run")):
        assert "Another search is running" in mistake("refit", "run")
    assert not refits(cli)
    os.rename("rows.csv", "moved.csv")
    workers.run(cli, "refit", "run", "--trial", 2, "--data", "moved.csv").ok()
    for command in ("replay", "distill"):
        assert "--trial 2, which it repeats" in mistake(command, "run", "--trial", "refit")


def test_a_search_of_a_table_for_a_device_ends_in_a_refit_within_its_limit(cli):
    flags = *TABLE, *FOR_A_DEVICE, "--time_limit", "60s"
    (workers := Planned(seconds_per_step=lambda job: 0.004)).run(cli, "search", *flags).ok()
    best, *others = phoenix.trials("run")
    assert (best["kind"], best["state"], str(best["id"])) == (
        "refit",
        "completed",
        phoenix.show("run")["Trial"],
    )
    assert best["test_metrics"]
    assert all(one["kind"] == "tower" and not one["test_metrics"] for one in others)
    assert 48 < workers.now < 60
    Planned().run(cli, "search", *flags).ok()
    assert len(refits(cli)) == 1


@pytest.mark.parametrize(("best_share", "is_long"), [(1, True), (0.3, False)])
def test_series_get_a_long_closing_refit_with_all_cores_unless_they_overfit(cli, best_share, is_long):
    walks(100).drop(columns="rising").to_csv("walks.csv", index=False)
    few = "--folds", 1, "--max_trials", 2
    workers = Planned(seconds_per_step=lambda job: 1, best_share=best_share, count=2)
    workers.run(cli, "search", *SERIES, *FOR_A_DEVICE, "--time_limit", "4m", *few).ok()
    (refit,) = refits(cli)
    assert refit["state"] == "completed"
    assert workers.now < 240
    assert (workers.resources[-1].threads == 2) == is_long
    assert not is_long or refit["seconds"]["train"] > 0.25 * 240


def test_trials_before_a_long_refit_are_brief_and_whole_and_a_replay_has_their_holdout(cli):
    walks(400).drop(columns="rising").to_csv("walks.csv", index=False)
    flags = *SERIES, *FOR_A_DEVICE, "--time_limit", "10m", "--folds", 1
    (workers := Planned(seconds_per_step=lambda job: 0.05)).run(cli, "search", *flags).ok()
    searched = [one for one in trials_of(cli).values() if one["kind"] == "tower"]
    assert 14 <= len(searched) <= 20
    assert not workers.setup.plan.rungs
    assert refits(cli)[0]["steps"] > 4 * searched[0]["steps"]
    Planned().run(cli, "refit", "run", "--trial", searched[1]["id"]).ok()
    assert len({one["steps"] for one in refits(cli)}) == 1 < len(refits(cli))
    Planned().run(cli, "replay", "run", "--trial", 1, "--out", "again").ok()
    split = Run(Path("run")).fold_of_row()
    assert (split == 0).mean() == pytest.approx(1 / 3, abs=0.01)
    assert list(Run(Path("again")).fold_of_row()) == list(split)


@pytest.mark.parametrize(
    ("losses", "winner", "flip"),
    [((0.42, 0.4, 0.5), 2, 0.5), ((0.5, 0.4, 0.3), 3, 0), ((0.69, 0.68, 0.69), 2, 0)],
    ids=["harmless", "harmful", "nothing learned"],
)
def test_a_long_refit_mirrors_images_unless_that_clearly_harmed_a_trial(cli, losses, winner, flip):
    write_stripes(Path("pictures"), 500)
    flags = "--data", "pictures", "--out", "run", *FOR_A_DEVICE, "--time_limit", "10m", "--max_trials", 3
    workers = Planned(lambda job: Script(loss=losses[(job.trial_id - 1) % 3]), seconds_per_step=lambda _: 0.1)
    workers.run(cli, "search", *flags, "--folds", 1).ok()
    assert [trials_of(cli)[number]["hparams"]["flip"] for number in (1, 2, 3)] == [0.5, 0, 0.5]
    (refit,) = refits(cli)
    assert (refit["parents"], refit["hparams"]["flip"]) == ([winner], flip)
