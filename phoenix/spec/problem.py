"""What a spec says of the data and the objective, as typed settings."""

import dataclasses
from typing import cast

from phoenix.data.options import DataOptions, Dialect, Kind
from phoenix.errors import UserError
from phoenix.metrics import OBJECTIVE_NAMES, Metric, Task, named_metric, objective_metric
from phoenix.signature import FAMILIES, Family, Problem, Signature
from phoenix.spec.document import shortest_float
from phoenix.spec.generated.phoenix_spec_pb2 import DataSpec, PhoenixSpec

_TASKS: dict[int, Task] = {DataSpec.CLASSIFICATION: "classification", DataSpec.REGRESSION: "regression"}


def objective(spec: PhoenixSpec) -> Metric:
    if spec.objective not in OBJECTIVE_NAMES:  # a provider's own
        return Metric(spec.objective, _TASKS[spec.data.task], spec.maximize)
    return objective_metric(spec.objective, _TASKS[spec.data.task])


def problem(spec: PhoenixSpec) -> Problem | None:
    return cast(Problem, PhoenixSpec.ProblemType.Name(spec.problem_type)) if spec.problem_type else None


def family(spec: PhoenixSpec) -> Family | None:
    return FAMILIES.get(problem(spec) or "")


def tower_signature(spec: PhoenixSpec, of_data: Signature) -> Signature:
    weight = shortest_float(spec.auxiliary_head_loss_weight) if spec.use_auxiliary_head else 0.0
    return dataclasses.replace(of_data, last_dense=not spec.disable_last_dense_layer, auxiliary_weight=weight)


def require_data(spec: PhoenixSpec) -> None:
    if not spec.data.path:
        raise UserError('There is no data. Pass --data PATH, or put data { path: "..." } in the spec.')
    in_a_table = spec.data.kind == DataSpec.TABLE or spec.data.input_column or spec.data.sequence_column
    if in_a_table and not spec.data.label:
        raise UserError('There is no label. Pass --label NAME, or put data { label: "..." } in the spec.')


def data_options(spec: PhoenixSpec) -> DataOptions:
    data, metric = spec.data, named_metric(spec.objective) if spec.objective in OBJECTIVE_NAMES else None
    return DataOptions(
        path=data.path,
        label=data.label,
        task=_TASKS.get(data.task, metric.task if metric else None),
        validation_path=data.validation_path or None,
        test_path=data.test_path or None,
        weight=spec.weight_feature_name or None,
        positive_class=data.positive_class or None,
        numeric_columns=tuple(data.numeric_columns),
        categorical_columns=tuple(data.categorical_columns),
        ignore_columns=tuple(data.ignore_columns),
        dialect=Dialect(
            has_header=data.has_header if data.HasField("has_header") else None,
            delimiter=data.delimiter or None,
            decimal_mark=data.decimal_mark or None,
        ),
        kind=cast(Kind, DataSpec.Kind.Name(data.kind).lower()) if data.kind else None,
        problem=problem(spec),
        input_column=data.input_column,
        sequence_column=data.sequence_column,
        time_column=data.time_column,
        image_size=tuple(data.image_size),
        max_length=data.max_length or None,
        lengths_name=spec.lengths_feature_name,
        channels_first=spec.cnn_data_format == "NCHW",
    )
