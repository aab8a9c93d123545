"""Real models of a table, a text and photos, from scratch and on tiny pretrained encoders."""

import dataclasses
import os
import pickle
import shutil
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pandas as pd
import pytest
from helpers.made_up_data import write_stripes, write_tones
from helpers.mixed_data import LISTINGS, encoder, inputs_of, node, suggestion, write_listings
from helpers.real_training import InProcess
from helpers.support import phoenix as in_a_process
from helpers.support import trials_of
from helpers.tiny_encoders import INNER, VOCABULARY, WIDTH, write_bert, write_dinov2, write_whisper

import phoenix
from phoenix.data.storage import StoredRows
from phoenix.models.bags import build_bag, build_stacked_bag, predict_logits
from phoenix.models.saved import TUNED
from phoenix.runs.folder import Run
from phoenix.runs.model_references import ModelReference
from phoenix.serving.predictor import Predictor
from phoenix.training import backend
from phoenix.training.extraction import StagedModel
from phoenix.training.jobs import Outcome

ROWS = 300
TRAINING = "training { folds: 2 train_steps: 120 validate_every: 120 } closing_ensemble { max_members: 1 }"
QUICK = {"learning_rate": 0.15}
ENCODERS = 'pretrained { encoders: ["bert", "dinov2"] tuned_blocks: 1 }'
WHOLE = suggestion(encoder("review_bert"), encoder("photo_dinov2_32"), node("JOIN", "table", 0, 1), **QUICK)
WITHOUT_PHOTO = suggestion(
    encoder("review_bert", layer=1), node("JOIN", "table", 0), feature_scale=0.5, **QUICK
)
ENSEMBLES = "ensemble_spec { ensemble_search_type: 2 nonadaptive_search { width: 2 minimal_pool_size: 3 } }"
SPACE = 'blocks_to_use: ["SILU_64", "CONV_BN_16", "GRU_64"] minimum_depth: 1 maximum_depth: 1'
HEAD, PARTIAL_HEAD, ENSEMBLE, FINE_TUNED = 1, 2, 3, 4  # are the trials of the `pretrained` run
BAG = node("EMBEDDING_BAG", "review_ngrams", width=4)


def search(*lines, data=LISTINGS, training=TRAINING):
    """Trains for real in this process, into "run", and returns the workers."""
    Path("spec.pbtxt").write_text("\n".join([data, training, *lines]))
    (workers := InProcess()).run(lambda: phoenix.search(spec="spec.pbtxt", out="run", verbose=False))
    return workers


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """Returns the folder of a run on two encoders, which have since been deleted, and its workers."""
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder := tmp_path_factory.mktemp("pretrained"))
        write_listings("listings.csv", ROWS), write_listings("new.csv", 60, seed=1)
        write_bert("bert"), write_dinov2("dinov2")
        workers = search(ENCODERS, WHOLE, WITHOUT_PHOTO, ENSEMBLES, SPACE, "budget { max_trials: 4 }")
        shutil.rmtree("bert"), shutil.rmtree("dinov2")
    return folder, workers


@pytest.fixture
def pretrained(trained, in_tmp):
    """Moves a copy of that run, with its data, into the working directory."""
    shutil.copytree(trained[0], in_tmp, dirs_exist_ok=True)
    return Run(Path("run"))


def model_of(run, trial):
    """Returns a trial's weights, its schema, and the encoded rows that it was trained on."""
    predictor = Predictor(run.path, str(trial))
    inputs = predictor.pipeline.load("listings.csv", "training").inputs
    return ModelReference.of(run, predictor.trial).load(run), predictor.schema, inputs


def test_a_head_on_frozen_encoders_learns_from_the_table_the_text_and_the_photo(pretrained):
    trials = pretrained.history.trials
    assert [trial.state for trial in trials.values()] == ["completed"] * 4
    assert trials[PARTIAL_HEAD].metrics["accuracy"] < 0.87
    assert phoenix.load("run", HEAD).evaluate("new.csv")["accuracy"] > 0.93


def test_a_head_standardises_its_features_to_the_deviation_of_its_feature_scale(trained, pretrained):
    weights = model_of(pretrained, PARTIAL_HEAD)[0].towers[0].weights
    factors, shifts = (weights[f"0/PRETRAINED_ENCODER/{name}"][0] for name in ("0_kernel", "1_bias"))
    scaled = trained[1].setup.data.inputs["review_bert.1.mean"] * factors + shifts
    np.testing.assert_allclose(scaled.mean(axis=0), 0, atol=1e-3)
    np.testing.assert_allclose(np.median(scaled.std(axis=0)), 0.5, atol=1e-3)


def test_a_model_that_dropped_a_column_predicts_without_it(pretrained, cli):
    shutil.rmtree("photos")
    pd.read_csv("new.csv").drop(columns="photo").to_csv("fewer.csv", index=False)
    model = phoenix.load("run", PARTIAL_HEAD)
    np.testing.assert_array_equal(model.predict_proba("fewer.csv"), model.predict_proba("new.csv"))
    assert "photo" in cli("predict", "run", "--trial", HEAD, "--data", "fewer.csv").mistake()


@pytest.mark.parametrize("trial", [ENSEMBLE, FINE_TUNED])
def test_staged_predictions_are_the_whole_bags_and_each_folds_validation_logits(pretrained, trial):
    saved, schema, inputs = model_of(pretrained, trial)
    folds = [predict_logits(build_bag(saved.fold(fold), schema), schema, inputs) for fold in range(2)]
    stacked = predict_logits(build_stacked_bag(saved, schema), schema, inputs)
    np.testing.assert_allclose(stacked, np.mean(folds, axis=0), atol=1e-4)
    validated = np.where(pretrained.fold_of_row()[:, None] == 0, *folds)
    np.testing.assert_allclose(validated, pretrained.logits(pretrained.find(str(trial))), atol=2e-3)
    np.testing.assert_allclose(StagedModel(saved, schema).logits(inputs), np.mean(folds, axis=0), atol=2e-3)


@pytest.mark.exhaustive
def test_columns_that_are_prepared_alike_share_a_compiled_encoder(in_tmp, monkeypatch):
    write_listings("listings.csv", 40, photos=("front", "back")), write_dinov2("dinov2")
    nodes = encoder("front_dinov2_32"), encoder("back_dinov2_32", layer=1), node("JOIN", 0, 1)
    search('pretrained { encoders: "dinov2" } budget { max_trials: 1 }', suggestion(*nodes, **QUICK))
    saved, schema, inputs = model_of(Run(Path("run")), 1)
    monkeypatch.setattr(backend, "compile_inference", compiler := Mock(wraps=backend.compile_inference))
    whole = predict_logits(build_bag(saved, schema), schema, inputs)
    np.testing.assert_allclose(StagedModel(saved, schema).logits(inputs), whole, atol=2e-3)
    assert compiler.call_count == 1


def test_an_ensemble_of_bags_holds_each_encoder_once(pretrained):
    saved, schema, _ = model_of(pretrained, ENSEMBLE)
    shapes = [tuple(weight.shape) for weight in build_bag(saved, schema).weights]
    assert (len(saved.towers), saved.folds) == (2, 2)
    assert shapes.count((len(VOCABULARY), WIDTH)) == 1
    assert shapes.count((WIDTH, INNER)) == 2 * 2  # Each of two encoders has one in each of two blocks.
    assert len(list(Path("run/encoders").iterdir())) == 2


def test_fine_tuning_changes_the_top_block_of_each_encoder_and_stores_no_other(pretrained):
    from safetensors.numpy import load_file

    trial = pretrained.find(str(FINE_TUNED))
    assert (trial.candidate.parents, trial.candidate.hparams["tuned_blocks"]) == ((HEAD,), 1)
    weights = ModelReference.of(pretrained, trial).load(pretrained).towers[0].weights
    tuned = [
        values
        for name, values in sorted(weights.items())
        if TUNED in name and values.shape[1:] == (WIDTH, INNER)
    ]
    tensors = {
        k: v for file in Path("run/encoders").glob("*/*.safetensors") for k, v in load_file(file).items()
    }
    tops = [tensors[f"encoder.layer.1.{name}.weight"].T for name in ("intermediate.dense", "mlp.fc1")]
    for folds, top in zip(tuned, tops, strict=True):
        assert all(0 < np.abs(fold - top).max() < 0.05 for fold in folds)


def test_fine_tuning_starts_from_its_head_and_stays_within_its_fold(trained, pretrained):
    folder, workers = trained
    write_bert(folder / "bert"), write_dinov2(folder / "dinov2")  # The recorded setup names these folders.
    job, data = workers.jobs[-1], workers.setup.data

    def train(job, data):
        trainer, sent = workers.new_trainer(), []
        trainer.configure(dataclasses.replace(workers.setup, data=data), sent.append)
        trainer.train([job], lambda reports: (), sent.append)
        return next(message for message in sent if isinstance(message, Outcome))

    try:
        still = dataclasses.replace(job.candidate, hparams=job.candidate.hparams | {"learning_rate": 1e-12})
        untrained = train(dataclasses.replace(job, candidate=still), data)
        flipped = np.where(data.fold_of_row == 0, 1 - data.targets, data.targets)
        misled = train(job, dataclasses.replace(data, targets=flipped))
    finally:
        shutil.rmtree(folder / "bert"), shutil.rmtree(folder / "dinov2")
    np.testing.assert_allclose(untrained.logits, pretrained.logits(pretrained.find(str(HEAD))), atol=2e-3)
    is_same = np.isclose(misled.logits, pretrained.logits(pretrained.find(str(FINE_TUNED))), atol=1e-5)
    np.testing.assert_array_equal(is_same.all(axis=1), data.fold_of_row == 0)


def test_a_moved_run_replays_exactly_without_its_encoders_folders(pretrained, cli, trained_here):
    cli("replay", "run", "--trial", FINE_TUNED, "--out", "again").ok()
    then, now = trials_of(cli), trials_of(cli, "again")
    assert [one["objective"] for one in now.values()] == [then[n]["objective"] for n in (HEAD, FINE_TUNED)]
    assert len(list(Path("again/encoders").iterdir())) == 2


@pytest.mark.exhaustive
def test_a_moved_run_resumes_without_its_encoders_folders_or_a_cache(pretrained, cli, trained_here):
    before, flags = trials_of(cli), ("--max_trials", 5, "--set", 'resources.cache_dir: "empty"')
    cli("search", "--spec", "spec.pbtxt", "--out", "run", *flags).ok()
    after = trials_of(cli)
    assert all(after[number]["objective"] == trial["objective"] for number, trial in before.items())
    assert (after[5]["state"], bool(trained_here.encodings)) == ("completed", True)


def test_a_pickled_model_carries_its_encoders(pretrained):
    predictor = Predictor(Path("run"), str(PARTIAL_HEAD))
    stored, expected = pickle.dumps(predictor.to_stored()), predictor.evaluate("new.csv")
    shutil.rmtree("run")
    (restored := Predictor.__new__(Predictor)).restore(pickle.loads(stored))
    assert restored.evaluate("new.csv") == expected


def test_a_run_whose_encoder_is_damaged_says_so(pretrained, cli):
    for file in Path("run/encoders").glob("*/model.safetensors"):
        file.write_bytes(file.read_bytes()[:-4] + b"\0\0\0\0")
    assert "its files have changed" in cli("predict", "run", "--data", "new.csv").mistake()


@pytest.mark.exhaustive
def test_a_student_of_a_pretrained_teacher_has_no_encoder(pretrained, cli, trained_here):
    flags = "--trial", HEAD, "--architecture", "CONV_BN_16,SILU_64", "--student_steps", 80
    cli("distill", "run", *flags, "--out", "student").ok()
    *_, student = trials_of(cli, "student").values()
    assert (student["kind"], inputs_of(student)) == ("distilled", {"table", "review_ngrams", "photo_pixels"})
    shutil.rmtree("student/encoders")
    assert phoenix.load("student", student["id"]).evaluate("new.csv")["accuracy"] > 0.85


def test_towers_from_scratch_learn_share_their_weights_and_keep_rows_without_a_photo(in_tmp, cli):
    frame = write_listings("listings.csv", 2 * ROWS, photos=("front", "back"))
    new = write_listings("new.csv", 60, seed=1, photos=("front", "back"))
    Path(frame["front"][0]).write_text("torn"), Path(frame["back"][1]).unlink()
    front = node("CONV_BN_16", "front_pixels"), node("PLATE_REDUCTION_FLATTEN", 0)
    back = node("CONV_BN_16", "back_pixels", weights_of=0), node("PLATE_REDUCTION_FLATTEN", 2, weights_of=1)
    workers = search(
        suggestion(*front, *back, BAG, node("JOIN", "table", 1, 3, 4), dropout_rate=0.2, **QUICK)
    )
    data, run = workers.setup.data, Run(Path("run"))
    assert len(data) == len(frame)
    assert [
        data.inputs[name][:2].any(axis=(1, 2, 3)).tolist() for name in ("front_pixels", "back_pixels")
    ] == [
        [False, True],
        [True, False],
    ]

    saved = ModelReference.of(run, run.find("1")).load(run)
    assert {name.partition("/")[0] for name in saved.towers[0].weights if "CONV" in name} == {"0"}
    model = phoenix.load("run")
    assert sum(len(weight.shape) == 4 for weight in model._predictor.model.weights) == saved.folds
    assert model.evaluate("new.csv")["accuracy"] > 0.93

    Path("torn.png").write_text("torn")
    rows = new.iloc[[0] * 4].assign(front=["", "torn.png", "absent.png", new["front"][0]])
    rows.to_csv("some.csv", index=False)
    result = cli("predict", "run", "--data", "some.csv")
    empty, torn, absent, whole = result.rows()
    assert (empty == torn == absent != whole, empty["prediction"] in ("high", "low")) == (True, True)
    assert 'rows that lack their "front"' in result.err


@pytest.mark.exhaustive
def test_several_tasks_train_on_streamed_inputs_and_validate_on_a_file(in_tmp, cli):
    write_listings("listings.csv", 1500, label="grade price"), write_bert("bert")
    write_listings("held.csv", 50, seed=1, label="grade price")
    data = 'data { path: "listings.csv" validation_path: "held.csv" image_size: 16 }'
    tasks = 'multi_task_spec [{ label_name: "grade" }, { label_name: "price" task: REGRESSION }]'
    photo = node("CONV_BN_HALVING_16", "photo_pixels"), node("PLATE_REDUCTION_FLATTEN", 0)
    tower = suggestion(*photo, encoder("review_bert"), node("JOIN", "table", 1, 2), learning_rate=0.01)
    small = 'pretrained { encoders: "bert" } resources { memory_mb: 4 } budget { max_trials: 1 }'
    workers = search(tasks, tower, small, data=data, training="training { train_steps: 150 batch_size: 8 }")
    inputs = workers.setup.data.inputs
    assert [isinstance(inputs[name], StoredRows) for name in ("photo_pixels", "table")] == [True, False]
    metrics, scores = trials_of(cli)[1]["metrics"], phoenix.load("run").evaluate("held.csv")
    assert scores == pytest.approx({name: metrics[name] for name in scores}, abs=1e-3)
    assert scores["grade/accuracy"] > 0.85
    assert scores["price/rmse"] < 20


@pytest.mark.exhaustive
@pytest.mark.parametrize(
    ("lines", "kind"),
    [
        ("ensemble_spec { ensemble_search_type: 3 adaptive_search { increase_width_every: 2 } }", "ensemble"),
        (
            """ensemble_spec { ensemble_search_type: 2 freeze_previous: false combining_type: 1
                nonadaptive_search { width: 2 minimal_pool_size: 3 } }""",
            "ensemble",
        ),
        ("distillation_spec { distillation_type: MSE_LOGITS minimal_pool_size: 2 }", "distilled"),
    ],
    ids=["residual", "retrained", "distilled"],
)
def test_model_searchs_ensembles_and_students_join_towers_that_read_other_inputs(in_tmp, cli, lines, kind):
    write_listings("listings.csv", 60).drop(columns="photo").to_csv("listings.csv", index=False)
    write_bert("bert")
    towers = suggestion(encoder("review_bert"), **QUICK), suggestion(BAG, node("JOIN", "table", 0), **QUICK)
    search(*towers, SPACE, lines, 'pretrained { encoders: "bert" } budget { max_trials: 3 }')
    run, last = Run(Path("run")), trials_of(cli)[3]
    assert (last["kind"], last["state"]) == (kind, "completed"), last["reason"]
    saved, schema, inputs = model_of(run, 3)
    validated = np.where(
        run.fold_of_row()[:, None] == 0,
        *(StagedModel(saved.fold(n), schema).logits(inputs) for n in range(2)),
    )
    np.testing.assert_allclose(validated, run.logits(run.find("3")), atol=2e-3)


@pytest.mark.exhaustive
@pytest.mark.parametrize(
    ("write_data", "write_encoder", "name"),
    [(write_stripes, write_dinov2, "image_tiny_32"), (write_tones, write_whisper, "sound_tiny")],
)
def test_a_folder_of_files_is_learned_through_a_frozen_and_a_tuned_encoder(
    in_tmp, write_data, write_encoder, name
):
    write_data(in_tmp / "files", 40), write_encoder("tiny")
    head = suggestion(encoder(name), **QUICK)
    search(head, 'pretrained { encoders: "tiny" tuned_blocks: 2 }', data='data { path: "files" }')
    assert all(phoenix.load("run", trial).evaluate("files")["accuracy"] > 0.9 for trial in (1, 2))


@pytest.mark.exhaustive
def test_jax_trains_a_head_and_fine_tunes_it_and_both_run_on_tensorflow(in_tmp, cli):
    write_listings("listings.csv", 60), write_bert("bert")
    Path("spec.pbtxt").write_text(f"{LISTINGS} {TRAINING} {WITHOUT_PHOTO} pretrained {{ tuned_blocks: 1 }}")
    Path("tensorflow.py").write_text("raise SystemExit('TensorFlow was imported')")
    on_jax = {"KERAS_BACKEND": "jax", "JAX_PLATFORMS": "cpu", "XDG_CACHE_HOME": str(in_tmp)}
    on_jax["PYTHONPATH"] = os.pathsep.join([str(in_tmp), os.environ.get("PYTHONPATH", "")])
    flags = "--spec", "spec.pbtxt", "--pretrained", "bert", "--workers", 1, "--max_trials", 2, "--out", "run"
    in_a_process("search", *flags, env=os.environ | on_jax).ok()
    run = Run(Path("run"))
    assert [one.candidate.hparams.get("tuned_blocks") for one in run.history.trials.values()] == [None, 1]
    for trial in run.history.trials.values():
        saved, schema, inputs = model_of(run, trial.id)
        logits = predict_logits(build_bag(saved.fold(0), schema), schema, inputs)
        is_validated = run.fold_of_row() == 0
        np.testing.assert_allclose(logits[is_validated], run.logits(trial)[is_validated], atol=2e-3)
