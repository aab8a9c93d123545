"""Defines the flags of the command line, which are also keywords in Python, that override a spec's fields."""

import numbers
import os
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from phoenix.api.arguments import as_list, require_choice
from phoenix.core.errors import UserError, did_you_mean
from phoenix.core.pareto import COSTS
from phoenix.core.terminal import ENCODING_HELP
from phoenix.spec.document import Document
from phoenix.spec.parser import parse_assignments
from phoenix.spec.settings import Settings, TaskSpec
from phoenix.spec.text import to_text
from phoenix.strategies.registry import BUILT_IN

_TYPES: dict[type, tuple[type, str]] = {
    int: (numbers.Integral, "a whole number"),
    float: (numbers.Real, "a number"),
    str: (str, "text"),
}


class Option(NamedTuple):
    """Describes one option: the field that it sets, its type, and its line in `--help`."""

    path: str
    type: type
    help: str


OPTIONS = {
    "data": Option("data.path", str, "A table, folder of classes, .npz, .ts or CoNLL file, or provider:NAME"),
    "label": Option("data.label", str, "The column to predict, by name or number from 0; repeat for several"),
    "task": Option("data.task", str, "classification, regression or multi_label; by default inferred"),
    "validation_data": Option("data.validation_path", str, "A file that scores the trials, instead of folds"),
    "test_data": Option("data.test_path", str, "A file that scores the best model, once, at the end"),
    "encoding": Option("data.encoding", str, ENCODING_HELP),
    "pretrained": Option(
        "pretrained.encoders", str, "auto, a Hugging Face name or a folder; repeat for several"
    ),
    "objective": Option("objective", str, "The metric that ranks the trials; by default loss"),
    "false_positive_cost": Option("false_positive_cost", float, "The cost of a false alarm; by default 1"),
    "false_negative_cost": Option(
        "false_negative_cost", float, "The cost of a missed positive; by default 1"
    ),
    "max_size": Option("constraints.max_size", str, "The largest int8 TFLite file, such as 50KB"),
    "max_ram": Option("constraints.max_ram", str, "The largest arena in TFLite Micro, such as 64KB"),
    "max_latency": Option("constraints.max_latency", str, "The longest time for one row, such as 2ms"),
    "pareto": Option("pareto", str, f"Searches for the front against one of {', '.join(COSTS)}; repeatable"),
    "max_trials": Option("budget.max_trials", int, "The most finished trials in the whole run"),
    "time_limit": Option("budget.time_limit", str, "The wall time of the whole run, such as 90s, 10m or 2h"),
    "trial_time_limit": Option("budget.trial_time_limit", str, "A trial that takes longer fails"),
    "strategy": Option("strategy", str, f"One of {', '.join(BUILT_IN)}; by default the first"),
    "seed": Option("seed", int, "The seed of the folds, the strategy and the trials"),
    "folds": Option("training.folds", int, "The folds of cross-validation; 1 is a single holdout"),
    "split_by_group": Option(
        "data.split_by_group", str, "Validates on unseen subjects: a column, a pattern in file names, or none"
    ),
    "split_by_time": Option("data.split_by_time", str, "Validates on later rows: a column, or none"),
    "train_steps": Option("training.train_steps", int, "The most training steps in a trial"),
    "batch_size": Option("training.batch_size", int, "The rows in a training step"),
    "workers": Option("resources.workers", int, "Worker processes; by default one for each GPU, or core"),
    "gpus_per_worker": Option("resources.gpus_per_worker", float, "0.25 puts four workers on each GPU"),
}


def parse_options(options: Mapping[str, Any], assignments: Iterable[str], spec: Settings) -> Document:
    """Returns the fields that the options, and then `--set`, give. An option that is None is not given."""
    if unknown := sorted(options.keys() - OPTIONS.keys()):
        known = [*OPTIONS, "spec", "out", "set", "modules", "executor", "ray_address", "mlflow"]
        raise TypeError(f'There is no keyword "{unknown[0]}".{did_you_mean(unknown[0], known)}')
    labels = list(map(str, as_list(options.get("label"))))
    tasks = [to_text(_tasks(labels, spec))] if len(set(labels)) > 1 else []
    document = parse_assignments([*tasks, *assignments])
    for name, value in {**options, "label": labels[0] if labels else None}.items():
        if name == "folds" and isinstance(value, str):
            document.set("data.fold_column", value, "--folds")
        elif value is not None:
            document.set(OPTIONS[name].path, _field_value(name, value), f"--{name}")
    return document


def _field_value(name: str, value: Any) -> Any:
    kind = OPTIONS[name].type
    if name.endswith("time_limit") and isinstance(value, numbers.Real):
        return f"{float(value):f}s"
    if name in ("max_size", "max_ram", "max_latency") and isinstance(value, numbers.Real):
        return f"{float(value):.9f}s" if name == "max_latency" else f"{float(value):.0f}"
    if name == "pretrained":
        names = as_list(os.fspath(value) if isinstance(value, os.PathLike) else value)
        if not all(isinstance(one, str | os.PathLike) and one for one in names):
            raise UserError(f'pretrained takes "auto", a name or a folder, or a list of them, not {value!r}.')
        return tuple(map(os.fspath, names))
    if name.startswith("split_by") and isinstance(value, numbers.Integral):
        return str(value) if value is not False else "none"
    if name == "pareto":
        return tuple(map(str, as_list(value)))
    if name.endswith("data"):
        if not isinstance(value, str | os.PathLike):
            raise UserError(f"{name} takes a path here. Only `phoenix.search` takes data in memory.")
        return os.fspath(value)
    accepted, wording = _TYPES[kind]
    if not isinstance(value, accepted):
        raise UserError(f"{name} takes {wording}, not {value!r}.")
    if name == "task":
        require_choice(name, value, ("classification", "regression", "multi_label"))
    return str(value).upper() if name == "task" else kind(value)


def _tasks(labels: list[str], spec: Settings) -> Settings:
    """Returns a task for each label, as the spec has it if it does. By default each step trains them all."""
    known = {task.label_name: task for task in spec.multi_task_spec}
    tasks = tuple(known.get(label) or TaskSpec(label_name=label) for label in labels)
    is_decided = known or spec.has("merge_losses_of_multitask")
    return Settings(multi_task_spec=tasks).replace(merge_losses_of_multitask=None if is_decided else True)
