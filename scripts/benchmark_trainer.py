"""Steps per second of Phoenix's trainers against `Model.fit`, in one process. Run nothing beside it.

All train three hidden layers of 128 on 20 inputs with Adam at batch 32, and validate once an epoch. The
kernels for dense towers use one core, as a worker does, and the others may use every core. Building and
compiling are left out; the rounds are interleaved, and the medians are compared. `Model.fit` also pays for
each epoch, so two sizes of table are measured.
"""

import os
import statistics
import sys
import time
import timeit
from collections.abc import Callable

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")

import keras
import numpy as np
from synthetic import INPUT, classification
from threadpoolctl import threadpool_limits

from phoenix.core.architecture import Architecture
from phoenix.core.candidate import Candidate
from phoenix.core.dataset import Dataset
from phoenix.training.dense.cpu import train_on_a_cpu
from phoenix.training.evaluate import evaluate_batch
from phoenix.training.host_data import HostData
from phoenix.training.jobs import Job, Plan
from phoenix.training.resident import ResidentData
from phoenix.training.workspace import WorkspaceCache

INPUTS, WIDTH, BATCH, STEPS, VALIDATION_ROWS, ROUNDS = 20, 128, 32, 2000, 256, 7
STEPS_PER_EPOCH = (100, 500)

Timer = Callable[[], float]  # trains, and returns the seconds for one model


def make_data(training_rows: int) -> Dataset:
    rng = np.random.default_rng(0)
    rows = training_rows + VALIDATION_ROWS
    features = rng.standard_normal((rows, INPUTS), dtype=np.float32)
    targets = (features[:, 0] * features[:, 1] + rng.standard_normal(rows) > 0).astype(np.int32)
    fold_of_row = np.where(np.arange(rows) < training_rows, -1, 0)
    return classification(features, targets, fold_of_row)


def time_fit(data: Dataset, epoch: int) -> Timer:
    hidden = [keras.layers.Dense(WIDTH, activation="relu") for _ in range(3)]
    model = keras.Sequential([keras.Input((INPUTS,)), *hidden, keras.layers.Dense(2)])
    model.compile(keras.optimizers.Adam(1e-3), keras.losses.SparseCategoricalCrossentropy(from_logits=True))
    training = data.inputs[INPUT][:-VALIDATION_ROWS], data.targets[:-VALIDATION_ROWS]
    validation = data.inputs[INPUT][-VALIDATION_ROWS:], data.targets[-VALIDATION_ROWS:]

    def run() -> float:
        start = time.perf_counter()
        model.fit(
            *training,
            BATCH,
            STEPS // epoch,
            verbose=0,
            validation_data=validation,
            validation_batch_size=VALIDATION_ROWS,
        )
        return time.perf_counter() - start

    return run


def time_phoenix(data: Dataset, epoch: int, models: int) -> Timer:
    hparams = {"optimizer": "adam", "learning_rate": 1e-3}
    candidate = Candidate((f"FIXED_OUTPUT_FULLY_CONNECTED_{WIDTH}",) * 3, hparams)  # type: ignore[arg-type]
    jobs = [Job(seed, candidate, seed) for seed in range(models)]
    resident, cache, plan = (ResidentData(data), WorkspaceCache(), Plan(STEPS, BATCH, epoch, cosine=False))

    def run() -> float:
        start = time.perf_counter()
        outcomes = evaluate_batch(jobs, resident, plan, stack_bytes=1 << 30, workspaces=cache)
        elapsed = time.perf_counter() - start
        if any(outcome.steps != STEPS or outcome.state != "completed" for outcome in outcomes):
            sys.exit(f"Training ended early: {outcomes[0].reason}")
        return elapsed / models - outcomes[0].seconds["build"]

    return run


def time_kernels(data: Dataset, plan: Plan, width: int = WIDTH, **hparams: float) -> Timer:
    blocks = (f"FIXED_OUTPUT_FULLY_CONNECTED_{width}",) * 3
    job = Job(1, Candidate(Architecture(blocks), {"optimizer": "adam", "learning_rate": 1e-3, **hparams}), 0)

    def run() -> float:
        with threadpool_limits(1):
            start = time.perf_counter()
            outcome = train_on_a_cpu(job, HostData(data), plan)
            elapsed = time.perf_counter() - start
        if (outcome.steps, outcome.state) != (plan.steps, "completed"):
            sys.exit(f"Training ended early: {outcome.reason}")
        return elapsed

    return run


def compare(epoch: int) -> None:
    data = make_data(BATCH * epoch)
    timers = {
        "Model.fit": time_fit(data, epoch),
        "kernels, one core": time_kernels(data, Plan(STEPS, BATCH, epoch, cosine=False)),
        **{f"XLA, stack of {models}": time_phoenix(data, epoch, models) for models in (1, 8)},
    }
    for timer in timers.values():
        timer()  # compiles
    rounds = [{name: timer() for name, timer in timers.items()} for _ in range(ROUNDS)]
    rates = {name: STEPS / statistics.median(seconds[name] for seconds in rounds) for name in timers}
    print(f"Epochs of {epoch} steps")
    for name, rate in rates.items():
        print(f"  {name:<20}{rate:>8,.0f} steps/s a model  {rate / rates['Model.fit']:.1f}x")


def compare_with_numpy(width: int = 256, batch: int = 256, steps: int = 800) -> None:
    """Only the products that a step needs are counted, against all of its time, validation included."""
    timer = time_kernels(make_data(50 * batch), Plan(steps, batch, 50), width, dropout_rate=0.1)
    flops = steps * batch * (4 * INPUTS * width + 6 * (2 * width + 2) * width)
    matrix, rates = np.ones((2048, 2048), np.float32), []
    for _ in range(1 + ROUNDS):
        with threadpool_limits(1):
            product = min(timeit.repeat(lambda: matrix @ matrix, number=1))
        rates.append((flops / timer(), 2 * len(matrix) ** 3 / product))
    ours, theirs = np.median(rates[1:], axis=0) / 1e9  # The first round loaded the kernels.
    print(f"3 x {width} on one core: {ours:.0f} GFLOP/s, {ours / theirs:.0%} of NumPy's {theirs:.0f}")


def main() -> None:
    print(f"Keras {keras.__version__} on {keras.backend.backend()}, {os.cpu_count()} cores, {ROUNDS} rounds")
    for epoch in STEPS_PER_EPOCH:
        compare(epoch)
    compare_with_numpy()


if __name__ == "__main__":
    main()
