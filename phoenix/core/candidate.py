"""A candidate says what one trial is to train."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

from phoenix.core.architecture import Architecture
from phoenix.core.canonical import canonical
from phoenix.core.hyperparameters import RULES, Hparams

TrialKind = Literal["tower", "ensemble", "distilled", "refit"]
StudentLoss = Literal["MSE_LOGITS", "MSE_SOFTMAX", "CROSS_ENTROPY", "ADAPTIVELY_BALANCE_LOSSES"]


@dataclass(frozen=True)
class Distillation:
    """Says how a student learns from its teachers' logits."""

    loss: StudentLoss
    temperature: float = 1.0
    strength: float = 1.0  # the weight of the teachers' loss, where it is added to the labels' loss


@dataclass(frozen=True)
class TrialConfig:
    """Holds what decides a trial's training, besides its architecture and hyperparameters.

    Other trials are named by their ids.
    """

    members: tuple[int, ...] = ()  # the trials whose towers it joins in an ensemble
    shares: tuple[float, ...] = ()  # if given, the members' whole models are averaged with these weights
    member_stops: tuple[int, ...] = ()  # with shares, the step at which each member was cut short, or 0
    teachers: tuple[int, ...] = ()  # the trials whose mean logits it learns
    distillation: Distillation | None = None
    synthetic_rows: int = 0  # These are made up for each fold, and only the teachers label them.
    donors: tuple[int, ...] = ()  # the trials that it warm-starts from, the most preferred first
    donor_weights: tuple[float, ...] = ()
    input_from: int | None = None  # the trial whose embeddings it uses, frozen
    repeats: int | None = None  # the trial that a refit trains again, on all rows
    promoted_from: int | None = None  # the screened trial that a finalist trains again, for longer
    stop_step: int | None = None
    train_steps: int | None = None  # replaces the run's number of steps
    batch_size: int | None = None  # replaces the run's
    validate_every: int | None = None  # replaces the run's
    shortened_at: tuple[int, ...] = ()  # the steps at which its schedule was fitted to the time limit
    shortened_from: tuple[int, ...] = ()  # the length of the schedule that held until each of those

    @property
    def sources(self) -> tuple[int, ...]:
        """The ids of all trials whose weights this trial needs."""
        shared = (self.input_from,) if self.input_from else ()
        return tuple(dict.fromkeys((*self.members, *self.teachers, *self.donors, *shared)))


@dataclass(frozen=True)
class Candidate:
    """An architecture and its hyperparameters, as a strategy proposes them."""

    architecture: Architecture
    hparams: Hparams = field(default_factory=dict)
    parents: tuple[int, ...] = ()
    kind: TrialKind = "tower"
    config: TrialConfig = TrialConfig()

    def __post_init__(self) -> None:
        if type(self.architecture) is not Architecture:  # Slicing a chain, or adding to one, gives a tuple.
            object.__setattr__(self, "architecture", Architecture(self.architecture))

    @cached_property
    def key(self) -> Hashable:
        """A value that is equal for candidates which a strategy must not propose twice, in any spelling."""
        architecture, names = self.architecture, sorted(self.hparams)
        # One flat tuple of plain values is small, and quick to hash.
        form = tuple(architecture) if architecture.is_chain else canonical(architecture)
        return form, *names, *map(self.hparams.__getitem__, names)

    @property
    def has_own_tower(self) -> bool:
        return bool(self.architecture) or self.kind != "ensemble"


def hparams_text(hparams: Hparams) -> str:
    """Formats hyperparameters for people, as in "learning_rate 0.01, optimizer adam"."""
    pairs = sorted(hparams.items())
    return ", ".join(f"{name} {value if isinstance(value, str) else f'{value:g}'}" for name, value in pairs)


_PROGRAM_INPUTS = {name for name, rule in RULES.items() if not rule.is_compiled}


def program_of(candidate: Candidate) -> Hashable:
    """Returns a value that is equal for candidates which can share one compiled program."""
    compiled = [item for item in candidate.hparams.items() if item[0] not in _PROGRAM_INPUTS]
    return candidate.kind, candidate.architecture, frozenset(compiled)


def members_of(candidate: Candidate) -> int:
    """Returns the number of ensemble members that share the tower's weights, as in BatchEnsemble."""
    return int(candidate.hparams.get("shared_members", 1))
