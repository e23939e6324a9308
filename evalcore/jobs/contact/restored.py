"""The step after a restore: closes contact until the lists that went out since the backup are known again."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, date, datetime
from pathlib import Path

from evalcore.jobs.admin.tokens import revoke_restored_tokens
from evalcore.jobs.arguments import require_words
from evalcore.jobs.contact.decisions import record
from evalcore.jobs.monitor.screening import screen_again
from evalcore.jobs.programme import Programme
from evalcore.rules.batch import Events, customer_keys
from evalcore.rules.incidents.decide import new_incident
from evalcore.rules.incidents.status import Situation
from evalcore.rules.records.facts import fact
from evalcore.rules.records.history import History
from evalcore.rules.records.journal import Entry, LostContacts, Recovery
from evalcore.rules.schedule import Schedule
from evalcore.rules.triggers.operational import RESTORED
from evalcore.sources.exported import read_exported

Contacts = Mapping[date, set[int]]  # customers' keys by local day


def restored(
    programme: Programme,
    now: datetime,
    *,
    by: str,
    lists: Sequence[Path] = (),
    contact_log: bool = False,
    waiver: str | None = None,
) -> Situation:
    """Opens the incident `restored`, unless it is open, and records the contacts that the ledger does not know.

    They come from exported `lists`, or from the configured contact log. A `waiver` is the reason to do without.
    The backup also lacks the later withdrawals from its current list, so the exclusions are read again.
    It revokes the console's tokens when it opens the incident.
    """
    config, schedule = programme.config, programme.schedule
    require_words(by=by)
    if waiver is not None:
        require_words(waive=waiver)
    contacts: dict[date, set[int]] = defaultdict(set)
    for path in lists:
        keys = customer_keys(read_exported(path))
        contacts[_day_of(path, now, schedule)].update(keys.tolist())
    if contact_log:
        for day, key in _logged(programme.sources.contacts(), now, schedule):
            contacts[day].add(key)

    def decide(history: History) -> list[Entry]:
        entries: list[Entry] = []
        if not any(incident.fault == "restore" for incident in history.open_incidents):
            entries.append(replace(new_incident(history, RESTORED.code, fact("restored"), now, config), by=by))
        if lists or contact_log or waiver:
            entries.append(Recovery(now, by, tuple(_lost(contacts, history, schedule)), waiver or ""))
        return entries

    revoke_restored_tokens(programme, now)
    screen_again(programme, now)
    return record(programme, now, decide)


def _day_of(path: Path, now: datetime, schedule: Schedule) -> date:
    """When an exported list went out: the day in its name, or else the day on which the file was last written."""
    today = schedule.day_of(now)
    for text in re.findall(r"\d{4}-\d\d-\d\d", path.name):
        with suppress(ValueError):
            return min(date.fromisoformat(text), today)
    return min(schedule.day_of(datetime.fromtimestamp(path.stat().st_mtime, UTC)), today)


def _logged(log: Events, now: datetime, schedule: Schedule) -> Iterator[tuple[date, int]]:
    """The local day and the customer of each logged contact. One dated in the future counts as made now."""
    for at, key in zip(log.at.tolist(), log.keys.tolist(), strict=True):
        yield schedule.day_of(min(at.replace(tzinfo=UTC), now)), key


def _lost(contacts: Contacts, history: History, schedule: Schedule) -> Iterator[LostContacts]:
    """The contacts of the periods after the ledger's last release, less those that it has recovered before.

    That release's period ended with its permit, which is sooner than this schedule says if the schedule has changed.
    """
    last = max(history.released, default=date.min)
    permit_ends = (schedule.day_of(permit.expires_at) for permit in history.permits if permit.batch_date == last)
    period_end = max(permit_ends, default=date.min)
    for day, keys in sorted(contacts.items()):
        batch_date = schedule.batch_on(day)
        if day >= period_end:
            batch_date = max(batch_date, period_end)
        known = {key for lost in history.lost_contacts if lost.batch_date == batch_date for key in lost.keys}
        if batch_date > last and keys - known:
            yield LostContacts(schedule.instant(day), batch_date, tuple(sorted(keys - known)))
