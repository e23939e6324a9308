"""Reconciles the sender's contact log with what the gate permitted."""

from collections.abc import Mapping
from datetime import datetime

import numpy as np

from evalcore.config.schema import Config
from evalcore.rules.batch import Events, positions
from evalcore.rules.contact.holdout import as_instant, assignments
from evalcore.rules.gate import closed_on_record
from evalcore.rules.records.checks import Listing
from evalcore.rules.records.history import History
from evalcore.rules.records.journal import ContactAudit, Override
from evalcore.rules.schedule import DAY, local_day, local_instant, sunday_of


def audit_contacts(
    log: Events, history: History, listings: Mapping[int, Listing], now: datetime, config: Config
) -> ContactAudit:
    """Judged by local day, since logs often hold no time: a day on which the gate stood open permits that week's list.

    Contacts from before the first live check are history, and not counted.
    """
    zone, assigned = config.zone, assignments(history, listings)
    day = min((check.batch_date for check in history.live_checks), default=local_day(now, zone) + DAY)
    changes = [release.at for release in history.releases] + [entry.at for entry in history.journal]
    changes += [override.until for override in history.entries(Override)]
    contacts = holdouts = unpermitted = 0
    last_violation = None
    while day <= local_day(now, zone):
        start, end = local_instant(day, zone), local_instant(day + DAY, zone)
        keys = log.keys[slice(*np.searchsorted(log.at, [as_instant(start), as_instant(end)]))]
        if len(keys):
            rows, known = positions(assigned.keys, keys)
            held = np.zeros(len(keys), bool)
            held[known] = (assigned.weights[rows] > 0) & (assigned.at[rows] < as_instant(end))
            permitted = np.zeros(len(keys), bool)
            moments = [start, *(at for at in changes if start < at < end)]
            release = history.released.get(sunday_of(day))
            if release and any(not closed_on_record(history.as_of(moment), moment, config) for moment in moments):
                listing = listings[release.check_id]
                permitted = np.isin(keys, np.array(listing.keys, np.uint64)[~np.array(listing.holdout, bool)])
            contacts += len(keys)
            holdouts += int((held & ~permitted).sum())
            unpermitted += int((~held & ~permitted).sum())
            last_violation = last_violation if permitted.all() else day
        day += DAY
    return ContactAudit(now, contacts, holdouts, unpermitted, last_violation, log.notes)
