"""Fitted preprocessing, to and from JSON."""

import dataclasses
from typing import Any

from phoenix.data.columns import CategoricalColumn, DateColumn, EmbeddedColumn, NumericColumn
from phoenix.data.encoders.images import ImageEncoder
from phoenix.data.encoders.numbers import NumberEncoder
from phoenix.data.encoders.speech import SpeechEncoder
from phoenix.data.encoders.words import WordEncoder
from phoenix.data.labels import ClassLabel, QuantityLabel
from phoenix.data.options import Layout
from phoenix.data.preprocessing import Preprocessing
from phoenix.data.sampled import SamplePreprocessing
from phoenix.data.tags import TagsLabel
from phoenix.data.tasks import TaskLabel, Tasks

Fitted = Preprocessing | SamplePreprocessing

# By the value of "kind". A table's own record has none, and a layout's is the kind of its data.
_CLASSES: dict[str | None, Any] = {
    None: Preprocessing,
    "samples": SamplePreprocessing,
    "numeric": NumericColumn,
    "date": DateColumn,
    "categorical": CategoricalColumn,
    "embedded": EmbeddedColumn,
    "classes": ClassLabel,
    "quantity": QuantityLabel,
    "tags": TagsLabel,
    "task": TaskLabel,
    "tasks": Tasks,
    "pixels": ImageEncoder,
    "numbers": NumberEncoder,
    "log_mel": SpeechEncoder,
    "words": WordEncoder,
}


def to_json(part: Any) -> Any:
    if isinstance(part, tuple):
        return list(map(to_json, part))
    if not dataclasses.is_dataclass(part):
        return part
    fields = {field.name: to_json(getattr(part, field.name)) for field in dataclasses.fields(part)}
    kind = next((kind for kind, cls in _CLASSES.items() if cls is type(part)), None)
    return fields | {"kind": kind} if kind else fields


def from_json(stored: Any) -> Any:
    if isinstance(stored, list):
        return tuple(map(from_json, stored))
    if not isinstance(stored, dict):
        return stored
    fields = {name: from_json(value) for name, value in stored.items()}
    if stored.get("kind") not in _CLASSES:
        return Layout(**fields)
    return _CLASSES[fields.pop("kind", None)](**fields)
