"""The trainer on images and sequences, in memory and streamed."""

import dataclasses

import numpy as np
import pytest
from helpers.made_up_data import stripes
from helpers.schemas import dataset_of, schema_of
from helpers.toy_training import STACKED, assert_alike, job

from phoenix.core.dataset import Dataset
from phoenix.data.storage import Cache, collect
from phoenix.models.bags import build_bag, predict_logits
from phoenix.models.saved import SavedModel
from phoenix.training import loop, streamed
from phoenix.training.augmentation import Augmentation
from phoenix.training.compilation import CompileOptions
from phoenix.training.evaluate import evaluate_batch
from phoenix.training.fold_model import FoldModel
from phoenix.training.jobs import Plan, Streaming
from phoenix.training.noise import salts
from phoenix.training.resident import ResidentData
from phoenix.training.streamed import StreamedData
from phoenix.training.workspace import WorkspaceCache

PLAN = Plan(steps=60, batch_size=8, validate_every=20)
CONVOLUTIONAL = ("CONV_BN_HALVING_16", "PLATE_REDUCTION_FLATTEN", "FULLY_CONNECTED")
CACHE = WorkspaceCache(max_bytes=1 << 40)


def images(**schema):
    x, y = stripes(60)
    described = schema_of(x.shape[1:], 2, "CNN", "uint8", **schema)
    return dataset_of(x, y.astype("int32"), np.ones(60, "float32"), described, np.arange(60) // 30)


def tagged(lengths):
    """Each step's label is the sign of the step before it."""
    real = np.arange(lengths.max()) < lengths[:, None]
    values = np.random.default_rng(0).choice([-1, 1], real.shape) * real
    x, y = (
        np.stack([real, values], axis=-1).astype("float32"),
        (np.roll(values, 1, axis=1) > 0).astype("int32"),
    )
    weights = (real & (np.arange(real.shape[1]) > 0)).astype("float32")
    return dataset_of(
        x, y, weights, schema_of((2,), 2, "RNN_ALL_ACTIVATIONS"), np.arange(len(x)) % 2, lengths
    )


def train(trial, data, **options):
    data = ResidentData(data) if isinstance(data, Dataset) else data
    (outcome,) = evaluate_batch([trial], data, PLAN, stack_bytes=STACKED, workspaces=CACHE, **options)
    assert outcome.state != "failed", outcome.reason
    return outcome, next(reversed(CACHE._workspaces))


def assert_scored_as_predicted(trial, data, outcome):
    """By a model that has neither augmentation nor an auxiliary head."""
    row_of_logits = np.nonzero(data.weights)[0]
    for fold in range(len(data.split)):
        bag = build_bag(SavedModel.of(trial.candidate, outcome.weights).fold(fold), data.schema)
        rows = data.fold_of_row == fold
        logits = predict_logits(bag, data.schema, data.inputs_at(rows))
        if data.schema.per_step:
            logits = logits[data.weights[rows][data.inputs["features"][rows][:, :, 0] > 0] > 0]
        np.testing.assert_allclose(logits, outcome.logits[rows[row_of_logits]], atol=1e-4)


def test_an_augmented_image_tower_with_an_auxiliary_head_learns_outside_xla():
    trial = job(architecture=CONVOLUTIONAL, shift=0.1, flip=0.5, cutout=0.3, label_smoothing=0.1)
    data = images(auxiliary_weight=0.4)
    outcome, layout = train(trial, data)
    assert (layout.options, layout.stack_size) == (CompileOptions(xla=False), 1)
    assert (outcome.logits.argmax(axis=1) == data.targets).mean() > 0.9
    assert_scored_as_predicted(trial, data, outcome)


def test_the_auxiliary_weight_takes_from_the_main_loss():
    outcome, layout = train(trial := job(architecture=CONVOLUTIONAL), data := images(auxiliary_weight=1.0))
    workspace = CACHE._workspaces[layout]
    first = workspace.initial_tensors(FoldModel(trial, 0, resident := ResidentData(data), 8), resident)
    start = workspace.named(first[: len(workspace.names)])
    unmoved = {name for name in start if (start[name] == outcome.weights[name][0]).all()}
    assert unmoved == {name for name in start if not name.startswith("0/")}


@pytest.mark.parametrize(
    ("block", "lengths", "mode", "members"),
    [
        ("BI_GRU_64", np.arange(60) % 12 + 2, CompileOptions(xla=False, trims=True), 1),
        ("CAUSAL_CONV_64_1", np.arange(60) % 12 + 2, CompileOptions(xla=False, trims=True), 1),
        ("RNN_CELL_64", np.arange(60) % 2 + 7, CompileOptions(xla=True), 1),
        ("SVDF_CELL_64_4_1", np.full(60, 8), CompileOptions(xla=False), 1),
    ],
)
def test_a_tagger_learns_in_the_mode_that_suits_it(block, lengths, mode, members):
    trial, data = job(architecture=(block,), dropout_rate=0.1, time_mask=0.05), tagged(lengths)
    outcome, layout = train(trial, data)
    assert (layout.options, layout.stack_size) == (mode, members)
    assert (outcome.logits.argmax(axis=1) == data.targets[data.weights > 0]).mean() > 0.95
    assert_scored_as_predicted(trial, data, outcome)


def test_batches_of_like_length_still_cover_each_row_once():
    data = ResidentData(tagged(np.random.default_rng(0).integers(2, 60, 640)))
    rows = FoldModel(job(), 0, data, 8).sample(0, 320)[0]
    assert sorted(rows) == list(data.training_rows[0])
    assert (
        data.host.lengths["features"][rows].reshape(-1, 8).max(axis=1).mean() < 42
    )  # at random it is about 53


def test_streamed_data_trains_and_resumes_as_resident_data_does(tmp_path, monkeypatch):
    monkeypatch.setattr(streamed, "_WINDOW_BYTES", 24 * 12 * 12 * 3)
    trial, host = job(architecture=CONVOLUTIONAL, shift=0.1), images()
    on_disk = dataclasses.replace(
        host, inputs={"features": collect(host.inputs["features"], Cache(tmp_path, 0), "key")[0]}
    )
    data = StreamedData(on_disk, PLAN.batch_size, Streaming(1, 1 << 22, "GRADIENT_DESCENT"))
    tuning = data.pipeline(FoldModel(trial, 0, data, 8), 8).options().autotune
    assert (tuning.cpu_budget, tuning.ram_budget, tuning.autotune_algorithm.name) == (
        1,
        1 << 22,
        "GRADIENT_DESCENT",
    )
    resident, _ = train(trial, host)
    assert_alike(train(trial, data)[0], resident, tolerance=1e-5)
    monkeypatch.setattr(loop, "_CHUNK_SECONDS", 0)
    cut, _ = train(trial, data, monitor=lambda reports: [1] * (reports[0].step == 25))
    assert_alike(
        train(dataclasses.replace(trial, checkpoint=cut.checkpoint), data)[0], resident, tolerance=1e-5
    )


def augmented(kind, x, strength, *mask, training=True):
    strengths = np.full(len(x), strength, "float32")
    return np.asarray(Augmentation(kind)(x, salts(5, (len(x),)), strengths, *mask, training=training))


GRID = np.tile(np.arange(1, 101, dtype="float32").reshape(1, 10, 10, 1), (400, 1, 1, 1))


@pytest.mark.parametrize("kind", ["shift", "flip", "cutout", "mixup"])
def test_an_augmentation_does_nothing_at_0_or_outside_training(kind):
    np.testing.assert_array_equal(augmented(kind, GRID, 0), GRID)
    np.testing.assert_array_equal(augmented(kind, GRID, 0.5, training=False), GRID)


def test_what_each_augmentation_does():
    moves = {10 * down + across for down in range(-2, 3) for across in range(-2, 3)}
    assert set((augmented("shift", GRID, 0.2) - GRID)[:, 5, 5, 0]) == moves
    mirrored = (augmented("flip", GRID, 0.3) == GRID[:, :, ::-1]).all(axis=(1, 2, 3))
    assert mirrored.mean() == pytest.approx(0.3, abs=0.07)
    blanked = (augmented("cutout", GRID, 0.4) == 0).sum(axis=(1, 2, 3))
    assert (blanked.max(), blanked.min() >= 4) == (16, True)
    shares = augmented("mixup", GRID * (np.arange(400) % 2)[:, None, None, None], 0.6)[::2] / GRID[::2]
    np.testing.assert_allclose(shares, np.broadcast_to(shares[:, :1, :1], shares.shape), rtol=1e-5)
    assert (shares.max(), shares.mean()) == pytest.approx((0.6, 0.2), abs=0.04)
    real = np.tile((np.arange(100) < 50).astype("float32")[:, None], (400, 1, 1))
    masked = 50 - augmented("time_mask", real, 0.2, real).sum(axis=(1, 2))
    assert masked.max() <= 20
    assert masked.mean() == pytest.approx(9, abs=1.5)
