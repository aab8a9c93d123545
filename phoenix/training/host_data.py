"""Holds a run's data as a worker receives it, with the weights that are fitted to its inputs."""

from functools import cached_property

import numpy as np

from phoenix.core.arrays import Array, NamedArrays
from phoenix.core.candidate import Candidate
from phoenix.core.dataset import Dataset
from phoenix.core.hyperparameters import number
from phoenix.core.schema import InputField
from phoenix.core.wiring import ENCODER, FEATURES, EncoderOutput
from phoenix.features.registry import TRANSFORMS
from phoenix.features.relevance import selection_factors, squared_correlations
from phoenix.models.saved import SCALE, STEM, input_prefix

_MOST_PADDING = 0.25  # If a larger share of the steps is padding, trimming it gains more than XLA does.
_ROWS_FOR_STATISTICS, _VALUES_FOR_CORRELATIONS = 20_000, 1 << 24
_LEAST_DEVIATION = 0.2  # of the features' mean deviation. A unit that is seldom active is not magnified.


class HostData:
    """Holds a dataset in the worker's own memory, or on its disk."""

    def __init__(self, host: Dataset) -> None:
        self.host = host
        self._standardizations: dict[EncoderOutput, tuple[Array, Array]] = {}
        self._correlations: dict[tuple[str, int], Array] = {}
        self.training_rows, self.validation_rows = zip(*host.split.folds, strict=True)
        # Batches are grouped by these lengths, and trimmed, if that saves enough padding.
        varied = (one for one in host.lengths.values() if one.mean() < (1 - _MOST_PADDING) * one.max())
        self.varied_lengths = next(varied, None)

    def fixed_weights(self, candidate: Candidate) -> NamedArrays:
        """Returns the values of a candidate's variables that are fitted to the inputs, by name."""
        weights, scale = dict(self._of_the_transforms), float(candidate.hparams.get("feature_scale", 1))
        for position, node in enumerate(candidate.architecture.nodes):
            if node.block == ENCODER:
                names = f"{position}/{ENCODER}/0_kernel", f"{position}/{ENCODER}/1_bias"
                weights |= zip(
                    names, (scale * one for one in self._standardization(EncoderOutput.of(node))), strict=True
                )
        return weights

    def weights_from_labels(self, candidate: Candidate, fold: int) -> NamedArrays:
        """Returns the first values of the variables that are fitted to a fold's training labels."""
        schema, hparams = self.host.schema, candidate.hparams
        tables = [
            field for field in schema.inputs if field.kind == "table" and number(hparams, "column_selection")
        ]
        return {
            f"{input_prefix(field.name)}{SCALE}0_kernel": selection_factors(
                self._correlations_in(fold, field), field, hparams, schema.options.category_width
            )
            for field in tables
        }

    def _correlations_in(self, fold: int, field: InputField) -> Array:
        if (key := (field.name, fold)) not in self._correlations:
            host, rows = self.host, self.training_rows[fold]
            rows = np.sort(rows[rows < len(host.real or host)])  # A synthetic row has no label of its own.
            values = len(rows) * (field.shape[0] + host.schema.targets[0].outputs)
            rows = rows[:: values // _VALUES_FOR_CORRELATIONS + 1]
            primary = host.schema.split_targets(host.targets[rows], host.weights[rows])[0]
            self._correlations[key] = squared_correlations(host.inputs[field.name][rows], primary)
        return self._correlations[key]

    @cached_property
    def _of_the_transforms(self) -> NamedArrays:
        weights: NamedArrays = {}
        for field in (field for field in self.host.schema.inputs if field.kind != FEATURES):
            transform, rows, prefix = (
                TRANSFORMS[field.kind],
                (self.host.real or self.host).inputs[field.name],
                input_prefix(field.name),
            )
            weights |= {prefix + name: x for name, x in transform.fixed_weights(rows, field).items()}
            weights |= {STEM + prefix + name: x for name, x in transform.stem_weights(rows, field).items()}
        return weights

    def _standardization(self, output: EncoderOutput) -> tuple[Array, Array]:
        """Returns the factors and the shifts that standardise a frozen encoder's features."""
        if output not in self._standardizations:
            rows = (self.host.whole or self.host).inputs[output.name]
            some = rows[:: len(rows) // _ROWS_FOR_STATISTICS + 1]
            some = some[some.any(axis=1)] if some.any() else some  # Rows that lack the input are zeros.
            deviations = some.std(axis=0)
            factors = 1 / np.maximum(deviations, _LEAST_DEVIATION * deviations.mean() or 1)
            self._standardizations[output] = factors, -factors * some.mean(axis=0)
        return self._standardizations[output]
