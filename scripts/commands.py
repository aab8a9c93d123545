"""Runs the commands that benchmarks time."""

import contextlib
import os
import subprocess
import sys
import threading
import time
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import psutil

_SAMPLE_SECONDS = 0.25


def _importing(checkout: Path | None) -> dict[str, Any]:
    """Returns the options with which a process, and its workers, import Phoenix from another checkout."""
    return {"cwd": checkout, "env": os.environ | {"PYTHONPATH": str(checkout)}} if checkout else {}


def output_of(*command: object, checkout: Path | None = None, log: Path | None = None) -> str:
    result = subprocess.run(
        list(map(str, command)), capture_output=True, text=True, check=False, **_importing(checkout)
    )
    if log:
        log.write_text(result.stderr)
    if result.returncode:
        sys.exit(result.stderr)
    return result.stdout


def phoenix(*arguments: object, checkout: Path | None = None) -> str:
    return output_of(sys.executable, "-m", "phoenix", *arguments, checkout=checkout)


def phase_shares(trials: list[dict[str, Any]]) -> dict[str, float]:
    """Returns each phase's share of the workers' time, from what `trials --format json` lists."""
    seconds: Counter[str] = Counter()
    for trial in trials:
        seconds.update(trial["seconds"])
    return {phase: spent / seconds.total() for phase, spent in seconds.items() if spent}


@dataclass
class Watched:
    seconds: float = 0
    coordinator_seconds: float = 0  # of the CPU
    results: list[float] = field(default_factory=list)  # when each completed trial was on the screen
    megabytes: list[tuple[int, int]] = field(default_factory=list)  # of all processes, after so many trials

    @property
    def coordinator_share(self) -> float:
        return self.coordinator_seconds / self.seconds

    @property
    def peak_megabytes(self) -> int:
        return max(size for _, size in self.megabytes)


def watch_search(*arguments: object, checkout: Path | None = None) -> Watched:
    watched, start, lines = Watched(), time.monotonic(), []
    command = [sys.executable, "-m", "phoenix", "search", *map(str, arguments)]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, **_importing(checkout)
    ) as search:
        coordinator = psutil.Process(search.pid)

        def sample() -> None:
            while search.poll() is None:
                with contextlib.suppress(psutil.NoSuchProcess):
                    size = sum(
                        one.memory_info().rss for one in (coordinator, *coordinator.children(recursive=True))
                    )
                    watched.megabytes.append((len(watched.results), size >> 20))
                    watched.coordinator_seconds = sum(coordinator.cpu_times()[:2])
                time.sleep(_SAMPLE_SECONDS)

        threading.Thread(target=sample, daemon=True).start()
        for line in search.stdout or ():
            lines.append(line)
            if line.startswith("[") and " completed: " in line:
                watched.results.append(time.monotonic() - start)
    if search.returncode:
        sys.exit("".join(lines))
    watched.seconds = time.monotonic() - start
    return watched
