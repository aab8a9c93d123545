"""A table with few rows and many columns of noise is searched with column selection and linear models."""

import dataclasses
from unittest import mock

import numpy as np
import pandas as pd
from helpers.dense_towers import dense_table
from helpers.support import trials_of
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss

from phoenix.core.candidate import Candidate
from phoenix.data import cells
from phoenix.planning.bundled import bundled_file
from phoenix.training.host_data import HostData

SELECTING = Candidate(["SILU_64"], {"column_selection": 2.0, "number_embedding": "piecewise"})


def mostly_noise(rows, seed):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(rows, 400)).round(3)
    y = x[:, [7, 99, 250]] @ [2, -2, 1.5] + rng.logistic(size=rows) > 0
    return pd.DataFrame(x).add_prefix("x").assign(y=y.astype(int))


def test_a_wide_table_gets_its_own_spec_and_beats_a_dense_logistic_regression(cli, in_tmp, trained_here):
    train, test = mostly_noise(200, 0), mostly_noise(300, 1)
    train.to_csv("train.csv", index=False)
    test.to_csv("test.csv", index=False)
    flags = "--label", "y", "--max_trials", 4, "--train_steps", 150, "--folds", 3, "--out", "run"
    assert "wide_table.pbtxt" in cli("search", "--data", "train.csv", *flags).ok().err
    assert "bundled wide_table.pbtxt" in cli("search", "--data", "train.csv", *flags).ok().err  # It resumes.
    assert ["IDENTITY"] in [trial["architecture"] for trial in trials_of(cli).values()]
    own = cli("evaluate", "run", "--data", "test.csv", "--format", "json").json()["log_loss"]
    y, truth = train.pop("y"), test.pop("y")
    fits = (LogisticRegression(C=strength).fit(train, y) for strength in (0.001, 0.01, 0.1, 1))
    assert own < 0.8 * min(log_loss(truth, fit.predict_proba(test)) for fit in fits)


def test_init_prints_the_spec_that_a_search_of_the_table_would_use(cli, in_tmp):
    mostly_noise(40, 0).to_csv("wide.csv", index=False)
    mostly_noise(40, 0).iloc[:, -9:].to_csv("narrow.csv", index=False)
    for data, name in (("wide.csv", "wide_table.pbtxt"), ("narrow.csv", "table.pbtxt")):
        assert bundled_file(name).read_text() in cli("init", "--data", data, "--label", "y").ok().out


def test_a_few_columns_of_many_categories_do_not_make_a_table_wide(cli, in_tmp):
    table = pd.DataFrame(np.random.default_rng(0).choice(list("abcdefghijklmnop"), (500, 10)))
    table.add_prefix("x").assign(y=np.arange(500) % 2).to_csv("train.csv", index=False)
    said = cli("check", "--data", "train.csv", "--label", "y").ok().err
    assert "bundled table.pbtxt" in said
    assert "wide_table.pbtxt" not in said


def test_the_work_of_finding_columns_by_name_does_not_grow_with_their_square(cli, in_tmp):
    mostly_noise(40, 0).to_csv("train.csv", index=False)
    with mock.patch.object(cells, "name_key", wraps=cells.name_key) as compared:
        cli("check", "--data", "train.csv", "--label", "y").ok()
    assert 0 < compared.call_count < 20 * 400


def test_columns_are_selected_by_the_labels_of_the_training_rows_alone():
    table = dense_table("regression")
    (_, validated), _ = table.split.folds
    targets = table.targets.copy()
    targets[validated] = 10 * table.inputs["features"][validated, 3]

    def factors(data, fold):
        return HostData(data).weights_from_labels(SELECTING, fold)["scale/0_kernel"]

    changed = dataclasses.replace(table, targets=targets)
    np.testing.assert_array_equal(factors(table, 0), factors(changed, 0))
    assert not np.allclose(factors(table, 1), factors(changed, 1), atol=0.01)
