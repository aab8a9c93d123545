"""Makes up the rows on which an export is checked, and predicts them as `predict` would."""

import itertools
from dataclasses import dataclass
from typing import Any

import numpy as np

from phoenix.core.arrays import Array, NamedArrays
from phoenix.data.samples import Samples
from phoenix.data.storage import IN_MEMORY
from phoenix.data.table import Table
from phoenix.features.encoded import RowsToPredict
from phoenix.features.exporting.signatures import Probes
from phoenix.serving.interface import NUMERIC, Input, Interface

_ROWS_FOR_SEVERAL_INPUTS = 12  # These have room for several columns' awkward values, and are quick to encode.


@dataclass(frozen=True)
class Expectation:
    """Holds made-up rows as one signature takes them, and what `predict` gives for them."""

    inputs: NamedArrays
    outputs: NamedArrays  # with a label for each step, only those of the real steps
    lengths: Array | None  # of the main input's sequences


def expectations(interface: Interface, *, has_raw_signature: bool) -> dict[str, Expectation]:
    """Returns an expectation for each signature's key. The transforms make up the rows."""
    rng, inputs = np.random.default_rng(0), interface.inputs
    count = _ROWS_FOR_SEVERAL_INPUTS if interface.joins_inputs else inputs[0].transform.probe_rows
    numeric, raw, encoded, lengths = NamedArrays(), NamedArrays(), NamedArrays(), []
    for one in inputs:
        probes = one.transform.probes(count, rng)
        numeric |= (own := one.named(probes.numeric))
        raw |= {} if _takes_items(one) else _named_tensors(one, probes) or own
        encoded[one.transform.name] = probes.encoded
        lengths.append(probes.lengths)
    found = {NUMERIC: Expectation(numeric, _predicted(interface, encoded), lengths[0])}
    if not has_raw_signature:
        return found
    readers = [one for one in inputs if _takes_items(one)]
    for number, name in enumerate(dict.fromkeys(one.named_signature[0].name for one in readers)):
        sharing = [one for one in readers if one.named_signature[0].name == name]
        items = _pooled_items(sharing, count, rng)
        if interface.allows_missing:  # The last row lacks everything, and an earlier one only this column.
            items[-1] = items[-2 - number % (count // 3)] = None if sharing[0].takes_files else ""
        raw[name] = np.array([x.encode() if isinstance(x, str) else x or b"" for x in items], object)
        encoded |= {one.transform.name: _encoded(one, items) for one in sharing}
    outputs = _predicted(interface, encoded) if readers else found[NUMERIC].outputs
    return found | {interface.raw_key: Expectation(raw, outputs, lengths[0])}


def _takes_items(one: Input) -> bool:
    """Tells whether the raw signature gives this input files, or texts that other inputs may read too."""
    return one.takes_files or bool(one.raw_name and one.named_signature)


def _named_tensors(one: Input, probes: Probes) -> NamedArrays:
    named = ((tensor, probes.named[tensor.name]) for tensor in one.named_signature)
    return {tensor.name: x.astype(np.float32) if tensor.dtype == "float32" else x for tensor, x in named}


def _pooled_items(sharing: list[Input], count: int, rng: np.random.Generator) -> list[Any]:
    """Takes texts or files from each reader of a column in turn, since each knows its own awkward ones."""
    each = (one.transform.probe_items(count, rng) for one in sharing)
    return list(itertools.islice(itertools.chain(*zip(*each, strict=True)), count))


def _encoded(one: Input, items: list[Any]) -> Array:
    samples = Samples(Table.of("a probe", {}, len(items), unit="row"), {one.transform.column: lambda: items})
    return one.transform.encode(samples, np.ones(len(items), bool), IN_MEMORY).rows[:]


def _predicted(interface: Interface, encoded: NamedArrays) -> NamedArrays:
    """Returns what `predict` gives, in the shapes of the export's outputs."""
    columns, outputs = interface.predictor.predict_rows(RowsToPredict(dict(encoded))), {}
    for output in interface.outputs_with_bounds:
        outputs[output.name] = np.column_stack([columns[name] for name in output.columns])
    return outputs
