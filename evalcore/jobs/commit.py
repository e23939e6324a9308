"""The end of every live transaction: what follows from it, and its message, commit with it or not at all."""

from datetime import datetime, timedelta
from typing import TypeVar

from evalcore.config.schema import Config, Notify
from evalcore.jobs.programme import Programme
from evalcore.reports.pages.names import FOLDER
from evalcore.reports.text.messages import Composer, is_news
from evalcore.rules.incidents.decide import policy_change, settle
from evalcore.rules.incidents.status import Situation, situation_of
from evalcore.rules.records.history import Journal
from evalcore.rules.records.journal import Entry, Incident, Override
from evalcore.store.ledger import Ledger

J = TypeVar("J", bound=Journal)

_PUNCTUALITY = 0.95  # a daily run that starts a little early still counts as a day later


def note_policy(ledger: Ledger, history: J, now: datetime, config: Config) -> J:
    """Records the config if it has changed, and returns the history with that entry."""
    change = policy_change(history, now, config)
    if change:
        ledger.note(change)
        return history.noting(change)
    return history


def conclude(programme: Programme, ledger: Ledger, now: datetime, *decisions: Entry) -> Situation:
    """Records `decisions`, applies every trigger, opens the gate if it may, and queues at most one message."""
    config = programme.config
    history = note_policy(ledger, ledger.history(), now, config)
    settled = settle(history.noting(*decisions), now, config)
    ledger.note(*decisions, *settled.entries)
    for grant in settled.grants:
        ledger.add_grant(grant)
    situation = situation_of(settled.history, now, config, settled.alerts)
    news = [entry for entry in (*decisions, *settled.entries) if is_news(entry)]
    reminders = _reminders(ledger, settled.history, now, settings=config.notify, has_news=bool(news))
    if news or reminders:
        ledger.enqueue(Composer(settled.history, situation).message(news, reminders))
    return situation


def page_address(programme: Programme, page: str) -> str:
    """Where a reader finds one of the report pages."""
    url = programme.config.reports.url
    if url:
        return f"{url.rstrip('/')}/{page}"
    return programme.store.files.location(f"{FOLDER}/{page}")


def _reminders(ledger: Ledger, history: Journal, now: datetime, *, settings: Notify, has_news: bool) -> list[Incident]:
    """The incidents to tell of again: all that block after a long silence, and any whose override has just run out."""
    blocking = history.blocking(now)
    if not blocking:
        return []
    last = ledger.last_message()
    if last is None:
        return [] if has_news else blocking
    if not has_news and now - last.at >= _PUNCTUALITY * timedelta(hours=settings.reminder_hours):
        return blocking
    override_ends = {override.incident: override.until for override in history.entries(Override)}
    overridden = [incident for incident in blocking if incident.id in override_ends]
    return [incident for incident in overridden if override_ends[incident.id] > last.at]
