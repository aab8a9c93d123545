"""Lists the effects of the fields that decide what is tried, and for how long."""

import itertools
import json

from fields.effects import DESCENT, RANDOM, ROWS, on, table
from helpers.support import LARGE, SMALL

NO_CLOSING = "closing_ensemble { max_members: 1 }"
ONE_RATE = "training { min_learning_rate: 0.01 max_learning_rate: 0.01 }"
A, B, C, D, E, F = SMALL, LARGE, "IDENTITY", "SILU_64", "SILU_128", "LOWRANK_1"


def depths(search):
    return [len(tower) for tower in search.towers]


def parent_counts(search):
    return {len(trial["parents"]) for trial in search.trials}


def strategy(search):
    return search.says("Search").partition(",")[0], parent_counts(search)


def dense_layers(search):
    return {tuple(name for name in tower if name != "IDENTITY") for tower in search.towers} - {()}


def with_weights(search):
    return [number for number in search.best_towers() if search.by_id[number]["has_weights"]]


def most_changes(search):
    """Returns the most blocks and hyperparameters in which any trial differs from its parent."""

    def choices(trial):
        return {*enumerate(trial["architecture"]), *trial["hparams"].items()}

    children = [trial for trial in search.trials if trial["parents"]]
    return max(len(choices(child) - choices(search.by_id[child["parents"][0]])) for child in children)


def reductions(search):
    """Returns the positions, from 1, at which a tower has the block that closes a cell."""
    return {place for tower in search.towers for place, name in enumerate(tower, 1) if name == E}


def suggest(*towers):
    return " ".join(f"user_suggestions {{ architecture: {list(tower)} }}" for tower in towers)


def hparam(name, value):
    given = f'hparams {{ hparam {{ key: "{name}" value {{ {value} }} }} }}'
    return f'user_suggestions {{ architecture: "{SMALL}" {given} }}'


def values_of(name):
    """Returns an observation of the values that the trials' blocks gave a parameter."""
    return lambda s: {node["parameters"].get(name) for trial in s.trials for node in trial["graph"]} - {None}


def after(losses, *effects, options=""):
    """Returns effects on the tower that the linear model proposes once it has seen these losses."""
    spec = f"""{ROWS} {ONE_RATE} {suggest(*losses)} blocks_to_use: {[A, B, C, D, E, F]} search_type: 7
        increase_complexity_probability: 0 budget {{ max_trials: {len(losses) + 1} }}
        linear_model {{ {options} }}"""
    return on(spec, *effects, loss=lambda job: losses.get(tuple(job.candidate.architecture), 1))


def last_tower(search):
    return search.towers[-1]


def harmonica(**options):
    options = {
        "samples_per_stage": 24,
        "stages": 1,
        "degree": 1,
        "sparsity": 1,
        "restriction_size": 1,
    } | options
    return f"""{ROWS} {ONE_RATE} blocks_to_use: {[A, B]} search_type: 4 minimum_depth: 9 {NO_CLOSING}
        budget {{ max_trials: 60 }} harmonica {{ {" ".join(f"{k}: {v}" for k, v in options.items())} }}"""


def first_two_blocks_matter(job):
    first, second, *_ = job.candidate.architecture
    return 1 - 0.6 * (first == A) - 0.2 * (second == A)


def beginnings(start):
    """Observes the first two blocks of the trials that come after the first `start`."""
    return lambda search: {tower[:2] for tower in search.towers[start:]}


def cost_of_guessing(search):
    """The baseline predicts the class that costs less. Of the 60 rows, 31 are "table", the positive class."""
    return json.loads((search.folder / "run.json").read_text())["baseline"].get("cost")


EFFECTS = [
    *on(
        DESCENT,
        ("minimum_depth: 3", lambda s: min(depths(s)), 3),
        ("maximum_depth: 2", lambda s: max(depths(s)), 2),
        ("increase_complexity_minimum_trials: [1, 4, 9]", lambda s: depths(s)[:5], [2, 2, 2, 2, 3]),
        ("increase_complexity_probability: 0", lambda s: set(depths(s)), {2}),
        (f"blocks_to_use: {[D, E]}", lambda s: set(itertools.chain(*s.towers)), {D, E}),
        ("search_type: NONADAPTIVE_RANDOM_SEARCH", strategy, ("random", {0})),
        ('strategy: "random"', strategy, ("random", {0})),
        ("beam_size: 3", lambda s: s.parents_ranks("tower"), {1, 2, 3}),
        (suggest([D], [E, D, E]), lambda s: s.towers[:2], [(D,), (E, D, E)]),
        ("enable_fast_termination: true", lambda s: len(s.plan.rungs), 3),
        ("budget.max_trials: 2", lambda s: len(s.trials), 2),
        ('budget.time_limit: "9s"', lambda s: 7 < s.workers.now <= 9),
        (
            'budget.trial_time_limit: "0.3s"',
            lambda s: {(trial["state"], trial["reason"]) for trial in s.trials},
            {("failed", "passed the time limit for a trial, 0.3 s")},
        ),
        (
            'objective: "accuracy"',
            lambda s: all(trial["objective"] == trial["metrics"]["accuracy"] for trial in s.trials),
        ),
        ("false_positive_cost: 1000", cost_of_guessing, 31 / 60),
        ("false_negative_cost: 1000", cost_of_guessing, 29 / 60),
        ('error_costs { actual: "table" predicted: "cider" cost: 0.5 }', cost_of_guessing, 31 / 120),
        ("closing_ensemble.max_members: 2", lambda s: len(s.by_id[0]["towers"]), 2),
        ("closing_ensemble.pool_size: 3", lambda s: set(s.by_id[0]["parents"]) == set(s.best_towers()[:3])),
        ("resources.workers: 3", lambda s: s.workers.most_at_once, 3),
    ),
    *on(
        f"{DESCENT} {NO_CLOSING}",
        ("resources.keep_best: 2", lambda s: with_weights(s) == s.best_towers()[:2]),
    ),
    *on(
        table().replace("training {", "training { dense_kernels: false "),
        ("training.dense_kernels: true", lambda s: s.plan_of(s.jobs[0]).dense_kernels, True),
    ),
    *on(
        f"{table(trials=3)} {suggest([D], [E])} resources {{ keep_best: 1 }}",
        ("closing_ensemble.keep_suggestions: true", with_weights, [3, 2, 1]),
        ("training.first_trial_steps: 5", lambda s: [s.plan_of(job).steps for job in s.jobs], [5, 100, 100]),
        loss=lambda job: 1 / job.trial_id,
    ),
    *on(
        'data { path: "provider:own" } objective: "spread" maximize: true budget { max_trials: 4 }',
        ("maximize: false", lambda s: s.says("Winner").split()[1] == str(s.best_towers()[0])),
    ),
    # One layer of 128 units has about 1,150 parameters and 2,050 FLOPs, and one of 64 has half of each.
    *on(
        RANDOM,
        ("constraints.max_parameters: 1500", dense_layers, {(SMALL,), (LARGE,)}),
        ("constraints.max_flops: 1500", dense_layers, {(SMALL,)}),
    ),
    *on(
        f"{table(trials=1)} {hparam('learning_rate', 'float_value: 0.5')}",
        (hparam("learning_rate", "float_value: 0.25"), lambda s: s.values("learning_rate"), {0.25}),
        (hparam("learning_rate", "int64_value: 1"), lambda s: s.values("learning_rate"), {1}),
        (hparam("optimizer", 'bytes_value: "sgd"'), lambda s: s.values("optimizer"), {"sgd"}),
    ),
    *on(
        table(search_type=100),
        ("mutate_probability: 1", lambda s: (most_changes(s) > 1, parent_counts(s)), (True, {0, 1})),
        ("crossover_probability: 1", lambda s: max(parent_counts(s)), 2),
        ("random_architecture_probability: 1", parent_counts, {0}),
    ),
    *on(
        f'{table(search_type=6, trials=24)} num_blocks_in_cell: 2 reduction_block_type: "{E}"'
        " increase_complexity_minimum_trials: [0, 0, 0, 0, 0]",
        ("num_blocks_in_cell: 1", reductions, {2, 4, 6}),
        (f'reduction_block_type: "{D}"', lambda s: {tower[2] for tower in s.towers}, {D}),
        ("replicate_cell: true", lambda s: all(tower == 2 * tower[:3] for tower in s.towers)),
    ),
    *on(
        table(search_type=2, trials=8, blocks=["DENSE"]),
        ("block_parameters { name: 'width' values: [6, 10] }", values_of("width"), {6, 10}),
        ("block_parameters { name: 'width' min: 30 max: 40 }", values_of("width"), {32, 40}),
        (
            "block_parameters { name: 'activation' blocks: 'DENSE' choices: 'relu6' }",
            values_of("activation"),
            {"relu6"},
        ),
        ("max_skip_length: 1", lambda s: any("ADD" in tower for tower in s.towers)),
    ),
    *after({(A, B): 1, (B, A): 1, (B, B): 2}, ("linear_model.trials_before_fit: 3", last_tower, (A, A))),
    # The good pair of blocks goes to the aligned end of the good deep tower.
    *after(
        {(A, B): 0.1, (C, C): 2, (D, D, D): 0.6},
        ("linear_model.network_alignment: NET_ALIGN_BASE", last_tower, (A, B, D)),
        options="trials_before_fit: 3",
    ),
    # A strong penalty trusts three fair results of B more than the one excellent result of A.
    *after(
        {(A, A): 0.01, (B, C): 0.7, (B, D): 0.7, (B, E): 0.7, (F, F): 3.5},
        ("linear_model.ridge_penalty: 1000", last_tower, (B, A)),
        options="trials_before_fit: 5",
    ),
    # A would come first, but for one disaster.
    *after(
        dict.fromkeys(itertools.product((B, D, E), (B, C, D)), 1) | {(A, B): 0.2, (B, A): 0.2, (A, C): 50},
        ("linear_model.remove_outliers: false", lambda s: last_tower(s)[0] != A),
    ),
    *on(
        harmonica(),
        ("harmonica.samples_per_stage: 12", beginnings(12), {(A, A), (A, B)}),
        ("harmonica.stages: 2", lambda s: (len(beginnings(24)(s)), beginnings(48)(s)), (2, {(A, A)})),
        ("harmonica.sparsity: 2", beginnings(24), {(A, A)}),
        loss=first_two_blocks_matter,
    ),
    *on(
        harmonica(sparsity=2),
        ("harmonica.restriction_size: 2", beginnings(24), {(A, A), (A, B)}),
        loss=first_two_blocks_matter,
    ),
    # Neither of the first two blocks matters alone, but they must be alike.
    *on(
        harmonica(samples_per_stage=48, sparsity=3),
        ("harmonica.degree: 2", lambda s: {len(set(pair)) for pair in beginnings(48)(s)}, {1}),
        loss=lambda job: len(set(job.candidate.architecture[:2])) / 2,
    ),
]
