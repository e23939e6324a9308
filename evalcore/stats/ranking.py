"""The one weighted, tie-aware ranking kernel.

Rows are sorted once into levels, one for each distinct score, best first. Every ranking metric is a function of the
weight of churners and of others on each level, so integer weights equal repeated rows and zero weight equals removal.
The metrics take tallies of shape (levels, ...) and give one value for each trailing index, NaN where undefined.
`descend` takes a ranking one stretch at a time, which lets the bootstrap work on many resamples inside the CPU's cache.
A stretch is cut into runs that lie side by side, so that its running totals are a few long vector additions.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from math import gcd, prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from evalcore.stats.arrays import Bools, Floats, Ints

# Single precision is reserved for whole numbers whose total is under 2**24, which it holds exactly.
Weights = NDArray[np.floating[Any]]

SIDE_BY_SIDE = 32  # levels that `_inner` puts in one row. Stretches are fastest with a multiple of this many


@dataclass(frozen=True)
class Ranking:
    """Rows sorted into levels, one for each distinct score."""

    scores: Floats  # distinct, descending
    level: Ints  # each row's index into `scores`


@dataclass(frozen=True)
class Tally:
    """The weight of churners, and of others, on each level."""

    positives: Floats
    negatives: Floats


@dataclass(frozen=True)
class Stretch:
    """Consecutive levels, cut into runs of equal depth. Each tally has the shape (depth, runs, ...).

    So `[1, 0]` is the second level of the first run, and the second run starts at `[0, 1]`. Levels with no churner
    may be merged into the next one's `above`, which changes no metric.
    """

    positives: Weights
    above: Weights | None  # others between the level before and this one
    tied: Weights | None  # others on this level


@dataclass(frozen=True)
class Descent:
    """The sums over a whole ranking that its metrics are made of."""

    positives: Floats
    negatives: Floats
    misordered: Floats  # pairs in which the other outranks the churner; ties count half
    precisions: Floats  # of each churner at its own score

    @property
    def roc_auc(self) -> Floats:
        """The share of pairs of a churner and an other that are in the right order."""
        pairs = self.positives * self.negatives
        return ratio(pairs - self.misordered, pairs)

    @property
    def average_precision(self) -> Floats:
        """The mean of the churners' precisions."""
        return ratio(self.precisions, self.positives)


def rank(scores: Floats) -> Ranking:
    """Sorts the scores into levels, best first."""
    distinct, level = np.unique(-scores, return_inverse=True)
    return Ranking(-distinct, level)


def tally(ranking: Ranking, labels: Bools, weights: Floats) -> Tally:
    """Adds up the rows' weights by level and label."""
    cells = np.bincount(2 * ranking.level + labels, weights, 2 * len(ranking.scores)).astype(np.float64, copy=False)
    return Tally(cells[1::2], cells[::2])


def ratio(numerator: Floats, denominator: Floats, undefined: float = np.nan) -> Floats:
    """Divides element by element, giving `undefined` where the denominator is not over zero."""
    out = np.full(np.broadcast_shapes(np.shape(numerator), np.shape(denominator)), undefined, np.float64)
    np.divide(numerator, denominator, out=out, where=denominator > 0)
    return out


def positives_above(counts: Tally) -> Floats:
    """The weight of churners that outrank each level, with ties counting half."""
    return np.cumsum(counts.positives, axis=0) - counts.positives / 2


def precisions(counts: Tally) -> Floats:
    """Precision of `score >= level` on each level; 0 where nothing is selected, as such a level carries no weight."""
    hits = np.cumsum(counts.positives, axis=0)
    return ratio(hits, hits + np.cumsum(counts.negatives, axis=0), undefined=0)


def descend(stretches: Iterable[Stretch], shape: tuple[int, ...] = ()) -> Descent:
    """Walk down a ranking, best stretch first. `shape` is that of the tallies' trailing axes."""
    positives, negatives, misordered, precision_sum = (np.zeros(shape) for _ in range(4))
    for stretch in stretches:
        if not stretch.positives.size:
            continue
        passed = [part for part in (stretch.above, stretch.tied) if part is not None]
        hits = _running(stretch.positives, positives)
        others = _running(sum(passed[1:], passed[0]), negatives)
        positives[...], negatives[...] = hits[-1, -1], others[-1, -1]
        churners = _by_level(stretch.positives)
        misordered += _inner(churners, _by_level(others))
        if stretch.tied is not None:
            misordered -= _inner(churners, _by_level(stretch.tied)) / 2
        selected = np.add(others, hits, out=others)
        if not selected[0, 0].all():  # where nothing is selected yet there is no hit, and 0 / tiny is 0
            np.maximum(selected, np.finfo(selected.dtype).tiny, out=selected)
        precision = np.divide(hits, selected, out=hits)
        precision_sum += _inner(churners, _by_level(precision))
    return Descent(positives, negatives, misordered, precision_sum)


def roc_auc(counts: Tally) -> Floats:
    """The chance that a churner outranks a non-churner. Ties count half."""
    return _whole(counts).roc_auc


def average_precision(counts: Tally) -> Floats:
    """The mean, over churners, of the precision at their own score."""
    return _whole(counts).average_precision


def admitted(places: Floats, capacity: float) -> Floats:
    """The share of each level that fits into `capacity` when it takes up `places`. A tied level is shared evenly."""
    before = np.cumsum(places, axis=0) - places
    return np.clip(ratio(capacity - before, places, undefined=0), 0, 1)


def within(counts: Tally, places: Floats, capacity: float) -> Tally:
    """The weight of churners and of others in the best `capacity` places."""
    share = admitted(places, capacity)
    return Tally(_inner(share, counts.positives), _inner(share, counts.negatives))


def _whole(counts: Tally) -> Descent:
    every_level_a_run = Stretch(counts.positives[np.newaxis], None, counts.negatives[np.newaxis])
    return descend([every_level_a_run], counts.positives.shape[1:])


def _by_level(values: Weights) -> Weights:
    """A stretch's tally with one axis for all its levels, which are not in the ranking's order."""
    return values.reshape(-1, *values.shape[2:])


def _inner(left: Weights, right: Weights) -> Floats:
    """The sum of products down the levels. Laying levels side by side gives NumPy long rows to vectorise."""
    abreast, trailing = gcd(len(left), SIDE_BY_SIDE), left.shape[1:]
    shape = len(left) // abreast, abreast * prod(trailing)
    sums = np.einsum("ij,ij->j", left.reshape(shape), right.reshape(shape))
    products: Floats = sums.reshape(abreast, *trailing).sum(axis=0, dtype=np.float64)
    return products


def _running(values: Weights, start: Floats) -> Weights:
    """Running totals down the levels of a stretch, from `start`.

    `cumsum` adds one number at a time and holds the GIL, so it only finds the total before each run. From there all
    runs go down together, with one vector addition for each step.
    """
    totals = np.empty(values.shape, np.result_type(values, np.float32))
    before = np.empty_like(totals[0])
    before[0] = start
    values[:, :-1].sum(axis=0, out=before[1:])
    columns = before.reshape(len(before), start.size)
    if start.size % 2 == 0:  # two neighbours are added at once, as the halves of a complex number
        columns = columns.view(np.result_type(columns, np.complex64))
    columns.cumsum(axis=0, out=columns)
    for tallies, total in zip(values, totals, strict=True):
        before = np.add(before, tallies, out=total)
    return totals
