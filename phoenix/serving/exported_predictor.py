"""Applies an exported file to users' data. The run reads the data, and the file's own runtime computes."""

import copy
import json
import math
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from phoenix.core.arrays import Array, NamedArrays, NamedRows
from phoenix.core.codecs import Record
from phoenix.core.errors import UserError, describe
from phoenix.core.trial import CLOSING
from phoenix.features.exporting.precision import FINE_INPUT_GAP, INPUT_GAP
from phoenix.runs.folder import Run
from phoenix.serving import runtimes
from phoenix.serving.converting import quietly
from phoenix.serving.description import INT8_VERSION, describe_export, origin
from phoenix.serving.destination import DESCRIPTION_IN_A_FOLDER, description_of
from phoenix.serving.int8 import c_source
from phoenix.serving.interface import FORMATS_WITH_FLOAT64, NUMERIC, Interface
from phoenix.serving.predictor import Predictor

_MOST_ROWS_PER_CALL, _VALUES_PER_CALL = 4096, 1 << 18
_ROWS_FOR_AN_ENCODER = 16


def open_export(run: Path, file: Path, trial: str | None, *, owns_process: bool = False) -> Predictor:
    """Returns a predictor that runs the file, which must be an export of this run and of any `trial`."""
    opened, about = Run(run), _read_description(file)
    number = about["trial"]
    if trial is not None and (named := opened.find(trial).id) != number:
        raise UserError(
            f"{file} is an export of trial {number}, but --trial {trial} is trial {named}. Leave out --trial."
        )
    try:
        is_own = _agree(about, origin(opened.find(str(number))))
    except UserError:
        is_own = False
    if not is_own:
        raise _not_of_the_run(file, opened, number)
    is_int8 = about.get("version") == INT8_VERSION
    return (_Int8Export if is_int8 else _FloatExport)(opened, file, about, owns_process)


class _Export(Predictor):
    """Has an exported file in place of the trial's weights, which may have been pruned since."""

    def __init__(self, run: Run, file: Path, about: Record, owns_process: bool) -> None:
        self._file, self._form, self._owns_process = file, about["phoenix_export"], owns_process
        self._open(run, str(about["trial"]))

    def logits(self, inputs: NamedRows) -> Array:
        parts = [np.zeros((0, self.schema.outputs))]
        for batch in self._batches(inputs):
            try:
                with quietly():
                    parts.append(self._run(batch))
            except (MemoryError, UserError):
                raise
            except Exception as error:  # runtimes raise many kinds
                remedy = "Export the model again."
                raise UserError(
                    f"{self._file} does not run as {self._form} ({describe(error)}). {remedy}"
                ) from None
        if not np.isfinite(logits := np.concatenate(parts)).all():
            rows = np.count_nonzero(~np.isfinite(logits).all(axis=1))
            raise UserError(f"{self._file} gives no number for {rows:,} of {len(logits):,} rows.")
        return logits

    def _run(self, batch: NamedArrays) -> Array:
        """Returns the logits that stand for the file's outputs."""
        raise NotImplementedError

    def _batches(self, inputs: NamedRows) -> Iterator[NamedArrays]:
        values = sum(math.prod(rows.shape[1:]) for rows in inputs.values())
        size = min(max(_VALUES_PER_CALL // values, 1), _MOST_ROWS_PER_CALL)
        size = _ROWS_FOR_AN_ENCODER if self.pipeline.encoders else size
        for start in range(0, len(next(iter(inputs.values()))), size):
            yield {name: rows[start : start + size] for name, rows in inputs.items()}


class _FloatExport(_Export):
    """Gives the file raw values, as its clients do, so that its own scaling is part of the result."""

    def __init__(self, run: Run, file: Path, about: Record, owns_process: bool) -> None:
        super().__init__(run, file, about, owns_process)
        for gap in (INPUT_GAP, FINE_INPUT_GAP):
            self._interface = Interface(copy.copy(self), self._form in FORMATS_WITH_FLOAT64, gap)
            if _agree(about, json.loads(json.dumps(describe_export(self._interface, self._form, file.name)))):
                break
        else:
            raise _not_of_the_run(file, run, self.trial.id)
        raw = tuple(one.transform.raw() for one in self._interface.inputs)
        self.pipeline = replace(self.pipeline, transforms=raw)

    @cached_property
    def _runner(self) -> runtimes.Runner:
        if self._form not in ("tflite", "onnx"):
            self.load_keras()
        if self._form == "mlflow":  # The run reads the data, so the model's own loader has nothing to do.
            return runtimes.load("saved_model", str(self._file / runtimes.SAVED_MODEL_IN_MLFLOW))
        return runtimes.load(self._form, str(self._file))

    def _run(self, batch: NamedArrays) -> Array:
        for name in (field.name for field in self.schema.inputs if field.is_sequence):
            batch[name] = batch[name][:, : (batch[name][:, :, 0] > 0).sum(axis=1).max(initial=1)]
        given: NamedArrays = {}
        for one in self._interface.inputs:
            given |= one.named(one.transform.tensors(batch[one.transform.name]))
        outputs, logits = self._runner(NUMERIC, given), []
        for output in self._interface.outputs:
            values = outputs[output.name].astype(np.float64)
            values = (
                values[batch[self.schema.main_input.name][:, :, 0] > 0] if self.schema.per_step else values
            )
            logits.append(output.target.logits_of(output.in_units(values)))
        return np.concatenate(logits, axis=1).reshape(len(values), self.schema.outputs)


class _Int8Export(_Export):
    """Gives the file encoded rows, which are quantised as the file itself says."""

    @cached_property
    def _content(self) -> bytes:
        return c_source.array_in(self._file.read_text()) if self._form == "c" else self._file.read_bytes()

    def _run(self, batch: NamedArrays) -> Array:
        self.load_keras()
        from phoenix.serving.int8.scoring import int8_logits

        (rows,) = batch.values()
        return int8_logits(self._content, self.schema, rows).reshape(len(rows), self.schema.outputs)


def _read_description(file: Path) -> Record:
    if not file.exists():
        raise UserError(f"--export {file} does not exist. Give the --out of `phoenix export`.")
    beside, inside = (
        description_of(file.resolve() if file.name in ("", "..") else file),
        file / DESCRIPTION_IN_A_FOLDER,
    )
    path = inside if inside.is_file() else beside
    try:
        about = json.loads(path.read_bytes())
        if about["phoenix_export"] in (*runtimes.LOADERS, "c") and type(about["trial"]) is int:
            return about
    except OSError as error:
        remedy = "Keep the JSON file that `phoenix export` wrote beside the model."
        raise UserError(f"Cannot read {path}, which describes {file}: {error.strerror}. {remedy}") from None
    except (ValueError, KeyError, TypeError):
        pass
    raise UserError(f"{path} does not describe an export that Phoenix can run. Export the model again.")


def _agree(theirs: Any, ours: Any) -> bool:
    """Compares two descriptions by the keys that both have, since releases add keys and files are renamed."""
    if isinstance(theirs, dict) and isinstance(ours, dict):
        return all(_agree(theirs[key], ours[key]) for key in theirs.keys() & ours.keys() - {"tokenizer_file"})
    if isinstance(theirs, list) and isinstance(ours, list) and len(theirs) == len(ours):
        return all(map(_agree, theirs, ours))
    return bool(theirs == ours)


def _not_of_the_run(file: Path, run: Run, trial: int) -> UserError:
    why = " A search that is resumed replaces its closing ensemble." if trial == CLOSING else ""
    return UserError(
        f"{file} is not an export of trial {trial} of {run.path}.{why} "
        "Give the run that it came from, or export the model again."
    )
