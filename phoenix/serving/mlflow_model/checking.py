"""Gives an MLflow model the check's made-up tensors as raw rows, and turns its columns back into tensors."""

import base64
import json
from collections.abc import Callable
from typing import Any

import numpy as np

from phoenix.core.arrays import Array, NamedArrays
from phoenix.core.codecs import Record
from phoenix.serving.checking import BadExport
from phoenix.serving.interface import Interface, Output
from phoenix.serving.mlflow_model.columns import describe_columns


def run_on_rows(
    interface: Interface, run: Callable[[NamedArrays], NamedArrays], inputs: NamedArrays
) -> NamedArrays:
    """Returns what the raw signature would, by the same names. `run` calls `mlflow.pyfunc`."""
    about, key = describe_columns(interface), interface.raw_key
    tensors = {name.partition("/")[2]: values for name, values in inputs.items()}
    got = run({"rows/json": np.array(json.dumps(_rows(about, tensors)))})
    columns, outputs = {name.partition("/")[2]: values for name, values in got.items()}, NamedArrays()
    for one in interface.outputs_with_bounds:
        outputs[f"{key}/{one.name}"] = values = np.column_stack([columns[name] for name in one.columns])
        if one.target.choices:
            _require_prediction(one, values, about, columns)
    return outputs


def _require_prediction(output: Output, probabilities: Array, about: Record, columns: NamedArrays) -> None:
    """Raises BadExport unless the column "prediction" is what `predict` would choose by these numbers."""
    target, name = output.target, f"{output.column_prefix}prediction"
    wanted = target.predictions(target.logits_of(probabilities))["prediction"]
    wanted = wanted if about["outputs"][name]["dtype"] == "object" else target.typed(wanted)
    if not np.array_equal(columns[name], wanted):
        raise BadExport("its prediction does not follow from its probabilities")


def _rows(about: Record, tensors: NamedArrays) -> dict[str, list[Any]]:
    """Returns the cells of each column, as JSON can hold them."""
    rows = {one["name"]: _cells(one, tensors) for one in about["inputs"]}
    if not (steps := about["steps"]):
        return rows
    lengths = list(map(len, next(iter(rows.values()))))
    rows = {name: [cell for sequence in cells for cell in sequence] for name, cells in rows.items()}
    rows[steps["sequence"]] = np.repeat(np.arange(len(lengths)), lengths).tolist()
    return rows | ({steps["time"]: list(range(sum(lengths)))} if steps["time"] else {})


def _cells(column: Record, tensors: NamedArrays) -> list[Any]:
    cells = list(tensors[column["tensor"]])
    if column["kind"] == "file":
        return [base64.b64encode(cell).decode() for cell in cells]
    if column["kind"] == "words":
        return [[word for word in cell.tolist() if word] for cell in cells]
    if column.get("lengths"):
        cells = [cell[:length] for cell, length in zip(cells, tensors[column["lengths"]], strict=True)]
    if column.get("channels_first"):
        cells = [np.moveaxis(cell, -1, 0) if len(cell) else cell for cell in cells]
    return [cell.decode() if isinstance(cell, bytes) else cell.tolist() for cell in cells]
