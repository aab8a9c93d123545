"""Writes a trial's model for use without Phoenix. Nothing is left at the path unless it passed its check."""

import importlib.util
import os
from collections.abc import Callable
from functools import partial
from pathlib import Path

from phoenix.core.codecs import Record
from phoenix.core.errors import UserError, suggest
from phoenix.serving.converting import Progress
from phoenix.serving.destination import Destination
from phoenix.serving.float_export import write_float
from phoenix.serving.int8 import c_source
from phoenix.serving.int8.writing import write_int8
from phoenix.serving.predictor import Predictor
from phoenix.system.mlflow_extra import require_mlflow

_FORMATS = "keras", "saved_model", "tflite", "onnx", "c", "source", "mlflow"


def export(
    predictor: Predictor,
    form: str,
    out: Path,
    progress: Progress,
    card: Callable[[Record], str],
    *,
    quantize: bool = False,
    int8: bool = False,
    data: str | os.PathLike[str] | None = None,
    encoding: str | None = None,
) -> Record:
    """Writes the model and the files beside it. It returns their paths, and what was measured.

    `card` makes the text of the model card from those measurements.
    """
    _check_format(form, out)
    int8 = int8 or form == "c"
    _check_quantisation(form, quantize, int8, data, encoding)
    if int8:
        write = partial(write_int8, data=None if data is None else os.fspath(data), encoding=encoding)
    else:
        write = partial(write_float, quantize=quantize)
    destination = Destination(form, out)
    findings = destination.fill(partial(write, predictor, destination, progress), card)
    return {"path": out, "description": destination.description, "card": destination.card, **findings}


def _check_format(form: str, out: Path) -> None:
    if form not in _FORMATS:
        raise UserError(f'Unknown format "{form}".{suggest(form, _FORMATS)}')
    if form == "keras" and out.suffix != ".keras":
        raise UserError(f"Keras loads only files that end in .keras, and {out} does not.")
    if form == "c" and not c_source.FILE_NAME.fullmatch(out.name):
        raise UserError(
            f"--out {out} must be a plain name that ends in .c, .cc, .cpp or .h, such as model.c."
        )
    if form == "onnx" and not all(map(importlib.util.find_spec, ("tf2onnx", "onnxruntime"))):
        raise UserError("ONNX needs `pip install 'phoenix-nas[onnx]'`.")
    if form == "mlflow":
        require_mlflow("--format mlflow")


def _check_quantisation(form: str, quantize: bool, int8: bool, data: object, encoding: str | None) -> None:
    if quantize and form != "tflite":
        raise UserError("--quantize is for --format tflite.")
    if int8 and form not in ("tflite", "c"):
        raise UserError("--int8 is for --format tflite.")
    if int8 and quantize:
        raise UserError("--int8 quantises the whole model, and --quantize only its weights. Choose one.")
    if data is not None and not int8:
        raise UserError("--data is for calibrating a model with --int8.")
    if not isinstance(data, str | os.PathLike | None):
        raise UserError(f"data takes the path of a file or a folder, not a {type(data).__name__}.")
    if encoding and data is None:
        raise UserError("--encoding is for the file in --data.")
