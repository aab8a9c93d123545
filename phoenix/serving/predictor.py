"""A trial's saved model, applied to users' files."""

import os
from functools import cached_property
from pathlib import Path
from typing import Any

from phoenix.arrays import Array
from phoenix.blocks.registry import get_block
from phoenix.data.columns import Notify
from phoenix.data.preprocessing import Preprocessing
from phoenix.metrics import Scores
from phoenix.quiet import native_stderr_hidden
from phoenix.runs.folder import PREPROCESSING, Run
from phoenix.runs.storage import DamagedFile


class Predictor:
    def __init__(self, path: Path, trial: str = "best") -> None:
        try:
            self._load(path, trial)
        except DamagedFile:  # a running search may have just pruned the file that its journal named
            self._load(path, trial)
        for name in self.trial.candidate.architecture:
            get_block(name)  # fails now, before TensorFlow is loaded, when --module was left out

    @cached_property
    def model(self) -> Any:
        """The Keras model, from preprocessed features to logits."""
        os.environ.setdefault("KERAS_BACKEND", "tensorflow")
        # A search may be using the same GPU.
        os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")
        os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
        with native_stderr_hidden():
            from phoenix.models.bags import build_bag

            sizes = self.preprocessing.inputs, self.preprocessing.label.outputs
            return build_bag(self.trial.candidate.architecture, *sizes, self._weights)

    def predict(self, path: str, notify: Notify) -> dict[str, Array]:
        """Columns by name, with one row for each of the file's."""
        features = self.preprocessing.features(self.preprocessing.read(path), notify)
        return self.preprocessing.label.predictions(self._logits(features))

    def evaluate(self, path: str, notify: Notify) -> Scores:
        examples = self.preprocessing.examples(self.preprocessing.read(path), notify, allow_new_classes=True)
        return self.preprocessing.label.score(
            examples.truth, self._logits(examples.features), examples.weights
        )

    def _load(self, path: Path, trial: str) -> None:
        run = Run(path)
        self.trial = run.find(trial)
        self._weights = run.weights(self.trial)
        self.preprocessing = Preprocessing.from_json(run.read_json(PREPROCESSING))

    def _logits(self, features: Array) -> Array:
        model = self.model  # loads Keras quietly
        from phoenix.models.bags import predict_logits

        return predict_logits(model, features)
