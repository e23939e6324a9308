"""The stand-in for the person on call in a replay, and the story of what happened."""

from collections.abc import Iterator, Sequence
from datetime import date, datetime

from evalcore.config.schema import Config
from evalcore.rules.incidents.audit_log import told
from evalcore.rules.incidents.status import Situation
from evalcore.rules.records.analyses import Replay, ReplayEvent, ReplayWeek
from evalcore.rules.records.history import History
from evalcore.rules.records.journal import AlertChange, Approval, Incident, Resume
from evalcore.rules.schedule import WEEK, local_day

_STAND_IN = "replay"


def stand_in_approval(history: History, versions: Sequence[str], now: datetime, config: Config) -> list[Approval]:
    approval, threshold = history.latest(Approval), config.contact.threshold
    if approval is None or len(versions) != 1 or versions[0] in ("", approval.version):
        return []
    return [Approval(now, "approve", versions[0], _STAND_IN, threshold, threshold)]


def stand_in_resumes(situation: Situation) -> list[Resume]:
    ready = [each for each in situation.incidents if each.evidence.met]
    return [
        Resume(situation.at, e.incident.id, _STAND_IN, "-", "-", e.evidence.found, e.evidence.judge_from) for e in ready
    ]


def summarise(history: History, batch_dates: Sequence[date], now: datetime, config: Config) -> Replay:
    weeks = []
    for batch_date in batch_dates:
        check = history.batches.get(batch_date)
        card = history.scorecards.get(check.id) if check else None
        released = batch_date in history.released
        precision = card.metrics.precision if card else None
        size = check.list_size if check else None
        weeks.append(
            ReplayWeek(batch_date, "missed" if check is None else "released" if released else "paused", size, precision)
        )
    # The days after the last Sunday only wait for its labels; no batch is missed then.
    events = [e for e in _events(history, config) if e.rule != "missed_sunday" or e.day < batch_dates[-1] + WEEK]
    pauses, warnings = ([event for event in events if event.kind == kind] for kind in ("paused", "warned"))
    first = f" The first pause would have come on {pauses[0].day} ({pauses[0].rule})." if pauses else ""
    summary = (
        f"This policy would have released {len(history.releases)} of {len(batch_dates)} lists. "
        f"Pauses: {len(pauses)}. Warnings: {len(warnings)}.{first}"
    )
    bases = {card.basis for card in history.scorecards.values()}
    if "after_contact" in bases:
        summary += " Some weeks are after contact with no holdout, and can show no breach."
    elif bases == {"no_contact"}:
        summary += " The weeks are scored as if nobody was contacted."
    return Replay(
        now,
        batch_dates[0],
        batch_dates[-1],
        config.digest,
        config.precision_floor,
        summary,
        tuple(weeks),
        tuple(events),
    )


def _events(history: History, config: Config) -> Iterator[ReplayEvent]:
    rules = {incident.id: incident.rule for incident in history.entries(Incident)}
    for entry in history.journal:
        day = local_day(entry.at, config.zone)
        if isinstance(entry, Incident):
            yield ReplayEvent(day, "paused", entry.rule, entry.summary)
        elif isinstance(entry, Resume):
            yield ReplayEvent(day, "resumed", rules[entry.incident], entry.evidence)
        elif isinstance(entry, AlertChange):
            yield ReplayEvent(day, "warned" if entry.firing else "cleared", entry.rule, entry.message)
        elif isinstance(entry, Approval) and entry.kind == "approve":
            yield ReplayEvent(day, "approved", "unapproved_model", told(entry).text)
