"""Distinct architectures a minute beside KerasTuner and a loop of `Model.fit`. Run nothing beside it.

python scripts/benchmark_throughput.py FOLDER PEERS_PYTHON [--seconds 300] [--only dense,first-result]
    [--tools Phoenix,KerasTuner,Model.fit]

FOLDER holds tables/ and images/cifar10-3k. PEERS_PYTHON has what peers.txt lists. Every tool searches one
space at random, on the same rows with a fifth held out, for the same steps with a validation an epoch, and
stops no trial early. Start-up is included. `first-result` times a search on credit-g beside `import keras`.
"""

import argparse
import contextlib
import json
import statistics
import subprocess
import sys
import tempfile
import threading
import time
import timeit
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import psutil
from commands import output_of, phase_shares, phoenix, watch_search
from PIL import Image
from splits import TABLES

SPACES: dict[str, dict[str, Any]] = {
    # These are 9,324 architectures. With one learning rate, no tool has a reason to train one twice.
    "dense": {
        "blocks": [
            f"{kind}_{width}" for kind in ("FIXED_OUTPUT_FULLY_CONNECTED", "SILU") for width in (64, 128, 256)
        ],
        "depths": [2, 5],
        "rates": [0.003, 0.003],
        "epochs": 8,
        "batch": 32,
        "strategy": "random_sample",  # `random` keeps to one depth.
    },
    "convolutional": {
        "blocks": ["CONV_BN_16", "CONV_BN_HALVING_16", "CONV_BN_32", "CONV_BN_HALVING_32"],
        "depths": [3, 3],
        "rates": [0.0001, 0.0256],
        "epochs": 4,
        "batch": 32,
        "strategy": "random",
    },
}
TOOLS = "Phoenix", "KerasTuner", "Model.fit"
TABLE_ROWS, IMAGE_SIDE, START_UPS, START_UP_LIMIT = 5000, 16, 3, "20s"


class Search(NamedTuple):
    trials: list[dict[str, Any]]  # the completed ones
    seconds: float
    first_result: float
    megabytes: int

    @property
    def architectures(self) -> int:
        return len({tuple(trial["architecture"]) for trial in self.trials})

    @property
    def rate(self) -> float:
        return 60 * self.architectures / self.seconds

    def __str__(self) -> str:
        if not self.trials:
            return f"no result in {self.seconds:.0f} s"
        depth = np.mean([len(trial["architecture"]) for trial in self.trials])
        return (
            f"{self.rate:.1f} architectures a minute ({self.architectures} in {len(self.trials)} trials and "
            f"{self.seconds:.0f} s, mean depth {depth:.1f}), "
            f"best loss {min(trial['objective'] for trial in self.trials):.3f}, "
            f"first result after {self.first_result:.1f} s, peak {self.megabytes:,} MB"
        )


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
    epoch, (low, high), (shallowest, deepest) = (
        rows * 4 // 5 // space["batch"],
        space["rates"],
        space["depths"],
    )
    return f"""strategy: "{space["strategy"]}" minimum_depth: {shallowest} maximum_depth: {deepest}
        blocks_to_use: {json.dumps(space["blocks"])} enable_fast_termination: false
        closing_ensemble {{ max_members: 1 }} training {{ patience: 0
        batch_size: {space["batch"]} validate_every: {epoch} train_steps: {epoch * space["epochs"]}
        optimizers: "adam" min_learning_rate: {low} max_learning_rate: {high} schedule: CONSTANT }}"""


def own_search(data: Path, spec_text: str, seconds: int) -> Search:
    file, run = data.with_name("spec.pbtxt"), data.with_name("run")
    file.write_text(spec_text)
    with np.load(data) as arrays:  # The peers validate on the last fifth, and other rows may be harder.
        cut = len(arrays["y"]) * 4 // 5
        for name, rows in (("train", slice(cut)), ("validation", slice(cut, None))):
            np.savez(data.with_stem(name), x=arrays["x"][rows], y=arrays["y"][rows])
    problem = "--data", data.with_stem("train"), "--validation_data", data.with_stem("validation")
    flags = "--spec", file, *problem, "--task", "classification", "--out", run
    watched = watch_search(*flags, "--time_limit", f"{seconds}s")
    listed = json.loads(phoenix("trials", run, "--format", "json"))
    towers = [trial for trial in listed if trial["state"] == "completed" and trial["kind"] == "tower"]
    steps = max((trial["steps"] for trial in towers), default=0)
    trials = [trial for trial in towers if trial["steps"] == steps]  # The time limit may cut the last ones.
    shares = ", ".join(f"{name} {share:.0%}" for name, share in phase_shares(listed).items())
    print(
        f"  Phoenix's workers: {shares}; coordinator {watched.coordinator_share:.1%}; {steps} steps a trial"
    )
    return Search(trials, watched.seconds, min(watched.results, default=np.nan), watched.peak_megabytes)


def peer_search(python: Path, tool: str, data: Path, space: dict[str, Any], seconds: int) -> Search:
    script, log = Path(__file__).with_name("tuner_peer.py"), data.with_name("peer.log")
    command = list(map(str, (python, script, tool, data, json.dumps(space), data.with_name("tuner"))))
    start, trials, times, size = time.monotonic(), [], [], 0
    with (
        log.open("w") as errors,
        subprocess.Popen(command, stdout=subprocess.PIPE, stderr=errors, text=True) as peer,
    ):
        timer = threading.Timer(seconds, peer.kill)
        timer.daemon = True
        timer.start()
        for line in peer.stdout or ():
            if line.startswith("trial "):
                trials.append(json.loads(line.removeprefix("trial ")))
                times.append(time.monotonic() - start)
                with contextlib.suppress(psutil.NoSuchProcess):
                    size = max(size, psutil.Process(peer.pid).memory_info().rss)
    if time.monotonic() - start < seconds:
        sys.exit(f"{tool} ended early:\n{log.read_text()}")
    return Search(trials, seconds, min(times, default=np.nan), size >> 20)


def compare(name: str, given: argparse.Namespace, scratch: Path) -> None:
    space, (features, labels), data = SPACES[name], examples(given.folder, name), scratch / "data.npz"
    np.savez(data, x=features, y=labels)
    print(name, flush=True)
    searches = {}
    for tool in given.tools.split(","):
        searches[tool] = (
            own_search(data, spec(space, len(labels)), given.seconds)
            if tool == "Phoenix"
            else peer_search(given.peers_python, tool, data, space, given.seconds)
        )
        print(f"  {tool}: {searches[tool]}", flush=True)
    own = searches.pop("Phoenix", None)
    for tool, search in searches.items():
        if own and search.trials:
            print(f"  Phoenix is {own.rate / search.rate:.1f} times as fast as {tool}", flush=True)


def time_first_result(folder: Path, scratch: Path) -> None:
    problem = "--data", folder / "tables/credit-g.csv", "--label", TABLES["credit-g"].label
    seconds: dict[str, list[float]] = {"first result": [], "import keras": []}
    for seed in range(START_UPS):
        flags = "--time_limit", START_UP_LIMIT, "--seed", seed, "--out", scratch / str(seed)
        seconds["first result"].append(min(watch_search(*problem, *flags).results, default=np.inf))
        seconds["import keras"].append(
            timeit.timeit(lambda: output_of(sys.executable, "-c", "import keras"), number=1)
        )
    for name, each in seconds.items():
        print(
            f"{name}: {statistics.median(each):.1f} s (median of {', '.join(f'{one:.1f}' for one in each)})"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("peers_python", type=Path)
    parser.add_argument("--seconds", type=int, default=300)
    parser.add_argument("--only", default=",".join(("first-result", *SPACES)))
    parser.add_argument("--tools", default=",".join(TOOLS))
    given = parser.parse_args()
    if unknown := set(given.tools.split(",")) - {*TOOLS} | set(given.only.split(",")) - {
        "first-result",
        *SPACES,
    }:
        parser.error(f"no tool or measurement is called {', '.join(sorted(unknown))}")
    for name in given.only.split(","):
        with tempfile.TemporaryDirectory() as scratch:
            if name in SPACES:
                compare(name, given, Path(scratch))
            else:
                time_first_result(given.folder, Path(scratch))


if __name__ == "__main__":
    main()
