import json
import subprocess
import sys
from dataclasses import asdict

import numpy as np
import pytest
import statsmodels.api as sm
from scipy.special import expit
from scipy.stats import norm

from evalcore.stats.list_rate import WindowSummary, fit, score_bands, summarise

SIZE = 8000
SCORES = (np.arange(SIZE) + 0.5) / SIZE
RISK = expit(-4.5 + 1.5 * norm.ppf(SCORES))
LISTED = np.arange(SIZE) >= SIZE - 200


def week(rng):
    """Contact saves every churner whom it reaches, and one listed customer in five is held out."""
    weights = np.where(LISTED, 5.0 * (rng.random(SIZE) < 0.2), 1)
    return (rng.random(SIZE) < RISK) & (weights > 0), weights


def test_the_fit_is_the_logistic_regression_of_statsmodels():
    bands = score_bands(SCORES, *week(np.random.default_rng(0)), LISTED)
    prior = 0.5 / len(bands.sizes)
    counts = np.column_stack([bands.sizes * bands.rates, bands.sizes * (1 - bands.rates)]) + prior
    design = sm.add_constant(bands.normal_scores)
    oracle = sm.GLM(counts, design, family=sm.families.Binomial()).fit(tol=1e-12).get_prediction(design[:1])
    rate, variance, _ = fit(bands)
    assert (rate, variance) == pytest.approx((oracle.predicted_mean[0], oracle.se_mean[0] ** 2), rel=1e-5)


def test_the_churn_rate_is_the_weighted_mean_of_statsmodels_with_its_robust_error():
    churned, weights = week(np.random.default_rng(1))
    counted = weights > 0
    oracle = sm.WLS(churned[counted] * 1.0, np.ones(counted.sum()), weights[counted]).fit(cov_type="HC0")
    summary = summarise(SCORES, churned, weights, listed=LISTED, days=7)
    assert (summary.churn_rate, summary.churn_rate_variance) == pytest.approx((oracle.params[0], oracle.bse[0] ** 2))
    assert (summary.churners, summary.customers, summary.listed) == (churned.sum(), counted.sum(), 200)


def test_the_rate_is_that_without_contact_and_its_errors_are_as_stated():
    rng = np.random.default_rng(2)
    summaries = [summarise(SCORES, *week(rng), listed=LISTED, days=7) for _ in range(2000)]
    mean = {name: np.mean([getattr(summary, name) for summary in summaries]) for name in asdict(summaries[0])}
    seen = np.cov([[summary.fitted_rate, summary.churn_rate] for summary in summaries], rowvar=False)
    assert mean["fitted_rate"] == pytest.approx(RISK[LISTED].mean(), rel=0.04)
    assert mean["fitted_rate_variance"] == pytest.approx(seen[0, 0], rel=0.15)
    assert mean["covariance"] == pytest.approx(seen[0, 1], rel=0.15)
    assert seen[0, 0] < np.var([summary.own_rate for summary in summaries]) / 2


def test_rescaled_scores_scaled_weights_and_row_order_change_nothing():
    rng = np.random.default_rng(3)
    churned, weights = week(rng)
    order = rng.permutation(SIZE)
    plain = summarise(SCORES, churned, weights, listed=LISTED, days=7)
    changed = summarise(SCORES[order] ** 5, churned[order], 3 * weights[order], listed=LISTED[order], days=7)
    assert asdict(changed) == pytest.approx(asdict(plain))


@pytest.mark.parametrize("size", [0, 1, 3, 50])
@pytest.mark.parametrize("tied", [False, True])
def test_any_odd_batch_gives_finite_numbers_that_survive_json(size, tied):
    rng = np.random.default_rng(size)
    scores = np.zeros(size) if tied else rng.random(size)
    masks = [np.zeros(size, bool), np.ones(size, bool), rng.random(size) < 0.3, scores > 0.8]
    for churned in masks:
        for listed in masks:
            for weights in (np.ones(size), np.zeros(size), 1.0 * ~listed):
                summary = summarise(scores, churned, weights, listed=listed, days=7)
                assert WindowSummary(**json.loads(json.dumps(asdict(summary), allow_nan=False))) == summary
                assert 0 <= summary.fitted_rate <= 1


@pytest.mark.parametrize(("scores", "weights"), [([np.nan, 0], [1, 1]), ([0, 1], [-1, 1]), ([0, 1, 1], [1, 1])])
def test_unusable_rows_are_refused(scores, weights):
    with pytest.raises(ValueError, match="must"):
        summarise(np.array(scores), np.ones(2, bool), np.array(weights), listed=np.ones(2, bool), days=7)


def test_the_early_stop_does_not_load_scipy():
    program = "import sys, evalcore.stats.early_stop; sys.exit('scipy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", program], check=False).returncode == 0
