"""Describes the columns that an MLflow model takes and gives, as its loader reads them from columns.json."""

from collections.abc import Iterator

from phoenix.core.codecs import Record
from phoenix.core.errors import UserError
from phoenix.data.array_cells import vector_name
from phoenix.data.options import DataFormat
from phoenix.data.samples import INPUT
from phoenix.features.exporting.signatures import TensorSpec
from phoenix.features.input_names import column_name
from phoenix.features.transforms.category import CategoryTransform
from phoenix.features.transforms.column import ColumnTransform
from phoenix.features.transforms.date import DateTransform
from phoenix.features.transforms.number import NumberTransform
from phoenix.serving.interface import Input, Interface, Output
from phoenix.serving.mlflow_model.pandas_reading import category_spellings

_ROWS_OF_A_TABLE, _OTHER_SAMPLES = 4096, 16  # in one call


def describe_columns(interface: Interface) -> Record:
    """Returns the content of columns.json. Raises a UserError if some input has no raw form."""
    pipeline = interface.predictor.pipeline
    form, mark = pipeline.data_format, (pipeline.table_format or pipeline.data_format).decimal_mark
    inputs = {column["tensor"]: column for one in interface.inputs for column in _inputs(one, form, mark)}
    steps = {"sequence": form.sequence_column, "time": form.time_column, "order": form.time_order}
    return {
        "signature": interface.raw_key,
        "batch_size": _ROWS_OF_A_TABLE if form.family == "table" and form.kind != "mixed" else _OTHER_SAMPLES,
        "inputs": list(inputs.values()),
        "steps": steps | {"decimal_mark": mark} if form.sequence_column else None,
        "per_step": form.per_step,
        "leading": ["sequence", "step"] if form.per_step else ["sequence"] * bool(form.sequence_column),
        "outputs": pipeline.targets.named(lambda task: _outputs(interface.outputs[task])),
    }


def _inputs(one: Input, form: DataFormat, decimal_mark: str) -> Iterator[Record]:
    """Yields the columns that an input is read from, each with its tensor in the raw signature."""
    transform, tensors = one.transform, one.named_signature or one.signature
    if transform.table_columns:
        counts = tensors[-1].name if form.sequence_column else None
        for column, tensor in zip(transform.table_columns, tensors, strict=False):
            yield _tensor(tensor, bool(counts), counts) | _table_column(column, decimal_mark)
    elif one.named_signature:
        kind = "file" if one.takes_files else "words" if tensors[0].shape else "text"
        name = "words" if kind == "words" else column_name(transform, form)
        yield _tensor(tensors[0], kind == "words") | {"name": name, "kind": kind}
    elif transform.content == "words":
        raise UserError(
            "An MLflow model takes texts, and this one takes token ids. Use --format saved_model."
        )
    else:
        values, *lengths = tensors
        is_unnamed = transform.column == INPUT and not form.input_column
        yield _tensor(values, bool(lengths), lengths[0].name if lengths else None) | {
            "name": "x" if is_unnamed else column_name(transform, form),
            "kind": "array",
            "shape": list(values.shape[bool(lengths) :]),
            "channels_first": form.steps_last if lengths else form.channels_first,
            "may_be_missing": transform.field.may_be_missing,
        }


def _tensor(tensor: TensorSpec, has_steps: bool, lengths: str | None = None) -> Record:
    about: Record = {"tensor": tensor.name, "dtype": "object" if tensor.dtype == "string" else tensor.dtype}
    return about | ({"most_steps": tensor.shape[0], "lengths": lengths} if has_steps else {})


def _table_column(column: ColumnTransform, decimal_mark: str) -> Record:
    about: Record = {"name": column.name, "kind": "text"}
    if (vector := vector_name(column.name)) != column.name:
        about |= {"vector": vector, "element": int(column.name[len(vector) + 1 : -1])}
    if isinstance(column, DateTransform):
        order = column.day_first, column.dotted_day_first
        return about | {"kind": "date", "order": order, "read_as_missing": column.trend.read_as_missing}
    if isinstance(column, CategoryTransform):
        return about | {"kind": "category", "spellings": category_spellings(column)}
    if not column.holds_numbers:
        return about
    number = column if isinstance(column, NumberTransform) else NumberTransform(column.name, 0, 2, False)
    return about | {
        "kind": "number",
        "decimal_mark": decimal_mark,
        "read_as_missing": number.read_as_missing,
        "takes_booleans": number.takes_booleans,
        "is_duration": bool(number.is_duration),
    }


def _outputs(output: Output) -> dict[str, Record]:
    """Maps each of a task's columns in `predict` to the rule that makes it of the SavedModel's outputs."""
    target = output.target
    if not target.choices:
        return {
            one.bound or "prediction": {"output": one.name, "index": 0} for one in (output, *output.bounds)
        }
    prediction: Record = {"output": output.name, "decision": output.decision_name}
    prediction |= {"choices": target.choices, "dtype": "object"}
    if separator := getattr(target, "separator", None):
        prediction["separator"] = separator
    elif (typed := target.typed_choices()).dtype.kind in "biufM":  # JSON holds a date as a count of ticks.
        choices = typed.astype("int64") if typed.dtype.kind == "M" else typed
        prediction |= {"choices": choices.tolist(), "dtype": str(typed.dtype)}
    return {"prediction": prediction} | {
        f"probability_{choice}": {"output": output.name, "index": index}
        for index, choice in enumerate(target.choices)
    }
