import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics

from evalcore.stats import classification as ours
from evalcore.stats.intervals import standard_error
from evalcore.stats.ranking import rank


def figures(scores, labels, weights):
    ranked = ours.ranked(rank(scores), labels, weights)
    return {
        "roc_auc": ours.roc_auc(ranked),
        "average_precision": ours.average_precision(ranked),
        "brier": ours.brier(scores, labels, weights),
        "brier_skill": ours.brier_skill(scores, labels, weights),
        "observed_expected": ours.observed_expected(scores, labels, weights),
    }


def oracle(scores, labels, weights):
    return {
        "roc_auc": metrics.roc_auc_score(labels, scores, sample_weight=weights),
        "average_precision": metrics.average_precision_score(labels, scores, sample_weight=weights),
        "brier": metrics.brier_score_loss(labels, scores, sample_weight=weights),
        "brier_skill": metrics.r2_score(labels, scores, sample_weight=weights),
        "observed_expected": (labels * weights).sum() / (scores * weights).sum(),
    }


@pytest.mark.parametrize(("marker", "area"), [("wfns", 0.8236789), ("s100b", 0.7313686), ("ndka", 0.6119580)])
def test_roc_auc_is_procs_on_asah(shared_data, marker, area):
    data = pd.read_csv(shared_data / "asah.csv.gz")
    ranked = ours.ranked(rank(data[marker].to_numpy(float)), (data["outcome"] == "Poor").to_numpy(), np.ones(len(data)))
    assert ours.roc_auc(ranked).value == pytest.approx(area, abs=1e-7)


@given(st.lists(st.tuples(st.sampled_from([0.1, 0.2, 0.5, 0.9]), st.booleans(), st.integers(0, 4)), max_size=30))
def test_every_figure_equals_scikit_learn_on_literally_repeated_rows(rows):
    scores, labels, counts = map(np.array, zip(*rows, (0.3, True, 1), (0.3, False, 1), strict=True))
    expected = oracle(np.repeat(scores, counts), np.repeat(labels, counts), np.ones(counts.sum()))
    found = figures(scores, labels, counts.astype(float))
    assert {name: each.value for name, each in found.items()} == pytest.approx(expected)
    assert all(each.low - 1e-9 <= each.value <= each.high + 1e-9 for each in found.values())


def test_the_errors_match_the_spread_over_fresh_samples():
    rng = np.random.default_rng(0)
    runs = []
    for _ in range(400):
        scores = rng.beta(1, 3, 3000).round(2)
        runs.append(figures(scores, rng.random(3000) < scores, rng.choice([0.0, 1, 1, 1, 5], 3000)))
    for name in ("roc_auc", "average_precision", "brier", "brier_skill"):
        claimed = np.mean([standard_error(run[name]) for run in runs])
        assert claimed == pytest.approx(np.std([run[name].value for run in runs]), rel=0.12), name


def test_one_class_has_no_ranking():
    found = figures(np.array([0.1, 0.7]), np.array([False, False]), np.ones(2))
    assert found["roc_auc"].reason == found["average_precision"].reason == "no churner to rank"
    assert found["brier_skill"].value is None
    assert found["brier"].value == pytest.approx(0.25)
