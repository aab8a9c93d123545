"""From a table's cells to columns, labels, weights and folds."""

import json

import numpy as np
import pandas as pd
import pytest
from helpers.support import orchard

from phoenix.core.dataset import ALWAYS_TRAINED
from phoenix.core.errors import UserError
from phoenix.data.cells import parse_number
from phoenix.data.options import DataOptions
from phoenix.data.samples import INPUT
from phoenix.data.splits import assign_folds
from phoenix.features.loading import load_data
from phoenix.features.pipeline import Pipeline
from phoenix.features.transforms.category import CategoryTransform
from phoenix.features.transforms.date import DateTransform
from phoenix.features.transforms.number import NumberTransform
from phoenix.planning.splitting import choose_split
from phoenix.spec.settings import Settings

FRAME = orchard(100).drop(columns="price")


@pytest.fixture
def load(in_tmp):
    def load(frame, label="grade", header=True, **options):
        frame.to_csv("rows.csv", index=False, header=header)
        return load_data(DataOptions("rows.csv", label, **options))

    return load


@pytest.fixture
def encode(in_tmp):
    def encode(dataset, frame, **options):
        frame.to_csv("new.csv", index=False, **options)
        return next(dataset.pipeline.load_to_predict("new.csv")).inputs[INPUT]

    return encode


def kinds(dataset):
    return {column.name: type(column) for column in dataset.pipeline.columns}


@pytest.mark.parametrize(
    ("text", "mark", "value"),
    [
        ("1,234.5", ".", 1234.5),
        ("1.234,5", ",", 1234.5),
        ("$ 12", ".", 12),
        ("(3.5)", ".", -3.5),
        ("\N{MINUS SIGN}1e-2", ".", -0.01),
        ("\uff17\uff0e\uff15", ".", 7.5),
        ("10\N{SUPERSCRIPT TWO}", ".", None),
        ("1,5", ".", None),
        ("1_000", ".", None),
        ("2024-01-02", ".", None),
    ],
)
def test_numbers(text, mark, value):
    assert parse_number(text, mark) == value


def test_useless_columns_are_left_out_with_a_note(load, notes):
    frame = FRAME.assign(name=[f"tree {i}" for i in range(100)], farm="north", remark="")
    assert kinds(load(frame)) == {
        "size": NumberTransform,
        "sugar": NumberTransform,
        "soil": CategoryTransform,
    }
    assert [note.split('"')[1] for note in notes] == ["id", "name", "farm", "remark"]


def test_distinct_measurements_are_not_ids(load):
    assert "income" in kinds(load(FRAME.assign(income=np.random.default_rng(0).permutation(100) ** 2 + 500)))


def test_inferred_types_can_be_overridden(load):
    frame = FRAME.assign(zone=np.arange(100) % 4)
    dataset = load(
        frame, numeric_columns=("id",), categorical_columns=("zone",), ignore_columns=("sugar", "soil")
    )
    assert kinds(dataset) == {"id": NumberTransform, "size": NumberTransform, "zone": CategoryTransform}


def test_all_unknown_columns_are_reported_together(load):
    with pytest.raises(UserError, match=r'(?s)Did you mean "grade".*Did you mean "soil"'):
        load(FRAME, "grad", ignore_columns=("soyl",))


def test_a_missing_number_is_flagged_and_not_taken_for_a_value(load):
    features = load(FRAME[["sugar", "grade"]]).rows.inputs[INPUT]
    np.testing.assert_array_equal(features[:, 1], FRAME["sugar"].isna())
    assert not features[FRAME["sugar"].isna(), 0].any()


def test_a_stray_word_among_numbers_is_missing_with_a_note(load, notes):
    frame = FRAME.astype({"size": object})
    frame.loc[7, "size"] = "oops"
    assert kinds(load(frame))["size"] is NumberTransform
    assert any('line 9, column "size": "oops" is not a number' in note for note in notes)


@pytest.mark.parametrize(
    ("values", "classes"),
    [
        (["no", "yes"], ("no", "yes")),
        ([10, -1, 3], ("-1", "3", "10")),
        (["007", "010"], ("007", "010")),
        ([0.5, 1.5], ("0.5", "1.5")),
        (["NA", "EU", "a,b"], ("EU", "NA", "a,b")),
    ],
)
def test_classes_keep_the_users_spelling(load, values, classes):
    labels = np.resize(np.array(values, object), 100)
    dataset = load(FRAME.assign(grade=labels))
    label = dataset.pipeline.targets[0]
    assert label.classes == classes
    perfect = np.eye(len(classes))[dataset.rows.y_true]
    assert list(label.predictions(perfect)["prediction"]) == list(map(str, labels))


def test_an_accent_typed_either_way_is_one_class_and_lookalikes_get_a_note(load, notes):
    spellings = np.resize(["caf\u00e9", "cafe\u0301", "tea", "Tea."], 100)
    dataset = load(FRAME.assign(grade=spellings, soil=np.repeat(spellings[:4], 25)))
    assert dataset.pipeline.targets[0].outputs == 3
    assert 'The labels "Tea." and "tea" count as two classes' in notes[0]
    assert 'Column "soil": "tea" and "Tea." count as two categories.' in notes


def test_the_task_is_inferred_and_can_be_overridden(load):
    few, many = FRAME.assign(grade=np.arange(100) % 5), FRAME.assign(grade=np.arange(100) * 1000 - 7)
    assert load(few).pipeline.targets[0].task == "classification"
    assert load(few, task="regression").pipeline.targets[0].task == "regression"
    label = load(many).pipeline.targets[0]
    restored = label.predictions(label.encode(many["grade"].to_numpy())[:, None])["prediction"]
    np.testing.assert_allclose(restored, many["grade"], atol=0.01)


def test_rows_without_a_label_are_left_out_with_a_note(load, notes):
    assert load(FRAME.assign(grade=FRAME["grade"].mask(FRAME.index < 3))).training_rows == 97
    assert any("Rows left out: 3" in note for note in notes)


def test_weights_are_no_feature_and_weightless_rows_go(load):
    dataset = load(FRAME.assign(w=np.resize([0, 1, 3, 2], 100)), weight="w")
    assert "w" not in kinds(dataset)
    np.testing.assert_allclose(dataset.rows.weights, np.resize([0.5, 1.5, 1], 75))
    with pytest.raises(UserError, match='line 3, column "w": "-1" is not a weight'):
        load(FRAME.assign(w=np.resize([1, -1], 100)), weight="w")


def test_other_files_leave_the_preprocessing_as_it_is(load):
    FRAME.assign(size=1e6, soil="peat").to_csv("other.csv", index=False)
    dataset = load(FRAME, validation_path="other.csv", test_path="other.csv")
    assert dataset.pipeline == load(FRAME).pipeline
    assert (
        choose_split(Settings(), dataset, has_given_folds=False).of_row.tolist()
        == [ALWAYS_TRAINED] * 100 + [0] * 100
    )


def test_preprocessing_survives_json(load):
    fitted = load(FRAME).pipeline
    assert Pipeline.from_json(json.loads(json.dumps(fitted.to_json()))) == fitted


def test_new_files_are_matched_by_name(load, encode):
    dataset = load(FRAME)
    shuffled = FRAME[["soil", "sugar", "size"]].rename(columns={"size": " SIZE"}).assign(extra=1)
    np.testing.assert_array_equal(encode(dataset, shuffled, sep=";"), dataset.rows.inputs[INPUT])
    np.testing.assert_array_equal(encode(dataset, FRAME[:1]), dataset.rows.inputs[INPUT][:1])
    with pytest.raises(UserError, match='no column "sugar"'):
        encode(dataset, FRAME.drop(columns="sugar"))
    with pytest.raises(UserError, match='line 2, column "size": "big" is not a number'):
        encode(dataset, FRAME.assign(size="big"))


def test_without_a_header_new_files_are_matched_by_position(load, encode):
    frame = FRAME[["grade", "size", "soil"]]
    dataset = load(frame, "0", header=False)
    for new in (frame, frame.drop(columns="grade")):
        np.testing.assert_array_equal(encode(dataset, new, header=False), dataset.rows.inputs[INPUT])


def test_an_unseen_category_sets_no_input_and_gets_a_note(load, encode, notes):
    dataset = load(FRAME[["soil", "grade"]])
    assert encode(dataset, pd.DataFrame({"soil": ["loam", "peat"]})).tolist() == [[0, 1, 0], [0, 0, 0]]
    assert '"peat" was not in the training data' in notes[-1]


def test_an_unseen_category_gets_a_note_also_where_rare_ones_are_pooled(load, encode, notes):
    dataset = load(pd.DataFrame({"soil": ["clay", "loam"] * 300 + ["silt"], "grade": [0, 1, 1] * 200 + [0]}))
    assert notes == []
    assert encode(dataset, pd.DataFrame({"soil": ["peat"]})).tolist() == [[0, 0, 1]]
    assert '"peat" was rare in or absent from the training data' in notes[-1]


def test_a_file_of_one_column_keeps_its_missing_values(load, encode):
    dataset = load(FRAME[["sugar", "grade"]])
    np.testing.assert_array_equal(encode(dataset, FRAME[["sugar"]]), dataset.rows.inputs[INPUT])


def test_a_stray_word_does_not_turn_a_first_row_into_a_header(load, encode):
    frame = FRAME[["size", "sugar", "grade"]].astype({"size": object})
    dataset = load(frame, "2", header=False)
    assert len(encode(dataset, frame)) == 100
    frame.loc[0, "size"] = "unknown"
    with pytest.raises(UserError, match='line 1, column "0": "unknown" is not a number'):
        encode(dataset, frame, header=False)


def test_parquet_keeps_its_categories_and_its_dates_match_text(in_tmp, encode):
    codes = pd.Categorical((np.arange(100) % 30 + 100).astype(str))
    frame = pd.DataFrame(
        {
            "zip": codes.sort_values(),
            "day": np.resize(pd.date_range("2026-01-01", periods=3), 100),
            "y": codes,
        }
    )
    frame.to_parquet("rows.parquet")
    dataset = load_data(DataOptions("rows.parquet", "y"))
    assert dataset.pipeline.targets[0].outputs == 30
    assert kinds(dataset) == {"zip": CategoryTransform, "day": DateTransform}
    np.testing.assert_array_equal(encode(dataset, frame), dataset.rows.inputs[INPUT])


def test_a_date_gives_its_trend_and_its_place_in_the_week(load):
    days = pd.date_range("2026-01-01", periods=100)
    features = load(pd.DataFrame({"day": days, "grade": FRAME["grade"]})).rows.inputs[INPUT]
    assert (np.diff(features[:, 0]) > 0).all()
    np.testing.assert_allclose(features[7:, 1:], features[:-7, 1:], atol=1e-6)
    assert len(np.unique(features[:7, 1:].round(3), axis=0)) == 7


def test_the_order_of_day_and_month_is_never_guessed(load, encode):
    doubtful = FRAME.assign(day=np.resize(["01/02/2026", "03/02/2026", "02/05/2026"], 100))
    with pytest.raises(UserError, match=r'"01/02/2026" may have its day or its month first.*data\.day_first'):
        load(doubtful)
    assert kinds(load(doubtful, categorical_columns=("day",)))["day"] is CategoryTransform
    plain = load(FRAME.assign(day=np.resize(["2026-02-01", "2026-02-03", "2026-05-02"], 100)))
    np.testing.assert_array_equal(load(doubtful, day_first=True).rows.inputs[INPUT], plain.rows.inputs[INPUT])
    with pytest.raises(UserError, match="its day or its month first"):
        encode(plain, doubtful)


def test_spellings_of_one_class_are_joined_unless_case_counts(load):
    frame = FRAME.assign(grade=np.resize(["yes", "no", "Yes ", "yes", "N", "no", "TRUE"], 100))
    assert load(frame).pipeline.targets[0].classes == ("no", "yes")
    assert load(frame, case_sensitive=True).pipeline.targets[0].outputs == 5


@pytest.mark.parametrize(
    ("label", "leak"),
    [
        ("grade", lambda frame: frame["grade"] + frame["soil"]),
        ("grade", lambda frame: (frame["grade"] == "table") + frame["size"] / 1000),
        ("size", lambda frame: np.sqrt(frame["size"])),
    ],
)
def test_only_a_column_that_gives_the_label_away_gets_the_warning(load, notes, label, leak):
    load(FRAME.assign(later=leak), label)
    assert [note.split('"')[1] for note in notes if "gives the label away" in note] == ["later"]


def test_imbalance_gets_a_note_and_on_request_class_weights(load, notes):
    frame = FRAME.assign(grade=["rare"] * 3 + ["usual"] * 97)
    assert set(load(frame).rows.weights) == {1}
    assert '97.0% of the labels are "usual"' in notes[-1]
    rows = load(frame, balance_classes=True).rows
    np.testing.assert_allclose(np.bincount(rows.y_true, rows.weights), [50, 50], rtol=1e-5)


@pytest.mark.parametrize("name", ["new.csv", "new.csv.gz", "new.parquet"])
def test_rows_to_predict_come_in_parts_that_equal_the_whole(load, name, monkeypatch):
    dataset = load(FRAME)
    (FRAME.to_parquet if "parquet" in name else FRAME.to_csv)(name, index=False)
    monkeypatch.setattr("phoenix.data.records._MOST_ROWS_IN_A_PART", 30)
    parts = [part.inputs[INPUT] for part in dataset.pipeline.load_to_predict(name)]
    assert list(map(len, parts)) == [30, 30, 30, 10]
    np.testing.assert_array_equal(np.vstack(parts), dataset.rows.inputs[INPUT])


def test_folds_are_seeded_and_stratified():
    labels = np.repeat([0, 1, 2], [80, 19, 1])
    folds = assign_folds(labels, 4, 0, stratify=True)
    assert np.bincount(folds[labels == 0]).tolist() == [20] * 4
    assert np.bincount(folds[labels == 1]).min() == 4
    assert (folds == assign_folds(labels, 4, 0, stratify=True)).all()
    assert (folds != assign_folds(labels, 4, 1, stratify=True)).any()
    assert (assign_folds(labels, 1, 0, stratify=True) == 0).sum() == 20


def test_the_baseline_predicts_the_classes_shares(load):
    dataset = load(FRAME.assign(grade=np.resize(["a", "a", "a", "b"], 100)))
    baseline = dataset.pipeline.score_rows(
        dataset.rows, dataset.baseline_logits(choose_split(Settings(), dataset, has_given_folds=False))
    )
    assert baseline["accuracy"] == 0.75
    assert baseline["log_loss"] == pytest.approx(-0.75 * np.log(0.75) - 0.25 * np.log(0.25))


def test_curly_quotes_and_a_closing_minus_mean_what_the_plain_forms_do(load):
    amounts, towns = np.arange(100) % 17 - 8.5, np.resize(["L'Aquila", "Lyon", "L'Aquila"], 100)
    plain = load(FRAME.assign(amount=amounts, town=towns)).rows.inputs[INPUT]
    towns[::3] = "L\u2019Aquila"
    typed = FRAME.assign(amount=[f"{abs(n)}{'-' * bool(n < 0)}" for n in amounts], town=towns)
    np.testing.assert_array_equal(load(typed).rows.inputs[INPUT], plain)
