"""Who is held out, and the one weight rule that undoes the effect of contact on the labels."""

from bisect import bisect_left
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime
from functools import cached_property
from itertools import accumulate

import numpy as np
from numpy.typing import NDArray

from evalcore.config.contact import Contact
from evalcore.digest import digest
from evalcore.rules.batch import NOBODY, positions
from evalcore.rules.records.checks import Listing, Newcomers
from evalcore.rules.records.history import CheckHistory
from evalcore.rules.records.journal import Withdrawal
from evalcore.stats.arrays import Bools, Floats, Keys

NO_CHECK = 0  # in place of a check id, for a hand-out that no check of this ledger made


def draw(keys: Keys, purpose: str) -> Floats:
    """A stable uniform number for each customer, independent between purposes (SplitMix64's finaliser)."""
    mixed = keys ^ np.uint64(int(digest(purpose)[:16], 16))
    mixed = (mixed ^ (mixed >> 30)) * np.uint64(0xBF58476D1CE4E5B9)
    mixed = (mixed ^ (mixed >> 27)) * np.uint64(0x94D049BB133111EB)
    return ((mixed ^ (mixed >> 31)) >> 11).astype(np.float64) / 2**53


def as_instant(moment: datetime) -> np.datetime64:
    """A moment as the arrays hold it: in UTC, to the microsecond."""
    return np.datetime64(moment.astimezone(UTC).replace(tzinfo=None), "us")


@dataclass(frozen=True, kw_only=True)
class Handover:
    """A release, or one day's contacts that were recovered after a restore."""

    at: datetime
    keys: Keys  # customers of an earlier handover may be left out
    held: Bools
    share: float  # of holdouts
    check_id: int = NO_CHECK
    unsent: tuple[int, ...] = ()  # the places on the list that were withdrawn before its release


@dataclass(frozen=True)
class Firsts:
    """The first handover of some customers."""

    keys: Keys  # sorted
    numbers: NDArray[np.int32]  # its place in `Assignments.handovers`; past the last for those who have had none
    held: Bools  # they were a holdout in it


@dataclass(frozen=True)
class Assignments:
    """Each customer's arm, which is that of their first handover.

    Over the years these are millions of customers, so they are never gathered unless `everybody` is asked for.
    """

    handovers: tuple[Handover, ...]  # oldest first
    unrandomised: frozenset[date] = frozenset()  # batch dates on which people were contacted with no holdout

    def firsts_of(self, sorted_keys: Keys) -> Firsts:
        """The first handover of each of these customers."""
        numbers = np.full(len(sorted_keys), len(self.handovers), np.int32)
        held = np.zeros(len(sorted_keys), bool)
        for number, handover in reversed(list(enumerate(self.handovers))):  # so that the earliest is written last
            rows, found = positions(sorted_keys, handover.keys)
            numbers[rows], held[rows] = number, handover.held[found]
        return Firsts(sorted_keys, numbers, held)

    def everybody(self) -> Firsts:
        """The first handover of every customer who has had one."""
        keys = np.sort(np.concatenate([NOBODY, *(handover.keys for handover in self.handovers)]))
        return self.firsts_of(np.delete(keys, np.flatnonzero(keys[1:] == keys[:-1])))

    def handovers_before(self, moment: datetime) -> int:
        """How many handovers there had been by then."""
        return bisect_left(self.handovers, moment.astimezone(UTC), key=lambda handover: handover.at)

    def count_before(self, moment: datetime) -> int:
        """The size of the handovers until then. While it stays the same, so do the weights of that moment."""
        return self._running_sizes[self.handovers_before(moment)]

    def randomised_before(self, moment: datetime) -> bool:
        """Whether anybody's first list had been released by then, with a holdout."""
        return self._first_randomised < self.handovers_before(moment)

    def first_listed_by(self, check_id: int) -> tuple[Keys, Bools]:
        """The customers whose first release was this check's list, in key order, and which of them are holdouts."""
        for number, handover in enumerate(self.handovers):
            if handover.check_id == check_id:
                return self._first_in(number)
        return NOBODY, np.empty(0, bool)

    def handed_out(self, check_id: int, listing: Listing) -> Keys:
        """The customers of this check's released list whom the sender could get, best first."""
        keys: Keys = np.array(listing.keys, np.uint64)
        sent: Bools = ~np.array(listing.holdout, bool)
        for handover in self.handovers:
            if handover.check_id == check_id:
                sent[list(handover.unsent)] = False
        return keys[sent]

    def held_out(self, keys: Keys, contact: Contact) -> Bools:
        """A customer keeps the arm of their first release, even if the share or the salt changes."""
        distinct, rows = np.unique(keys, return_inverse=True)
        firsts = self.firsts_of(distinct)
        drawn = draw(distinct, f"holdout {contact.salt}") < contact.holdout_share
        return np.where(firsts.numbers < len(self.handovers), firsts.held, drawn)[rows]

    def weights_of(self, sorted_keys: Keys, window_end: datetime) -> Floats:
        """1 with no release before the window ends; otherwise 1 / share for a holdout and 0 in the contact arm."""
        firsts = self.firsts_of(sorted_keys)
        weights = (firsts.numbers >= self.handovers_before(window_end)).astype(np.float64)
        holdouts = firsts.held & (weights == 0)
        weights[holdouts] = 1 / np.array([handover.share for handover in self.handovers])[firsts.numbers[holdouts]]
        return weights

    def of_no_check(self) -> "Assignments":
        """The same arms, for use with another ledger, in which these check ids mean nothing."""
        handovers = tuple(replace(handover, check_id=NO_CHECK) for handover in self.handovers)
        return Assignments(handovers, self.unrandomised)

    @cached_property
    def _running_sizes(self) -> list[int]:
        return list(accumulate((len(handover.keys) for handover in self.handovers), initial=0))

    def _first_in(self, number: int) -> tuple[Keys, Bools]:
        firsts = Assignments(self.handovers[: number + 1]).firsts_of(np.sort(self.handovers[number].keys))
        new = firsts.numbers == number
        return firsts.keys[new], firsts.held[new]

    @cached_property
    def _first_randomised(self) -> int:
        """The number of the earliest handover that had a holdout and was anybody's first; past the last if none."""
        for number, handover in enumerate(self.handovers):
            if handover.share and len(self._first_in(number)[0]):
                return number
        return len(self.handovers)


def unsent_places(history: CheckHistory) -> dict[int, list[int]]:
    """By check id, the places that were withdrawn from a list before it could go out."""
    released_at = {release.check_id: release.at for release in history.releases}
    unsent: dict[int, list[int]] = {}
    for withdrawal in history.entries(Withdrawal):
        if withdrawal.check_id not in released_at or withdrawal.at <= released_at[withdrawal.check_id]:
            unsent.setdefault(withdrawal.check_id, []).extend(withdrawal.places)
    return unsent


def newcomers_of(listing: Listing, earlier: Iterable[Newcomers]) -> Newcomers:
    """The customers of a list who are not among the newcomers of the `earlier` releases."""
    keys, places = np.unique(np.array(listing.keys, np.uint64), return_index=True)
    new = np.ones(len(keys), bool)
    for newcomers in earlier:
        new[positions(keys, _arrays(newcomers)[0])[0]] = False
    held = np.array(listing.holdout, bool)[places]
    return Newcomers(keys[new].astype("<u8").tobytes() + held[new].tobytes())


def assignments(history: CheckHistory, released: Mapping[int, Newcomers]) -> Assignments:
    """Everybody's arm, from their first contact or release. `released` has each release's newcomers, by check id."""
    unrandomised = {day for day, check in history.batches.items() if check.submitted and day < history.live_from}
    handovers, unsent = [], unsent_places(history)
    for release in history.releases:
        check = history.batches[release.batch_date]
        keys, held = _arrays(released[check.id])
        share, places = check.holdout_share, tuple(unsent.get(check.id, ()))
        if not share:
            held = np.zeros(len(keys), bool)  # a holdout on this list is one by an earlier list
        handovers.append(Handover(at=release.at, keys=keys, held=held, share=share, check_id=check.id, unsent=places))
        if check.list_size and not share:
            unrandomised.add(release.batch_date)
    for lost in history.lost_contacts:
        keys = np.array(lost.keys, np.uint64)
        handovers.append(Handover(at=lost.at, keys=keys, held=np.zeros(len(keys), bool), share=0))
        unrandomised.add(lost.batch_date)
    return Assignments(oldest_first(handovers), frozenset(unrandomised))


def oldest_first(handovers: Iterable[Handover]) -> tuple[Handover, ...]:
    """The handovers in the order that `Assignments` needs. Those of one instant keep theirs."""
    return tuple(sorted(handovers, key=lambda handover: handover.at))


def _arrays(newcomers: Newcomers) -> tuple[Keys, Bools]:
    """The keys, and which of them are holdouts."""
    keys = np.frombuffer(newcomers.packed, "<u8", count=len(newcomers))
    return keys, np.frombuffer(newcomers.packed, bool, offset=keys.nbytes)
