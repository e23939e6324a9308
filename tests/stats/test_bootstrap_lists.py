from unittest.mock import Mock

import numpy as np
import pytest

from evalcore.stats.bootstrap import run
from evalcore.stats.bootstrap.lists import Lister, Queue, reach, resample_lists
from evalcore.stats.bootstrap.plan import Capacity, Rows
from evalcore.stats.bootstrap.run import Sample, resample


def queue(customer, labels, weights, worth=50.0, cost=10.0):
    return Queue(customer, labels, weights, np.broadcast_to(worth, len(labels)), np.broadcast_to(cost, len(labels)))


def test_with_no_other_policy_every_resample_equals_that_of_the_best_scores_at_the_cap():
    rng = np.random.default_rng(0)
    scores = rng.random(1500)
    rows = Rows(rng.random(1500) < scores, rng.choice([0.0, 1, 5], 1500), np.arange(1500))
    sample = Sample((rows,), customers=1500, resamples=100, seed=3, capacity=Capacity(60, benefit=50, cost=10))
    best = np.argsort(-scores)[: reach(60)]
    (of_lists,) = resample_lists(sample, [Lister([queue(best, rows.labels[best], rows.weights[best])])], 60)
    for metric, expected in resample(sample, [[scores]], ["precision", "gain"])[0].items():
        assert of_lists[metric].observed == pytest.approx(expected.observed)
        assert of_lists[metric].draws == pytest.approx(expected.draws)


def test_a_short_list_counts_each_customers_own_terms_and_an_empty_one_gains_nothing():
    labels, weights = np.array([True, False, True]), np.ones(3)
    short = queue(np.arange(3), labels, weights, worth=np.array([100.0, 70, 20]), cost=np.array([1.0, 2, 3]))
    empty = queue(np.arange(0), labels[:0], weights[:0])
    (figures,) = resample_lists(Sample((), customers=50, resamples=100, seed=0), [Lister([short, empty, None])], 10)
    np.testing.assert_allclose(figures["gain"].observed, [114, 0, np.nan])
    np.testing.assert_allclose(figures["precision"].observed, [2 / 3, np.nan, np.nan])
    assert not figures["gain"].draws[1].any()


def test_several_models_scores_and_lists_share_one_pass_of_draws(monkeypatch):
    rng = np.random.default_rng(0)
    risk = rng.random(6000)
    rows = Rows(rng.random(6000) < risk, np.ones(6000), np.arange(6000))
    sample = Sample((rows,), customers=6000, resamples=50, seed=3)
    models, apart = [], []
    for scores in (risk, rng.random(6000)):
        best = np.argsort(-scores)[: reach(60)]
        queues = [queue(best, rows.labels[best], rows.weights[best])]
        models.append(Lister(queues, [scores]))
        apart.append(
            {**resample(sample, [[scores]], ["roc_auc"])[0], **resample_lists(sample, [Lister(queues)], 60)[0]}
        )
    monkeypatch.setattr(run, "draw", Mock(wraps=run.draw))
    together = resample_lists(sample, models, 60, metrics=["roc_auc"])
    assert run.draw.call_count == 3
    for figures, expected in zip(together, apart, strict=True):
        assert figures.keys() == expected.keys()
        for metric in expected:
            np.testing.assert_array_equal(figures[metric].draws, expected[metric].draws)
