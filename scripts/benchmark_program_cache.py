"""Runs one search twice, and prints what its workers spent on compiling with an empty and a filled cache.

KERAS_BACKEND=jax python scripts/benchmark_program_cache.py [--trials 6]

Every tower of the search needs a program of its own. Run it on an idle machine.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

SPEC = """
data { path: "sklearn:digits" label: "target" }
blocks_to_use: ["FULLY_CONNECTED_RESIDUAL_PROJECT_BATCHNORM", "FULLY_CONNECTED_RESIDUAL_CONCAT"]
minimum_depth: 3
maximum_depth: 3
strategy: "random"
training { folds: 1 train_steps: 100 }
closing_ensemble { max_members: 1 }
resources { workers: 1 threads_per_worker: 1 }
"""


def phoenix(*arguments: object) -> str:
    command = [sys.executable, "-m", "phoenix", *map(str, arguments)]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=6)
    trials = parser.parse_args().trials
    with tempfile.TemporaryDirectory() as folder:
        os.environ["XDG_CACHE_HOME"], spec = folder, Path(folder, "spec.pbtxt")
        spec.write_text(SPEC)
        print("| Run | Compiling, s | The whole search, CPU s |")
        for name in ("First", "Second"):
            before = sum(os.times()[2:4])
            phoenix("search", "--spec", spec, "--max_trials", trials, "--out", run := Path(folder, name))
            spent = sum(os.times()[2:4]) - before
            listed = json.loads(phoenix("trials", run, "--format", "json"))
            print(f"| {name} | {sum(trial['seconds']['compile'] for trial in listed):.1f} | {spent:.1f} |")


if __name__ == "__main__":
    main()
