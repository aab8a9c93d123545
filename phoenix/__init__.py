"""Searches for the best Keras model of some data. Each command of `phoenix` is also a function here."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from phoenix.api.checking import check, init, list_blocks
    from phoenix.api.comparing import compare
    from phoenix.api.estimators import PhoenixClassifier, PhoenixRegressor
    from phoenix.api.explaining import explain
    from phoenix.api.inspecting import show, trials, write_report
    from phoenix.api.predicting import evaluate, export, predict
    from phoenix.api.results import Result, load
    from phoenix.api.searching import distill, refit, replay, search
    from phoenix.api.simulating import simulate
    from phoenix.api.submitting import submit
    from phoenix.core.errors import PhoenixError, ResumableError, UserError

__version__ = "0.1.0"
__all__ = [
    "PhoenixClassifier",
    "PhoenixError",
    "PhoenixRegressor",
    "Result",
    "ResumableError",
    "UserError",
    "check",
    "compare",
    "distill",
    "evaluate",
    "explain",
    "export",
    "init",
    "list_blocks",
    "load",
    "predict",
    "refit",
    "replay",
    "search",
    "show",
    "simulate",
    "submit",
    "trials",
    "write_report",
]

# Each module is imported at the first use of one of its names, so that the command line starts quickly.
_NAMES = {
    "api.checking": ("check", "init", "list_blocks"),
    "api.comparing": ("compare",),
    "api.estimators": ("PhoenixClassifier", "PhoenixRegressor"),
    "api.explaining": ("explain",),
    "api.inspecting": ("show", "trials", "write_report"),
    "api.predicting": ("evaluate", "export", "predict"),
    "api.results": ("Result", "load"),
    "api.searching": ("distill", "refit", "replay"),
    "api.simulating": ("simulate",),
    "api.submitting": ("submit",),
    "core.errors": ("PhoenixError", "ResumableError", "UserError"),
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name == "search":  # It is a module that can be called.
            return importlib.import_module("phoenix.search")
        for module, names in _NAMES.items():
            if name in names:
                return getattr(importlib.import_module(f"phoenix.{module}"), name)
        raise AttributeError(f"module 'phoenix' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]
