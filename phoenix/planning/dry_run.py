"""Plans a search without starting any worker, to find its mistakes early."""

import contextlib

from phoenix.core.errors import UserError
from phoenix.planning.bundled import ValidSpec, suited_to_the_rows
from phoenix.planning.encoder_choice import EncoderChooser
from phoenix.planning.loading import load
from phoenix.planning.plan import SearchPlan, plan_search, restore_plan
from phoenix.planning.request import Request
from phoenix.planning.workers import Hardware
from phoenix.runs.folder import Run
from phoenix.runs.resuming import resumed_settings
from phoenix.spec.problem import require_data
from phoenix.system import machine


def spec_for_the_rows(request: Request, spec: ValidSpec) -> ValidSpec:
    """Returns the spec that a search would settle on. Data that cannot be read yet changes nothing."""
    settings = spec.settings
    with contextlib.suppress(UserError):
        data = load(request, settings, Hardware.of(settings, False).memory, None, EncoderChooser(settings))
        return suited_to_the_rows(spec, request, data)
    return spec


def dry_run(
    request: Request, spec: ValidSpec, resumed: Run | None = None, *, has_gpu: bool = False
) -> SearchPlan:
    """Returns the plan of a search, before any timing. `has_gpu` promises a GPU that is not visible here."""
    require_data(spec.settings)
    settings = resumed_settings(resumed, spec.own, spec.settings) if resumed else spec.settings
    hardware = Hardware.of(settings, has_gpu or bool(machine.visible_gpus()))
    data = load(request, settings, hardware.memory, resumed, EncoderChooser(settings))
    if resumed:
        return restore_plan(resumed, settings, data, hardware)
    spec = suited_to_the_rows(spec, request, data)
    return plan_search(spec, data, hardware, request=request)
