"""Stands in for exclusions that a past batch does not record, so that a trial does not promise their gain.

Today's opt-outs cannot be taken off past lists by name: customers often opt out as they leave, so that would take the
churners off. Instead a hash that knows no label leaves out as many as the newest batch excludes at each rank.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from datetime import date

import numpy as np

from evalcore.rules.batch import Batch, OptOuts
from evalcore.rules.contact.exclusions import match
from evalcore.rules.contact.holdout import draw
from evalcore.rules.records.exclusions import Bar
from evalcore.rules.scorecards.trial import PastBatch
from evalcore.stats.arrays import Floats, Ints

# Leavers are not among them: they belong to one batch, and are no lasting share of its customers.
_KINDS = (Bar.COLUMN, Bar.OPTED_OUT, Bar.SHARED_COOLDOWN | Bar.SHARED_HOLDOUT)
_BAND_ENDS = (1, 3, 9)  # ranks by score, in caps
_FEWEST = 100  # customers in the first band, so that its share means something


@dataclass
class StandIns:
    """For each kind of exclusion, the share of the newest batch that it excludes in each band of ranks."""

    cap: int
    shares: dict[Bar, Floats]
    used_on: set[date] = field(default_factory=set)  # the batches that `applied_to` has added any to

    def applied_to(self, past: Iterable[PastBatch]) -> Iterator[PastBatch]:
        """Each batch, with stand-ins for each kind of exclusion that it has nobody of."""
        for batch_date, stored, outcomes in past:
            batch = self.added_to(stored)
            if batch is not stored:
                self.used_on.add(batch_date)
            yield batch_date, batch, outcomes

    def added_to(self, stored: Batch) -> Batch:
        """One batch with its stand-ins, or the very same batch if it needs none."""
        batch = stored
        for kind, shares in self.shares.items():
            if not stored.barred_by(kind).any():
                chances = shares[_bands(stored, self.cap)]
                batch = batch.barring(draw(stored.keys, f"stand-in {kind.value}") < chances, kind)
        return batch


def stand_ins_from(newest: Batch, cap: int, opt_outs: OptOuts | None = None) -> StandIns:
    """`newest` has its exclusions as they are today, or lacks only these `opt_outs`."""
    if opt_outs is not None:
        newest = newest.barring(match(newest, opt_outs.ids).rows, Bar.OPTED_OUT)
    bands, count = _bands(newest, cap), len(_BAND_ENDS) + 1
    sizes = np.maximum(np.bincount(bands, minlength=count), 1)
    shares = {}
    for kind in _KINDS:
        barred = newest.barred_by(kind)
        if barred.any():
            shares[kind] = np.bincount(bands[barred], minlength=count) / sizes
    return StandIns(cap, shares)


def _bands(batch: Batch, cap: int) -> Ints:
    """Each row's band. Rows of one score share a band."""
    scores = np.where(batch.valid_scores, batch.scores, -np.inf)
    ends = np.minimum(np.array(_BAND_ENDS) * max(cap, _FEWEST), len(batch))
    lowest = -np.partition(-scores, ends - 1)[ends - 1]
    return np.searchsorted(-lowest, -scores)
