"""Who is held out, and the one weight rule that undoes the effect of contact on the labels."""

from bisect import bisect_left
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from evalcore.config.contact import Contact
from evalcore.digest import digest
from evalcore.rules.batch import NOBODY, Instants, positions
from evalcore.rules.records.checks import Listing, Newcomers
from evalcore.rules.records.history import CheckHistory
from evalcore.rules.records.journal import Withdrawal
from evalcore.stats.arrays import Bools, Floats, Ints, Keys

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


@dataclass(frozen=True)
class Handover:
    """A release, or one day's contacts that were recovered after a restore."""

    at: datetime
    check_id: int
    share: float  # of holdouts
    unsent: tuple[int, ...] = ()  # the places on the list that were withdrawn before its release


ReleasedList = tuple[Handover, Newcomers | Listing]


@dataclass(frozen=True, kw_only=True)
class Assignments:
    """Each customer's first appearance on a released list, in key order."""

    keys: Keys
    held: Bools
    firsts: NDArray[np.int32]  # which of `handovers` was their first
    handovers: tuple[Handover, ...]  # oldest first
    unrandomised: frozenset[date]  # batch dates on which people were contacted with no holdout
    own: "Assignments | None" = None  # the programme's alone, where these include other programmes' lists

    @property
    def at(self) -> Instants:
        """When each customer was first released."""
        return np.array([as_instant(handover.at) for handover in self.handovers], "datetime64[us]")[self.firsts]

    @property
    def weights(self) -> Floats:
        """1 / share for a holdout, and 0 in the contact arm."""
        return np.divide(1, self._shares[self.firsts], out=np.zeros(len(self.keys)), where=self.held)

    def count_before(self, moment: datetime) -> int:
        """How many customers had been released by then."""
        return int(self._sizes[: self._handovers_before(moment)].sum())

    def randomised_before(self, moment: datetime) -> bool:
        """Whether anybody had been released by then on a list with a holdout."""
        before = self._handovers_before(moment)
        return bool(self._sizes[:before][self._shares[:before] > 0].any())

    def first_listed_by(self, check_id: int) -> tuple[Keys, Bools]:
        """The customers whose first release was this check's list, and which of them are holdouts."""
        if self.own:
            return self.own.first_listed_by(check_id)
        for number, handover in enumerate(self.handovers):
            if handover.check_id == check_id:
                rows = np.flatnonzero(self.firsts == number)
                return self.keys[rows], self.held[rows]
        return self.keys[:0], self.held[:0]

    def handed_out(self, check_id: int, listing: Listing) -> Keys:
        """The customers of this check's released list whom the sender could get, best first."""
        keys, held = _arrays(listing)
        sent = ~held
        for handover in self.handovers:
            if handover.check_id == check_id:
                sent[list(handover.unsent)] = False
        return keys[sent]

    def held_out(self, keys: Keys, contact: Contact) -> Bools:
        """A customer keeps the arm of their first release, even if the share or the salt changes."""
        held = draw(keys, f"holdout {contact.salt}") < contact.holdout_share
        rows, known = positions(self.keys, keys)
        held[known] = self.held[rows]
        return held

    def held_out_before(self, keys: Keys, moment: datetime) -> Bools:
        """Which of these customers had been released as holdouts by then."""
        held = np.zeros(len(keys), bool)
        rows, known = positions(self.keys, keys)
        held[known] = self.held[rows] & (self.firsts[rows] < self._handovers_before(moment))
        return held

    def weights_of(self, sorted_keys: Keys, window_end: datetime) -> Floats:
        """1 with no release before the window ends; otherwise 1 / share for a holdout and 0 in the contact arm."""
        before = self.firsts < self._handovers_before(window_end)
        rows, found = positions(sorted_keys, self.keys[before])
        weights = np.ones(len(sorted_keys))
        weights[rows] = self.weights[before][found]
        return weights

    def of_no_check(self) -> "Assignments":
        """The same arms, for use with another ledger, in which these check ids mean nothing."""
        handovers = tuple(replace(handover, check_id=NO_CHECK) for handover in self.handovers)
        return replace(self, handovers=handovers, own=None)

    def _handovers_before(self, moment: datetime) -> int:
        return bisect_left(self.handovers, moment.astimezone(UTC), key=lambda handover: handover.at)

    @cached_property
    def _sizes(self) -> Ints:
        """For how many customers each handover was the first."""
        return np.bincount(self.firsts, minlength=len(self.handovers))

    @cached_property
    def _shares(self) -> Floats:
        return np.array([handover.share for handover in self.handovers], np.float64)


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


def assignments(history: CheckHistory, released: Mapping[int, Newcomers | Listing]) -> Assignments:
    """Everybody's arm, from their first contact or release.

    `released` holds the newcomers of every release, by check id. Its whole list gives the same result, more slowly.
    """
    unrandomised = {day for day, check in history.batches.items() if check.submitted and day < history.live_from}
    for release in history.releases:
        check = history.batches[release.batch_date]
        if check.list_size and not check.holdout_share:
            unrandomised.add(release.batch_date)
    unrandomised.update(lost.batch_date for lost in history.lost_contacts)
    return assignments_from(released_lists(history, released), unrandomised=frozenset(unrandomised))


def released_lists(history: CheckHistory, released: Mapping[int, Newcomers | Listing]) -> list[ReleasedList]:
    """Every release with its entry in `released`, and the contacts that were recovered after a restore."""
    lists: list[ReleasedList] = []
    unsent = unsent_places(history)
    for release in history.releases:
        check = history.batches[release.batch_date]
        handover = Handover(release.at, check.id, check.holdout_share, unsent=tuple(unsent.get(check.id, ())))
        lists.append((handover, released[check.id]))
    for lost in history.lost_contacts:
        lists.append((Handover(lost.at, NO_CHECK, 0), Listing(lost.keys, (False,) * len(lost.keys))))
    return lists


def assignments_from(lists: Iterable[ReleasedList], *, unrandomised: frozenset[date] = frozenset()) -> Assignments:
    """Each customer's arm on the earliest of these lists that has them."""
    handovers, keys, held = [], [NOBODY], [np.empty(0, bool)]
    for handover, listed in sorted(lists, key=lambda pair: pair[0].at):
        own_keys, own_held = _arrays(listed)
        handovers.append(handover)
        keys.append(own_keys)
        held.append(own_held & (handover.share > 0))
    numbers = np.repeat(np.arange(len(handovers), dtype=np.int32), [len(own_keys) for own_keys in keys[1:]])
    distinct, first = np.unique(np.concatenate(keys), return_index=True)
    return Assignments(
        keys=distinct,
        held=np.concatenate(held)[first],
        firsts=numbers[first],
        handovers=tuple(handovers),
        unrandomised=unrandomised,
    )


def _arrays(listed: Newcomers | Listing) -> tuple[Keys, Bools]:
    """The keys, and which of them are holdouts."""
    if isinstance(listed, Listing):
        return np.array(listed.keys, np.uint64), np.array(listed.holdout, bool)
    keys = np.frombuffer(listed.packed, "<u8", count=len(listed))
    return keys, np.frombuffer(listed.packed, bool, offset=keys.nbytes)
