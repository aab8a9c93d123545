"""Checks the limits on size, and the trade-off between size and score."""

from pathlib import Path

import pytest
from helpers.schemas import schema_of, target
from helpers.scripted_training import Workers
from helpers.support import FIXTURES, LARGE, SMALL, phoenix, trials_of, write_orchard

from phoenix.core.candidate import Candidate
from phoenix.core.schema import TaskHead
from phoenix.executors.measuring import MeasuringProcess
from phoenix.models.sizes import Measurer, size_of
from phoenix.models.towers import build_model
from phoenix.space.limits import ModelSize
from phoenix.strategies.registry import BUILT_IN

SEARCH = "search", "--spec", "spec.pbtxt", "--out", "run"
BLOCKS = f'blocks_to_use: ["{SMALL}", "{LARGE}", "FULLY_CONNECTED", "FIXED_OUTPUT_FULLY_CONNECTED_1024"]'
MEASURE = Measurer(schema_of((6,), 2), 1)  # the orchard's


@pytest.fixture
def write_spec(in_tmp):
    write_orchard("rows.csv", 120)
    base = f'data {{ path: "rows.csv" label: "grade" }} {BLOCKS} minimum_depth: 1 maximum_depth: 4'
    return lambda text: Path("spec.pbtxt").write_text(f"{base} {text}")


def size(trial):
    return sum((MEASURE(Candidate(tuple(tower["architecture"]))) for tower in trial["towers"]), ModelSize())


@pytest.mark.parametrize(
    ("schema", "blocks", "flops"),
    [
        (schema_of((6,), 2), [SMALL], 2 * (6 * 64 + 64 * 2)),
        (
            schema_of((8, 8, 3), 2, "CNN"),
            ["CONV_BN_HALVING_16", "PLATE_REDUCTION_FLATTEN"],
            2 * (64 * 27 * 16 + 32),
        ),
        (schema_of((4,), 2, "RNN_LAST_ACTIVATIONS"), ["GRU_64"], 2 * (10 * 3 * 64 * (3 + 64) + 128)),
        (schema_of((1,), 2, "RNN_ALL_ACTIVATIONS", "int32", (50,)), ["IDENTITY"], 2 * 10 * 128),
    ],
)
def test_flops_are_counted_as_by_hand(schema, blocks, flops):
    assert Measurer(schema, 10)(Candidate(tuple(blocks))).flops == flops


@pytest.mark.parametrize(
    ("schema", "blocks"),
    [
        (
            schema_of(
                (6,), 3, tasks=(target("a", "classes", 3),), task_heads=(TaskHead((SMALL,)),), shared_width=8
            ),
            [LARGE, "LOWRANK_2_SKIP"],
        ),
        (schema_of((8, 8, 3), 2, "CNN", "uint8"), ["CIFAR_NASA_REDUCTION", "CIFAR_NASA", "FLATTEN", SMALL]),
        (
            schema_of((1,), 2, "RNN_ALL_ACTIVATIONS", "int32", (50,)),
            ["BI_GRU_64", "SELF_ATTENTION_64", "TUNABLE_SVDF"],
        ),
    ],
)
def test_a_tower_measured_by_blocks_has_the_size_of_the_built_one(schema, blocks):
    candidate = Candidate(tuple(blocks))
    model = build_model(candidate, schema)
    assert Measurer(schema, 10)(candidate) == ModelSize(model.count_params(), size_of(model.layers, 10).flops)


@pytest.mark.parametrize("strategy", BUILT_IN)
def test_every_strategy_searches_live_resumes_and_keeps_to_the_limit(write_spec, cli, strategy):
    write_spec("constraints { max_parameters: 2500 } num_blocks_in_cell: 2")
    for out, count in (("whole", 14), ("run", 6), ("run", 14)):
        workers = Workers(skill=lambda job: MEASURE(job.candidate).parameters / 2500)
        options = "--set", "simulated_annealing.trials: 14"
        workers.run(cli, *SEARCH[:-1], out, "--strategy", strategy, "--max_trials", count, *options).ok()
    trials, whole = trials_of(cli), trials_of(cli, "whole")
    assert len(trials.keys() - {0}) == 14
    assert [(t["architecture"], t["hparams"]) for t in trials.values()] == [
        (t["architecture"], t["hparams"]) for t in whole.values()
    ]
    assert max(size(trial).parameters for trial in trials.values()) <= 2500


@pytest.mark.parametrize("schedule", [1, 4])
def test_ensembles_keep_to_the_limit_too(write_spec, cli, schedule):
    write_spec(f"constraints {{ max_flops: 4000 }} ensemble_spec {{ ensemble_search_type: {schedule} }}")
    Workers(count=2).run(cli, *SEARCH, "--max_trials", 30, "--strategy", "random").ok()
    trials = trials_of(cli).values()
    assert 3000 < max(size(trial).flops for trial in trials if trial["kind"] == "ensemble") <= 4000
    assert sum(trial["kind"] == "ensemble" for trial in trials) > 2


def test_a_replayed_ensemble_must_fit_as_a_whole(write_spec, cli):
    tower = f'towers {{ architecture: "{SMALL}" }}'
    write_spec(f"constraints {{ max_parameters: 1000 }} replay {{ {tower} {tower} }}")
    assert "Given tower 3 is rejected: its 1,156 parameters" in Workers().run(cli, *SEARCH).mistake()


def test_an_oversized_suggestion_is_rejected_and_an_impossible_limit_is_an_error(write_spec, cli):
    write_spec(f'user_suggestions {{ architecture: "{LARGE}" }} constraints {{ max_parameters: 1000 }}')
    assert (
        "its 1,154 parameters are over max_parameters, 1,000"
        in Workers().run(cli, *SEARCH, "--max_trials", 1).ok().err
    )
    assert trials_of(cli)[1]["architecture"] != [LARGE]
    complaint = phoenix(
        *SEARCH[:-1], "none", "--set", "constraints.max_parameters: 50", "--workers", 1
    ).mistake()
    assert "The smallest is FULLY_CONNECTED, and its 56 parameters are over" in complaint
    assert not Path("none").exists()


def test_a_block_that_crashes_the_measuring_does_not_end_the_search():
    process = MeasuringProcess([str(FIXTURES / "users_blocks.py")])
    try:
        names = "RAISES", "CRASHES", "GELU_16"
        sizes = [process.measure(schema_of((6,), 2), 1, Candidate((name,))).parameters for name in names]
    finally:
        process.close()
    assert sizes == [0, 0, 7 * 16 + 17 * 2]


def test_the_pareto_front_of_a_real_search(write_spec, cli, trained_here):
    towers = [
        f'user_suggestions {{ architecture: "{name}" }}' for name in ("IDENTITY", SMALL, LARGE, "LOWRANK_1")
    ] + [f'user_suggestions {{ architecture: "{SMALL}" }}']  # Of two trials of one size, one is beaten.
    write_spec(f"{' '.join(towers)} training {{ train_steps: 60 folds: 2 }}")
    cli(*SEARCH, "--max_trials", 5).ok()
    trials = list(trials_of(cli).values())
    assert [ModelSize(trial["parameters"], trial["flops"]) for trial in trials] == list(map(size, trials))
    for cost in ("parameters", "flops"):
        beaten = [
            t for t in trials if any(o["objective"] < t["objective"] and o[cost] <= t[cost] for o in trials)
        ]
        front = cli("trials", "run", "--pareto", cost, "--format", "json").json()
        assert front == sorted((t for t in trials if t not in beaten), key=lambda t: t["objective"])
        assert 1 < len(front) < len(trials)
    latencies = [
        float(row["latency"]) for row in cli("trials", "run", "--pareto", "latency", "--format", "csv").rows()
    ]
    assert latencies == sorted(latencies, reverse=True)
    assert latencies[-1] > 0
    assert "microseconds a row" in cli("trials", "run", "--pareto", "latency").ok().out
