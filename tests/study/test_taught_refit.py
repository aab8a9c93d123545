"""A table's refit, and the student of `phoenix distill`, learn from rows that a teacher labels."""

import dataclasses
from pathlib import Path

import pytest
from helpers.made_up_data import walks
from helpers.planned_training import Planned, refits
from helpers.released_runs import unpack
from helpers.scripted_training import Script
from helpers.support import LARGE, SMALL, trials_of, write_orchard

import phoenix
from phoenix.runs.decisions import spreads_of
from phoenix.runs.folder import Run
from phoenix.runs.teachers import stand_in_for

pytestmark = pytest.mark.usefixtures("in_tmp")

TABLE = "--data", "rows.csv", "--label", "grade", "--out", "run"


@pytest.fixture(autouse=True)
def files(in_tmp):
    write_orchard("rows.csv", 60)


@dataclasses.dataclass
class Sized(Planned):
    """Gives trial n the nth of these numbers of parameters."""

    sizes: tuple = ()

    def _outcome(self, job, script, step, seconds):
        size = self.sizes[(job.candidate.config.repeats or job.trial_id) - 1]
        return dataclasses.replace(super()._outcome(job, script, step, seconds), parameters=size)


def search_with(cli, sizes, losses, folds=5):
    """Searches towers of these sizes and losses, without an ensemble."""
    workers = Sized(lambda job: Script(loss=losses[(job.trial_id - 1) % len(losses)]), sizes=sizes)
    flags = "--max_trials", len(sizes), "--folds", folds, "--set", "closing_ensemble.max_members: 1"
    workers.run(cli, "search", *TABLE, *flags).ok()
    return workers


def stand_in():
    run = Run(Path("run"))
    return stand_in_for(run, run.find("refit")).id


def test_it_learns_from_all_folds_of_the_ensemble_and_says_whose_scores_it_shows(cli):
    (workers := Planned()).run(cli, "search", *TABLE, "--max_trials", 3).ok()
    before, tower = trials_of(cli), int(phoenix.show("run", "best_tower")["Trial"])
    summary = workers.run(cli, "refit", "run").ok().out
    (refit,), teacher = refits(cli), workers.jobs[-1].teacher
    assert (teacher.folds, len(teacher.towers)) == (5, len(before[0]["towers"]))
    assert (refit["parents"], refit["distillation"]["teachers"]) == ([tower], [0])
    assert refit["synthetic_rows"] > 5 * 60
    assert all(refit[key] == before[tower][key] for key in ("graph", "objective", "metrics"))
    assert refit["hparams"] == before[tower]["hparams"] | {"dropout_rate": 0, "weight_decay": 0}
    assert f"(that of trial {tower})" in summary
    assert "Teacher: trial 0" in summary
    assert "No score above was measured on the refit" in summary
    assert "already" in workers.run(cli, "refit", "run").ok().err
    assert len(refits(cli)) == 1


@pytest.mark.parametrize(
    ("sizes", "losses", "flags", "tower"),
    [
        ((1000, 600, 400, 300), (0.3, 0.31, 0.32, 0.33), (), 3),
        ((1000, 400), (0.3, 0.4), (), 1),
        ((1000, 600), (0.3, 0.31), (), 1),
        ((1000, 400), (0.3, 0.31), ("--trial", "best_tower"), 1),
        ((1000, 400), (0.3, 0.31), ("--teacher", "none"), 1),
    ],
    ids=["within a tenth", "too weak", "none so small", "named", "untaught"],
)
def test_its_tower_is_the_best_within_a_tenth_of_the_teacher_unless_that_is_weak(
    cli, sizes, losses, flags, tower
):
    search_with(cli, sizes, losses).run(cli, "refit", "run", *flags).ok()
    assert refits(cli)[0]["parents"] == [tower]


@pytest.mark.parametrize(("trial", "standing"), [(2, 1), (3, 3)])
def test_the_teachers_logits_stand_for_it_only_if_its_tower_is_nearly_as_good(cli, trial, standing):
    search_with(cli, (1000, 900, 10), (0.3, 0.33, 0.5)).run(cli, "refit", "run", "--trial", trial).ok()
    assert stand_in() == standing
    run = Run(Path("run"))
    assert run.find("refit").decisions == run.history.get(standing).decisions


def test_its_intervals_are_those_of_its_teacher(cli):
    write_orchard("rows.csv", 200, label="price")
    workers, flags = Planned(skill=lambda job: 1), ("--data", "rows.csv", "--label", "price", "--out", "run")
    workers.run(cli, "search", *flags, "--max_trials", 2).ok()
    workers.run(cli, "refit", "run", "--trial", 2, "--teacher", 1).ok()
    run = Run(Path("run"))
    teachers, towers = (spreads_of(run, run.history.get(trial)) for trial in (1, 2))
    assert (run.find("refit").decisions[0].spread,) == teachers != towers


def test_a_single_network_does_not_teach_its_own_tower_but_teaches_another(cli):
    workers = search_with(cli, (1000, 900), (0.3, 0.33), folds=1)
    workers.run(cli, "refit", "run").ok(), workers.run(cli, "refit", "run", "--trial", 2).ok()
    assert [one["distillation"] and one["distillation"]["teachers"] for one in refits(cli)] == [None, [1]]


def test_an_untaught_refit_and_one_of_an_earlier_ensemble_are_trained_again(cli):
    workers = Planned(skill=lambda job: 1 - job.trial_id / 50)
    workers.run(cli, "search", *TABLE, "--max_trials", 3).ok()
    workers.run(cli, "refit", "run", "--trial", 1, "--teacher", "none").ok()
    workers.run(cli, "refit", "run", "--trial", 1).ok()
    workers.run(cli, "search", *TABLE, "--max_trials", 4).ok()
    assert stand_in() == 1
    workers.run(cli, "refit", "run", "--trial", 1).ok()
    assert [bool(one["synthetic_rows"]) for one in refits(cli)] == [False, True, True]


def test_a_time_limit_takes_rows_and_steps_away_and_at_last_the_teacher(cli):
    write_orchard("rows.csv", 1000)
    workers = Planned(seconds_per_step=lambda job: 0.004 if job.candidate.config.repeats else 0.005)
    workers.run(cli, "search", *TABLE, "--max_trials", 1, "--folds", 5).ok()
    for limit in (4, 12):
        began, done = workers.now, workers.run(cli, "refit", "run", "--time_limit", f"{limit}s").ok()
        assert workers.now - began < limit
        assert ("too short for the refit to learn from trial 1" in done.err) == (limit == 4)
    workers.run(cli, "refit", "run").ok()
    untaught, hurried, full = refits(cli)
    assert 0 == untaught["synthetic_rows"] < hurried["synthetic_rows"] < full["synthetic_rows"]
    assert hurried["steps"] < full["steps"]
    assert "already" in workers.run(cli, "refit", "run", "--time_limit", "4s").ok().err


def test_it_warns_if_a_slower_machine_leaves_it_few_of_its_steps(cli):
    workers = Planned(seconds_per_step=lambda job: 0.02 if job.candidate.config.repeats else 0.001)
    write_orchard("rows.csv", 2000)
    workers.run(cli, "search", *TABLE, "--max_trials", 1, "--train_steps", 100).ok()
    assert "may be worse than its score" in workers.run(cli, "refit", "run", "--time_limit", "20s").ok().err
    assert refits(cli)[0]["steps"] > 500


def test_the_closing_refit_of_a_table_is_taught_within_the_limit(cli):
    (workers := Planned()).run(cli, "search", *TABLE, "--max_size", "1MB", "--time_limit", "60s").ok()
    (refit,) = refits(cli)
    assert (refit["state"], refit["distillation"]["teachers"]) == ("completed", refit["parents"])
    assert refit["synthetic_rows"]
    assert workers.now < 60


def test_a_teacher_is_refused_with_the_reason(cli):
    workers = search_with(cli, (1000, 900), (0.3, 0.33))
    workers.run(cli, "refit", "run", "--teacher", 2).ok()
    assert refits(cli)[0]["distillation"]["teachers"] == [2]
    assert "best or none" in workers.run(cli, "refit", "run", "--teacher", 9).mistake()
    assert "is a refit itself" in workers.run(cli, "refit", "run", "--teacher", "refit").mistake()
    assert "room for only" in workers.run(cli, "distill", "run", "--synthetic_rows", 10**9).mistake()
    assert "whole number from 0" in workers.run(cli, "distill", "run", "--synthetic_rows", -1).mistake()


def test_series_get_no_synthetic_rows(cli):
    walks(40).drop(columns="rising").to_csv("walks.csv", index=False)
    flags = "--data", "walks.csv", "--label", "drift", "--out", "run", "--max_trials", 2, "--folds", 2
    (workers := Planned()).run(cli, "search", *flags).ok()
    assert "--teacher is for a table" in workers.run(cli, "refit", "run", "--teacher", 1).mistake()
    assert "is for a table" in workers.run(cli, "distill", "run", "--synthetic_rows", 99).mistake()
    workers.run(cli, "refit", "run").ok(), workers.run(cli, "distill", "run", "--out", "student").ok()
    assert not refits(cli)[0]["distillation"]
    assert not workers.jobs[-1].candidate.config.synthetic_rows


@pytest.mark.parametrize(
    ("flags", "has_rows"), [((), True), (("--strength", 0), False), (("--synthetic_rows", 0), False)]
)
def test_a_tables_student_has_synthetic_rows_unless_it_is_to_do_without(cli, flags, has_rows):
    (workers := Planned()).run(cli, "search", *TABLE, "--max_trials", 1).ok()
    workers.run(cli, "distill", "run", "--out", "student", *flags).ok()
    student = trials_of(cli, "student")[2]
    assert (student["synthetic_rows"] > 0, student["hparams"]["dropout_rate"] == 0) == (has_rows, has_rows)
    assert "Resuming" in workers.run(cli, "distill", "run", "--out", "student", *flags).ok().err


def test_a_students_run_is_refitted_with_its_own_tower_and_its_teacher(cli):
    (workers := Planned()).run(cli, "search", *TABLE, "--max_trials", 3).ok()
    summary = workers.run(
        cli, "distill", "run", "--architecture", f"{SMALL},{LARGE}", "--out", "student"
    ).ok()
    assert "phoenix refit student" in summary.out
    workers.run(cli, "refit", "student").ok()
    *_, teacher, student, refit = sorted(phoenix.trials("student"), key=lambda trial: trial["id"])
    assert (refit["architecture"], refit["parents"]) == ([SMALL, LARGE], [student["id"]])
    assert refit["distillation"]["teachers"] == [teacher["id"]]


@pytest.mark.deploy
def test_the_refit_of_a_released_ensemble_predicts_as_that_does(trained_here):
    unpack("ensemble")
    new = write_orchard("new.csv", 300, seed=3, label="price")
    teachers = phoenix.load("run").predict(new)
    untaught, taught = (
        abs(phoenix.refit("run", teacher=teacher, verbose=False).predict(new) - teachers).mean()
        for teacher in ("none", "best")
    )
    assert taught < untaught / 2
