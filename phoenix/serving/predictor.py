"""Applies a trial's saved model to users' files."""

import copy
import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from phoenix.blocks.registry import all_blocks
from phoenix.core.architecture import Architecture, BlockNames
from phoenix.core.arrays import Array, NamedArrays, NamedRows
from phoenix.core.candidate import Candidate
from phoenix.core.codecs import Record
from phoenix.core.decision import Spread
from phoenix.core.errors import UserError
from phoenix.core.metrics import Scores
from phoenix.core.schema import Schema
from phoenix.core.wiring import schema_for
from phoenix.data.detection import held_out_split
from phoenix.data.options import Dialect
from phoenix.data.storage import Cache
from phoenix.features.encoded import RowsToPredict
from phoenix.features.pipeline import Pipeline
from phoenix.models.saved import SavedModel, SavedTower
from phoenix.runs.codecs import decode_trial, encode_trial
from phoenix.runs.decisions import deciding, spreads_of, trial_pipeline, with_spreads
from phoenix.runs.folder import FORMAT_VERSION, Run
from phoenix.runs.model_references import ModelReference
from phoenix.runs.storage import DamagedFile
from phoenix.serving.adjusting import with_intervals, with_threshold
from phoenix.spec.problem import model_schema
from phoenix.spec.tasks import objective_task
from phoenix.spec.text import from_text, to_text
from phoenix.system import machine
from phoenix.system.loading import backend_name, load_keras_quickly, native_stderr_hidden
from phoenix.system.memory import host_memory


class Predictor:
    """Holds a trial's weights and its run's pipeline. With `owns_process`, Keras loads in a quicker way."""

    _unadjusted: "Predictor | None" = None  # the one whose model this one shares

    def __init__(self, path: Path, trial: str = "best", *, owns_process: bool = False) -> None:
        self._owns_process = owns_process
        try:
            self._load(path, trial)
        except DamagedFile:  # a running search may have just pruned the file that its journal named
            self._load(path, trial)
        blocks = [name for part in self.trial.towers for name in part.architecture]
        for name in blocks + [name for head in self.schema.options.task_heads for name in head.blocks]:
            if name not in all_blocks():  # This is checked before the slow import of TensorFlow.
                raise UserError(f'Trial {self.trial.id} has the block "{name}", which needs --module.')

    def __getstate__(self) -> dict[str, Any]:
        """Leaves the Keras model out of copies and pickles, which build their own."""
        built = "model", "_staged_model", "_exact_model", "_unadjusted"
        return {name: value for name, value in vars(self).items() if name not in built}

    @cached_property
    def model(self) -> Any:
        """Returns the Keras model, from encoded inputs to logits."""
        self.load_keras()
        with native_stderr_hidden():
            from phoenix.models.bags import build_stacked_bag

            return build_stacked_bag(self.saved, self.schema)

    @cached_property
    def _exact_model(self) -> Any:
        """Returns the same model in a form that rounds as each fold did, and shares no layer with it."""
        self.load_keras()
        with native_stderr_hidden():
            from phoenix.models.bags import FoldByFold

            return FoldByFold(self.saved, self.schema)

    @cached_property
    def _staged_model(self) -> Any:
        """Returns the same model in a form that is quicker where it has pretrained encoders."""
        self.load_keras()
        with native_stderr_hidden():
            from phoenix.training.extraction import StagedModel

            return StagedModel(self.saved, self.schema)

    def python_model(self) -> Any:
        """Builds a Keras model from raw values to probabilities or the label's units."""
        self.load_keras()
        from phoenix.serving.interface import Interface
        from phoenix.serving.python_model import build_python_model

        return build_python_model(Interface(self))

    def load_keras(self) -> Any:
        """Imports Keras quietly, on the chosen back end."""
        os.environ["KERAS_BACKEND"] = backend_name()
        # A search may be using the same GPU.
        os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")
        os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
        if machine.is_job_without_gpus():
            os.environ["CUDA_VISIBLE_DEVICES"] = "-1"
        with native_stderr_hidden():
            if self._owns_process and "keras" not in sys.modules:
                load_keras_quickly()
            import keras

            return keras

    def untrained(self, blocks: BlockNames, schema: Schema) -> "Predictor":
        """Returns a copy with another tower in place of the trial's model."""
        from phoenix.models.towers import build_model

        other = copy.copy(self)
        other.model = other._exact_model = build_model(Candidate(Architecture(blocks)), schema)
        return other

    def of_trial(self, trial: int) -> "Predictor":
        """Opens another trial of the same run."""
        return Predictor(self.path, str(trial), owns_process=self._owns_process)

    def to_stored(self) -> Record:
        """Returns the model as plain data, in the encodings that a run folder uses."""
        return {
            "format_version": FORMAT_VERSION,
            "spec": to_text(self.settings),
            "preprocessing": self.pipeline.to_json(),
            "trial": encode_trial(self.trial),
            "weights": [tower.weights for tower in self.saved.towers],
            "mixer": self.saved.mixer,
            "encoders": {encoder.digest: dict(encoder.files) for encoder in self.pipeline.encoders},
        }

    def restore(self, stored: Record) -> None:
        """Makes this the model that `to_stored` described."""
        if stored["format_version"] > FORMAT_VERSION:
            raise UserError("The model was saved by a newer Phoenix. Upgrade Phoenix.")
        self._owns_process, self.trial = False, decode_trial(stored["trial"], stored["trial"]["fields"])
        towers = zip(self.trial.towers, stored["weights"], strict=True)
        self.saved = SavedModel(
            tuple(SavedTower(tower.candidate, weights) for tower, weights in towers),
            tuple(tower.share for tower in self.trial.towers),
            stored["mixer"],
        )
        pipeline = Pipeline.from_json(stored["preprocessing"], lambda digest: stored["encoders"][digest])
        self.settings = from_text(stored["spec"])
        self.pipeline = deciding(pipeline, self.settings, self.trial.decisions)

    @cached_property
    def schema(self) -> Schema:
        return model_schema(self.settings, self.pipeline.schema)

    def adjusted(self, *, threshold: float | None = None, interval: float | None = None) -> "Predictor":
        """Returns a predictor with this threshold, or with intervals at this level. It shares the model."""
        if threshold is None and interval is None:
            return self
        other, targets = copy.copy(self), self.pipeline.targets
        if threshold is not None:
            targets = with_threshold(targets, objective_task(self.settings), threshold)
        if interval is not None:
            targets = with_intervals(targets, interval, lambda: self._spreads)
        other.pipeline, other._unadjusted = replace(self.pipeline, targets=targets), self
        return other

    @cached_property
    def _spreads(self) -> tuple[Spread | None, ...]:
        if any(stored := tuple(decision.spread for decision in self.trial.decisions)):
            return stored
        if "path" not in vars(self):
            raise UserError("The model was saved by a release without intervals. Fit it again.")
        return spreads_of(Run(self.path), self.trial)

    def keep_spreads(self) -> None:
        """Reads what intervals need from the run folder now, so that `to_stored` holds it too."""
        self.trial = replace(self.trial, decisions=with_spreads(Run(self.path), self.trial))

    @cached_property
    def matrix_columns(self) -> list[str]:
        """Returns the columns of a table that is given as a plain matrix."""
        return self.pipeline.matrix_columns(self.settings.data.ignore_columns)

    def predict(self, path: str, dialect: Dialect = Dialect()) -> Iterator[NamedArrays]:
        """Yields the columns of `phoenix predict` by name, for one part of the data at a time."""
        with self.scratch() as cache:
            yield from map(self.predict_rows, self.pipeline.load_to_predict(path, cache, dialect))

    def predict_rows(self, rows: RowsToPredict) -> NamedArrays:
        """Returns the columns of `phoenix predict` for rows that are already encoded."""
        columns = self.pipeline.targets.predictions(self.logits(rows.inputs))
        if (picks := rows.picks) is not None:
            columns = {name: np.where(picks < 0, "", x.astype(object)[picks]) for name, x in columns.items()}
        return rows.leading | columns

    def evaluate(self, path: str, dialect: Dialect = Dialect()) -> Scores:
        """Scores labelled data, or its held-out split if it has splits."""
        with self.scratch() as cache:
            rows = self.pipeline.load(held_out_split(path), "test", cache, dialect)
            return self.pipeline.score_rows(rows, self.logits(rows.inputs))

    @contextmanager
    def scratch(self) -> Iterator[Cache]:
        """Yields a temporary cache for the samples that do not fit in memory."""
        with tempfile.TemporaryDirectory() as folder:
            resources = self.settings.resources
            yield Cache(Path(folder), host_memory(resources.workers, resources.memory_mb).for_data)

    def _load(self, path: Path, trial: str) -> None:
        self._open(run := Run(path), trial)
        self.saved = ModelReference.of(run, self.trial).load_deployed(run)

    def _open(self, run: Run, trial: str) -> None:
        """Reads all but the weights."""
        self.path, self.trial, self.settings = run.path, run.find(trial), run.settings
        pipeline = trial_pipeline(run, self.trial)
        candidates = [tower.candidate for tower in self.trial.towers]
        own = pipeline.transforms[0].with_encoding(candidates[0].hparams)
        pipeline = replace(pipeline, transforms=(own, *pipeline.transforms[1:]))
        self.pipeline = pipeline.only([one.name for one in schema_for(candidates, pipeline.schema).inputs])

    def logits(self, inputs: NamedRows) -> Array:
        """Returns the model's own logits for encoded rows. The pipeline's targets calibrate them."""
        if self._unadjusted:
            return self._unadjusted.logits(inputs)
        if "model" not in vars(self) and self.pipeline.encoders:
            return self._staged_model.logits(inputs)
        model = self.model if self.pipeline.encoders else self._exact_model  # loads Keras quietly
        from phoenix.models.bags import predict_logits

        return predict_logits(model, self.schema, inputs)
