"""Intervals for weighted rates and means. Scaling the weights changes none of them."""

from collections.abc import Sequence
from math import exp, log, sqrt
from statistics import NormalDist, fmean

import numpy as np

from evalcore.stats.arrays import Bools, Floats, Keys
from evalcore.stats.estimate import Z95, Estimate


def wilson(share: float, size: float, z: float = Z95) -> tuple[float, float]:
    """Wilson's score interval (1927) for a share observed in an effective sample of `size`."""
    pull = z * z / size
    half = sqrt(pull * share * (1 - share) + pull * pull / 4)
    low, high = (share + pull / 2 - half) / (1 + pull), (share + pull / 2 + half) / (1 + pull)
    return (0.0 if share <= 0 else low), (1.0 if share >= 1 else high)


def effective_size(weights: Floats) -> float:
    """Kish's effective sample size."""
    return float(weights.sum() ** 2 / (weights * weights).sum())


def rate(hits: Bools, weights: Floats, empty: str, *, customers: Keys | None = None) -> Estimate:
    """The weighted share of `hits`, with a Wilson interval on the effective sample size.

    That size comes from the variance that resampling customers gives to first order (Korn and Graubard 1998), and never
    exceeds Kish's. Each row is its own customer unless `customers` says otherwise. If no row carries weight, the
    share is undefined, and `empty` is the reason.
    """
    counted = weights > 0
    hits, weights = hits[counted], weights[counted]
    if not len(weights):
        return Estimate(reason=empty, numerator=0, denominator=0)
    share = float(weights[hits].sum() / weights.sum())
    residuals = weights * (hits - share)
    size_by_rows = effective_size(weights)
    if customers is not None:
        unit = np.unique(customers[counted], return_inverse=True)[1]
        residuals = np.bincount(unit, residuals).astype(np.float64)
        weights = np.bincount(unit, weights).astype(np.float64)
    variance = float((residuals * residuals).sum() / weights.sum() ** 2)
    if variance and 0 < share < 1:
        size = min(size_by_rows, share * (1 - share) / variance)
    else:
        size = min(size_by_rows, effective_size(weights))
    return Estimate(share, *wilson(share, size), numerator=int(hits.sum()), denominator=len(hits))


def one_sided_upper(estimate: Estimate, level: float = 0.95) -> float | None:
    """The one-sided upper bound that goes with a Wilson interval."""
    if estimate.value is None or estimate.low is None or estimate.high is None:
        return None
    bound = estimate.high if estimate.value < 0.5 else estimate.low
    size = Z95**2 * bound * (1 - bound) / (bound - estimate.value) ** 2  # Wilson's bounds solve this equation
    return wilson(estimate.value, size, NormalDist().inv_cdf(level))[1]


def on_logit_scale(value: float, error: float, size: float) -> tuple[float, float]:
    """A 95% interval for a figure between 0 and 1. Where its error vanishes, Wilson's on `size` stands in."""
    if not 1e-9 < value < 1 - 1e-9 or error < 1e-12:
        return wilson(min(max(value, 0), 1), size)
    centre, half = log(value / (1 - value)), min(Z95 * error / (value * (1 - value)), 50)
    return 1 / (1 + exp(half - centre)), 1 / (1 + exp(-half - centre))


def standard_error(estimate: Estimate) -> float:
    """The error that the width of a 95% interval implies."""
    assert estimate.low is not None and estimate.high is not None
    return (estimate.high - estimate.low) / (2 * Z95)


def mean_of_overlapping(estimates: Sequence[Estimate], empty: str) -> Estimate:
    """The mean of batches' estimates that share customers and label days.

    Averaging their bounds treats the batches as perfectly correlated, so the interval is wide enough for any overlap.
    If none of them has an interval, the mean is undefined, and `empty` is the reason.
    """
    known = [
        (estimate.value, estimate.low, estimate.high)
        for estimate in estimates
        if estimate.value is not None and estimate.low is not None
    ]
    if not known:
        return Estimate(reason=empty)
    value, low, high = (fmean(column) for column in zip(*known, strict=True))
    return Estimate(value, low, high)


def two_sided_p(gap: float, error: float) -> float:
    """The normal p-value of a gap with this standard error. With no error it is 1."""
    return 2 * NormalDist().cdf(-abs(gap) / error) if error > 0 else 1.0


def holm(p_values: Sequence[float]) -> list[float]:
    """Holm's (1979) step-down adjustment, in the order given."""
    adjusted = [1.0] * len(p_values)
    highest = 0.0
    for done, index in enumerate(sorted(range(len(p_values)), key=p_values.__getitem__)):
        highest = max(highest, min(1.0, (len(p_values) - done) * p_values[index]))
        adjusted[index] = highest
    return adjusted
