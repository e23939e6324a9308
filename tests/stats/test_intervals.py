import numpy as np
import pytest
from statsmodels.stats.multitest import multipletests
from statsmodels.stats.proportion import proportion_confint

from evalcore.stats.estimate import Estimate
from evalcore.stats.intervals import holm, mean_of_overlapping, one_sided_upper, rate


def plain(hits, rows):
    return rate(np.arange(rows) < hits, np.ones(rows), "no rows")


@pytest.mark.parametrize(
    ("hits", "rows", "low", "high"), [(81, 263, 0.2553, 0.3662), (0, 20, 0, 0.1611), (1, 29, 0.0061, 0.1718)]
)
def test_wilson_intervals_are_newcombes(hits, rows, low, high):
    found = plain(hits, rows)
    assert (found.low, found.high) == pytest.approx((low, high), abs=5e-5)
    assert (found.numerator, found.denominator) == (hits, rows)


@pytest.mark.parametrize("hits", [0, 1, 17, 39, 40])
def test_the_one_sided_bound_is_the_top_of_a_90_percent_interval(hits):
    assert one_sided_upper(plain(hits, 40)) == pytest.approx(proportion_confint(hits, 40, 0.1, "wilson")[1])


def test_a_zero_denominator_is_undefined_with_its_reason():
    assert rate(np.array([True]), np.array([0.0]), "no rows") == Estimate(None, None, None, "no rows", 0, 0)


def test_scaling_the_weights_changes_no_interval():
    rng = np.random.default_rng(0)
    hits, weights = rng.random(300) < 0.4, rng.choice([0.0, 1, 5], 300)
    one, other = rate(hits, weights, ""), rate(hits, weights * 37, "")
    assert (one.value, one.low, one.high) == pytest.approx((other.value, other.low, other.high))


@pytest.mark.parametrize("hits", [0, 30])
def test_a_customer_seen_four_times_counts_once(hits):
    labels, customers = np.tile(np.arange(100) < hits, 4), np.tile(np.arange(100, dtype=np.uint64), 4)
    pooled, once = rate(labels, np.ones(400), "", customers=customers), plain(hits, 100)
    assert (pooled.low, pooled.high) == pytest.approx((once.low, once.high))


def test_the_interval_covers_when_the_heavy_weights_sit_on_the_churners():
    rng = np.random.default_rng(1)
    covered = 0
    for _ in range(1000):
        listed = np.arange(2000) < 200
        hits = rng.random(2000) < np.where(listed, 0.6, 0.03)
        found = rate(hits, np.where(listed, 5.0 * (rng.random(2000) < 0.2), 1), "")
        covered += found.low <= 0.087 <= found.high
    assert 925 <= covered <= 975


def test_overlapping_weeks_are_no_surer_together_than_alone():
    week = plain(30, 100)
    mean = mean_of_overlapping([week, week, Estimate(reason="none"), week], "")
    assert (mean.value, mean.low, mean.high) == pytest.approx((week.value, week.low, week.high))


def test_holm_agrees_with_statsmodels():
    p_values = [0.03, 0.001, 0.6, 0.02, 0.02, 0.2]
    assert holm(p_values) == pytest.approx(multipletests(p_values, method="holm")[1])
