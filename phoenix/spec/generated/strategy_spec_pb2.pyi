from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable
from typing import ClassVar as _ClassVar, Optional as _Optional

DESCRIPTOR: _descriptor.FileDescriptor

class BasinhoppingSpec(_message.Message):
    __slots__ = ("method", "T")
    METHOD_FIELD_NUMBER: _ClassVar[int]
    T_FIELD_NUMBER: _ClassVar[int]
    method: str
    T: float
    def __init__(self, method: _Optional[str] = ..., T: _Optional[float] = ...) -> None: ...

class DiffEvoSpec(_message.Message):
    __slots__ = ("method", "popsize", "maxiter")
    METHOD_FIELD_NUMBER: _ClassVar[int]
    POPSIZE_FIELD_NUMBER: _ClassVar[int]
    MAXITER_FIELD_NUMBER: _ClassVar[int]
    method: str
    popsize: int
    maxiter: int
    def __init__(self, method: _Optional[str] = ..., popsize: _Optional[int] = ..., maxiter: _Optional[int] = ...) -> None: ...

class DualAnnealingSpec(_message.Message):
    __slots__ = ("method",)
    METHOD_FIELD_NUMBER: _ClassVar[int]
    method: str
    def __init__(self, method: _Optional[str] = ...) -> None: ...

class FireflySpec(_message.Message):
    __slots__ = ("popsize", "maxiter", "B0", "gamma", "alpha")
    POPSIZE_FIELD_NUMBER: _ClassVar[int]
    MAXITER_FIELD_NUMBER: _ClassVar[int]
    B0_FIELD_NUMBER: _ClassVar[int]
    GAMMA_FIELD_NUMBER: _ClassVar[int]
    ALPHA_FIELD_NUMBER: _ClassVar[int]
    popsize: int
    maxiter: int
    B0: float
    gamma: float
    alpha: float
    def __init__(self, popsize: _Optional[int] = ..., maxiter: _Optional[int] = ..., B0: _Optional[float] = ..., gamma: _Optional[float] = ..., alpha: _Optional[float] = ...) -> None: ...

class GeneticAlgorithmSpec(_message.Message):
    __slots__ = ("popsize", "maxiter", "method", "mutation_chance")
    POPSIZE_FIELD_NUMBER: _ClassVar[int]
    MAXITER_FIELD_NUMBER: _ClassVar[int]
    METHOD_FIELD_NUMBER: _ClassVar[int]
    MUTATION_CHANCE_FIELD_NUMBER: _ClassVar[int]
    popsize: int
    maxiter: int
    method: str
    mutation_chance: int
    def __init__(self, popsize: _Optional[int] = ..., maxiter: _Optional[int] = ..., method: _Optional[str] = ..., mutation_chance: _Optional[int] = ...) -> None: ...

class GreedyIlsSpec(_message.Message):
    __slots__ = ("neighbor", "restart", "no_improvement", "random_walk")
    NEIGHBOR_FIELD_NUMBER: _ClassVar[int]
    RESTART_FIELD_NUMBER: _ClassVar[int]
    NO_IMPROVEMENT_FIELD_NUMBER: _ClassVar[int]
    RANDOM_WALK_FIELD_NUMBER: _ClassVar[int]
    neighbor: str
    restart: bool
    no_improvement: int
    random_walk: float
    def __init__(self, neighbor: _Optional[str] = ..., restart: _Optional[bool] = ..., no_improvement: _Optional[int] = ..., random_walk: _Optional[float] = ...) -> None: ...

class GreedyMlsSpec(_message.Message):
    __slots__ = ("neighbor", "restart", "order", "randomize")
    NEIGHBOR_FIELD_NUMBER: _ClassVar[int]
    RESTART_FIELD_NUMBER: _ClassVar[int]
    ORDER_FIELD_NUMBER: _ClassVar[int]
    RANDOMIZE_FIELD_NUMBER: _ClassVar[int]
    neighbor: str
    restart: bool
    order: _containers.RepeatedScalarFieldContainer[int]
    randomize: bool
    def __init__(self, neighbor: _Optional[str] = ..., restart: _Optional[bool] = ..., order: _Optional[_Iterable[int]] = ..., randomize: _Optional[bool] = ...) -> None: ...

class MlsSpec(_message.Message):
    __slots__ = ("neighbor", "restart", "order", "randomize")
    NEIGHBOR_FIELD_NUMBER: _ClassVar[int]
    RESTART_FIELD_NUMBER: _ClassVar[int]
    ORDER_FIELD_NUMBER: _ClassVar[int]
    RANDOMIZE_FIELD_NUMBER: _ClassVar[int]
    neighbor: str
    restart: bool
    order: _containers.RepeatedScalarFieldContainer[int]
    randomize: bool
    def __init__(self, neighbor: _Optional[str] = ..., restart: _Optional[bool] = ..., order: _Optional[_Iterable[int]] = ..., randomize: _Optional[bool] = ...) -> None: ...

class OrderedGreedyMlsSpec(_message.Message):
    __slots__ = ("neighbor", "restart", "order", "randomize")
    NEIGHBOR_FIELD_NUMBER: _ClassVar[int]
    RESTART_FIELD_NUMBER: _ClassVar[int]
    ORDER_FIELD_NUMBER: _ClassVar[int]
    RANDOMIZE_FIELD_NUMBER: _ClassVar[int]
    neighbor: str
    restart: bool
    order: _containers.RepeatedScalarFieldContainer[int]
    randomize: bool
    def __init__(self, neighbor: _Optional[str] = ..., restart: _Optional[bool] = ..., order: _Optional[_Iterable[int]] = ..., randomize: _Optional[bool] = ...) -> None: ...

class MinimizeSpec(_message.Message):
    __slots__ = ("method",)
    METHOD_FIELD_NUMBER: _ClassVar[int]
    method: str
    def __init__(self, method: _Optional[str] = ...) -> None: ...

class PsoSpec(_message.Message):
    __slots__ = ("popsize", "maxiter", "w", "c1", "c2")
    POPSIZE_FIELD_NUMBER: _ClassVar[int]
    MAXITER_FIELD_NUMBER: _ClassVar[int]
    W_FIELD_NUMBER: _ClassVar[int]
    C1_FIELD_NUMBER: _ClassVar[int]
    C2_FIELD_NUMBER: _ClassVar[int]
    popsize: int
    maxiter: int
    w: float
    c1: float
    c2: float
    def __init__(self, popsize: _Optional[int] = ..., maxiter: _Optional[int] = ..., w: _Optional[float] = ..., c1: _Optional[float] = ..., c2: _Optional[float] = ...) -> None: ...

class RandomSampleSpec(_message.Message):
    __slots__ = ("fraction",)
    FRACTION_FIELD_NUMBER: _ClassVar[int]
    fraction: float
    def __init__(self, fraction: _Optional[float] = ...) -> None: ...

class SimulatedAnnealingSpec(_message.Message):
    __slots__ = ("T", "T_min", "alpha", "maxiter", "trials")
    T_FIELD_NUMBER: _ClassVar[int]
    T_MIN_FIELD_NUMBER: _ClassVar[int]
    ALPHA_FIELD_NUMBER: _ClassVar[int]
    MAXITER_FIELD_NUMBER: _ClassVar[int]
    TRIALS_FIELD_NUMBER: _ClassVar[int]
    T: float
    T_min: float
    alpha: float
    maxiter: int
    trials: int
    def __init__(self, T: _Optional[float] = ..., T_min: _Optional[float] = ..., alpha: _Optional[float] = ..., maxiter: _Optional[int] = ..., trials: _Optional[int] = ...) -> None: ...

class RegularizedEvolutionSpec(_message.Message):
    __slots__ = ("population_size", "tournament_size")
    POPULATION_SIZE_FIELD_NUMBER: _ClassVar[int]
    TOURNAMENT_SIZE_FIELD_NUMBER: _ClassVar[int]
    population_size: int
    tournament_size: int
    def __init__(self, population_size: _Optional[int] = ..., tournament_size: _Optional[int] = ...) -> None: ...

class GradientDescentSpec(_message.Message):
    __slots__ = ("step_size", "maxiter")
    STEP_SIZE_FIELD_NUMBER: _ClassVar[int]
    MAXITER_FIELD_NUMBER: _ClassVar[int]
    step_size: float
    maxiter: int
    def __init__(self, step_size: _Optional[float] = ..., maxiter: _Optional[int] = ...) -> None: ...
