"""Summarises a batch's columns, and reads bin shares back from such summaries."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from evalcore.config.schema import Features
from evalcore.config.scores import SCORE_RANGES
from evalcore.rules.batch import Categories, Delivery
from evalcore.rules.records.checks import ColumnProfile, Profile
from evalcore.stats.arrays import Floats

_ANY = (-1e300, 1e300)  # anything beyond counts as infinite, so differences cannot overflow
_LABELS_KEPT = 300
_MOST_SORTED = 2**20  # values of a column. In key order, its first ones are a random sample
_PERCENTS = np.arange(101)
_SAME = 1e-6  # values closer than this, relatively, are one value


def profile(delivery: Delivery, score_column: str, features: Features, threads: int | None = None) -> Profile:
    """The distribution of the score and of each feature. By default it takes every core."""
    import pyarrow as pa

    batch, unreadable = delivery.batch, {cells.column: cells.count for cells in delivery.unreadable}
    with ThreadPoolExecutor(threads or pa.cpu_count()) as pool:
        lowest, highest = SCORE_RANGES[batch.score_is]
        score = pool.submit(_numbers, score_column, batch.scores, unreadable.get(score_column, 0), lowest, highest)
        columns = [
            pool.submit(_numbers, name, values, unreadable.get(name, 0), *features.ranges.get(name, _ANY))
            for name, values in batch.numeric.items()
        ]
        columns += [pool.submit(_categories, name, column) for name, column in batch.categorical.items()]
    return Profile(score.result(), tuple(column.result() for column in columns))


def history_of(name: str, profiles: Sequence[Profile]) -> list[ColumnProfile]:
    """One feature's profile in each of these batches that has it."""
    columns = [batch.feature(name) for batch in profiles]
    return [column for column in columns if column and column.rows]


def usual_blank_share(before: Sequence[ColumnProfile]) -> float | None:
    """The lower median of the blank shares, so that one blank week does not move it."""
    shares = sorted(column.blank / column.rows for column in before if column.rows)
    return shares[(len(shares) - 1) // 2] if shares else None


def _numbers(name: str, values: Floats, unreadable: int, low: float, high: float) -> ColumnProfile:
    """The counts and both extremes are exact. The percentiles of a very long column are those of a sample."""
    blank, valid = -unreadable, 0
    least, most = np.inf, -np.inf
    sample = []
    for first in range(0, len(values), _MOST_SORTED):
        some = values[first : first + _MOST_SORTED]
        lowest, highest = some.min(), some.max()
        if not low <= lowest <= highest <= high:  # both are NaN if any value is
            blank += int(np.count_nonzero(np.isnan(some)))
            some = some[(some >= low) & (some <= high)]
            lowest, highest = some.min(initial=np.inf), some.max(initial=-np.inf)
        if valid < _MOST_SORTED:
            sample.append(some)
        valid, least, most = valid + len(some), min(least, lowest), max(most, highest)
    invalid = len(values) - blank - valid
    if not valid:
        return ColumnProfile(name, len(values), blank, invalid, 0)
    ordered = np.concatenate(sample)
    ordered.sort()
    ordered[0], ordered[-1] = least, most
    knots = np.unique(ordered[np.maximum(-(-_PERCENTS * len(ordered) // 100) - 1, 0)])
    under, upto = (np.searchsorted(ordered, knots, side) * valid // len(ordered) for side in ("left", "right"))
    summary = (tuple(part.tolist()) for part in (knots, under, upto))
    return ColumnProfile(name, len(values), blank, invalid, int((upto - under).max()), *summary)


def _categories(name: str, column: Categories) -> ColumnProfile:
    counts = column.counts()
    kept = [n for n in np.argsort(-counts, kind="stable")[:_LABELS_KEPT] if counts[n]]
    return ColumnProfile(
        name,
        rows=len(column.codes),
        blank=len(column.codes) - int(counts.sum()),
        invalid=0,
        commonest=int(counts.max(initial=0)),
        labels=tuple(column.labels[n] for n in kept),
        counts=tuple(counts[kept].tolist()),
    )


def count_upto(column: ColumnProfile, points: Floats) -> Floats:
    """How many valid values are at most each point: exact at ties and percentiles, linear between them."""
    if not column.knots:
        return np.zeros(len(points))
    knots, under, upto = np.array(column.knots), np.array(column.under), np.array(column.upto)
    passed = np.searchsorted(knots, points, "right")
    left, right = np.maximum(passed - 1, 0), np.minimum(passed, len(knots) - 1)
    between = left < right
    along = np.divide(points - knots[left], knots[right] - knots[left], out=np.zeros(len(points)), where=between)
    return np.where(passed == 0, 0, upto[left] + along * (under[right] - upto[left]))


def percentile(column: ColumnProfile, share: float) -> float:
    """The lowest stored value that at least this share of the valid values reach up to."""
    return column.knots[int(np.searchsorted(column.upto, share * column.valid))]


def decile_edges(reference: Sequence[ColumnProfile]) -> Floats:
    """Bin edges frozen from the reference. Each lies between two of its values, so rounding moves no tied mass."""
    knots = np.unique(np.concatenate([column.knots for column in reference]))
    if not len(knots):
        return knots
    distinct = np.diff(knots) > _SAME * np.maximum(np.abs(knots[1:]), _SAME * 1e4)
    gaps = ((knots[:-1] + knots[1:]) / 2)[distinct]
    if not len(gaps):
        return np.asarray(knots[0] + _SAME * max(abs(knots[0]), 1) * np.array([-1.0, 1.0]))
    below = sum(count_upto(column, gaps) for column in reference) / sum(column.valid for column in reference)
    nearest = np.abs(np.subtract.outer(below, np.arange(1, 10) / 10)).argmin(axis=0)
    return np.asarray(gaps[np.unique(nearest)])


def number_counts(column: ColumnProfile, edges: Floats) -> Floats:
    """Rows in each bin, with open ends, and last those with no valid value."""
    return np.diff([0, *count_upto(column, edges), column.valid, column.rows])


def category_counts(column: ColumnProfile, labels: Sequence[str]) -> Floats:
    """Rows with each label, then with any other, and last the blanks."""
    known = dict(zip(column.labels, column.counts, strict=True))
    counts = [known.get(label, 0) for label in labels]
    return np.array([*counts, column.valid - sum(counts), column.blank], np.float64)
