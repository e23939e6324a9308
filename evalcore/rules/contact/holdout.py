"""Who is held out, and the one weight rule that undoes the effect of contact on the labels."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, date, datetime

import numpy as np

from evalcore.config.contact import Contact
from evalcore.digest import digest
from evalcore.rules.batch import Instants, positions
from evalcore.rules.records.checks import Listing
from evalcore.rules.records.history import CheckHistory
from evalcore.stats.arrays import Bools, Floats, Ints, Keys

_NO_CHECK = 0


def draw(keys: Keys, purpose: str) -> Floats:
    """A stable uniform number for each customer, independent between purposes (SplitMix64's finaliser)."""
    mixed = keys ^ np.uint64(int(digest(purpose)[:16], 16))
    mixed = (mixed ^ (mixed >> 30)) * np.uint64(0xBF58476D1CE4E5B9)
    mixed = (mixed ^ (mixed >> 27)) * np.uint64(0x94D049BB133111EB)
    return ((mixed ^ (mixed >> 31)) >> 11).astype(np.float64) / 2**53


def as_instant(moment: datetime) -> np.datetime64:
    """A moment as the arrays hold it: in UTC, to the microsecond."""
    return np.datetime64(moment.astimezone(UTC).replace(tzinfo=None), "us")


@dataclass(frozen=True)
class _Cohort:
    """Customers who were handed out together."""

    at: datetime
    check_id: int
    share: float
    listing: Listing


@dataclass(frozen=True)
class Assignments:
    """Each customer's first appearance on a released list, in key order."""

    keys: Keys
    check_ids: Ints
    at: Instants
    weights: Floats  # 1 / share for a holdout, 0 in the contact arm
    randomised: Bools  # the list had a holdout
    unrandomised: frozenset[date]  # batch dates on which people were contacted with no holdout

    def randomised_before(self, moment: datetime) -> bool:
        """Whether any list with a holdout had been released by then."""
        return bool((self.randomised & (self.at < as_instant(moment))).any())

    def held_out(self, keys: Keys, contact: Contact) -> Bools:
        """A customer keeps the arm of their first release, even if the share or the salt changes."""
        held = draw(keys, f"holdout {contact.salt}") < contact.holdout_share
        rows, known = positions(self.keys, keys)
        held[known] = self.weights[rows] > 0
        return held

    def weights_of(self, sorted_keys: Keys, window_end: datetime) -> Floats:
        """1 with no release before the window ends; otherwise 1 / share for a holdout and 0 in the contact arm."""
        before = self.at < as_instant(window_end)
        rows, found = positions(sorted_keys, self.keys[before])
        weights = np.ones(len(sorted_keys))
        weights[rows] = self.weights[before][found]
        return weights


def assignments(history: CheckHistory, listings: Mapping[int, Listing]) -> Assignments:
    """Everybody's arm, from their first contact or release. `listings` holds the list of every release, by check id."""
    unrandomised = {day for day, check in history.batches.items() if check.submitted and day < history.live_from}
    cohorts = []
    for release in history.releases:
        share, listing = history.batches[release.batch_date].holdout_share, listings[release.check_id]
        cohorts.append(_Cohort(release.at, release.check_id, share, listing))
        if listing.keys and not share:
            unrandomised.add(release.batch_date)
    for lost in history.lost_contacts:
        cohorts.append(_Cohort(lost.at, _NO_CHECK, 0, Listing(lost.keys, (False,) * len(lost.keys))))
        unrandomised.add(lost.batch_date)
    cohorts.sort(key=lambda cohort: cohort.at)

    keys = np.array([key for cohort in cohorts for key in cohort.listing.keys], np.uint64)
    held = np.array([flag for cohort in cohorts for flag in cohort.listing.holdout], bool)
    distinct, first = np.unique(keys, return_index=True)
    source = np.repeat(np.arange(len(cohorts)), [len(cohort.listing.keys) for cohort in cohorts])[first]
    shares = np.array([cohort.share for cohort in cohorts], np.float64)[source]
    return Assignments(
        keys=distinct,
        check_ids=np.array([cohort.check_id for cohort in cohorts], np.intp)[source],
        at=np.array([as_instant(cohort.at) for cohort in cohorts], "datetime64[us]")[source],
        weights=np.divide(held[first], shares, out=np.zeros(len(distinct)), where=shares > 0),
        randomised=shares > 0,
        unrandomised=frozenset(unrandomised),
    )
