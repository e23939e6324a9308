"""Reconciles the sender's contact log with what the gate permitted."""

from collections.abc import Callable, Mapping
from datetime import date, datetime
from functools import lru_cache

import numpy as np

from evalcore.rules.batch import NOBODY, Events, positions
from evalcore.rules.contact.holdout import as_instant, assignments
from evalcore.rules.contact.listing import as_keys
from evalcore.rules.gate import stood_open
from evalcore.rules.records.checks import Listing, Newcomers
from evalcore.rules.records.history import CheckHistory
from evalcore.rules.records.journal import ContactAudit, Override
from evalcore.rules.schedule import DAY, Schedule
from evalcore.stats.arrays import Ints, Keys


def audit_contacts(
    log: Events,
    history: CheckHistory,
    *,
    newcomers: Mapping[int, Newcomers],
    listing_of: Callable[[int], Listing],
    now: datetime,
    schedule: Schedule,
) -> ContactAudit:
    """Counts the contacts of holdouts, and those that no open gate permitted.

    It goes by local day, since logs often hold no time: a day on which the gate stood open permits that batch's list.
    Contacts from before the first live check are not counted. `listing_of` gives the list of a check id.
    """
    assigned = assignments(history, newcomers)
    everybody = assigned.everybody()

    @lru_cache(maxsize=1)  # the days are taken in order
    def contact_arm(check_id: int) -> tuple[Keys, Ints]:
        return _contact_arm(listing_of(check_id))

    contacts = holdouts = unpermitted = 0
    last_violation = None
    day = history.live_from
    while day <= schedule.day_of(now):
        start, end = as_instant(schedule.instant(day)), as_instant(schedule.instant(day + DAY))
        keys = log.keys[slice(*np.searchsorted(log.at, [start, end]))]
        if len(keys):
            rows, known = positions(everybody.keys, keys)
            released = everybody.numbers[rows] < assigned.handovers_before(schedule.instant(day + DAY))
            held = np.zeros(len(keys), bool)
            held[known] = everybody.held[rows] & released
            _, permitted = positions(_permitted_on(day, history, contact_arm, schedule), keys)
            contacts += len(keys)
            holdouts += int((held & ~permitted).sum())
            unpermitted += int((~held & ~permitted).sum())
            if not permitted.all():
                last_violation = day
        day += DAY
    return ContactAudit(now, contacts, holdouts, unpermitted, last_violation, log.notes)


def _contact_arm(listing: Listing) -> tuple[Keys, Ints]:
    """The sorted keys of a list's contact arm, and the place of each on the list."""
    keys, places = as_keys(listing.keys), np.flatnonzero(~np.array(listing.holdout, bool))
    places = places[np.argsort(keys[places])]
    return keys[places], places


def _permitted_on(
    day: date, history: CheckHistory, contact_arm: Callable[[int], tuple[Keys, Ints]], schedule: Schedule
) -> Keys:
    """The sorted contact arm of the list less those withdrawn before, if the gate stood open at any time that day."""
    release = next((release for release in reversed(history.releases) if release.batch_date <= day), None)
    start, end = schedule.instant(day), schedule.instant(day + DAY)
    if release:
        permit = history.permit_of[release.check_id]
        schedule = schedule.as_it_was(release.batch_date, schedule.day_of(permit.expires_at))
        changes = [release.at, *(entry.at for entry in history.journal)]
        changes += [override.until for override in history.entries(Override)]
        for moment in (start, *(at for at in changes if start < at < end)):
            then = history.as_of(moment)
            if stood_open(then, moment, schedule):
                keys, places = contact_arm(release.check_id)
                return keys[~np.isin(places, list(then.withdrawn(release.check_id)))]
    return NOBODY
