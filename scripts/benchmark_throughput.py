"""Finished trials a minute beside KerasTuner, start-up included. Run nothing beside it.

python scripts/benchmark_throughput.py FOLDER PEERS_PYTHON [--seconds 300] [--only dense] [--peerless]

FOLDER holds tables/letter.csv and images/cifar10-3k. Both sides search one space at random, on the same rows
with a fifth held out, for the same steps with a validation an epoch, and stop no trial early.
"""

import argparse
import json
import statistics
import subprocess
import tempfile
import threading
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from commands import Watched, phoenix, watch_search
from PIL import Image

SPACES: dict[str, dict[str, Any]] = {
    "dense": {
        "blocks": [f"FIXED_OUTPUT_FULLY_CONNECTED_{width}" for width in (64, 128, 256)],
        "dropouts": [step / 20 for step in range(11)],
        "epochs": 8,
    },
    "convolutional": {
        "blocks": ["CONV_BN_16", "CONV_BN_HALVING_16", "CONV_BN_32", "CONV_BN_HALVING_32"],
        "dropouts": [0.0],
        "epochs": 4,
    },
}
COMMON = {"depth": 3, "batch": 32, "rates": [0.0001, 0.0256]}
TABLE_ROWS, IMAGE_SIDE = 5000, 16


def examples(folder: Path, space: str) -> tuple[np.ndarray, np.ndarray]:
    """Shuffled, since KerasTuner holds out the last rows."""
    if space == "dense":
        frame = pd.read_csv(folder / "tables/letter.csv")[:TABLE_ROWS]
        labels = frame.pop("letter")
        features = ((frame - frame.mean()) / frame.std()).to_numpy("float32")
    else:
        files = sorted((folder / "images/cifar10-3k").glob("*/*.jpg"))
        labels = [file.parent.name for file in files]
        features = np.stack(
            [np.asarray(Image.open(file).convert("RGB").resize((IMAGE_SIDE,) * 2)) for file in files]
        )
    order = np.random.default_rng(0).permutation(len(features))
    return features[order], np.unique(labels, return_inverse=True)[1][order]


def spec(space: dict[str, Any], rows: int) -> str:
    epoch, (low, high), dropouts = rows * 4 // 5 // space["batch"], space["rates"], space["dropouts"][1:]
    text = f"""strategy: "random" minimum_depth: {space["depth"]} blocks_to_use: {json.dumps(space["blocks"])}
        enable_fast_termination: false training {{ folds: 1 holdout_fraction: 0.2 patience: 0
        batch_size: {space["batch"]} validate_every: {epoch} train_steps: {epoch * space["epochs"]}
        min_learning_rate: {low} max_learning_rate: {high} schedule: CONSTANT }}"""
    if dropouts:
        text += f""" apply_dropouts_between_blocks: true
            learning_spec {{ min_dropout: {dropouts[0]} max_dropout: {dropouts[-1]} }}"""
    return text


def tuner_losses(python: Path, data: Path, space: dict[str, Any], seconds: int) -> list[float]:
    command: list[str | Path] = [
        python,
        Path(__file__).with_name("tuner_peer.py"),
        data,
        json.dumps(space),
        data.parent / "tuner",
    ]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as tuner:
        threading.Timer(seconds, tuner.kill).start()
        return [float(line.split()[2]) for line in tuner.stdout or () if line.startswith("trial COMPLETED")]


def describe(watched: Watched, trials: list[dict[str, Any]]) -> str:
    phases = pd.DataFrame([trial["seconds"] for trial in trials]).sum()
    hundreds = range(100, len(trials) + 1, 100)
    sizes = [
        statistics.median(size for done, size in watched.megabytes if end - 100 < done <= end)
        for end in hundreds
    ]
    return (
        f"  first result after {watched.results[0]:.1f} s; coordinator {watched.coordinator_share:.1%}\n"
        f"  workers: {', '.join(f'{name} {share:.0%}' for name, share in (phases / phases.sum()).items())}\n"
        f"  MB in each hundred trials: {sizes}"
    )


def compare(name: str, given: argparse.Namespace, scratch: Path) -> None:
    space, (features, labels), data = (
        SPACES[name] | COMMON,
        examples(given.folder, name),
        scratch / "data.npz",
    )
    np.savez(data, x=features, y=labels)
    (scratch / "spec.pbtxt").write_text(spec(space, len(labels)))
    flags = (
        "--spec",
        scratch / "spec.pbtxt",
        "--data",
        data,
        "--task",
        "classification",
        "--out",
        scratch / "run",
    )
    watched = watch_search(*flags, "--time_limit", f"{given.seconds}s")
    listed = json.loads(phoenix("trials", scratch / "run", "--format", "json"))
    trials = [trial for trial in listed if trial["state"] == "completed" and trial["kind"] == "tower"]
    towers, rate = len({tuple(trial["architecture"]) for trial in trials}), 60 * len(trials) / watched.seconds
    print(
        f"{name}: Phoenix {rate:.1f} a minute ({len(trials)} of {towers} towers), "
        f"best loss {trials[0]['objective']:.3f}"
    )
    print(describe(watched, trials), flush=True)
    if not given.peerless:
        losses = tuner_losses(given.peers_python, data, space, given.seconds)
        peer = 60 * len(losses) / given.seconds
        print(
            f"  KerasTuner {peer:.1f} a minute ({len(losses)}), "
            f"best loss {min(losses):.3f}; ratio {rate / peer:.1f}",
            flush=True,
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("peers_python", type=Path)
    parser.add_argument("--seconds", type=int, default=300)
    parser.add_argument("--only", default=",".join(SPACES))
    parser.add_argument("--peerless", action="store_true", help="for profiling")
    given = parser.parse_args()
    for name in given.only.split(","):
        with tempfile.TemporaryDirectory() as scratch:
            compare(name, given, Path(scratch))


if __name__ == "__main__":
    main()
