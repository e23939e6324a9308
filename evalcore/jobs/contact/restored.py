"""The step after a restore: closes contact until the lists that went out since the backup are known again."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, date, datetime
from pathlib import Path

from evalcore.config.schema import Config
from evalcore.jobs.arguments import require_words
from evalcore.jobs.contact.decisions import record
from evalcore.rules.batch import Events, customer_keys
from evalcore.rules.incidents.decide import new_incident
from evalcore.rules.incidents.status import Situation
from evalcore.rules.records.history import History
from evalcore.rules.records.journal import Entry, LostContacts, Recovery
from evalcore.rules.schedule import local_day, local_instant, sunday_of
from evalcore.sources.events import read_contacts
from evalcore.sources.exported import read_exported

_SUMMARY = "The ledger knows nothing later than its backup, so customers contacted since then could be listed again."

Contacts = Mapping[date, set[int]]  # customers' keys by local day


def restored(
    config: Config,
    now: datetime,
    *,
    by: str,
    lists: Sequence[Path] = (),
    contact_log: bool = False,
    waiver: str | None = None,
) -> Situation:
    """Opens the incident `restored`, unless it is open, and records the contacts that the ledger does not know.

    They come from exported `lists`, or from the configured contact log. A `waiver` is the reason to do without.
    """
    require_words(by=by, **({} if waiver is None else {"waive": waiver}))
    contacts: dict[date, set[int]] = defaultdict(set)
    for path in lists:
        keys = customer_keys(read_exported(path))
        contacts[_day_of(path, now, config)].update(keys.tolist())
    if contact_log:
        for day, key in _logged(read_contacts(config), now, config):
            contacts[day].add(key)

    def decide(history: History) -> list[Entry]:
        entries: list[Entry] = []
        if not any(incident.fault == "restore" for incident in history.open_incidents):
            entries.append(replace(new_incident(history, "restored", "restore", _SUMMARY, now, config), by=by))
        if lists or contact_log or waiver:
            entries.append(Recovery(now, by, tuple(_lost(contacts, history, config)), waiver or ""))
        return entries

    return record(config, now, decide)


def _day_of(path: Path, now: datetime, config: Config) -> date:
    """When an exported list went out: the day in its name, or else the day on which the file was last written."""
    today = local_day(now, config.zone)
    for text in re.findall(r"\d{4}-\d\d-\d\d", path.name):
        with suppress(ValueError):
            return min(date.fromisoformat(text), today)
    return min(local_day(datetime.fromtimestamp(path.stat().st_mtime, UTC), config.zone), today)


def _logged(log: Events, now: datetime, config: Config) -> Iterator[tuple[date, int]]:
    for at, key in zip(log.at.tolist(), log.keys.tolist(), strict=True):
        yield local_day(min(at.replace(tzinfo=UTC), now), config.zone), key


def _lost(contacts: Contacts, history: History, config: Config) -> Iterator[LostContacts]:
    """The contacts of the weeks after the ledger's last release, less those that it has recovered before."""
    last = max(history.released, default=date.min)
    for day, keys in sorted(contacts.items()):
        week = sunday_of(day)
        known = {key for lost in history.lost_contacts if lost.batch_date == week for key in lost.keys}
        if week > last and keys - known:
            yield LostContacts(local_instant(day, config.zone), week, tuple(sorted(keys - known)))
