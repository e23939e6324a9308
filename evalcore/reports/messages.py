"""Words the one message that a commit sends: what happened, what to do, and where the report is."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import get_args

from evalcore.reports.names import INDEX, incident_page
from evalcore.reports.templating import environment
from evalcore.rules.advice import ADVICE
from evalcore.rules.records.journal import AlertChange, Entry, Incident, Override, Resume
from evalcore.rules.records.messages import Level, Message
from evalcore.rules.situation import OpenIncident, Situation

NEWS = (Incident, Resume, Override, AlertChange)


@dataclass(frozen=True)
class _Item:
    level: Level
    headline: str
    happened: str
    action: str = ""
    command: str = ""
    page: str = INDEX


def compose(news: Sequence[Entry], situation: Situation, locate: Callable[[str], str]) -> Message:
    """With no news, this is the reminder that contact is still paused."""
    incidents = {each.incident.id: each for each in situation.incidents}
    items = [_item(entry, incidents) for entry in news]
    items = items or [_paused(each, "Still paused") for each in situation.incidents if not each.override]
    items.sort(key=lambda item: get_args(Level).index(item.level))
    more = f" (and {len(items) - 1} more)" if len(items) > 1 else ""
    body = environment().get_template("message.txt.j2").render(items=items, situation=situation, locate=locate)
    return Message(situation.at, f"churnwatch: {items[0].headline}{more}", body, items[0].level)


def _paused(opened: OpenIncident, lead: str) -> _Item:
    incident, advice = opened.incident, ADVICE[opened.incident.rule]
    headline = f"{lead}, incident {incident.id}: {advice.title}"
    return _Item("failure", headline, incident.summary, advice.action, opened.next_command, incident_page(incident.id))


def _item(entry: Entry, incidents: dict[int, OpenIncident]) -> _Item:
    if isinstance(entry, Incident):
        return _paused(incidents[entry.id], "Contact paused")
    if isinstance(entry, Resume):
        said = f"{entry.by} closed it. {entry.account}"
        return _Item("success", f"Incident {entry.incident} is closed", said, page=incident_page(entry.incident))
    if isinstance(entry, Override):
        said = f"{entry.by} overrode it for {entry.days:g} days: {entry.reason}"
        action = "Fix the cause before then, or contact pauses again."
        return _Item(
            "warning", f"Incident {entry.incident} is overridden", said, action, page=incident_page(entry.incident)
        )
    assert isinstance(entry, AlertChange)
    advice = ADVICE[entry.rule]
    if entry.firing:
        return _Item("warning", f"Review: {advice.title}", entry.message, advice.action)
    return _Item("success", f"Cleared: {advice.title}", entry.message)
