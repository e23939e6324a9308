"""How often a list's customers churn if left alone, estimated with the help of the customers ranked beneath them.

Only a list's holdouts show its churn directly, and there are few of them. A curve of churn against rank, fitted to
the list and to the bands of scores below it, measures the same rate more precisely. Only the order of the scores is
used, so a model version that rescales them changes nothing.
"""

from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from evalcore.stats.arrays import Bools, Floats
from evalcore.stats.window_summary import WindowSummary

_BAND_EDGES = np.array([0.005, 0.01, 0.02, 0.035, 0.06, 0.1, 0.16, 0.25, 0.36, 0.5])  # as shares from the top
_NORMAL_SCORES = np.linspace(-6, 6, 241)
_NORMAL_SHARES = np.array([NormalDist().cdf(score) for score in _NORMAL_SCORES])
_PRIOR_COUNT = 0.5  # of churners and of others, spread over the bands, so that the fit is always finite
_RIDGE = 1e-6  # keeps the slope at 0 where all bands have the same score


@dataclass(frozen=True)
class Bands:
    """Groups of customers: first the list, then the others in the top half of the scores, best first."""

    sizes: Floats  # effective (Kish); 0 where nobody carries weight
    rates: Floats
    shares: Floats  # of the whole batch's weight
    normal_scores: Floats  # the mean rank, on the scale of a standard normal


def summarise(scores: Floats, churned: Bools, weights: Floats, *, listed: Bools, days: int) -> WindowSummary:
    """Sums up a batch once its first `days` days are complete. The arrays have a row for each customer.

    `scores` need not be calibrated. `weights` follow the holdout rule for this window.
    `listed` marks the whole list, both arms. Leave out rows whose score is invalid or whose label is excluded.
    """
    if not len(scores) == len(churned) == len(weights) == len(listed):
        raise ValueError("scores, churned, weights and listed must have one row for each customer.")
    if not (np.isfinite(scores).all() and np.isfinite(weights).all() and (weights >= 0).all() and days > 0):
        raise ValueError("Scores and weights must be finite, weights not negative, and days positive.")
    counted = weights > 0
    churners = int((churned & counted).sum())
    churn_rate = churn_rate_variance = fitted_rate = fitted_rate_variance = covariance = own_rate = own_size = 0.0
    if churners:
        churn_rate = float(np.average(churned, weights=weights))
        churn_rate_variance = float(((weights * (churned - churn_rate)) ** 2).sum() / weights.sum() ** 2)
    if churners and listed.any():
        bands = score_bands(scores, churned, weights, listed)
        own_rate, own_size = float(bands.rates[0]), float(bands.sizes[0])
        fitted_rate, fitted_rate_variance, covariance = fit(bands)
    return WindowSummary(
        days=days,
        customers=int(counted.sum()),
        churners=churners,
        churn_rate=churn_rate,
        churn_rate_variance=churn_rate_variance,
        listed=int(listed.sum()),
        fitted_rate=fitted_rate,
        fitted_rate_variance=fitted_rate_variance,
        covariance=covariance,
        own_rate=own_rate,
        own_size=own_size,
    )


def score_bands(scores: Floats, churned: Bools, weights: Floats, listed: Bools) -> Bands:
    """Groups a batch whose list is not empty. Unlisted customers with the same score share a band."""
    _, level, ties = np.unique(scores, return_inverse=True, return_counts=True)
    share_below = (np.cumsum(ties) - ties / 2) / len(scores)
    normal_scores = np.interp(share_below, _NORMAL_SHARES, _NORMAL_SCORES)[level]
    band = np.where(listed, 0, 1 + np.searchsorted(_BAND_EDGES, 1 - share_below)[level])
    used = np.flatnonzero(np.bincount(band)[: len(_BAND_EDGES) + 1])

    def total(values: Floats | None) -> Floats:
        return np.bincount(band, values)[used].astype(np.float64)

    members, weight, squares = total(None), total(weights), total(weights**2)
    return Bands(
        sizes=np.divide(weight**2, squares, out=np.zeros(len(used)), where=weight > 0),
        rates=np.divide(total(weights * churned), weight, out=np.zeros(len(used)), where=weight > 0),
        shares=weight / weights.sum(),
        normal_scores=total(normal_scores) / members,
    )


def fit(bands: Bands) -> tuple[float, float, float]:
    """The list's rate, by logistic regression of the bands' rates on their normal scores.

    Returns that rate, its variance, and its covariance with the whole batch's churn rate.
    """
    position = bands.normal_scores
    prior = _PRIOR_COUNT / len(position)
    trials = bands.sizes + 2 * prior
    events = bands.sizes * bands.rates + prior
    design = np.column_stack([np.ones(len(position)), position - position[0]])  # the intercept is the list's log odds
    penalty = np.diag([0, _RIDGE])
    rates, log_odds = events / trials, np.log(events / (trials - events))
    for _ in range(50):  # iteratively reweighted least squares, starting from the bands' own rates
        precision = trials * rates * (1 - rates)
        information = design.T @ (design * precision[:, None]) + penalty
        coefficients = np.linalg.solve(information, design.T @ (precision * log_odds + events - trials * rates))
        previous, log_odds = log_odds, np.clip(design @ coefficients, -30, 30)
        rates = 1 / (1 + np.exp(-log_odds))
        if np.abs(log_odds - previous).max() < 1e-8:
            break
    spread, errors = rates * (1 - rates), np.linalg.inv(information)[0]
    covariance = spread[0] * ((design @ errors) * spread * bands.shares).sum()
    return float(rates[0]), float(spread[0] ** 2 * errors[0]), float(covariance)
