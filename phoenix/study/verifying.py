"""Converts a search's winner for real, because the candidates were screened only by estimates."""

import numpy as np

from phoenix.core.trial import Trial
from phoenix.core.wiring import schema_for
from phoenix.executors.measuring import MeasuringProcess
from phoenix.planning.plan import SearchPlan
from phoenix.runs.model_references import ModelReference
from phoenix.runs.recorder import Recorder

_CALIBRATION_ROWS = 32  # The file's size and speed do not depend on how well it is calibrated.


def why_file_is_over(
    plan: SearchPlan, recorder: Recorder, process: MeasuringProcess, trial: Trial
) -> str | None:
    """Records the figures of the trial's int8 file in place of their estimates, and checks the limits."""
    assert plan.config.limits
    if not trial.weights:
        return "its weights are gone, so its file cannot be measured"
    saved = ModelReference.of(recorder.run, trial).load(recorder.run).fold(0)
    schema = schema_for(saved.candidates, plan.schema)
    rows = np.asarray(plan.data.rows.inputs[schema.main_input.name][:_CALIBRATION_ROWS])
    # One trial's int8 latency could not be compared with the others' in float32.
    size = process.convert(saved, schema, rows, timed=bool(trial.latency_seconds))
    recorder.change(trial.id, **size.on_a_device)
    return plan.config.limits.why_too_large(size)
