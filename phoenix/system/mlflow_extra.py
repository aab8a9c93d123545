"""Knows whether MLflow is installed, and how to keep it from reporting its use."""

import importlib.metadata

from phoenix.core.errors import UserError

# Phoenix imports MLflow only in processes of its own, which get these variables.
NO_TELEMETRY = {"MLFLOW_DISABLE_TELEMETRY": "true", "DO_NOT_TRACK": "true"}


def require_mlflow(flag: str) -> None:
    """Raises a UserError that says how to install MLflow, unless that has been done."""
    try:
        importlib.metadata.version("mlflow-skinny")
    except importlib.metadata.PackageNotFoundError:
        raise UserError(f"{flag} needs MLflow. In Phoenix's folder, run: pip install '.[mlflow]'") from None
