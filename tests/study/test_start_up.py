"""A search of a table starts without the libraries that are slow to import, and gets the same results."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from helpers.support import FIXTURES, write_orchard
from scipy.special import ndtri
from scipy.stats import rankdata
from sklearn.model_selection import KFold, StratifiedKFold

from phoenix.core.dataset import ALWAYS_TRAINED
from phoenix.data.splits import assign_folds
from phoenix.strategies.auto import normal_scores

SEARCH = """
import sys
sys.path.append(sys.argv[1])
from helpers.scripted_training import Workers
from pytest import MonkeyPatch
from phoenix.cli.main import run
(workers := Workers()).install(MonkeyPatch())
assert run("search --data rows.csv --label grade --max_trials 12".split(), workers.now) == 0
assert not (slow := {"sklearn", "scipy.stats", "matplotlib", "ml_dtypes"} & set(sys.modules)), slow
"""


def test_a_search_of_a_table_never_imports_the_slowest_libraries(in_tmp):
    write_orchard("rows.csv", 40)
    done = subprocess.run([sys.executable, "-c", SEARCH, FIXTURES.parent], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_dense_towers_are_searched_and_tested_where_keras_cannot_load(cli, in_tmp, monkeypatch):
    Path("keras.py").write_text("raise ImportError")
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join([os.getcwd(), *sys.path]))
    data = "--data", write_orchard("rows.csv", 60), "--test_data", write_orchard("test.csv", 30, seed=1)
    result = cli(
        "search", *data, "--label", "grade", "--max_trials", 2, "--train_steps", 20, "--workers", 1
    ).ok()
    assert "2 completed" in result.out + result.err and "Test: log_loss" in result.out


@pytest.mark.filterwarnings("ignore:The least populated class")
@pytest.mark.parametrize("splitter", [KFold, StratifiedKFold])
@pytest.mark.parametrize(("folds", "parts"), [(1, 5), (2, 2), (8, 8)])
def test_a_seed_gives_the_folds_of_scikit_learn(splitter, folds, parts):
    for seed in range(5):
        strata = np.random.default_rng(seed).choice([7, 0, 3, 4], 90 + seed, p=[0.5, 0.3, 0.17, 0.03])
        expected = np.full(len(strata), ALWAYS_TRAINED)
        pairs = splitter(parts, shuffle=True, random_state=seed).split(strata, strata)
        for fold, (_, validation) in zip(range(folds), pairs, strict=False):
            expected[validation] = fold
        found = assign_folds(strata, folds, seed, stratify=splitter is StratifiedKFold)
        assert (found.tolist(), found.dtype) == (expected.tolist(), np.int16)


def test_the_default_strategy_ranks_as_scipy_does():
    losses = [0.3, np.inf, -1.0, 0.3, np.inf, 0.3, 2.0]
    assert normal_scores(losses).tolist() == ndtri((rankdata(losses) - 0.5) / len(losses)).tolist()
