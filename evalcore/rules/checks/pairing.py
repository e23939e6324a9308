"""This batch beside an earlier one: who is in both, and what became of their scores and features."""

from dataclasses import dataclass
from datetime import date
from typing import TYPE_CHECKING

import numpy as np

from evalcore.rules.batch import Batch, positions
from evalcore.rules.records.checks import Check
from evalcore.stats.arrays import Bools
from evalcore.stats.drift import rank_correlation
from evalcore.stats.estimate import Estimate
from evalcore.stats.reasons import Reason

if TYPE_CHECKING:
    import pyarrow as pa

SAMPLE_ROWS = 20_000  # the first rows in key order: enough for a correlation to within 0.015
_FEWEST_SHARED = 30
_DAYS_IN_UNITS = (1, 7, 30.44, 365.25)


@dataclass(frozen=True)
class Pairing:
    """A sample of the customers in both batches, row for row."""

    earlier: Check
    now: Batch
    before: Batch
    overlap: float  # their share of the larger sample
    days: int  # between the two batch dates

    @property
    def enough(self) -> bool:
        """Whether enough customers are in both to tell anything."""
        return len(self.now) >= _FEWEST_SHARED


@dataclass(frozen=True)
class Roster:
    """This batch's ids beside those of an earlier batch."""

    earlier: Check
    periods: float  # between the two
    overlap: float  # the customers in both, as a share of the smaller batch
    missing: "pa.Array"  # the ids of the earlier sample that this batch lacks
    strangers: Bools  # this batch's rows that the earlier sample lacks

    @property
    def overlap_a_period(self) -> float | None:
        """The overlap as it would be between neighbouring batches."""
        return self.overlap ** (1 / self.periods) if self.periods else None


def pair(batch: Batch, batch_date: date, earlier: Check, sample: Batch) -> Pairing:
    """`sample` is the first rows of the earlier batch. In key order, those are a random sample of it."""
    now, before = batch.keys[:SAMPLE_ROWS], sample.keys[:SAMPLE_ROWS]
    rows, shared = positions(before, now)
    scored = np.isfinite(batch.scores[: len(now)][shared]) & np.isfinite(sample.scores[rows])
    return Pairing(
        earlier=earlier,
        now=batch.take(np.flatnonzero(shared)[scored]),
        before=sample.take(rows[scored]),
        overlap=int(shared.sum()) / max(len(now), len(before), 1),
        days=(batch_date - earlier.batch_date).days,
    )


def roster_of(batch: Batch, earlier: Check, sample: Batch, periods: float) -> Roster:
    """`sample` is as for `pair`."""
    import pyarrow as pa

    rows, shared = positions(batch.keys, sample.keys)
    strange = np.ones(len(batch), bool)
    strange[rows] = False
    in_both = shared.mean() * earlier.rows
    return Roster(
        earlier=earlier,
        periods=periods,
        overlap=min(1.0, float(in_both / min(earlier.rows, len(batch)))),
        missing=sample.ids.filter(pa.array(~shared)),
        strangers=strange,
    )


def correlation(pairing: Pairing | None) -> Estimate:
    """The rank correlation of the same customers' scores."""
    if pairing is None:
        return Estimate(reason=Reason.NO_EARLIER_BATCH)
    if not pairing.enough:
        return Estimate(reason=Reason.FEW_SHARED_CUSTOMERS, denominator=len(pairing.now))
    return rank_correlation(pairing.now.scores, pairing.before.scores)


def calendar_step(pairing: Pairing | None, name: str, *, known: bool) -> float | None:
    """How far a column moved with the calendar, or None if it is not such a column.

    Tenure, age and running totals never fall for a customer. `known` says that this one has been seen to rise.
    """
    if pairing is None or not pairing.enough or name not in pairing.now.numeric or name not in pairing.before.numeric:
        return 0.0 if known else None
    now, before = pairing.now.numeric[name], pairing.before.numeric[name]
    finite = np.isfinite(now) & np.isfinite(before)
    steps = now[finite] - before[finite]
    if len(steps) < _FEWEST_SHARED or (steps < 0).mean() > 0.02:
        return None
    if not known and (steps > 0).mean() <= 0.1:
        return None
    step = float(np.median(steps))
    in_some_unit = any(abs(step * days - pairing.days) < 0.1 * pairing.days for days in _DAYS_IN_UNITS)
    return step if in_some_unit else 0.0
