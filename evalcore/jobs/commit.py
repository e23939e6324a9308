"""The end of every live transaction: what follows from it, and its message, commit with it or not at all."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import NamedTuple, TypeVar

from evalcore.config.schema import Config, Notify
from evalcore.jobs.programme import Programme
from evalcore.reports.pages.names import FOLDER
from evalcore.reports.text.messages import GATE_KEY, Composer, incident_key, is_news
from evalcore.rules.incidents.decide import policy_change, settle
from evalcore.rules.incidents.status import Situation, situation_of
from evalcore.rules.records.history import History, Journal
from evalcore.rules.records.journal import Entry, Incident, Override
from evalcore.rules.records.messages import Level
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


def conclude(
    programme: Programme, ledger: Ledger, now: datetime, *decisions: Entry, history: History | None = None
) -> Situation:
    """Records `decisions`, applies every trigger, opens the gate if it may, and queues at most one message.

    Pass `history` only if it was read in this transaction, and nothing has been written since.
    """
    config = programme.config
    history = note_policy(ledger, history or ledger.history(), now, config)
    settled = settle(history.noting(*decisions), now, config)
    ledger.note(*decisions, *settled.entries)
    for grant in settled.grants:
        ledger.add_grant(grant)
    situation = situation_of(settled.history, now, config, settled.alerts)
    news = [entry for entry in (*decisions, *settled.entries) if is_news(entry)]
    reminders = _reminders(ledger, settled.history, now, settings=config.notify, news=news)
    of_gate = _is_gate_news(ledger, settled.history, situation, config)
    if news or reminders or of_gate:
        ledger.enqueue(Composer(settled.history, situation).message(news, reminders, of_gate=of_gate))
    return situation


def page_address(programme: Programme, page: str) -> str:
    """Where a reader finds one of the report pages."""
    url = programme.config.reports.url
    if url:
        return f"{url.rstrip('/')}/{page}"
    return programme.store.files.location(f"{FOLDER}/{page}")


def _reminders(
    ledger: Ledger, history: Journal, now: datetime, *, settings: Notify, news: Sequence[Entry]
) -> list[Incident]:
    """The incidents that hold contact and are not in the `news`, once any of them is due to be told again.

    Each is due by when it was last told itself, so other messages never put its reminder off.
    """
    in_news = {entry.id for entry in news if isinstance(entry, Incident)}
    in_news |= {entry.incident for entry in news if isinstance(entry, Override)}
    blocking = [incident for incident in history.blocking(now) if incident.id not in in_news]
    if not blocking:
        return []
    last_told = _last_told(ledger)
    for incident in blocking:
        told = last_told.get(incident_key(incident.id))
        if told is None or told.level != "failure":  # the last word was of an override, which has since run out
            return blocking
        if now - told.at >= _PUNCTUALITY * timedelta(hours=settings.reminder_hours):
            return blocking
    return []


def _is_gate_news(ledger: Ledger, history: History, situation: Situation, config: Config) -> bool:
    """Whether a released list has been closed with no incident to tell of it, or contact is open again after that."""
    if situation.open:
        last = ledger.last_message()
        if last is None or last.contact_open:
            return False
        told = _last_told(ledger).get(GATE_KEY)
        return told is not None and told.level != "success"
    if situation.state == "closed" and situation.batch in history.released:
        told = _last_told(ledger).get(GATE_KEY)
        return told is None or told.level == "success" or told.at < config.schedule.instant(situation.batch)
    return False


class _Told(NamedTuple):
    at: datetime
    level: Level


def _last_told(ledger: Ledger) -> dict[str, _Told]:
    """The last word on each matter, by its key."""
    return {item.key: _Told(message.at, item.level) for message in ledger.messages() for item in message.items}
