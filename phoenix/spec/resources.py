"""What a spec says of a worker's memory."""

import os
from pathlib import Path

from phoenix import machine
from phoenix.data.storage import Cache
from phoenix.spec.generated.phoenix_spec_pb2 import PhoenixSpec, ResourcesSpec
from phoenix.training.jobs import Streaming

_LEAST_BYTES = 1 << 30
_SHARE_FOR_DATA = 4  # one part in this many: a worker holds its data twice, beside the tower


def worker_bytes(spec: PhoenixSpec) -> int:
    memory, workers = machine.memory_bytes(), spec.resources.workers or machine.cores()
    return spec.resources.memory_mb << 20 or max(memory // (2 * workers), _LEAST_BYTES)


def cache(spec: PhoenixSpec) -> Cache:
    usual = os.path.join(os.environ.get("XDG_CACHE_HOME") or "~/.cache", "phoenix")
    folder = Path(os.path.expanduser(spec.resources.cache_dir or usual)).absolute()
    return Cache(folder, worker_bytes(spec) // _SHARE_FOR_DATA)


def streaming(spec: PhoenixSpec, threads: int) -> Streaming:
    algorithm = ResourcesSpec.Autotune.Name(spec.resources.autotune) if spec.resources.autotune else "DEFAULT"
    return Streaming(threads, worker_bytes(spec) // _SHARE_FOR_DATA, algorithm)
