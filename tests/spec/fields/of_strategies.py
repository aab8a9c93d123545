"""Lists the effects of the strategies' options, as seen in the points that a strategy asks for."""

import contextlib
from dataclasses import dataclass
from unittest import mock

import numpy as np
import pytest
from fields.effects import Spans, on
from helpers.landscapes import make, play, space
from scipy import optimize

from phoenix.core.hyperparameters import Parameter
from phoenix.strategies.strategy import TrialResult

VARIABLES, MIDDLE, MOST_BATCHES = 4, 50, 400
NUMBERS = [Parameter(f"x{number}", tuple(range(2 * MIDDLE + 1)), 0) for number in range(VARIABLES)]


@dataclass
class Method:
    """Runs a strategy with some options on four numbers from 0 to 100. The tower has no choices."""

    name: str
    options: str

    def strategy(self):
        return make(self.name, space("A", 1, 1, NUMBERS), self.options)

    def batches(self, loss=lambda points, step: np.ones(len(points)), seed=0, most=MOST_BATCHES):
        """Returns the arrays of points that one start of the method asks for, from the middle."""
        strategy = self.strategy()
        start = (0,) * (len(strategy.space.grid.sizes) - VARIABLES) + (MIDDLE,) * VARIABLES
        batches, losses = [], None
        solver = strategy.solve(start, np.random.default_rng(seed))
        with contextlib.closing(solver), contextlib.suppress(StopIteration):
            while len(batches) < most:
                batches.append(np.array(solver.send(losses))[:, -VARIABLES:])
                losses = list(loss(batches[-1], len(batches)))
        return batches

    def trials(self, count):
        """Returns the results of a search in which larger numbers are better."""
        return play(self.strategy(), lambda candidate: -sum(candidate.hparams.values()), count)


def of(name, *effects, **fixed):
    """Returns the effects of one strategy's options, beside these fixed ones."""
    spec = " ".join(f"{option}: {value}" for option, value in fixed.items())
    return on(f"{name} {{ {spec} }}", *((f"{name}.{option}", *rest) for option, *rest in effects))


def bowl(points, step):
    return np.square(points - 30).sum(axis=1)


def first_is_best(points, step):
    return np.arange(len(points)) if step == 1 else np.full(len(points), 99)


def population(method):
    return len(method.batches(bowl, most=1)[0])


def batch_count(loss):
    return lambda method: len(method.batches(loss))


def scipy_gets(function, argument):
    """Observes the values of one argument in the calls of one of SciPy's optimisers."""

    def observe(method):
        with mock.patch.object(optimize, function, wraps=getattr(optimize, function)) as spy:
            method.batches(bowl, most=40)
        values = {call.kwargs[argument] for call in spy.call_args_list}
        return {
            value for value in values if not callable(value)
        }  # Phoenix's wrapper is passed as a method too

    return observe


LOCAL_METHOD = 'method: "Nelder-Mead"', scipy_gets("minimize", "method"), {"Nelder-Mead"}


def embeddings_tried_next(method):
    """Returns those of the two proposals after trials that tie."""
    kinds = Parameter("number_embedding", ("none", "periodic", "piecewise", "both"), "none")
    towers = space("AB", 1, 1, [kinds])
    strategy = make("auto", towers, method.options)
    for number, block in enumerate("AB", 1):
        strategy.tell(TrialResult(number, towers.candidate((block,), {"number_embedding": "periodic"}), 1))
    return {candidate.hparams["number_embedding"] for candidate in strategy.ask(2)}


def share_of_the_way(method):
    """Returns how far the dimmer of two fireflies moves towards the brighter."""
    (brighter, dimmer), (moved,) = method.batches(first_is_best, most=2)
    return np.linalg.norm(moved - dimmer) / np.linalg.norm(brighter - dimmer)


def drifts(method):
    return set(np.ravel(method.batches(first_is_best)[1:]) - MIDDLE)


def children(method):
    """Yields, for the children of two parents, which parent each gene is from: 1, -1, or 0 for neither."""
    for seed in range(20):
        (first, second), bred = method.batches(bowl, seed, most=2)
        if (first != second).all():
            yield from (bred == first).astype(int) - (bred == second)


def moves(method):
    """Returns the moves to the neighbours of a start that none of them improves on."""
    return np.vstack(method.batches(most=1 + 2 * VARIABLES)[1:])[: 2 * VARIABLES] - MIDDLE


def variables_in_order(method):
    return np.abs(moves(method)).argmax(axis=1).tolist()


def neighbours_at_once(method):
    return len(method.batches(most=2)[1])


def climbing(name, *, restart, randomize):
    """Returns the effects of the options that hill climbers share, given this one's defaults."""
    in_order = [0, 0, 1, 1, 2, 2, 3, 3]
    return [
        *neighbourhood(name, restart=restart),
        *of(
            name,
            # The depth and the block are the variables 0 and 1.
            ("order: [5, 3]", variables_in_order, [3, 3, 1, 1, 0, 0, 2, 2]),
            (f"randomize: {not randomize}", lambda m: variables_in_order(m) == in_order, randomize),
            neighbor='"adjacent"',
        ),
    ]


def neighbourhood(name, *, restart):
    return of(
        name,
        ('neighbor: "adjacent"', lambda method: np.abs(moves(method)).max(), 1),
        (f"restart: {not restart}", neighbours_at_once, 2 * MIDDLE * VARIABLES if restart else 1),
    )


def longest_walk(method):
    """Returns the most variables in which a climb's start differs from the best minimum."""
    return max((batch[0] != MIDDLE).sum() for batch in method.batches() if len(batch) == 1)


def kept_velocity(method):
    first, second, third = method.batches(most=3)
    return np.abs(third - second).sum() / np.abs(second - first).sum()


def turn_back(method):
    """Returns whether most particles come nearer to their starts, which are their best points."""
    start, second, third = method.batches(first_is_best, most=3)
    return np.mean(np.abs(third - start).sum(axis=1) < np.abs(second - start).sum(axis=1)) > 0.5


def bred(method):
    return [result.candidate for result in method.trials(30) if result.candidate.parents]


def new_values(method):
    """Counts the values of children that none of the first 20 trials had."""
    first = {item for result in method.trials(20) for item in result.candidate.hparams.items()}
    return sum(item not in first for child in bred(method) for item in child.hparams.items())


def gather(method):
    """Returns whether every other particle comes nearer to the best one."""
    before, after = (
        np.abs(batch[1:] - MIDDLE).sum(axis=1) for batch in method.batches(first_is_best, most=2)
    )
    return bool((after < before).all())


def annealing_steps(method):
    return len(method.batches(bowl)) - 1


def parents_ages(method):
    return {result.trial_id - parent for result in method.trials(60) for parent in result.candidate.parents}


def parent_is_the_best(method):
    results = method.trials(60)
    return all(
        results[child.candidate.parents[0] - 1].objective == min(one.objective for one in results[n - 30 : n])
        for n, child in enumerate(results[30:], 30)
    )


def reach(method):
    """Returns how far a descent from 0 usually takes its furthest variable."""
    return np.median([max(result.candidate.hparams.values()) for result in method.trials(6)[1:]])


EFFECTS = [
    *of("minimize", LOCAL_METHOD),
    *of("dual_annealing", LOCAL_METHOD),
    *of("basinhopping", LOCAL_METHOD, ("T: 8", scipy_gets("basinhopping", "T"), {8})),
    *of(
        "diff_evo",
        ('method: "rand2exp"', scipy_gets("differential_evolution", "strategy"), {"rand2exp"}),
        ("popsize: 6", population, 6),
        ("maxiter: 2", batch_count(bowl), 1 + 2),
    ),
    *of(
        "firefly_algorithm",
        ("popsize: 5", population, 5),
        ("maxiter: 3", batch_count(first_is_best), 1 + 3),
        ("B0: 0.5", share_of_the_way, pytest.approx(0.5, abs=0.03)),
        ("gamma: 1000", share_of_the_way, 0),
        ("alpha: 0.1", drifts, Spans(-5, 5)),
        popsize=2,
        gamma=0,
        alpha=0,
    ),
    *of(
        "genetic_algorithm",
        ("popsize: 5", population, 5),
        ("maxiter: 3", batch_count(bowl), 3),
        ('method: "single_point"', lambda m: max(np.count_nonzero(np.diff(one)) for one in children(m)), 1),
        ("mutation_chance: 1", lambda m: np.mean([0 in genes for genes in children(m)]) > 0.9),
        popsize=2,
        mutation_chance=1_000_000,
    ),
    *climbing("greedy_mls", restart=True, randomize=True),
    *climbing("mls", restart=False, randomize=True),
    *climbing("ordered_greedy_mls", restart=True, randomize=False),
    *neighbourhood("greedy_ils", restart=True),
    *of(
        "greedy_ils",
        # A climb takes two batches and nine evaluations, so the third after the first one passes 20.
        ("no_improvement: 20", lambda method: len(method.batches()), 2 * (1 + 3)),
        ("random_walk: 0.5", longest_walk, VARIABLES // 2),
        neighbor='"adjacent"',
        restart=False,
    ),
    *of(
        "pso",
        ("popsize: 5", population, 5),
        ("maxiter: 3", batch_count(bowl), 3),
        ("w: 0.25", kept_velocity, pytest.approx(0.25, abs=0.05)),
        ("c1: 2", turn_back),
        c1=0,
        c2=0,
    ),
    *of("pso", ("c2: 1", gather), w=0, c1=0, c2=0),
    *of("random_sample", ("fraction: 1e-7", lambda method: len(method.trials(20)), 11)),  # of 101 ** 4
    # Halving takes ten steps to cool from 1 to below 0.0015.
    *of(
        "simulated_annealing",
        ("T: 8", annealing_steps, 10 + 3),
        ("T_min: 0.1", annealing_steps, 4),
        ("alpha: 0.1", annealing_steps, 3),
        ("maxiter: 3", annealing_steps, 10 * 3),
        ("trials: 5", annealing_steps, pytest.approx(5, abs=1)),
        T_min=0.0015,
        alpha=0.5,
        trials=1000,
    ),
    *of(
        "regularized_evolution",
        ("population_size: 5", parents_ages, Spans(1, 5)),
        ("tournament_size: 30", parent_is_the_best),
        tournament_size=2,
    ),
    *of("auto", ('prior: "table"', embeddings_tried_next, {"piecewise", "both"})),
    *of("nsga2", ("population_size: 5", lambda m: len(m.trials(30)) - len(bred(m)), 5)),
    *of(
        "nsga2",
        ("crossover_probability: 0", lambda m: {len(one.parents) for one in bred(m)}, {1}),
        ("mutations: 0", new_values, 0),
        population_size=20,
    ),
    *of(
        "gradient_descent",
        ("step_size: 0.02", lambda method: 0 < reach(method) <= 5 * 2),
        ("maxiter: 1", lambda method: 0 < reach(method) <= 10),
        maxiter=5,
    ),
]
