"""Holds what the user said about their data, and what the training data showed of its format."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from phoenix.core.metrics import Task
from phoenix.core.schema import Family

Problem = Literal["DNN", "CNN", "RNN_LAST_ACTIVATIONS", "RNN_ALL_ACTIVATIONS"]
FAMILIES: dict[str, Family] = {
    "DNN": "table",
    "CNN": "image",
    "RNN_LAST_ACTIVATIONS": "sequence",
    "RNN_ALL_ACTIVATIONS": "sequence",
}
Kind = Literal["table", "images", "speech", "series", "text", "tagged_text", "arrays", "mixed"]
# A mixed table's columns of texts, images, speech and series are listed by name, each with its kind.
InputColumns = tuple[tuple[str, Kind], ...]
# These fields of the spec's `data` list a mixed table's columns of each kind.
COLUMN_FIELDS: dict[Kind, str] = {
    "text": "text_columns",
    "images": "image_columns",
    "speech": "audio_columns",
    "series": "series_columns",
}

# A path that starts with this names a data set that comes with scikit-learn.
BUILTIN_PREFIX = "sklearn:"
BUILTIN_NAMES = ("breast_cancer", "diabetes", "digits", "iris", "wine")


@dataclass(frozen=True)
class Dialect:
    """Says how to read a text file. Whatever is None is inferred."""

    has_header: bool | None = None
    delimiter: str | None = None
    decimal_mark: str | None = None
    encoding: str | None = None  # never inferred: None is UTF-8
    day_first: bool | None = None  # for this file alone, whatever the training file had
    keeps_empty_rows: bool = False  # whether to keep them, so that predictions line up with the file


@dataclass(frozen=True)
class TaskOptions:
    """Holds what the user said about one label."""

    name: str
    column: str
    task: Task | None = None
    multi_label: bool = False
    weight: str | None = None
    weight_is_a_feature: bool = True
    outputs: int | None = None


@dataclass(frozen=True)
class Axes:
    """Says where a run found the channels of its arrays."""

    channels_first: bool
    channels: int


@dataclass(frozen=True)
class DataOptions:
    """Holds what the user said about a run's data. Whatever is None or empty is inferred."""

    path: str
    label: str
    task: Task | None = None
    validation_path: str | None = None
    test_path: str | None = None
    weight: str | None = None
    positive_class: str | None = None
    numeric_columns: tuple[str, ...] = ()
    categorical_columns: tuple[str, ...] = ()
    ignore_columns: tuple[str, ...] = ()
    embeds_categories: bool = False
    case_sensitive: bool = False
    day_first: bool | None = None
    balance_classes: bool = False
    dialect: Dialect = Dialect()
    kind: Kind | None = None
    problem: Problem | None = None
    input_column: str = ""
    input_columns: InputColumns = ()
    has_ngrams: bool = False
    sequence_column: str = ""
    time_column: str = ""
    image_size: tuple[int, ...] = ()
    max_length: int | None = None
    lengths_name: str = "lengths"
    channels_first: bool | None = None
    multi_label: bool = False
    label_separator: str | None = None
    tasks: tuple[TaskOptions, ...] = ()  # the primary one, which `label` names, comes first
    other_labels: tuple[str, ...] | None = None  # see Schema
    # None leaves these two to be detected, and "" turns that off. For a folder, they are patterns.
    split_by_group: str | None = None
    split_by_time: str | None = None
    fold_column: str = ""
    earlier_kinds: Mapping[str, str] = field(default_factory=dict)  # the columns' kinds in a replayed run
    earlier_axes: Axes | None = None  # the channel axis in a replayed run

    @property
    def shared_dialect(self) -> Dialect:
        """Returns the part of `dialect` that holds for every file. The rest is about the training file."""
        return Dialect(encoding=self.dialect.encoding)

    @property
    def detects_splits(self) -> bool:
        """Tells whether the user has left it to the data how the rows are split."""
        return not (self.split_by_group or self.split_by_time or self.fold_column or self.validation_path)

    @property
    def unused_columns(self) -> tuple[str, ...]:
        """Returns the columns that are no input, because they are ignored or say how to split the rows."""
        return *self.ignore_columns, *filter(None, (self.split_by_group, self.fold_column))

    @property
    def every_task(self) -> tuple[TaskOptions, ...]:
        """Returns the tasks, or the one label as a task."""
        return self.tasks or (TaskOptions(self.label, self.label, self.task, self.multi_label, self.weight),)

    @property
    def label_columns(self) -> list[str]:
        """Returns the names of the columns of every label and every weight."""
        names = (name for task in self.every_task for name in (task.column, task.weight))
        return list(dict.fromkeys(filter(None, names)))


@dataclass(frozen=True)
class TableFormat:
    """Says how the training file was written. Other files' cells are read by this, not by their own looks."""

    columns: tuple[str, ...]  # all that the file had, in order
    has_header: bool
    decimal_mark: str
    delimiter: str | None  # only if the user gave it
    file_delimiter: str | None = None  # given or inferred; None if the run did not record it
    marks_seen: str | None = None  # which of . and , its numbers had; None if the run did not record that
    sole_input: str | None = None  # the column of a model that takes only one; it is not stored


@dataclass(frozen=True)
class DataFormat:
    """Says where a run's data has its inputs and labels. The defaults describe a plain table."""

    kind: Kind = "table"
    problem: Problem = "DNN"
    label: str = ""
    input_column: str = ""  # a table's one input, or the tags' column of tagged text
    input_columns: InputColumns = ()
    sequence_column: str = ""
    time_column: str = ""
    time_order: tuple[bool | None, bool | None] = (None, True)  # the time column's DateOrder
    lengths_name: str = "lengths"
    channels_first: bool = False  # whether arrays of images are (rows, channels, height, width)
    has_header: bool | None = None
    delimiter: str | None = None
    decimal_mark: str = "."
    file_delimiter: str | None = None  # the training file's, given or inferred
    is_txt: bool = False  # whether the training data was a .txt file, which otherwise holds a text a line
    task_columns: tuple[str, ...] = ()  # with tasks, all of their labels and weights
    tag_columns: tuple[str, ...] = ()  # arrays that are multi-label even where no row has two tags
    steps_last: bool = False  # whether arrays of sequences are (rows, channels, steps)

    @property
    def family(self) -> Family:
        return FAMILIES[self.problem]

    @property
    def has_steps(self) -> bool:
        """Tells whether a sample is a run of steps, even if a model takes it as an image."""
        return self.kind in ("series", "speech") or self.family == "sequence"

    @property
    def per_step(self) -> bool:
        """Tells whether each step of a sequence has a label."""
        return self.problem == "RNN_ALL_ACTIVATIONS"
