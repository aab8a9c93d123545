"""Made-up data, and ways to run Phoenix, that several test files share."""

import csv
import io
import json
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from phoenix.planning.bundled import complete_spec
from phoenix.planning.dry_run import dry_run
from phoenix.planning.request import Request
from phoenix.spec.document import Document
from phoenix.spec.parser import parse_assignments, parse_file

FIXTURES = Path(__file__).parents[1] / "fixtures"
SMALL, LARGE = "FIXED_OUTPUT_FULLY_CONNECTED_64", "FIXED_OUTPUT_FULLY_CONNECTED_128"
# A tower of these blocks needs a compiled program of its own, as one of SMALL and LARGE does not.
COMPILED = [
    f"FULLY_CONNECTED_RESIDUAL_{join}"
    for join in ("CONCAT", "PROJECT", "CONCAT_BATCHNORM", "PROJECT_BATCHNORM")
]


@dataclass
class Result:
    code: int
    out: str
    err: str

    def ok(self):
        assert self.code == 0, self.err + self.out
        return self

    def json(self):
        return json.loads(self.ok().out)

    def rows(self):
        return list(csv.DictReader(io.StringIO(self.ok().out)))

    def mistake(self):
        assert (self.code, self.out) == (2, ""), self.err
        assert "Traceback" not in self.err
        return self.err


def command(*arguments):
    return [sys.executable, "-m", "phoenix", *map(str, arguments)]


def phoenix(*arguments, **options):
    """Runs a command in a process of its own, as a user does."""
    done = subprocess.run(command(*arguments), capture_output=True, text=True, timeout=300, **options)
    return Result(done.returncode, done.stdout, done.stderr)


def run_helper(name, *arguments, **options):
    """Runs a module of this package as a program, in a process of its own."""
    words = [sys.executable, "-m", f"helpers.{name}", *arguments]
    return subprocess.run(words, cwd=FIXTURES.parent, capture_output=True, text=True, timeout=600, **options)


def trials_of(cli, run="run"):
    listed = cli("trials", run, "--format", "json").json()
    return {trial["id"]: trial for trial in sorted(listed, key=lambda trial: trial["id"])}


def parse(text):
    return parse_file(text, "spec.pbtxt")


def request(text, *assignments):
    """Returns the valid spec that this text and these values of --set make."""
    return complete_spec(parse(text), parse_assignments(assignments))


def planned(spec):
    """Loads the data of what `request` returned, and plans a new search of it."""
    return dry_run(Request(Document("spec.pbtxt"), Document("--set"), Path("run")), spec)


def orchard(rows, seed=0):
    """A table whose `grade` and `price` follow from `size`, `sugar` and `soil`."""
    rng = np.random.default_rng(seed)
    size, sugar = rng.normal(70, 10, rows).round(1), rng.normal(12, 2, rows).round(2)
    soil = rng.choice(["clay", "loam", "sand"], rows)
    quality = (size - 70) / 10 + (sugar - 12) / 2 + 1.5 * (soil == "loam") + rng.normal(0, 0.3, rows)
    return pd.DataFrame(
        {
            "id": np.arange(rows) + 1000 * seed,
            "size": size,
            "sugar": np.where(rng.random(rows) < 0.05, np.nan, sugar),
            "soil": soil,
            "grade": np.where(quality > 0.5, "table", "cider"),
            "price": (5000 + 800 * quality).round(),
        }
    )


def write_orchard(path, rows, seed=0, label="grade"):
    orchard(rows, seed).drop(columns={"grade", "price"} - {label}).to_csv(path, index=False)
    return path
