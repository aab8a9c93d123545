"""Writes the files of MLflow's model format around a SavedModel.

`mlflow.pyfunc.save_model` would write the same, but importing MLflow takes a fifth of an export's time, and
it copies any uv project that it finds into the model. The check loads the result with MLflow itself.
"""

import hashlib
import importlib.metadata
import importlib.resources
import json
import platform
import re
import uuid
from pathlib import Path

import numpy as np
import yaml

from phoenix.core.codecs import Record
from phoenix.serving.runtimes import SAVED_MODEL_IN_MLFLOW

_COPIED = {
    "phoenix.serving.mlflow_model": ("loader", "raw_rows"),
    "phoenix.data": ("cells", "dates", "spellings"),
}
_OWN_IMPORT = re.compile(r"^from phoenix[\w.]*(\.\w+) import", re.MULTILINE)
_TYPES = {"b": "boolean", "i": "long", "u": "long", "f": "double", "M": "datetime", "O": "string"}


def write_mlflow_files(folder: Path, columns: Record, padded_names: dict[str, str]) -> None:
    """Adds all that MLflow needs to a folder that has the SavedModel."""
    columns = columns | {"padded_names": padded_names}
    data = folder / Path(SAVED_MODEL_IN_MLFLOW).parent
    (data / "columns.json").write_text(json.dumps(columns, indent=1))
    python, requirements = platform.python_version(), _requirements()
    flavor = {
        "loader_module": f"{_copy_loader(folder / 'code')}.loader",
        "code": "code",
        "data": data.name,
        "env": {"conda": "conda.yaml", "virtualenv": "python_env.yaml"},
        "python_version": python,
    }
    files = {
        "MLmodel": {
            "flavors": {"python_function": flavor},
            "signature": {"inputs": json.dumps(_inputs(columns)), "outputs": json.dumps(_outputs(columns))},
            "mlflow_version": importlib.metadata.version("mlflow-skinny"),
            "model_uuid": uuid.uuid4().hex,
        },
        "python_env.yaml": {
            "python": python,
            "build_dependencies": ["pip"],
            "dependencies": ["-r requirements.txt"],
        },
        "conda.yaml": {
            "name": "mlflow-env",
            "channels": ["conda-forge"],
            "dependencies": [f"python={python}", "pip", {"pip": requirements}],
        },
    }
    for name, content in files.items():
        (folder / name).write_text(yaml.safe_dump(content, sort_keys=False))
    (folder / "requirements.txt").write_text("".join(f"{line}\n" for line in requirements))


def _requirements() -> list[str]:
    """Pins the packages that the loader imports, at the versions with which the model is checked."""
    tensorflow = next(name for name in ("tensorflow", "tensorflow-cpu") if _version(name))
    return [f"{name}=={_version(name)}" for name in ("mlflow-skinny", "numpy", "pandas", tensorflow)]


def _version(package: str) -> str | None:
    found = next(iter(importlib.metadata.distributions(name=package)), None)
    return found.version.partition("+")[0] if found else None  # No index has a local version.


def _copy_loader(code: Path) -> str:
    """Copies the loader as a package, and returns its name. Models of two releases can share a process."""
    sources = {"__init__.py": ""}
    for package, modules in _COPIED.items():
        for name in (f"{module}.py" for module in modules):
            source = importlib.resources.files(package).joinpath(name).read_text("utf-8")
            sources[name] = _OWN_IMPORT.sub(r"from \1 import", source)
    package = f"model_loader_{hashlib.sha256(repr(sources).encode()).hexdigest()[:8]}"
    (code / package).mkdir(parents=True)
    for name, source in sources.items():
        (code / package / name).write_text(source, "utf-8")
    return package


def _inputs(columns: Record) -> list[Record]:
    """Lists the signature's inputs. Most have the type "any", and the loader checks their cells.

    MLflow refuses int64 in a column of doubles, a gap in one of longs, and codes in one of strings, whereas
    pandas reads one column in any of these types, depending on the rows that it is given.
    """
    steps, specs = columns["steps"] or {}, {}
    for name in filter(None, (steps.get("sequence"), steps.get("time"))):
        specs[name] = {"type": "any", "required": True}
    for one in columns["inputs"]:
        is_lone_file = one["kind"] == "file" and len(columns["inputs"]) == 1
        specs[one["name"]] = {"type": "binary" if is_lone_file else "any", "required": "vector" not in one}
        specs |= {one["vector"]: {"type": "any", "required": False}} if "vector" in one else {}
    for name, padded in columns["padded_names"].items():
        if name in specs:  # MLflow drops a column that is not listed, and the loader requires one of the two.
            specs[name] = specs[padded] = specs[name] | {"required": False}
    return [{"name": name} | spec for name, spec in specs.items()]


def _outputs(columns: Record) -> list[Record]:
    types = {
        name: "string" if name == "sequence" and columns["steps"] else "long" for name in columns["leading"]
    }
    types |= {
        name: _TYPES[np.dtype(one.get("dtype", float)).kind] for name, one in columns["outputs"].items()
    }
    return [{"name": name, "type": kind, "required": True} for name, kind in types.items()]
