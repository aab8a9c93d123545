"""One image search with successive halving and one without. Run nothing beside it.

python scripts/benchmark_halving.py FOLDER [--trials 30] [--steps 1620] [--size 16] [--strategy random]

FOLDER has a folder of images for each class. Under random search, both draw the same candidates.
"""

import argparse
import json
import tempfile
import time
from pathlib import Path

from commands import phoenix

from phoenix.runs.journal import read_journal

# No suggestions, which are never stopped; and no ensemble, so that the score is one tower's.
SPEC = """
minimum_depth: 3
blocks_to_use: ["CONV_BN_HALVING_16", "CONV_BN_HALVING_32", "CONV_BN_HALVING_64", "CONV_BN_32"]
blocks_to_use: ["RESIDUAL_BN", "INVERTED_BOTTLENECK", "SQUEEZE_EXCITATION"]
training { warmup_fraction: 0.15 weight_decays: [0.5, 0.05] shifts: [0.06, 0] flips: [0.5, 0] }
closing_ensemble { max_members: 1 }
"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--trials", default="30")
    parser.add_argument("--steps", default="1620")
    parser.add_argument("--size", default="16")
    parser.add_argument("--strategy", default="random")
    given = parser.parse_args()
    print("| Halving | Best log-loss | Found after, s | Whole search, s | Stopped | Steps |")
    print("|---" * 6 + "|")
    with tempfile.TemporaryDirectory() as scratch:
        (spec := Path(scratch, "spec.pbtxt")).write_text(SPEC)
        for halving in ("false", "true"):
            run, start = Path(scratch, halving), time.monotonic()
            flags = "--max_trials", given.trials, "--train_steps", given.steps, "--strategy", given.strategy
            fields = f"enable_fast_termination: {halving} data.image_size: {given.size}"
            phoenix("search", "--spec", spec, "--data", given.folder, *flags, "--set", fields, "--out", run)
            seconds, trials = time.monotonic() - start, json.loads(phoenix("trials", run, "--format", "json"))
            best, records = trials[0]["objective"], read_journal(run / "journal.jsonl")
            found = next(r["elapsed"] for r in records if r.get("fields", {}).get("objective") == best)
            stopped, steps = sum(t["state"] == "stopped" for t in trials), sum(t["steps"] for t in trials)
            print(
                f"| {halving} | {best:.4f} | {found:.0f} | {seconds:.0f} | {stopped} | {steps:,} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
