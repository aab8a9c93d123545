"""Real ensembles, students and warm starts, through predict and replay."""

import json
import subprocess
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers.made_up_data import sentences, write_conll
from helpers.support import SMALL, command, phoenix, trials_of, write_orchard

from phoenix.models.bags import build_bag, predict_logits
from phoenix.runs.folder import Run
from phoenix.runs.model_references import ModelReference

# One architecture, so that few programs are compiled.
SPACE = f"""blocks_to_use: "{SMALL}" minimum_depth: 1 maximum_depth: 1 apply_dropouts_between_blocks: true
    training {{ train_steps: 60 folds: 2 weight_decays: 0.1 }}"""
ROWS = 'data { path: "rows.csv" label: "grade" }'
GROUPS = "ensemble_search_type: 4 intermixed_search { width: 2 try_ensembling_every: 3 }"
ADAPTIVE = "ensemble_search_type: 1 adaptive_search { increase_width_every: 1 }"
RESIDUAL = ADAPTIVE.replace("type: 1", "type: 3")
WEIGHTED, THAWED = "combining_type: WEIGHTED_ENSEMBLE", "freeze_previous: false"
STUDENTS = "distillation_spec { distillation_type: CROSS_ENTROPY minimal_pool_size: 2 }"
SNAPSHOTS = "transfer_learning_spec { transfer_learning_type: SNAPSHOT_TRANSFER_LEARNING }"


@pytest.fixture
def search(cli, in_tmp, trained_here):
    write_orchard("rows.csv", 120)

    def run(count, text, *flags, base=f"{ROWS} {SPACE}"):
        Path("spec.pbtxt").write_text(f"{base} {text}")
        cli("search", "--spec", "spec.pbtxt", "--max_trials", count, "--out", "run", *flags).ok()
        trials = trials_of(cli)
        assert [trial["reason"] for trial in trials.values()] == [None] * len(trials)
        return trials

    return run


def saved(number, folder="run"):
    run = Run(Path(folder))
    return ModelReference.of(run, run.find(str(number))).load(run)


def assert_saved_as_scored(number, host):
    """Fold by fold, the saved model gives the logits that the trial was scored on."""
    run = Run(Path("run"))
    stored, folds = run.logits(run.find(str(number))), host.fold_of_row[np.nonzero(host.weights)[0]]
    for fold in range(len(host.split)):
        bag = build_bag(saved(number).fold(fold), host.schema)
        logits = predict_logits(bag, host.schema, host.inputs_at(np.flatnonzero(host.fold_of_row == fold)))
        assert logits == pytest.approx(stored[folds[folds >= 0] == fold], abs=1e-4)


def assert_replays(cli, number, trials):
    cli("replay", "--spec", f"run/replays/{number}.pbtxt", "--out", f"again{number}").ok()
    again = Run(Path(f"again{number}")).find("best")
    assert (again.candidate.kind, len(again.towers)) == (
        trials[number]["kind"],
        len(trials[number]["towers"]),
    )
    assert again.metrics == pytest.approx(trials[number]["metrics"], abs=1e-6)


@pytest.mark.parametrize("freezing", ["", THAWED])
@pytest.mark.parametrize("combining", ["", WEIGHTED])
@pytest.mark.parametrize("schedule", [GROUPS, ADAPTIVE, RESIDUAL])
def test_an_ensemble_is_saved_as_scored_and_replays(search, cli, trained_here, schedule, combining, freezing):
    """Model Search never read freeze_previous, let decay shrink frozen towers, and replayed few of these."""
    number = 3 if schedule == GROUPS else 2
    trials = search(number, f"ensemble_spec {{ {schedule} {combining} {freezing} }}")
    assert (trials[number]["kind"], bool(saved(number).mixer)) == ("ensemble", bool(combining))
    assert trials[number]["objective"] < 0.6
    first, imported = saved(1).towers[0].weights, saved(number).towers[0].weights
    assert {first[name].tobytes() == imported[name].tobytes() for name in first} == {not freezing}
    assert np.corrcoef(*(w[f"0/{SMALL}/0_kernel"].ravel() for w in (first, imported)))[0, 1] > 0.8
    assert_saved_as_scored(number, trained_here.setup.data)
    assert_replays(cli, number, trials)


def test_students_warm_starts_and_the_closing_ensemble_of_them_all_replay(search, cli, trained_here):
    averages = "transfer_learning_spec { transfer_learning_type: 4 previous_trials_discount_factor: 0.7 }"
    trials = search(
        7,
        f"ensemble_spec {{ {GROUPS} {WEIGHTED} }} {STUDENTS} {averages} search_type: 1",
        "--seed",
        1,
        "--train_steps",
        400,
    )
    assert (trials[7]["kind"], len(trials[5]["donors"])) == ("distilled", 3)
    for number in (0, 5, 7):
        assert_saved_as_scored(number, trained_here.setup.data)
        assert_replays(cli, number, trials)
    cli("replay", "run").ok()
    predicted = [cli("predict", run, "--data", "rows.csv").ok().out for run in ("run", "run-replay-0")]
    assert (
        predicted[0]
        == predicted[1]
        != cli("predict", "run", "--data", "rows.csv", "--trial", "best_tower").ok().out
    )


def test_a_replay_with_too_many_donors_says_that_it_starts_cold(search, cli, monkeypatch):
    monkeypatch.setattr("phoenix.runs.replay._MOST_ENTRIES_WITH_DONORS", 2)
    search(3, "transfer_learning_spec { transfer_learning_type: 2 }")
    assert "leaves out warm starts" in cli("replay", "run", "--trial", 3).ok().err
    assert [trial["donors"] for trial in trials_of(cli, "run-replay-3").values()] == [[]]


@pytest.mark.parametrize(
    ("settings", "ending", "kinds"),
    [
        ("", "", "tte"),
        (f"ensemble_spec {{ {GROUPS} }}", 'towers { architecture: "no_search" }', "tte"),
        (f"ensemble_spec {{ {RESIDUAL} }}", "", "te"),
        (f"ensemble_spec {{ {ADAPTIVE} }}", 'towers { architecture: "no_search" }', "te"),
        (f"ensemble_spec {{ {GROUPS} }} {STUDENTS}", f'towers {{ architecture: "{SMALL}" }}', "tted"),
    ],
)
def test_a_replay_in_the_published_form_is_rebuilt_whole_in_one_command(search, cli, settings, ending, kinds):
    """Model Search ran one entry a command, drew other towers under a descent, and lost the student."""
    dropout = 'hparams { hparam { key: "dropout_rate" value { float_value: 0.1 } } }'
    towers = f'towers {{ architecture: "{SMALL}" {dropout} }}' * 2
    trials = search(1, f"search_type: 1 {settings} replay {{ {towers} {ending} }}")
    assert "".join(trial["kind"][0] for trial in trials.values()) == kinds
    assert all(trial["architecture"] in ([SMALL], []) for trial in trials.values())
    assert Run(Path("run")).find("best").id == len(kinds)


def test_a_replay_whose_member_fails_says_so(cli, in_tmp, trained_here):
    write_orchard("rows.csv", 120)
    wild = 'hparams { hparam { key: "learning_rate" value { float_value: 1e30 } } }'
    towers = f'towers {{ architecture: "{SMALL}" }} towers {{ architecture: "{SMALL}" {wild} }}'
    Path("spec.pbtxt").write_text(f"{ROWS} {SPACE} replay {{ {towers} }}")
    result = cli("replay", "--spec", "spec.pbtxt")
    assert result.code == 1
    assert "has no score yet" in cli("show", "phoenix-runs/spec").mistake()  # and no member stands in
    assert (
        "trial 3, has no score: it needs an earlier trial. Trial 2 has no weights: it is failed" in result.out
    )


def test_a_finished_runs_winner_is_distilled_without_being_trained_again(search, cli, trained_here):
    trials, before = search(8, "", "--strategy", "random"), Path("run/journal.jsonl").read_bytes()
    trained_here.jobs.clear()
    distil = (
        "distill",
        "run",
        "--architecture",
        "FULLY_CONNECTED",
        "--student_steps",
        300,
        "--loss",
        "mse_logits",
    )
    out, taught = cli(*distil).ok().out, trials_of(cli, "run-student-0")
    student = taught[len(taught)]
    assert [job.candidate.kind for job in trained_here.jobs] == ["distilled"]
    assert student["steps"] > trials[1]["steps"]
    assert student["parameters"] < trials[0]["parameters"] / 10
    assert [line.split()[0] for line in out.splitlines()[-4:-2]] == ["Student", "Teacher"]
    assert "both scores are optimistic" in out
    assert Path("run/journal.jsonl").read_bytes() == before
    cli(*distil).ok()
    assert len(trained_here.jobs) == 1

    def chances(*model):
        rows = cli("predict", *model, "--data", "rows.csv").rows()
        return np.array([float(row["probability_table"]) for row in rows])

    teacher = chances("run")
    Path("run").rename("moved")
    assert chances("run-student-0", "--trial", len(taught) - 1) == pytest.approx(teacher)
    assert np.abs(chances("run-student-0") - teacher).mean() < 0.08
    cli("replay", "run-student-0", "--out", "again").ok()
    assert Run(Path("again")).find("best").objective == pytest.approx(student["objective"], abs=1e-6)
    write_orchard("rows.csv", 121)
    assert "are not those of moved" in cli("distill", "moved").mistake()


@pytest.mark.parametrize(
    ("settings", "folds"),
    [
        (f"ensemble_spec {{ {GROUPS} {WEIGHTED} }} {STUDENTS} {SNAPSHOTS}", 2),
        (f"ensemble_spec {{ {GROUPS} {WEIGHTED} }} {STUDENTS} {SNAPSHOTS}", 1),
        (
            f"ensemble_spec {{ {RESIDUAL} {WEIGHTED} }} {SNAPSHOTS.replace('SNAPSHOT', 'UNIFORM_AVERAGE')}",
            2,
        ),
        (f"ensemble_spec {{ {GROUPS} {THAWED} }} transfer_learning_spec {{ transfer_learning_type: 4 }}", 2),
    ],
)
def test_on_random_labels_nothing_beats_chance(search, trained_here, settings, folds):
    """Towers learn these rows by heart, so any that saw a validation row would show it."""
    rng = np.random.default_rng(0)
    pd.DataFrame(rng.normal(size=(400, 100))).add_prefix("x").assign(y=np.arange(400) % 2).to_csv(
        "noise.csv", index=False
    )
    training = """training { validate_every: 60 holdout_fraction: 0.5
        min_learning_rate: 0.01 max_learning_rate: 0.02 }"""
    base = f'data {{ path: "noise.csv" label: "y" }} {SPACE}'
    trials = search(4, settings, "--folds", folds, "--set", training, base=base)
    host = trained_here.setup.data
    seen = predict_logits(
        build_bag(saved(1).fold(0), host.schema), host.schema, host.inputs_at(host.fold_of_row != 0)
    )
    assert (seen.argmax(axis=1) == host.targets[host.fold_of_row != 0]).mean() > 0.98
    assert max(trial["metrics"]["accuracy"] for trial in trials.values()) < 0.58
    assert min(trial["objective"] for trial in trials.values()) > 0.68
    if folds == 1:  # its mixer was fitted to the holdout
        assert saved(3).mixer
        assert not trained_here.jobs[-1].teacher.mixer


@pytest.mark.parametrize("freezing", ["", THAWED])
def test_streamed_taggers_of_two_tasks_share_their_embeddings(
    search, cli, trained_here, monkeypatch, freezing
):
    monkeypatch.setattr("phoenix.system.memory._SHARE_FOR_DATA", 1 << 30)
    write_conll(Path("words.conll"), [[(w, f"{t} {len(w)}") for w, t in words] for words in sentences(40)])
    base = """data { path: "words.conll" } blocks_to_use: "RECURRENT_DENSE_64"
        minimum_depth: 1 maximum_depth: 1
        multi_task_spec [{ label_name: "1" architecture: "RECURRENT_DENSE_64" }, { label_name: "2" }]
        training { train_steps: 30 folds: 1 } resources { cache_dir: "cache" } is_input_shared: true"""
    trials = search(2, f"ensemble_spec {{ {RESIDUAL} {WEIGHTED} {freezing} }}", base=base)
    stems = [tower.weights["stem/0_embeddings"].tobytes() for tower in (*saved(1).towers, *saved(2).towers)]
    assert (stems[0] == stems[1], stems[1] == stems[2]) == (not freezing, True)
    host = trained_here.setup.data
    assert (
        build_bag(saved(2), host.schema).count_params()
        == trials[2]["parameters"]
        < 2 * trials[1]["parameters"]
    )
    assert_saved_as_scored(2, host)
    cli("distill", "run", "--trial", 2, "--student_steps", 100, "--out", "student").ok()
    scores = cli("evaluate", "student", "--data", "words.conll", "--format", "json").json()
    assert scores["2/accuracy"] == 1 > scores["1/accuracy"] > 0.7


@pytest.mark.exhaustive
def test_real_workers_finish_a_schedule_that_was_killed(in_tmp, cli):
    write_orchard("rows.csv", 120)
    Path("spec.pbtxt").write_text(f"{ROWS} {SPACE} ensemble_spec {{ {GROUPS} }} {STUDENTS} {SNAPSHOTS}")
    arguments = (
        "search",
        "--spec",
        "spec.pbtxt",
        "--out",
        "run",
        "--workers",
        2,
        "--set",
        "resources.keep_best: 1",
    )

    def listed():
        return json.loads(cli("trials", "run", "--format", "json").out or "[]")

    with subprocess.Popen(command(*arguments)) as process:
        while process.poll() is None and not any(trial["kind"] == "distilled" for trial in listed()):
            time.sleep(0.05)
        process.kill()
    finished = {trial["id"]: trial["objective"] for trial in listed() if trial["state"] == "completed"}
    phoenix(*arguments, "--max_trials", 12).ok()
    trials = trials_of(cli)
    assert "".join(trials[number]["kind"][0] for number in range(1, 13)) == "ttedtedtedte"
    assert all(trial["state"] == "completed" for trial in trials.values())
    assert {number: trials[number]["objective"] for number in finished} == finished != {}
