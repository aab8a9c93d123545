"""What the trainer does where it finds a GPU, run on the CPU."""

import re
import runpy
import sys
from pathlib import Path

import keras
import numpy as np
import pytest
import tensorflow as tf
from helpers.support import FIXTURES, trials_of, write_orchard
from helpers.toy_training import STACKED, assert_alike, job, toy_data

from phoenix.executors.keras_trainer import private_bytes
from phoenix.runs.folder import Run
from phoenix.training import backend, placement
from phoenix.training.evaluate import evaluate_batch
from phoenix.training.fold_model import FoldModel
from phoenix.training.jobs import Plan, Streaming
from phoenix.training.masked import shape
from phoenix.training.masked.program import program_for
from phoenix.training.streamed import StreamedData
from phoenix.training.workspace import WorkspaceCache

CHECK = Path(__file__).parents[2] / "scripts/check_accelerator.py"


def test_steps_in_loops_of_a_constant_count_train_the_same_model(monkeypatch):
    trial, data, cache = job(architecture=("SILU_64",), dropout_rate=0.1), toy_data(2), WorkspaceCache()
    plan = Plan(steps=85, batch_size=16, validate_every=37)  # neither is a multiple of the loop's count
    (usual,) = evaluate_batch([trial], data, plan, stack_bytes=STACKED)
    monkeypatch.setattr(backend, "count_accelerators", lambda: 1)
    (on_a_gpu,) = evaluate_batch([trial], data, plan, stack_bytes=STACKED, workspaces=cache)
    assert_alike(usual, on_a_gpu, tolerance=1e-4)

    (workspace,) = cache._workspaces.values()
    state = workspace.stack([workspace.initial_tensors(FoldModel(trial, 0, data, 16, None), data)])
    controls = workspace.controls({name: [0.0] for name in workspace.layout.config.numbers}, 0, 0)
    arguments = state, data.examples, keras.tree.map_structure(keras.ops.convert_to_tensor, controls)
    program = workspace.program.train.experimental_get_compiler_ir(*arguments)(stage="optimized_hlo")
    # Were the count of 0 compiled in, the loops would be gone.
    assert re.findall(r'known_trip_count":{"n":"(\d+)"', program) == ["19"]


@pytest.mark.exhaustive
def test_a_search_keeps_one_masked_stack_full_of_new_towers(cli, in_tmp, trained_here, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0")
    monkeypatch.setattr(backend, "count_accelerators", lambda: 1)
    monkeypatch.setattr(shape, "_NARROWEST", 64)
    monkeypatch.setattr(shape, "_LAYERS_IN_A_STEP", 4)
    program_for.cache_clear()
    space = 'blocks_to_use: ["SILU_64", "GATED_SILU_64", "LOWRANK_2"] minimum_depth: 2 maximum_depth: 2'
    (in_tmp / "spec.pbtxt").write_text(f"{space} training {{ trials_per_stack: 3 folds: 2 train_steps: 40 }}")
    flags = "--label", "grade", "--strategy", "random", "--max_trials", 7, "--out", "run"
    write_orchard("rows.csv", 60)
    done = cli("search", "--spec", "spec.pbtxt", "--data", "rows.csv", "--test_data", "rows.csv", *flags).ok()
    towers = [trial for trial in trials_of(cli).values() if trial["kind"] == "tower"]
    assert [trial["state"] for trial in towers] == ["completed"] * 7, done
    assert len({tuple(trial["architecture"]) for trial in towers}) > 3
    assert all(trial.latency for trial in Run(in_tmp / "run").history.trials.values() if trial.steps)
    assert program_for.cache_info().currsize == 1
    assert not all(trial["seconds"]["compile"] for trial in towers)  # Some have joined a running stack.


def test_the_check_of_an_accelerator_fails_on_a_fall_back(own_registry, monkeypatch, capsys):
    runpy.run_path(FIXTURES / "uncompilable_block.py")
    monkeypatch.setenv("KERAS_BACKEND", "tensorflow")
    monkeypatch.setattr(sys, "argv", ["check", "--only", "blocks"])
    monkeypatch.syspath_prepend(CHECK.parent)
    main = runpy.run_path(CHECK)["main"]
    main.__globals__["towers_of_every_block"] = lambda: [(main.__globals__["TABLE"], ("ON_HOST",))]
    with pytest.raises(SystemExit, match="True"):
        main()
    assert "FAILED ON_HOST: The training loop could not be compiled" in capsys.readouterr().out


@pytest.mark.parametrize("is_foreseen", [True, False])
def test_data_that_the_device_has_no_room_for_is_streamed(monkeypatch, is_foreseen):
    def full(host):
        raise tf.errors.InternalError(
            None, None, "Failed copying input tensor: Dst tensor is not initialized."
        )

    data, trial, plan, notices = toy_data(1), job(architecture=()), Plan(20, 16, 10), []
    if is_foreseen:
        monkeypatch.setattr(backend, "free_device_bytes", lambda: data.host.inputs["features"].nbytes)
    else:
        monkeypatch.setattr(placement, "ResidentData", full)
    streamed = placement.place(data.host, plan.batch_size, Streaming(), notices.append)
    assert ["streamed" in notice.message for notice in notices] == [True]
    assert_alike(*(evaluate_batch([trial], one, plan)[0] for one in (data, streamed)), tolerance=1e-5)


def test_a_stream_comes_in_larger_windows_on_a_gpu(monkeypatch):
    def steps_in_a_window():
        return StreamedData(toy_data().host, 16, Streaming()).limit_calls(1, 1 << 30, 16)[1]

    on_a_cpu = steps_in_a_window()
    monkeypatch.setattr(backend, "count_accelerators", lambda: 1)
    assert steps_in_a_window() > 10 * on_a_cpu


def test_a_workers_growth_is_seen_under_an_earlier_peak():
    np.ones(1 << 28, np.uint8)  # as is the peak that a worker inherits from its coordinator
    before, leaked = private_bytes(), np.ones(1 << 26, np.uint8)
    assert private_bytes() - before == pytest.approx(leaked.nbytes, rel=0.2)
