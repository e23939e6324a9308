"""The gains of several lists on the same customers, and the differences between them."""

from dataclasses import dataclass

import numpy as np

from evalcore.stats.arrays import Bools, Floats
from evalcore.stats.estimate import Z95

_ROWS_A_BAND = 40  # with weight
_MOST_BANDS = 40
_DRAWS = 20_000
_UNSEEN_CHURNERS = 2


def completed_labels(scores: Floats, churned: Bools, weights: Floats) -> Floats:
    """A figure for each row whose sum over any list estimates that list's churners, rows without weight included.

    It is the churn rate of the row's band of scores, plus its own weighted departure from that rate: the augmented
    inverse-probability estimator. With weights of 1 it is the label. Only the order of the scores matters.
    """
    seen = np.sort(scores[weights > 0])
    if not len(seen):
        return np.zeros(len(scores))
    bands = min(_MOST_BANDS, max(1, len(seen) // _ROWS_A_BAND))
    edges = np.unique(seen[np.arange(bands) * len(seen) // bands])[1:]
    band = np.searchsorted(edges, scores, "right")
    usual = (np.bincount(band, weights * churned) / np.bincount(band, weights))[band]
    return np.asarray(usual + weights * (churned - usual))


@dataclass(frozen=True)
class Totals:
    """Sums over customers, one for each list."""

    values: Floats
    covariance: Floats

    @property
    def errors(self) -> Floats:
        """The standard error of each."""
        return np.sqrt(np.diag(self.covariance))


def totals(gains: Floats, swings: Floats) -> Totals:
    """Each list's total. Both arrays have a row for each list and a column for each customer.

    The covariance is what resampling customers would give. A handful of customers who all stayed would show next to no
    variance, so each total also gets that of two more churners. `swings` is how far a customer's label moves it.
    """
    squares = swings**2
    spread = squares.sum(axis=1)
    typical = np.divide(spread, np.abs(swings).sum(axis=1), out=np.zeros(len(spread)), where=spread > 0)
    return Totals(gains.sum(axis=1), gains @ gains.T + np.diag(_UNSEEN_CHURNERS * typical**2))


def joint_multiplier(covariance: Floats) -> float:
    """How many standard errors wide the intervals must be for all of them to hold together 95% of the time.

    This is the max-t method: near-copies of one list cost little, and unrelated lists about as much as Bonferroni.
    """
    varying = np.diag(covariance) > 0
    if varying.sum() < 2:
        return Z95
    errors = np.sqrt(np.diag(covariance)[varying])
    correlation = covariance[np.ix_(varying, varying)] / np.outer(errors, errors)
    correlation += 1e-9 * np.eye(len(errors))  # two lists may be the same, and Cholesky needs full rank
    draws = np.random.default_rng(0).multivariate_normal(np.zeros(len(errors)), correlation, _DRAWS, method="cholesky")
    return max(Z95, float(np.quantile(np.abs(draws).max(axis=1), 0.95)))
