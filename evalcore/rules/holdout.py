"""Who is held out, and the one weight rule that undoes the effect of contact on the labels."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, date, datetime

import numpy as np

from evalcore.config import Contact
from evalcore.digest import digest
from evalcore.rules.batch import Instants, positions
from evalcore.rules.records.checks import Listing
from evalcore.rules.records.programme import Programme
from evalcore.stats.arrays import Bools, Floats, Ints, Keys


def draw(keys: Keys, purpose: str) -> Floats:
    """A stable uniform number for each customer, independent between purposes (SplitMix64's finaliser)."""
    mixed = keys ^ np.uint64(int(digest(purpose)[:16], 16))
    mixed = (mixed ^ (mixed >> 30)) * np.uint64(0xBF58476D1CE4E5B9)
    mixed = (mixed ^ (mixed >> 27)) * np.uint64(0x94D049BB133111EB)
    return ((mixed ^ (mixed >> 31)) >> 11).astype(np.float64) / 2**53


def as_instant(moment: datetime) -> np.datetime64:
    return np.datetime64(moment.astimezone(UTC).replace(tzinfo=None), "us")


@dataclass(frozen=True)
class Assignments:
    """Each customer's first appearance on a list released with a holdout, in key order."""

    keys: Keys
    check_ids: Ints
    at: Instants
    weights: Floats  # 1 / share for a holdout, 0 in the contact arm
    unrandomised: frozenset[date]  # Sundays on which people were contacted with no holdout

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


def assignments(programme: Programme, listings: Mapping[int, Listing]) -> Assignments:
    """`listings` holds the list of every release, by check id."""
    keys: list[int] = []
    held: list[bool] = []
    shares, releases = [], []
    unrandomised = {day for day, check in programme.batches.items() if check.submitted and day < programme.live_from}
    for release in programme.releases:
        share, listing = programme.batches[release.sunday].holdout_share, listings[release.check_id]
        if share:
            keys += listing.keys
            held += listing.holdout
            shares.append(share)
            releases.append(release)
        elif listing.keys:
            unrandomised.add(release.sunday)
    distinct, first = np.unique(np.array(keys, np.uint64), return_index=True)
    source = np.repeat(np.arange(len(releases)), [len(listings[each.check_id].keys) for each in releases])[first]
    return Assignments(
        distinct,
        np.array([each.check_id for each in releases], np.intp)[source],
        np.array([as_instant(each.at) for each in releases], "datetime64[us]")[source],
        np.array(held, np.float64)[first] / np.array(shares, np.float64)[source],
        frozenset(unrandomised),
    )
