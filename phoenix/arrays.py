"""Type names for the arrays that pass between packages."""

from typing import Any

from numpy.typing import NDArray

Array = NDArray[Any]
NamedArrays = dict[str, Array]
