"""The customers whose first list was one release: their arms, what became of them, and what their contacts cost."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import date
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from evalcore.config.schema import Config
from evalcore.rules.batch import Batch, Outcomes, positions
from evalcore.rules.contact.holdout import Assignments
from evalcore.rules.contact.listing import as_keys
from evalcore.rules.contact.stakes import Stakes, stakes_of
from evalcore.rules.models.record import judged_from
from evalcore.rules.records.checks import Check, Listing
from evalcore.rules.records.history import History
from evalcore.rules.records.scorecards import Scorecard
from evalcore.rules.schedule import DAY, Schedule
from evalcore.stats.arrays import Bools, Floats, Ints, Keys
from evalcore.stats.sequential import Trial

HORIZONS = (30, 90, 180)  # days

# A check's frozen batch with the slices and terms, and the outcomes of its scorecard. None for what cannot be read.
Frozen = Callable[[Check], tuple[Batch | None, Outcomes | None]]


@dataclass(frozen=True)
class Fates:
    """Who of a cohort had churned by some day, and who counts: a suspended account may be left out by rule."""

    churned: Bools
    counted: Bools


@dataclass(frozen=True)
class Cohort:
    """The customers whose first release was one list with a holdout, in key order."""

    batch_date: date
    share: float
    keys: Keys
    held: Bools
    stakes: Stakes
    batch: Batch | None  # their rows; None once the batch is pruned or lost
    card: Scorecard | None  # None unless its labels are in and trusted
    scored: Fates | None  # by that scorecard; None if its outcomes are pruned or lost
    contact_rows: NDArray[np.int32]  # an entry for each contact of one of them, first or repeated, up to any horizon
    contact_days: NDArray[np.int32]  # since the batch's cutoff
    contact_costs: Floats

    def spent(self, days: int) -> tuple[Floats, Floats]:
        """How often each customer was handed to the sender within `days`, and at what cost."""
        within = self.contact_days < days
        rows, size = self.contact_rows[within], len(self.keys)
        contacts = np.bincount(rows, minlength=size).astype(np.float64)
        return contacts, np.bincount(rows, self.contact_costs[within], minlength=size).astype(np.float64)


class _Contacts:
    """Every customer and contact, filed under the customer's first release. NaN is a cost that is not known.

    Nobody is followed for more than `longest` days, so later contacts are not kept. That saves memory in a long
    history, where most contacts are that late.
    """

    def __init__(self, assigned: Assignments, schedule: Schedule, *, longest: int) -> None:
        self._assigned, self._schedule, self._longest = assigned, schedule, longest
        self._check_ids = [handover.check_id for handover in assigned.handovers]
        self._everybody = assigned.everybody()
        self._members: dict[int, Ints] = {}  # by check id, each cohort's rows of `_everybody`
        self._rows = np.empty(len(self._everybody.keys), np.int32)  # each customer's row in their cohort
        for check_id, members in self._by_cohort(self._everybody.numbers):
            self._members[check_id] = members
            self._rows[members] = np.arange(len(members))
        self._parts: dict[int, list[tuple[date, NDArray[np.int32], Floats]]] = defaultdict(list)  # by check id

    def cohort(self, check: Check) -> tuple[Keys, Bools]:
        """The customers whose first release was this check's list, and which of them are holdouts."""
        members = self._members.get(check.id, np.empty(0, np.intp))
        return self._everybody.keys[members], self._everybody.held[members]

    def add(self, day: date, keys: Keys, costs: Floats) -> None:
        """Files the contacts of customers who were handed to the sender together."""
        order = np.argsort(keys)  # a search for sorted keys is several times faster
        customers, known = positions(self._everybody.keys, keys[order])
        oldest = self._assigned.handovers_before(self._schedule.instant(day - DAY * self._longest))
        followed = self._everybody.numbers[customers] >= oldest
        customers, costs = customers[followed], costs[order[known][followed]]
        rows = self._rows[customers]
        for check_id, members in self._by_cohort(self._everybody.numbers[customers]):
            self._parts[check_id].append((day, rows[members], costs[members]))

    def _by_cohort(self, numbers: NDArray[np.int32]) -> Iterator[tuple[int, Ints]]:
        """The check id of each handover that is among `numbers`, with the places where it is."""
        order = np.argsort(numbers, kind="stable")
        edges = np.searchsorted(numbers[order], np.arange(len(self._check_ids) + 1))
        for check_id, (start, end) in zip(self._check_ids, pairwise(edges), strict=True):
            if start < end:
                yield check_id, order[start:end]

    def take(self, check: Check) -> tuple[NDArray[np.int32], NDArray[np.int32], Floats]:
        """Each contact of the check's cohort: its customer's row, its day since the batch date, and its cost."""
        rows, days, costs = [np.empty(0, np.int32)], [np.empty(0, np.int32)], [np.empty(0)]
        for day, own_rows, own_costs in self._parts.pop(check.id, ()):
            if day >= check.batch_date:
                rows.append(own_rows)
                days.append(np.full(len(own_rows), (day - check.batch_date).days, np.int32))
                costs.append(own_costs)
        return np.concatenate(rows), np.concatenate(days), np.concatenate(costs)


def cohorts_of(
    history: History,
    assigned: Assignments,
    *,
    listing_of: Callable[[int], Listing],
    frozen: Frozen,
    config: Config,
) -> list[Cohort]:
    """The cohorts of the present offer, oldest first. `listing_of` goes by check id.

    Each place in the contact arm of a released list counts as one contact, unless it was withdrawn before the release.
    One that was withdrawn later counts, since the ledger cannot tell whether the sender had reached them by then.
    """
    schedule = config.schedule
    since = judged_from(history, ["net_loss"])  # a new offer starts a new experiment
    longest = max(*HORIZONS, config.labels.horizon_days, history.horizon_days or 0)
    contacts = _Contacts(assigned, schedule, longest=longest)
    for lost in history.lost_contacts:
        contacts.add(schedule.day_of(lost.at), as_keys(lost.keys), np.full(len(lost.keys), np.nan))
    starts = []
    for release in history.releases:
        if release.batch_date < since:
            continue
        check = history.checks_by_id[release.check_id]
        batch, outcomes = frozen(check)
        contacted = assigned.handed_out(check.id, listing_of(check.id))
        costs = _stakes(_rows_of(batch, contacted), len(contacted), config).cost
        contacts.add(schedule.day_of(release.at), contacted, costs)
        keys, held = contacts.cohort(check)
        if check.holdout_share and len(keys):
            scored = None
            if batch is not None and outcomes is not None:
                rows, _ = positions(batch.keys, keys)
                scored = Fates(outcomes.churned[rows], ~outcomes.excluded[rows])
            starts.append((check, keys, held, _rows_of(batch, keys), scored))

    cohorts = []
    for check, keys, held, batch, scored in starts:
        card = history.scorecards.get(check.id)
        trusted = card is not None and not card.doubt
        stakes = _stakes(batch, len(keys), config)
        contact_rows, days, costs = contacts.take(check)
        cohort = Cohort(
            batch_date=check.batch_date,
            share=check.holdout_share,
            keys=keys,
            held=held,
            stakes=stakes,
            batch=batch,
            card=card if trusted else None,
            scored=scored if trusted else None,
            contact_rows=contact_rows,
            contact_days=days,
            contact_costs=np.where(np.isnan(costs), stakes.cost[contact_rows], costs),  # else as much as their first
        )
        cohorts.append(cohort)
    return cohorts


def trial_of(cohorts: list[Cohort]) -> Trial:
    """The arms of these cohorts' customers, one cohort after the other."""
    shares = np.repeat([cohort.share for cohort in cohorts], [len(cohort.keys) for cohort in cohorts])
    return Trial(np.concatenate([cohort.held for cohort in cohorts]), shares)


def _rows_of(batch: Batch | None, keys: Keys) -> Batch | None:
    return None if batch is None else batch.take(positions(batch.keys, keys)[0])


def _stakes(rows: Batch | None, size: int, config: Config) -> Stakes:
    """The customers' terms. Without their rows, only the config's plain numbers are known."""
    if rows is not None:
        return stakes_of(rows, config.economics)
    numbers = config.economics.numbers
    return Stakes(*(np.full(size, numbers.get(term, np.nan), np.float64) for term in ("cost", "save_rate", "value")))
