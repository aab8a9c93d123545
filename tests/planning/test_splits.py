"""Rows are split as the model will be used: by group, by time, or as the user says."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers.dependent_rows import sales, visits
from helpers.made_up_data import stripes, walks
from helpers.scripted_training import Workers
from helpers.support import orchard
from PIL import Image
from sklearn import model_selection as sk

import phoenix
from phoenix.api.requests import search_request
from phoenix.planning.bundled import complete_spec
from phoenix.planning.dry_run import dry_run
from phoenix.planning.summary import summarize
from phoenix.runs.folder import Run
from phoenix.runs.model_references import ModelReference

pytestmark = pytest.mark.usefixtures("in_tmp", "notes")

VISITS, SALES = visits(), sales()


def plan_of(data, label=None, **options):
    if isinstance(data, pd.DataFrame):
        data.to_csv("rows.csv", index=False)
        data = "rows.csv"
    request = search_request(data=data, label=label, **options)
    return dry_run(request, complete_spec(request.spec, request.flags))


def inputs_of(plan):
    return [column.name for column in plan.data.pipeline.columns]


def assert_apart(folds, groups):
    groups = np.asarray(groups)
    for training, validation in folds.split.folds[: len(folds)]:
        assert len(validation)
        assert not set(groups[training]) & set(groups[validation])


def assert_forward(folds, times):
    *validated, (everything, nothing) = folds.split.folds
    times = np.asarray(times)
    assert all(times[training].max() < times[validation].min() for training, validation in validated)
    assert (len(everything), len(nothing)) == (len(times), 0)


@pytest.fixture
def scripted(monkeypatch):
    (workers := Workers()).install(monkeypatch)
    return workers


def search(*arguments, **options):
    usual = {"out": "run", "max_trials": 3, "train_steps": 100, "workers": 1, "verbose": False}
    return Run(phoenix.search(*arguments, **usual | options).path)


# By group


@pytest.mark.parametrize("folds", [None, 1, 3])
def test_no_group_is_on_both_sides_and_its_column_is_no_input(folds):
    plan = plan_of(VISITS, "score", split_by_group="Patient", folds=folds)
    assert_apart(plan.folds, VISITS["patient"])
    assert inputs_of(plan) == ["height", "weight", "dose"]
    assert plan.folds.split.stops_together == (folds != 1)
    halves = pd.Series(plan.validation.parts(2)).groupby(VISITS["patient"][plan.validation.rows].to_numpy())
    assert halves.nunique().max() == 1


def test_spellings_of_a_group_stay_together_and_rows_without_one_are_apart():
    table = VISITS.copy()
    table.loc[::2, "patient"] = table["patient"].str.lower() + " "
    table.loc[:59, "patient"] = None
    table.loc[70:79, "score"] = None
    folds, labelled = plan_of(table, "score", split_by_group="patient").folds, table["score"].notna()
    assert_apart(folds, VISITS["patient"].where(table["patient"].notna(), table.index.astype(str))[labelled])
    assert len(set(folds.of_row[:60])) == len(folds)


def test_every_fold_gets_some_of_the_few_groups_that_have_a_rare_class():
    is_ill = VISITS["patient"].str[-2:].astype(int).lt(5) & (VISITS["dose"] > 0)
    plan = plan_of(VISITS.assign(score=np.where(is_ill, "ill", "well")), "score", split_by_group="patient")
    assert set(plan.folds.of_row[is_ill]) == set(range(5))


@pytest.mark.parametrize("folds", [1, 5])
def test_groups_of_unequal_size_give_folds_of_about_equal_size(folds):
    table = orchard(1500).assign(who=np.random.default_rng(0).geometric(0.1, 1500).astype(str))
    split = plan_of(table, "price", split_by_group="who", folds=folds).folds.split
    assert all(270 < len(validation) < 330 for _, validation in split.folds)


def test_the_class_under_another_name_is_never_a_group(in_tmp):
    table = orchard(600).drop(columns=["grade", "price"]).assign(breed=[f"b{n % 25}" for n in range(600)])
    table["breed_id"] = table["breed"].str[1:]
    assert plan_of(table, "breed").folds.by == "rows"
    with pytest.raises(phoenix.UserError, match="most classes lie in a single group"):
        plan_of(table, "breed", split_by_group="breed_id")
    for number, pixels in enumerate(stripes(75)[0]):
        (folder := in_tmp / f"pets/b{number % 25}").mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels.squeeze()).save(folder / f"{folder.name}_{number}.png")
    assert plan_of("pets").folds.by == "rows"


def write_photos(folder, people=24):
    """Writes three photos of each person, all in that person's class, and returns who is in each."""
    names = sorted((f"{n % 2}/p{n:02}_{shot}.png", n) for n in range(people) for shot in range(3))
    for (name, _), pixels in zip(names, stripes(len(names))[0], strict=True):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels.squeeze()).save(folder / name)
    return [person for _, person in names]


@pytest.mark.parametrize("pattern", [r"p(\d+)_", r"^p\d+", None])
def test_a_folders_groups_come_from_the_files_names(in_tmp, pattern):
    people = write_photos(in_tmp / "photos")
    assert_apart(plan_of("photos", split_by_group=pattern).folds, people)


def test_groups_of_texts_sequences_and_arrays():
    texts = pd.DataFrame({"text": [f"one two three four five six {n}" for n in range(300)]})
    plan = plan_of(texts.join(VISITS[["patient", "score"]]), "score", split_by_group="patient")
    assert_apart(plan.folds, VISITS["patient"])
    assert plan.settings.data.kind == "TEXT"
    steps = walks(20).assign(walker=lambda table: table["id"].str[1:].astype(int) // 2)
    plan = plan_of(steps, "drift", split_by_group="walker")
    assert_apart(plan.folds, steps.groupby("id", sort=False)["walker"].first())
    assert "walker" not in inputs_of(plan)
    x, y = stripes(30)
    np.savez("arrays.npz", x=x, y=y, who=np.arange(30) // 3)
    assert_apart(plan_of("arrays.npz", split_by_group="who").folds, np.arange(30) // 3)


def test_a_test_file_with_known_groups_gets_a_warning(notes):
    visits(each=1).assign(dose=9).to_csv("test.csv", index=False)
    plan_of(VISITS, "score", test_data="test.csv")
    assert any('30 of the 30 test rows have a "patient" that the model trains on' in note for note in notes)


# By time


@pytest.mark.parametrize(("folds", "expected"), [(None, 4), (1, 1), (3, 3)])
def test_validation_rows_are_later_and_the_last_network_has_all_rows(folds, expected):
    table = pd.concat([SALES, sales(seed=1)], ignore_index=True)  # Each day has two rows.
    plan = plan_of(table, "sold", split_by_time="date", folds=folds)
    assert len(plan.folds) == plan.settings.training.folds == expected
    assert_forward(plan.folds, table["date"])
    assert plan.folds.is_validated[table["date"].idxmax()]


def test_the_baseline_of_a_split_by_time_knows_only_the_past():
    plan, errors = plan_of(SALES, "sold", split_by_time="date"), []
    for training, validation in plan.folds.split.folds[:-1]:
        errors += list(SALES["sold"][validation] - SALES["sold"][training].mean())
    assert plan.baseline["rmse"] == pytest.approx(np.sqrt(np.mean(np.square(errors))), rel=1e-5)


@pytest.mark.parametrize("as_numbers", [False, True])
def test_a_trend_goes_on_for_an_eighth_of_its_range_and_then_levels_off(as_numbers):
    table = SALES.assign(date=pd.to_datetime(SALES["date"]).dt.day_of_year) if as_numbers else SALES
    column = plan_of(table, "sold", split_by_time="date").data.pipeline.columns[0]
    last = 300 if as_numbers else 20089 + 299 - column.origin  # 2025-01-01 is day 20,089.
    latest, soon, later, far = column.encode(last + np.array([0.0, 35, 40, 3000]))[:, 0]
    assert latest < soon < later == far


def test_a_row_without_a_time_trains_only_the_final_model(notes):
    table = SALES.assign(date=SALES["date"].where(SALES.index >= 7))
    folds = plan_of(table, "sold", split_by_time="date").folds
    assert not (folds.trained[:-1, :7].any() or folds.is_validated[:7].any())
    assert folds.trained[-1].all()
    assert any("train the final model, and no fold: 7" in note for note in notes)


def test_a_stray_text_among_the_dates_counts_as_no_time():
    folds = plan_of(SALES.assign(date=SALES["date"].where(SALES.index > 0, "unknown")), "sold").folds
    assert (folds.by, list(folds.trained[:, 0])) == ("time", [False] * 4 + [True])


def test_a_column_of_folds_beside_a_time_gains_the_final_network():
    table = SALES.assign(part=np.where(SALES["date"] > "2025-08", "valid", "train"))
    assert_forward(plan_of(table, "sold", split_by_time="date", folds="part").folds, table["date"])


def test_a_frames_index_can_be_the_time(scripted):
    frame = SALES.set_index(pd.to_datetime(SALES["date"])).drop(columns="date")
    assert_forward(search(frame, "sold", split_by_time="date").folds(), SALES["date"])


def test_both_splits_together_validate_on_later_rows_of_new_groups():
    table = SALES.assign(client=pd.to_datetime(SALES["date"]).dt.day_of_year // 7)
    folds = plan_of(table, "sold", split_by_time="date", split_by_group="client").folds
    assert_forward(folds, table["date"])
    assert_apart(folds, table["client"])


def test_a_validation_file_of_later_rows_trains_the_final_model_too():
    table = SALES.sort_values("date", ignore_index=True)
    table[250:].to_csv("later.csv", index=False)
    plan = plan_of(table[:250], "sold", split_by_time="date", validation_data="later.csv")
    assert_forward(plan.folds, table["date"])


def test_steps_that_are_split_by_their_time_are_rows_of_a_table():
    steps = walks(20).assign(t=lambda table: table.groupby("id").cumcount())
    assert_forward(plan_of(steps, "move", split_by_time="t").folds, steps["t"])


def test_only_the_network_of_all_rows_predicts(scripted):
    run = search(SALES, label="sold")
    model = ModelReference.of(run, run.find("best"))
    assert (model.load(run).folds, model.load_deployed(run).folds) == (5, 1)
    assert run.bag_size == 1


# Without a flag


def renamed(table, **names):
    return table.rename(columns=names)


def with_effect(name, values, seed=0):
    """Returns independent rows, whose label depends on a column with these values far more than on others."""
    rng = np.random.default_rng(seed)
    drawn, table = rng.integers(len(values), size=1200), orchard(1200).drop(columns="grade")
    effects = rng.normal(0, 4000, len(values))
    return table.assign(**{name: np.array(values)[drawn]}, price=table["price"] + effects[drawn])


@pytest.mark.parametrize("name", ["patient", "x7", "tree_id"])
def test_a_subject_that_gives_the_label_away_is_found_whatever_its_name(name):
    plan = plan_of(renamed(VISITS, patient=name), "score")
    assert_apart(plan.folds, VISITS["patient"])
    assert name not in inputs_of(plan)
    assert plan.settings.data.split_by_group == name
    (line,) = [line for line in summarize(plan, plan.settings.training) if line.startswith("Split")]
    gap = plan.data.leak.gap
    assert all(part in line for part in (f"{gap.random:.3g}", f"{gap.held_out:.3g}", "--split_by_group none"))


@pytest.mark.parametrize(("name", "count"), [("patient", 7), ("study_subject_nbr", 15), ("ID", 15)])
def test_a_few_subjects_are_found_if_the_name_says_what_they_are(name, count):
    assert plan_of(renamed(visits(count, 40), patient=name), "score").folds.by == "group"


def test_a_time_that_is_no_input_is_found_and_so_is_a_panel_that_runs_backwards():
    in_order = SALES.sort_values("date")
    hidden = in_order.assign(rate=np.cumsum(np.random.default_rng(0).random(300)))
    assert plan_of(hidden, "sold", set='data.ignore_columns: "date"').folds.by == "time"
    years = in_order[::10].assign(date=range(1990, 2020))[::-1]
    panel = pd.concat(years.assign(price=years["price"] + shift / 9) for shift in range(8))
    assert plan_of(renamed(panel, date="year"), "sold").folds.by == "time"


def test_ids_that_are_too_rare_to_be_an_input_are_found():
    table = visits(patients=400, each=3)
    assert_apart(plan_of(table.assign(score=table["score"] > 0), "score").folds, table["patient"])


def test_many_arbitrary_codes_are_found_although_nothing_else_recognises_them():
    assert plan_of(with_effect("x7", [f"K{n}" for n in range(60)]), "price").folds.by == "group"


@pytest.mark.parametrize(
    "table",
    [
        SALES,
        renamed(SALES, date="x7"),
        SALES.assign(date=pd.to_datetime(SALES["date"]).dt.strftime("%Y%m%d")),
        renamed(SALES.assign(date=SALES["date"].rank()).sort_values("date"), date="day"),
    ],
)
def test_a_time_whose_neighbours_are_alike_is_found(table):
    plan = plan_of(table, "sold")
    assert_forward(plan.folds, table.iloc[:, 0])
    assert any(
        line.endswith("--split_by_time none keeps random folds")
        for line in summarize(plan, plan.settings.training)
    )


@pytest.mark.parametrize(
    ("table", "label", "options"),
    [
        (VISITS, "score", {"split_by_group": "none"}),
        (VISITS.drop(columns=["height", "weight"]), "score", {"set": 'data.categorical_columns: "patient"'}),
        (SALES, "sold", {"split_by_time": "none"}),
        (sales(drift=0), "sold", {}),
        (renamed(SALES, date="date_of_birth"), "sold", {}),
        (orchard(600).drop(columns="grade").assign(patient_id=np.arange(600) % 40), "price", {}),
        (with_effect("region", [f"R{n}" for n in range(60)]), "price", {}),
        (with_effect("store_id", range(40)), "price", {}),
        (with_effect("plan_id", range(30)), "price", {}),
        (with_effect("family", [a + b for a in "abcdef" for b in "uvwxyz"]), "price", {}),
        (with_effect("uv_index", range(12)), "price", {}),
        (with_effect("Sorte", [a + b for a in "abcdef" for b in "uvwxyz"]), "price", {}),
        (orchard(3000).round(0).drop(columns="grade").sort_values("size"), "price", {}),
    ],
)
def test_other_tables_keep_random_folds_and_all_their_columns(table, label, options):
    plan = plan_of(table, label, **options)
    assert plan.folds.by == "rows"
    assert set(inputs_of(plan)) == set(table.columns) - {label, "id"}


@pytest.mark.parametrize(
    ("file", "label", "expected"),
    [
        ("awkward-tables/parkinsons", "total_UPDRS", 'grouped by "subject"'),
        ("awkward-tables/bike-sharing", "cnt", 'in the order of "datetime"'),
        *(("tables/" + file, label, "folds;") for file, label in [
            ("adult", "14"), ("bank", "y"), ("credit-g", "default"), ("phoneme", "5"), ("letter", "letter"),
            ("titanic", "Survived"), ("concrete", "strength"), ("winequality-white", "quality"),
            ("california-housing", "median_house_value"),
        ]),
    ],
)  # fmt: skip
def test_real_tables(reference, file, label, expected):
    assert expected in phoenix.check(data=reference / "data" / f"{file}.csv", label=label)[-1]


def test_copies_of_a_row_stay_in_one_fold():
    table = orchard(300).drop(columns=["id", "price"])
    oversampled = pd.concat([table, *[table[table["grade"] == "cider"]] * 2]).sample(frac=1, random_state=0)
    plan = plan_of(oversampled, "grade")
    assert_apart(plan.folds, oversampled.index)
    assert f"as those: {len(oversampled) - 300}" in "".join(summarize(plan, plan.settings.training))


def test_rows_that_are_equal_by_chance_are_not_copies():
    table = pd.DataFrame(np.random.default_rng(0).integers(2, size=(400, 4)), columns=list("abcy"))
    assert len(set(plan_of(table, "y").folds.groups)) == 400


# As the user says


@pytest.mark.parametrize(
    "splitter",
    [sk.KFold(3), sk.GroupKFold(4), sk.LeaveOneGroupOut(), sk.PredefinedSplit(np.arange(300) % 3 - 1)],
)
@pytest.mark.filterwarnings("ignore:The groups parameter")
def test_a_splitter_decides_the_folds_and_its_numbers_count_rows_without_a_label(splitter):
    table, has_groups = (
        VISITS.assign(score=VISITS["score"].where(VISITS.index >= 5)),
        "Group" in str(splitter),
    )
    folds = plan_of(table, "score", folds=splitter, split_by_group="patient" if has_groups else None).folds
    if has_groups:
        assert len(folds) == splitter.get_n_splits(groups=table["patient"])
        return assert_apart(folds, table["patient"][5:])
    for ours, theirs in zip(folds.split.folds, splitter.split(table), strict=True):
        assert [list(side + 5) for side in ours] == [list(side[side >= 5]) for side in theirs]


def test_a_time_series_split_keeps_its_gap_and_gains_a_network_of_all_rows():
    folds = plan_of(SALES, "sold", folds=sk.TimeSeriesSplit(3, gap=10)).folds
    assert_forward(folds, SALES.index)
    assert all(validation[0] - training[-1] == 11 for training, validation in folds.split.folds[:3])


def test_a_row_that_several_splits_validate_on_is_scored_once_and_trains_neither():
    splitter = sk.ShuffleSplit(4, test_size=0.3, random_state=0)
    folds = plan_of(SALES, "sold", folds=splitter).folds.split.folds
    assert [list(training) for training, _ in folds] == [sorted(one) for one, _ in splitter.split(SALES)]
    scored = np.concatenate([validation for _, validation in folds])
    assert sorted(scored) == sorted({row for _, some in splitter.split(SALES) for row in some})


def test_a_column_of_folds_is_followed_and_is_no_input():
    plan = plan_of(SALES.assign(part=["10", "9", "-1", "train", ""] * 60), "sold", folds="part")
    assert list(plan.folds.of_row) == [1, 0, -1, -1, -1] * 60
    assert "part" not in inputs_of(plan)


def test_a_run_keeps_a_splitters_folds_when_it_is_resumed_or_replayed(scripted):
    x, y = VISITS[["height", "weight", "dose"]].to_numpy(), VISITS["score"]
    first = search(x, y, folds=sk.GroupKFold(3), split_by_group=VISITS["patient"]).folds()
    assert_apart(first, VISITS["patient"])
    resumed = search(x, y, split_by_group=VISITS["patient"], max_trials=4)
    replayed = Run(phoenix.replay("run", "best_tower", verbose=False).path)
    assert list(resumed.fold_of_row()) == list(replayed.fold_of_row()) == list(first.of_row)
    with pytest.raises(phoenix.UserError, match="other folds than this splitter"):
        search(x, y, folds=sk.GroupKFold(4), split_by_group=VISITS["patient"], max_trials=5)


def test_a_detected_group_is_stored_and_a_replay_on_other_data_looks_again(scripted, cli):
    VISITS.to_csv("visits.csv", index=False)
    run = search("visits.csv", label="score")
    assert list(search("visits.csv", label="score", max_trials=4).fold_of_row()) == list(run.fold_of_row())
    assert_apart(Run(phoenix.replay("run", "1", folds=3, verbose=False).path).folds(), VISITS["patient"])
    VISITS.drop(columns="patient").to_csv("nameless.csv", index=False)
    other = phoenix.replay("run", "1", data="nameless.csv", out="other", verbose=False)
    assert Run(other.path).split_by == "rows"


def test_an_estimator_takes_groups(scripted):
    model = phoenix.PhoenixRegressor(max_trials=1, train_steps=100, workers=1, out="run")
    model.fit(VISITS[["height", "dose"]], VISITS["score"], groups=VISITS["patient"])
    assert_apart(Run(Path("run")).folds(), VISITS["patient"])
    assert model._predictor.matrix_columns == ["height", "dose"]


# Mistakes


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--split_by_group patiant", 'has no column "patiant". Did you mean'),
        ("--split_by_time dose_", 'has no column "dose_"'),
        ("--split_by_group score", "given both as label and as split_by_group"),
        ("--split_by_time score", "given both as label and as split_by_time"),
        ("--split_by_group pair", '"pair" has only 2 of the 3 groups'),
        ("--split_by_group patient --folds 31", "has only 30 groups, and 31 folds need one each"),
        ("--split_by_time patient", "is not a time"),
        ("--split_by_time one", "needs two different times"),
        ("--split_by_time dose --split_by_group pair", "Too few groups"),
        ("--split_by_group patient --validation_data more.csv", "are among both the training rows and"),
        ("--split_by_time dose --validation_data more.csv", "no later than the training rows"),
        ("--set data.fold_column:'one'", "names 1 folds"),
        ("--set data.fold_column:'pair' --folds 3", "names 2 folds, not 3"),
    ],
)
def test_a_mistake_is_reported_before_a_run_folder_is_made(cli, scripted, flags, message):
    table = VISITS.assign(pair=VISITS.index % 2, one=1)
    table.to_csv("rows.csv", index=False)
    table.assign(height=table["height"] + 9, dose=-table["dose"]).to_csv("more.csv", index=False)
    words = "search", "--data", "rows.csv", "--label", "score", "--out", "run", *flags.split()
    assert message in cli(*words).mistake()
    assert not Path("run").exists()


@pytest.mark.parametrize(
    ("pattern", "message"), [("speaker", 'finds nothing in "p00_0.png"'), ("*_", "not a regular expression")]
)
def test_a_pattern_that_finds_no_group_is_explained(in_tmp, pattern, message):
    write_photos(in_tmp / "photos", 4)
    with pytest.raises(phoenix.UserError, match=message):
        plan_of("photos", split_by_group=pattern)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"folds": sk.GroupKFold(3)}, "Name the groups with split_by_group"),
        ({"folds": [(range(200), range(100, 300))]}, "other rows to validate on"),
        ({"folds": [(range(200), range(200, 301))]}, "the splitter failed"),
        ({"folds": sk.KFold(3), "split_by_group": "patient"}, "are among both"),
    ],
)
@pytest.mark.filterwarnings("ignore:The groups parameter")
def test_a_splitter_that_fails_or_leaks_is_refused(options, message):
    with pytest.raises(phoenix.UserError, match=message):
        plan_of(VISITS, "score", **options)
