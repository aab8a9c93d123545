"""Synthetic rows are rows that the table could have had, and each fold has its own."""

import dataclasses
import math

import numpy as np
import pandas as pd
import pytest
from helpers.real_training import CACHE
from helpers.schemas import dataset_of, schema_of
from helpers.scripted_training import Workers
from helpers.toy_training import assert_alike, job
from scipy.special import log_softmax, softmax

from phoenix.core.candidate import Distillation, TrialConfig
from phoenix.executors.keras_trainer import KerasTrainer
from phoenix.executors.messages import Setup
from phoenix.executors.trainer import Trainer
from phoenix.models.saved import SavedModel
from phoenix.training import synthetic
from phoenix.training.frozen_logits import FrozenLogitsCache, Stopped
from phoenix.training.jobs import Plan, Streaming
from phoenix.training.losses import TeacherOutput, training_loss
from phoenix.training.synthetic import synthesize, with_synthetic_rows

RNG = np.random.default_rng(0)


def three_folds(rows=30, width=2):
    """Returns a table whose every cell holds its row's fold. No number is ever blended."""
    folds = np.arange(rows) % 3
    features = np.tile(folds[:, None], width).astype("float32")
    schema = schema_of((width,), 3, numbers=())
    return dataset_of(features, folds.astype("int32"), np.arange(rows, dtype="float32"), schema, folds)


def test_every_kind_of_column_keeps_its_encoding(cli, in_tmp):
    count = 400
    frame = pd.DataFrame(
        {
            "size": np.where(RNG.random(count) < 0.3, np.nan, RNG.normal(size=count)),
            "soil": RNG.choice(["clay", "loam", "sand"], count),
            "farm": [f"farm {number % 100}" for number in range(count)],
            "picked": pd.Timestamp("2020-01-01") + pd.to_timedelta(RNG.integers(900, size=count), "D"),
            "grade": RNG.choice(["cider", "table"], count),
        }
    )
    frame.to_csv("rows.csv", index=False)
    (workers := Workers()).run(
        cli, "search", "--data", "rows.csv", "--label", "grade", "--max_trials", 1
    ).ok()
    field = workers.setup.data.schema.main_input
    table = workers.setup.data.inputs[field.name]
    size, *others = field.column_slices
    assert (field.widths, len(field.categories)) == ((2, 3, 1, 5), 1)

    made, _ = synthesize(table, field, 4000, RNG)
    for column in others:
        assert {*map(tuple, made[:, column])} <= {*map(tuple, table[:, column])}
    values, is_missing = made[:, size].T
    assert set(is_missing) == {0, 1}
    assert not values[is_missing == 1].any()
    assert table[:, 0].min() <= values.min() < values.max() <= table[:, 0].max()
    assert np.isin(values[is_missing == 0], table[:, 0]).mean() < 0.5
    assert len({*map(tuple, made)} - {*map(tuple, table)}) > 3500


def test_most_rows_stay_among_their_neighbours_also_in_a_table_that_is_searched_in_parts(monkeypatch):
    monkeypatch.setattr(synthetic, "_MOST_ROWS_COMPARED", 100)
    table = (RNG.normal(size=(450, 4)) + RNG.choice([-10, 10], (450, 1))).astype("float32")
    made, origins = synthesize(table, schema_of((4,), 2).main_input, 2000, RNG)
    assert 0.7 < (np.sign(made) == np.sign(table[origins])).all(axis=1).mean() < 0.9


@pytest.mark.parametrize("rows", [1, 2])
def test_a_tiny_table_has_synthetic_rows_too(rows):
    made, _ = synthesize(np.ones((rows, 2), "float32"), schema_of((2,), 2).main_input, 5, RNG)
    assert made.tolist() == [[1, 1]] * 5


def test_a_folds_rows_come_from_its_training_rows_alone_and_repeat_with_the_seed():
    real = three_folds()
    data = with_synthetic_rows(real, 200, seed=1)
    for fold, (training, validation) in enumerate(data.split.folds):
        assert len(training) == 20 + 200
        assert set(data.inputs["features"][training].ravel()) == {0, 1, 2} - {fold}
        assert set(data.weights[training]) == set(real.weights) - set(real.weights[validation])
        assert list(validation) == list(real.split.folds[fold][1])
    same, other = (with_synthetic_rows(real, 200, seed).inputs["features"] for seed in (1, 2))
    assert np.array_equal(same, data.inputs["features"])
    assert not np.array_equal(other, same)


def test_memory_bounds_them_and_a_table_that_fills_it_is_not_copied(monkeypatch):
    monkeypatch.setattr(synthetic, "_MOST_VALUES", 90 * (2 + 3 * 4))
    assert len(with_synthetic_rows(three_folds(), 10**9, 0)) == 90
    full = three_folds(100)
    assert with_synthetic_rows(full, 10**9, 0) is full


def taught(kind):
    """Returns a student's job. In fold i, its teacher's first logit is i times the first feature."""
    kernel = np.float32([[[fold, 0, 0], [0, 0, 0]] for fold in range(3)])
    plain, weights = job(architecture=()), {"logits/0_kernel": kernel, "logits/1_bias": np.zeros((3, 3))}
    config = TrialConfig(distillation=Distillation("CROSS_ENTROPY"), synthetic_rows=50)
    student = dataclasses.replace(plain.candidate, kind=kind, config=config)
    return dataclasses.replace(plain, candidate=student, teacher=SavedModel.of(plain.candidate, weights))


@pytest.mark.parametrize(("kind", "factors"), [("distilled", [0, 1, 2]), ("refit", [1])])
def test_a_fold_is_labelled_by_the_teachers_same_fold_and_a_refit_by_all(kind, factors):
    data = with_synthetic_rows(three_folds().for_a_refit() if kind == "refit" else three_folds(), 50, 0)
    logits = FrozenLogitsCache(data).lookup(taught(kind), lambda: False)
    for own, (rows, _), factor in zip(logits, data.split.folds, factors, strict=True):
        assert own[rows, 0] == pytest.approx(factor * data.inputs["features"][rows, 0])
        assert list(own[rows, -1]) == list(rows < 30)
    with pytest.raises(Stopped):
        FrozenLogitsCache(data).lookup(taught(kind), lambda: True)


def test_only_a_real_row_learns_from_its_label():
    own, teachers = RNG.normal(size=(2, 4, 3)).astype("float32")
    classes, is_real = np.int32([0, 2, 1, 1]), np.float32([1, 0, 1, 0])
    teacher = TeacherOutput("ADAPTIVELY_BALANCE_LOSSES", np.column_stack([teachers, is_real]), 1.0, 0.3)
    loss = training_loss(schema_of((), 3), own, classes, np.ones(4, "float32"), teacher=teacher)
    logs = log_softmax(own, axis=1)
    expected = -is_real * logs[range(4), classes] - 0.3 * (softmax(teachers, axis=1) * logs).sum(axis=1)
    assert float(loss) == pytest.approx(expected.mean(), rel=1e-5)


def test_a_refit_that_is_stopped_goes_on_in_another_worker_with_the_same_rows():
    def train(refit, stop_at=math.inf):
        trainer, sent = Trainer(lambda: KerasTrainer(CACHE)), []
        trainer.configure(Setup(three_folds(), Plan(40, 8, 10), Streaming(), 1 << 30, math.inf), sent.append)
        trainer.train([refit], lambda reports: [1] * (reports[0].step >= stop_at), sent.append)
        return sent[-1]

    stopped = train(taught("refit"), stop_at=20)
    assert (stopped.state, stopped.steps) == ("interrupted", 20)
    resumed = train(dataclasses.replace(taught("refit"), checkpoint=stopped.checkpoint))
    assert_alike(resumed, train(taught("refit")))
