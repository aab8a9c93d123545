"""What an exported model takes and gives. docs/deployment.md describes it as the JSON file has it."""

import dataclasses
import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from datetime import timedelta
from functools import cached_property
from typing import Any

from phoenix.data import dates
from phoenix.data.columns import CategoricalColumn, Column, DateColumn
from phoenix.data.encoders.images import ImageEncoder
from phoenix.data.encoders.numbers import NumberEncoder
from phoenix.data.encoders.speech import SpeechEncoder
from phoenix.data.encoders.words import WordEncoder
from phoenix.data.labels import ClassLabel, Label, QuantityLabel
from phoenix.data.preprocessing import Preprocessing
from phoenix.data.sampled import Encoder, SamplePreprocessing
from phoenix.data.stored import Fitted
from phoenix.data.tasks import Tasks, single_labels
from phoenix.serving.predictor import Predictor

LENGTHS = "lengths"
_VERSION = 1


@dataclass(frozen=True)
class Port:
    name: str
    dtype: str
    shape: tuple[int | None, ...]  # of one row


@dataclass(frozen=True)
class Output:
    label: Label
    prefix: str  # of its names, with several tasks
    column_prefix: str  # the same among `predict`'s columns

    @property
    def name(self) -> str:
        return self.prefix + ("prediction" if isinstance(self.label, QuantityLabel) else "probabilities")

    @property
    def choices(self) -> tuple[str, ...]:
        if isinstance(self.label, QuantityLabel):
            return ()
        return self.label.classes if isinstance(self.label, ClassLabel) else self.label.tags


@dataclass(frozen=True)
class Interface:
    predictor: Predictor

    @property
    def fitted(self) -> Fitted:
        return self.predictor.preprocessing

    @property
    def table(self) -> Preprocessing | None:
        """Of a table's rows, or of a long table's steps."""
        return self.fitted if isinstance(self.fitted, Preprocessing) else self.fitted.long_table

    @property
    def encoder(self) -> Encoder | None:
        return None if isinstance(self.fitted, Preprocessing) else self.fitted.encoder

    @property
    def max_length(self) -> int | None:
        return self.fitted.max_length if isinstance(self.fitted, SamplePreprocessing) else None

    @cached_property
    def columns(self) -> dict[str, Column | None]:
        """The matrix. Columns that the search left out keep their place, so a user's matrix fits."""
        if not (table := self.table):
            return {}
        used = {column.name: column for column in table.columns}
        left_out = {label.name for label in single_labels(table.label)} | {table.weight}
        left_out |= {task.weight for task in table.label.tasks} if isinstance(table.label, Tasks) else set()
        data = self.predictor.spec.data
        told = [name for name in (*data.ignore_columns, data.sequence_column, data.time_column) if name]
        left_out |= set(map(table.own_name, told))
        return {name: used.get(name) for name in table.file_columns if name not in left_out}

    @cached_property
    def column_inputs(self) -> dict[str, str]:
        """The name of each used column in a SavedModel's signature."""
        names = [name for name, column in self.columns.items() if column]
        return dict(zip(names, _identifiers(names), strict=True))

    @cached_property
    def inputs(self) -> list[Port]:
        encoder, signature = self.encoder, self.predictor.signature
        if encoder is None:
            return [Port("values", "float32", (len(self.columns),))]
        if isinstance(encoder, WordEncoder):
            return [Port("tokens", "int32", (None, *signature.shape))]
        if isinstance(encoder, ImageEncoder) or signature.dtype == "uint8":
            return [Port("pixels", "uint8", signature.shape)]
        shape = (encoder.bands,) if isinstance(encoder, SpeechEncoder) else encoder.shape
        if signature.family != "sequence" and not self.max_length:
            return [Port("values", "float32", shape)]
        steps = None if signature.family == "sequence" else self.max_length
        step = (len(self.columns),) if self.columns else shape
        return [Port("values", "float32", (steps, *step)), Port(LENGTHS, "int32", ())]

    @cached_property
    def outputs(self) -> list[Output]:
        label = self.fitted.label
        if not isinstance(label, Tasks) or len(label.tasks) == 1:
            return [Output(single_labels(label)[0], "", "")]
        names = _identifiers(task.name for task in label.tasks)
        return [Output(t.label, f"{name}_", f"{t.name}/") for name, t in zip(names, label.tasks, strict=True)]

    def describe(self) -> dict[str, Any]:
        steps = [None] * self.predictor.signature.per_step
        return {
            "version": _VERSION,
            "trial": self.predictor.trial.id,
            "inputs": [{"name": p.name, "dtype": p.dtype, "shape": [None, *p.shape]} for p in self.inputs],
            "outputs": [
                {"name": one.name, "shape": [None, *steps, one.label.outputs], "label": one.label.name}
                | ({one.label.kind: one.choices} if one.choices else {})
                for one in self.outputs
            ],
            **({"columns": list(map(self._describe_column, self.columns))} if self.columns else {}),
            **({"max_length": self.max_length} if self.max_length else {}),
            **_describe_encoder(self.encoder),
        }

    def _describe_column(self, name: str) -> dict[str, Any]:
        column = self.columns[name]
        if column is None:
            return {"name": name, "kind": "unused"}
        about: dict[str, Any] = {"kind": "number"}
        if isinstance(column, DateColumn):
            about = {"kind": "date", "origin": (dates.EPOCH + timedelta(column.origin)).date().isoformat()}
        elif isinstance(column, CategoricalColumn):
            about = {"kind": "category", "categories": column.categories}
        return {"name": name, "input": self.column_inputs[name]} | about


def _describe_encoder(encoder: Encoder | None) -> dict[str, Any]:
    if encoder is None or isinstance(encoder, NumberEncoder):
        return {}
    if isinstance(encoder, WordEncoder):
        return {"vocabularies": encoder.vocabularies}
    return {"image" if isinstance(encoder, ImageEncoder) else "audio": dataclasses.asdict(encoder)}


def _identifiers(names: Iterable[str]) -> Collection[str]:
    """Distinct names that every runtime accepts."""
    found: dict[str, None] = {}
    for name in names:
        safe = re.sub(r"\W", "_", name, flags=re.ASCII)
        safe = safe if safe[:1].isalpha() else f"column_{safe}"
        while safe in found:
            safe += "_"
        found[safe] = None
    return found
