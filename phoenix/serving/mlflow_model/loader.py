"""Loads the model for `mlflow.pyfunc`. Every MLflow model has a copy of this module and of its imports."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import tensorflow as tf
from mlflow.exceptions import MlflowException

from phoenix.serving.mlflow_model.raw_rows import BadRows, Samples, Tensors


class Model:
    """Predicts the rows of a DataFrame, and returns the columns of `phoenix predict`."""

    def __init__(self, folder: Path) -> None:
        self._about = json.loads((folder / "columns.json").read_bytes())
        self._saved_model = tf.saved_model.load(str(folder / "saved_model"))

    def predict(self, model_input: pd.DataFrame, params: dict[str, Any] | None = None) -> pd.DataFrame:
        if model_input.empty and len(model_input.columns):  # MLflow may have dropped every column.
            return pd.DataFrame(columns=[*self._about["leading"], *self._about["outputs"]])
        try:
            samples = Samples(model_input, self._about)
            parts = [self._run(*batch) for batch in samples.batches()]
        except (BadRows, tf.errors.InvalidArgumentError) as error:
            raise MlflowException.invalid_parameter_value(str(error)) from None
        outputs = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
        return samples.arranged({name: _column(one, outputs) for name, one in self._about["outputs"].items()})

    def _run(self, inputs: Tensors, lengths: list[int]) -> Tensors:
        """Returns the outputs for each sample, or for each real step if steps have labels."""
        signature = self._saved_model.signatures[self._about["signature"]]
        got = signature(**{name: tf.constant(values) for name, values in inputs.items()})
        outputs = {name: values.numpy() for name, values in got.items()}
        if not self._about["per_step"]:
            return outputs
        return {name: x[np.arange(x.shape[1]) < np.array(lengths)[:, None]] for name, x in outputs.items()}


def _column(about: dict[str, Any], outputs: Tensors) -> Any:
    """Makes one column of the result. The model's own decisions, if it gives any, choose the prediction."""
    values, decisions = outputs[about["output"]], outputs.get(about.get("decision") or "")
    if "index" in about:
        return values[:, about["index"]].astype(np.float64)
    choices = np.array(about["choices"], about["dtype"])
    if "separator" in about:
        chosen = values > 0.5 if decisions is None else decisions > 0
        return np.array([about["separator"].join(choices[row]) for row in chosen], object)
    return choices[values.argmax(axis=1) if decisions is None else decisions]


def _load_pyfunc(data_path: str) -> Model:
    return Model(Path(data_path))
