"""The end of every live transaction: what follows from it, and its message, commit with it or not at all."""

from datetime import datetime, timedelta

from evalcore.config import Config
from evalcore.reports.messages import Composer, is_news
from evalcore.reports.names import FOLDER
from evalcore.rules.records.journal import Entry, Incident, Override
from evalcore.rules.records.programme import Programme
from evalcore.rules.settlement import policy_change, settle
from evalcore.rules.situation import Situation, situation_of
from evalcore.store.database import Store
from evalcore.store.ledger import Ledger

_PUNCTUALITY = 0.95  # a daily run that starts a little early still counts as a day later


def note_policy(ledger: Ledger, programme: Programme, now: datetime, config: Config) -> Programme:
    """Records the config if it has changed, and returns the programme with that entry."""
    change = policy_change(programme, now, config)
    if change:
        ledger.note(change)
        return programme.noting(change)
    return programme


def conclude(store: Store, ledger: Ledger, now: datetime, config: Config, *decisions: Entry) -> Situation:
    """Records `decisions`, applies every trigger, opens or holds the gate, and queues at most one message."""
    programme = note_policy(ledger, ledger.programme(), now, config)
    settled = settle(programme.noting(*decisions), now, config)
    ledger.note(*decisions, *settled.entries)
    for grant in settled.grants:
        ledger.add_grant(grant)
    situation = situation_of(settled.programme, now, config, settled.alerts)
    news = [entry for entry in (*decisions, *settled.entries) if is_news(entry)]
    reminders = _reminders(ledger, settled.programme, now, config, has_news=bool(news))
    if news or reminders:
        ledger.enqueue(composer(store, settled.programme, situation, config).message(news, reminders))
    return situation


def composer(store: Store, programme: Programme, situation: Situation, config: Config) -> Composer:
    """What words this programme's messages."""
    return Composer(config.programme_name, programme, situation, locate=lambda page: page_address(page, store, config))


def page_address(page: str, store: Store, config: Config) -> str:
    """Where a reader finds one of the report pages."""
    return (
        f"{config.reports.url.rstrip('/')}/{page}" if config.reports.url else store.files.location(f"{FOLDER}/{page}")
    )


def _reminders(
    ledger: Ledger, programme: Programme, now: datetime, config: Config, *, has_news: bool
) -> list[Incident]:
    """The incidents to tell of again: all that block after a long silence, and any whose override has just run out."""
    blocking = programme.blocking(now)
    if not blocking:
        return []
    last = ledger.last_message()
    if last is None:
        return [] if has_news else blocking
    if not has_news and now - last.at >= _PUNCTUALITY * timedelta(hours=config.notify.reminder_hours):
        return blocking
    override_ends = {override.incident: override.until for override in programme.entries(Override)}
    return [incident for incident in blocking if override_ends.get(incident.id, last.at) > last.at]
