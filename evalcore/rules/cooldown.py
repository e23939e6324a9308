"""Who was handed out too recently to be handed out again. It uses no arrays, so that the gate starts quickly."""

from collections.abc import Mapping
from datetime import date

from evalcore.config import Config
from evalcore.rules.records.checks import Check, Listing, Release
from evalcore.rules.records.journal import Approval, LostContacts, Override, Resume
from evalcore.rules.records.programme import Programme
from evalcore.rules.windows import WEEK, local_day


def handed_out_on(release: Release, programme: Programme, config: Config) -> date:
    """The local day from which a list's cooldown counts: that of its release, or the last on which it was reopened."""
    days = [release.sunday, local_day(release.at, config.zone)]
    for entry in programme.journal:
        reopens = isinstance(entry, Resume | Override) or (isinstance(entry, Approval) and entry.kind == "rollback")
        if reopens and local_day(entry.at, config.zone) < release.sunday + WEEK:
            days.append(local_day(entry.at, config.zone))
    return max(days)


def releases_in_cooldown(programme: Programme, sunday: date, config: Config) -> list[Release]:
    """The earlier releases whose customers, of either arm, may not be on the list of `sunday`."""
    days = config.contact.cooldown_days
    recent = [release for release in programme.releases if 0 < (sunday - release.sunday).days < days + 2 * WEEK.days]
    return [release for release in recent if (sunday - handed_out_on(release, programme, config)).days < days]


def lost_contacts_in_cooldown(programme: Programme, sunday: date, config: Config) -> list[LostContacts]:
    """The same, of the contacts that were recovered after a restore."""
    days = config.contact.cooldown_days
    earlier = [lost for lost in programme.lost_contacts if lost.sunday <= sunday]
    return [lost for lost in earlier if (sunday - local_day(lost.at, config.zone)).days < days]


def customers_in_cooldown(
    programme: Programme, listings: Mapping[int, Listing], sunday: date, config: Config
) -> set[int]:
    """The keys of everybody who may not be on the list of `sunday`. `listings` must hold those releases' lists."""
    keys: set[int] = set()
    for release in releases_in_cooldown(programme, sunday, config):
        keys.update(listings[release.check_id].keys)
    for lost in lost_contacts_in_cooldown(programme, sunday, config):
        keys.update(lost.keys)
    return keys


def rehearsed_lists(programme: Programme, sunday: date, config: Config) -> list[Check]:
    """The unreleased lists that start a cooldown all the same, because the model is on trial.

    While precision or cost holds contact, the lists that are built are the evidence for resuming. Without a cooldown
    they would keep the riskiest customers week after week, and read better than any released list could.
    """
    first_check = next((check for check in programme.live_checks if check.sunday == sunday), None)
    then = programme.as_of(first_check.at) if first_check else programme
    if not any(incident.fault in ("performance", "economic") for incident in then.open_incidents):
        return []
    recent = [
        check for day, check in programme.batches.items() if 0 < (sunday - day).days < config.contact.cooldown_days
    ]
    return [check for check in recent if check.live and check.clean and check.sunday not in programme.released]
