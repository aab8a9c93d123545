"""What a spec says of the data and the objective, as typed settings."""

from phoenix.data.options import DataOptions, Dialect
from phoenix.errors import UserError
from phoenix.metrics import Metric, Task, named_metric, objective_metric
from phoenix.spec.generated.phoenix_spec_pb2 import DataSpec, PhoenixSpec

_TASKS: dict[int, Task] = {DataSpec.CLASSIFICATION: "classification", DataSpec.REGRESSION: "regression"}


def objective(spec: PhoenixSpec) -> Metric:
    return objective_metric(spec.objective, _TASKS[spec.data.task])


def require_data(spec: PhoenixSpec) -> None:
    if not spec.data.path:
        raise UserError('There is no data. Pass --data PATH, or put data { path: "..." } in the spec.')
    if not spec.data.label:
        raise UserError('There is no label. Pass --label NAME, or put data { label: "..." } in the spec.')


def data_options(spec: PhoenixSpec) -> DataOptions:
    require_data(spec)
    data, metric = spec.data, named_metric(spec.objective)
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
    )
