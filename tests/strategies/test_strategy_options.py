"""Checks the options of Kernel Tuner's and other strategies, users' strategies, and the default one."""

import dataclasses
import gc
import itertools
import math
import re
import threading

import numpy as np
import pytest
from helpers.landscapes import RATE, distance_from, make, play, space
from helpers.scripted_training import Script, Workers
from helpers.support import write_orchard

from phoenix.core.candidate import Candidate
from phoenix.core.errors import UserError
from phoenix.core.hyperparameters import Parameter
from phoenix.search import Strategy, register_strategy
from phoenix.spec.generated.phoenix_spec_pb2 import PhoenixSpec
from phoenix.strategies import registry
from phoenix.strategies.multistart.genetic_algorithm import crossover
from phoenix.strategies.strategy import TrialResult
from phoenix.strategies.surrogates.acquisition import Acquisition

LOCAL = [f'method: "{name}"' for name in ("Nelder-Mead", "CG", "BFGS", "COBYLA", "SLSQP")]
CLIMBING = ['neighbor: "adjacent"', "order: [3, 1]"]
DIFFERENTIAL = "best1exp rand1exp randtobest1exp best2exp rand2exp randtobest1bin best2bin rand2bin rand1bin"
# Each must change the sequence of candidates.
OPTIONS = {
    "basinhopping": [*LOCAL, 'method: "Powell"', 'method: "TNC"', "T: 1000"],
    "minimize": [*LOCAL, 'method: "Powell"', 'method: "TNC"'],
    "dual_annealing": [*LOCAL, 'method: "L-BFGS-B"', 'method: "trust-constr"'],
    "diff_evo": [*(f'method: "{name}"' for name in DIFFERENTIAL.split()), "popsize: 6", "maxiter: 1"],
    "firefly_algorithm": ["popsize: 5", "maxiter: 1", "B0: 0.5", "gamma: 9", "alpha: 0.5"],
    "genetic_algorithm": [
        *(f'method: "{name}"' for name in ("single_point", "two_point", "disruptive_uniform")),
        *("popsize: 5", "maxiter: 1", "mutation_chance: 1"),
    ],
    "greedy_ils": [CLIMBING[0], "restart: false", "no_improvement: 1000", "random_walk: 1"],
    "greedy_mls": [*CLIMBING, "restart: false", "randomize: false"],
    "mls": [*CLIMBING, "restart: true", "randomize: false"],
    "ordered_greedy_mls": [*CLIMBING, "restart: false", "randomize: true"],
    "pso": ["popsize: 5", "maxiter: 1", "w: 0.9", "c1: 0.5", "c2: 2"],
    "random_sample": ["fraction: 0.001"],
    "simulated_annealing": ["T: 0.01", "T_min: 0.5", "alpha: 0.1", "maxiter: 5", "trials: 10"],
    "regularized_evolution": ["population_size: 5", "tournament_size: 1"],
    "gradient_descent": ["step_size: 0.001", "maxiter: 1"],
}
KERNEL_TUNERS = {*OPTIONS, "bayes_opt", "brute_force"} - {"regularized_evolution", "gradient_descent"}
WIDE = space("ABCDEFG", 4, 4)


def rugged(candidate):
    """Returns a loss that has local minima."""
    indices = [*map("ABCDEFG".index, candidate.architecture), RATE.values.index(candidate.hparams[RATE.name])]
    return 9 + float(np.sin(np.convolve(indices, [1, 2])).sum() + np.abs(np.subtract(indices, 3)).sum() / 3)


def sequence(name, option=""):
    trials = 260 if name == "firefly_algorithm" else 120
    return [result.candidate for result in play(make(name, WIDE, f"{name} {{ {option} }}"), rugged, trials)]


@pytest.mark.parametrize("name", OPTIONS)
@pytest.mark.exhaustive
def test_each_option_changes_the_search(name):
    usual = sequence(name)
    assert [option for option in OPTIONS[name] if sequence(name, option) == usual] == []


def test_kernel_tuners_names_options_and_defaults_are_all_there(reference):
    text = (reference / "reference/kernel-tuner-strategies.txt").read_text()
    sections = dict(re.findall(r"\nkernel_tuner\.strategies\.(\w+)¶\n(.*?)Return type", text, re.DOTALL))
    assert set(sections) == set(KERNEL_TUNERS)
    documented = [
        (name, *option)
        for name, section in sections.items()
        for option in re.findall(r"^(\w+): .* default (\S+)\.$", section, re.MULTILINE)
    ]
    assert len(documented) == 42
    for name, option, default in documented:
        ours = getattr(getattr(PhoenixSpec(), name), option)
        assert ours == (
            [] if default == "None" else default if isinstance(ours, str) else pytest.approx(eval(default))
        )


@pytest.mark.parametrize(
    ("method", "cuts"),
    [("single_point", {1}), ("two_point", {2}), ("disruptive_uniform", None), ("uniform", None)],
)
def test_the_four_crossovers(method, cuts):
    rng, differ = np.random.default_rng(0), np.arange(8) >= 2
    swaps = np.array([crossover(method, differ, rng) for _ in range(200)])
    if cuts:
        assert set(np.diff(swaps).sum(axis=1)) == cuts
    else:
        assert swaps[:, 2:].mean(axis=0) == pytest.approx([0.5] * 6, abs=0.12)
        assert (set(swaps[:, 2:].sum(axis=1)) == {3}) == (method == "disruptive_uniform")


def test_a_fraction_ends_a_sample_and_an_order_must_name_variables():
    assert (
        len(play(make("random_sample", space("AB"), "random_sample { fraction: 0.25 }"), lambda c: 1, 99))
        == 10
    )
    with pytest.raises(UserError, match="0 depth, 1 block 1, 2 block 2, 3 block 3, 4 learning_rate"):
        make("mls", space(), "mls { order: 5 }")


def test_an_abandoned_optimiser_leaves_no_thread():
    gc.collect()
    before = set(threading.enumerate())
    strategy = make("dual_annealing", WIDE)
    play(strategy, rugged, 5)
    (thread,) = set(threading.enumerate()) - before
    del strategy
    gc.collect()
    thread.join(30)
    assert not thread.is_alive()


@pytest.mark.parametrize(
    "name", sorted({"auto", *KERNEL_TUNERS, *OPTIONS} - {"brute_force", "random_sample"})
)
@pytest.mark.exhaustive
def test_it_beats_random_draws(name):
    def mean_best(name):
        searches = (play(make(name, space("ABCDEFG", 5, 5), seed=seed), smooth, 90) for seed in range(5))
        return np.mean([min(result.objective for result in results) for results in searches])

    def smooth(candidate):
        indices = np.array(
            [*map("ABCDEFG".index, candidate.architecture), RATE.values.index(candidate.hparams[RATE.name])]
        )
        return 1.0 + np.square(indices - [5, 1, 2, 4, 5, 3]).sum()

    assert mean_best(name) < 0.9 * mean_best("random_sample")


def test_gradient_descent_goes_from_the_smallest_tower_up_to_the_limit():
    def why_rejected(tower):
        return "too large" if len(tower.architecture) > 4 else None

    where = dataclasses.replace(space("AB", 1, 8), smallest=("B",), why_rejected=why_rejected)
    depths = [
        len(r.candidate.architecture)
        for r in play(make("gradient_descent", where), lambda c: -len(c.architecture), 40)
    ]
    assert (depths[0], max(depths)) == (1, 4)
    assert depths[20:].count(4) > 12


def test_regularized_evolution_forgets_even_its_best():
    results = play(
        make("regularized_evolution", WIDE, "regularized_evolution { population_size: 4 }"), rugged, 60
    )
    assert all(
        result.trial_id - 4 <= result.candidate.parents[0]
        for result in results[4:]
        if result.candidate.parents
    )
    assert sum(bool(result.candidate.parents) for result in results) > 50


@pytest.mark.parametrize(
    ("blocks", "hparams", "parents", "complaint"),
    [
        ("AAZ", {}, (), "the block Z"),
        ("AAAA", {}, (), "a depth of 4"),
        ("AAA", {"learning_rte": 0.1}, (), "learning_rte = 0.1"),
        ("AAA", {"learning_rate": float("nan")}, (), "learning_rate = nan"),
        ("AAA", {"learning_rate": [0.1]}, (), "learning_rate = "),
        ("AAA", {}, (7,), "the parents"),
    ],
)
def test_a_users_strategy_is_held_to_the_space(monkeypatch, blocks, hparams, parents, complaint):
    monkeypatch.setattr(registry, "_USERS", {})

    @register_strategy("mine")
    class Mine(Strategy):
        def propose(self, rng):
            return Candidate(tuple(blocks), hparams, parents)

    with pytest.raises(UserError, match=f"The strategy mine failed with ValueError: {complaint}"):
        make("mine", space()).ask(1)


@pytest.fixture
def search_with_vary(monkeypatch, cli, in_tmp):
    """Runs a user's strategy that has this `vary`, and returns the result and the workers."""
    monkeypatch.setattr(registry, "_USERS", {})
    write_orchard("rows.csv", 60)

    def search(vary):
        register_strategy("mine")(type("Mine", (Strategy,), {"propose": lambda *_: None, "vary": vary}))
        workers = Workers(script=lambda job: Script(compile_seconds=1, flops=100))
        flags = "--strategy", "mine", "--time_limit", "1m", "--max_trials", 6
        flags += "--set", "maximum_depth: 3 training.precision: MIXED"  # Each tower then has its own program.
        return workers.run(cli, "search", "--data", "rows.csv", "--label", "grade", *flags), workers

    return search


def test_a_users_variants_are_trained_and_an_endless_repeat_does_no_harm(search_with_vary):
    def vary(self, like, rng):
        for rate in itertools.cycle(np.array([0.0011, 0.0012])):
            yield self.space.candidate(like.architecture, {**like.hparams, "learning_rate": rate})

    result, workers = search_with_vary(vary)
    result.ok()
    first, *variants = (job.candidate for job in workers.jobs[:3])
    assert [(one.architecture, one.hparams["learning_rate"]) for one in variants] == [
        (first.architecture, rate) for rate in (0.0011, 0.0012)
    ]
    assert len({job.candidate.key for job in workers.jobs}) == 6


@pytest.mark.parametrize(
    ("vary", "complaint"),
    [
        (lambda self, like, rng: [like.hparams], "vary() must yield self.space.candidate(...), not dict"),
        (lambda self, like, rng: [self.random(3, rng)], "vary() must keep the blocks"),
        (lambda self, like, rng: 1 / 0, "The strategy mine failed with ZeroDivisionError"),
    ],
)
def test_a_users_variants_are_held_to_their_tower(search_with_vary, vary, complaint):
    assert complaint in search_with_vary(vary)[0].mistake()


def auto(trials, objective, seed=0, where=WIDE, options=""):
    return [result.candidate for result in play(make("auto", where, options, seed=seed), objective, trials)]


def test_auto_finds_the_optimum_through_noise():
    rng, exact = np.random.default_rng(0), distance_from("BCAG")
    tried = auto(80, lambda candidate: exact(candidate) + rng.normal(0, 0.5))
    assert min(map(exact, tried)) == 1
    assert np.mean(list(map(exact, tried[50:]))) < 3  # random draws have 5.1


def test_auto_learns_to_avoid_what_fails():
    def objective(candidate):
        return None if candidate.hparams[RATE.name] > 0.003 else rugged(candidate)

    assert sum(objective(candidate) is None for candidate in auto(60, objective)[20:]) < 6  # by chance, 24


def test_auto_spreads_pending_trials_out():
    def asked(forgets):
        strategy, found = make("auto", WIDE), []
        play(strategy, rugged, 25)
        for _ in range(12):
            found += strategy.ask(1)
            if forgets:
                strategy.pending.clear()
        return len({pair for one in found for pair in [*enumerate(one.architecture), *one.hparams.items()]})

    assert asked(forgets=False) > asked(forgets=True)


def test_under_a_time_limit_auto_prefers_what_is_cheap():
    def costly_trials(options):
        costly = 0
        for seed in range(3):
            strategy = make(
                "auto", space("ABCDEFG", 4, 4, (RATE, Parameter("size", (1, 2), 1))), options, seed=seed
            )
            for number in range(1, 40):
                (candidate,) = strategy.ask(1)
                costly += candidate.hparams["size"] == 2
                strategy.tell(
                    TrialResult(
                        number, candidate, rugged(candidate), seconds=30.0 ** candidate.hparams["size"]
                    )
                )
        return costly

    assert costly_trials('budget { time_limit: "1h" }') < 0.6 * costly_trials("")


def test_auto_starts_from_the_suggestions_and_inherits_what_is_off_the_grid():
    strategy = make("auto", WIDE)
    for number, blocks in enumerate(["ZBBB", "ZBBC"], 1):
        strategy.tell(TrialResult(number, Candidate(tuple(blocks), {RATE.name: 0.005, "flip": 0.5}), number))
    for child in strategy.ask(3):
        assert (child.hparams["flip"], len(child.parents)) == (0.5, 1)
        assert sum(ours == theirs for ours, theirs in zip(child.architecture, "ZBBB", strict=True)) >= 1


def test_with_many_workers_auto_shares_its_fits_and_still_beats_chance(monkeypatch):
    fits = []
    monkeypatch.setattr(
        "phoenix.strategies.auto.Acquisition", lambda *given: fits.append(1) or Acquisition(*given)
    )

    def losses(name):
        strategy, objective = make(name, WIDE), distance_from("BCAG")
        play(strategy, objective, 30)
        fits.clear()
        running = strategy.ask(160)
        assert len({candidate.key for candidate in running}) == 160
        return list(map(objective, running))

    assert np.mean(losses("random")) > np.mean(losses("auto")) + 0.5
    assert len(fits) <= 32 + sum(math.ceil(16 / served) for served in range(2, 10))
