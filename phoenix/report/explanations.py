"""Gathers the facts of the sections that explain the best model. Each may instead say why it is absent."""

import contextlib
from collections import Counter
from collections.abc import Callable
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any, TypeVar

import numpy as np

from phoenix.core.arrays import Array
from phoenix.core.codecs import Record
from phoenix.core.errors import UserError, sentence
from phoenix.core.trial import Trial
from phoenix.features.targets.target import Target
from phoenix.features.transforms.date import DateTransform
from phoenix.report.excerpts import excerpts
from phoenix.report.label_errors import doubtful_labels
from phoenix.report.probabilities import precision_recall, reliability
from phoenix.runs.decisions import trial_pipeline
from phoenix.runs.folder import Run
from phoenix.runs.lock import is_locked
from phoenix.runs.sharing import file_name, without_folders
from phoenix.serving.explaining.dependence import Dependence, partial_dependence
from phoenix.serving.explaining.examples import Examples, validated
from phoenix.serving.explaining.importance import FEWEST_ROWS, Importances, measure_importances, with_unread
from phoenix.serving.explaining.inputs import RawInput, raw_inputs
from phoenix.serving.explaining.networks import Networks
from phoenix.serving.explaining.outputs import Outputs
from phoenix.serving.predictor import Predictor

_BUDGET = 1e11  # FLOPs, which take one core a few seconds
_USUAL_PASSES, _MOST_FLOPS = 20, 5e11  # These bound the work on the fewest rows that a measurement takes.
_MOST_IMPORTANCES, _MOST_COLUMNS, _MOST_LINES = 20, 6, 3
_WORST_ERRORS, _MOST_DOUBTFUL, _MOST_CONFUSIONS = 12, 36, 3

T = TypeVar("T")


@dataclass(frozen=True)
class _Scored:
    """Holds the validation rows or steps that have the primary task's label."""

    entries: Array  # their numbers among those of any task
    labels: Array
    weights: Array
    outputs: Array  # probabilities, or a column of predictions
    losses: Array


@dataclass(frozen=True)
class OwnData:
    """Says how to read the rows that the run validated on, where its settings no longer do."""

    path: str | None = None
    encoding: str | None = None


def _once(compute: Callable[["Explanations"], T]) -> Callable[["Explanations"], T]:
    """Remembers a slow method's result, or its UserError, which several sections then share."""

    def remembered(self: "Explanations") -> T:
        if compute not in self.outcomes:
            try:
                self.outcomes[compute] = compute(self)
            except UserError as error:
                self.outcomes[compute] = error
        if isinstance(outcome := self.outcomes[compute], UserError):
            raise outcome
        return outcome

    return remembered


class Explanations:
    """Computes each section from the least that it needs: the stored logits, the data, or the model."""

    def __init__(self, run: Run, trial: Trial, data: OwnData | None, *, owns_process: bool) -> None:
        """Takes None for `data` if the report is to show none."""
        self._run, self._trial = run, run.original_of(trial)
        self._data, self._owns_process = data, owns_process
        self._pipeline = trial_pipeline(run, self._trial)
        self._target: Target = self._pipeline.targets[0]
        self._outputs = Outputs(self._target)
        self._positive = self._outputs.positive
        self.outcomes: dict[object, Any] = {}

    def facts(self) -> Record:
        """Returns the sections that suit this kind of model, under their ids."""
        if self._data and (self._data.path or self._data.encoding):
            self._examples()  # If what the user has named does not work, that is a mistake.
        inputs, has_classes = raw_inputs(self._pipeline), self._target.has_probabilities
        sections: list[tuple[str, bool, Callable[[], Record]]] = [
            ("importances", len(inputs) > 1, self._importance_facts),
            ("dependence", any(one.column and one.is_in_a_vector for one in inputs), self._dependence),
            ("precision", has_classes, self._precision_recall),
            ("reliability", has_classes, self._reliability),
            ("errors", True, self._worst_errors),
            ("labels", has_classes, self._doubtful_labels),
        ]
        facts: Record = {}
        for name, is_suitable, compute in sections:
            try:
                facts |= {name: compute()} if is_suitable else {}
            except UserError as error:
                facts[name] = {"absent": without_folders(error.args[0], self._run)}
        return facts

    # From the stored logits

    @cached_property
    def _scored(self) -> _Scored:
        if not (validation := self._run.validation()):
            raise UserError("This run is from a release that did not keep the validation labels. Replay it.")
        part = self._pipeline.targets.primary(validation.labels, validation.weights)
        entries = np.flatnonzero(part.weights > 0)
        labels, logits = part.targets[entries], self._run.logits(self._trial)[entries]
        calibrated = logits[:, part.outputs].astype(float) / self._target.decision.temperature
        losses = self._target.loss(calibrated, self._target.encode(labels))
        return _Scored(entries, labels, part.weights[entries], self._outputs.numbers(logits), losses)

    def _precision_recall(self) -> Record:
        scored, names = self._scored, self._target.choices
        marks = (
            scored.labels > 0 if self._target.is_multilabel else scored.labels[:, None] == range(len(names))
        )
        shown = slice(None) if self._positive is None else slice(self._positive, self._positive + 1)
        curves = precision_recall(marks[:, shown], scored.outputs[:, shown], scored.weights, names[shown])
        if not curves:
            raise UserError("No validation row has such a label.")
        return {"curves": curves, "of": len(names[shown])}

    def _reliability(self) -> Record:
        scored = self._scored
        if self._target.is_multilabel:
            weights = scored.weights.repeat(self._target.outputs)
            return reliability(scored.labels.ravel(), scored.outputs.ravel(), weights) | {"of": "each tag"}
        if self._positive is None:
            chosen, subject = scored.outputs.argmax(axis=1), "the likeliest class"
        else:
            chosen, subject = (
                np.full(len(scored.labels), self._positive),
                f'class "{self._target.choices[self._positive]}"',
            )
        said = scored.outputs[np.arange(len(chosen)), chosen]
        return reliability(scored.labels == chosen, said, scored.weights) | {"of": subject}

    # From the data too

    @_once
    def _examples(self) -> Examples:
        if not self._data:
            raise UserError("This report was written with --without_data.")
        try:
            return validated(self._run, self._pipeline, self._data.path, self._data.encoding)
        except UserError as error:
            raise UserError(
                f"{sentence(error.args[0])} --data takes the file that the search read."
            ) from None

    def _worst_errors(self) -> Record:
        scored = self._scored
        rows = np.argsort(-scored.losses, kind="stable")
        choices = np.zeros(len(rows), int)
        if self._target.has_probabilities:  # Only what the model's threshold gets wrong is an error.
            choices = self._target.decide(scored.outputs)
            is_wrong = choices != scored.labels
            if self._target.is_multilabel:
                choices = np.where(is_wrong, abs(scored.outputs - scored.labels), -1).argmax(axis=1)
            rows = rows[is_wrong.reshape(len(rows), -1).any(axis=1)[rows]]
        rows, source = rows[:_WORST_ERRORS], file_name(self._examples().samples.table.source)
        return {"source": source, "rows": self._described(rows, choices[rows])}

    def _doubtful_labels(self) -> Record:
        rows, choices = doubtful_labels(self._scored.labels, self._scored.outputs)
        pairs = Counter(map(self._disagreement, rows, choices)).most_common(_MOST_CONFUSIONS)
        return {
            "count": len(np.unique(rows)),
            "of": len(self._scored.labels),
            "commonest": [[*pair, count] for pair, count in pairs],
            "rows": self._described(rows[:_MOST_DOUBTFUL], choices[:_MOST_DOUBTFUL]),
        }

    def _disagreement(self, row: int, choice: int) -> tuple[str | float, str | float]:
        """Returns what a row's label says, and what the model says of this class or tag."""
        label, names = self._scored.labels[row], self._target.choices
        if not names:
            return float(label), float(self._scored.outputs[row, 0])
        if not self._target.is_multilabel:
            return names[int(label)], names[choice]
        has, lacks = names[choice], f"not {names[choice]}"
        return (has, lacks) if label[choice] else (lacks, has)

    def _described(self, rows: Array, choices: Array) -> list[Record]:
        scored = self._scored
        described = excerpts(self._examples(), scored.entries[rows], self._ranked_inputs)
        for one, row, choice in zip(described, rows, choices, strict=True):
            one["label"], one["predicted"] = self._disagreement(row, choice)
            if self._target.choices:
                is_denied = self._target.is_multilabel and scored.labels[row, choice]
                one["probability"] = abs(float(is_denied) - float(scored.outputs[row, choice]))
        return described

    # From the model too

    @_once
    def _networks(self) -> Networks:
        examples = self._examples()
        if is_locked(self._run.path):
            raise UserError("This is left out while the search is running, which it would slow down.")
        predictor = Predictor(self._run.path, str(self._trial.id), owns_process=self._owns_process)
        networks = Networks.of_folds(self._run, predictor)
        each, once = (networks.cost(examples.folds, with_encoders=both) for both in (False, True))
        if min(len(examples), FEWEST_ROWS) * (once + _USUAL_PASSES * each) > _MOST_FLOPS:
            raise UserError("The model is too slow for a report to run it. Use phoenix explain.")
        return networks

    @_once
    def _importances(self) -> Importances:
        found = measure_importances(self._networks(), self._examples(), _BUDGET)
        return with_unread(found, self._networks().predictor.pipeline, self._pipeline)

    def _importance_facts(self) -> Record:
        found = self._importances()
        return {
            "inputs": list(map(asdict, found.ranked[:_MOST_IMPORTANCES])),
            "of": len(found.ranked) + found.unmeasured,
            "loss": found.loss_name,
            "rows": found.rows,
        }

    @property
    def _ranked_inputs(self) -> list[RawInput]:
        """Lists the inputs by their importance, if that can be measured."""
        inputs, ranks = raw_inputs(self._pipeline), {}
        with contextlib.suppress(UserError):
            if len(inputs) > 1:
                ranks = {one.input: rank for rank, one in enumerate(self._importances().ranked)}
        return sorted(inputs, key=lambda one: ranks.get(one.name, len(ranks)))

    def _dependence(self) -> Record:
        read = {one.name for one in self._networks().predictor.pipeline.columns}
        if not (columns := [one for one in self._ranked_inputs if one.name in read][:_MOST_COLUMNS]):
            raise UserError("The best model reads none of the columns of numbers and categories.")
        found = partial_dependence(self._networks(), self._examples(), columns, _BUDGET / 2)
        return {"columns": list(map(self._plot, found)), "isProbability": self._target.has_probabilities}

    def _plot(self, found: Dependence) -> Record:
        """Keeps the positive class's line, or else those of the outputs that the column moves most."""
        names = self._target.choices or (self._target.name,)
        shown = np.argsort(-np.ptp(found.outputs, axis=0), kind="stable")[:_MOST_LINES]
        shown = shown if self._positive is None else np.array([self._positive])
        lines = [{"name": names[one], "values": found.outputs[:, one].tolist()} for one in shown]
        origin = (
            found.column.origin if isinstance(found.column, DateTransform) else None
        )  # in days since 1970
        axis = {
            "cells": [] if found.positions else found.cells,
            "positions": found.positions,
            "origin": origin,
        }
        return {"name": found.column.name, "lines": lines} | axis
