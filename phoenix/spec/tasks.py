"""Reads and checks the tasks of a spec that has several labels."""

from phoenix import providers
from phoenix.core.errors import suggest
from phoenix.core.metrics import OBJECTIVE_NAMES, Task
from phoenix.data.options import TaskOptions
from phoenix.spec.document import Document
from phoenix.spec.settings import Settings, TaskSpec

TASKS: dict[str, Task] = {
    "CLASSIFICATION": "classification",
    "REGRESSION": "regression",
    "MULTI_LABEL": "classification",
}


def primary_first(settings: Settings) -> list[TaskSpec]:
    """Returns the tasks, starting with the primary one."""
    primary = settings.primary_task_name or settings.data.label
    return sorted(settings.multi_task_spec, key=lambda task: task.label_name != primary)


def task_options(settings: Settings, task: TaskSpec) -> TaskOptions:
    """Returns the options by which one task's label is read."""
    outputs = task.number_of_classes if task.has("number_of_classes") else None
    kind = task.task or settings.data.task
    if outputs and not task.task and kind != "MULTI_LABEL":
        kind = "REGRESSION" if outputs == 1 else "CLASSIFICATION"
    return TaskOptions(
        name=task.label_name,
        column=task.label_name,
        task=TASKS.get(kind),
        multi_label=kind == "MULTI_LABEL",
        weight=task.weight_feature_name or settings.weight_feature_name or None,
        weight_is_a_feature=task.weight_is_a_feature or not task.weight_feature_name,
        outputs=outputs,
    )


def split_objective(settings: Settings) -> tuple[TaskSpec | None, str]:
    """Returns the task that the objective is about, if there are tasks, and the metric's own name."""
    prefix, _, name = settings.objective.rpartition("/")
    if named := next((task for task in settings.multi_task_spec if task.label_name == prefix), None):
        return named, name
    return next(iter(primary_first(settings)), None), settings.objective


def has_built_in_objective(settings: Settings) -> bool:
    """Tells whether the objective is Phoenix's. A provider may have had mcc or cost before Phoenix did."""
    name, is_provided = split_objective(settings)[1], settings.data.path.startswith(providers.PREFIX)
    return name in OBJECTIVE_NAMES and not (
        name in ("mcc", "cost") and is_provided and settings.has("maximize")
    )


def objective_task(settings: Settings) -> int:
    """Returns the place, among the targets, of the task that the objective is about."""
    about = split_objective(settings)[0]
    return primary_first(settings).index(about) if about else 0


def check_tasks(document: Document) -> None:
    """Reports tasks that are incomplete or contradict each other."""
    settings = document.settings
    names = [task.label_name for task in settings.multi_task_spec]
    for index, task in enumerate(settings.multi_task_spec):
        path = f"multi_task_spec[{index}]"
        if not task.label_name and document.is_complete:
            document.add_error(path, "Each of multi_task_spec needs a label_name.")
        elif task.label_name in names[:index]:
            document.add_error(f"{path}.label_name", f'The task "{task.label_name}" is given twice.')
        classes = f"{path}.number_of_classes"
        if task.number_of_classes < 1:
            document.add_error(classes, "number_of_classes must be 1 (a regression) or more.")
        elif task.task == "REGRESSION" and task.has("number_of_classes") and task.number_of_classes > 1:
            document.add_error(classes, "A regression's number_of_classes is 1.")
    if not names:
        fields = "primary_task_name", "merge_losses_of_multitask", "pass_label_dict_as_is", "shared_width"
        return document.has_no_effect("without multi_task_spec", *fields)
    for path in ("primary_task_name", "data.label"):
        if (name := settings.get(path)) and name not in names:
            message = f'{path} is "{name}", which no task has as its label_name.{suggest(name, names)}'
            document.add_error(path, message)
    is_file = settings.data.path and not settings.data.path.startswith(providers.PREFIX)
    if is_file and settings.pass_label_dict_as_is:
        document.has_no_effect("without a provider", "pass_label_dict_as_is")
    if settings.disable_last_dense_layer:
        document.has_no_effect("with disable_last_dense_layer", "shared_width")
