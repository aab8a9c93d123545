"""The examples in docs/extending.md work when a reader does just what the page says."""

import json
import os
import re
import shlex
import shutil
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers.manual import ROOT, example, page_text
from helpers.scripted_training import Workers
from helpers.support import FIXTURES, phoenix, trials_of, write_orchard

from phoenix.strategies import registry

PAGE = "extending.md"
pytestmark = pytest.mark.usefixtures("in_tmp")


def commands_under(heading):
    """Returns the arguments of each `phoenix` command in the first shell block after the heading."""
    return [shlex.split(line)[1:] for line in example(PAGE, "sh", heading).splitlines()]


@pytest.fixture
def save_module(monkeypatch, own_registry):
    """Writes train.csv, and returns a function that saves the example under a heading as a user's module."""
    monkeypatch.setattr(registry, "_USERS", {})
    monkeypatch.setattr(sys, "path", [*sys.path])  # --module adds the module's folder
    write_orchard("train.csv", 200)
    pd.read_csv("train.csv").rename(columns={"grade": "y"}).to_csv("train.csv", index=False)
    return lambda file, heading: Path(file).write_text(example(PAGE, "python", heading))


def test_a_users_block_trains(cli, save_module, trained_here):
    save_module("my_blocks.py", "## Add a block")
    (search,) = commands_under("## Add a block")
    first = 'user_suggestions { architecture: "GATED_64" }'
    cli(*search, "--set", first, "--max_trials", 1, "--folds", 1, "--train_steps", 100).ok()
    trial = trials_of(cli, "phoenix-runs/train")[1]
    assert trial["architecture"] == ["GATED_64"]
    assert trial["metrics"]["accuracy"] > 0.75


def test_a_users_strategy_searches(cli, save_module):
    save_module("restless.py", "## Add a strategy")
    (search,) = commands_under("## Add a strategy")
    Workers().run(cli, *search, "--max_trials", 18).ok()
    trials = trials_of(cli, "phoenix-runs/train")
    children = [trial for trial in trials.values() if trial["kind"] == "tower" and trial["parents"]]
    assert len(children) > 3
    assert all(one["architecture"] == trials[one["parents"][0]]["architecture"] for one in children)


def test_the_example_of_an_input_is_the_one_whose_saved_model_is_tested():
    assert example(PAGE, "python", "### Add a kind of input") == (FIXTURES / "angle_column.py").read_text()


def extended_copy(folder):
    """Copies Phoenix into the folder, with the files and the registries' entries that the page adds."""
    for name in ("phoenix", "configs"):
        shutil.copytree(ROOT / name, folder / name)
    edits = re.findall(r"`(phoenix/\S+\.py)`:\n\n```(python|diff)\n(.*?)```", page_text(PAGE), re.DOTALL)
    assert [language for _, language, _ in edits] == ["python", "diff"] * 3
    for name, language, code in edits:
        file = folder / name
        assert file.exists() == (language == "diff"), name
        if language == "python":
            file.write_text(code)
            continue
        for before, added in re.findall(r"^ (.*\n)\+(.*\n)", code, re.MULTILINE):
            assert file.read_text().count(before) == 1, before
            file.write_text(file.read_text().replace(before, before + added))
    return folder


@pytest.mark.deploy
def test_a_built_in_block_strategy_and_kind_of_input_are_searched_and_exported(in_tmp):
    options = {"env": os.environ | {"PYTHONPATH": str(extended_copy(in_tmp / "clone"))}}
    degrees = np.random.default_rng(0).uniform(0, 360, 300).round(1)
    weather = np.where(np.cos(np.radians(degrees)) > 0.5, "cold", "mild")
    pd.DataFrame({"wind": [f"{one}°" for one in degrees], "weather": weather}).to_csv(
        "winds.csv", index=False
    )
    search, export = commands_under("### Add a kind of input")
    shorter = "--max_trials", 2, "--folds", 1, "--train_steps", 200, "--workers", 1

    assert "Angle columns (1): wind" in phoenix(*search, *shorter, **options).ok().err
    trials = phoenix("trials", "phoenix-runs/winds", "--format", "json", **options).json()
    first, second = (trial for trial in trials if trial["kind"] == "tower")
    assert set(first["architecture"] + second["architecture"]) == {"GEGLU_64"}
    assert first["metrics"]["accuracy"] > 0.9
    shared = first["hparams"].keys() & second["hparams"].keys()
    changes = [first["hparams"][name] != second["hparams"][name] for name in shared]
    assert sum(changes) + (first["architecture"] != second["architecture"]) == 1

    phoenix(*export, **options).ok()
    assert json.loads(Path("winds.keras.json").read_text())["columns"][0]["kind"] == "degrees"
