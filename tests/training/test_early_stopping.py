"""Which weights a fold keeps, given made-up logits at each validation."""

from dataclasses import replace

import numpy as np
import pytest
from helpers.toy_training import job, toy_data

from phoenix.training.fold_model import bag_of
from phoenix.training.host_data import HostData
from phoenix.training.jobs import Plan

PLAN = Plan(steps=100, batch_size=16, validate_every=10, patience=2)


def kept(data, logits, **options):
    """Says for each validation until the first fold stops whether it keeps those weights."""
    fold, answers = bag_of(job(), data, replace(PLAN, **options))[0], []
    for one in logits:
        if not fold.done:
            fold.score(one[fold.validation_rows])
            answers.append(fold.validate(PLAN.patience))
    return answers


def with_losses(data, *losses):
    return [data.host.targets[:, None] + np.sqrt(loss) for loss in losses]


def test_the_tolerance_counts_from_the_lowest_loss_and_the_patience_from_the_kept_weights():
    data = toy_data(outputs=1)
    logits = with_losses(data, 1, 1.04, 1.02, 1.04, 1.06, 0.5)
    assert kept(data, logits) == [True, False, False]
    assert kept(data, logits, tolerance=0.03) == [True, False, True, False, False]


def test_a_network_that_is_not_averaged_with_other_folds_gets_no_tolerance():
    data = toy_data(folds=1, outputs=1)
    assert kept(data, with_losses(data, 1, 1.02), tolerance=0.03) == [True, False]


@pytest.mark.parametrize(
    ("rows", "is_asked", "is_kept"), [(900, True, True), (900, False, False), (200, True, False)]
)
def test_better_but_overconfident_logits_are_kept_if_a_temperature_will_correct_them(rows, is_asked, is_kept):
    data = HostData(toy_data(rows=rows).host)

    def right_except_every(row, confidence):
        return confidence * np.eye(3)[(data.host.targets + (np.arange(rows) % row == 0)) % 3]

    logits = right_except_every(5, confidence=2), right_except_every(7, confidence=8)
    assert kept(data, logits, calibrated_loss=is_asked) == [True, is_kept]
