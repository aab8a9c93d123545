"""Test loss of a timed search on each table, beside its peers' on the same split. Run nothing beside it.

python scripts/benchmark_tables.py FOLDER PEERS_PYTHON [--seconds 120] [--only adult,bank] [--keep RUNS]

FOLDER holds the tables that splits.py names; docs/benchmarks.md credits them. RUNS gets each table's split,
run folder and results. A result that is already there is not measured again.
"""

import argparse
import json
import shutil
import statistics
import tempfile
from pathlib import Path

from commands import output_of, phoenix, watch_search
from splits import LABEL, TABLES, write_split

# With the multiple of Phoenix's time that each may take. The trees end by themselves, long before.
PEERS = {"boosting": 1, "catboost": 1, "lightgbm": 1, "autokeras": 5}
Result = dict[str, float]


def test_loss(run: Path, trial: str) -> float:
    flags = "--data", run.parent / "test.csv", "--trial", trial, "--format", "json"
    scores = json.loads(phoenix("evaluate", run, *flags))
    return scores.get("log_loss", scores.get("rmse"))


def search(split: Path, task: str, seconds: int) -> Result:
    run = split / "run"
    shutil.rmtree(run, ignore_errors=True)
    problem = "--data", split / "train.csv", "--label", LABEL, "--task", task
    watched = watch_search(*problem, "--time_limit", f"{seconds}s", "--out", run)
    return {
        "loss": test_loss(run, "best"),
        "best_tower": test_loss(run, "best_tower"),
        "trials": len(watched.results),
        "first_result": next(iter(watched.results), watched.seconds),
        "coordinator": watched.coordinator_share,
        "seconds": watched.seconds,
    }


def result(tool: str, split: Path, task: str, seconds: int, peers_python: Path) -> Result:
    file, script = split / f"{tool}.json", Path(__file__).with_name("table_peers.py")
    if not file.exists():
        file.write_text(
            json.dumps(search(split, task, seconds))
            if tool == "phoenix"
            else output_of(peers_python, script, tool, split, task, seconds * PEERS[tool])
        )
    return json.loads(file.read_text())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("peers_python", type=Path)
    parser.add_argument("--seconds", type=int, default=120)
    parser.add_argument("--only", default=",".join(TABLES))
    parser.add_argument("--peers", default=",".join(PEERS))
    parser.add_argument("--keep", type=Path)
    given = parser.parse_args()
    ratios: dict[str, list[float]] = {
        name: [] for name in (*filter(None, given.peers.split(",")), "best tower")
    }
    print(f"| Table | Phoenix | {' | '.join(ratios)} | Trials | First result, s | Coordinator | Seconds |")
    with tempfile.TemporaryDirectory() as scratch:
        for name in given.only.split(","):
            split, source = Path(given.keep or scratch) / name, TABLES[name]
            write_split(given.folder / f"{name}.csv", source, split)
            own, *peers = (
                result(tool, split, source.task, given.seconds, given.peers_python)
                for tool in ("phoenix", *list(ratios)[:-1])
            )
            losses = [*(peer["loss"] for peer in peers), own["best_tower"]]
            for of_peer, loss in zip(ratios.values(), losses, strict=True):
                of_peer.append(own["loss"] / loss)
            cells = " | ".join(f"{loss:,.5g}" for loss in (own["loss"], *losses))
            pace = "{trials} | {first_result:.1f} | {coordinator:.1%} | {seconds:.1f}".format_map(own)
            print(f"| {name} | {cells} | {pace} |", flush=True)
    for name, of_peer in ratios.items():
        wins, mean = sum(ratio < 1 for ratio in of_peer), statistics.geometric_mean(of_peer)
        print(f"Against {name}: lower on {wins} of {len(of_peer)}, and {mean:.3f} times its loss")


if __name__ == "__main__":
    main()
