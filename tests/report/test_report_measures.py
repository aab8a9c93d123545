"""What the report computes from out-of-fold probabilities."""

import numpy as np
import pytest
from scipy.special import expit, softmax
from sklearn.metrics import average_precision_score

from phoenix.report.label_errors import doubtful_labels
from phoenix.report.probabilities import precision_recall, reliability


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
