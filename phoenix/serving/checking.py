"""Reloads an export in its own runtime, and compares it with `predict`."""

import contextlib
import errno
import json
import os
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

import numpy as np

from phoenix.core.arrays import NamedArrays
from phoenix.serving import runtimes
from phoenix.serving.expectations import Expectation
from phoenix.serving.interface import Interface
from phoenix.system.loading import backend_name
from phoenix.system.mlflow_extra import NO_TELEMETRY

_DISK_FAULTS = errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EIO
_ON_THE_CPU = {"CUDA_VISIBLE_DEVICES": "-1", "JAX_PLATFORMS": "cpu"}


class BadExport(Exception):
    """Says that an export does not load, or does not predict as its trial does."""


class InexactExport(BadExport):
    """Says that an export runs, but that its predictions are too far from its trial's."""


def raise_any_disk_fault(message: str) -> None:
    """Raises an OSError for a disk fault, which TensorFlow, HDF5 and other processes report only in words."""
    for number in _DISK_FAULTS:
        if (reason := os.strerror(number)) in message:
            raise OSError(number, reason)


class Runtime:
    """Runs exports, each in a new process that cannot import Phoenix."""

    def __init__(self, form: str) -> None:
        self.form = form
        self._process: subprocess.Popen[bytes] | None = None

    def start(self) -> None:
        """Starts the next process, which imports its libraries while this one writes the model."""
        self._process = self._process or subprocess.Popen(
            [sys.executable, "-P", runtimes.__file__, self.form],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            env=os.environ | _ON_THE_CPU | NO_TELEMETRY | {"KERAS_BACKEND": backend_name()},
        )

    def load(self, model: Path) -> None:
        """Has the process begin to load a model, and does not wait for it."""
        self.start()
        assert self._process and self._process.stdin
        with contextlib.suppress(BrokenPipeError):  # `run` says why it has ended.
            os.write(self._process.stdin.fileno(), _as_line(model))

    def run(self, model: Path, inputs: NamedArrays) -> NamedArrays:
        """Returns the outputs of the model that it was told to load."""
        given, got = model.with_name("inputs.npz"), model.with_name("outputs.npz")
        runtimes.save_inputs(given, inputs)
        assert self._process
        errors = self._process.communicate(_as_line(given) + _as_line(got))[1].decode(errors="replace")
        code, self._process = self._process.returncode, None
        if code:
            raise_any_disk_fault(errors)
            lines = errors.strip().splitlines() or [f"exit code {code}"]
            last = next((line for line in reversed(lines) if "Error" in line.partition(" ")[0]), lines[-1])
            raise BadExport(f"it does not run on its own ({last[:300]})")
        with np.load(got) as outputs:
            return dict(outputs)

    def close(self) -> None:
        """Ends a process that was never given a model."""
        if self._process:
            self._process.kill()
            self._process.communicate()


def _as_line(path: Path) -> bytes:
    return json.dumps(str(path.absolute())).encode() + b"\n"


def differences(
    interface: Interface, expectations: dict[str, Expectation], run: Callable[[NamedArrays], NamedArrays]
) -> tuple[float, float]:
    """Returns the largest and the mean difference, in probability or in the label's standard deviations."""
    inputs = {f"{key}/{name}": x for key, one in expectations.items() for name, x in one.inputs.items()}
    outputs, gaps = run(inputs), []
    for key, expected in expectations.items():
        for one in interface.outputs_with_bounds:
            got, wanted = outputs[f"{key}/{one.name}"], expected.outputs[one.name]
            if (decided := outputs.get(f"{key}/{one.decision_name}")) is not None:
                by_rule = one.target.decide(got.reshape(-1, got.shape[-1]))
                if not np.array_equal(decided.ravel(), by_rule.ravel()):
                    raise BadExport(f"its {one.decision_name} does not follow from its {one.name}")
            if got.ndim == 3 and expected.lengths is not None:
                got = got[np.arange(got.shape[1]) < expected.lengths[:, None]]
            if got.shape != wanted.shape or not np.isfinite(got).all():
                raise BadExport(f"its {one.name} has the wrong shape, or is not a number")
            gaps.append(np.abs(one.in_units(got) - wanted).max(axis=1) / one.target.unit)
    return max(float(gap.max()) for gap in gaps), max(float(gap.mean()) for gap in gaps)
