"""What every strategy promises."""

import pytest
from landscapes import RATE, distance_from, make, play, searched, space

from phoenix.search.strategy import Result
from phoenix.space.candidate import Candidate
from phoenix.spec.support import STRATEGIES

OPTIONS = {
    "genetic": "mutate_probability: 0.1 crossover_probability: 0.4 random_architecture_probability: 0.1",
    "harmonica": "harmonica { samples_per_stage: 10 }",
}
OBJECTIVE = distance_from("BCA")


@pytest.fixture(params=STRATEGIES)
def create(request):
    """Towers of three searched blocks, by default; constrained descent adds a reduction to them."""

    def create(blocks="ABCD", **keywords):
        where = space(blocks, maximum=4 if request.param == "constrained_descent" else 3)
        return make(request.param, where, OPTIONS.get(request.param, ""), **keywords)

    return create


def keys(results):
    return [result.candidate.key for result in results]


def test_every_candidate_comes_once_and_then_none(create):
    strategy = create("AB")
    results = play(strategy, OBJECTIVE, 1000)
    assert len(results) == len(set(keys(results))) == 2**3 * len(RATE.values)
    assert strategy.ask(1) == []


def test_pending_candidates_are_not_proposed_again(create):
    strategy = create("AB")
    told = play(strategy, OBJECTIVE, 22)
    pending = strategy.ask(5) + strategy.ask(100)
    assert len(pending) == 18
    assert len({*keys(told), *(candidate.key for candidate in pending)}) == 40


def test_candidates_stay_inside_the_space(create):
    for result in play(create(), OBJECTIVE, 60):
        assert len(searched(result.candidate)) == 3
        assert set(searched(result.candidate)) <= set("ABCD")
        assert result.candidate.hparams["learning_rate"] in RATE.values


def test_the_seed_decides_the_sequence(create):
    first, again, other = (keys(play(create(seed=seed), OBJECTIVE, 30)) for seed in (1, 1, 2))
    assert first == again != other


def test_maximising_the_negative_is_minimising(create):
    # Below zero, so that the linear model's rule about multiples of the median applies to neither.
    lowest = play(create(), lambda candidate: OBJECTIVE(candidate) - 10, 40)
    highest = play(create(maximize=True), lambda candidate: 10 - OBJECTIVE(candidate), 40)
    assert keys(lowest) == keys(highest)


@pytest.mark.parametrize("stop", [1, 12, 25])
def test_a_strategy_rebuilt_from_its_results_goes_on_alike(create, stop):
    whole = play(create(), OBJECTIVE, 40)
    rebuilt = create()
    for result in whole[:stop]:
        rebuilt.tell(result)
    assert play(rebuilt, OBJECTIVE, 40 - stop) == whole[stop:]


@pytest.mark.parametrize("fails", [lambda blocks: "A" in blocks, lambda blocks: True])
def test_failed_trials_are_neither_repeated_nor_parents(create, fails):
    results = play(create(), lambda c: None if fails(c.architecture) else OBJECTIVE(c), 50)
    failed = {result.trial_id for result in results if result.objective is None}
    assert failed
    assert len(set(keys(results))) == 50
    assert not any(failed.intersection(result.candidate.parents) for result in results)


def test_suggestions_from_outside_the_space_do_no_harm(create):
    strategy = create()
    for trial_id, blocks in enumerate(["Z", "AZA", "ABCDABCD"], start=1):
        hparams = {"learning_rate": 0.005, "optimizer": "sgd"}
        strategy.tell(Result(trial_id, Candidate(tuple(blocks), hparams), 0.1 * trial_id))
    assert len(set(keys(play(strategy, lambda candidate: 1 + candidate.architecture.count("A"), 40)))) == 40
