"""Reads an encoder's configs and tensors from its files."""

import json
import math
import re
from collections.abc import Callable, Iterable, Mapping
from functools import cached_property, partial
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np

from phoenix.core.arrays import Array
from phoenix.core.errors import UserError, describe
from phoenix.encoders.extra import import_extra
from phoenix.encoders.files import CONFIG, WEIGHTS, FolderFiles

# A model that was published with a head has one of these before the names of its encoder's tensors.
_PREFIX = re.compile(r"^(bert|roberta|distilbert|vit|dinov2|resnet|model)\.")
_FLOATS = {"F64": "float64", "F32": "float32", "F16": "float16", "BF16": "bfloat16"}


class Stored(NamedTuple):
    """Describes a tensor in a safetensors file, which `read` returns in its stored precision."""

    shape: tuple[int, ...]
    read: Callable[[], Array]


class Checkpoint:
    """Gives an encoder's configs and tensors by name, and reports any that is missing or damaged."""

    def __init__(self, name: str, files: Mapping[str, bytes]) -> None:
        self.name, self.files = name, files

    def damaged(self, fault: str) -> UserError:
        """Returns the error for a fault in the files."""
        place = f" in {self.files.path}" if isinstance(self.files, FolderFiles) else ""
        place = "" if place == f" in {self.name}" else place
        return UserError(f"The encoder {self.name}{place} is damaged: {fault}.")

    def require(self, file: str) -> None:
        """Raises an error unless the file exists."""
        if file not in self.files:
            raise self.damaged(f"{file} is missing")

    def json(self, file: str = CONFIG, *, is_optional: bool = False) -> dict[str, Any]:
        """Parses a JSON file. An optional file that is absent gives an empty dictionary."""
        if is_optional and file not in self.files:
            return {}
        self.require(file)
        try:
            parsed = json.loads(self.files[file])
        except ValueError:
            parsed = None
        if not isinstance(parsed, dict):
            raise self.damaged(f"{file} is not a JSON object")
        return parsed

    def __contains__(self, tensor: str) -> bool:
        return tensor in self._tensors

    def shape(self, tensor: str) -> tuple[int, ...]:
        """Returns a tensor's shape without reading its values."""
        return self._stored(tensor).shape

    @property
    def parameters(self) -> int:
        """Returns the number of values in all tensors."""
        return sum(math.prod(stored.shape) for stored in self._tensors.values())

    def tensor(self, name: str) -> Array:
        """Reads one tensor as float32."""
        return self._stored(name).read().astype(np.float32, copy=False)

    def _stored(self, name: str) -> Stored:
        if name not in self:
            raise self.damaged(f"{WEIGHTS} has no floating-point tensor {name}")
        return self._tensors[name]

    @cached_property
    def _tensors(self) -> dict[str, Stored]:
        self.require(WEIGHTS)
        if isinstance(self.files, FolderFiles):
            on_disk = tensors_on_disk(self.files.weight_paths())
            tensors = {name: stored for name, stored in on_disk.items() if self.files.keeps(name)}
        else:
            tensors = self._tensors_in_memory()
        return {_plain_name(name): stored for name, stored in tensors.items()}

    def _tensors_in_memory(self) -> dict[str, Stored]:
        safetensors = _import_safetensors()
        try:
            views = safetensors.deserialize(self.files[WEIGHTS])
        except safetensors.SafetensorError as error:
            raise self.damaged(f"{WEIGHTS} cannot be read ({describe(error)})") from None
        return {
            name: Stored(tuple(view["shape"]), partial(_array_of, view))
            for name, view in views
            if view["dtype"] in _FLOATS
        }


def tensors_on_disk(paths: Iterable[Path]) -> dict[str, Stored]:
    """Lists the floating-point tensors of safetensors files, and reads only their headers."""
    safetensors = _import_safetensors()
    tensors = {}
    for path in paths:
        try:
            file = safetensors.safe_open(path, "numpy")
        except (safetensors.SafetensorError, OSError) as error:
            raise UserError(f"The weights in {path} are damaged or unreadable: {describe(error)}.") from None
        for name in file.keys():  # noqa: SIM118 (the file is no mapping)
            header = file.get_slice(name)
            if header.get_dtype() in _FLOATS:
                tensors[name] = Stored(tuple(header.get_shape()), partial(file.get_tensor, name))
    return tensors


def _import_safetensors() -> ModuleType:
    import ml_dtypes  # noqa: F401 (It teaches NumPy bfloat16, but would slow the start of every process.)

    return import_extra("safetensors")


def _array_of(view: Mapping[str, Any]) -> Array:
    return np.frombuffer(view["data"], _FLOATS[view["dtype"]]).reshape(view["shape"])


def _plain_name(name: str) -> str:
    """Drops a tensor's prefix, and replaces the names that the first BERT models gave to a norm's weights."""
    return _PREFIX.sub("", name).replace("Norm.gamma", "Norm.weight").replace("Norm.beta", "Norm.bias")
