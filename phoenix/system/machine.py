"""Finds the cores, memory and GPUs that this process may use within its container and its Slurm job."""

import itertools
import os
import platform
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Literal

from phoenix.system import drivers
from phoenix.system.loading import backend_name

_OWN_CGROUPS, _CGROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")


def cores() -> int:
    """Returns the number of cores that this process may use."""
    import joblib  # it honours affinity and cgroup quotas, but is slow to import

    # Slurm confines a job to its share only where the site has set that up.
    counts = joblib.cpu_count(), _count("SLURM_CPUS_PER_TASK"), _count("SLURM_CPUS_ON_NODE")
    return min(filter(None, counts))


def processor() -> str:
    """Returns the CPU's model name, or else its architecture."""
    named = re.search(r"^model name\s*: (.+)", _read(Path("/proc/cpuinfo")), re.MULTILINE)
    return named[1] if named else platform.machine()


def instruction_sets() -> frozenset[str]:
    """Returns the names that Linux gives to the extensions of an x86 CPU, such as "avx2"."""
    listed = re.search(r"^flags\s*: (.+)", _read(Path("/proc/cpuinfo")), re.MULTILINE)
    return frozenset(listed[1].split() if listed else ())


def memory_bytes() -> int:
    """Returns the memory that this process and its children may use."""
    cpus = _count("SLURM_CPUS_ON_NODE") or 1
    megabytes = _count("SLURM_MEM_PER_NODE") or cpus * _count("SLURM_MEM_PER_CPU")
    physical = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    return min(physical, megabytes << 20 or physical, *_cgroup_limits())


def visible_gpus() -> list[str]:
    """Returns the GPUs, MIG slices or TPU chips that this process may use, without loading a back end."""
    may_use_tpus = backend_name() == "jax" and os.environ.get("JAX_PLATFORMS") != "cpu"
    if may_use_tpus and (chips := drivers.tpu_chips()):
        return chips
    if is_job_without_gpus():
        return []
    if (listed := _listed_gpus()) is None:
        return _keep_those_of_the_job(drivers.nvidia_gpus() or drivers.amd_gpus())
    # CUDA ignores "-1" or any other invalid entry, and all that follow it.
    names, prefixes = map(str.strip, listed.split(",")), ("GPU-", drivers.MIG_PREFIX)
    return list(itertools.takewhile(lambda name: name.isdecimal() or name.startswith(prefixes), names))


def is_job_without_gpus() -> bool:
    """Returns whether this is a Slurm job that asked for no GPU, and so may see those of other jobs."""
    has_some = _listed_gpus() is not None or _gpus_from_slurm() or _count("SLURM_GPUS_ON_NODE")
    return "SLURM_JOB_ID" in os.environ and not has_some


def gpu_bytes(amount: Literal["total", "free"]) -> int | None:
    """Returns the memory of the first visible GPU, if its driver tells it."""
    return next((drivers.nvidia_bytes(gpu, amount) for gpu in visible_gpus()), None)


def free_gpu_bytes() -> int | None:
    return gpu_bytes("free")


def _listed_gpus() -> str | None:
    """Returns the variable that lists the visible GPUs. ROCm reads either, and prefers its own."""
    return os.environ.get("HIP_VISIBLE_DEVICES", os.environ.get("CUDA_VISIBLE_DEVICES"))


def _gpus_from_slurm() -> list[int]:
    """Returns the indices of the job's GPUs among all GPUs of the node."""
    listed = os.environ.get("SLURM_STEP_GPUS") or os.environ.get("SLURM_JOB_GPUS") or ""
    return [int(place) for place in listed.split(",") if place.isdecimal()]


def _keep_those_of_the_job(present: list[str]) -> list[str]:
    places = _gpus_from_slurm()
    is_confined = len(present) <= len(places)
    return present if is_confined or not places else [present[n] for n in places if n < len(present)]


def _count(variable: str) -> int:
    """Returns the whole number in an environment variable, or 0."""
    text = os.environ.get(variable, "")
    return int(text) if text.isdecimal() else 0


def _cgroup_limits() -> Iterator[int]:
    """Yields the memory limits of this process's cgroup and its ancestors, in cgroups version 1 or 2."""
    for line in _read(_OWN_CGROUPS).splitlines():
        _, controllers, group = line.split(":", 2)
        if not controllers or "memory" in controllers.split(","):
            own = Path(group.lstrip("/"))
            name = "memory.limit_in_bytes" if controllers else "memory.max"
            for folder in (own, *own.parents):
                limit = _read(_CGROUPS / controllers / folder / name)
                if limit.strip().isdecimal():
                    yield int(limit)


def _read(file: Path) -> str:
    try:
        return file.read_text()
    except OSError:
        return ""
