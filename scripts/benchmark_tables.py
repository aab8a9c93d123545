"""Test loss of a timed search on each table, beside its peers' on the same split. Run nothing beside it.

python scripts/benchmark_tables.py FOLDER PEERS_PYTHON [--tools phoenix,phoenix:15,earlier,autogluon]
    [--earlier CHECKOUT] [--seconds 120] [--seeds 0,1,2] [--only adult,arcene] [--keep RUNS] [--again]

FOLDER holds tables/ and awkward-tables/arcene.csv; docs/benchmarks.md credits them. PEERS_PYTHON has what
peers-tables.txt lists. A tool's own seconds may follow its name. `earlier` is the Phoenix in CHECKOUT.
A seed is the tools', and changes no split.

RUNS gets each table's split, run folder and results. A result that is already there is not measured again,
except with --again. The report covers every result in RUNS, so --tools "" only prints it.
"""

import argparse
import json
import shutil
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from commands import output_of, phase_shares, phoenix, watch_search
from splits import LABEL, TABLES, Source, read_table, write_parts
from table_report import print_report

OWN, PEERS, WIDE_PEERS = (
    ("phoenix", "earlier"),
    ("autogluon", "catboost", "realmlp", "boosting"),
    ("logistic",),
)
WIDE_SPLITS = {"arcene": 5, "mostly-noise": 1}
Result = dict[str, float]


class Measurement(NamedTuple):
    split: Path
    task: str
    tool: str
    seconds: int
    seed: int

    @property
    def file(self) -> Path:
        return self.split / f"{self.tool}-{self.seconds}s-seed{self.seed}.json"


def mostly_noise(rows: int = 500, columns: int = 2000, useful: int = 10) -> pd.DataFrame:
    """Draws two classes from a logistic model of a few of the columns."""
    rng = np.random.default_rng(0)
    features = rng.standard_normal((rows, columns)).round(4)
    logits = features[:, rng.choice(columns, useful, replace=False)] @ rng.standard_normal(useful)
    labels = (logits + rng.logistic(size=rows) > 0).astype(int)
    return pd.DataFrame(features).add_prefix("x").assign(**{LABEL: labels})


def write_splits(name: str, folder: Path, runs: Path) -> tuple[list[Path], str]:
    """Returns the splits' folders, and the task."""
    if name in TABLES:
        source, splits = TABLES[name], [runs / name]
        frame = read_table(folder / f"tables/{name}.csv", source)
    else:
        source, splits = Source(LABEL), [runs / f"{name}-{seed}" for seed in range(WIDE_SPLITS[name])]
        frame = pd.read_csv(folder / "awkward-tables/arcene.csv") if name == "arcene" else mostly_noise()
    for seed, split in enumerate(splits):
        write_parts(frame, source.task, split, seed)
    return splits, source.task


def search(one: Measurement, run: Path, checkout: Path | None) -> Result:
    def test_loss(trial: str) -> float:
        flags = "--data", one.split / "test.csv", "--trial", trial, "--format", "json"
        scores = json.loads(phoenix("evaluate", run, *flags, checkout=checkout))
        return scores.get("log_loss", scores.get("rmse"))

    shutil.rmtree(run, ignore_errors=True)
    problem = "--data", one.split / "train.csv", "--label", LABEL, "--task", one.task, "--seed", one.seed
    watched = watch_search(*problem, "--time_limit", f"{one.seconds}s", "--out", run, checkout=checkout)
    trials = json.loads(phoenix("trials", run, "--format", "json", checkout=checkout))
    return {
        "loss": test_loss("best"),
        "seconds": watched.seconds,
        "best_tower": test_loss("best_tower"),
        "trials": len(watched.results),
        "first_result": next(iter(watched.results), watched.seconds),
        "compiling": phase_shares(trials).get("compile", 0),
        "coordinator": watched.coordinator_share,
        "megabytes": watched.peak_megabytes,
    }


def measure(one: Measurement, given: argparse.Namespace, scratch: Path) -> Result:
    if one.tool in OWN:
        # Other benchmarks start from this one run of each table.
        is_kept = (one.tool, one.seconds, one.seed) == ("phoenix", given.seconds, 0)
        checkout = given.earlier.resolve() if one.tool == "earlier" else None
        return search(one, (one.split if is_kept else scratch) / "run", checkout)
    command = given.peers_python, Path(__file__).with_name("table_peers.py"), one.tool, one.split, one.task
    log = one.file.with_suffix(".log")
    return json.loads(output_of(*command, one.seed, time.time(), one.seconds, log=log))


def parse_arguments() -> argparse.Namespace:
    def names(text: str) -> list[str]:
        return [name for name in text.split(",") if name]

    def tools(text: str) -> list[tuple[str, int]]:
        return [
            (tool, int(seconds or 0)) for tool, _, seconds in (name.partition(":") for name in names(text))
        ]

    def seeds(text: str) -> list[int]:
        return list(map(int, names(text)))

    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("peers_python", type=Path)
    parser.add_argument("--tools", type=tools, default=",".join(("phoenix", *PEERS, *WIDE_PEERS)))
    parser.add_argument("--earlier", type=Path)
    parser.add_argument("--seconds", type=int, default=120)
    parser.add_argument("--seeds", type=seeds, default="0")
    parser.add_argument("--only", type=names, default=[*TABLES, *WIDE_SPLITS])
    parser.add_argument("--keep", type=Path)
    parser.add_argument("--again", action="store_true")
    given = parser.parse_args()
    chosen = {tool for tool, _ in given.tools}
    if unknown := chosen - {*OWN, *PEERS, *WIDE_PEERS} | set(given.only) - {*TABLES, *WIDE_SPLITS}:
        parser.error(f"no tool or table is called {', '.join(sorted(unknown))}")
    if "earlier" in chosen and not (given.earlier and (given.earlier / "phoenix").is_dir()):
        parser.error("the tool `earlier` needs --earlier with a checkout of Phoenix")
    return given


def main() -> None:
    given = parse_arguments()
    with tempfile.TemporaryDirectory() as scratch:
        runs = Path(given.keep or scratch).resolve()
        for name in given.only if given.tools else ():
            splits, task = write_splits(name, given.folder, runs)
            suited = *OWN, *(PEERS if name in TABLES else WIDE_PEERS)
            wanted = [
                Measurement(split, task, tool, seconds or given.seconds, seed)
                for split in splits
                for seed in given.seeds
                for tool, seconds in given.tools
                if tool in suited
            ]
            for one in wanted:
                if given.again or not one.file.exists():
                    result = measure(one, given, Path(scratch))
                    one.file.write_text(
                        json.dumps({"table": name, "tool": f"{one.tool} {one.seconds} s"} | result)
                    )
                    print(f"{one.split.name} {one.file.stem}: {json.dumps(result)}", file=sys.stderr)
        results = [json.loads(file.read_text()) for file in sorted(runs.glob("*/*-seed*.json"))]
    for tables in (TABLES, WIDE_SPLITS):
        print_report(results, [name for name in tables if name in given.only])


if __name__ == "__main__":
    main()
