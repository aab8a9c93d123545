"""Real searches on images, tagged text and a provider, through predict, evaluate and replay."""

import sys

import numpy as np
import pytest
from helpers.made_up_data import sentences, write_conll, write_stripes
from helpers.support import FIXTURES, planned, request

from phoenix import providers
from phoenix.core.errors import UserError
from phoenix.data.samples import INPUT
from phoenix.serving.predictor import Predictor
from phoenix.spec.problem import problem_of
from phoenix.system.user_modules import load_modules

MODULE = FIXTURES / "users_provider.py"
QUICK = "--workers", 1, "--out", "run"


@pytest.fixture(autouse=True)
def module_forgotten(in_tmp, monkeypatch):
    monkeypatch.setattr(providers, "_PROVIDERS", {})
    monkeypatch.setattr(sys, "path", list(sys.path))
    yield
    sys.modules.pop("users_provider", None)


def best(cli, run="run"):
    return cli("trials", run, "--format", "json").json()[0]


def test_streamed_image_folders_with_no_spec(cli, in_tmp):
    write_stripes(in_tmp / "pictures/train", 100)
    write_stripes(in_tmp / "pictures/test", 20, seed=1)
    settings = 'data.image_size: 32 temperature: 2 resources { memory_mb: 1000 cache_dir: "cache" }'
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("phoenix.system.memory._SHARE_FOR_DATA", 10_000)
        result = cli(
            "search", "--data", "pictures", "--max_trials", 1, "--train_steps", 40, "--set", settings, *QUICK
        )
    assert "image.pbtxt" in result.ok().err
    assert "streamed from" in result.err
    scores = cli("evaluate", "run", "--data", "pictures/test", "--format", "json").json()
    assert scores == pytest.approx(best(cli)["test_metrics"], abs=1e-4)
    rows = cli("predict", "run", "--data", "pictures/test").rows()
    assert list(rows[0]) == ["path", "prediction", "probability_across", "probability_down"]
    assert [row["prediction"] for row in rows] == [row["path"].split("/")[2] for row in rows]
    odds = np.array([float(row[f"probability_{row['prediction']}"]) for row in rows])
    assert -np.log(odds).mean() == pytest.approx(scores["log_loss"], abs=1e-5)
    predictor = Predictor(in_tmp / "run")
    margins = np.ptp(predictor.logits(predictor.pipeline.load("pictures/test", "test").inputs), axis=1)
    assert np.log(odds / (1 - odds)) == pytest.approx(margins / 2, rel=1e-4)
    assert len(cli("predict", "run", "--data", rows[0]["path"]).rows()) == 1
    cli("replay", "run").ok()
    assert best(cli, "run-replay-1")["objective"] == pytest.approx(best(cli)["objective"], abs=1e-6)


def test_tagged_text_with_trials_sized_to_a_time_limit(cli, in_tmp):
    write_conll(in_tmp / "train.conll", sentences(100))
    write_conll(in_tmp / "new.conll", new := [*sentences(5, seed=1), [("the", "DET"), ("fish", "NOUN")] * 20])
    result = cli(
        "search", "--data", "train.conll", "--time_limit", "1h", "--max_trials", 1, "--folds", 1, *QUICK
    )
    assert "Timing a few steps" in result.ok().err
    rows = cli("predict", "run", "--data", "new.conll").rows()
    assert [(row["sequence"], row["step"], row["prediction"]) for row in rows] == [
        (str(number), str(step), tag)
        for number, words in enumerate(new)
        for step, (_, tag) in enumerate(words)
    ]
    assert cli("evaluate", "run", "--data", "new.conll", "--format", "json").json()["accuracy"] == 1


def test_a_providers_loss_trains_and_ranks_and_its_metrics_are_recorded(cli):
    given = "--module", MODULE
    out = (
        cli("search", "--data", "provider:quantile", "--max_trials", 1, "--train_steps", 300, *given, *QUICK)
        .ok()
        .out
    )
    assert "Validation provider_loss" in out
    trial = best(cli)
    assert trial["objective"] == trial["metrics"]["provider_loss"]
    assert trial["test_metrics"]["covered"] == pytest.approx(0.9, abs=0.06)
    scores = cli("evaluate", "run", "--data", "provider:quantile/test", "--format", "json", *given).json()
    assert cli("evaluate", "run", "--data", "provider:quantile", "--format", "json", *given).json() == scores
    assert scores == pytest.approx(trial["test_metrics"], abs=1e-4)


def prepare(path, *assignments):
    load_modules([str(MODULE)])
    return planned(request("", f'data.path: "provider:{path}"', *assignments))


def test_a_dataset_of_ragged_sequences():
    prepared = prepare("ragged")
    assert problem_of(prepared.schema) == "RNN_LAST_ACTIVATIONS"
    assert prepared.data.rows.lengths[INPUT].tolist() == [1, 2, 3, 4, 5] * 4
    assert (np.diff(prepared.data.rows.inputs[INPUT][:, 0, 1]) > 0).all()


def test_a_batched_dataset_is_read_as_its_rows():
    batched, plain = prepare("batched").data, prepare("quantile").data
    np.testing.assert_array_equal(batched.rows.inputs[INPUT], plain.rows.inputs[INPUT])


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (["endless"], "never ends"),
        (["broken"], r"train\(\) failed with FileNotFoundError"),
        (["quantil"], 'Did you mean "quantile"'),
        (["quantile/validation"], "no method validation"),
        (["quantile", "objective: covered"], "Say with maximize"),
        (["quantile", "objective: coverd maximize: true"], 'no metric "coverd". Did you mean "covered"'),
    ],
)
def test_a_providers_mistakes_get_a_message(arguments, complaint):
    with pytest.raises(UserError, match=complaint):
        prepare(*arguments)
