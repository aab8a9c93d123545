"""Variants of a tower share its compiled program, with pretend workers."""

import collections
import functools

import pytest
from helpers.scripted_training import Script, Workers, conduct
from helpers.support import COMPILED, LARGE, SMALL

from phoenix.core.candidate import program_of
from phoenix.core.hyperparameters import Parameter, ordered_parameter
from phoenix.space.towers import TowerSpace
from phoenix.strategies.auto import Auto
from phoenix.strategies.strategy import Strategy, TrialResult

SHAPE = "minimum_depth: 3 maximum_depth: 3 apply_dropouts_between_blocks: true"
WIDE, DENSE = (
    f"blocks_to_use: {names} {SHAPE}" for names in (COMPILED, [SMALL, LARGE, "SILU_64", "SILU_128"])
)


@pytest.fixture
def search(tmp_path, monkeypatch):
    return functools.partial(conduct, tmp_path, monkeypatch, spec=WIDE)


def compiling_once(seconds, compile_seconds, count=1):
    compiled = set()

    def script(job):
        is_new = program_of(job.candidate) not in compiled
        compiled.add(program_of(job.candidate))
        return Script(seconds, compile_seconds=compile_seconds * is_new, flops=1000)

    return Workers(script, count=count)


def family_sizes(workers):
    return list(collections.Counter(program_of(job.candidate) for job in workers.jobs).values())


@pytest.mark.parametrize(("seconds", "members"), [(0.5, 7), (2, 2), (5, 1)])
def test_a_tower_gets_variants_until_it_has_trained_four_times_as_long_as_it_compiled(
    search, seconds, members
):
    search(
        workers := compiling_once(seconds, 1),
        "strategy: random",
        "budget { time_limit: '9m' max_trials: 14 }",
    )
    assert family_sizes(workers)[0] == members
    assert len({job.candidate.key for job in workers.jobs}) == 14


@pytest.mark.parametrize("pause", [1, 4, 7])
def test_a_resumed_search_remembers_how_long_a_towers_variants_have_trained(search, pause):
    workers = compiling_once(0.5, 1)
    for trials in (pause, 9):
        search(workers, "strategy: random", f"budget {{ time_limit: '9m' max_trials: {trials} }}")
    assert family_sizes(workers) == [7, 2]


@pytest.mark.parametrize("strategy", ["auto", "random"])
def test_a_worker_gets_a_stack_of_variants_within_the_limit_on_trials(search, strategy):
    budget = "budget { time_limit: '9m' max_trials: 22 }"
    _, run = search(
        workers := compiling_once(1, 1, count=2), f"strategy: {strategy}", "training.folds: 1", budget
    )
    assert [len(batch) for batch in workers.batches] == [4, 4, 4, 4, 4, 2]
    for batch in workers.batches:
        assert len({program_of(run.history.trials[one].candidate) for one in batch}) == 1
    assert len({job.candidate.key for job in workers.jobs}) == len(run.history.finish_order) == 22


@pytest.mark.parametrize("assignment", ["strategy: coordinate_descent", "budget.trial_time_limit: 1m"])
def test_other_strategies_and_trials_with_a_limit_of_their_own_go_one_at_a_time(search, assignment):
    search(
        workers := compiling_once(1, 1),
        "training.folds: 1",
        "budget { time_limit: '9m' max_trials: 6 }",
        assignment,
    )
    assert {len(batch) for batch in workers.batches} == {1}


def test_variants_leave_an_ensembles_slot_to_it(search):
    schedule = "ensemble_spec { ensemble_search_type: 4 intermixed_search { try_ensembling_every: 3 } }"
    budget = "budget { time_limit: '9m' max_trials: 9 }"
    _, run = search(compiling_once(1, 1), "training.folds: 1", schedule, budget)
    assert [n for n, trial in run.history.trials.items() if trial.candidate.kind == "ensemble"] == [3, 6, 9]


def test_without_a_time_limit_no_clock_decides_and_an_extended_run_is_the_same(tmp_path, monkeypatch, search):
    search(whole := compiling_once(1, 0), "strategy: random", "budget.max_trials: 40")
    assert len({program_of(job.candidate) for job in whole.jobs[20:]}) < 9
    (tmp_path / "parts").mkdir()
    parts = compiling_once(9, 50)
    for trials in (21, 29, 40):
        conduct(
            tmp_path / "parts",
            monkeypatch,
            parts,
            "strategy: random",
            f"budget.max_trials: {trials}",
            spec=WIDE,
        )
    assert [job.candidate for job in parts.jobs] == [job.candidate for job in whole.jobs]


def test_suggestions_of_one_program_go_together(search):
    towers = "".join(
        f'user_suggestions {{ architecture: "{name}" }}' for name in (COMPILED[0], *COMPILED[:2])
    )
    budget = "budget { time_limit: '9m' max_trials: 3 }"
    search(workers := Workers(), "training.folds: 1", budget, spec=f"{WIDE} {towers}")
    assert workers.batches == [[1, 2], [3]]


@pytest.mark.parametrize("limit", ["", "time_limit: '9m'"])
def test_dense_towers_on_a_cpu_go_one_at_a_time_and_get_no_variants(search, notes, monkeypatch, limit):
    monkeypatch.setattr(Strategy, "ask_variants", None)
    flags = (
        "strategy: random",
        "training { folds: 1 trials_per_stack: 4 }",
        f"budget {{ {limit} max_trials: 24 }}",
    )
    search(workers := compiling_once(1, 9), *flags, spec=DENSE)
    assert workers.batches == [[n] for n in range(1, 25)]
    assert len(family_sizes(workers)) > 18
    assert any("trials_per_stack has no effect" in note for note in notes)


def test_in_a_mixed_space_only_the_towers_that_compile_get_variants(search):
    towers = "".join(f'user_suggestions {{ architecture: "{name}" }}' for name in (SMALL, SMALL, COMPILED[0]))
    budget = "budget { time_limit: '9m' max_trials: 6 }"
    search(workers := compiling_once(1, 9), "training.folds: 1", budget, spec=f"{WIDE} {towers}")
    assert workers.batches == [[1], [2], [3, 4, 5, 6]]


def told(space, score, seconds):
    auto = Auto(space, weighs_cost=True, maximize=False, seed=0)
    for trial_id in range(1, 21):
        (one,) = auto.ask(1)
        auto.tell(TrialResult(trial_id, one, score(one), seconds(one)))
    return auto


RATES = ordered_parameter("learning_rate", [n / 100 for n in range(1, 13)], near=0.01)


def test_autos_variants_use_what_other_towers_showed():
    optimizers = Parameter("optimizer", ("adam", "sgd"), "adam")
    space = TowerSpace(("A", "B", "C"), 3, 3, parameters=(optimizers, RATES))
    auto = told(space, lambda one: abs(one.hparams["learning_rate"] - 0.09), lambda one: 1)
    untried = {one.architecture for one in space.all_candidates(3)} - {
        seen.candidate.architecture for seen in auto.history
    }
    like = space.candidate(min(untried), {"optimizer": "sgd"})
    variants = auto.ask_variants(like, 3)
    assert {program_of(one) for one in variants} == {program_of(like)}
    assert variants[0].hparams["learning_rate"] == pytest.approx(0.09, abs=0.011)
    assert len({one.key for one in variants + auto.ask_variants(like, 50)}) <= len(RATES.values)


def test_auto_proposes_what_can_finish_in_the_time_left():
    space = TowerSpace(("SMALL", "LARGE"), 2, 2, parameters=(RATES,), block_weights=(5000, 200_000))

    def larges(one):
        return one.architecture.count("LARGE")

    auto = told(
        space, lambda one: one.hparams["learning_rate"] - larges(one), lambda one: 2.5 + 20 * larges(one)
    )
    auto.seconds_left = 8
    assert [larges(one) for one in auto.ask(3)] == [0, 0, 0]
    auto.seconds_left = 100
    assert larges(auto.ask(1)[0])
