"""The surrogate uses what other tables have shown, and gives it up where its own trials disagree."""

import numpy as np
import pytest
from helpers.landscapes import RATE, space

from phoenix.planning.bundled import bundled_file
from phoenix.planning.config import search_space
from phoenix.spec.files import read_spec
from phoenix.strategies.surrogates.gaussian_process import GaussianProcess
from phoenix.strategies.surrogates.prior import Prior, design_matrix, terms_of

TOWERS = space("ABCD", 1, 2)


def points(*towers, rate=RATE.default):
    return TOWERS.encode_all([TOWERS.candidate(tuple(one), {"learning_rate": rate}) for one in towers])


def prior_of(**effects):
    return Prior([("block", block) for block in effects], np.array(list(effects.values()), float))


def predicted(prior, seen, *towers):
    model = GaussianProcess(TOWERS.grid, points(*seen), np.array(list(seen.values()), float), prior)
    return model.predict(points(*towers))[0]


def test_a_block_counts_by_its_share_of_the_tower_and_an_unknown_one_for_nothing():
    terms = [("block", "A"), ("block", "B"), ("depth", 2), ("learning_rate", 0.008), ("flip", 0.5)]
    assert design_matrix(terms, TOWERS.grid, points("A", "AB", "ZB", rate=0.008)).tolist() == [
        [1, 0, 0, 1, 0],
        [0.5, 0.5, 1, 1, 0],
        [0, 0.5, 1, 1, 0],
    ]


@pytest.mark.parametrize("sign", [1, -1])
def test_the_mean_orders_blocks_that_no_trial_has_had(sign):
    c, d = predicted(prior_of(C=[sign], D=[-sign]), {"AA": 0.5, "BB": -0.5}, "CC", "DD")
    assert c - d == pytest.approx(2 * sign, abs=1e-3)


@pytest.mark.parametrize("sign", [1, -1])
def test_a_component_carries_a_result_over_to_the_blocks_that_go_with_it(sign):
    prior = prior_of(A=[0, 1], B=[0, -1], C=[0, 1], D=[0, -1])
    c, d = predicted(prior, {"AA": sign, "BB": -sign}, "CC", "DD")
    assert 1 < sign * (c - d) < 2


def test_the_trials_overrule_a_wrong_mean():
    a, b = predicted(prior_of(A=[-0.5], B=[0.5]), {"AA": 1, "BB": -1, "AC": 0.5, "BC": -0.5}, "AD", "BD")
    assert b < a


def test_the_bundled_prior_knows_the_bundled_space_for_tables():
    settings = read_spec(bundled_file("table.pbtxt")).settings
    searched = [one for one in search_space(settings, None).grid.variables if len(one.values) > 1]
    terms = {term for one in searched if one.name != "shared_members" for term in terms_of(one)}
    assert set(Prior.named(settings.auto.prior).terms) == terms
