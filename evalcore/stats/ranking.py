"""The one weighted, tie-aware ranking kernel.

Rows are sorted once into levels, one for each distinct score, best first. Every ranking metric is a function of the
weight of churners and of others on each level, so integer weights equal repeated rows and zero weight equals removal.
The metrics take tallies of shape (levels, ...) and give one value for each trailing index, NaN where undefined.
"""

from dataclasses import dataclass

import numpy as np

from evalcore.stats.arrays import Bools, Floats, Ints


@dataclass(frozen=True)
class Ranking:
    scores: Floats  # distinct, descending
    level: Ints  # each row's index into `scores`


@dataclass(frozen=True)
class Tally:
    positives: Floats
    negatives: Floats


def rank(scores: Floats) -> Ranking:
    distinct, level = np.unique(-scores, return_inverse=True)
    return Ranking(-distinct, level)


def tally(ranking: Ranking, labels: Bools, weights: Floats) -> Tally:
    cells = np.bincount(2 * ranking.level + labels, weights, 2 * len(ranking.scores)).astype(np.float64, copy=False)
    return Tally(cells[1::2], cells[::2])


def ratio(numerator: Floats, denominator: Floats, undefined: float = np.nan) -> Floats:
    out = np.full(np.broadcast_shapes(np.shape(numerator), np.shape(denominator)), undefined)
    np.divide(numerator, denominator, out=out, where=denominator > 0)
    return out


def positives_above(counts: Tally) -> Floats:
    """The weight of churners that outrank each level, with ties counting half."""
    return np.cumsum(counts.positives, axis=0) - counts.positives / 2


def precisions(counts: Tally) -> Floats:
    """Precision of `score >= level` on each level; 0 where nothing is selected, as such a level carries no weight."""
    hits = np.cumsum(counts.positives, axis=0)
    return ratio(hits, hits + np.cumsum(counts.negatives, axis=0), undefined=0)


def roc_auc(counts: Tally) -> Floats:
    """The chance that a churner outranks a non-churner. Ties count half."""
    pairs = counts.positives.sum(axis=0) * counts.negatives.sum(axis=0)
    return ratio((counts.negatives * positives_above(counts)).sum(axis=0), pairs)


def average_precision(counts: Tally) -> Floats:
    """The mean, over churners, of the precision at their own score."""
    return ratio((counts.positives * precisions(counts)).sum(axis=0), counts.positives.sum(axis=0))


def admitted(places: Floats, capacity: float) -> Floats:
    """The share of each level that fits into `capacity` when it takes up `places`. A tied level is shared evenly."""
    before = np.cumsum(places, axis=0) - places
    return np.clip(ratio(capacity - before, places, undefined=0), 0, 1)
