"""The same customers this week and last: faults that leave every histogram intact."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from evalcore.rules.batch import Batch, Categories, positions
from evalcore.rules.records.checks import Check, Finding
from evalcore.stats.drift import rank_correlation
from evalcore.stats.estimate import Estimate

SAMPLE_ROWS = 20_000  # the first rows in key order: enough for a correlation to within 0.015
_FEWEST_SHARED = 30
_NEARLY_ALL = 0.995


@dataclass(frozen=True)
class Pairing:
    """A sample of the customers in both batches, row for row."""

    now: Batch
    before: Batch
    overlap: float  # their share of the larger sample
    days: int

    @property
    def enough(self) -> bool:
        return len(self.now) >= _FEWEST_SHARED


def pair(batch: Batch, previous: Batch, days: int) -> Pairing:
    now, before = batch.keys[:SAMPLE_ROWS], previous.keys[:SAMPLE_ROWS]
    rows, found = positions(before, now)
    usable = (batch.scores[: len(now)][found] >= 0) & (previous.scores[rows] >= 0)
    overlap = int(found.sum()) / max(len(now), len(before), 1)
    return Pairing(batch.take(np.flatnonzero(found)[usable]), previous.take(rows[usable]), overlap, days)


def correlation(pairing: Pairing | None) -> Estimate:
    if pairing is None:
        return Estimate(reason="there is no earlier clean batch")
    if not pairing.enough:
        return Estimate(reason="too few customers are in both batches", denominator=len(pairing.now))
    return rank_correlation(pairing.now.scores, pairing.before.scores)


def copy_faults(digest: str, earlier: Sequence[Check], pairing: Pairing | None, score: str) -> Iterator[Finding]:
    twin = next((check.batch_date for check in earlier if check.data_digest == digest and check.rows), None)
    same_scores = pairing is not None and pairing.enough and pairing.overlap > 0.9 and _same_scores(pairing)
    if twin or (pairing and same_scores and _same_features(pairing)):
        message = f"This batch is a copy of {f'that of {twin}' if twin else 'the last clean one'}. Run the scoring job."
        yield Finding("copied_batch", "pause", message)
    elif same_scores:
        message = "The features have changed since the last clean batch but the scores have not. They may be stale."
        yield Finding("unchanged_scores", "review", message, score)


def calendar_step(pairing: Pairing | None, name: str, known: bool) -> float | None:
    """How far a column moved with the calendar, or None if it is not such a column.

    Tenure, age and running totals never fall for a customer. `known` says that this one has been seen to rise.
    """
    if pairing is None or not pairing.enough or name not in pairing.now.numeric or name not in pairing.before.numeric:
        return 0.0 if known else None
    now, before = pairing.now.numeric[name], pairing.before.numeric[name]
    finite = np.isfinite(now) & np.isfinite(before)
    steps = now[finite] - before[finite]
    if len(steps) < _FEWEST_SHARED or (steps < 0).mean() > 0.02 or not (known or (steps > 0).mean() > 0.1):
        return None
    step = float(np.median(steps))
    in_some_unit = any(abs(step * days - pairing.days) < 0.1 * pairing.days for days in (1, 7, 30.44, 365.25))
    return step if in_some_unit else 0.0


def _same_scores(pairing: Pairing) -> bool:
    """Rows that hold the commonest score in both weeks agree anyway, so they do not count."""
    now, before = pairing.now.scores, pairing.before.scores
    values, counts = np.unique(before, return_counts=True)
    telling = (now != values[counts.argmax()]) | (before != values[counts.argmax()])
    return bool(telling.any() and (now == before)[telling].mean() >= _NEARLY_ALL)


def _same_features(pairing: Pairing) -> bool:
    now, before = pairing.now, pairing.before
    numbers = (
        np.isclose(values, before.numeric[name], rtol=1e-9, atol=0, equal_nan=True)
        for name, values in now.numeric.items()
        if name in before.numeric
    )
    texts = (_texts(c) == _texts(before.categorical[n]) for n, c in now.categorical.items() if n in before.categorical)
    return all(same.mean() >= _NEARLY_ALL for group in (numbers, texts) for same in group)


def _texts(column: Categories) -> np.ndarray:
    return np.array([*column.labels, ""], object)[column.codes]
