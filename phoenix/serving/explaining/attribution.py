"""Shares each row's prediction out among its cells, words, patches of pixels or steps."""

from collections.abc import Iterator
from dataclasses import asdict
from functools import cached_property, partial
from typing import Any

import numpy as np

from phoenix.core.arrays import Array, NamedArrays, evenly_spaced
from phoenix.core.codecs import Record
from phoenix.serving.explaining import parts
from phoenix.serving.explaining.examples import Examples
from phoenix.serving.explaining.inputs import RawInput, raw_inputs
from phoenix.serving.explaining.networks import VALUES_AT_ONCE, Networks
from phoenix.serving.explaining.parts import Divided
from phoenix.serving.explaining.screening import most_sensitive
from phoenix.serving.explaining.shapley import shapley_values

BACKGROUND_ROWS = 128

_FLOPS_A_ROW = 1.5e10
_FEWEST_PAIRS, _FEWEST_VARIANTS, _MOST_VARIANTS = 2, 500, 10_000
_NEVER_SCREENED, _SCREENED, _ROWS_FOR_SCREENING = 100, 30, 32
_COARSE_GRID, _FINE_GRID, _VARIANTS_FOR_THE_FINE_GRID = 8, 16, 4000


class Attributor:
    """Explains some rows one by one, and counts the work that it has done."""

    def __init__(self, networks: Networks, examples: Examples, background: NamedArrays) -> None:
        self._networks, self._background, self._predictor = networks, background, networks.predictor
        self.examples, self._encoded = examples.encoded(self._predictor.pipeline)
        self._inputs = raw_inputs(self._predictor.pipeline)
        self._cost = networks.cost(examples.folds, with_encoders=True)
        self._variants = np.clip(_FLOPS_A_ROW / self._cost, _FEWEST_VARIANTS, _MOST_VARIANTS)  # of each row
        self.flops = 0.0

    def explain(self, row: int) -> list[Record]:
        """Returns a record for the row's prediction, or for each step's if steps have labels."""
        own = {name: values[row] for name, values in self._encoded.items()}
        pieces, fold = list(self._divide(row, own)), self.examples.folds[row]
        every = [part for piece in pieces for part in piece.parts]
        whole = self._logits(pieces, fold, np.ones((1, len(every)), bool), np.zeros(1, int))[0]
        explained = self._explained(self._networks.outputs.numbers(whole))
        steps = np.arange(len(explained))
        pairs = int(np.clip(self._variants / 2 / (len(every) + 1), _FEWEST_PAIRS, BACKGROUND_ROWS))

        def outputs_of(kept: Array, drawn: Array) -> Array:
            spaced = self._ranked[(2 * drawn + 1) * len(self._ranked) // (2 * pairs)]
            logits = self._logits(pieces, fold, kept, spaced)
            outputs = self._networks.outputs.numbers(logits.reshape(-1, logits.shape[-1]))
            return outputs.reshape(len(kept), len(steps), -1)[:, steps, explained]

        baselines, values = shapley_values(outputs_of, len(every), pairs)
        self.flops += 2 * pairs * (len(every) + 1) * self._cost
        names, columns = self._networks.outputs.names, self._networks.outputs.columns(whole)
        return [
            {"row": self.examples.names[row], "unit": self.examples.unit}
            | ({"step": step} if self._predictor.schema.per_step else {})
            | {
                "prediction": columns["prediction"].tolist()[step],
                "explained": names[explained[step]],
                "output": float(columns[names[explained[step]]][step]),
                "baseline": float(baselines[step]),
                "attributions": [
                    asdict(part) | {"span": part.span and list(part.span), "attribution": value}
                    for part, value in zip(every, values[:, step].tolist(), strict=True)
                ],
            }
            for step in steps.tolist()
        ]

    def _explained(self, outputs: Array) -> Array:
        """Chooses the output to explain for each prediction: the positive class's, or else the largest."""
        positive = self._networks.outputs.positive
        return outputs.argmax(axis=1) if positive is None else np.full(len(outputs), positive)

    def _logits(self, pieces: list[Divided], fold: int, kept: Array, drawn: Array) -> Array:
        """Returns logits of shape (variants, predictions, outputs) for variants of one row."""
        ends = np.cumsum([len(piece.parts) for piece in pieces])
        size = max(VALUES_AT_ONCE // sum(values[0].size for values in self._encoded.values()), 1)
        batches = []
        for some in (slice(start, start + size) for start in range(0, len(kept), size)):
            features: NamedArrays = {}
            for piece, own in zip(pieces, np.split(kept[some], ends[:-1], axis=1), strict=True):
                # Most variants differ in other inputs, so each distinct one is encoded once.
                keys = np.column_stack([own, drawn[some] * piece.has_background_rows])
                _, first, again = np.unique(keys, axis=0, return_index=True, return_inverse=True)
                distinct = self._networks.with_features(piece.encode(own[first], drawn[some][first]))
                features |= {name: values[again] for name, values in distinct.items()}
            logits = self._networks.logits(features, np.full(len(kept[some]), fold))
            if (schema := self._predictor.schema).per_step:
                batches.append(logits[:, features[schema.main_input.name][0, :, 0] > 0])
            else:
                batches.append(logits[:, None])
        return np.concatenate(batches)

    def _divide(self, row: int, own: NamedArrays) -> Iterator[Divided]:
        if columns := self._columns:
            kept = columns if len(columns) <= _NEVER_SCREENED else self._most_sensitive(own)
            texts = list(map(partial(self._cell, row), kept))
            yield parts.cells(own, self._background, kept, texts, len(columns) - len(kept))
        if channels := [one for one in self._inputs if one.features and not one.is_in_a_vector]:
            long, first = self.examples.samples.long_table, channels[0].transforms[0]
            length = long.steps[self.examples.numbers[row]] if long else len(self._items[first.column][row])
            yield parts.windows(channels, own, length)
        grid = _FINE_GRID if self._variants > _VARIANTS_FOR_THE_FINE_GRID else _COARSE_GRID
        for one in self._inputs:
            if one.features is None:
                item = self._items[one.transforms[0].column][row]
                yield parts.divided(one, own, self._background, item, grid)

    def _most_sensitive(self, own: NamedArrays) -> list[RawInput]:
        others = evenly_spaced(self._background[self._columns[0].transforms[0].name], _ROWS_FOR_SCREENING)
        features = self._networks.with_features({name: values[None] for name, values in own.items()})
        repeated = {name: values.repeat(len(others), axis=0) for name, values in features.items()}
        return most_sensitive(self._networks, self._columns, repeated, others, _SCREENED)

    def _cell(self, row: int, one: RawInput) -> str:
        if one.column:
            return self.examples.cell(one.name, row)
        return f"{self._items[one.transforms[0].column][row][one.features].item():g}"

    @cached_property
    def _columns(self) -> list[RawInput]:
        return [one for one in self._inputs if one.is_in_a_vector]

    @cached_property
    def _items(self) -> dict[str, list[Any]]:
        read = {one.column for one in self._predictor.pipeline.transforms}
        return {name: self.examples.items(name) for name in self.examples.samples.items if name in read}

    @cached_property
    def _ranked(self) -> Array:
        """Orders the background rows by their predictions, so that a few at even distances stand for all."""
        if not self._columns:
            return np.zeros(1, int)
        folds = np.full(len(next(iter(self._background.values()))), self.examples.folds[0])
        logits = self._networks.logits(self._networks.with_features(self._background), folds)
        outputs = self._networks.outputs.numbers(logits)
        explained = self._explained(outputs)
        return np.lexsort((outputs[np.arange(len(outputs)), explained], explained))
