"""A SampleTransform is a Transform that encodes one sample at a time, such as a file, a text or an array."""

import contextlib
import hashlib
import itertools
import logging
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np

from phoenix.core import ceilings
from phoenix.core.arrays import Array, NamedArrays, Tensor, evenly_spaced
from phoenix.core.codecs import Record
from phoenix.core.errors import UserError
from phoenix.core.schema import Family, InputField
from phoenix.data.samples import INPUT, Samples, Unreadable
from phoenix.data.sources.folders import notes_on_skipped
from phoenix.data.storage import Cache, collect, load_cached, padded
from phoenix.features.exporting.graph_ops import is_nan
from phoenix.features.exporting.precision import InputOffsets
from phoenix.features.exporting.signatures import LENGTHS, VALUES, Probes, TensorSpec
from phoenix.features.transforms.transform import EncodedInput, TrainingData, Transform
from phoenix.system.lazy_keras import layers, ops

logger = logging.getLogger(__name__)

FILES_FOR_FITTING = 200
_MOST_ROUGH_ROWS, _MOST_ROUGH_VALUES, _ROUGH_STEPS = 20_000, 500, 16
_LONGEST_PROBE = 37
_NUMBERS_AS_PADDING = np.nan, np.inf, -np.inf, 1e30, -7.0

# This holds a made-up sample as an export's first tensor, as its named tensors, and encoded.
Probe = tuple[Array, NamedArrays, Array]


@dataclass(frozen=True, kw_only=True)
class SampleTransform(Transform):
    """Adds caching, padding and skipping to `encode_sample`. Its defaults suit samples of numbers.

    A sample with steps goes to a model as a sequence, or as an image with `max_length` rows.
    """

    family: Family = "image"
    per_step: bool = False  # whether each step has a label
    max_length: int | None = None  # a sequence is cut here; as an image, it is padded to here too
    may_be_missing: bool = False  # whether a row whose sample is absent or unreadable stays, as zeros

    rough_samples: ClassVar[int] = 2000  # how many are cheap enough to encode for `rough_features`

    # What a subclass supplies

    @classmethod
    def fit(cls, data: TrainingData) -> Self | None:
        """Returns the fitted transform if the input is of this kind. `detect` fills in the fields above."""
        raise NotImplementedError

    @property
    def sample_shape(self) -> tuple[int, ...]:
        """Returns the shape of an encoded sample, or of one of its steps."""
        raise NotImplementedError

    @property
    def usual_max_length(self) -> int | None:
        """Says where a sequence with one label is cut, unless the spec says otherwise."""
        return None

    def encode_sample(self, sample: Any) -> Array:
        """Encodes one sample. It may raise Unreadable."""
        raise NotImplementedError

    def values_graph(self, offsets: InputOffsets, x: Tensor) -> Tensor:
        """Does the part of `encode_sample` that an export does not leave to its client."""
        return x

    def probe(self, steps: int, rng: np.random.Generator) -> Probe:
        """Makes up one sample, of this length if samples have steps."""
        raise NotImplementedError

    # Fitting and encoding

    @classmethod
    def detect(cls, data: TrainingData) -> Transform | None:
        if not (fitted := cls.fit(data)):
            return None
        form = data.data_format
        fitted = replace(fitted, column=data.column, family=form.family, per_step=form.per_step)
        fitted = replace(fitted, max_length=fitted._chosen_max_length(data))
        if form.family == "image":
            pixels, subject = math.prod(fitted.field.shape[:2]), f"An image of {data.options.path}"
            remedy = "Lower data.image_size, or scale the arrays down."
            ceilings.require_at_most(ceilings.IMAGE_PIXELS, pixels, subject, "pixels", remedy)
        return fitted

    def _chosen_max_length(self, data: TrainingData) -> int | None:
        """Returns the spec's limit, or else the kind's. As images, 98% of the samples stay whole."""
        if self.per_step or not data.data_format.has_steps:
            return None
        if data.options.max_length or self.family == "sequence":
            return data.options.max_length or self.usual_max_length
        lengths = []
        for sample in data.some_items(FILES_FOR_FITTING):
            with contextlib.suppress(Unreadable):
                lengths.append(len(self.encode_sample(sample)))
        return int(np.percentile(lengths or [1], 98, method="higher"))

    @property
    def has_steps(self) -> bool:
        """Tells whether a sample is a run of steps, even if a model takes it as an image."""
        return self.family == "sequence" or bool(self.max_length)

    @property
    def field(self) -> InputField:
        shape = self.sample_shape
        if self.family == "sequence":
            shape = (1 + shape[0],)
        elif self.max_length:
            shape = (self.max_length, *shape, 1)
        return InputField(self.name, self.kind, self.family, shape, may_be_missing=self.may_be_missing)

    def encode(self, samples: Samples, wanted: Array, cache: Cache) -> EncodedInput:
        """Encodes the wanted samples, or finds them in the cache, and warns of any skipped or cut."""
        source, fingerprint, skipped, cut = samples.table.source, samples.table.fingerprint, [], 0
        if not len(samples):
            raise UserError(f"{source} has nothing to predict.")

        def arrays() -> Iterator[Array | None]:
            nonlocal cut
            for sample in itertools.compress(samples.items[self.column](), wanted):
                if sample is None:
                    yield self.missing_row
                    continue
                try:
                    array = self.encode_sample(sample)
                except Unreadable as reason:
                    skipped.append((sample, str(reason)))
                    yield self.missing_row if self.may_be_missing else None
                else:
                    cut += len(array) > (self.max_length or len(array))
                    yield self.shaped(array, source)

        identity = repr((self, cache.namespace, fingerprint)).encode() + wanted.tobytes()
        key = hashlib.sha256(identity).hexdigest()[:32]
        cached = load_cached(cache, key) if fingerprint else None
        # A cache from a run with less memory is of no use where other files stay in memory.
        if cached and len(cached[0]) * cached[0][:1].nbytes > cache.memory_bytes:
            if absent := np.count_nonzero(cached[1] == 0):
                logger.warning(f"Skipped {absent:,} unreadable files of {source}, as before.")
            return EncodedInput(*cached)
        rows, lengths = collect(arrays(), cache, key)
        notes = notes_on_skipped(skipped)
        if notes and self.may_be_missing:
            notes.append(f'Those rows are kept, as rows that lack their "{self.column}".')
        if cut and not self.encoding:
            where = "" if self.name == INPUT else f", in the input {self.name}"
            logger.warning(f"{source}: {cut:,} cut to data.max_length, {self.max_length:,} steps{where}.")
        if rows is None:
            for note in notes:
                logger.warning(note)
            raise UserError(f"None of the files of {source} can be read.")
        return EncodedInput(rows, lengths, skipped=notes)

    @property
    def missing_row(self) -> Array:
        """Returns the encoded row that stands for a missing sample. A sequence has one step."""
        field = self.field
        if field.is_sequence:
            return self.with_mask_channel(np.zeros((1, field.shape[0] - 1), field.dtype))
        return np.zeros(field.shape, field.dtype)

    @staticmethod
    def presence(x: Tensor, field: InputField) -> Tensor:
        values = ops.abs(ops.cast(x[:, :, 1:] if field.is_sequence else x, "float32"))
        return ops.expand_dims(
            ops.cast(ops.max(values, axis=tuple(range(1, len(x.shape)))) > 0, "float32"), -1
        )

    def shaped(self, array: Array, source: str) -> Array:
        """Gives an encoded sample the shape of the `field`."""
        if not self.has_steps:
            return array
        array = array.reshape(len(array), -1)[: self.max_length]
        if self.family != "sequence":
            return np.pad(array, ((0, self.field.shape[0] - len(array)), (0, 0)))[:, :, None]
        subject, remedy = f"A sequence of {source}", "Split it, or set data.max_length."
        ceilings.require_at_most(ceilings.SEQUENCE_STEPS, len(array), subject, "steps", remedy)
        return self.with_mask_channel(array)

    def with_mask_channel(self, steps: Array) -> Array:
        """Makes the first channel positive at every step, which is how a model tells steps from padding."""
        return np.column_stack([np.ones(len(steps), np.float32), steps])

    def rough_features(self, data: TrainingData) -> tuple[Array, Array]:
        samples, rows, parts = data.samples, list[int](), list[Array]()
        chosen = np.random.default_rng(0).permutation(len(samples)) < self.rough_samples
        sizes = np.ones(len(samples), int) if samples.steps is None else samples.steps
        starts = np.cumsum(sizes) - sizes
        for start, sample in itertools.compress(
            zip(starts, samples.items[self.column](), strict=True), chosen
        ):
            with contextlib.suppress(Unreadable):
                if sample is None:
                    continue
                encoded = self.encode_sample(sample)
                own = [encoded] if samples.steps is None else encoded[:, None]
                rows += range(start, start + len(own))
                parts += map(self.rough_vector, own)
            if len(rows) >= _MOST_ROUGH_ROWS:
                break
        return np.array(rows, int), self.rough_matrix(parts)

    def rough_vector(self, encoded: Array) -> Array:
        """Reduces an encoded sample to a few hundred values."""
        if self.has_steps:
            steps = encoded.reshape(len(encoded), -1)
            spaced = steps[np.linspace(0, len(steps) - 1, _ROUGH_STEPS, dtype=int)]
            encoded = np.vstack([steps.mean(axis=0), steps.std(axis=0), spaced])
        return evenly_spaced(encoded.ravel(), _MOST_ROUGH_VALUES)

    def rough_matrix(self, vectors: list[Array]) -> Array:
        """Stacks the results of `rough_vector` into a matrix of features."""
        return np.array(vectors)

    # Exporting

    @property
    def subject(self) -> str:
        """Begins the message with which a SavedModel refuses a file. TensorFlow would escape any quotes."""
        return "This model" if self.column == INPUT else f"The column {self.column}"

    def signature(self) -> list[TensorSpec]:
        if not self.has_steps:
            return [TensorSpec(VALUES, "float32", self.sample_shape)]
        steps = None if self.family == "sequence" else self.max_length
        return [TensorSpec(VALUES, "float32", (steps, *self.sample_shape)), TensorSpec(LENGTHS, "int32", ())]

    def raw(self) -> Self:
        """Reads all samples with steps as sequences, which keep their lengths."""
        return replace(super().raw(), family="sequence" if self.has_steps else self.family)

    def tensors(self, rows: Array) -> list[Array]:
        values, *takes_lengths = self.signature()
        if not takes_lengths:
            return [rows]
        padding = (values.shape[0] or rows.shape[1]) - rows.shape[1]
        return [np.pad(rows[:, :, 1:], ((0, 0), (0, padding), (0, 0))), rows[:, :, 0].sum(axis=1)]

    def graph(self, offsets: InputOffsets, *inputs: Tensor) -> Tensor:
        x, is_real = self._real_steps(*inputs)
        x = self.values_graph(offsets, x)
        if is_real is None:
            return x
        mask = ops.cast(is_real, "float32")
        x = ops.where(is_nan(x), 0.0, x) * mask
        if self.may_be_missing:  # A row without steps becomes the `missing_row`, which has one.
            mask = ops.maximum(mask, ops.cast(ops.cumsum(ops.ones_like(mask), axis=1) < 2, "float32"))
        return layers.Concatenate()([mask, x]) if self.family == "sequence" else ops.expand_dims(x, -1)

    def values_read(self, *inputs: Tensor) -> Tensor:
        return self._real_steps(*inputs)[0]

    def _real_steps(self, x: Tensor, lengths: Tensor = None) -> tuple[Tensor, Tensor]:
        """Returns the steps that `encode` reads, with NaN for padding, and a mask of the real ones."""
        if self.max_length and self.family == "sequence":
            x = x[:, : self.max_length]
        if lengths is None:
            return x, None
        numbers = ops.cumsum(ops.ones_like(x[:, :, :1]), axis=1)
        is_real = ops.less_equal(numbers, ops.cast(ops.reshape(lengths, (-1, 1, 1)), "float32"))
        # Unless a `where` gives or tests for NaN, ONNX's converter makes it a product, which keeps NaN.
        return ops.where(is_real, x, math.nan), is_real

    def description(self, offsets: InputOffsets, has_float64: bool) -> Record:
        return {"max_length": self.max_length} if self.max_length else {}

    def probes(self, count: int, rng: np.random.Generator) -> Probes:
        values, *takes_lengths = self.signature()
        fixed = values.shape[0] if self.has_steps else None
        asked = np.linspace(min(_LONGEST_PROBE, fixed or _LONGEST_PROBE), 1, count, dtype=int)
        raw, named, encoded = zip(*(self.probe(int(steps), rng) for steps in asked), strict=True)
        lengths = np.array(list(map(len, encoded)), np.int32)

        def stacked(rows: Sequence[Array]) -> Array:
            return _padded_awkwardly(rows, fixed or asked[0] + 2, rng) if takes_lengths else padded(rows)

        extra = {LENGTHS: lengths} if takes_lengths else {}
        by_name = {name: stacked([one[name] for one in named]) for name in named[0]}
        shaped = [self.shaped(one, "a probe") for one in encoded]
        if self.may_be_missing and takes_lengths:
            lengths[-1], shaped[-1] = 0, self.missing_row
        return Probes([stacked(raw), *extra.values()], by_name and by_name | extra, padded(shaped), lengths)


def checked_shape(sample: Array, shape: tuple[int, ...]) -> Array:
    """Returns a user's array, if its last axes have the training data's shape."""
    if sample.shape[-len(shape) :] != shape:
        raise UserError(
            f"The model takes values of shape {shape}, but these have {sample.shape}. "
            "Give the channels of the training data, on the same axis."
        )
    return sample


def _padded_awkwardly(rows: Sequence[Array], steps: int, rng: np.random.Generator) -> Array:
    """Pads probes with values that would spoil a prediction if the export read them."""
    choices = ["padding"] if rows[0].dtype.kind == "U" else _NUMBERS_AS_PADDING
    return np.array(
        [np.concatenate([row, rng.choice(choices, (steps - len(row), *row.shape[1:]))]) for row in rows]
    )
