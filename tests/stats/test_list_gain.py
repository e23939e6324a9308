"""The estimates behind the threshold advice."""

from statistics import NormalDist

import numpy as np
import pytest

from evalcore.stats.list_gain import completed_labels, joint_multiplier, totals


def test_with_no_contact_the_completed_labels_are_the_labels():
    rng = np.random.default_rng(0)
    scores, churned = rng.random(500).round(1), rng.random(500) < 0.3
    assert completed_labels(scores, churned, np.ones(500)) == pytest.approx(churned.astype(float))


def test_under_contact_they_give_the_churn_that_a_list_would_have_had():
    rng = np.random.default_rng(0)
    scores = rng.random(40_000)
    would_churn, listed, held = rng.random(40_000) < scores, scores > 0.5, rng.random(40_000) < 0.2
    weights = np.where(listed, 5.0 * held, 1)
    seen = would_churn & (weights > 0)  # contact saves everybody
    top = scores > 0.3
    assert completed_labels(scores, seen, weights)[top].mean() == pytest.approx(would_churn[top].mean(), abs=0.015)


def test_five_customers_who_all_stayed_do_not_prove_a_loss():
    total = totals(np.full((1, 5), -10.0), np.full((1, 5), 50.0))
    assert total.values[0] == -50 and total.errors[0] > 50


def test_the_allowance_for_a_search_follows_how_unlike_the_candidates_are():
    sidak = NormalDist().inv_cdf((1 + 0.95**0.1) / 2)
    assert joint_multiplier(np.eye(10)) == pytest.approx(sidak, abs=0.03)
    assert joint_multiplier(np.ones((10, 10))) == pytest.approx(1.96, abs=0.03)
