"""A quick version of benchmarks/bootstrap_coverage.py, whose run is long enough to tell 93% from 95%."""

import numpy as np
from scipy.stats import binom

from evalcore.stats import paired_bootstrap

TRIALS = 600


def test_with_repeated_customers_intervals_cover_and_an_equal_challenger_rarely_wins():
    rng, customer = np.random.default_rng(0), np.tile(np.arange(200), 4)
    wins = losses = row_misses = 0
    for trial in range(TRIALS):
        risk, luck, *errors = rng.normal(size=(4, 200))[:, customer] + 0.4 * rng.normal(size=(4, 800))
        columns = risk + luck > 0.8, risk + errors[0], risk + errors[1]
        found = paired_bootstrap(*columns, customer, "roc_auc", 400, trial)["roc_auc"]
        wins, losses = wins + (found.low > 0), losses + (found.high < 0)
        if trial < 100:
            by_rows = paired_bootstrap(*columns, np.arange(800), "roc_auc", 200, trial)["roc_auc"]
            row_misses += not by_rows.low <= 0 <= by_rows.high
    assert 0.93 <= 1 - (wins + losses) / TRIALS <= 0.97
    assert binom.ppf(0.005, TRIALS, 0.025) <= wins <= binom.ppf(0.995, TRIALS, 0.025)
    assert row_misses > 12
