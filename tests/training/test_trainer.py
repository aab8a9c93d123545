"""Stacks, chunks, the cache, and what a trial's outcome holds."""

import dataclasses
import runpy

import keras
import numpy as np
import pytest
from helpers.support import FIXTURES
from helpers.toy_training import STACKED, assert_alike, job, toy_data

from phoenix.blocks import register_block
from phoenix.core.candidate import TrialConfig
from phoenix.core.curves import curve_points
from phoenix.data.splits import split_by_time
from phoenix.features.targets.loss import task_losses
from phoenix.models.bags import build_bag, predict_logits
from phoenix.models.saved import SavedModel
from phoenix.training import compilation, loop
from phoenix.training.dropout import HashedDropout
from phoenix.training.evaluate import evaluate_batch
from phoenix.training.fold_model import FoldModel
from phoenix.training.jobs import PHASES, Plan
from phoenix.training.resident import ResidentData
from phoenix.training.stack import Stack
from phoenix.training.workspace import WorkspaceCache

PLAN = Plan(steps=60, batch_size=16, validate_every=10)
DATA = toy_data()
SHARED = WorkspaceCache(max_bytes=1 << 40)


def regularized(trial_id=1, **hparams):
    return job(trial_id, **{"dropout_rate": 0.2, "weight_decay": 0.1, "gradient_max_norm": 1.0} | hparams)


def train(*jobs, data=DATA, plan=PLAN, stack_bytes=STACKED, workspaces=SHARED, **options):
    return evaluate_batch(jobs, data, plan, stack_bytes=stack_bytes, workspaces=workspaces, **options)


def stop_at(step, trial_id=1):
    return lambda reports: [trial_id] if reports[0].step >= step else []


def test_a_bag_learns_and_its_logits_are_out_of_fold():
    (outcome,) = train(regularized())
    assert (outcome.state, outcome.steps) == ("completed", 60)
    assert (outcome.logits.argmax(axis=1) == DATA.host.targets).mean() > 0.7
    for fold, rows in enumerate(DATA.validation_rows):
        fold_model = build_bag(SavedModel.of(job().candidate, outcome.weights).fold(fold), DATA.host.schema)
        np.testing.assert_allclose(
            predict_logits(fold_model, DATA.host.schema, DATA.host.inputs_at(rows)),
            outcome.logits[rows],
            atol=1e-5,
        )


def test_an_epoch_holds_each_training_row_once_and_no_validation_row():
    fold_model, rows = FoldModel(job(), 1, DATA, 16), DATA.training_rows[1]
    first, second = fold_model.sample(0, 2 * len(rows))[0].reshape(2, -1)
    assert sorted(first) == sorted(second) == list(np.flatnonzero(DATA.host.fold_of_row != 1))
    assert list(first) != list(second)


def test_stacked_equals_one_by_one():
    jobs = (
        regularized(1),
        regularized(2, learning_rate=0.003, dropout_rate=0, weight_decay=0, gradient_max_norm=0),
    )
    for stacked, alone in zip(train(*jobs), train(*jobs, stack_bytes=0), strict=True):
        assert_alike(stacked, alone, tolerance=1e-4)


def test_memory_bounds_the_stack():
    cache = WorkspaceCache()
    (whole,) = train(regularized(), workspaces=cache)
    model_bytes = next(iter(cache._traits.values())).model_bytes(67, 1)
    (divided,) = train(regularized(), workspaces=cache, stack_bytes=2 * model_bytes)
    assert sorted(layout.stack_size for layout in cache._workspaces) == [2, 3]
    assert_alike(whole, divided, tolerance=1e-4)


def test_on_a_cpu_a_trials_last_bit_does_not_depend_on_the_trials_beside_it():
    plan = dataclasses.replace(PLAN, trials_per_stack=2)
    _, second = train(regularized(1), regularized(2), plan=plan)
    assert_alike(second, train(regularized(2), plan=plan)[0])


def test_a_large_step_is_not_stacked_on_a_cpu(monkeypatch):
    monkeypatch.setattr(compilation, "_SMALL_STEP", 0)
    train(regularized(), plan=dataclasses.replace(PLAN, trials_per_stack=2))
    assert next(reversed(SHARED._workspaces)).stack_size == 1


def test_members_that_stop_give_their_places_back(monkeypatch):
    calls, usual = [], Stack.train
    monkeypatch.setattr(
        Stack, "train", lambda stack, step, count: calls.append(step) or usual(stack, step, count)
    )
    jobs, plan = [regularized(n) for n in (1, 2, 3)], dataclasses.replace(PLAN, trials_per_stack=2)
    delivered = []

    def stop_the_first(reports):
        assert len(delivered) == (reports[0].step > 20)  # at once, not when all have ended
        return stop_at(20)(reports)

    first, second, third = train(*jobs, plan=plan, monitor=stop_the_first, deliver=delivered.append)
    assert (calls.count(10), calls.count(20), len(delivered)) == (2, 1, 3)
    assert first.seconds["train"] < second.seconds["train"]
    assert_alike(third, train(jobs[2], plan=plan)[0])


def test_a_shortened_trial_has_a_shorter_warm_up():
    plan = Plan(steps=10_000, batch_size=16, validate_every=10, warmup_steps=300)
    assert plan.for_config(TrialConfig(train_steps=200)).warmup_steps == 6


def test_a_stack_is_halved_when_it_is_too_large_to_compile(monkeypatch):
    usual, cache = WorkspaceCache.lookup, WorkspaceCache()

    def look_up_if_small(_, layout, *others):
        if layout.stack_size > 3:
            raise MemoryError
        return usual(SHARED, layout, *others)

    monkeypatch.setattr(WorkspaceCache, "lookup", look_up_if_small)
    outcomes = train(regularized(1), regularized(2), workspaces=cache)
    assert [outcome.state for outcome in outcomes] == ["completed"] * 2
    assert list(cache.largest_stacks.values()) == [3]


def test_a_stack_is_halved_when_memory_runs_out(monkeypatch):
    import tensorflow as tf

    (whole, _), usual, most = train(regularized(1), regularized(2)), Stack.train, 3

    def train_if_small(stack, *steps):
        if stack.workspace.layout.stack_size > most:
            raise tf.errors.ResourceExhaustedError(None, None, "OOM")
        usual(stack, *steps)

    monkeypatch.setattr(Stack, "train", train_if_small)
    monkeypatch.setattr(SHARED, "largest_stacks", {})
    assert_alike(whole, train(regularized(1), regularized(2))[0], tolerance=1e-4)
    assert list(SHARED.largest_stacks.values()) == [3]
    most = 0
    (failed,) = train(regularized(1))
    assert (failed.state, "OOM" in failed.reason) == ("failed", True)


def test_mixed_precision_steps_differ_a_little_and_are_scored_in_full():
    (mixed,) = train(regularized(), plan=dataclasses.replace(PLAN, mixed_precision=True))
    assert 1e-4 < np.abs(mixed.logits - train(regularized())[0].logits).mean() < 0.3
    fold_model = build_bag(SavedModel.of(job().candidate, mixed.weights).fold(0), DATA.host.schema)
    rows = DATA.validation_rows[0]
    np.testing.assert_allclose(
        predict_logits(fold_model, DATA.host.schema, DATA.host.inputs_at(rows)), mixed.logits[rows], atol=1e-5
    )


def test_a_diverging_member_stops_at_once_and_leaves_its_neighbour_alone():
    calm, wild = train(regularized(1), regularized(2, learning_rate=1e9))
    assert (wild.state, wild.weights) == ("failed", None)
    assert wild.reason.startswith("diverged")
    assert wild.steps <= PLAN.validate_every
    assert_alike(calm, train(regularized(1), regularized(2))[0])


def test_where_chunks_end_changes_nothing(monkeypatch):
    (usual,) = train(regularized())
    monkeypatch.setattr(loop, "_CHUNK_SECONDS", 0)
    steps = []
    assert_alike(usual, train(regularized(), monitor=lambda reports: steps.append(reports[0].step) or ())[0])
    assert steps == list(range(1, 60))


def test_a_stopped_trial_is_scored_replays_and_goes_on_from_its_checkpoint(monkeypatch):
    monkeypatch.setattr(loop, "_CHUNK_SECONDS", 0)
    (cut,) = train(regularized(), monitor=stop_at(25))
    assert (cut.state, cut.steps) == ("interrupted", 25)
    (replayed,) = train(regularized(), plan=dataclasses.replace(PLAN, stop_step=25))
    assert_alike(dataclasses.replace(cut, state="completed"), replayed)
    steps = []
    (resumed,) = train(
        regularized(checkpoint=cut.checkpoint), monitor=lambda r: steps.append(r[0].step) or ()
    )
    assert steps[0] == 26
    assert_alike(resumed, train(regularized())[0])


def test_a_trial_starts_again_if_its_checkpoint_is_of_another_model():
    cut = train(regularized(), monitor=lambda reports: [reports[0].trial_id])[0]
    other = {
        name: values[:1] if "/state/" in name and values.ndim else values
        for name, values in cut.checkpoint.items()
    }
    with pytest.warns(RuntimeWarning, match="starts again"):
        assert_alike(train(regularized(checkpoint=other))[0], train(regularized())[0])


def test_a_running_trials_checkpoints_change_nothing_and_each_leads_to_the_same_end(monkeypatch):
    monkeypatch.setattr(loop, "_CHUNK_SECONDS", 0)
    saved, (whole,) = [], train(regularized())
    assert_alike(whole, train(regularized(), saving=loop.Checkpointing(0, saved.append))[0])
    assert [one.step for one in saved] == list(range(1, whole.steps))
    for one in (saved[0], saved[PLAN.validate_every - 1], saved[-1]):
        assert_alike(whole, train(regularized(checkpoint=one.arrays))[0])


def test_stopping_one_trial_of_a_stack_spares_the_other():
    first, second = train(regularized(1), regularized(2), monitor=stop_at(20))
    assert (first.state, first.steps) == ("interrupted", 20)
    assert_alike(second, train(regularized(1), regularized(2))[1])


def test_the_best_epoch_is_kept_and_patience_ends_the_trial():
    noise = ResidentData(
        dataclasses.replace(DATA.host, targets=np.random.default_rng(1).permutation(DATA.host.targets))
    )
    losses = []

    def record(reports):
        losses.append(reports[0].loss)
        return ()

    plan = dataclasses.replace(PLAN, steps=2000, patience=3)
    (outcome,) = train(regularized(), data=noise, plan=plan, monitor=record)
    assert outcome.state == "completed"
    assert 40 <= outcome.steps < 500
    kept = [
        task_losses(noise.host.schema, noise.host.targets[rows], noise.host.weights[rows])[0].mean(
            outcome.logits[rows]
        )
        for rows in noise.validation_rows
    ]
    assert np.mean(kept) == pytest.approx(min(filter(None, losses)))
    assert np.mean(kept) > 0.95 * np.log(3)  # nothing leaks: random labels stay at chance


def test_other_numbers_compile_nothing_and_take_effect():
    (first,) = train(regularized())
    compilations = SHARED.compilations
    for name, value in [
        ("learning_rate", 0.02),
        ("dropout_rate", 0.5),
        ("weight_decay", 2),
        ("gradient_max_norm", 1e-6),
    ]:
        (other,) = train(regularized(**{name: value}))
        assert np.abs(other.logits - first.logits).max() > 0.01, name
        assert other.seconds["compile"] == 0
    assert SHARED.compilations == compilations
    assert {w.program.train.experimental_get_tracing_count() for w in SHARED._workspaces.values()} == {1}


def test_the_cache_is_bounded_and_phases_are_timed():
    cache = WorkspaceCache()
    (outcome,) = train(job(architecture=()), workspaces=cache)
    assert tuple(outcome.seconds) == PHASES
    assert all(seconds > 0 for seconds in outcome.seconds.values())
    assert outcome.parameters == 6 * 3 + 3
    cache.max_bytes = int(1.5 * cache.nbytes)
    train(job(architecture=(), optimizer="sgd"), workspaces=cache)
    assert (len(cache), cache.compilations) == (1, 2)
    assert 0 < cache.nbytes <= cache.max_bytes


@pytest.mark.parametrize("rate", [0, 0.1, 0.6])
def test_dropout_drops_its_share_independently_and_keeps_the_mean(rate):
    noise = np.random.default_rng(9).integers(-(2**31), 2**31, 4000, dtype=np.int32)
    arguments = np.ones((4000, 50), "float32"), noise, np.full(4000, rate, "float32")
    first, second = (np.asarray(HashedDropout(position)(*arguments, training=True)) for position in (0, 1))
    np.testing.assert_allclose((first == 0).mean(axis=0), rate, atol=0.035)
    assert first.mean() == pytest.approx(1, abs=0.02)
    assert (np.asarray(HashedDropout(0)(*arguments)) == 1).all()
    if rate:
        assert np.abs(np.corrcoef(np.hstack([first, second]).T) - np.eye(100)).max() < 0.1


def test_a_block_that_xla_cannot_compile_still_trains(own_registry):
    runpy.run_path(FIXTURES / "uncompilable_block.py")
    with pytest.warns(RuntimeWarning, match="could not be compiled for the tower ON_HOST"):
        (outcome,) = train(job(architecture=("ON_HOST",), learning_rate=0.05))
    assert outcome.state == "completed", outcome.reason
    assert (outcome.logits.argmax(axis=1) == DATA.host.targets).mean() > 0.7


def test_a_users_own_dropout_is_stacked_like_any_layer(own_registry):
    register_block("NOISY")(lambda x: keras.layers.Dropout(0.3)(keras.layers.Dense(8)(x)))
    trial = job(architecture=("NOISY",))
    assert_alike(train(trial)[0], train(trial, stack_bytes=0)[0], tolerance=1e-4)


def test_a_block_that_raises_fails_its_trial_only(own_registry):
    register_block("BROKEN")(lambda x: 1 / 0)
    broken, sound = train(job(1, ("BROKEN",)), regularized(2))
    assert (broken.state, broken.reason) == ("failed", "ZeroDivisionError: division by zero")
    assert sound.state == "completed"


@pytest.mark.parametrize("stack_bytes", [STACKED, 0])
def test_a_network_without_validation_rows_is_kept_as_it_was_when_a_fold_last_improved(stack_bytes):
    folds = split_by_time(np.arange(len(DATA.host), dtype=float), 2, 0)
    data = ResidentData(dataclasses.replace(DATA.host, split=folds.split))
    plan, overfits = dataclasses.replace(PLAN, steps=600, patience=2), regularized(learning_rate=0.05)
    (whole,) = train(overfits, data=data, plan=plan, stack_bytes=stack_bytes)
    assert whole.steps < 600
    assert len(whole.logits) == folds.is_validated.sum()
    plan = dataclasses.replace(plan, stop_step=whole.steps - 2 * plan.validate_every)
    (stopped,) = train(overfits, data=data, plan=plan, stack_bytes=stack_bytes)
    assert_alike(dataclasses.replace(stopped, steps=whole.steps), whole)
    last = build_bag(SavedModel.of(overfits.candidate, whole.weights).fold(2), DATA.host.schema)
    assert (
        predict_logits(last, DATA.host.schema, DATA.host.inputs).argmax(1) == DATA.host.targets
    ).mean() > 0.7


def test_the_curve_of_a_tower_that_overfits_does_not_dip_as_its_folds_stop():
    plan = dataclasses.replace(PLAN, steps=600, patience=8)
    (whole,) = train(regularized(learning_rate=0.05), plan=plan)
    best_step, _ = min(curve_points(whole.curve), key=lambda point: point[1])
    assert best_step <= whole.steps - plan.patience * plan.validate_every


@pytest.mark.parametrize("stack_bytes", [STACKED, 0])
def test_folds_that_stop_together_all_keep_the_step_of_their_lowest_mean_loss(stack_bytes):
    split = dataclasses.replace(DATA.host.split, stops_together=True)
    options = {"data": ResidentData(dataclasses.replace(DATA.host, split=split)), "stack_bytes": stack_bytes}
    plan, overfits = dataclasses.replace(PLAN, steps=600, patience=3), regularized(learning_rate=0.05)
    (whole,) = train(overfits, plan=plan, **options)
    best_step, lowest = min(curve_points(whole.curve), key=lambda point: point[1])
    assert whole.steps == best_step + 3 * plan.validate_every
    losses = (
        task_losses(DATA.host.schema, DATA.host.targets[x], DATA.host.weights[x])[0].mean(whole.logits[x])
        for x in DATA.validation_rows
    )
    assert np.mean(list(losses)) == pytest.approx(lowest, rel=1e-3)
