"""Fits the preprocessing of data other than a plain table, on the training data alone."""

import contextlib
import dataclasses

import numpy as np

from phoenix import providers
from phoenix.data.columns import Notify
from phoenix.data.encoders.images import ImageEncoder
from phoenix.data.encoders.numbers import NumberEncoder
from phoenix.data.encoders.speech import SpeechEncoder
from phoenix.data.encoders.words import WordEncoder
from phoenix.data.labels import fit_label, usable_rows
from phoenix.data.options import DataOptions, Layout
from phoenix.data.preprocessing import Preprocessing, find_roles
from phoenix.data.readers import read_table
from phoenix.data.sampled import Encoder, SamplePreprocessing, read_samples
from phoenix.data.samples import LABEL, Samples, Unreadable
from phoenix.data.sources.long_tables import label_varies
from phoenix.errors import UserError
from phoenix.signature import FAMILIES

_SAMPLES_FOR_FITTING = 2000
_FILES_FOR_FITTING = 200
_LONGEST = {"text": 256, "speech": 1000}  # by default; other sequences are never cut


def fit_samples(options: DataOptions, notify: Notify) -> tuple[SamplePreprocessing, Samples]:
    layout, weight, long_table = _layout(options, notify)
    samples = read_samples(options.path, layout, weight, long_table, notify)
    for name in (layout.label, weight):
        if name and name not in samples.table.columns:
            raise UserError(
                f"{options.path} has no {'labels' if name == LABEL else f'column or array {name!r}'}."
            )
    if long_table:
        label = long_table.label
    else:
        table = samples.table.select(usable_rows(samples.table, layout.label, weight, None, lambda _: None))
        label = fit_label(table, layout.label, options.task or samples.task, options.positive_class, notify)
    encoder = _encoder(samples, layout, options)
    if isinstance(encoder, NumberEncoder) and len(shape := encoder.shape) == 3 and shape[0] <= 4 < shape[2]:
        notify(
            f'The images have {shape[2]} channels. If the channels come first, set cnn_data_format: "NCHW".'
        )
    provider = providers.parse_path(options.path)[0] if options.path.startswith(providers.PREFIX) else None
    max_length = _max_length(samples, layout, encoder, options.max_length)
    return SamplePreprocessing(layout, encoder, label, weight, max_length, long_table, provider), samples


def _layout(options: DataOptions, notify: Notify) -> tuple[Layout, str | None, Preprocessing | None]:
    layout = Layout(
        options.kind or "arrays",
        options.problem or "RNN_LAST_ACTIVATIONS",
        LABEL,
        lengths_name=options.lengths_name,
        is_txt=options.path.lower().endswith(".txt"),
    )
    if options.kind == "arrays":
        layout = dataclasses.replace(
            layout, label=options.label or "y", channels_first=options.channels_first
        )
    elif options.kind == "tagged_text":
        layout = dataclasses.replace(layout, input_column=options.label)
    elif not (options.input_column or options.sequence_column) and options.label:
        notify(f"{options.path} carries its own labels, so --label has no effect.")
    if not (options.input_column or options.sequence_column):
        return layout, options.weight, None

    table = read_table(options.path, options.dialect, [options.label])
    roles = find_roles(table, options)
    label, weight = roles["label"][0], next(iter(roles["weight_feature_name"]), None)
    if options.input_column:
        unread = [name for name in table.columns if name not in (label, weight, options.input_column)]
        if unread := [name for name in unread if name not in roles["ignore_columns"]]:
            notify(
                f'Only column "{options.input_column}" is read, not {", ".join(unread[:10])}; see data.kind.'
            )
        return (
            dataclasses.replace(
                layout,
                label=label,
                input_column=options.input_column,
                has_header=table.has_header,
                delimiter=options.dialect.delimiter,
            ),
            weight,
            None,
        )
    keys = {"sequence_column": options.sequence_column, "time_column": options.time_column}
    ignored = (*options.ignore_columns, *filter(None, keys.values()))
    fitted = Preprocessing.fit(table, dataclasses.replace(options, ignore_columns=ignored), notify)
    if layout.problem != "RNN_ALL_ACTIVATIONS" and label_varies(table, label, options.sequence_column):
        notify(
            "The label changes within sequences. Each takes its last; RNN_ALL_ACTIVATIONS would learn all."
        )
    return dataclasses.replace(layout, label=label, **keys), weight, fitted  # type: ignore[arg-type]


def _encoder(samples: Samples, layout: Layout, options: DataOptions) -> Encoder:
    if layout.kind == "images":
        return ImageEncoder.fit(samples.some_items(_FILES_FOR_FITTING), options.image_size)
    if layout.kind == "speech":
        return SpeechEncoder.fit(samples.some_items(_FILES_FOR_FITTING))
    is_sequence = layout.kind == "series" or FAMILIES[layout.problem] == "sequence"
    first = next(iter(samples.items()))
    if layout.kind in ("text", "tagged_text") or (
        is_sequence and first.ndim == 1 and first.dtype.kind in "iu"
    ):
        return WordEncoder.fit(samples.items())
    return NumberEncoder.fit(samples.some_items(_SAMPLES_FOR_FITTING), is_sequence=is_sequence)


def _max_length(samples: Samples, layout: Layout, encoder: Encoder, given: int | None) -> int | None:
    if layout.problem == "RNN_LAST_ACTIVATIONS":
        return given or _LONGEST.get(layout.kind)
    if layout.problem != "CNN" or layout.kind not in ("speech", "series"):
        return None
    lengths = []
    for item in samples.some_items(_FILES_FOR_FITTING):
        with contextlib.suppress(Unreadable):
            lengths.append(len(encoder.encode(item)))
    return given or int(np.percentile(lengths or [1], 98, method="higher"))
