"""Ranking and calibration figures of one batch, whose rows are independent customers.

Errors are infinitesimal jackknives: the root sum of squares of each row's weight times the figure's derivative in that
weight. That is what a bootstrap converges to, in one pass. For ROC-AUC it is DeLong's (1988) error.
"""

from dataclasses import dataclass
from math import sqrt

import numpy as np

from evalcore.stats import ranking
from evalcore.stats.arrays import Bools, Floats
from evalcore.stats.estimate import Z95, Estimate
from evalcore.stats.intervals import on_logit_scale, rate
from evalcore.stats.ranking import Ranking, Tally, ratio, tally
from evalcore.stats.reasons import Reason


@dataclass(frozen=True)
class Ranked:
    """A batch's labels on its ranking."""

    weights: Tally
    squares: Tally  # of the weights
    churners: int
    rows: int

    def estimate(self, value: float, by_positive: Floats, by_negative: Floats) -> Estimate:
        """`value`, with the interval that its derivatives on each level imply."""
        error = sqrt((self.squares.positives * by_positive**2).sum() + (self.squares.negatives * by_negative**2).sum())
        smaller_class = max(1, min(self.churners, self.rows - self.churners))
        low, high = on_logit_scale(value, error, smaller_class)
        return Estimate(value, low, high, numerator=self.churners, denominator=self.rows)


def ranked(order: Ranking, labels: Bools, weights: Floats) -> Ranked:
    """Tallies the labels on a ranking once, for `roc_auc` and `average_precision`."""
    counted = weights > 0
    totals, squares = tally(order, labels, weights), tally(order, labels, weights * weights)
    return Ranked(totals, squares, int((labels & counted).sum()), int(counted.sum()))


def roc_auc(batch: Ranked) -> Estimate:
    """The chance that a churner outranks an other, with its interval. Ties count half."""
    if not batch.churners:
        return Estimate(reason=Reason.NO_CHURNER_TO_RANK, numerator=0, denominator=batch.rows)
    if batch.churners == batch.rows:
        return Estimate(reason=Reason.ONLY_CHURNERS, numerator=batch.churners, denominator=batch.rows)
    counts = batch.weights
    value = float(ranking.roc_auc(counts))
    positives, negatives = counts.positives.sum(), counts.negatives.sum()
    # On each level, the share of others that a churner outranks, and the share of churners that outrank an other.
    beats = 1 - (np.cumsum(counts.negatives) - counts.negatives / 2) / negatives
    beaten = ranking.positives_above(counts) / positives
    return batch.estimate(value, (beats - value) / positives, (beaten - value) / negatives)


def average_precision(batch: Ranked) -> Estimate:
    """The mean, over churners, of the precision at their own score, with its interval."""
    if not batch.churners:
        return Estimate(reason=Reason.NO_CHURNER_TO_RANK, numerator=0, denominator=batch.rows)
    counts = batch.weights
    value = float(ranking.average_precision(counts))
    positives = counts.positives.sum()
    precision = ranking.precisions(counts)
    pull = ratio(counts.positives, np.cumsum(counts.positives + counts.negatives), undefined=0)
    # A row changes the precision of every churner on or below its level: a churner lifts it, and an other drags it.
    lifts = _sums_from_below(pull * (1 - precision))
    drags = _sums_from_below(pull * precision)
    return batch.estimate(value, (precision + lifts - value) / positives, -drags / positives)


def brier(scores: Floats, labels: Bools, weights: Floats) -> Estimate:
    """The weighted mean squared error of the scores, with its interval."""
    if not weights.any():
        return Estimate(reason=Reason.NO_WEIGHT)
    losses = (scores - labels) ** 2
    shares = weights / weights.sum()
    value = float((shares * losses).sum())
    rows = int(np.count_nonzero(weights))
    return Estimate(value, *on_logit_scale(value, _norm(shares * (losses - value)), rows), denominator=rows)


def brier_skill(scores: Floats, labels: Bools, weights: Floats) -> Estimate:
    """1 − Brier / (Brier of always predicting the batch's own churn rate)."""
    if not (weights[labels].any() and weights[~labels].any()):
        return Estimate(reason=Reason.ONE_CLASS)
    shares = weights / weights.sum()
    losses = (scores - labels) ** 2
    naive_losses = (shares[labels].sum() - labels) ** 2
    naive = float((shares * naive_losses).sum())
    relative = float((shares * losses).sum()) / naive
    half = Z95 * _norm(shares * (losses - relative * naive_losses)) / naive
    return Estimate(1 - relative, 1 - relative - half, min(1.0, 1 - relative + half))


def predicted_rate(scores: Floats, weights: Floats) -> float | None:
    """The weighted mean score. None if no row carries weight."""
    return float((scores * weights).sum() / weights.sum()) if weights.any() else None


def observed_expected(scores: Floats, labels: Bools, weights: Floats) -> Estimate:
    """Observed churn over the churn that the scores add up to."""
    expected = predicted_rate(scores, weights)
    if not expected:
        return Estimate(reason=Reason.NO_EXPECTED_CHURN)
    return rate(labels, weights, Reason.NO_WEIGHT).through(lambda observed: observed / expected)


def _sums_from_below(by_level: Floats) -> Floats:
    return np.cumsum(by_level[::-1])[::-1]


def _norm(values: Floats) -> float:
    return sqrt((values * values).sum())
