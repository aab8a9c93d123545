import gc
import importlib.metadata
import os
import time
import uuid
from pathlib import Path

import pytest
from helpers.support import Result

from phoenix import providers
from phoenix.api.notes import notes_to
from phoenix.blocks import registry
from phoenix.cli import main
from phoenix.system.mlflow_extra import NO_TELEMETRY

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
os.environ["CUDA_VISIBLE_DEVICES"] = "-1"  # scores repeat exactly on a CPU only
os.environ |= NO_TELEMETRY
# The tests' programs run for a few steps, so optimising their machine code costs more than it saves.
os.environ.setdefault(
    "XLA_FLAGS", "--xla_backend_optimization_level=0 --xla_llvm_disable_expensive_passes=true"
)
# Hugging Face's cache stays where it is, although `own_cache` moves the folder that holds it.
os.environ.setdefault(
    "HF_HOME", os.path.expanduser(f"{os.environ.get('XDG_CACHE_HOME') or '~/.cache'}/huggingface")
)


@pytest.fixture(scope="session", autouse=True)
def own_cache(tmp_path_factory):
    """Keeps the tests from reading or filling the user's cache of rows and features."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(autouse=True)
def empty_cache(own_cache, monkeypatch):
    """Keeps the made-up features of one test's scripted workers from reaching another test."""
    monkeypatch.setenv("XDG_CACHE_HOME", os.path.join(os.environ["XDG_CACHE_HOME"], uuid.uuid4().hex))


@pytest.fixture(autouse=True)
def heap_frozen():
    """Keeps the garbage collector from scanning TensorFlow's objects again and again."""
    gc.freeze()


@pytest.fixture(autouse=True)
def no_waiting_for_the_disk(monkeypatch):
    """Skips fsync in the test's own process, where only a power cut could show the difference."""
    monkeypatch.setattr(os, "fsync", lambda descriptor: None)


@pytest.fixture(scope="session")
def reference():
    folder = os.environ.get("PHOENIX_REFERENCE_DIR")
    if not folder:
        pytest.skip("PHOENIX_REFERENCE_DIR is not set")
    return Path(folder)


@pytest.fixture
def cli(capsys):
    """Runs a command in this process, which spares it the imports."""

    def run(*arguments):
        capsys.readouterr()
        code = main.run(list(map(str, arguments)), time.monotonic())
        return Result(code, *capsys.readouterr())

    return run


@pytest.fixture
def notes():
    """Collects the messages that Phoenix logs during the test."""
    messages = []
    with notes_to(lambda record: messages.append(record.getMessage())):
        yield messages


@pytest.fixture
def in_tmp(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def trained_here(monkeypatch):
    """Makes commands train for real in this process, which spares each search the start of a worker."""
    from helpers.real_training import InProcess

    workers = InProcess()
    workers.install(monkeypatch, fake_clock=False)
    return workers


@pytest.fixture
def own_providers(monkeypatch):
    """Forgets the providers that a test registers."""
    monkeypatch.setattr(providers, "_PROVIDERS", {})


@pytest.fixture
def own_registry(monkeypatch):
    """Forgets the blocks that a test registers."""
    monkeypatch.setattr(registry, "_BLOCKS", dict(registry.all_blocks()))


@pytest.fixture
def checked_here(monkeypatch):
    """Checks exports in this process, which spares each check the start of its runtime."""
    from phoenix.serving import checking, runtimes

    def run(runtime, path, inputs):
        try:
            return runtimes.run(runtime.form, str(path), inputs)
        except (ValueError, RuntimeError) as error:  # as a crash of the real process would
            raise checking.BadExport(error) from None

    for name in ("start", "load"):
        monkeypatch.setattr(checking.Runtime, name, lambda *arguments: None)
    monkeypatch.setattr(checking.Runtime, "run", run)


@pytest.fixture
def without_mlflow(monkeypatch):
    """Makes the extra `mlflow` look as if it were not installed."""
    version = importlib.metadata.version
    monkeypatch.setattr(importlib.metadata, "version", lambda name: version(name.replace("mlflow", "absent")))
