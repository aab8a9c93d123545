"""Times `phoenix export` in each float format, start-up and check included, beside `import keras` alone.

python scripts/benchmark_exports.py RUN... [--formats keras,onnx] [--repeats 3] [--peer CHECKOUT]

With --peer, the same exports by another checkout of Phoenix are timed too. Run it on an idle machine.
"""

import argparse
import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[1]
FORMATS = "keras,saved_model,tflite,onnx,source,mlflow"


def timed(words: list[str], checkout: Path, repeats: int) -> str:
    """Returns the median wall time of a Python command, and the CPU time of all of its processes."""
    walls, before = [], resource.getrusage(resource.RUSAGE_CHILDREN)
    for _ in range(repeats):
        with tempfile.TemporaryDirectory() as folder:
            environment, start = os.environ | {"PYTHONPATH": str(checkout)}, time.monotonic()
            done = subprocess.run([sys.executable, *words], cwd=folder, env=environment, capture_output=True)
            walls.append(time.monotonic() - start)
        if done.returncode:
            print(done.stderr.decode(errors="replace"), file=sys.stderr)
            return "failed"
    cpu = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - sum(before[:2])
    return f"{statistics.median(walls):.1f} s ({cpu / repeats:.1f} s of CPU)"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", type=Path, nargs="+")
    parser.add_argument("--formats", default=FORMATS)
    parser.add_argument("--repeats", type=int, default=1)
    parser.add_argument("--peer", type=Path)
    arguments = parser.parse_args()
    checkouts = [CHECKOUT, *([arguments.peer.resolve()] if arguments.peer else [])]
    print(f"`import keras` alone: {timed(['-c', 'import keras'], CHECKOUT, arguments.repeats)}\n")
    print(f"| Run | Format | Export |{' By the peer |' * bool(arguments.peer)}")
    print(f"|---|---{'|---' * len(checkouts)}|")
    for run in arguments.runs:
        for form in arguments.formats.split(","):
            words = [
                "-m",
                "phoenix",
                "export",
                str(run.resolve()),
                "--format",
                form,
                "--out",
                f"model.{form}",
            ]
            cells = " | ".join(timed(words, checkout, arguments.repeats) for checkout in checkouts)
            print(f"| {run} | {form} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
