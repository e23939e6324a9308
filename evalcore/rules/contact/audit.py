"""Reconciles the sender's contact log with what the gate permitted."""

from collections.abc import Mapping
from datetime import date, datetime

import numpy as np

from evalcore.config.contact import Contact
from evalcore.rules.batch import Events, positions
from evalcore.rules.contact.holdout import as_instant, assignments
from evalcore.rules.contact.listing import as_keys
from evalcore.rules.gate import closed_on_record
from evalcore.rules.records.checks import Listing
from evalcore.rules.records.history import CheckHistory
from evalcore.rules.records.journal import ContactAudit, Override
from evalcore.rules.schedule import DAY, Schedule
from evalcore.stats.arrays import Keys


def audit_contacts(
    log: Events,
    history: CheckHistory,
    listings: Mapping[int, Listing],
    *,
    now: datetime,
    schedule: Schedule,
    contact: Contact,
) -> ContactAudit:
    """Counts the contacts of holdouts, and those that no open gate permitted.

    It goes by local day, since logs often hold no time: a day on which the gate stood open permits that batch's list.
    Contacts from before the first live check are not counted.
    """
    assigned = assignments(history, listings)
    contacts = holdouts = unpermitted = 0
    last_violation = None
    day = history.live_from
    while day <= schedule.day_of(now):
        start, end = as_instant(schedule.instant(day)), as_instant(schedule.instant(day + DAY))
        keys = log.keys[slice(*np.searchsorted(log.at, [start, end]))]
        if len(keys):
            rows, known = positions(assigned.keys, keys)
            held = np.zeros(len(keys), bool)
            held[known] = (assigned.weights[rows] > 0) & (assigned.at[rows] < end)
            permitted = np.isin(keys, _permitted_on(day, history, listings, schedule, contact))
            contacts += len(keys)
            holdouts += int((held & ~permitted).sum())
            unpermitted += int((~held & ~permitted).sum())
            if not permitted.all():
                last_violation = day
        day += DAY
    return ContactAudit(now, contacts, holdouts, unpermitted, last_violation, log.notes)


def _permitted_on(
    day: date, history: CheckHistory, listings: Mapping[int, Listing], schedule: Schedule, contact: Contact
) -> Keys:
    """The contact arm of the list less those withdrawn before, if the gate stood open at any time of that day."""
    release = next((release for release in reversed(history.releases) if release.batch_date <= day), None)
    start, end = schedule.instant(day), schedule.instant(day + DAY)
    if release:
        permit = next(permit for permit in history.permits if permit.check_id == release.check_id)
        schedule = schedule.as_it_was(release.batch_date, schedule.day_of(permit.expires_at))
        changes = [release.at, *(entry.at for entry in history.journal)]
        changes += [override.until for override in history.entries(Override)]
        for moment in (start, *(at for at in changes if start < at < end)):
            then = history.as_of(moment)
            if not closed_on_record(then, moment, schedule, contact):
                listing, withdrawn = listings[release.check_id], then.withdrawn(release.check_id)
                places = [place for place, held in enumerate(listing.holdout) if not held and place not in withdrawn]
                return as_keys([listing.keys[place] for place in places])
    return as_keys([])
