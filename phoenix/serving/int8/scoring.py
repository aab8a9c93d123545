"""Applies an int8 file to encoded rows, and compares it with its float network."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from phoenix.core.arrays import Array, Rows
from phoenix.core.codecs import Record
from phoenix.core.metrics import Scores
from phoenix.core.schema import Schema
from phoenix.serving.int8 import interpreters
from phoenix.serving.int8.conversion import network_input
from phoenix.serving.int8.rows import Part
from phoenix.serving.predictor import Predictor

_ROWS_AT_ONCE = 512


def int8_logits(file: bytes, schema: Schema, rows: Rows) -> Array:
    """Quantises encoded rows, runs the file on them, and returns its outputs as floats."""
    given, result = interpreters.input_quantization(file), interpreters.output_quantization(file)
    batches = (rows[start : start + _ROWS_AT_ONCE] for start in range(0, len(rows), _ROWS_AT_ONCE))
    outputs = [interpreters.run(file, given.quantize(network_input(schema, x))) for x in batches]
    return result.dequantize(np.concatenate(outputs))


@dataclass(frozen=True)
class Comparison:
    """Compares int8 files with a trial's float model on some rows."""

    predictor: Predictor
    part: Part

    @cached_property
    def float_logits(self) -> Array:
        return self.predictor.logits({self.predictor.schema.main_input.name: self.part.inputs})

    def cost(self, file: bytes) -> float:
        """Returns the primary task's loss of accuracy, or its rise in RMSE in the label's deviations.

        Without labels, the float model's predictions stand in for them.
        """
        target, logits = self.predictor.pipeline.targets[0], self._logits(file)
        metric = "accuracy" if target.has_probabilities else "rmse"
        before, after = self._scores(self.float_logits).get(metric), self._scores(logits).get(metric)
        if before is not None and after is not None:
            return round(before - after, 9) if target.has_probabilities else (after - before) / target.unit
        ours, theirs = (
            target.predictions(x[:, : target.outputs])["prediction"] for x in (logits, self.float_logits)
        )
        if target.has_probabilities:
            return float(np.mean(ours != theirs))
        return float(np.sqrt(np.mean(np.square(ours - theirs)))) / target.unit

    def findings(self, file: bytes) -> Record:
        """Returns both models' scores, and their differences in probability or in the label's deviations."""
        logits, targets, gaps = self._logits(file), self.predictor.pipeline.targets, []
        for target, part in zip(targets, self.predictor.schema.logit_slices, strict=True):
            ours, theirs = (target.predictions(x[:, part]) for x in (logits, self.float_logits))
            names = list(ours)[target.has_probabilities :]
            gaps.append(np.max([np.abs(ours[name] - theirs[name]) for name in names], axis=0) / target.unit)
        return {
            "largest_difference": max(float(gap.max()) for gap in gaps),
            "mean_difference": max(float(gap.mean()) for gap in gaps),
            "scored_on": str(self.part),
            "scores": self._scores(logits),
            "float_scores": self._scores(self.float_logits),
        }

    def _logits(self, file: bytes) -> Array:
        return int8_logits(file, self.predictor.schema, self.part.inputs)

    def _scores(self, logits: Array) -> Scores:
        return self.predictor.pipeline.score_rows(self.part.labelled, logits) if self.part.labelled else {}
