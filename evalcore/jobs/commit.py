"""The end of every live transaction: what follows from it, and its message, commit with it or not at all."""

from datetime import datetime, timedelta

from evalcore.config import Config
from evalcore.reports.messages import NEWS, compose
from evalcore.reports.names import FOLDER
from evalcore.rules.records.journal import Entry
from evalcore.rules.records.programme import Programme
from evalcore.rules.settlement import policy_change, settle
from evalcore.rules.situation import Situation, situation_of
from evalcore.store.database import Store
from evalcore.store.ledger import Ledger

_PUNCTUALITY = 0.95  # a daily run that starts a little early still counts as a day later


def note_policy(ledger: Ledger, programme: Programme, now: datetime, config: Config) -> Programme:
    if change := policy_change(programme, now, config):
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
    news = [entry for entry in (*decisions, *settled.entries) if isinstance(entry, NEWS)]
    if news or (settled.programme.blocking(now) and _reminder_due(ledger, now, config)):
        ledger.enqueue(compose(news, situation, lambda page: page_address(page, store, config)))
    return situation


def page_address(page: str, store: Store, config: Config) -> str:
    """Where a reader finds one of the report pages."""
    return (
        f"{config.reports.url.rstrip('/')}/{page}" if config.reports.url else store.files.location(f"{FOLDER}/{page}")
    )


def _reminder_due(ledger: Ledger, now: datetime, config: Config) -> bool:
    last = ledger.last_message()
    return last is None or now - last.at >= _PUNCTUALITY * timedelta(hours=config.notify.reminder_hours)
