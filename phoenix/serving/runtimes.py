"""Runs an export as its user would, in a process where Phoenix cannot be imported.

`python runtimes.py FORMAT` imports the format's library, and then reads the paths MODEL, IN.npz and OUT.npz
from its standard input, each as a line of JSON. Both files name their arrays SIGNATURE/NAME.
"""

import gc
import importlib
import json
import os
import runpy
import sys
from base64 import b64decode, b64encode
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

Tensors = dict[str, Any]
Runner = Callable[[str, Tensors], Tensors]

SOURCE_FILE, WEIGHTS_FILE = "model.py", "model.weights.h5"  # These are in the folder of --format source.
SAVED_MODEL_IN_MLFLOW = "data/saved_model"


def _keras(path: str) -> Runner:
    import keras

    return _keras_runner(keras.saving.load_model(path))


def _source(path: str) -> Runner:
    return _keras_runner(runpy.run_path(str(Path(path, SOURCE_FILE)))["build"]())


def _keras_runner(model: Any) -> Runner:
    import keras

    def predict(signature_key: str, inputs: Tensors) -> Tensors:
        given = [inputs[one.name] for one in model.inputs]
        outputs = model(given if len(given) > 1 else given[0])
        outputs = outputs if isinstance(outputs, dict) else {model.output_names[0]: outputs}
        return {name: keras.ops.convert_to_numpy(values) for name, values in outputs.items()}

    return predict


def _saved_model(path: str) -> Runner:
    import tensorflow as tf

    model = tf.saved_model.load(path)

    def predict(signature_key: str, inputs: Tensors) -> Tensors:
        given = {name: np.strings.encode(x) if x.dtype.kind == "U" else x for name, x in inputs.items()}
        outputs = model.signatures[signature_key](**{name: tf.constant(x) for name, x in given.items()})
        return {name: values.numpy() for name, values in outputs.items() if values.dtype != tf.string}

    return predict


def _tflite(path: str) -> Runner:
    from ai_edge_litert.interpreter import Interpreter

    runner = Interpreter(path).get_signature_runner()

    def predict(signature_key: str, inputs: Tensors) -> Tensors:
        if all(one["shape_signature"][0] < 0 for one in runner.get_input_details().values()):
            return runner(**inputs)
        rows = [
            runner(**{name: x[None] for name, x in zip(inputs, row, strict=True)})
            for row in zip(*inputs.values(), strict=True)
        ]
        return {name: np.concatenate([row[name] for row in rows]) for name in rows[0]}

    return predict


def _onnx(path: str) -> Runner:
    import onnxruntime

    session = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])
    names = [output.name for output in session.get_outputs()]
    return lambda signature_key, inputs: dict(zip(names, session.run(names, inputs), strict=True))


def _mlflow(path: str) -> Runner:
    import mlflow.pyfunc
    import pandas as pd

    model = mlflow.pyfunc.load_model(Path(path).absolute().as_uri())

    def predict(signature_key: str, inputs: Tensors) -> Tensors:
        """Takes the columns of a DataFrame as one text of JSON."""
        got = model.predict(pd.DataFrame(json.loads(inputs["json"].item())))
        return {
            name: np.array(x.tolist()) if x.dtype.kind == "O" else x.to_numpy() for name, x in got.items()
        }

    return predict


LOADERS = {
    "keras": _keras,
    "saved_model": _saved_model,
    "tflite": _tflite,
    "onnx": _onnx,
    "source": _source,
    "mlflow": _mlflow,
}
_LIBRARIES = {
    "saved_model": ["tensorflow"],
    "tflite": ["ai_edge_litert.interpreter"],
    "onnx": ["onnxruntime"],
    "mlflow": ["tensorflow", "pandas", "mlflow.pyfunc"],
}


def load(form: str, path: str) -> Runner:
    """Returns a function from a signature's key and its inputs to its outputs."""
    return LOADERS[form](path)


def run(form: str, path: str, inputs: Tensors) -> Tensors:
    """Runs every signature that the inputs name."""
    return _run_signatures(load(form, path), inputs)


def _run_signatures(model: Runner, inputs: Tensors) -> Tensors:
    by_signature: dict[str, Tensors] = {}
    for key, values in inputs.items():
        signature_key, _, name = key.partition("/")
        by_signature.setdefault(signature_key, {})[name] = values
    return {
        f"{one}/{name}": values
        for one, given in by_signature.items()
        for name, values in model(one, given).items()
    }


def save_inputs(path: Path, inputs: Tensors) -> None:
    """Writes IN.npz. Arrays of bytes go in Base64, because NumPy's strings drop their final zeros."""
    plain = {name: list(map(b64encode, x)) if x.dtype == object else x for name, x in inputs.items()}
    np.savez(path, allow_pickle=False, **plain)


def _load_inputs(path: str) -> Tensors:
    with np.load(path) as file:
        return {
            name: np.array(list(map(b64decode, x)), object) if x.dtype.kind == "S" else x
            for name, x in file.items()
        }


def _main(form: str) -> None:
    # No export may need the others either, and Keras starts faster without them.
    hidden = ["phoenix", "matplotlib", "pandas", "sklearn", "scipy.signal"]
    hidden += ["jax"] * (os.environ.get("KERAS_BACKEND") != "jax")
    sys.modules.update(dict.fromkeys(hidden))  # type: ignore[arg-type]
    gc.disable()
    for library in _LIBRARIES.get(form, ["keras"]):
        if library in hidden:
            del sys.modules[library]
        importlib.import_module(library)
    sys.dont_write_bytecode = True  # It would stay in an MLflow model, with the path of this folder in it.
    paths = map(json.loads, sys.stdin)
    model = load(form, next(paths))
    outputs = _run_signatures(model, _load_inputs(next(paths)))
    np.savez(next(paths), **outputs)
    os._exit(0)  # TensorFlow takes a second to shut down.


if __name__ == "__main__":
    _main(sys.argv[1])
