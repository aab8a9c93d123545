"""Chooses the precision and the compiler with which a CPU trains on images. A run stores the choice."""

import math
from collections.abc import Iterator

from phoenix.core.schema import Schema
from phoenix.planning.workers import Hardware
from phoenix.spec.settings import Settings
from phoenix.system import machine
from phoenix.system.loading import backend_name

_MATRIX_UNITS, _VECTOR_UNITS = "amx_bf16", "avx512_bf16"  # Without either, bfloat16 is emulated.
_FEWEST_PIXELS = 400  # A step on smaller images is mostly overhead, to which the casts would add.
# A timing takes some seconds, and XLA's compilation some more. Only a search this long can win them back.
_SECONDS_TO_TIME_THE_PRECISION, _SECONDS_TO_TIME_XLA = 60, 1200


def with_usual_precision(settings: Settings, schema: Schema, hardware: Hardware) -> Settings:
    """Chooses an open precision by the CPU's instructions, and not by a clock, so that a seed repeats."""
    if settings.training.precision or not _can_choose(settings, schema, hardware):
        return settings
    is_large = math.prod(schema.main_input.shape[:2]) >= _FEWEST_PIXELS
    is_faster = is_large and _MATRIX_UNITS in machine.instruction_sets()
    return settings.updated({"training.precision": "MIXED" if is_faster else "FULL"})


def worth_timing(
    own: Settings, schema: Schema, hardware: Hardware, seconds: float
) -> Iterator[dict[str, object]]:
    """Yields each change to the usual choices that may be faster, among those that `own` leaves open."""
    if not _can_choose(own, schema, hardware):
        return
    has_bfloat16 = not machine.instruction_sets().isdisjoint((_MATRIX_UNITS, _VECTOR_UNITS))
    if has_bfloat16 and seconds >= _SECONDS_TO_TIME_THE_PRECISION and not own.training.precision:
        usual = with_usual_precision(own, schema, hardware).training.precision
        yield {"training.precision": "FULL" if usual == "MIXED" else "MIXED"}
    if seconds >= _SECONDS_TO_TIME_XLA and not own.has("training.compile_convolutions"):
        yield {"training.compile_convolutions": True}


def _can_choose(settings: Settings, schema: Schema, hardware: Hardware) -> bool:
    """A cluster's CPUs need not be like this one, and a replay trains as its run did."""
    is_on_this_cpu = not (hardware.has_gpu or hardware.cluster_workers) and backend_name() == "tensorflow"
    is_image = schema.main_input.family == "image" and not schema.joins_inputs
    return is_on_this_cpu and is_image and not settings.has("replay")
