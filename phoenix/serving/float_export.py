"""Writes a model that computes in floating point, and checks that it predicts as its trial does."""

import contextlib
import logging
import shutil
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from phoenix.core.errors import UserError, describe
from phoenix.features.exporting.precision import FINE_INPUT_GAP
from phoenix.serving.checking import BadExport, InexactExport, Runtime, differences, raise_any_disk_fault
from phoenix.serving.converting import Progress, converting
from phoenix.serving.description import describe_export
from phoenix.serving.destination import Destination, Draft
from phoenix.serving.expectations import expectations
from phoenix.serving.failing_block import first_failing_block
from phoenix.serving.interface import FORMATS_WITH_FLOAT64, Interface
from phoenix.serving.mlflow_model.checking import run_on_rows
from phoenix.serving.mlflow_model.columns import describe_columns
from phoenix.serving.mlflow_model.pandas_reading import note_on_merged_categories
from phoenix.serving.predictor import Predictor
from phoenix.system.collector import collector_paused

logger = logging.getLogger(__name__)

_LARGEST_DIFFERENCE, _MEAN_DIFFERENCE_WHEN_QUANTISED = 1e-3, 0.05


def write_float(
    predictor: Predictor, destination: Destination, progress: Progress, draft: Path, *, quantize: bool
) -> Draft:
    """Writes the model at `draft`. The tokenizers of any pretrained encoders go beside it."""
    form, out = destination.form, destination.path
    suffixes = Interface(predictor).tokenizer_files
    tokenizers = {out.with_name(out.name + suffix): content for content, suffix in suffixes.items()}
    destination.require_room_for(tokenizers)
    if form == "mlflow":
        describe_columns(Interface(predictor))  # This refuses a model without raw inputs, before slow work.
        if note := note_on_merged_categories(predictor.pipeline):
            logger.warning(note)
    with contextlib.closing(Runtime(form)) as runtime:
        runtime.start()
        progress("Loading Keras")
        with converting(predictor, form) as predictor:
            interface = Interface(predictor, has_float64=form in FORMATS_WITH_FLOAT64)
            writer = _Writer(runtime, draft, progress)
            try:
                interface, (largest, mean) = writer.write_precisely_enough(interface, quantize)
            except BadExport as error:
                raise writer.refusal(interface, quantize, error) from None
    findings = {"largest_difference": largest, "mean_difference": mean}
    return Draft(describe_export(interface, form, out.name), findings, tokenizers)


@dataclass(frozen=True)
class _Writer:
    """Writes models at one path, and checks each in the runtime of its format."""

    runtime: Runtime
    path: Path
    progress: Progress

    def write_precisely_enough(
        self, interface: Interface, quantize: bool
    ) -> tuple[Interface, tuple[float, float]]:
        """Writes and checks a model. If it is too sensitive to rounding, more columns get offsets."""
        try:
            return interface, self._write_and_check(interface, quantize)
        except InexactExport:
            finer = replace(interface, largest_gap=FINE_INPUT_GAP)
            if quantize or finer.inputs == interface.inputs:
                raise
            self.progress("Trying again with more precise inputs")
            return finer, self._write_and_check(finer, quantize)

    @collector_paused()
    def _write_and_check(self, interface: Interface, quantize: bool) -> tuple[float, float]:
        """Writes a model, and returns its largest and mean difference from `predict`, or raises BadExport."""
        from phoenix.serving import formats
        from phoenix.serving.graph import build_served

        form = self.runtime.form
        self.runtime.start()
        self.progress("Building the model")
        formats.leave_cudnn_out(interface.predictor.model)
        shutil.rmtree(self.path, ignore_errors=True)
        self.progress(f"Writing it as {form}")
        try:
            formats.write(build_served(interface), interface, form, self.path, quantize=quantize)
        except (OSError, MemoryError, UserError):
            raise
        except Exception as error:  # converters raise many kinds
            raise_any_disk_fault(str(error))
            raise BadExport(f"it cannot be converted ({describe(error)[:300]})") from None
        self.progress("Reloading it without Phoenix, to compare it with `predict`")
        self.runtime.load(self.path)
        largest, mean = self._differences(interface)
        if mean > _MEAN_DIFFERENCE_WHEN_QUANTISED if quantize else largest > _LARGEST_DIFFERENCE:
            by = f"by up to {largest:.2g}, and by {mean:.2g} on average"
            raise InexactExport(f"it differs from `predict` {by}")
        return largest, mean

    def _differences(self, interface: Interface) -> tuple[float, float]:
        form, run = self.runtime.form, partial(self.runtime.run, self.path)
        expected = expectations(interface, has_raw_signature=form in ("saved_model", "mlflow"))
        if form != "mlflow":
            return differences(interface, expected, run)
        raw = {interface.raw_key: expected[interface.raw_key]}  # That signature calls the numeric one.
        return differences(interface, raw, partial(run_on_rows, interface, run))

    def refusal(self, interface: Interface, quantize: bool, error: BadExport) -> UserError:
        """Finds out whether quantising or a block is to blame, and says so."""
        self.progress("The export has failed. Looking for the cause")
        predictor, form = interface.predictor, self.runtime.form
        silent = replace(self, progress=lambda step: None)

        def can_export(model: Predictor) -> bool:
            with contextlib.suppress(BadExport):
                return bool(silent._write_and_check(replace(interface, predictor=model), False))
            return False

        subject = f"Trial {predictor.trial.id} was not exported as {form}"
        if quantize and can_export(predictor):
            return UserError(f"{subject}: quantised, {error}. Leave out --quantize.")
        if form != "source" and (block := first_failing_block(predictor, can_export)):  # It names its own.
            return UserError(
                f'{subject}, which cannot hold the block "{block}": {error}. '
                "Choose another --format or --trial, or search without that block."
            )
        return UserError(f"{subject}: {error}. Choose another --format or --trial.")
