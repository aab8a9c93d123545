"""What a teacher and a snapshot are worth, on the runs that `benchmark_tables.py --keep RUNS` left.

python scripts/benchmark_reuse.py RUNS [--only adult,bank]

It counts steps and losses, not seconds.
"""

import argparse
import dataclasses
import math
import statistics
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from commands import phoenix
from splits import TABLES

from phoenix.api.requests import search_request
from phoenix.core.architecture import Architecture, BlockNames
from phoenix.core.candidate import Candidate
from phoenix.core.hyperparameters import Value
from phoenix.ensembling import transfer
from phoenix.ensembling.options import TransferOptions
from phoenix.executors.messages import Setup
from phoenix.planning.bundled import complete_spec
from phoenix.planning.dry_run import dry_run
from phoenix.serving.predictor import Predictor
from phoenix.training.evaluate import evaluate_batch
from phoenix.training.jobs import Job, Outcome, Progress
from phoenix.training.resident import ResidentData

NARROW, WIDE = "FIXED_OUTPUT_FULLY_CONNECTED_64", "FIXED_OUTPUT_FULLY_CONNECTED_128"
LESSONS = {  # with one seed
    "labels": ("--strength", "0"),
    "real": ("--synthetic_rows", "0"),
    "synthetic": (),
}
HPARAMS: dict[str, Value] = {
    "optimizer": "adam",
    "learning_rate": 0.006,
    "dropout_rate": 0.1,
    "weight_decay": 0.02,
}
CHILDREN = {"deeper": (WIDE, WIDE, WIDE), "other last block": (WIDE, NARROW), "half the rate": (WIDE, WIDE)}
TOLERANCE = 1.02  # the loss to reach, over the cold child's lowest


def students(folder: Path) -> str:
    def distil(name: str) -> None:
        flags = "--architecture", f"{NARROW},{NARROW}", "--out", folder / name, *LESSONS[name]
        phoenix("distill", folder / "run", *flags)

    def test(name: str) -> tuple[float, int]:
        model = Predictor(folder / name)
        scores = model.evaluate(str(folder / "test.csv"))
        return scores.get("log_loss") or scores["rmse"] or math.nan, model.trial.parameters or 0

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(distil, LESSONS))
    (teacher, large), (alone, small), *taught = map(test, ["run", *LESSONS])
    ratios = " | ".join(f"{loss / alone:.3f}" for loss in (*(loss for loss, _ in taught), teacher))
    return f"| {folder.name} | {alone:,.5g} | {ratios} | {large / small:.0f} |"


def train(setup: Setup, data: ResidentData, job: Job) -> tuple[Outcome, dict[int, float]]:
    """With the folds' mean lowest validation loss so far, by step."""
    curve: dict[int, float] = {}

    def record(reports: list[Progress]) -> list[int]:
        curve.update({report.step: report.loss for report in reports if report.loss is not None})
        return []

    (outcome,) = evaluate_batch([job], data, setup.plan, stack_bytes=1 << 30, monitor=record)
    return outcome, curve


def snapshots(folder: Path) -> str:
    request = search_request(folder / "run/spec.pbtxt")
    setup = dry_run(request, complete_spec(request.spec, request.flags)).worker_setup(1)
    data, origin = ResidentData(setup.data), (WIDE, WIDE)
    parent = train(setup, data, Job(1, Candidate(Architecture(origin), HPARAMS), 1))[0].weights or {}

    def compare(blocks: BlockNames) -> tuple[str, float]:
        hparams = HPARAMS | ({"learning_rate": 0.003} if blocks == origin else {})
        job, options = Job(2, Candidate(Architecture(blocks), hparams), 2), TransferOptions("snapshot")
        start = {
            name: [w] for name, w in parent.items() if transfer.corresponds(options, name, origin, blocks)
        }
        cold, warm = (train(setup, data, one)[1] for one in (job, dataclasses.replace(job, start=start)))
        goal = TOLERANCE * min(cold.values())
        steps = [
            next((f"{n:,}" for n, loss in curve.items() if loss <= goal), "never") for curve in (cold, warm)
        ]
        return " to ".join(steps), min(warm.values()) / min(cold.values())

    cells, ratios = zip(*map(compare, CHILDREN.values()), strict=True)
    return f"| {folder.name} | {' | '.join(cells)} | {statistics.geometric_mean(ratios):.3f} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", type=Path)
    parser.add_argument("--only", default=",".join(TABLES))
    arguments = parser.parse_args()
    for measure, titles in (
        (students, ["Labels alone", "Real rows", "Synthetic rows too", "The teacher", "Its size"]),
        (snapshots, [*(name.capitalize() for name in CHILDREN), "Lowest loss"]),
    ):
        print(f"\n| Table | {' | '.join(titles)} |\n|---{'|---' * len(titles)}|")
        for name in arguments.only.split(","):
            print(measure(arguments.runs / name), flush=True)


if __name__ == "__main__":
    main()
