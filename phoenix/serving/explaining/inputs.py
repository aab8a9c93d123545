"""Lists a model's inputs as its user knows them, and exchanges their encoded values between rows."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from phoenix.core.arrays import Array, NamedArrays
from phoenix.features.input_names import column_name
from phoenix.features.pipeline import Pipeline
from phoenix.features.transforms.column import ColumnTransform
from phoenix.features.transforms.sample import SampleTransform
from phoenix.features.transforms.series import SeriesTransform
from phoenix.features.transforms.transform import Transform

_UNNAMED = {"arrays": "x", "tagged_text": "words"}  # These kinds of data have one input, without a name.


@dataclass(frozen=True)
class RawInput:
    """Describes a table's column, a series' channel, or a whole text, image or sound."""

    name: str
    transforms: tuple[Transform, ...]  # its encodings
    features: slice | None = None  # its part of a row or of a step; None for all of each encoding
    column: ColumnTransform | None = None

    @property
    def is_in_a_vector(self) -> bool:
        return self.features is not None and self.transforms[0].field.family == "table"

    @property
    def is_an_image(self) -> bool:
        first = self.transforms[0]
        return isinstance(first, SampleTransform) and first.field.family == "image" and not first.has_steps

    def owns(self, name: str) -> bool:
        """Tells whether an array is one of its encodings, or an encoder's features of one."""
        return any(one.name == name.partition(".")[0] for one in self.transforms)


def raw_inputs(pipeline: Pipeline) -> list[RawInput]:
    """Lists the inputs that a pipeline's transforms are made from."""
    form, inputs, wholes = pipeline.data_format, list[RawInput](), dict[str, list[Transform]]()
    for transform in pipeline.transforms:
        if parts := list(_parts(transform, is_a_cell=form.kind == "mixed")):
            inputs += parts
        else:
            wholes.setdefault(_UNNAMED.get(form.kind) or column_name(transform, form), []).append(transform)
    return inputs + [RawInput(name, tuple(transforms)) for name, transforms in wholes.items()]


def _parts(transform: Transform, *, is_a_cell: bool) -> Iterator[RawInput]:
    """Yields the columns or the channels of an encoded input, if it has any."""
    first = int(transform.field.is_sequence)  # A sequence's first channel marks its steps.
    if columns := transform.table_columns:
        ends = itertools.pairwise(itertools.accumulate((one.width for one in columns), initial=first))
        for column, (start, end) in zip(columns, ends, strict=True):
            yield RawInput(column.name, (transform,), slice(start, end), column)
    elif isinstance(transform, SeriesTransform) and len(transform.shape) == 1 and not is_a_cell:
        for place in range(transform.shape[0]):
            name = f"channel {place}" if transform.has_steps else f"x[{place}]"
            yield RawInput(name, (transform,), slice(first + place, first + place + 1))


def exchanged(arrays: NamedArrays, one: RawInput, donors: Array, *, keeps_lengths: bool) -> NamedArrays:
    """Returns the arrays in which each row has its donor's value of one input.

    A donor's channel is stretched to the row's own length. With `keeps_lengths`, a whole sequence is too.
    """
    changed = {}
    for name in filter(one.owns, arrays):
        values, part = arrays[name], one.features or slice(None)
        if one.features is None and not keeps_lengths:
            changed[name] = values[donors]
            continue
        changed[name] = values.copy()
        if one.is_in_a_vector:
            changed[name][:, part] = values[donors, part]
        elif one.transforms[0].field.is_sequence:
            changed[name][:, :, part] = _stretched(values[:, :, part], values[:, :, 0] > 0, donors)
        else:
            changed[name][:, :, part] = values[donors, :, part]
    return arrays | changed


def _stretched(values: Array, is_real: Array, donors: Array) -> Array:
    lengths = is_real.sum(axis=1, keepdims=True)
    steps = np.arange(values.shape[1]) * lengths[donors] // lengths * is_real
    return values[donors[:, None], steps] * is_real[:, :, None]
