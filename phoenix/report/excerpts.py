"""Shows a few rows of users' data briefly: their places, some cells, texts and small pictures."""

import base64
import contextlib
import io
from collections.abc import Sequence
from typing import Any

import numpy as np
from PIL import Image

from phoenix.core.arrays import Array
from phoenix.core.codecs import Record
from phoenix.data.samples import Unreadable
from phoenix.features.transforms.image import opaque_image
from phoenix.serving.explaining.examples import Examples
from phoenix.serving.explaining.inputs import RawInput

_MOST_CELLS, _MOST_TEXTS, _MOST_PICTURES = 6, 2, 2
_LONGEST_CELL, _LONGEST_TEXT, _WORDS_AROUND, _PICTURE_SIDE = 30, 200, 6, 96


def excerpts(examples: Examples, entries: Array, inputs: Sequence[RawInput]) -> list[Record]:
    """Describes the labelled rows or steps with these numbers, by the first of these inputs."""
    rows, *steps = (own[entries] for own in np.nonzero(examples.weights > 0))
    distinct, places = np.unique(rows, return_inverse=True)
    some = examples.take(distinct)
    columns = [one for one in inputs if one.column and (one.is_in_a_vector or steps)][:_MOST_CELLS]
    texts = [one for one in inputs if one.transforms[0].content == "words"][:_MOST_TEXTS]
    images = [one for one in inputs if one.is_an_image][:_MOST_PICTURES]
    items = {one.name: some.items(one.transforms[0].column) for one in texts + images}
    found = []
    for row, step in zip(places, steps[0] if steps else np.zeros_like(rows), strict=True):
        found.append(
            {
                "place": some.place(row, step),
                "cells": [[one.name, _cut(some.cell(one.name, row, step), _LONGEST_CELL)] for one in columns],
                "texts": [_text(items[one.name][row], step if steps else None) for one in texts],
                "pictures": list(filter(None, (_picture(one, items[one.name][row]) for one in images))),
            }
        )
    return found


def _cut(text: str, longest: int) -> str:
    return text if len(text) <= longest else f"{text[: longest - 1]}…"


def _text(item: Any, step: int | None) -> str:
    """Returns the start of a text, or a tagged word in brackets among its neighbours."""
    if step is not None:
        words = [f"[{word}]" if place == step else word for place, word in enumerate(item)]
        item = words[max(step - _WORDS_AROUND, 0) : step + _WORDS_AROUND + 1]
    return _cut(item if isinstance(item, str) else " ".join(map(str, item)), _LONGEST_TEXT)


def _picture(one: RawInput, item: Any) -> str | None:
    """Returns a small JPEG as a data URL. It is drawn anew, so nothing of the file but its pixels remains."""
    first = one.transforms[0]
    if item is None:
        return None
    if first.content != "media":  # An array may have any channels, on any scale.
        item = item[:, :, : 3 if item.shape[2] >= 3 else 1]
        if item.dtype != np.uint8:
            values = np.nan_to_num(item.astype(float), posinf=0, neginf=0)
            item = (255 * (values - values.min()) / (np.ptp(values) or 1)).astype(np.uint8)
    with contextlib.suppress(Unreadable):
        image = opaque_image(item, _PICTURE_SIDE, getattr(first, "black", 0), getattr(first, "white", 255))
        image.thumbnail((_PICTURE_SIDE, _PICTURE_SIDE))
        Image.fromarray(np.asarray(image)).save(file := io.BytesIO(), "JPEG", quality=85)
        return f"data:image/jpeg;base64,{base64.b64encode(file.getvalue()).decode()}"
    return None
