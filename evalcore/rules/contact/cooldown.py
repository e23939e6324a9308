"""Who was handed out too recently to be handed out again. It uses no arrays, so that the gate starts quickly."""

from collections.abc import Mapping
from datetime import date

from evalcore.config.schema import Config
from evalcore.rules.records.checks import Check, Listing, Release
from evalcore.rules.records.history import History
from evalcore.rules.records.journal import Approval, LostContacts, Override, Resume
from evalcore.rules.schedule import WEEK, local_day


def handed_out_on(release: Release, history: History, config: Config) -> date:
    """The local day from which a list's cooldown counts: that of its release, or the last on which it was reopened."""
    days = [release.batch_date, local_day(release.at, config.zone)]
    for entry in history.journal:
        reopens = isinstance(entry, Resume | Override) or (isinstance(entry, Approval) and entry.kind == "rollback")
        if reopens and local_day(entry.at, config.zone) < release.batch_date + WEEK:
            days.append(local_day(entry.at, config.zone))
    return max(days)


def releases_in_cooldown(history: History, batch_date: date, config: Config) -> list[Release]:
    """The earlier releases whose customers, of either arm, may not be on the list of `sunday`."""
    days = config.contact.cooldown_days
    recent = [
        release for release in history.releases if 0 < (batch_date - release.batch_date).days < days + 2 * WEEK.days
    ]
    return [release for release in recent if (batch_date - handed_out_on(release, history, config)).days < days]


def lost_contacts_in_cooldown(history: History, batch_date: date, config: Config) -> list[LostContacts]:
    """The same, of the contacts that were recovered after a restore."""
    days = config.contact.cooldown_days
    earlier = [lost for lost in history.lost_contacts if lost.batch_date <= batch_date]
    return [lost for lost in earlier if (batch_date - local_day(lost.at, config.zone)).days < days]


def customers_in_cooldown(
    history: History, listings: Mapping[int, Listing], batch_date: date, config: Config
) -> set[int]:
    """The keys of everybody who may not be on the list of `sunday`. `listings` must hold those releases' lists."""
    keys: set[int] = set()
    for release in releases_in_cooldown(history, batch_date, config):
        keys.update(listings[release.check_id].keys)
    for lost in lost_contacts_in_cooldown(history, batch_date, config):
        keys.update(lost.keys)
    return keys


def rehearsed_lists(history: History, batch_date: date, config: Config) -> list[Check]:
    """The unreleased lists that start a cooldown all the same, because the model is on trial.

    While precision or cost holds contact, the lists that are built are the evidence for resuming. Without a cooldown
    they would keep the riskiest customers week after week, and read better than any released list could.
    """
    first_check = next((check for check in history.live_checks if check.batch_date == batch_date), None)
    then = history.as_of(first_check.at) if first_check else history
    if not any(incident.fault in ("performance", "economic") for incident in then.open_incidents):
        return []
    recent = [
        check for day, check in history.batches.items() if 0 < (batch_date - day).days < config.contact.cooldown_days
    ]
    return [check for check in recent if check.live and check.clean and check.batch_date not in history.released]
