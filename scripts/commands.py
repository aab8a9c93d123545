"""Runs the commands that benchmarks time."""

import contextlib
import subprocess
import sys
import threading
import time
from dataclasses import dataclass, field

import psutil

_SAMPLE_SECONDS = 0.25


def output_of(*command: object) -> str:
    result = subprocess.run(list(map(str, command)), capture_output=True, text=True, check=False)
    if result.returncode:
        sys.exit(result.stderr)
    return result.stdout


def phoenix(*arguments: object) -> str:
    return output_of(sys.executable, "-m", "phoenix", *arguments)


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


def watch_search(*arguments: object) -> Watched:
    watched, start, lines = Watched(), time.monotonic(), []
    command = [sys.executable, "-m", "phoenix", "search", *map(str, arguments)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as search:
        coordinator = psutil.Process(search.pid)

        def sample() -> None:
            while search.poll() is None:
                with contextlib.suppress(psutil.NoSuchProcess):
                    size = sum(one.memory_info().rss for one in (coordinator, *coordinator.children()))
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
