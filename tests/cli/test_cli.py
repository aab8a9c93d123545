"""The commands that train nothing, and mistakes that end a search before it starts."""

import io
import shutil
import subprocess
import sys
import time

import pytest
from helpers.scripted_training import Workers, conduct
from helpers.support import FIXTURES, SMALL, orchard, phoenix, write_orchard
from rich.console import Console

from phoenix.blocks.registry import all_blocks
from phoenix.cli.main import COMMANDS
from phoenix.cli.progress import LogWatcher, TerminalWatcher
from phoenix.planning import loading

DATA = "--data", "rows.csv", "--label", "grade"

WITHOUT_KERAS = """
import sys
from phoenix.cli.main import COMMANDS, run
lines = ["--help", "blocks", "init", "trials run", "show run", "report run --without_data"]
lines += ["compare run copy", "check --data rows.csv --label grade"]
lines += ["simulate --table rows.csv --parameters id --objective size --goal maximize --max_trials 9"]
for line in [*lines, *(f"{command} --help" for command in COMMANDS)]:
    assert run(line.split(), 0) == 0, line
    assert not {"keras", "tensorflow", "jax"} & set(sys.modules), line
"""


@pytest.fixture(autouse=True)
def rows(in_tmp):
    return write_orchard(in_tmp / "rows.csv", 40)


def test_quick_commands_never_load_keras(in_tmp, monkeypatch):
    conduct(in_tmp, monkeypatch, Workers(), "budget.max_trials: 1")
    shutil.copytree("run", "copy")
    done = subprocess.run([sys.executable, "-c", WITHOUT_KERAS], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_help_lists_the_commands_and_their_flags(cli):
    assert all(name in cli("--help").ok().out for name in COMMANDS)
    assert "--time_limit" in cli("search", "--help").ok().out


def test_blocks_lists_the_built_in_ones_and_the_users():
    lines = phoenix("blocks", "--module", FIXTURES / "users_blocks.py").ok().out.splitlines()
    assert [line.split()[0] for line in lines[: len(all_blocks())]] == list(all_blocks())
    assert lines[len(all_blocks())].split(maxsplit=2) == ["GELU_16", "user", "A narrow GELU layer."]


def test_check_prints_what_was_inferred(cli, in_tmp):
    result = cli("check", *DATA, "--max-trials=3").ok()
    assert 'Task: classification of column "grade", 2 classes: cider, table' in result.out
    assert "Numeric columns (2): size, sugar\nCategorical columns (1): soil" in result.out
    assert 'Column "id" is left out' in result.err
    assert "table.pbtxt" in result.err
    assert [file.name for file in in_tmp.iterdir()] == ["rows.csv"]


def test_every_fold_holds_the_rarer_of_two_classes(cli):
    orchard(100).assign(grade=["rare"] * 3 + ["usual"] * 97).to_csv("rows.csv", index=False)
    result = cli("check", *DATA).ok()
    assert "on 3 folds" in result.out
    assert 'Only 3 of the rows are of class "rare"' in result.err


def test_a_dozen_rows_get_a_note(cli):
    orchard(12).to_csv("rows.csv", index=False)
    assert "With only 12 rows" in cli("check", *DATA).ok().err


def test_the_time_limit_covers_reading_the_data(cli, monkeypatch):
    monkeypatch.setattr(loading, "load_data", lambda *_, **__: time.sleep(100))
    result = cli("search", *DATA, "--time_limit", "0.1s", "--workers", 1)
    assert (result.code, result.out) == (1, "")
    assert "The time limit passed while reading the data" in result.err


def test_replay_says_what_to_do_when_the_data_has_moved(cli, in_tmp, monkeypatch):
    conduct(in_tmp, monkeypatch, Workers(), "budget.max_trials: 1")
    (in_tmp / "rows.csv").unlink()
    assert "If it has moved, pass --data" in cli("replay", "run").mistake()


def test_init_writes_a_valid_spec_and_overwrites_nothing(cli):
    cli("init", *DATA, "--out", "specs/mine.pbtxt").ok()
    assert "The spec and the data are valid" in cli("check", "specs/mine.pbtxt").ok().out
    assert "File exists" in cli("init", "--out", "specs/mine.pbtxt").mistake()


@pytest.mark.parametrize("name", ["demo", "table", "image", "sequence", "tagging", "forecasting", "cells"])
def test_the_bundled_specs_are_valid_and_all_read(cli, name):
    assert "no effect" not in cli("check", FIXTURES.parent.parent / "configs" / f"{name}.pbtxt").ok().err


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (["serch"], 'Did you mean "search"?'),
        (["search"], "needs --spec FILE, or --data"),
        (["search", "--data", "rows.csv"], "Pass --label"),
        (["search", "--data", "row.csv", "--label", "grade"], 'Did you mean "rows.csv"?'),
        (["search", "--data", "rows.csv", "--label", "grad"], 'Did you mean "grade"?'),
        (["search", *DATA, "--max_trial", "3"], 'Did you mean "--max_trials"?'),
        (["search", *DATA, "--max_trials", "few"], "--max_trials"),
        (["search", *DATA, "--max_trials", "0"], "--max_trials: budget.max_trials must be above 0"),
        (["search", *DATA, "--seed", "9" * 30], "--seed: 999"),
        (["search", *DATA, "--strategy", "randon"], 'Did you mean "random"?'),
        (["search", *DATA, "--folds", "41"], "Lower --folds"),
        (["search", *DATA, "--task", "regression"], "is not a number"),
        (["search", *DATA, "--executor", "spark"], "Choose from: local, ray"),
        (["search", *DATA, "--executor", "local", "--ray_address", "auto"], "is for --executor ray"),
        (["search", *DATA, "--out", "."], "is not a run folder"),
        (["search", "--spec", "absent.pbtxt"], "Cannot read absent.pbtxt"),
        (["search", "--spec", "rows.csv"], "rows.csv:1: Expected"),
        (["predict", ".", "--data", "rows.csv"], "is not a run folder"),
        (["predict", ".", "--data", "rows.csv", "--out", "./rows.csv"], "is the data file itself"),
        (["trials"], "needs a run folder"),
        (["trials", ".", "--format", "xml"], "Choose from: table, csv, json"),
    ],
)
def test_a_mistake_exits_with_2_and_leaves_nothing_behind(cli, in_tmp, arguments, complaint):
    assert complaint in cli(*arguments).mistake()
    assert [file.name for file in in_tmp.iterdir()] == ["rows.csv"]


def test_replay_refuses_a_spec_without_a_replay(cli, in_tmp):
    (in_tmp / "a.pbtxt").write_text(f'blocks_to_use: "{SMALL}"')
    assert "There is no replay" in cli("replay", "--spec", "a.pbtxt", *DATA).mistake()


def test_a_terminal_gets_a_live_display_and_a_log_plain_lines(in_tmp, monkeypatch, capsys):
    screen = io.StringIO()
    console = Console(file=screen, force_terminal=True, force_interactive=True, _environ={"TERM": "xterm"})
    observer = TerminalWatcher(console)
    conduct(in_tmp, monkeypatch, Workers(), "budget.max_trials: 2", observer=observer)
    observer.close()
    assert "finished: 1 of 2" in screen.getvalue()
    assert screen.getvalue().rindex("\x1b[?25h") > screen.getvalue().rindex("\x1b[?25l")  # the cursor is back
    conduct(in_tmp, monkeypatch, Workers(), "budget.max_trials: 4", observer=LogWatcher())
    log = capsys.readouterr().err
    assert [line.split("] ")[1][:17] for line in log.splitlines() if line.startswith("[")] == [
        "trial 3 completed",
        "trial 4 completed",
    ]
    assert "\x1b" not in log


def test_day_first_says_which_values_it_takes(cli):
    result = cli("predict", "run", "--data", "rows.csv", "--day_first", "perhaps")
    assert (result.code, "true|false" in result.err) == (2, True)
