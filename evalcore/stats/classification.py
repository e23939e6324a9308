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


@dataclass(frozen=True)
class Ranked:
    """A batch's labels on its ranking."""

    weights: Tally
    squares: Tally  # of the weights
    churners: int
    rows: int

    @property
    def one_class(self) -> str | None:
        return "no churner" if not self.churners else "only churners" if self.churners == self.rows else None

    def estimate(self, value: float, by_positive: Floats, by_negative: Floats) -> Estimate:
        """`value`, with the interval that its derivatives on each level imply."""
        error = sqrt((self.squares.positives * by_positive**2).sum() + (self.squares.negatives * by_negative**2).sum())
        smaller_class = max(1, min(self.churners, self.rows - self.churners))
        low, high = on_logit_scale(value, error, smaller_class)
        return Estimate(value, low, high, numerator=self.churners, denominator=self.rows)


def ranked(order: Ranking, labels: Bools, weights: Floats) -> Ranked:
    counted = weights > 0
    totals, squares = tally(order, labels, weights), tally(order, labels, weights * weights)
    return Ranked(totals, squares, int((labels & counted).sum()), int(counted.sum()))


def roc_auc(batch: Ranked) -> Estimate:
    if batch.one_class:
        return Estimate(reason=f"{batch.one_class} to rank", numerator=batch.churners, denominator=batch.rows)
    counts = batch.weights
    value, positives, negatives = float(ranking.roc_auc(counts)), counts.positives.sum(), counts.negatives.sum()
    beats = 1 - (np.cumsum(counts.negatives) - counts.negatives / 2) / negatives
    beaten = ranking.positives_above(counts) / positives
    return batch.estimate(value, (beats - value) / positives, (beaten - value) / negatives)


def average_precision(batch: Ranked) -> Estimate:
    if not batch.churners:
        return Estimate(reason="no churner to rank", numerator=0, denominator=batch.rows)
    counts = batch.weights
    value, positives = float(ranking.average_precision(counts)), counts.positives.sum()
    precision = ranking.precisions(counts)
    pull = ratio(counts.positives, np.cumsum(counts.positives + counts.negatives), undefined=0)
    lifts, drags = (np.cumsum(each[::-1])[::-1] for each in (pull * (1 - precision), pull * precision))
    return batch.estimate(value, (precision + lifts - value) / positives, -drags / positives)


def brier(scores: Floats, labels: Bools, weights: Floats) -> Estimate:
    if not weights.any():
        return Estimate(reason="no row carries weight")
    losses, shares = (scores - labels) ** 2, weights / weights.sum()
    value = float((shares * losses).sum())
    rows = int(np.count_nonzero(weights))
    return Estimate(value, *on_logit_scale(value, _norm(shares * (losses - value)), rows), denominator=rows)


def brier_skill(scores: Floats, labels: Bools, weights: Floats) -> Estimate:
    """1 − Brier / (Brier of always predicting the batch's own churn rate)."""
    if not (weights[labels].any() and weights[~labels].any()):
        return Estimate(reason="needs both churners and others")
    shares = weights / weights.sum()
    losses, naive_losses = (scores - labels) ** 2, (shares[labels].sum() - labels) ** 2
    naive = float((shares * naive_losses).sum())
    relative = float((shares * losses).sum()) / naive
    half = Z95 * _norm(shares * (losses - relative * naive_losses)) / naive
    return Estimate(1 - relative, 1 - relative - half, min(1.0, 1 - relative + half))


def predicted_rate(scores: Floats, weights: Floats) -> float | None:
    return float((scores * weights).sum() / weights.sum()) if weights.any() else None


def observed_expected(scores: Floats, labels: Bools, weights: Floats) -> Estimate:
    """Observed churn over the churn that the scores add up to."""
    expected = predicted_rate(scores, weights)
    if not expected:
        return Estimate(reason="the scores expect no churn")
    return rate(labels, weights, "no row carries weight").through(lambda observed: observed / expected)


def _norm(values: Floats) -> float:
    return sqrt((values * values).sum())
