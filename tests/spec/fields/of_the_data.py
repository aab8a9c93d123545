"""Lists the effects of the fields that say what the data is, and writes the files that all effects use."""

import numpy as np
import pandas as pd
import pytest
from fields.effects import ONE_TRIAL, on
from fields.of_training import IMAGES, fold_sizes
from helpers.made_up_data import sentences, stripes, walks, write_conll, write_stripes, write_tones
from helpers.scripted_training import Script
from helpers.support import SMALL, orchard
from sklearn.metrics import f1_score

ORCHARD = orchard(60).assign(stars=np.arange(60) % 3)
MONTHS, DAYS = 1 + np.arange(60) % 9, 1 + np.arange(60) % 7
COMMAS = 100 + np.arange(20) % 3 * np.arange(20)  # written as 1,100 and so on, which either mark could mean


def write_files(folder):
    ORCHARD.to_csv(folder / "rows.csv", index=False)
    orchard(50, seed=1).assign(stars=1).to_csv(folder / "other.csv", index=False)
    orchard(210).assign(shop=[f"s{n % 70}" for n in range(210)]).to_csv(folder / "shops.csv", index=False)
    sides = {"side": ["east", "East", "west"] * 20, "size": ORCHARD["size"]}
    pd.DataFrame(sides).to_csv(folder / "sides.csv", index=False)
    dates = [f"0{month}/0{day}/2026" for month, day in zip(MONTHS, DAYS, strict=True)]
    pd.DataFrame({"day": dates, "grade": ORCHARD["grade"]}).to_csv(folder / "dates.csv", index=False)
    write_stripes(folder / "pictures", 10)
    write_tones(folder / "tones", 10)
    write_conll(folder / "words.conll", sentences(10))
    x, y = stripes(10)
    np.savez(folder / "arrays.npz", x=x[:, :, :8], y=y)
    np.savez(folder / "series.npz", x=x[:, :, :5, 0] / 9, y=y, short=y + 2)
    steps = walks(10)
    steps["pair"] = steps["drift"] + steps["id"].isin(["w0", "w1", "w2", "w3"]).astype(str)
    steps.assign(t=steps.index, back=-steps.index).to_csv(folder / "walks.csv", index=False)
    lines = {
        "texts": ["long,short,y", *(f"{'a b ' * 5}{n},c {n},{n % 2}" for n in range(10))],
        "marks": [f"{n % 2};1,{number};{n % 4}.{250 + n}" for n, number in enumerate(COMMAS)],
        "either": [f"{n % 2};a,{n % 3};b{n % 4 > 1}" for n in range(20)],
        "tags": ["size,tags", *(f"{n % 7},{['a/b', 'b/c', 'c', 'a'][n % 4]}" for n in range(40))],
    }
    for name, some in lines.items():
        (folder / f"{name}.csv").write_text("\n".join(some) + "\n")


def reading(data):
    return f'data {{ {data} }} blocks_to_use: "IDENTITY" budget {{ max_trials: 1 }}'


def task(fields="", label="price"):
    return f'multi_task_spec [{{ label_name: "grade" }}, {{ label_name: "{label}" {fields} }}]'


def targets(search):
    return [(target.name, target.kind, target.outputs) for target in search.schema.targets]


def follow_size(weights):
    return np.allclose(weights / weights.mean(), ORCHARD["size"] / ORCHARD["size"].mean())


def tasks_weights_follow_size(search):
    tasks = search.schema.split_targets(search.data.targets, search.data.weights)
    return [follow_size(task.weights) for task in tasks]


def classes_weigh_alike(search):
    first, second = pd.Series(search.data.weights).groupby(ORCHARD["grade"]).sum()
    return first == pytest.approx(second)


def folds_of_each(column, search):
    return list(pd.Series(search.data.fold_of_row).groupby(ORCHARD[column]).nunique())


def f1_is_of_cider(search):
    is_right = search.workers.logits(search.jobs[0], Script()).argmax(axis=1) == search.data.targets
    is_cider = ORCHARD["grade"] == "cider"
    return search.trials[0]["metrics"]["f1"] == pytest.approx(f1_score(is_cider, is_cider == is_right))


def lengths(search):
    """Returns the lengths of each input that is a sequence, end to end."""
    return [length for some in search.data.lengths.values() for length in some.tolist()]


def an_input_rises_with(values):
    """Observes whether some encoded column has the order of these values."""
    return lambda search: any(
        pd.Series(column).rank().equals(pd.Series(values).rank()) for column in search.inputs.T
    )


def first_moves(search):
    """Returns whether the first walk's moves are in the file's order, and whether they are in its reverse."""
    moves = walks(1)["move"].to_numpy()
    channels = search.inputs[0, : len(moves)].T
    ranks = [pd.Series(channel).rank().tolist() for channel in channels]
    return [pd.Series(order).rank().tolist() in ranks for order in (moves, moves[::-1])]


def family(search):
    return search.schema.main_input.family


EFFECTS = [
    *on(
        ONE_TRIAL,
        ('data.path: "other.csv"', lambda s: len(s.data), 50),
        ('data.label: "soil"', targets, [("soil", "classes", 3)]),
        ("data.task: MULTI_LABEL", targets, [("grade", "tags", 2)]),
        ('data.validation_path: "other.csv"', fold_sizes, [(60, 50)]),
        (
            'data.test_path: "other.csv"',
            lambda s: [len(rows) for asked in s.workers.predictions for rows in asked.inputs.values()],
            [50],
        ),
        ('data.numeric_columns: "id"', lambda s: "id" in s.says("Numeric columns").split(", ")),
        ('data.categorical_columns: "size"', lambda s: "size" in s.says("Categorical columns")),
        ('data.ignore_columns: "size"', lambda s: "size" in s.says("Numeric") + s.says("Categorical"), False),
        ('data.positive_class: "cider"', f1_is_of_cider),
        ('data.split_by_group: "soil"', lambda s: folds_of_each("soil", s), [1, 1, 1]),
        ('data.fold_column: "stars"', lambda s: list(s.data.fold_of_row), list(ORCHARD["stars"])),
        ('data.split_by_time: "id"', fold_sizes, [(30, 7), (37, 8), (45, 7), (52, 8), (60, 0)]),
        ("data.balance_classes: true", classes_weigh_alike),
        ('weight_feature_name: "size"', lambda s: follow_size(s.data.weights)),
    ),
    *on(
        ONE_TRIAL.replace("rows.csv", "shops.csv"),
        (
            "training.category_embedding_width: 4",
            lambda s: (s.schema.options.category_width, len(s.schema.main_input.categories)),
            (4, 1),
        ),
    ),
    *on(
        f"{ONE_TRIAL} {task()}",
        (task(label="soil"), targets, [("grade", "classes", 2), ("soil", "classes", 3)]),
        (
            'primary_task_name: "price"',
            lambda s: s.trials[0]["objective"] == s.trials[0]["metrics"]["price/rmse"],
        ),
        ("merge_losses_of_multitask: true", lambda s: s.schema.options.alternates, False),
        ("pass_label_dict_as_is: true", lambda s: s.schema.other_labels is not None),
        ("shared_width: 9", lambda s: s.schema.options.shared_width, 9),
        (
            task(f'architecture: "{SMALL}"'),
            lambda s: [head.blocks for head in s.schema.options.task_heads],
            [(), (SMALL,)],
        ),
        (
            task("apply_activation_on_shared_logits: false"),
            lambda s: [head.has_relu for head in s.schema.options.task_heads],
            [True, False],
        ),
        (task('weight_feature_name: "size"'), tasks_weights_follow_size, [False, True]),
    ),
    *on(
        f"{ONE_TRIAL} {task(label='stars')}",
        (task("number_of_classes: 1", "stars"), lambda s: targets(s)[1], ("stars", "regression", 1)),
        (task("task: REGRESSION", "stars"), lambda s: targets(s)[1], ("stars", "regression", 1)),
    ),
    *on(IMAGES, ("data.image_size: [5, 7]", lambda s: s.inputs.shape, (10, 5, 7, 3))),
    *on(
        reading('path: "arrays.npz"'),
        ("problem_type: DNN", lambda s: (family(s), s.inputs.shape), ("table", (10, 12 * 8 * 3))),
        ('cnn_data_format: "NCHW"', lambda s: s.inputs.shape, (10, 8, 3, 12)),
    ),
    *on(
        reading('path: "series.npz"'),
        ('lengths_feature_name: "short"', lengths, [2, 3] * 5),
        ("data.max_length: 2", lengths, [2] * 10),
        ("data.channels_first: true", lengths, [5] * 10),
    ),
    *on(
        reading('path: "walks.csv" label: "drift"'),
        ("data.kind: TABLE", lambda s: (family(s), len(s.data)), ("table", len(walks(10)))),
        ('data.sequence_column: "pair"', lambda s: len(s.data), 4),
        ('data.time_column: "back"', first_moves, [False, True]),
    ),
    *on(reading('path: "texts.csv" label: "y"'), ('data.input_column: "short"', lengths, [2] * 10)),
    *on(reading('path: "marks.csv" label: "0"'), ("data.has_header: true", lambda s: len(s.data), 19)),
    *on(
        reading('path: "either.csv" label: "0"'),
        ('data.delimiter: ","', lambda s: "0;a, 1;a" in s.says("Task")),
    ),
    *on(
        reading('path: "marks.csv" label: "1" task: REGRESSION decimal_mark: "." delimiter: ";"'),
        ('data.decimal_mark: ","', lambda s: s.trials[0]["metrics"]["rmse"] < 1),
    ),
    *on(
        reading('path: "sides.csv" label: "side"'),
        ("data.case_sensitive: true", lambda s: s.schema.outputs, 3),
    ),
    *on(
        reading('path: "dates.csv" label: "grade" day_first: false'),
        ("data.day_first: true", an_input_rises_with(100 * DAYS + MONTHS)),
    ),
    *on(
        reading('path: "tags.csv" label: "tags" task: MULTI_LABEL'),
        ('data.label_separator: "/"', lambda s: s.data.targets[:2].tolist(), [[1, 1, 0], [0, 1, 1]]),
    ),
]
