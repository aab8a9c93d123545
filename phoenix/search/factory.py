"""Strategies by name."""

from phoenix.search.constrained_descent import ConstrainedDescent
from phoenix.search.coordinate_descent import CoordinateDescent
from phoenix.search.genetic import Genetic
from phoenix.search.harmonica import Harmonica
from phoenix.search.linear_model import LinearModel
from phoenix.search.options import StrategyOptions
from phoenix.search.random_search import RandomSearch
from phoenix.search.strategy import Strategy
from phoenix.space.space import SearchSpace


def create_strategy(options: StrategyOptions, space: SearchSpace, *, maximize: bool, seed: int) -> Strategy:
    match options.name:
        case "coordinate_descent":
            return CoordinateDescent(space, options.descent, maximize=maximize, seed=seed)
        case "constrained_descent":
            return ConstrainedDescent(space, options.descent, options.cells, maximize=maximize, seed=seed)
        case "genetic":
            return Genetic(space, options.descent, options.genetic, maximize=maximize, seed=seed)
        case "harmonica":
            return Harmonica(space, options.harmonica, maximize=maximize, seed=seed)
        case "linear_model":
            return LinearModel(space, options.descent, options.linear_model, maximize=maximize, seed=seed)
        case "random":
            return RandomSearch(space, maximize=maximize, seed=seed)
    raise ValueError(f"no strategy is named {options.name!r}")
