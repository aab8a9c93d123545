import os

import joblib
import pytest

from phoenix.executors.resources import allocate, visible_gpus


@pytest.fixture(autouse=True)
def eight_cores(monkeypatch):
    monkeypatch.setattr(joblib, "cpu_count", lambda: 8)
    monkeypatch.setattr(os, "sysconf", {"SC_PAGE_SIZE": 4096, "SC_PHYS_PAGES": 1 << 23}.get)


@pytest.mark.parametrize(
    ("inherited", "workers", "divided"),
    [
        ("4,6,7", None, ["4", "6", "7"]),
        ("4,6,7,9", 2, ["4,7", "6,9"]),
        ("GPU-a, MIG-b", 4, ["GPU-a", "MIG-b", "GPU-a", "MIG-b"]),
        ("3,-1,5", None, ["3"]),
        ("", 2, [None, None]),
    ],
)
def test_workers_divide_the_inherited_gpus(monkeypatch, inherited, workers, divided):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", inherited)
    environments = [slot.environment() for slot in allocate(workers, None, None)]
    assert [environment.get("CUDA_VISIBLE_DEVICES") for environment in environments] == divided
    for environment in environments:
        assert environment["TF_FORCE_GPU_ALLOW_GROWTH"] == "true"
        assert environment["XLA_PYTHON_CLIENT_PREALLOCATE"] == "false"


def test_without_the_variable_the_driver_lists_the_gpus(monkeypatch, tmp_path):
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES")
    monkeypatch.setenv("PATH", str(tmp_path))
    assert visible_gpus() == []
    (tmp_path / "nvidia-smi").write_text("#!/bin/sh\necho GPU-a\necho GPU-b\n")
    (tmp_path / "nvidia-smi").chmod(0o755)
    assert visible_gpus() == ["GPU-a", "GPU-b"]


@pytest.mark.parametrize(
    ("workers", "threads", "most_useful", "expected"),
    [
        (None, None, None, [1] * 8),
        (3, None, None, [2] * 3),
        (None, 4, None, [4] * 2),
        (None, None, 2, [4] * 2),
    ],
)
def test_workers_share_the_cores(workers, threads, most_useful, expected):
    assert [slot.threads for slot in allocate(workers, threads, most_useful)] == expected


def test_little_memory_means_fewer_workers(monkeypatch):
    monkeypatch.setattr(os, "sysconf", {"SC_PAGE_SIZE": 4096, "SC_PHYS_PAGES": 1 << 20}.get)
    assert len(allocate(None, None, None)) == 2
