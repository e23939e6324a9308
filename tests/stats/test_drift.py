import numpy as np
import pytest
from scipy import stats

from evalcore.stats.drift import psi, psi_by_chance, rank_correlation


def test_psi_is_the_symmetric_divergence():
    one, other = np.array([0.5, 0.3, 0.2]), np.array([0.2, 0.3, 0.5])
    assert psi(one, other, 10_000) == pytest.approx(stats.entropy(one, other) + stats.entropy(other, one))


def test_an_empty_bin_gives_a_finite_psi():
    assert 0.1 < psi(np.array([0.5, 0.5, 0]), np.array([0.9, 0, 0.1]), 500) < 5


def test_the_allowance_for_chance_is_the_chi_squared_quantile():
    assert psi_by_chance(10, 500, 2000) == pytest.approx(stats.chi2.ppf(0.999, 9) * (1 / 500 + 1 / 2000), rel=0.02)


def test_rank_correlation_is_spearmans_with_ties():
    rng = np.random.default_rng(0)
    first = rng.integers(0, 6, 400).astype(float)
    second = (first + rng.normal(0, 2, 400)).round()
    assert rank_correlation(first, second).value == pytest.approx(stats.spearmanr(first, second).statistic)
    assert rank_correlation(first, np.ones(400)).reason == "the scores do not vary"
