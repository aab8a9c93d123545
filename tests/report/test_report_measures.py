"""What the report computes from out-of-fold probabilities."""

import json
import re
from pathlib import Path

import numpy as np
import pytest
from helpers.known_model import predict_with, search
from helpers.scripted_training import Workers
from helpers.support import FIXTURES, orchard
from scipy.special import expit, softmax
from sklearn.metrics import average_precision_score

from phoenix.report.label_errors import doubtful_labels
from phoenix.report.probabilities import precision_recall, reliability
from phoenix.runs.folder import Run
from phoenix.runs.sharing import file_name, without_folders


def test_confident_learning_finds_planted_flips_and_their_true_classes():
    rng = np.random.default_rng(0)
    truth = rng.choice(4, 2000, p=[0.55, 0.25, 0.15, 0.05])
    probabilities = softmax(4 * np.eye(4)[truth] + rng.normal(size=(2000, 4)), axis=1)
    assert len(doubtful_labels(truth, probabilities)[0]) < 5
    is_flipped = rng.random(2000) < 0.05
    rows, classes = doubtful_labels((truth + is_flipped * rng.integers(1, 4, 2000)) % 4, probabilities)
    assert is_flipped[rows].mean() > 0.9
    assert is_flipped[rows].sum() > 0.7 * is_flipped.sum()
    assert classes[:36].tolist() == truth[rows[:36]].tolist()


def test_a_flipped_tag_is_found():
    rng = np.random.default_rng(0)
    marks = (rng.random((300, 3)) < [0.5, 0.2, 0]).astype(np.int8)
    probabilities = expit(6.0 * marks - 3 + rng.normal(0, 0.3, marks.shape))
    row = probabilities[:, 1].argmax()
    marks[row, 1] = 0
    assert [own.tolist() for own in doubtful_labels(marks, probabilities)] == [[row], [1]]


def test_the_curves_have_scikit_learns_average_precision_and_the_worst_comes_first():
    rng = np.random.default_rng(0)
    marks, weights = rng.random((500, 3)) < [0.3, 0.3, 0], rng.random(500)
    probabilities = expit(marks * [3, 1, 1] + rng.normal(size=marks.shape))
    curves = precision_recall(marks, probabilities, weights, ["easy", "hard", "absent"])
    assert [curve["name"] for curve in curves] == ["hard", "easy"]
    expected = average_precision_score(marks[:, 1], probabilities[:, 1], sample_weight=weights)
    assert curves[0]["averagePrecision"] == pytest.approx(expected)


def test_only_honest_probabilities_lie_on_the_diagonal_and_no_bin_is_tiny():
    rng = np.random.default_rng(0)
    log_odds = rng.normal(-2, 1.3, 5000)
    came_true, weights = rng.random(5000) < expit(log_odds), np.ones(5000)
    honest, overconfident = (reliability(came_true, expit(scale * log_odds), weights) for scale in (1, 3))
    assert honest["error"] < 0.02 < 0.07 < overconfident["error"]
    counts = [count for _, _, count in honest["points"]]
    assert (min(counts) >= 20, sum(counts)) == (True, 5000)


@pytest.mark.parametrize("task", ["multi_label", "regression"])
def test_the_worst_error_of_tags_or_numbers_is_the_planted_one_among_weighted_rows(
    cli, in_tmp, monkeypatch, task
):
    frame = orchard(60).assign(weight=np.arange(60) % 4)  # A row of weight 0 is not validated on.
    frame["y"] = frame.pop("price") if task == "regression" else frame["soil"] + "|" + frame.pop("grade")
    frame.to_csv("rows.csv", index=False)
    scripted = Workers.logits

    def with_one_error(self, job, script):
        logits = scripted(self, job, script)
        logits[5] = -50 * np.sign(logits[5])
        return logits

    monkeypatch.setattr(Workers, "logits", with_one_error)
    search(cli, "rows.csv", "--label", "y", "--task", task, "--set", 'weight_feature_name: "weight"')
    outputs = 1 if task == "regression" else 5
    predict_with(monkeypatch, lambda x, folds: x["features"][:, :1].repeat(outputs, axis=1))
    page = Path(cli("report", "run").ok().out.strip()).read_text()
    facts = json.loads(re.search(r'application/json">(.*?)</script>', page)[1])["explanations"]
    assert not [name for name, section in facts.items() if "absent" in section]
    assert ("precision" in facts, facts["errors"]["rows"][0]["place"]) == (outputs > 1, "line 9")
    assert cli("explain", "run", "--rows", 9, "--format", "json").json()[0]["attributions"][0]["attribution"]


def test_a_shared_page_names_neither_folders_nor_staged_files():
    run = Run(FIXTURES / "format-5/run")
    said = without_folders('Cannot read "/home/ada/blocks.py" or /home/ada/x.csv: 1/2 of a/b', run)
    assert said == 'Cannot read "blocks.py" or x.csv: 1/2 of a/b'
    assert file_name("run/data/phoenix-0123456789abcdef.parquet") == "data from Python's memory"
