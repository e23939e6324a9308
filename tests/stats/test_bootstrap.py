import doctest
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.metrics import average_precision_score, brier_score_loss, roc_auc_score

from evalcore.stats import paired_bootstrap
from evalcore.stats.bootstrap import paired as bootstrap
from evalcore.stats.bootstrap import plan
from evalcore.stats.bootstrap.draws import block_size, draw
from evalcore.stats.bootstrap.plan import METRICS, Capacity, Rows
from evalcore.stats.bootstrap.run import Sample, resample

EVERYTHING = {"metrics": METRICS, "capacity": 20, "benefit": 50, "cost": 10}


def panel(customers=150, weeks=4, seed=0, decimals=12):
    """Labels, two models' scores and the customer of each row. A customer's weeks resemble each other."""
    rng = np.random.default_rng(seed)
    customer = np.tile(np.arange(customers), weeks)
    risk = rng.normal(size=customers)[customer]
    labels = risk + rng.normal(size=customers)[customer] + 0.3 * rng.normal(size=len(risk)) > 0.8
    scores = [
        stats.norm.cdf(risk + noise * rng.normal(size=customers)[customer] + 0.1 * rng.normal(size=len(risk)))
        for noise in (1.0, 0.6)
    ]
    return labels, scores[0].round(decimals), scores[1].round(decimals), customer


def by_duplication(labels, scores, weights, copies, cap):
    """Every metric from scikit-learn and a sorted list, on rows that are literally repeated."""
    labels, scores, weights = (np.repeat(column, copies) for column in (labels, scores, weights))
    last = np.sort(scores)[::-1][:cap][-1]
    listed = np.where(
        scores == last, (min(cap, len(scores)) - (scores > last).sum()) / (scores == last).sum(), scores > last
    )
    hits = (listed * weights * labels).sum()
    precision = hits / (listed * weights).sum()
    return {
        "roc_auc": roc_auc_score(labels, scores, sample_weight=weights),
        "average_precision": average_precision_score(labels, scores, sample_weight=weights),
        "brier": brier_score_loss(labels, scores, sample_weight=weights),
        "precision": precision,
        "recall": hits / (weights * labels).sum(),
        "gain": listed.sum() * (50 * precision - 10),
    }


@pytest.mark.parametrize("decimals", [1, 3, 12])
@pytest.mark.parametrize(
    ("customers", "weights", "cap", "tolerance"),
    [
        (150, [0, 1, 5], 40, 1e-12),
        (40, [1], 999, 1e-12),
        (7000, [0, 1, 1 / 0.3], 40, 1e-11),
        (7000, [0, 1, 5], 40, 2e-6),
    ],
)
def test_a_resample_equals_literal_row_duplication_with_ties_and_top_k(customers, weights, cap, tolerance, decimals):
    labels, scores, _, customer = panel(customers, decimals=decimals)
    weight = np.random.default_rng(1).choice(weights, len(labels)).astype(float)
    sample = Sample((Rows(labels, weight, customer),), customers, 3, 5, Capacity(cap, 50, 10))
    (found,) = resample(sample, [[scores]], METRICS)
    counts = draw(customers, 5, 0, np.float64).astype(int)
    for column in range(3):
        expected = by_duplication(labels, scores, weight, counts[customer, column], cap)
        assert {name: found[name].draws[0, column] for name in METRICS} == pytest.approx(expected, rel=tolerance)
    observed = {name: found[name].observed[0] for name in METRICS}
    assert observed == pytest.approx(by_duplication(labels, scores, weight, 1, cap), rel=1e-11)


@pytest.mark.parametrize("decimals", [3, 12])
@pytest.mark.parametrize(("cells", "cells_per_call"), [(500, 2000), (5000, 10), (30_000, 1)])
def test_how_a_ranking_is_cut_into_stretches_and_runs_changes_no_resample(monkeypatch, cells, cells_per_call, decimals):
    monkeypatch.setattr(plan, "_STRETCH_CELLS", cells)
    monkeypatch.setattr(plan, "_CELLS_PER_CALL", cells_per_call)
    labels, scores, _, customer = panel(1500, decimals=decimals)
    weight = np.ones(len(labels))
    (resampled,) = resample(Sample((Rows(labels, weight, customer),), 1500, 3, 5), [[scores]], METRICS[:2])
    counts = draw(1500, 5, 0, np.float64).astype(int)
    for column in range(3):
        expected = by_duplication(labels, scores, weight, counts[customer, column], 1)
        for name in METRICS[:2]:
            assert resampled[name].draws[0, column] == pytest.approx(expected[name], rel=2e-6)


@pytest.mark.parametrize("customers", [150, 3000])
def test_a_model_against_itself_gives_exactly_zero(customers):
    labels, scores, _, customer = panel(customers)
    for found in paired_bootstrap(labels, scores, scores.copy(), customer, resamples=100, **EVERYTHING).values():
        assert (found.value, found.low, found.high, found.share_positive) == (0, 0, 0, 0)


def test_threads_and_row_order_change_no_digit():
    columns = panel(3000, decimals=3)
    shuffled = [column[np.random.default_rng(0).permutation(12_000)] for column in columns]
    results = [paired_bootstrap(*columns, resamples=130, threads=n, **EVERYTHING) for n in (1, 2, 7)]
    assert results[0] == results[1] == results[2]
    assert paired_bootstrap(*shuffled, resamples=130)["roc_auc"] == results[0]["roc_auc"]
    assert paired_bootstrap(*columns, resamples=130, seed=1)["roc_auc"].low != results[0]["roc_auc"].low


def test_lists_series_and_text_ids_give_the_same_result():
    labels, old, new, customer = panel()
    expected = paired_bootstrap(labels, old, new, customer)
    ids = [f"c{n:05}" for n in customer]
    index = np.arange(len(labels))[::-1]
    assert paired_bootstrap(labels.astype(int).tolist(), old.tolist(), tuple(new), ids) == expected
    for dtype in ("str", "category", object):
        series = pd.Series(labels, index, "boolean"), pd.Series(old, index, "Float64"), pd.Series(new)
        assert paired_bootstrap(*series, pd.Series(ids, dtype=dtype)) == expected


def test_integer_weights_equal_repeated_rows_and_scaling_them_changes_nothing():
    columns = panel()
    weights = np.random.default_rng(0).integers(1, 4, 600)
    weights[:100] = 0
    options = {"metrics": ("roc_auc", "average_precision", "brier"), "resamples": 200}
    repeated = paired_bootstrap(*(np.repeat(column, weights) for column in columns), **options)
    for scale in (1, 0.37):
        for name, found in paired_bootstrap(*columns, weights=weights * scale, **options).items():
            assert (found.value, found.low) == pytest.approx((repeated[name].value, repeated[name].low))


def test_batches_are_averaged_so_that_their_scales_need_not_agree():
    labels, old, new, customer = panel()
    week = np.repeat(np.arange(4), 150)
    sundays = pd.Timestamp("2026-01-04") + pd.to_timedelta(7 * week, "D")
    found = paired_bootstrap(labels, old, new * 10.0**week, customer, batches=sundays)
    weekly = [roc_auc_score(labels[w], new[w]) - roc_auc_score(labels[w], old[w]) for w in week == np.c_[:4]]
    assert found["roc_auc"].value == pytest.approx(np.mean(weekly))
    assert found == paired_bootstrap(labels, old, new, customer, batches=week)


def test_a_customer_gets_one_draw_for_all_weeks():
    once = panel(weeks=1)
    found = paired_bootstrap(*(np.tile(column, 5) for column in once), batches=np.repeat(np.arange(5), 150))["roc_auc"]
    single = paired_bootstrap(*once)["roc_auc"]
    assert (found.low, found.high) == pytest.approx((single.low, single.high))


def test_shuffling_each_weeks_resamples_matches_a_real_row_bootstrap():
    labels, old, new, customer = panel(400)
    week = np.repeat(np.arange(4), 400)
    parts = [week == n for n in range(4)]
    sample = Sample(tuple(Rows(labels[p], np.ones(400), customer[p]) for p in parts), 400, 4000, 0)
    first, second = resample(sample, [[old[p] for p in parts], [new[p] for p in parts]], ["roc_auc"])
    delta = second["roc_auc"] - first["roc_auc"]
    shortcut, honest = delta.by_rows(0).difference(), delta.difference()
    real = paired_bootstrap(labels, old, new, range(1600), resamples=4000, batches=week)["roc_auc"]
    assert shortcut.high - shortcut.low == pytest.approx(real.high - real.low, rel=0.06)
    assert real.high - real.low < 0.7 * (honest.high - honest.low)


@pytest.mark.parametrize("customers", [1, 5, 57, 3000])
def test_draws_are_multinomial(customers):
    counts = np.hstack([draw(customers, 0, block, np.float64) for block in range(60)])
    assert counts.shape == (customers, 60 * block_size(customers))
    assert (counts.sum(axis=0) == customers).all()
    expected = stats.binom.pmf(np.arange(6), customers, 1 / customers)
    shares = np.bincount(counts.astype(int).ravel(), minlength=6)[:6] / counts.size
    assert (abs(shares - expected) <= 4 * np.sqrt(expected / counts.size) + 1e-12).all()
    half = customers // 2
    assert counts[:half].sum(axis=0).var() == pytest.approx(half * (1 - half / customers), rel=0.12)


def test_undefined_resamples_are_counted():
    found = paired_bootstrap([1] + [0] * 49, range(50), range(50, 0, -1), range(50))["roc_auc"]
    assert found.value == 1
    assert found.undefined / 2000 == pytest.approx(0.98**50, abs=0.04)


def test_what_cannot_be_computed_has_a_reason_and_no_number():
    found = paired_bootstrap([0, 0, 0], [0.1, 0.2, 0.3], [0.3, 0.2, 0.1], [1, 2, 3], ["roc_auc", "brier"])
    assert (found["roc_auc"].value, found["roc_auc"].reason) == (None, "needs both churners and others")
    assert found["brier"].value == 0
    alone = paired_bootstrap([0, 1], [0.1, 0.2], [0.3, 0.2], ["a", "a"])["roc_auc"]
    assert (alone.value, alone.low, alone.reason) == (-1, None, "one customer gives no interval")


def test_a_batch_with_one_class_is_left_out_of_the_mean():
    found = paired_bootstrap(
        [1, 0] * 20 + [0] * 5, [0.5] * 45, [1, 0] * 20 + [1] * 5, range(45), batches=[1] * 40 + [2] * 5
    )
    assert (found["roc_auc"].value, found["roc_auc"].undefined) == (0.5, 0)


def test_the_asah_difference_lands_near_delongs_interval(shared_data):
    data = pd.read_csv(shared_data / "asah.csv.gz")
    poor, patient = data.outcome == "Poor", range(len(data))
    for marker, published in {"wfns": 0.8236789, "s100b": 0.7313686, "ndka": 0.6119580}.items():
        over_chance = paired_bootstrap(poor, np.zeros(len(data)), data[marker], patient)["roc_auc"]
        assert over_chance.value + 0.5 == pytest.approx(published, abs=1e-7)
    found = paired_bootstrap(poor, data.s100b, data.wfns, patient)["roc_auc"]
    assert (found.low, found.high) == pytest.approx((0.0104, 0.1742), abs=0.012)


def test_memory_does_not_grow_with_resamples():
    columns, peaks = panel(3000), []
    for resamples in (48, 2000):
        tracemalloc.start()
        paired_bootstrap(*columns, resamples=resamples, threads=1)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.2 * peaks[0]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"labels": [0, 1]}, "`labels` has 2, `champion` has 3"),
        ({"labels": [0, 1, 2]}, "neither 0 nor 1 in 1 of 3 rows, first at index 2"),
        ({"labels": ["no", "yes", "no"]}, "`labels` holds text"),
        ({"champion": [0.1, np.nan, 0.2]}, "`champion` is missing or infinite"),
        ({"challenger": np.ones((3, 2))}, "Pass one column"),
        ({"challenger": [1, 2, 3], "metrics": ["brier"]}, "`challenger` is outside 0 to 1"),
        ({"customers": ["a", None, "b"]}, "`customers` is missing"),
        ({"customers": pd.Series(["a", pd.NA, "b"], dtype="string")}, "`customers` is missing"),
        ({"customers": np.array([1, np.nan, 2])}, "`customers` is missing"),
        ({"customers": ["7", 7, 8]}, "mixes kinds"),
        ({"customers": ["a", "", "b"]}, "`customers` is missing"),
        ({"champion": np.ma.array([0.1, 0.2, 0.3], mask=[0, 1, 0])}, "`champion` has masked values"),
        ({"labels": np.array(1)}, "one value a row"),
        ({"metrics": None}, "Choose from roc_auc"),
        ({"metrics": ["gain"], "capacity": 2, "benefit": "5", "cost": 1}, "`benefit`"),
        ({"customers": "abc"}, "`customers` is a str"),
        ({"customers": None}, "`customers` is a NoneType"),
        ({"weights": [1, -1, 1]}, "`weights` is negative"),
        ({"weights": [0, 0, 0]}, "0 in every row"),
        ({"metrics": ["auc"]}, "Choose from roc_auc"),
        ({"metrics": ["precision"]}, "`capacity`"),
        ({"metrics": ["gain"], "capacity": 2}, "`benefit`"),
        ({"resamples": 0}, "`resamples` is 0"),
        ({"seed": -1}, "`seed` is -1"),
        ({"threads": 1.5}, "`threads` is 1.5"),
        ({"labels": [], "champion": [], "challenger": [], "customers": []}, "no rows"),
    ],
)
def test_bad_input_is_named_with_its_remedy(change, message):
    good = {"labels": [0, 1, 0], "champion": [0.1, 0.2, 0.3], "challenger": [0.3, 0.2, 0.1], "customers": [1, 2, 3]}
    with pytest.raises(ValueError, match=message):
        paired_bootstrap(**good | change)


def test_the_documented_example_runs():
    assert doctest.testmod(bootstrap) == (0, 3)


def test_a_batch_that_carries_no_weight_changes_nothing():
    labels, old, new, customer = panel(weeks=2)
    week = np.repeat([1, 0], 150)
    found = paired_bootstrap(labels, old, new, customer, weights=week, batches=week, **EVERYTHING)
    assert found == paired_bootstrap(labels[:150], old[:150], new[:150], customer[:150], **EVERYTHING)
