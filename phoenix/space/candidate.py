"""One thing to train."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field

Architecture = tuple[str, ...]
Value = int | float | str
Hparams = Mapping[str, Value]


@dataclass(frozen=True)
class Candidate:
    architecture: Architecture
    hparams: Hparams = field(default_factory=dict)
    parents: tuple[int, ...] = ()
    kind: str = "tower"

    @property
    def key(self) -> Hashable:
        """Equal for candidates that train alike. A tower starts cold, so its parents do not matter."""
        return self.kind, self.architecture, frozenset(self.hparams.items())
