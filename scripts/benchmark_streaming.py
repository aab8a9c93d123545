"""Peak memory of a search as its images grow tenfold past the budget. Linux only.

The peak is of the resident memory of the coordinator and its worker together, sampled four times a second.
The peer is the same search with memory enough to hold the data.
"""

import tempfile
from pathlib import Path

import numpy as np
from commands import watch_search

MEMORY_MB = 256  # of which the data may take a quarter
SIDE, BUDGET_ROWS = 64, (MEMORY_MB << 18) // (64 * 64 * 3)
TOWER = 'replay { towers { architecture: ["AVERAGE_POOL_4X4", "CONV_BN_HALVING_16"] } }'


def peak_megabytes(data: Path, rows: int, memory_mb: int) -> int:
    resources = f'resources {{ memory_mb: {memory_mb} cache_dir: "{data.parent}" }}'
    flags = "--train_steps", rows // 32, "--batch_size", 32, "--set", TOWER, "--set", resources
    return watch_search("--data", data, "--out", f"{data}-{memory_mb}", *flags).peak_megabytes


def main() -> None:
    print("| Data, MB | Peak MB, streamed | Peak MB, in memory |\n|---|---|---|")
    for multiple in (1.2, 12):
        rows = int(multiple * BUDGET_ROWS)
        with tempfile.TemporaryDirectory() as scratch:
            x = np.random.default_rng(0).integers(256, size=(rows, SIDE, SIDE, 3), dtype=np.uint8)
            np.savez(data := Path(scratch, "images.npz"), x=x, y=np.arange(rows) % 2)
            peaks = [peak_megabytes(data, rows, memory) for memory in (MEMORY_MB, 100 * MEMORY_MB)]
            print(f"| {x.nbytes >> 20:,} | {peaks[0]:,} | {peaks[1]:,} |", flush=True)


if __name__ == "__main__":
    main()
