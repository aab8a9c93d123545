"""Checks the trainer on the accelerator that Keras finds, and prints its throughput against `Model.fit`.

python scripts/check_accelerator.py [--only blocks,stacks,masks,memory,speed] [--shard 0/1]

It needs no data, and exits with 1 if a check fails or a tower falls back from the compiled path. Without an
accelerator it runs on the CPU, and says so. KERAS_BACKEND=jax checks JAX.
"""

import argparse
import dataclasses
import functools
import itertools
import math
import os
import statistics
import sys
import time
from collections.abc import Iterator, Sequence

from phoenix.core.architecture import Architecture
from phoenix.system.loading import backend_name, load_keras_quickly

os.environ["KERAS_BACKEND"] = backend_name()
os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
load_keras_quickly()

import keras
import numpy as np
from synthetic import INPUT, classification

from phoenix.blocks.registry import all_blocks
from phoenix.core.architecture import BlockNames
from phoenix.core.candidate import Candidate
from phoenix.core.hyperparameters import OPTIMIZERS, Value
from phoenix.models.bags import build_bag, predict_logits
from phoenix.models.saved import SavedModel
from phoenix.models.towers import build_model
from phoenix.training import backend, evaluate
from phoenix.training.dense.cpu import train_on_a_cpu
from phoenix.training.jobs import Job, Notice, Outcome, Plan
from phoenix.training.masked.accelerator import MaskedTrainer
from phoenix.training.resident import ResidentData
from phoenix.training.workspace import WorkspaceCache

TABLE, IMAGES, SEQUENCES = (32,), (32, 32, 3), (12, 9)  # the shapes of one row
Shape = tuple[int, ...]
FLATTEN = "PLATE_REDUCTION_FLATTEN"
DENSE, CONVOLUTIONAL = ("SILU_256",) * 3, ("CONV_BN_64", "CONV_BN_HALVING_128", "RESIDUAL_BN", FLATTEN)
STACK_BYTES = (backend.free_device_bytes() or 4 << 30) // 2
TOLERANCE = 0.02  # of the logits' size: a GPU's products keep ten bits by default
Check = tuple[str, str | None]  # what was checked, and what was wrong
fallbacks: list[Notice] = []
evaluate_batch = functools.partial(evaluate.evaluate_batch, warn=fallbacks.append)


def made_up(shape: Shape, rows: int, folds: int = 1) -> ResidentData:
    """The class shifts every input."""
    rng = np.random.default_rng(0)
    labels = rng.integers(2, size=rows, dtype=np.int32)
    features = rng.standard_normal((rows, *shape), np.float32) + labels.reshape(-1, *[1] * len(shape)) / 2
    if shape is SEQUENCES:
        features[:, :, 0] = 1
    features = np.clip(128 + 30 * features, 0, 255).astype("uint8") if shape is IMAGES else features
    fold_of_row = np.arange(rows) % 5
    fold_of_row[fold_of_row >= folds] = -1
    return ResidentData(classification(features, labels, fold_of_row))


def job(blocks: BlockNames, trial_id: int = 1, **hparams: Value) -> Job:
    return Job(
        trial_id,
        Candidate(Architecture(blocks), {"optimizer": "adam", "learning_rate": 1e-3, **hparams}),
        trial_id,
    )


def mismatch(ours: np.ndarray, theirs: np.ndarray) -> str | None:
    gap = np.abs(ours - theirs).max() / max(np.abs(theirs).max(), 1)
    return None if gap < TOLERANCE else f"the logits differ by {gap:.1%}"


def against_the_cpu(trial: Job, data: ResidentData, outcome: Outcome) -> str | None:
    if outcome.weights is None or outcome.logits is None:
        return outcome.reason
    with keras.device("cpu:0"):
        model = build_bag(SavedModel.of(trial.candidate, outcome.weights), data.host.schema)
        return mismatch(
            outcome.logits,
            predict_logits(model, data.host.schema, data.host.inputs_at(data.validation_rows[0])),
        )


def towers_of_every_block() -> Iterator[tuple[Shape, BlockNames]]:
    for kind, shape, ending in (
        ("dense", TABLE, ()),
        ("image", IMAGES, (FLATTEN,)),
        ("sequence", SEQUENCES, ()),
    ):
        names = [name for name, block in all_blocks().items() if block.kind == kind]
        towers = math.ceil(len(names) / (3 if kind == "image" else 5))
        yield from ((shape, (*names[start::towers], *ending)) for start in range(towers))
    yield from (
        (IMAGES, ("CONV_BN_16", name)) for name, block in all_blocks().items() if block.kind == "flatten"
    )


def check_blocks(shard: int, shards: int) -> Iterator[Check]:
    """Every block trains, and what was scored on the device is what its weights predict on the CPU."""
    for shape, blocks in itertools.islice(towers_of_every_block(), shard, None, shards):
        data, trial = made_up(shape, 80), job(blocks, learning_rate=1e-4, dropout_rate=0.1)
        (outcome,) = evaluate_batch([trial], data, Plan(6, 16, 6))
        yield " ".join(blocks), against_the_cpu(trial, data, outcome)


def check_stacks() -> Iterator[Check]:
    data, plan = made_up(TABLE, 2000), Plan(60, 64, 20)
    options: dict[str, Value] = {"number_embedding": "both", "shared_members": 4, "weight_averaging": 0.2}
    trials = [job(("SILU_64", "RESIDUAL_64"), n, dropout_rate=n / 10, **options) for n in (1, 2, 3)]
    stacked, alone = (evaluate_batch(trials, data, plan, stack_bytes=size) for size in (STACK_BYTES, 0))
    yield "a stack predicts as on the CPU", against_the_cpu(trials[0], data, stacked[0])
    yield (
        "a stack trains as its members do alone",
        mismatch(*(np.array([o.logits for o in all]) for all in (stacked, alone))),
    )
    for shape, trial in ((TABLE, trials[0]), (IMAGES, job(CONVOLUTIONAL)), (SEQUENCES, job(("GRU_64",)))):
        data = made_up(shape, 1000)
        (outcome,) = evaluate_batch([trial], data, Plan(100, 32, 50, mixed_precision=True))
        right = (
            outcome.logits is not None
            and outcome.logits.argmax(1) == data.host.targets[data.validation_rows[0]]
        )
        problem = against_the_cpu(trial, data, outcome) or (
            None if np.mean(right) > 0.8 else "it does not learn"
        )
        yield f"mixed precision, {data.host.schema.main_input.family}", problem


def train_masked(trials: list[Job], data: ResidentData, plan: Plan) -> list[Outcome]:
    sent: list[object] = []
    MaskedTrainer(data, dataclasses.replace(plan, trials_per_stack=8), STACK_BYTES).train(trials, sent.append)
    fallbacks.extend(one for one in sent if isinstance(one, Notice))
    return sorted((one for one in sent if isinstance(one, Outcome)), key=lambda outcome: outcome.trial_id)


def unlike_towers(count: int, optimizers: Sequence[str] = ("adam",)) -> list[Job]:
    blocks = "SILU_64", "RESIDUAL_128", "GATED_SILU_128", "FIXED_OUTPUT_FULLY_CONNECTED_128"
    towers = zip(range(1, count + 1), itertools.permutations(blocks), itertools.cycle(optimizers))
    embeddings = "none", "piecewise", "periodic"
    return [
        job(
            tower[: 2 + n % 3],
            n,
            optimizer=optimizer,
            number_embedding=embeddings[n % 3],
            dropout_rate=n / 20,
        )
        for n, tower, optimizer in towers
    ]


def check_masks() -> Iterator[Check]:
    """Unlike towers share one program, and each trains as it does alone on the CPU."""
    data, plan, trials = made_up(TABLE, 500), Plan(6, 32, 3), unlike_towers(len(OPTIMIZERS), OPTIMIZERS)
    outcomes = train_masked(trials, data, plan)
    yield "unlike dense towers share a masked stack", None if outcomes else "none of them trained"
    for trial, outcome in zip(trials, outcomes, strict=False):
        alone = train_on_a_cpu(trial, data, plan).logits
        problem = against_the_cpu(trial, data, outcome) or mismatch(np.array(outcome.logits), np.array(alone))
        yield (
            f"masked, with {trial.candidate.hparams['optimizer']}: {' '.join(trial.candidate.architecture)}",
            problem,
        )


def check_memory() -> Iterator[Check]:
    """A stack is told of far more memory than there is."""
    if not (free := backend.free_device_bytes()):
        print("No device tells its free memory, so running out of it is not checked")
        return
    batch = 1 << 17
    members = free // (batch * 1024 * 4)  # one layer's output would fill the device
    trials = [job(("FIXED_OUTPUT_FULLY_CONNECTED_1024",) * 2, n) for n in range(members)]
    cache = WorkspaceCache()
    outcomes = evaluate_batch(
        trials, made_up(TABLE, 2000), Plan(2, batch, 2), stack_bytes=1 << 60, workspaces=cache
    )
    problem = next((outcome.reason for outcome in outcomes if outcome.reason), None)
    sizes = list(cache.largest_stacks.values())
    yield (
        f"a stack of {members} is halved to {sizes}",
        problem or (None if sizes else "memory did not run out"),
    )


def fit_rate(trial: Job, data: ResidentData, plan: Plan) -> float:
    host, training, validation = data.host, data.training_rows[0], data.validation_rows[0]
    model = build_model(trial.candidate, host.schema)
    model.compile("adam", keras.losses.SparseCategoricalCrossentropy(from_logits=True))
    examples, held_out = ((host.inputs[INPUT][rows], host.targets[rows]) for rows in (training, validation))

    def rate(epochs: int) -> float:
        start = time.perf_counter()
        model.fit(*examples, plan.batch_size, epochs, 0, validation_data=held_out, validation_batch_size=2048)
        return epochs * plan.validate_every / (time.perf_counter() - start)

    rate(1)  # compiles
    return statistics.median(rate(plan.steps // plan.validate_every) for _ in range(3))


def own_rate(trials: list[Job], data: ResidentData, plan: Plan) -> tuple[float, float]:
    """Steps a second of all members together; and the seconds that building and compiling took."""
    cache, rates, setups = WorkspaceCache(), [], []
    for _ in range(3):
        outcomes = evaluate_batch(trials, data, plan, stack_bytes=STACK_BYTES, workspaces=cache)
        setups.append(sum(one.seconds["build"] + one.seconds["compile"] for one in outcomes))
        seconds = sum(sum(one.seconds.values()) for one in outcomes) - setups[-1]
        rates.append(sum(one.steps for one in outcomes) * len(data.host.split) / seconds)
    return statistics.median(rates), setups[0]


def print_speed() -> None:
    scale = 8 if backend.has_accelerator() else 1
    print("| Tower | Members | Precision | `Model.fit`, steps/s | Phoenix | Ratio | Build and compile, s |")
    for name, shape, blocks, batch, epoch, stacks in (
        ("3 x 256, batch 256", TABLE, DENSE, 256, 100, ((1, 1), (1, 5), (scale, 5))),
        ("Convolutional, batch 128", IMAGES, CONVOLUTIONAL, 128, 5 * scale, ((1, 1),)),
    ):
        plan, rows = Plan(epoch * scale, batch, epoch), batch * epoch * 5 // 4
        peer = fit_rate(job(blocks), made_up(shape, rows), plan)
        for trials, folds in stacks:
            for mixed in (
                (False, True) if (trials, folds) == stacks[-1] and backend.has_bfloat16() else (False,)
            ):
                jobs = [job(blocks, n) for n in range(trials)]
                rate, setup = own_rate(
                    jobs, made_up(shape, rows, folds), dataclasses.replace(plan, mixed_precision=mixed)
                )
                cells = (
                    trials * folds,
                    "mixed" if mixed else "full",
                    f"{peer:,.0f}",
                    f"{rate:,.0f}",
                    f"{rate / peer:.1f}x",
                    f"{setup:.1f}",
                )
                print(f"| {name} | {' | '.join(map(str, cells))} |", flush=True)


def print_speed_of_masks() -> None:
    """Prints what a masked stack takes for eight unlike towers, beside a program for each."""
    trials, data = unlike_towers(8), made_up(TABLE, 8000, 5)
    plan = Plan(1000, 128, 50) if backend.has_accelerator() else Plan(4, 128, 2)
    print(f"| 8 unlike towers, 5 folds, {plan.steps:,} steps | Build and compile, s | The rest, s |")
    for name, outcomes in (
        ("A program for each", evaluate_batch(trials, data, plan, stack_bytes=STACK_BYTES)),
        ("A masked stack", train_masked(trials, data, plan)),
    ):
        setup = sum(one.seconds["build"] + one.seconds["compile"] for one in outcomes)
        print(f"| {name} | {setup:.1f} | {sum(sum(one.seconds.values()) for one in outcomes) - setup:.1f} |")


def take_fallbacks() -> str:
    """What was said of them since the last call."""
    said = " ".join(dict.fromkeys(notice.message for notice in fallbacks))
    fallbacks.clear()
    return said


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="blocks,stacks,masks,memory,speed")
    parser.add_argument(
        "--shard", default="0/1", help="I/N checks every Nth tower of blocks, from the Ith on"
    )
    arguments = parser.parse_args()
    parts, failures = arguments.only.split(","), 0
    device = "an accelerator" if backend.has_accelerator() else "the CPU: no accelerator was found"
    print(f"Keras {keras.__version__} with {keras.backend.backend()}, on {device}")
    checks = {
        "blocks": check_blocks(*map(int, arguments.shard.split("/"))),
        "stacks": check_stacks(),
        "masks": check_masks(),
        "memory": check_memory(),
    }
    if unknown := set(parts) - {*checks, "speed"}:
        parser.error(f"--only does not know {', '.join(unknown)}")
    for what, problem in itertools.chain(*(checks[part] for part in parts if part in checks)):
        problem = " ".join(filter(None, (take_fallbacks(), problem)))
        print(f"FAILED {what}: {problem}" if problem else f"ok {what}", flush=True)
        failures += bool(problem)
    if "speed" in parts:
        print_speed()
        print_speed_of_masks()
    if problem := take_fallbacks():
        print(f"FAILED speed: {problem}")
        failures += 1
    sys.exit(bool(failures))


if __name__ == "__main__":
    main()
