"""The metrics agree with sums done by hand, and with scikit-learn."""

import numpy as np
import pytest
from sklearn import metrics

from phoenix.core.metrics import METRICS, objective_metric
from phoenix.features.targets.class_metrics import score_classes
from phoenix.features.targets.regression import score_regression

LABELS = np.array([0, 0, 0, 1, 1])
CHANCE_OF_1 = np.array([0.1, 0.2, 0.6, 0.4, 0.8])
PROBABILITIES = np.column_stack([1 - CHANCE_OF_1, CHANCE_OF_1])


def test_class_scores_worked_out_by_hand():
    assert score_classes(LABELS, PROBABILITIES, np.ones(5), positive=1) == pytest.approx(
        {
            "log_loss": -np.log(0.9 * 0.8 * 0.4 * 0.4 * 0.8) / 5,
            "accuracy": 3 / 5,
            "balanced_accuracy": (2 / 3 + 1 / 2) / 2,
            "f1": 1 / 2,
            "mcc": (1 * 2 - 1 * 1) / 6,
            "roc_auc": 5 / 6,
            "pr_auc": (1 + 2 / 3) / 2,
        }
    )
    assert score_classes(LABELS, PROBABILITIES, np.ones(5), positive=0)["f1"] == pytest.approx(2 / 3)


def test_regression_scores_worked_out_by_hand():
    scores = score_regression(np.array([0.0, 2, 4]), np.array([1.0, 2, 2]), np.ones(3))
    assert scores == pytest.approx({"rmse": (5 / 3) ** 0.5, "mae": 1, "r2": 1 - 5 / 8})


def test_a_weight_of_two_counts_as_two_rows():
    weights, rows = np.array([1, 1, 2, 1, 1]), [0, 1, 2, 2, 3, 4]
    assert score_classes(LABELS, PROBABILITIES, weights, 1) == pytest.approx(
        score_classes(LABELS[rows], PROBABILITIES[rows], np.ones(6), 1)
    )
    assert score_regression(LABELS, CHANCE_OF_1, weights) == pytest.approx(
        score_regression(LABELS[rows], CHANCE_OF_1[rows], np.ones(6))
    )


@pytest.mark.parametrize("metric", METRICS.values(), ids=METRICS)
def test_each_metric_prefers_the_better_predictions(metric):
    y_true, weights = np.arange(9) % 3, np.ones(9)

    def loss(predicted):
        if metric.task == "regression":
            return metric.as_loss(score_regression(y_true, predicted, weights)[metric.name])
        return metric.as_loss(
            score_classes(
                y_true,
                0.1 + 0.7 * np.eye(3)[predicted],
                weights,
                None,
                costs=((0, 1, 2), (3, 0, 1), (1, 1, 0)),
            )[metric.name]
        )

    assert loss(y_true) < loss(np.roll(y_true, 1))


def test_an_undefined_score_is_none():
    assert score_classes(LABELS[:2], PROBABILITIES[:2], np.ones(2), 1)["roc_auc"] is None


def test_loss_means_the_tasks_own():
    assert objective_metric("loss", "classification").name == "log_loss"
    assert objective_metric("loss", "regression").name == "rmse"
    assert objective_metric("pr_auc", "classification").name == "pr_auc"


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("is_weighted", [False, True])
@pytest.mark.parametrize("seed", range(24))
def test_class_scores_equal_scikit_learns(seed, is_weighted):
    """With ties, weights, classes that are never true or never predicted, and an unknown one."""
    rng = np.random.default_rng(seed)
    classes, rows = 2 + seed % 4, 12 + seed
    y_true, weights = (
        rng.integers(-(seed % 3 == 0), classes - (seed % 4 == 3), rows),
        rng.uniform(0.1, 2, rows) if is_weighted else np.ones(rows),
    )
    counts = rng.integers(1, 4, (rows, classes))
    chances, positive = counts / counts.sum(axis=1, keepdims=True), 1 if classes == 2 else None
    about, predicted = [1] if positive else sorted(set(y_true) - {-1}), chances.argmax(axis=1)
    expected = {
        name: np.mean([area(y_true == c, chances[:, c], sample_weight=weights) for c in about])
        for name, area in (("roc_auc", metrics.roc_auc_score), ("pr_auc", metrics.average_precision_score))
    } | {
        "balanced_accuracy": metrics.balanced_accuracy_score(y_true, predicted, sample_weight=weights),
        "mcc": metrics.matthews_corrcoef(y_true, predicted, sample_weight=weights),
        "f1": metrics.f1_score(y_true, predicted, labels=about, average="macro", sample_weight=weights),
    }
    scores = score_classes(y_true, chances, weights, positive)
    assert {name: scores[name] for name in expected} == pytest.approx(expected)


@pytest.mark.parametrize("y_true", [np.array([0.5, 2, -1, 7]), np.full(4, 2.0)])
@pytest.mark.parametrize("errors", [np.array([1, -0.5, 0, 3]), np.zeros(4)])
def test_regression_scores_equal_scikit_learns(y_true, errors):
    weights = np.array([1, 0.25, 2, 0.75], np.float32)
    peers = {
        "rmse": metrics.root_mean_squared_error,
        "mae": metrics.mean_absolute_error,
        "r2": metrics.r2_score,
    }
    expected = {name: peer(y_true, y_true + errors, sample_weight=weights) for name, peer in peers.items()}
    assert score_regression(y_true, y_true + errors, weights) == pytest.approx(expected, rel=1e-12)


def test_one_row_has_no_r2():
    assert score_regression(np.ones(1), np.zeros(1), np.ones(1)) == {"rmse": 1, "mae": 1, "r2": None}
