"""Lists the effects of the fields for ensembles, students, warm starts and replays.

A scripted tower's weights all equal its trial's id, so a job's first weights show where they came from.
"""

import numpy as np
import pytest
from fields.effects import DESCENT, ROWS, Spans, on, table
from fields.of_training import WORDS
from helpers.support import SMALL

STUDENTS = "distillation_spec { distillation_type: ADAPTIVELY_BALANCE_LOSSES minimal_pool_size: 4 %s }"


def ensembles(search_type, options="", trials=16):
    return f"{table(trials=trials)} ensemble_spec {{ ensemble_search_type: {search_type} {options} }}"


def widths(search):
    return [len(trial["towers"]) for trial in search.of_kind("ensemble")]


def has_mixer(search):
    """Returns whether the run folder holds the weights of a layer that mixes towers' logits."""
    files = [dict(np.load(file)) for file in search.folder.glob("weights/*.npz")]
    return any(name.startswith("mixer/") for arrays in files for name in arrays)


def students(key):
    """Observes one setting of each student's distillation."""
    return lambda search: [trial["distillation"][key] for trial in search.of_kind("distilled")]


def first_weights(job, layer="logits/"):
    return next((arrays[0].mean() for name, arrays in job.start.items() if name.startswith(layer)), None)


def warm_start(search):
    """Returns the last trial's donors, and the value that its weights start from."""
    return sorted(search.trials[-1]["donors"]), first_weights(search.jobs[-1])


def starts_from_parent(search):
    warm = [job for job in search.jobs if job.start]
    return {first_weights(job, "") == job.candidate.parents[0] for job in warm}


def third(step="", architecture=SMALL, earlier=SMALL):
    """Returns a replay of two plain towers, and then an entry with this step."""
    entry = f'{{ architecture: "{earlier}" step {{}} }}'
    return f'replay {{ towers [{entry}, {entry}, {{ architecture: "{architecture}" step {{ {step} }} }}] }}'


def shares(search):
    return {tower["trial"]: tower["share"] for tower in search.trials[-1]["towers"]}


def earlier_schedules(search):
    return [(until, plan.steps) for until, plan in search.plan_of(search.jobs[-1]).earlier]


def teachers(search):
    return [tower.weights["logits/w"].mean() for tower in search.jobs[-1].teacher.towers]


EFFECTS = [
    *on(
        DESCENT,
        ("ensemble_spec.ensemble_search_type: 4", lambda s: s.kinds, "ttttettttettttet"),
        ("transfer_learning_spec.transfer_learning_type: 3", starts_from_parent, {True}),
    ),
    *on(
        ensembles(4),
        (
            "ensemble_spec.freeze_previous: false",
            lambda s: [len(j.imported) for j in s.jobs[4::5]],
            [3, 3, 3],
        ),
        ("ensemble_spec.combining_type: WEIGHTED_ENSEMBLE", has_mixer),
        ("ensemble_spec.intermixed_search.width: 2", widths, [2, 2, 2]),
        ("ensemble_spec.intermixed_search.try_ensembling_every: 4", lambda s: s.kinds, "ttte" * 4),
        (
            "ensemble_spec.intermixed_search.num_trials_to_consider: 4",
            lambda s: s.parents_ranks("ensemble"),
            Spans(1, 4),
        ),
        ("distillation_spec.distillation_type: MSE_SOFTMAX", students("loss"), ["MSE_SOFTMAX"] * 3),
    ),
    *on(
        ensembles(2, "nonadaptive_search { minimal_pool_size: 9 }", trials=12),
        ("ensemble_spec.nonadaptive_search.width: 2", widths, [2] * 4),
        ("ensemble_spec.nonadaptive_search.minimal_pool_size: 7", lambda s: s.kinds, "tttttteeeeee"),
        (
            "ensemble_spec.nonadaptive_search.num_trials_to_consider: 4",
            lambda s: s.parents_ranks("ensemble"),
            Spans(1, 4),
        ),
    ),
    *on(
        ensembles(1, trials=9),
        ("ensemble_spec.adaptive_search.increase_width_every: 3", widths, [2, 2, 2, 3, 3, 3]),
    ),
    *on(
        f"{ensembles(1, trials=12)} {STUDENTS % ''}",
        ("ensemble_spec.adaptive_search.minimal_pool_size: 7", lambda s: s.kinds, "ttttdddeeeee"),
    ),
    *on(
        f"{table(trials=8)} {STUDENTS % 'balance_losses_spec { num_ramp_trials: 4 maximum_lambda: 5 }'}",
        ("distillation_spec.minimal_pool_size: 6", lambda s: s.kinds, "ttttttdd"),
        ("distillation_spec.temperature: 2", students("temperature"), [2] * 4),
        ("distillation_spec.balance_losses_spec.num_ramp_trials: 2", students("lambda"), [3, 5, 5, 5]),
        ("distillation_spec.balance_losses_spec.minimum_lambda: 3", students("lambda"), [3.5, 4, 4.5, 5]),
        ("distillation_spec.balance_losses_spec.maximum_lambda: 9", students("lambda"), [3, 5, 7, 9]),
    ),
    *on(
        f"{table(trials=4)} transfer_learning_spec {{ transfer_learning_type: 2 }}",
        (
            "transfer_learning_spec.previous_trials_discount_factor: 0.5",
            warm_start,
            ([1, 2, 3], pytest.approx(np.average([1, 2, 3], weights=[0.25, 0.5, 1]))),
        ),
        ("transfer_learning_spec.max_completed_trials: 2", warm_start, ([1, 2, 3], 2.5)),
        ("transfer_learning_spec.max_donors: 2", warm_start, ([2, 3], 2.5)),
    ),
    *on(
        WORDS, ("is_input_shared: true", lambda s: [first_weights(j, "stem/") for j in s.jobs], [None, 1, 1])
    ),
    *on(
        f'{ROWS} replay {{ towers {{ architecture: "{SMALL}" }} }}',
        ('replay.towers { architecture: "SILU_64" }', lambda s: s.towers, [("SILU_64",)]),
        ("replay.trial_seed: 5", lambda s: s.jobs[0].seed, 5),
        ("replay.stop_step: 5", lambda s: (s.plan.last_step, s.plan.steps > 5), (5, True)),
        ("replay.starts_cold: true", lambda s: "leaves out warm starts" in s.result.err),
    ),
    *on(
        f"{ROWS} training {{ train_steps: 100 }} {third()}",
        (third("seed: 5"), lambda s: [job.seed == 5 for job in s.jobs], [False, False, True]),
        (
            third("stop_step: 5"),
            lambda s: [(plan.last_step, plan.steps) for plan in map(s.plan_of, s.jobs)],
            [(100, 100), (100, 100), (5, 100)],
        ),
        (third("train_steps: 5"), lambda s: [s.plan_of(job).steps for job in s.jobs], [100, 100, 5]),
        (third("batch_size: 5"), lambda s: [s.plan_of(job).batch_size for job in s.jobs], [32, 32, 5]),
        (
            third("validate_every: 77"),
            lambda s: [s.plan_of(job).validate_every == 77 for job in s.jobs],
            [False, False, True],
        ),
        (third("members: 2"), shares, {2: 0.5, 3: 0.5}),
        (third("donors: 2"), warm_start, ([2], 2)),
    ),
    *on(
        f"{ROWS} {third('members: [1, 2]', 'no_search')}",
        (third("members: [1, 2] shares: [0.25, 0.75]", "no_search"), shares, {1: 0.25, 2: 0.75}),
    ),
    *on(
        f"{ROWS} {third('shortened_at: 2 shortened_from: 9')}",
        (third("shortened_at: 3 shortened_from: 9"), earlier_schedules, [(3, 9)]),
        (third("shortened_at: 2 shortened_from: 8"), earlier_schedules, [(2, 8)]),
    ),
    *on(
        f"{ROWS} {third('donors: [1, 2]')}",
        (third("donors: [1, 2] donor_weights: [1, 3]"), warm_start, ([1, 2], 1.75)),
    ),
    *on(
        f"{ROWS} {third('teachers: 1 distillation { distillation_type: MSE_LOGITS }')}",
        (third("teachers: 2 distillation { distillation_type: MSE_LOGITS }"), teachers, [2]),
        (
            third("teachers: 1 distillation { distillation_type: MSE_SOFTMAX }"),
            students("loss"),
            ["MSE_SOFTMAX"],
        ),
        (
            third("teachers: 1 distillation { distillation_type: MSE_LOGITS } synthetic_rows: 9"),
            lambda s: [job.candidate.config.synthetic_rows for job in s.jobs],
            [0, 0, 9],
        ),
    ),
    *on(
        f"{WORDS} {third('', 'GRU_64', 'GRU_64')}",
        (third("input_from: 2", "GRU_64", "GRU_64"), lambda s: first_weights(s.jobs[-1], "stem/"), 2),
    ),
]
