"""Test accuracy of a timed search with no spec, on images, speech, series and text. Run nothing beside it.

python scripts/benchmark_media.py FOLDER [--only cifar10-3k,spoken-digits] [--keep RUNS]

FOLDER holds images/, audio/ and sequences/; docs/benchmarks.md credits them. Fashion-MNIST is read from
Debian's dataset-fashion-mnist. The test data is first read by `phoenix evaluate`, after the search.
"""

import argparse
import gzip
import json
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
from commands import phoenix
from sklearn.model_selection import train_test_split

FASHION = Path("/usr/share/datasets/fashion-mnist")

Split = Callable[[Path, Path], tuple[Path, Path]]  # from the data's folder and a scratch one


def fashion(folder: Path, scratch: Path) -> tuple[Path, Path]:
    def read(name: str, header_bytes: int) -> np.ndarray:
        return np.frombuffer(gzip.decompress((FASHION / name).read_bytes()), np.uint8, offset=header_bytes)

    for part in ("train", "t10k"):
        x, y = read(f"{part}-images-idx3-ubyte.gz", 16), read(f"{part}-labels-idx1-ubyte.gz", 8)
        np.savez(scratch / part, x=x.reshape(-1, 28, 28)[:10_000], y=y[:10_000])
    return scratch / "train.npz", scratch / "t10k.npz"


def class_folders(name: str) -> Split:
    def split(folder: Path, scratch: Path) -> tuple[Path, Path]:
        files = sorted((folder / name).resolve().glob("*/*"))
        parts = train_test_split(
            files, test_size=0.25, random_state=0, stratify=[f.parent.name for f in files]
        )
        for part, some in zip(("seen", "unseen"), parts, strict=True):
            for file in some:
                (scratch / part / file.parent.name).mkdir(parents=True, exist_ok=True)
                (scratch / part / file.parent.name / file.name).symlink_to(file)
        return scratch / "seen", scratch / "unseen"

    return split


def two_files(pattern: str, train: str, test: str) -> Split:
    return lambda folder, scratch: (folder / pattern.format(train), folder / pattern.format(test))


# The split, the time limit and the target.
CASES: dict[str, tuple[Split, str, float]] = {
    "fashion-mnist": (fashion, "4m", 0.90),
    "cifar10-3k": (class_folders("images/cifar10-3k"), "4m", 0.73),
    "spoken-digits": (class_folders("audio/spoken-digits"), "3m", 0.95),
    "JapaneseVowels": (
        two_files("sequences/JapaneseVowels/JapaneseVowels_{}.ts", "TRAIN", "TEST"),
        "1m",
        0.96,
    ),
    "ud-english-ewt": (two_files("sequences/ud-english-ewt/en_ewt-ud-{}.conllu", "dev", "test"), "3m", 0.84),
}


def measure(name: str, folder: Path, scratch: Path) -> str:
    split, time_limit, target = CASES[name]
    scratch.mkdir(parents=True)
    train, test = split(folder, scratch)
    run, start = scratch / "run", time.monotonic()
    phoenix("search", "--data", train, "--time_limit", time_limit, "--out", run)
    seconds = time.monotonic() - start
    accuracy = json.loads(phoenix("evaluate", run, "--data", test, "--format", "json"))["accuracy"]
    trials = json.loads(phoenix("trials", run, "--format", "json"))
    completed = [trial for trial in trials if trial["state"] == "completed" and trial["id"] > 0]
    counts = f"{len(completed)} | {len({tuple(trial['architecture']) for trial in completed})}"
    return f"| {name} | {time_limit} | {accuracy:.1%} | {target:.0%} | {counts} | {seconds:.0f} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only", default=",".join(CASES))
    parser.add_argument("--keep", type=Path, help="a new folder for the splits and the runs")
    arguments = parser.parse_args()
    print("| Data | Budget | Test accuracy | Target | Completed trials | Architectures | Seconds |")
    print("|---" * 7 + "|")
    with tempfile.TemporaryDirectory() as scratch:
        for name in arguments.only.split(","):
            print(measure(name, arguments.folder, (arguments.keep or Path(scratch)) / name), flush=True)


if __name__ == "__main__":
    main()
