"""Reads the objective, and the options for data and models, from the settings."""

import dataclasses
from typing import cast

from phoenix.blocks.registry import EMPTY_BLOCK
from phoenix.core.errors import UserError
from phoenix.core.metrics import Metric, named_metric, objective_metric
from phoenix.core.schema import Family, ModelOptions, Schema, TaskHead
from phoenix.data.options import COLUMN_FIELDS, FAMILIES, DataOptions, Dialect, Kind, Problem
from phoenix.spec.settings import Settings
from phoenix.spec.splitting import split_key
from phoenix.spec.tasks import TASKS, has_built_in_objective, primary_first, split_objective, task_options

_USUAL_SHARED_WIDTH = 64


def objective(settings: Settings) -> Metric:
    """Returns the metric that ranks the trials. The task must be known by now."""
    about, name = split_objective(settings)
    task = TASKS[about.task if about else settings.data.task]
    if not has_built_in_objective(settings):  # It is a provider's own metric.
        return Metric(settings.objective, task, settings.maximize)
    metric = objective_metric(name, task)
    return dataclasses.replace(metric, name=settings.objective.removesuffix(name) + metric.name)


def joins_inputs(settings: Settings) -> bool:
    """Returns whether the models have several inputs, each with its own tower, and one that joins them."""
    return settings.data.kind == "MIXED" or settings.data.ngrams or bool(settings.pretrained.encoders)


def family(settings: Settings) -> Family | None:
    """Returns the family of blocks that the `problem_type` needs, or None if there is no one family."""
    return None if joins_inputs(settings) else FAMILIES.get(settings.problem_type)


def problem_of(schema: Schema) -> Problem:
    """Returns the `problem_type` that a spec has for this schema."""
    if schema.per_step:
        return "RNN_ALL_ACTIVATIONS"
    return cast(Problem, next(name for name, one in FAMILIES.items() if one == schema.main_input.family))


def model_schema(settings: Settings, of_data: Schema) -> Schema:
    """Adds the spec's options for models to the data's schema."""
    heads = tuple(
        TaskHead(
            tuple(name for name in task.architecture if name != EMPTY_BLOCK),
            task.apply_activation_on_shared_logits,
        )
        for task in primary_first(settings)
    )
    widths = [_USUAL_SHARED_WIDTH, *(2 * target.outputs for target in of_data.targets)]
    options = ModelOptions(
        last_dense=not settings.disable_last_dense_layer,
        auxiliary_weight=settings.auxiliary_head_loss_weight if settings.use_auxiliary_head else 0.0,
        category_width=settings.training.category_embedding_width
        * any(one.categories for one in of_data.inputs),
        task_heads=heads,
        shared_width=settings.shared_width or max(widths) if heads else 0,
        alternates=len(heads) > 1 and not settings.merge_losses_of_multitask,
        averages_flips=settings.training.average_flips and of_data.main_input.family == "image",
    )
    return dataclasses.replace(of_data, options=options)


def require_data(settings: Settings) -> None:
    """Raises a UserError unless the settings name data and, for a table, its label."""
    if not settings.data.path:
        raise UserError('There is no data. Pass --data PATH, or put data { path: "..." } in the spec.')
    in_a_table = (
        settings.data.kind in ("TABLE", "MIXED")
        or settings.data.input_column
        or settings.data.sequence_column
    )
    if in_a_table and not (settings.data.label or settings.multi_task_spec):
        raise UserError('There is no label. Pass --label NAME, or put data { label: "..." } in the spec.')


def data_options(settings: Settings) -> DataOptions:
    """Returns the options by which the data is read."""
    data, (about, name) = settings.data, split_objective(settings)
    metric = named_metric(name) if has_built_in_objective(settings) else None
    tasks = [task_options(settings, task) for task in primary_first(settings)]
    for index, task in enumerate(tasks):
        if metric and about and task.name == about.label_name:  # The objective implies its task.
            tasks[index] = dataclasses.replace(task, task=task.task or metric.task)
    return DataOptions(
        path=data.path,
        label=tasks[0].column if tasks else data.label,
        task=TASKS.get(data.task, metric.task if metric else None),
        validation_path=data.validation_path or None,
        test_path=data.test_path or None,
        weight=None if tasks else settings.weight_feature_name or None,
        positive_class=data.positive_class or None,
        numeric_columns=data.numeric_columns,
        categorical_columns=data.categorical_columns,
        ignore_columns=data.ignore_columns,
        embeds_categories=data.kind in ("TABLE", "MIXED") and settings.training.category_embedding_width > 0,
        case_sensitive=data.case_sensitive,
        day_first=data.day_first if data.has("day_first") else None,
        balance_classes=data.balance_classes,
        dialect=Dialect(
            has_header=data.has_header if data.has("has_header") else None,
            delimiter=data.delimiter or None,
            decimal_mark=data.decimal_mark or None,
            encoding=data.encoding or None,
        ),
        kind=cast(Kind, data.kind.lower()) if data.kind else None,
        problem=settings.problem_type or None,
        input_column=data.input_column,
        input_columns=tuple(
            (name, kind) for kind, field in COLUMN_FIELDS.items() for name in data.get(field)
        ),
        has_ngrams=data.ngrams,
        sequence_column=data.sequence_column,
        time_column=data.time_column,
        image_size=data.image_size,
        max_length=data.max_length or None,
        lengths_name=settings.lengths_feature_name,
        channels_first=_channels_first(settings),
        multi_label=data.task == "MULTI_LABEL",
        label_separator=data.label_separator or None,
        tasks=tuple(tasks),
        split_by_group=split_key(data.split_by_group),
        split_by_time=split_key(data.split_by_time),
        fold_column=data.fold_column,
        other_labels=() if tasks and settings.pass_label_dict_as_is else None,
    )


def _channels_first(settings: Settings) -> bool | None:
    if settings.data.has("channels_first"):
        return settings.data.channels_first
    is_given = settings.has("cnn_data_format") and settings.problem_type == "CNN"
    return settings.cnn_data_format == "NCHW" if is_given else None
