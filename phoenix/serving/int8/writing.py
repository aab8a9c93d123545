"""Writes a trial's one network as an int8 TFLite file, or as C source that holds that file."""

import contextlib
import logging
import shlex
from pathlib import Path

from phoenix.core.codecs import Record
from phoenix.core.errors import Unconvertible, UserError
from phoenix.models.footprint import require_convertible
from phoenix.runs.folder import Run
from phoenix.serving.converting import Progress, converting
from phoenix.serving.destination import Destination, Draft
from phoenix.serving.int8 import c_source
from phoenix.serving.int8.rows import Parts, load_parts
from phoenix.serving.predictor import Predictor
from phoenix.spec.limits import device_limits

logger = logging.getLogger(__name__)

_HARMLESS_COST = 0.01  # a point of accuracy, or that share of a regression target's standard deviation


def write_int8(
    predictor: Predictor,
    destination: Destination,
    progress: Progress,
    draft: Path,
    *,
    data: str | None,
    encoding: str | None,
) -> Draft:
    """Writes the file at `draft`, if it meets the run's limits. It is calibrated on any `data`."""
    has_header = destination.form == "c" and destination.header != destination.path
    destination.require_room_for([destination.header] if has_header else [])
    try:
        _require_one_network(predictor)
        with predictor.scratch() as cache:
            progress("Reading the data")
            parts = load_parts(predictor, Run(predictor.path), data, encoding, cache)
            progress("Loading Keras")
            with converting(predictor, "int8") as on_the_cpu:
                from phoenix.serving.int8.description import describe_int8

                file, findings = _convert(on_the_cpu, parts, progress)
                about = describe_int8(predictor, file, destination.form, findings["ram_bytes"])
    except Unconvertible as error:
        raise UserError(f"Trial {predictor.trial.id} was not exported in int8: {error.reason}.") from None
    _warn_of_any_cost(findings)
    if destination.form != "c":
        draft.write_bytes(file)
        return Draft(about, findings)
    name, header = destination.path.stem, destination.header
    if not has_header:
        draft.write_text(c_source.header(name, about, file))
        return Draft(about, findings)
    draft.write_text(c_source.source(name, header.name, file))
    beside = {header: c_source.header(name, about).encode()}
    return Draft(about | {"header_file": header.name}, findings | {"header": header}, beside)


def _require_one_network(predictor: Predictor) -> None:
    """Refuses a model that has no int8 form, before any data is read. It says if a refit is not enough."""
    saved, obstacles = predictor.saved, []
    for candidate in saved.candidates:
        try:
            require_convertible(candidate, predictor.schema)
        except Unconvertible as error:
            obstacles.append(error)
    towers, folds = len(saved.towers), saved.folds
    if towers > 1 or folds > 1 or saved.mixer:
        model = "a bag of one network for each fold" if towers == 1 < folds else "an ensemble"
        other = " Or pass --trial best_tower." if folds == 1 else ""
        also = [f"That alone will not do here: {obstacles[0].reason}."] if len(obstacles) == towers else []
        raise UserError(
            f"Trial {predictor.trial.id} is {model}, and an int8 file holds one network. "
            f"Run `phoenix refit {shlex.quote(str(predictor.path))}`, and pass --trial refit.{other}",
            *also,
        )
    if obstacles:
        raise obstacles[0]


def _convert(predictor: Predictor, parts: Parts, progress: Progress) -> tuple[bytes, Record]:
    """Returns the calibrated file, or a fine-tuned one if that is needed and better, with its figures."""
    from phoenix.serving.int8.conversion import device_network, network_input, to_int8
    from phoenix.serving.int8.fine_tuning import fine_tune, without_outliers
    from phoenix.serving.int8.interpreters import input_quantization
    from phoenix.serving.int8.scoring import Comparison

    progress(f"Calibrating on {parts.calibration}")
    network = device_network(predictor.saved, predictor.schema)
    rows = network_input(predictor.schema, parts.calibration.inputs[:])
    file = to_int8(network, rows)
    footprint, comparison = _checked_footprint(predictor, file), Comparison(predictor, parts.comparison)
    cost = calibrated_cost = comparison.cost(file)
    if cost > _HARMLESS_COST:
        progress(f"Fine-tuning, since quantising has cost {100 * cost:.1f} points")
        rounding = input_quantization(file)
        wanted = Comparison(predictor, parts.calibration).float_logits
        fine_tune(network, rounding.dequantize(rounding.quantize(rows)), wanted, predictor.pipeline.targets)
        for tuned in (to_int8(network, rows), to_int8(network, without_outliers(network, rows))):
            if (tuned_cost := comparison.cost(tuned)) < cost:
                with contextlib.suppress(UserError):  # It may be a few bytes larger, and so over a limit.
                    footprint, file, cost = _checked_footprint(predictor, tuned), tuned, tuned_cost
    progress(f"Scoring it on {parts.scored}")
    costs = {"cost": cost, "fine_tuned": cost < calibrated_cost, "cost_before_fine_tuning": calibrated_cost}
    return file, footprint | costs | {"compared_on": str(parts.comparison)} | Comparison(
        predictor, parts.scored
    ).findings(file)


def _checked_footprint(predictor: Predictor, file: bytes) -> Record:
    """Measures the file and its arena, and refuses it if either is over the run's limit."""
    from phoenix.serving.int8.interpreters import arena_bytes, has_micro

    limits, size, ram = device_limits(predictor.settings), len(file), arena_bytes(file)
    for part, used, name, limit in (
        ("file", size, "max_size", limits.size_bytes),
        ("arena", ram, "max_ram", limits.ram_bytes),
    ):
        if limit and used > limit:
            raise UserError(
                f"Trial {predictor.trial.id} was not exported: its int8 {part} takes {used:,} bytes, and the "
                f"run's {name} is {limit:,}. Choose a smaller --trial, or search with a higher limit."
            )
    return {"size_bytes": size, "ram_bytes": ram, "ram_is_measured": has_micro()}


def _warn_of_any_cost(findings: Record) -> None:
    if findings["cost"] > _HARMLESS_COST:
        logger.warning(
            "Even after fine-tuning, the int8 model is worse than the float one "
            f"on {findings['compared_on']}. Another --trial may quantise better."
        )
