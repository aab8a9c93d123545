"""Milliseconds a step of a convolutional and a recurrent tower, against `Model.fit`. Run nothing beside it.

Both sides train the same Keras tower with Adam at batch 64, in one process with one thread, as a worker has.
Building and compiling are left out; the rounds are interleaved, and the medians are compared.
"""

import os
import statistics
import time

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")  # as in a worker; here Model.fit has it too

import keras
import numpy as np

from phoenix.models.towers import build_tower, input_for
from phoenix.signature import Signature
from phoenix.space.candidate import Candidate
from phoenix.training import backend
from phoenix.training.evaluate import evaluate_batch
from phoenix.training.jobs import Job, Plan, TrainingData
from phoenix.training.resident import ResidentData
from phoenix.training.workspace import WorkspaceCache

BATCH, STEPS, ROUNDS, TARGET = 64, 40, 5, 1.7
ROWS = BATCH * (STEPS + 1)  # the last batch validates


def images() -> TrainingData:
    features = np.random.default_rng(0).integers(256, size=(ROWS, 28, 28, 1), dtype=np.uint8)
    return labelled(features, Signature((28, 28, 1), 10, "CNN", "uint8"), None)


def sequences(shortest: int) -> TrainingData:
    rng = np.random.default_rng(0)
    lengths, features = rng.integers(shortest, 51, ROWS), rng.standard_normal((ROWS, 50, 21), np.float32)
    features[:, :, 0] = 1
    features[np.arange(50) >= lengths[:, None]] = 0
    return labelled(features, Signature((21,), 10, "RNN_LAST_ACTIVATIONS"), lengths)


def labelled(features: np.ndarray, signature: Signature, lengths: np.ndarray | None) -> TrainingData:
    targets, fold_of_row = (
        np.arange(ROWS, dtype=np.int32) % 10,
        np.where(np.arange(ROWS) < ROWS - BATCH, -1, 0),
    )
    return TrainingData(features, targets, np.ones(ROWS, np.float32), signature, fold_of_row, lengths)


def compare(title: str, architecture: tuple[str, ...], data: TrainingData) -> None:
    candidate, features = (
        Candidate(architecture, {"optimizer": "adam", "learning_rate": 1e-3}),
        input_for(data.signature),
    )
    model = keras.Model(features, build_tower(features, candidate, data.signature).logits)
    model.compile("adam", keras.losses.SparseCategoricalCrossentropy(from_logits=True))
    resident, cache, x, y = ResidentData(data), WorkspaceCache(), data.features[:], data.targets
    fit, ours = [], []
    for _ in range(ROUNDS + 1):  # the first compiles
        start = time.perf_counter()
        model.fit(x[:-BATCH], y[:-BATCH], BATCH, verbose=0, validation_data=(x[-BATCH:], y[-BATCH:]))
        middle = time.perf_counter()
        (outcome,) = evaluate_batch(
            [Job(1, candidate, 0)], resident, Plan(STEPS, BATCH, STEPS), workspaces=cache
        )
        if outcome.steps != STEPS:
            raise SystemExit(f"Training ended early: {outcome.reason}")
        fit.append(middle - start)
        ours.append(time.perf_counter() - middle - outcome.seconds["build"])
    slow, quick = (1000 * statistics.median(seconds[1:]) / STEPS for seconds in (fit, ours))
    print(f"| {title} | {slow:.1f} | {quick:.1f} | {slow / quick:.2f}x |", flush=True)


def main() -> None:
    backend.use_threads(1)
    print(f"| Tower | `Model.fit` | Phoenix | Ratio (target {TARGET}x) |\n|---|---|---|---|")
    blocks = (*(f"CONV_BN_HALVING_{n}" for n in (32, 64, 128)), "PLATE_REDUCTION_FLATTEN")
    compare("Three convolutions, 28 by 28", blocks, images())
    compare("LSTM of 128, 50 steps", ("LSTM_128",), sequences(50))
    compare("LSTM of 128, 5 to 50 steps", ("LSTM_128",), sequences(5))


if __name__ == "__main__":
    main()
