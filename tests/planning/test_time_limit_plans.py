"""A table's folds, batch size and steps follow from its size and the time limit."""

import pytest
from helpers.schemas import schema_of
from helpers.support import COMPILED, request

from phoenix.planning import automatic
from phoenix.planning.cost import TrialCost
from phoenix.planning.time_limit import fit_table_to_time


def fitted(
    rows, limit="2m", *assignments, width=20, rarest=50, has_bundled_towers=True, has_gpu=False, **timing
):
    spec = request("", f"budget.time_limit: {limit}", "resources.workers: 2", *assignments).settings
    schema = schema_of((width,), 2)
    return fit_table_to_time(
        spec, schema, rows, rarest, has_bundled_towers=has_bundled_towers, has_gpu=has_gpu, **timing
    ).training


def work(training):
    return training.train_steps * training.batch_size * training.folds


def test_more_time_buys_longer_trials_and_a_wider_table_shorter_ones():
    usual = work(fitted(500_000))
    assert work(fitted(500_000, "20s")) < usual < work(fitted(500_000, "20m")) < 10 * usual
    assert work(fitted(500_000, width=1000)) < usual / 5


def test_a_gpus_steps_follow_from_its_timing_and_its_folds_and_batch_do_not():
    slow, fast, untimed = (
        fitted(500_000, has_gpu=True, measured=cost) for cost in (TrialCost(1e-2), TrialCost(1e-3), None)
    )
    assert fast.train_steps == pytest.approx(10 * slow.train_steps, rel=0.01)
    assert work(fast) > 5 * work(fitted(500_000)) == pytest.approx(5 * work(untimed), rel=0.01)
    assert len({(one.folds, one.batch_size) for one in (slow, fast, untimed)}) == 1


def test_larger_blocks_get_shorter_trials():
    assert work(fitted(500_000, "2m", 'blocks_to_use: "SILU_512"')) < work(fitted(500_000)) / 5


@pytest.mark.parametrize(
    ("strategy", "has_gpu", "trials"), [("auto", True, 8), ("random", False, 4), ("pso", True, 1)]
)
def test_a_stack_has_places_for_variants_only_where_they_will_come(strategy, has_gpu, trials):
    blocks = f"blocks_to_use: {COMPILED}"
    spec = request("", f'strategy: "{strategy}"', "training.train_steps: 100", blocks).settings
    resolved = automatic.resolve(spec, schema_of((20,), 2), 1, 1000, has_gpu=has_gpu)
    assert resolved.training.trials_per_stack == trials


@pytest.mark.parametrize(("has_gpu", "trials"), [(False, 1), (True, 8)])
def test_only_a_gpu_trains_several_dense_towers_at_once(has_gpu, trials):
    spec = request("", "strategy: random", "training.train_steps: 100").settings
    resolved = automatic.resolve(spec, schema_of((20,), 2), 1, 1000, has_gpu=has_gpu)
    assert resolved.training.trials_per_stack == trials


@pytest.mark.parametrize(
    ("rows", "limit", "folds"),
    [(1000, "2m", 8), (1000, "5s", 5), (15_000, "2m", 5), (60_000, "2m", 1), (60_000, "1h", 5)],
)
def test_folds_are_kept_where_each_can_train_for_long_enough(rows, limit, folds):
    assert fitted(rows, limit).folds == folds


def test_a_rare_class_or_few_rows_keep_the_folds_few():
    assert fitted(1000, rarest=6).folds == fitted(100).folds == 5


def test_a_small_table_is_not_trained_for_longer_than_it_gains():
    assert fitted(500, "2m").train_steps == fitted(500, "5h").train_steps


def test_a_tight_limit_makes_batches_smaller_so_that_steps_are_enough():
    assert fitted(500_000, "20s").batch_size < fitted(500_000, "20m").batch_size


def test_only_the_bundled_first_trial_is_shortened():
    assert 0 < fitted(50_000).first_trial_steps < fitted(50_000).train_steps / 2
    assert not fitted(50_000, has_bundled_towers=False).first_trial_steps
    assert not fitted(50_000, "2m", "budget.max_trials: 1").first_trial_steps


def test_the_users_choices_stand():
    own = fitted(60_000, "2m", "training { folds: 3 batch_size: 700 patience: 2 }")
    assert (own.folds, own.batch_size, own.patience) == (3, 700, 2)
    own = fitted(60_000, "1h", "training.holdout_fraction: 0.3")
    assert (own.folds, own.holdout_fraction) == (0, pytest.approx(0.3))
    own = fitted(60_000, "2m", "training.train_steps: 9")
    assert (own.train_steps, own.first_trial_steps, own.folds) == (9, 0, 0)
