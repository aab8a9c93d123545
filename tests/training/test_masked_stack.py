"""Unlike dense towers train in one compiled program as each does alone on a CPU."""

import dataclasses
import time

import numpy as np
import pytest
from helpers.dense_towers import EVERY_LAYER, dense_table
from helpers.toy_training import STACKED, assert_alike, job

from phoenix.core.candidate import TrialConfig
from phoenix.models.bags import build_bag, predict_logits
from phoenix.models.saved import SavedModel
from phoenix.training.dense.cpu import train_on_a_cpu
from phoenix.training.dense.network import DenseNetwork
from phoenix.training.jobs import Checkpoint, Notice, Plan
from phoenix.training.loop import Checkpointing
from phoenix.training.masked import shape
from phoenix.training.masked.accelerator import MaskedTrainer
from phoenix.training.masked.program import program_for
from phoenix.training.masked.stack import MaskedStacks
from phoenix.training.resident import ResidentData

DATA, PLAN = ResidentData(dense_table()), Plan(12, 16, 4, trials_per_stack=2)
REGULARIZERS = {"weight_decay": 0.3, "l2_regularization": 0.01, "gradient_max_norm": 1.0}
REGULARIZERS |= {"label_smoothing": 0.1, "weight_averaging": 0.3}
NARROWING = "FULLY_CONNECTED_PYRAMID", "LOWRANK_1"
UNLIKE = [
    job(1, EVERY_LAYER[:1], number_embedding="both", dropout_rate=0.2, learning_rate=0.003, **REGULARIZERS),
    job(2, ["GATED_SILU_64", "LOWRANK_1"], optimizer="muon", number_embedding="periodic", weight_decay=0.1),
    job(3, ["BOTTLENECK_32_SKIP"], optimizer="momentum", number_embedding="piecewise", dropout_rate=0.1),
    job(4, NARROWING, optimizer="sgd", input_scale_rate=5.0, weight_decay=0.1, input_dropout_rate=0.2),
    job(
        5,
        ["SILU_64"],
        optimizer="adagrad",
        number_embedding="piecewise",
        input_scale_rate=0.5,
        column_selection=1.0,
    ),
    job(6, ["FIXED_OUTPUT_FULLY_CONNECTED_64", "IDENTITY"], optimizer="rmsprop", learning_rate=0.001),
]


@pytest.fixture(scope="module", autouse=True)
def small_shapes():
    """Pads to three layers of 64 units, which a CPU compiles and runs quickly."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(shape, "_NARROWEST", 64)
        patch.setattr(shape, "_LAYERS_IN_A_STEP", 3)
        yield


def train(*jobs, data=DATA, plan=PLAN, **options):
    """Returns the outcomes by their trials' ids."""
    sent = []
    assert MaskedTrainer(data, plan, STACKED).train(jobs, sent.append, **options) == [], sent
    return {outcome.trial_id: outcome for outcome in sent}


def stopping(trial_id, step):
    return lambda reports: [one.trial_id for one in reports if (one.trial_id, one.step) == (trial_id, step)]


@pytest.fixture(scope="module")
def together():
    program_for.cache_clear()
    outcomes = train(*UNLIKE)
    assert program_for.cache_info().currsize == 1
    return outcomes


@pytest.mark.parametrize("trial", UNLIKE, ids=lambda trial: trial.candidate.hparams["optimizer"])
def test_one_program_takes_the_cpus_steps_for_each_tower(together, trial):
    masked, alone = together[trial.trial_id], train_on_a_cpu(trial, DATA, PLAN)
    assert_alike(masked, alone, 3e-4)
    assert (masked.parameters, masked.flops) == (alone.parameters, alone.flops)


@pytest.mark.exhaustive
@pytest.mark.parametrize(
    ("kind", "architecture", "members"), [("regression", ["SILU_64"], 3), ("tags", ["IDENTITY"], 1)]
)
def test_so_do_those_for_shared_members_and_for_a_linear_model(monkeypatch, kind, architecture, members):
    monkeypatch.setattr(shape, "_LAYERS_IN_A_STEP", 2)
    options = {"shared_members": members, "dropout_rate": 0.2, "number_embedding": "piecewise"}
    data, trial = ResidentData(dense_table(kind)), job(1, architecture, **options, **REGULARIZERS)
    assert_alike(train(trial, data=data)[1], train_on_a_cpu(trial, data, PLAN), 3e-4)


@pytest.mark.parametrize("trial", UNLIKE[:3], ids=lambda trial: trial.candidate.architecture[0])
def test_the_small_keras_model_computes_what_the_masked_network_did(together, trial):
    outcome, host = together[trial.trial_id], DATA.host
    saved = SavedModel.of(trial.candidate, outcome.weights)
    assert sum(values[0].size for values in outcome.weights.values()) == outcome.parameters
    rows = DATA.validation_rows[1]
    by_keras = predict_logits(build_bag(saved.fold(1), host.schema), host.schema, host.inputs_at(rows))
    np.testing.assert_allclose(outcome.logits[rows], by_keras, atol=2e-5)


def test_a_newcomer_takes_a_diverged_towers_place_and_no_result_depends_on_its_neighbours(together):
    diverging = job(9, ["SILU_64"] * 2, optimizer="sgd", learning_rate=1e30)
    first, *waiting = UNLIKE[::-1]
    sent, steps, traced = [], [], program_for(shape.Shape.of(DenseNetwork(first.candidate, DATA.host.schema)))

    def arrivals():
        has_free_place = len(sent) + len(waiting) >= len(UNLIKE)
        return [waiting.pop(0)] if waiting and has_free_place else []

    def monitor(reports):
        steps.append({one.step for one in reports})
        return ()

    MaskedTrainer(DATA, PLAN, STACKED).train([diverging, first], sent.append, monitor, arrivals)
    assert sent[0].trial_id == 9 and sent[0].reason.startswith("diverged")
    assert len(sent) == 1 + len(UNLIKE) and max(map(len, steps)) == 2  # Neighbours were at different steps.
    for outcome in sent[1:]:
        assert_alike(outcome, together[outcome.trial_id], 1e-6)
    assert traced.train.experimental_get_tracing_count() == 1


def test_each_trial_stops_by_its_own_plan_and_its_own_rungs():
    plan = dataclasses.replace(PLAN, steps=36, has_rungs=True, patience=2)
    short = dataclasses.replace(UNLIKE[2].candidate, config=TrialConfig(train_steps=7, validate_every=3))
    trials = [
        dataclasses.replace(UNLIKE[2], candidate=short),
        dataclasses.replace(UNLIKE[3], thresholds=[9.0, 0.0]),
        job(7, ["SILU_64"], learning_rate=0.2),
    ]
    outcomes = train(*trials, plan=plan)
    assert [(one.state, one.steps) for one in (outcomes[3], outcomes[4])] == [
        ("completed", 7),
        ("stopped", 12),
    ]
    assert outcomes[7].steps < 36
    for trial in trials:
        assert_alike(outcomes[trial.trial_id], train_on_a_cpu(trial, DATA, plan), 1e-3)


@pytest.mark.parametrize("step", [1, 8])
def test_a_trial_resumes_on_either_engine_from_the_others_checkpoint(together, step):
    trial, stop = UNLIKE[1], stopping(2, step)
    of_the_stack, of_the_cpu = train(*UNLIKE[:2], monitor=stop)[2], train_on_a_cpu(trial, DATA, PLAN, stop)
    assert (of_the_stack.state, of_the_stack.steps) == ("interrupted", step)
    on_the_cpu = train_on_a_cpu(dataclasses.replace(trial, checkpoint=of_the_stack.checkpoint), DATA, PLAN)
    in_the_stack = train(UNLIKE[0], dataclasses.replace(trial, checkpoint=of_the_cpu.checkpoint))
    for resumed in (on_the_cpu, *in_the_stack.values()):
        assert_alike(resumed, together[resumed.trial_id], 3e-4)


def test_a_newcomer_that_is_stopped_before_its_first_step_saves_nothing(together):
    waiting, saved, reported = [UNLIKE[1]], [], []

    def monitor(reports):
        reported.extend(reports)
        return [2]

    slow = dataclasses.replace(PLAN, steps=70, validate_every=70)  # One call takes only some of these.
    options = {"arrivals": lambda: [waiting.pop()] if reported and waiting else []}
    outcomes = train(UNLIKE[2], plan=slow, monitor=monitor, saving=Checkpointing(0, saved.append), **options)
    assert (outcomes[2].state, outcomes[2].weights, outcomes[2].checkpoint) == ("interrupted", None, None)
    assert outcomes[3].state == "completed"
    assert {(type(one), one.trial_id) for one in saved} == {(Checkpoint, 3)}


def test_the_trials_seconds_add_up_and_only_the_first_pays_for_the_program(together):
    assert [one.trial_id for one in together.values() if one.seconds["compile"]] == [1]
    began = time.perf_counter()
    outcomes = train(*UNLIKE[2:])
    assert (
        0.7 < sum(sum(one.seconds.values()) for one in outcomes.values()) / (time.perf_counter() - began) < 1
    )


def test_stacks_are_halved_when_memory_runs_out_and_at_last_given_up(together, monkeypatch):
    step, tried, room = MaskedStacks._step, [], 4

    def step_in_little_memory(self, stack, steps):
        if (places := stack[0].layout.places) not in tried:
            tried.append(places)
        if places > room and steps.counts.any():
            raise MemoryError("no room")
        return step(self, stack, steps) if places == 4 else np.ones(places)

    monkeypatch.setattr(MaskedStacks, "_step", step_in_little_memory)
    monkeypatch.setattr(MaskedStacks, "_logits", only_for_four_places(MaskedStacks._logits))
    trainer, sent = MaskedTrainer(DATA, dataclasses.replace(PLAN, trials_per_stack=4), STACKED), []
    assert trainer.train(UNLIKE[2:], sent.append) == [] and tried == [8, 4]
    for outcome in sent:
        assert_alike(outcome, together[outcome.trial_id], 1e-6)
    room, sent = 0, []
    assert trainer.train(UNLIKE[2:], sent.append) == UNLIKE[2:] and tried == [8, 4, 2, 1]
    assert [type(one) for one in sent] == [Notice] and "no room" in sent[0].message


def only_for_four_places(logits):
    """Keeps the test from compiling a program for each size that it tries."""
    return lambda self, stack, rows: logits(self, stack, rows) if stack[0].layout.places == 4 else None
