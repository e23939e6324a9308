"""Builds a batch's list, or takes the submitted one."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import date
from math import sqrt

import numpy as np

from evalcore.rules.batch import Batch, among
from evalcore.rules.contact.holdout import draw
from evalcore.stats.arrays import Bools, Floats, Ints, Keys
from evalcore.stats.estimate import Z95, Estimate
from evalcore.stats.reasons import Reason


@dataclass(frozen=True)
class Selection:
    rows: Ints  # best first
    eligible: int  # customers at or above the threshold and outside the cooldown
    cooling: int  # at or above the threshold, but inside the cooldown
    listed_under_threshold: int = 0  # of a submitted list
    listed_in_cooldown: int = 0


def as_keys(keys: Collection[int]) -> Keys:
    """Customers' keys as an array."""
    return np.fromiter(keys, np.uint64, len(keys))


def best_first(values: Floats, keys: Keys, candidates: Bools, places: int, batch_date: date) -> Ints:
    """The best `places` candidates. Ties break on a hash of the batch date and the customer, which knows no label."""
    rows = np.flatnonzero(candidates)
    if len(rows) > places > 0:
        rows = rows[values[rows] >= np.partition(values[rows], -places)[-places]]
    return rows[np.lexsort((draw(keys[rows], f"tie {batch_date}"), -values[rows]))][:places]


def select(batch: Batch, batch_date: date, *, threshold: float, cap: int, cooling: Keys) -> Selection:
    """The best customers up to the cap. A submitted list is never trimmed: what is wrong with it is counted."""
    valid = batch.valid_scores
    above, resting = valid & (batch.scores >= threshold), among(batch.keys, cooling)
    eligible, cooled = int((above & ~resting).sum()), int((above & resting).sum())
    if batch.listed is None:
        return Selection(best_first(batch.scores, batch.keys, above & ~resting, cap, batch_date), eligible, cooled)
    rows = best_first(np.where(valid, batch.scores, -1), batch.keys, batch.listed, len(batch), batch_date)
    return Selection(
        rows,
        eligible,
        cooled,
        listed_under_threshold=int((~above[rows]).sum()),
        listed_in_cooldown=int(resting[rows].sum()),
    )


def expected_precision(scores: Floats) -> Estimate:
    """The precision that a list should reach if its scores are calibrated, and the range that chance allows."""
    if not len(scores):
        return Estimate(reason=Reason.EMPTY_LIST, denominator=0)
    value, half = float(scores.mean()), Z95 * sqrt((scores * (1 - scores)).sum()) / len(scores)
    return Estimate(value, max(0.0, value - half), min(1.0, value + half), denominator=len(scores))
