"""Strategies, and the schedule around them. Called, this package is `phoenix.search(...)`."""

import importlib
import sys
from types import ModuleType
from typing import Any

from phoenix.search.registry import register_strategy
from phoenix.search.strategy import Strategy

__all__ = ["Strategy", "register_strategy"]


class _CallablePackage(ModuleType):
    """Importing a package sets its name in its parent, so a function of that name would not last."""

    @property
    def __wrapped__(self) -> Any:  # which gives editors and notebooks the signature
        return importlib.import_module("phoenix.api.searching").search

    def __call__(self, *arguments: Any, **options: Any) -> Any:
        return self.__wrapped__(*arguments, **options)


sys.modules[__name__].__class__ = _CallablePackage
