"""Divides one row into the parts that get attributions, and encodes the row with some of them left out."""

import contextlib
import itertools
import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from phoenix.core.arrays import Array, NamedArrays
from phoenix.data.samples import Unreadable
from phoenix.data.sound_files import read_sound
from phoenix.data.storage import padded
from phoenix.data.tokenizer import NEWEST_VERSION, TOKENIZERS
from phoenix.features.transforms.audio import AudioTransform
from phoenix.features.transforms.image import opaque_image
from phoenix.features.transforms.pretrained import PretrainedAudioTransform, PretrainedImageTransform
from phoenix.features.transforms.sample import SampleTransform
from phoenix.features.transforms.text import UNKNOWN
from phoenix.features.transforms.transform import Transform
from phoenix.serving.explaining.inputs import RawInput

_MOST_WORDS, _MOST_SERIES_PARTS, _MOST_WINDOWS = 200, 128, 32
_WORD = re.compile(rf"{TOKENIZERS[NEWEST_VERSION].word_pattern}|\S")
_FIXED = -1  # stands in for the part of a value that is never left out, such as padding
_ANY_SIDE = 1 << 16


@dataclass(frozen=True)
class Part:
    """Describes a cell, a word, a patch of pixels or some steps."""

    input: str
    value: str  # for people to read
    # This is the start and end of characters, steps or seconds, or a patch's left, top, right and bottom.
    span: tuple[float, ...] | None = None


@dataclass(frozen=True)
class Divided:
    """Holds the parts of some of a row's inputs."""

    parts: list[Part]
    # This takes a mask of shape (variants, parts) of the parts to keep, and each variant's background row.
    encode: Callable[[Array, Array], NamedArrays]
    has_background_rows: bool = False  # whether it reads the latter


def cells(
    row: NamedArrays, background: NamedArrays, columns: Sequence[RawInput], texts: list[str], others: int
) -> Divided:
    """Divides a table's row into these columns, and the `others` together. A background row replaces them."""
    name = columns[0].transforms[0].name
    parts = [Part(one.name, text) for one, text in zip(columns, texts, strict=True)]
    owners = np.full(row[name].shape, len(parts))
    for number, one in enumerate(columns):
        owners[one.features] = number

    def encode(kept: Array, drawn: Array) -> NamedArrays:
        return {name: np.where(kept[:, owners], row[name], background[name][drawn])}

    return Divided(parts + [Part(f"({others:,} other columns)", "")] * bool(others), encode, True)


def words(one: RawInput, text: str) -> Divided:
    """Divides a text into words, which are left out by deleting them before each encoding."""
    spans = [match.span() for match in _WORD.finditer(text)]
    parts = [Part(one.name, text[start:end], (start, end)) for start, end in spans[:_MOST_WORDS]]
    if rest := spans[_MOST_WORDS:]:
        parts.append(Part(one.name, f"({len(rest):,} further words)", (rest[0][0], len(text))))
    ends = [0, *(int(part.span[1]) for part in parts if part.span)]
    pieces = [text[start:end] for start, end in itertools.pairwise(ends)]

    def encode(kept: Array, drawn: Array) -> NamedArrays:
        texts = ["".join(np.where(keeps, np.array(pieces, object), " ")).strip() for keeps in kept]
        return {
            own.name: padded([own.shaped(own.encode_sample(text), one.name) for text in texts])
            for own in one.transforms
            if isinstance(own, SampleTransform)
        }

    return Divided(parts, encode)


def tokens(one: RawInput, row: NamedArrays, given: Sequence[Any]) -> Divided:
    """Divides tagged words, or a user's ids. One that is left out stays in its place, as an unknown one."""
    name = one.transforms[0].name
    count = int(np.count_nonzero(row[name][:, 0]))
    parts = [Part(one.name, str(given[step]), (step, step + 1)) for step in range(min(count, _MOST_WORDS))]
    if count > _MOST_WORDS:
        parts.append(Part(one.name, f"({count - _MOST_WORDS:,} further words)", (_MOST_WORDS, count)))
    steps = np.arange(len(row[name]))[:, None]
    owners = np.where(steps < count, np.minimum(steps, _MOST_WORDS), _FIXED)
    return _replaced(parts, row, {name: owners}, {name: np.array(UNKNOWN)})


def windows(channels: Sequence[RawInput], row: NamedArrays, length: int) -> Divided:
    """Divides each channel of a series into steps, or runs of steps. The channel's mean replaces them."""
    field = channels[0].transforms[0].field
    values, named = row[field.name], [(one.name, "", one.features) for one in channels]
    if channels[0].features is None:  # It is one column of a mixed table.
        places = range(1, values.shape[1])
        titles = [f"channel {place - 1}, " * (len(places) > 1) for place in places]
        named = [(channels[0].name, title, slice(n, n + 1)) for n, title in zip(places, titles, strict=True)]
    edges = _edges(min(length, len(values)), min(max(_MOST_SERIES_PARTS // len(named), 1), _MOST_WINDOWS))
    parts, owners = list[Part](), np.full(values.shape, _FIXED)
    for (name, title, features), (start, end) in itertools.product(named, itertools.pairwise(edges)):
        owners[start:end, features] = len(parts)
        parts.append(Part(name, f"{title}step{'s' * (end - start > 1)} {_range(start, end)}", (start, end)))
    return _replaced(parts, row, {field.name: owners}, {field.name: np.array(0)})  # It is standardised.


def patches(one: RawInput, row: NamedArrays, background: NamedArrays, image: Any, grid: int) -> Divided:
    """Divides an image into a grid of patches. The same patch of the mean image replaces each."""
    first = one.transforms[0]
    height, width = row[first.name].shape[:2]
    if first.content == "media":  # Positions are those in the file, before it is resized.
        width, height = opaque_image(image, _ANY_SIDE, 0, 1).size
    downs, acrosses = _edges(height, grid), _edges(width, grid)
    boxes = itertools.product(itertools.pairwise(downs), itertools.pairwise(acrosses))
    parts = [
        Part(one.name, f"x {_range(left, right)}, y {_range(top, bottom)}", (left, top, right, bottom))
        for (top, bottom), (left, right) in boxes
    ]
    owners = {}
    for own in one.transforms:
        y, x = _pixel_centres(own, height, width)
        down, across = np.searchsorted(downs, y, "right") - 1, np.searchsorted(acrosses, x, "right") - 1
        owners[own.name] = (down[:, None] * (len(acrosses) - 1) + across)[:, :, None]
    return _replaced(parts, row, owners, {name: background[name].mean(axis=0) for name in owners})


def intervals(one: RawInput, row: NamedArrays, sound: Any) -> Divided:
    """Divides a sound into intervals of time. Silence replaces them."""
    rate, samples = read_sound(sound)
    times, silence = NamedArrays(), NamedArrays()
    for own in one.transforms:
        if isinstance(own, PretrainedAudioTransform):
            times[own.name], silence[own.name] = np.arange(own.size) / own.network.rate, np.array(0)
        elif isinstance(own, AudioTransform):
            times[own.name] = np.arange(len(row[own.name])) * own.hop_seconds
            silence[own.name] = own.shaped(own.silent_frame[None], one.name)[0]
    seconds = min(len(samples) / rate, max(own[-1] for own in times.values()))
    edges = np.linspace(0, seconds, int(np.clip(seconds // 0.02, 1, _MOST_WINDOWS)) + 1).round(3)
    parts = [Part(one.name, f"{a:g}-{b:g} s", (a, b)) for a, b in itertools.pairwise(edges.tolist())]
    owners = {}
    for name, own_times in times.items():
        numbers = np.searchsorted(edges[1:-1], own_times, "right")
        is_real = row[name][:, 0] > 0 if row[name].ndim == 2 else own_times <= len(samples) / rate
        owners[name] = np.where(is_real, numbers, _FIXED).reshape(-1, *[1] * (row[name].ndim - 1))
    return _replaced(parts, row, owners, silence)


def divided(one: RawInput, row: NamedArrays, background: NamedArrays, item: Any, grid: int) -> Divided:
    """Divides a whole input as its kind needs. One that is missing or unreadable has no parts."""
    first = one.transforms[0]
    with contextlib.suppress(Unreadable):
        if item is None:
            pass
        elif first.content == "words":
            return words(one, item) if isinstance(item, str) else tokens(one, row, item)
        elif isinstance(first, AudioTransform | PretrainedAudioTransform):
            return intervals(one, row, item)
        elif one.is_an_image:
            return patches(one, row, background, item, grid)
        else:
            return windows([one], row, len(item))
    return _replaced([], row, {own.name: np.full(row[own.name].shape, _FIXED) for own in one.transforms}, row)


def _replaced(parts: list[Part], row: NamedArrays, owners: NamedArrays, baselines: NamedArrays) -> Divided:
    """Leaves parts out of encoded arrays. `owners` gives the number of the part that each value is in."""

    def encode(kept: Array, drawn: Array) -> NamedArrays:
        kept = np.column_stack([kept, np.ones(len(kept), bool)])  # _FIXED reads the last column.
        return {
            name: np.where(kept[:, own], row[name], baselines[name].astype(row[name].dtype))
            for name, own in owners.items()
        }

    return Divided(parts, encode)


def _pixel_centres(transform: Transform, height: int, width: int) -> list[Array]:
    """Returns where each row and each column of an encoded image lies in the original."""
    seen: tuple[float, float] = height, width
    resizing = isinstance(transform, PretrainedImageTransform) and transform.network.resizing(transform.size)
    if resizing and resizing.shorter_side:  # It sees a square in the centre.
        seen = (side := min(height, width) * resizing.size / resizing.shorter_side), side
    return [
        np.clip(whole / 2 + ((np.arange(count) + 0.5) / count - 0.5) * extent, 0, math.nextafter(whole, 0))
        for whole, extent, count in zip((height, width), seen, transform.field.shape, strict=False)
    ]


def _edges(length: int, most: int) -> list[int]:
    return np.linspace(0, length, min(length, most) + 1).round().astype(int).tolist()


def _range(start: int, end: int) -> str:
    return f"{start}-{end - 1}" if end - start > 1 else str(start)
