"""An MLflow model takes raw rows, and returns the columns of `predict`."""

import json
from pathlib import Path

import mlflow.pyfunc
import numpy as np
import pandas as pd
import pytest
from helpers.exports import assert_applied_alike, assert_same_columns, write_awkward_rows
from helpers.released_runs import unpack
from helpers.support import SMALL, orchard
from mlflow.exceptions import MlflowException

import phoenix
from phoenix.serving.mlflow_model import loader

pytestmark = pytest.mark.usefixtures("in_tmp", "checked_here")


@pytest.fixture
def export(monkeypatch):
    """Exports the run, and returns the model that the check has loaded."""
    loaded, load = [], mlflow.pyfunc.load_model
    monkeypatch.setattr(mlflow.pyfunc, "load_model", lambda uri: loaded.append(load(uri)) or loaded[-1])
    monkeypatch.setattr("sys.dont_write_bytecode", True)

    def export(**options):
        phoenix.export("run", "mlflow", "model", verbose=False, **options)
        return loaded[-1]

    return export


@pytest.mark.filterwarnings("ignore:.*was not in the training data")
@pytest.mark.deploy
def test_a_table_in_whatever_types_pandas_reads_it(export, trained_here, in_tmp):
    write_awkward_rows("rows.csv")
    Path("spec.pbtxt").write_text(f'replay {{ towers {{ architecture: "{SMALL}" }} }}')
    options = {"data": "rows.csv", "label": "stars", "task": "classification", "train_steps": 30, "folds": 2}
    phoenix.replay(spec="spec.pbtxt", out="run", verbose=False, **options)
    model, expected, frame = export(), phoenix.predict("run", "rows.csv"), pd.read_csv("rows.csv")
    assert expected["prediction"].dtype == np.int64
    assert model.metadata.get_input_schema().input_names() == list(frame.columns.drop("stars"))
    assert model.metadata.get_output_schema().input_names() == list(expected.columns)

    dates = pd.to_datetime(frame["sold"], dayfirst=True)
    typed = frame.convert_dtypes().assign(sold=dates, town=frame["town"].astype("category"))
    for rows in (frame, typed, pd.read_csv("rows.csv", dtype=str), frame[::-1], frame[:0]):
        assert_same_columns(model.predict(rows), expected.loc[rows.index])
    pd.read_csv("rows.csv", dtype=str)[:1].assign(rooms="", town="Oslo").to_csv("one.csv", index=False)
    assert_same_columns(model.predict(pd.read_csv("one.csv")), phoenix.predict("run", "one.csv"))
    for change, complaint in (
        ({"rooms": "many"}, "'many' is not a number"),
        ({"sold": "soon"}, "not a date"),
    ):
        with pytest.raises(MlflowException, match=f"Row 1, column .*{complaint}"):
            model.predict(frame.assign(**change))
    with pytest.raises(MlflowException, match=r"missing inputs \['town'"):
        model.predict(frame.drop(columns="town"))

    pinned = [line.partition("==") for line in Path("model/requirements.txt").read_text().split()]
    assert [name for name, _, version in pinned if version] == [
        "mlflow-skinny",
        "numpy",
        "pandas",
        "tensorflow",
    ]
    for file in filter(Path.is_file, Path().glob("model*/**/*")):
        assert file.suffix not in (".pkl", ".pyc")
        assert not any(
            str(folder).encode() in file.read_bytes() for folder in (in_tmp, Path(loader.__file__).parent)
        )
    assert Path("model/assets.extra/model_card.md").read_text() == Path("model.card.md").read_text()
    assert_applied_alike("model", "rows.csv")


@pytest.mark.deploy
def test_the_threshold_and_the_interval_are_those_of_predict(export, trained_here):
    frame = orchard(60).assign(is_fine=lambda rows: rows["grade"] == rows["grade"][0])
    frame[["size", "sugar", "is_fine", "price"]].to_csv("rows.csv", index=False)
    Path("spec.pbtxt").write_text(f'replay {{ towers {{ architecture: "{SMALL}" }} }}')
    options = {"data": "rows.csv", "label": ["is_fine", "price"], "train_steps": 30, "folds": 2}
    costs = {"objective": "cost", "false_positive_cost": 1, "false_negative_cost": 9}
    phoenix.replay(spec="spec.pbtxt", out="run", verbose=False, **options, **costs)
    expected = phoenix.predict("run", "rows.csv", interval=0.8)
    assert (expected["prediction"] != (expected["probability_True"] > 0.5)).any()
    assert {"price/lower", "price/upper"} < set(expected)
    assert_same_columns(export(interval=0.8).predict(frame), expected)
    assert "aim to cover 80% of new rows" in Path("model.card.md").read_text()


@pytest.mark.mlflow
def test_a_padded_header_and_categories_that_pandas_reads_as_floats(export, trained_here):
    kinds = {"area": ["NA", "EU"], " version": ["1.10", "2.50", "3.0", "beta"], "plan ": ["None", "", "full"]}
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({name: rng.choice(cells, 80) for name, cells in kinds.items()})
    frame.assign(y=rng.normal(size=80)).to_csv("rows.csv", index=False)
    frame[(frame[" version"] != "beta") & (frame["plan "] != "None")].to_csv("new.csv", index=False)
    Path("spec.pbtxt").write_text(f'replay {{ towers {{ architecture: "{SMALL}" }} }}')
    phoenix.replay(
        spec="spec.pbtxt", out="run", verbose=False, data="rows.csv", label="y", train_steps=30, folds=2
    )
    with pytest.warns(UserWarning, match='categories of "plan" as one value'):
        model = export()
    assert 'categories of "plan" as one value' in Path("model.card.md").read_text()
    new, expected = pd.read_csv("new.csv"), phoenix.predict("run", "new.csv")
    assert new[" version"].dtype == float
    for rows in (new, new.rename(columns=str.strip)):
        assert_same_columns(model.predict(rows), expected)
    texts = pd.read_csv("rows.csv", dtype=str, keep_default_na=False)
    assert_same_columns(model.predict(texts), phoenix.predict("run", "rows.csv"))
    with pytest.raises(MlflowException, match='no column "version"'):
        model.predict(new.drop(columns=" version"))


def words_of(file):
    sentences = Path(file).read_text().strip().split("\n\n")
    return [[line.split()[0] for line in sentence.splitlines()] for sentence in sentences]


def files_of(folder):
    return [Path(path).read_bytes() for path in phoenix.predict("run", folder)["path"]]


@pytest.mark.mlflow
@pytest.mark.parametrize(
    ("name", "data", "rows"),
    [
        ("series", "rows.csv", pd.read_csv),
        ("tagging", "words.conll", lambda file: pd.DataFrame({"words": words_of(file)})),
        ("arrays", "rows.npz", lambda file: pd.DataFrame({"x": list(np.load(file)["x"])})),
        ("speech", "sounds", lambda folder: pd.DataFrame({"sound": files_of(folder)})),
    ],
)
def test_a_released_run_of_each_kind(export, name, data, rows):
    unpack(name)
    expected = phoenix.predict("run", data).drop(columns="path", errors="ignore").infer_objects()
    assert_same_columns(export().predict(rows(data)), expected)
    assert json.loads(Path("model.json").read_text())["phoenix_export"] == "mlflow"


@pytest.mark.deploy
def test_a_missing_extra_is_named(cli, without_mlflow):
    unpack("table")
    assert "pip install '.[mlflow]'" in cli("export", "run", "--format", "mlflow", "--out", "model").mistake()
