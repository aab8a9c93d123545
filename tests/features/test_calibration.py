"""Temperatures and decision rules, on made-up logits whose true probabilities are known."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.optimize import minimize_scalar
from scipy.special import expit, softmax

from phoenix.core.decision import Decision
from phoenix.core.errors import UserError
from phoenix.core.metrics import METRICS, ErrorCosts
from phoenix.features.targets import calibration
from phoenix.features.targets.calibration import fit_temperature
from phoenix.features.targets.classes import ClassTarget
from phoenix.features.targets.regression import RegressionTarget
from phoenix.features.targets.tags import TagsTarget

TWO, THREE = ClassTarget("y", ("a", "b"), 1), ClassTarget("y", ("a", "b", "c"), None)
TAGS = TagsTarget("y", ("a", "b"))


def sample(target, rows, seed=0):
    """Returns calibrated logits, in which each choice is rarer than the last, and labels drawn from them."""
    rng = np.random.default_rng(seed)
    logits = rng.normal(size=(rows, target.outputs)) - 2.5 * np.arange(target.outputs)
    if target.is_multilabel:
        return logits, (rng.random(logits.shape) < expit(logits)).astype(np.int8)
    return logits, (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)


def temperature(target, logits, labels, weights=None, groups=None):
    weights = np.ones(len(labels)) if weights is None else weights
    return fit_temperature(
        target, logits, labels, weights, np.arange(len(labels)) if groups is None else groups
    )


def ruled(target, metric, logits, labels, were_balanced=False):
    rule = target.best_rule(
        METRICS[metric], logits, labels, np.ones(len(labels)), were_balanced=were_balanced
    )
    return replace(target, decision=rule)


def score(target, metric, logits, labels):
    return target.score(labels, logits, np.ones(len(labels)))[metric]


@pytest.mark.parametrize("target", [TWO, THREE, TAGS])
@pytest.mark.parametrize("sureness", [0.5, 3])
def test_the_temperature_undoes_too_much_or_too_little_confidence(target, sureness):
    logits, labels = sample(target, 4000)
    assert temperature(target, sureness * logits, labels) == pytest.approx(sureness, rel=0.08)


def test_calibrated_logits_are_nearly_always_left_alone():
    assert sum(temperature(TWO, *sample(TWO, 500, seed)) != 1 for seed in range(40)) <= 4


def test_each_part_gets_the_best_temperature_of_the_others_however_far_apart_they_are():
    logits, labels = sample(TWO, 1000)
    parts = np.arange(1000) % 5
    logits, tried = logits * np.array([1, 1, 2, 0.5, 12])[parts, None], {}

    def losses(log):
        return np.bincount(parts, TWO.loss(logits / np.exp(log), labels))

    def try_one(log):
        return tried.setdefault(log, losses(log)).sum()

    minimize_scalar(try_one, bounds=np.log([0.25, 20]), options={"xatol": 0.005})
    found = calibration._cross_fitted(tried, try_one)
    fits = [minimize_scalar(lambda log, own=own: np.delete(losses(log), own).sum()) for own in range(5)]
    assert found == pytest.approx([np.exp(fit.x) for fit in fits], rel=0.005)
    assert len(tried) < 30  # A fit for each part would make it about 70.


def test_copies_of_a_row_are_no_further_evidence():
    logits, labels = sample(TWO, 100)
    copies = np.repeat(np.arange(100), 50)
    assert temperature(TWO, 1.2 * logits[copies], labels[copies]) != 1
    assert temperature(TWO, 1.2 * logits[copies], labels[copies], groups=copies) == 1


def test_rows_count_by_their_weights():
    logits, labels = sample(TWO, 4000)
    is_heavy = np.arange(4000) % 2 == 0
    logits[is_heavy] *= 3
    assert temperature(TWO, logits, labels, np.where(is_heavy, 1, 1e-4)) == pytest.approx(3, rel=0.1)


@pytest.mark.parametrize("positive", [0, 1])
def test_the_threshold_of_costs_is_near_the_one_that_theory_gives(positive):
    target, (logits, labels) = replace(TWO, positive=positive), sample(TWO, 20_000)
    target = replace(target, costs=target.cost_matrix(ErrorCosts(false_positive=1, false_negative=3)))
    assert ruled(target, "cost", logits, labels).decision.thresholds == pytest.approx([1 / 4], abs=0.05)


@pytest.mark.parametrize("target", [TWO, THREE, TAGS])
@pytest.mark.parametrize("metric", ["f1", "balanced_accuracy", "mcc"])
def test_a_rule_beats_the_argmax_on_new_rows_and_leaves_the_probabilities(target, metric):
    chosen, new = ruled(target, metric, *sample(target, 3000)), sample(target, 20_000, seed=1)
    assert score(chosen, metric, *new) > score(target, metric, *new) + 0.005
    np.testing.assert_array_equal(chosen.probabilities(new[0]), target.probabilities(new[0]))


def test_a_threshold_from_few_rows_beats_their_best_cut_on_new_rows():
    logits, labels = sample(TWO, 5000, seed=99)
    new, gains = softmax(logits, axis=1)[:, 1], []

    def f1(given, truth, threshold):
        return 2 * (truth & (given > threshold)).sum() / (truth.sum() + (given > threshold).sum())

    for seed in range(40):
        few, truth = sample(TWO, 200, seed)
        given = softmax(few, axis=1)[:, 1]
        cut = max(given - 1e-9, key=lambda threshold: f1(given, truth, threshold))
        (ours,) = ruled(TWO, "f1", few, truth).decision.thresholds
        gains.append(f1(new, labels, ours) - f1(new, labels, cut))
    assert np.mean(gains) > 0.003


def test_classes_that_are_apart_are_cut_midway_and_an_absent_tag_keeps_a_half():
    labels = np.column_stack([np.arange(50) < 5, np.zeros(50)])
    logits = np.column_stack([np.where(labels[:, 0], 1.0, -5.0), np.full(50, -9.0)])
    assert ruled(TAGS, "f1", logits, labels).decision.thresholds == pytest.approx([expit(-2), 0.5], abs=0.01)


@pytest.mark.parametrize("were_balanced", [False, True])
def test_a_cost_matrix_predicts_the_class_of_the_lowest_expected_cost(were_balanced):
    target = replace(THREE, costs=THREE.cost_matrix(ErrorCosts(pairs=(("C", "a", 30), ("b", "a", 4)))))
    assert target.costs == ((0, 1, 1), (4, 0, 1), (30, 1, 0))
    logits, labels = sample(THREE, 5000)
    cheapest = (softmax(logits, axis=1) @ target.costs).argmin(axis=1)
    logits -= were_balanced * np.log(np.bincount(labels))
    chosen = ruled(target, "cost", logits, labels, were_balanced)
    assert np.mean(chosen.decide(chosen.probabilities(logits)) == cheapest) > 0.995
    paid = np.array(target.costs)[labels, cheapest].mean()
    assert score(chosen, "cost", logits, labels) == pytest.approx(paid, rel=0.01)


def test_the_cost_of_tags_is_summed_over_a_row():
    target = replace(TAGS, costs=TAGS.cost_matrix(ErrorCosts(false_positive=2, false_negative=5)))
    assert score(target, "cost", np.array([[1.0, -1], [1, 1]]), np.array([[0, 1], [1, 1]])) == (2 + 5) / 2


@pytest.mark.parametrize(
    ("target", "costs", "message"),
    [
        (THREE, ErrorCosts(false_negative=3), "for two classes"),
        (THREE, ErrorCosts(pairs=(("a", "d", 1),)), 'no class "d"'),
        (TAGS, ErrorCosts(pairs=(("a", "b", 1),)), "has tags"),
    ],
)
def test_costs_that_do_not_fit_the_label_are_refused(target, costs, message):
    with pytest.raises(UserError, match=message):
        target.cost_matrix(costs)


@pytest.mark.parametrize(("slope", "expected"), [(0.4, 2.5), (0.96, 1), (1.5, 1)])
def test_a_regression_is_shrunk_only_if_it_overshoots_by_much(slope, expected):
    rng, target = np.random.default_rng(0), RegressionTarget("y", 50, 10)
    logits = rng.normal(size=(4000, 1))
    labels = 50 + 10 * (slope * logits[:, 0] + rng.normal(0, 0.5, 4000))
    found = temperature(target, logits, labels)
    assert found == pytest.approx(expected, rel=0.05)
    shrunk = replace(target, decision=Decision(found)).predictions(np.array([[0.0], [1]]))["prediction"]
    assert shrunk == pytest.approx([50, 50 + 10 / found])


def test_a_few_rows_without_an_error_do_not_make_a_model_surer():
    labels = np.arange(150) % 2
    assert temperature(TWO, 3.5 * np.eye(2)[labels], labels) == 1
