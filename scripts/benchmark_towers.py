"""Milliseconds a step of convolutional and recurrent towers, beside `Model.fit`. Run nothing beside it.

python scripts/benchmark_towers.py [--only one-thread,all-cores] [--torch PYTHON] [--rounds 5]

Each side trains the same tower with Adam at batch 64, in a process of its own. Building and compiling are
left out, the processes take turns, and the medians are compared. `all-cores` times `Model.fit` as TensorFlow
comes, `Model.fit` with a worker's settings, and Phoenix. `one-thread` counts the CPU time of the first
tower, in each way that Phoenix can train it and, given a PYTHON that has it, in PyTorch. It times bfloat16
only on a CPU that has instructions for it.
"""

import argparse
import functools
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import keras
import numpy as np
from synthetic import INPUT, classification

from phoenix.core.architecture import Architecture
from phoenix.core.candidate import Candidate
from phoenix.core.dataset import Dataset
from phoenix.executors.resources import WorkerResources
from phoenix.models.towers import build_model
from phoenix.system import machine
from phoenix.training import backend
from phoenix.training.evaluate import evaluate_batch
from phoenix.training.jobs import Job, Plan
from phoenix.training.resident import ResidentData
from phoenix.training.workspace import WorkspaceCache

BATCH, STEPS = 64, 40
ROWS = BATCH * (STEPS + 1)  # the last batch validates


def images() -> Dataset:
    features = np.random.default_rng(0).integers(256, size=(ROWS, 28, 28, 1), dtype=np.uint8)
    return labelled(features, None)


def sequences(shortest: int) -> Dataset:
    rng = np.random.default_rng(0)
    lengths, features = rng.integers(shortest, 51, ROWS), rng.standard_normal((ROWS, 50, 21), np.float32)
    features[:, :, 0] = 1
    features[np.arange(50) >= lengths[:, None]] = 0
    return labelled(features, lengths)


def labelled(features: np.ndarray, lengths: np.ndarray | None) -> Dataset:
    targets, fold_of_row = (
        np.arange(ROWS, dtype=np.int32) % 10,
        np.where(np.arange(ROWS) < ROWS - BATCH, -1, 0),
    )
    return classification(features, targets, fold_of_row, lengths)


TOWERS = {
    "Three convolutions, 28 by 28": (
        (*(f"CONV_BN_HALVING_{n}" for n in (32, 64, 128)), "PLATE_REDUCTION_FLATTEN"),
        images,
    ),
    "LSTM of 128, 50 steps": (("LSTM_128",), lambda: sequences(50)),
    "LSTM of 128, 5 to 50 steps": (("LSTM_128",), lambda: sequences(5)),
}

Side = tuple[list[str], dict[str, str]]  # a command, and what it adds to the environment


def timer(side: str, title: str, clock: Callable[[], float]) -> Callable[[], float]:
    architecture, data = TOWERS[title][0], TOWERS[title][1]()
    candidate = Candidate(Architecture(architecture), {"optimizer": "adam", "learning_rate": 1e-3})
    x, y = data.inputs[INPUT][:], data.targets
    model = build_model(candidate, data.schema)
    model.compile("adam", keras.losses.SparseCategoricalCrossentropy(from_logits=True))
    plan = Plan(STEPS, BATCH, STEPS, mixed_precision=side == "bfloat16", compiles_convolutions=side == "xla")
    resident, cache = ResidentData(data), WorkspaceCache()

    def seconds() -> float:
        start = clock()
        if side == "fit":
            model.fit(x[:-BATCH], y[:-BATCH], BATCH, verbose=0, validation_data=(x[-BATCH:], y[-BATCH:]))
            return clock() - start
        (outcome,) = evaluate_batch([Job(1, candidate, 0)], resident, plan, workspaces=cache)
        if outcome.steps != STEPS:
            sys.exit(f"Training ended early: {outcome.reason}")
        return (clock() - start) * (1 - outcome.seconds["build"] / sum(outcome.seconds.values()))

    return seconds


def serve(side: str, threads: int) -> None:
    """Times a round of each tower that standard input names. With 0 threads, TensorFlow chooses."""
    if threads:
        backend.use_threads(threads)
    timers = functools.cache(functools.partial(timer, side))
    for title in sys.stdin:
        print(timers(title.strip(), time.process_time if threads == 1 else time.perf_counter)(), flush=True)


def keras_side(side: str, threads: int) -> Side:
    environment = WorkerResources(threads, ()).environment() if threads else {}
    return [sys.executable, __file__, "--serve", side, str(threads)], environment


def medians(sides: Mapping[str, Side], titles: list[str], rounds: int) -> dict[str, dict[str, float]]:
    """Returns the milliseconds of a step, by tower and side."""
    pipes: dict[str, Any] = {
        "stdin": subprocess.PIPE,
        "stdout": subprocess.PIPE,
        "stderr": subprocess.DEVNULL,
    }
    processes = [
        subprocess.Popen(command, env=os.environ | added, text=True, **pipes)
        for command, added in sides.values()
    ]

    def ask(process: subprocess.Popen[str], title: str) -> float:
        assert process.stdin and process.stdout
        print(title, file=process.stdin, flush=True)
        return 1000 * float(process.stdout.readline()) / STEPS

    found = {}
    for title in titles:
        timed = [[ask(one, title) for one in processes] for _ in range(rounds + 1)][1:]  # the first compiles
        found[title] = dict(zip(sides, map(statistics.median, zip(*timed, strict=True)), strict=True))
    for process in processes:
        process.communicate()
    return found


def compare_on_all_cores(rounds: int) -> None:
    cores = machine.cores()
    sides = {
        "stock": keras_side("fit", 0),
        "fit": keras_side("fit", cores),
        "ours": keras_side("graph", cores),
    }
    print("| Tower | `Model.fit` | With a worker's settings | Phoenix | Ratios |\n|---|---|---|---|---|")
    for title, times in medians(sides, list(TOWERS), rounds).items():
        stock, fit, ours = times.values()
        print(f"| {title} | {stock:.1f} | {fit:.1f} | {ours:.1f} | {stock / ours:.2f}x, {fit / ours:.2f}x |")


def compare_on_one_thread(torch: str | None, rounds: int) -> None:
    has_bfloat16 = any(name.endswith("_bf16") for name in machine.instruction_sets())
    sides = {"`Model.fit`": keras_side("fit", 1), "Phoenix, float32": keras_side("graph", 1)}
    sides |= {"Phoenix, bfloat16": keras_side("bfloat16", 1)} if has_bfloat16 else {}
    sides |= {"Phoenix, XLA": keras_side("xla", 1)}
    peer = [str(torch), str(Path(__file__).with_name("torch_peer.py"))]
    for precision in ("float32", "bfloat16")[: 1 + has_bfloat16] if torch else ():
        for layout in ("channels_first", "channels_last"):
            command = [*peer, precision, layout, str(BATCH), str(STEPS)]
            sides[f"PyTorch, {precision}, {layout}"] = command, {"OMP_NUM_THREADS": "1"}
    (times,) = medians(sides, list(TOWERS)[:1], rounds).values()
    print("| On one thread | ms a step | Times as fast as `Model.fit` |\n|---|---|---|")
    for name, milliseconds in times.items():
        print(f"| {name} | {milliseconds:.1f} | {times['`Model.fit`'] / milliseconds:.2f} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--only", default="one-thread,all-cores")
    parser.add_argument("--torch", metavar="PYTHON")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--serve", nargs=2, help=argparse.SUPPRESS)
    given = parser.parse_args()
    if given.serve:
        return serve(given.serve[0], int(given.serve[1]))
    if "one-thread" in given.only:
        compare_on_one_thread(given.torch, given.rounds)
    if "all-cores" in given.only:
        compare_on_all_cores(given.rounds)


if __name__ == "__main__":
    main()
