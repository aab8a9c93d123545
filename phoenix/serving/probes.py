"""Rows on which an export is compared with `predict`: made up, so that it needs no data, and awkward."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

import numpy as np

from phoenix.arrays import Array, NamedArrays
from phoenix.data import dates
from phoenix.data.columns import CategoricalColumn, Column, DateColumn, NumericColumn
from phoenix.data.encoders.numbers import NumberEncoder
from phoenix.data.encoders.words import WordEncoder
from phoenix.data.examples import Inputs
from phoenix.data.sampled import SamplePreprocessing
from phoenix.data.samples import label_table
from phoenix.data.storage import padded
from phoenix.serving.interface import LENGTHS, Interface, Port

_TABLE_ROWS, _SAMPLES, _LONGEST = 200, 6, 37


@dataclass(frozen=True)
class Probes:
    numeric: NamedArrays  # the inputs of every format
    named: NamedArrays  # the same rows for a SavedModel's default signature
    expected: NamedArrays  # by output; with a label a step, only the real steps
    lengths: Array


def string_inputs(interface: Interface) -> list[Port]:
    """Of a SavedModel's default signature, where that is not the numeric one."""
    if isinstance(encoder := interface.encoder, WordEncoder) and len(encoder.sizes) > 1:
        return [
            Port("words", "string", (None,))
            if interface.predictor.signature.per_step
            else Port("text", "string", ())
        ]
    if not interface.columns:
        return []
    values, *lengths = interface.inputs
    kinds = {
        name: "float32" if isinstance(c, NumericColumn) else "string" for name, c in interface.columns.items()
    }
    return [
        Port(input, kinds[name], values.shape[:-1]) for name, input in interface.column_inputs.items()
    ] + lengths


def make_probes(interface: Interface) -> Probes:
    rng, fitted, (port, *others) = np.random.default_rng(0), interface.fitted, interface.inputs
    if not isinstance(fitted, SamplePreprocessing):
        matrix, named, features = _rows(interface, _TABLE_ROWS, rng)
        return _probes(interface, {port.name: matrix}, named, features, np.ones(len(matrix), int))
    has_steps = bool(others) or isinstance(fitted.encoder, WordEncoder)
    lengths = np.linspace(min(_LONGEST, fitted.max_length or _LONGEST), 1, _SAMPLES, dtype=int)
    raws, nameds, encoded = zip(*(_sample(interface, fitted, int(n), rng) for n in lengths), strict=True)

    def stacked(rows: Sequence[Array]) -> Array:
        fixed = port.shape[0] if has_steps else None
        return padded([*rows, np.zeros((fixed, *rows[0].shape[1:]))])[:-1] if fixed else padded(rows)

    extra = {LENGTHS: lengths.astype(np.int32)} if others else {}
    named = {name: stacked([one[name] for one in nameds]) for name in nameds[0]}
    features = padded([fitted.shaped(one, "a probe") for one in encoded])
    return _probes(interface, {port.name: stacked(raws)} | extra, named and named | extra, features, lengths)


def _probes(
    interface: Interface, numeric: NamedArrays, named: NamedArrays, features: Array, lengths: Array
) -> Probes:
    columns, expected = interface.predictor.predict_inputs(Inputs(features)), {}
    for one in interface.outputs:
        names = [f"probability_{choice}" for choice in one.choices] or ["prediction"]
        expected[one.name] = np.column_stack([columns[one.column_prefix + name] for name in names])
    return Probes(numeric, named or numeric, expected, lengths)


def _sample(
    interface: Interface, fitted: SamplePreprocessing, steps: int, rng: np.random.Generator
) -> tuple[Array, NamedArrays, Array]:
    """Its numeric input, its named ones, and its encoding."""
    encoder, (port, *lengths) = fitted.encoder, interface.inputs
    if isinstance(encoder, WordEncoder):
        return _words(interface, encoder, steps, rng)
    if port.dtype == "uint8":
        return (pixels := rng.integers(256, size=port.shape, dtype=np.uint8)), {}, pixels  # type: ignore[arg-type]
    shape: Any = (steps, *port.shape[1:]) if lengths else port.shape
    if not isinstance(encoder, NumberEncoder):
        return (frames := rng.standard_normal(shape, np.float32)), {}, frames
    if interface.columns:
        matrix, named, features = _rows(interface, steps, rng)
        return matrix, named, encoder.encode(features)
    values = (rng.standard_normal(shape) * encoder.scales + encoder.means).astype(np.float32)
    values[rng.random(shape) < 0.05] = np.nan
    return values, {}, encoder.encode(values)


def _words(
    interface: Interface, encoder: WordEncoder, steps: int, rng: np.random.Generator
) -> tuple[Array, NamedArrays, Array]:
    known = [word for word in encoder.vocabularies[0][:500] if word]
    if not (ports := string_inputs(interface)):  # the user's own ids
        return (ids := encoder.encode(rng.choice([*map(int, known), -7], steps))), {}, ids
    words = [str(word) for word in rng.choice([*known, *map(str.title, known[:100]), "Qx9...z"], steps)]
    given = words if ports[0].shape else " ".join(words)
    ids = encoder.encode(given)[: interface.max_length]
    return ids, {ports[0].name: np.array(given, "U1000")}, ids


def _rows(interface: Interface, count: int, rng: np.random.Generator) -> tuple[Array, NamedArrays, Array]:
    """The matrix, the named columns, and the tower's features."""
    assert interface.table
    cells = {column.name: _cells(column, count, rng) for column in interface.table.columns}
    table = dataclasses.replace(label_table("a probe", count, cells, "row", ""), decimal_mark=".")
    values = [c.values(table, _ignore) if c else np.full(count, np.nan) for c in interface.columns.values()]
    named = {interface.column_inputs[name]: column for name, column in cells.items()}
    return np.column_stack(values).astype(np.float32), named, interface.table.features(table, _ignore)


def _cells(column: Column, count: int, rng: np.random.Generator) -> Array:
    if isinstance(column, CategoricalColumn):
        choices = [
            *column.categories,
            "never seen",
            *(f" {text.upper()}" for text in column.categories[:3] if text.isascii()),
        ]
        return rng.choice(np.array(choices, f"U{max(map(len, choices))}"), count)
    number = column.trend if isinstance(column, DateColumn) else column
    values = number.centre + number.scale * rng.standard_normal(count) * 0.75
    odd = rng.random(count) < 0.03
    if isinstance(column, DateColumn):
        # Quarters of a day are exact in float32.
        days = np.clip(column.origin + np.round(4 * values) / 4, -300_000, 2_000_000)
        return np.where(odd, "", [f"{dates.EPOCH + timedelta(day):%Y-%m-%d %H:%M}" for day in days])
    return np.where(odd, rng.choice([np.nan, np.nan, np.inf, -np.inf], count), values).astype(np.float32)


def _ignore(note: str) -> None: ...
