"""The stand-in for the person on call in a replay, and the story of what happened."""

from collections.abc import Iterator, Sequence
from datetime import date, datetime

from evalcore.config.schema import Config
from evalcore.rules.contact.prices import precision_floor
from evalcore.rules.incidents.status import Situation
from evalcore.rules.records.analyses import Replay, ReplayEvent, ReplayWeek
from evalcore.rules.records.facts import Fact, fact, together
from evalcore.rules.records.history import History, Journal
from evalcore.rules.records.journal import AlertChange, Approval, Incident, Resume
from evalcore.rules.schedule import Schedule
from evalcore.rules.triggers.batches import UNAPPROVED_MODEL
from evalcore.rules.triggers.catalogue import BY_CODE
from evalcore.rules.triggers.declaration import Present
from evalcore.rules.triggers.operational import MISSED_BATCH
from evalcore.rules.triggers.performance import PRECISION

_STAND_IN = "replay"


def stand_in_approval(history: Journal, versions: Sequence[str], now: datetime, threshold: float) -> list[Approval]:
    """Approves the one version that a batch names, if it is new."""
    approval = history.latest(Approval)
    if approval is None or len(versions) != 1 or versions[0] in ("", approval.version):
        return []
    return [Approval(now, "approve", versions[0], _STAND_IN, threshold, threshold)]


def stand_in_resumes(situation: Situation) -> list[Resume]:
    """Resumes every incident whose evidence is there."""
    resumes = []
    for opened in situation.incidents:
        evidence = opened.evidence
        if evidence.met:
            number = opened.incident.id
            resumes.append(Resume(situation.at, number, _STAND_IN, "-", "-", evidence.found, evidence.judge_from))
    return resumes


def summarise(history: History, batch_dates: Sequence[date], now: datetime, config: Config) -> Replay:
    """What became of each batch in the replayed `history`, and when it warned and paused."""
    # The days after the last batch only wait for its labels, so no batch is missed then.
    ends = config.schedule.after(batch_dates[-1])
    events = [
        event for event in _events(history, config.schedule) if event.rule != MISSED_BATCH.code or event.day < ends
    ]
    precision = Present(history, now, config).alert(PRECISION)
    judged = precision is not None and precision.state != "unknown"
    return Replay(
        at=now,
        first=batch_dates[0],
        last=batch_dates[-1],
        policy_digest=config.digest,
        floor=precision_floor(history, config),
        summary=_summary(history, len(batch_dates), events, judged=judged),
        weeks=tuple(_week(history, batch_date) for batch_date in batch_dates),
        events=tuple(events),
        judged=judged,
    )


def _week(history: History, batch_date: date) -> ReplayWeek:
    check = history.batches.get(batch_date)
    if check is None:
        return ReplayWeek(batch_date, "missed", None, None)
    card = history.scorecards.get(check.id)
    precision = card.metrics.precision if card else None
    return ReplayWeek(
        batch_date, "released" if batch_date in history.released else "paused", check.list_size, precision
    )


def _summary(history: History, batches: int, events: Sequence[ReplayEvent], *, judged: bool) -> Fact:
    pauses = [event for event in events if event.kind == "paused"]
    warnings = sum(event.kind == "warned" for event in events)
    parts = [fact("replay", released=len(history.releases), batches=batches, pauses=len(pauses), warnings=warnings)]
    if pauses:
        parts.append(fact("replay.first_pause", day=pauses[0].day, rule=BY_CODE[pauses[0].rule].title))
    waiting = sum(check.scoreable and check.id not in history.scorecards for check in history.batches.values())
    if waiting:
        parts.append(fact("replay.not_matured", batches=waiting))
    if not judged and not pauses:
        parts.append(fact("replay.not_judged"))
    bases = {card.basis for card in history.scorecards.values()}
    if "after_contact" in bases:
        parts.append(fact("replay.after_contact"))
    elif bases == {"no_contact"}:
        parts.append(fact("replay.no_contact"))
    return together(parts)


def _events(history: Journal, schedule: Schedule) -> Iterator[ReplayEvent]:
    rules = {incident.id: incident.rule for incident in history.entries(Incident)}
    for entry in history.journal:
        day = schedule.day_of(entry.at)
        if isinstance(entry, Incident):
            yield ReplayEvent(day, "paused", entry.rule, entry.summary)
        elif isinstance(entry, Resume):
            yield ReplayEvent(day, "resumed", rules[entry.incident], entry.evidence)
        elif isinstance(entry, AlertChange):
            yield ReplayEvent(day, "warned" if entry.firing else "cleared", entry.rule, entry.message)
        elif isinstance(entry, Approval) and entry.kind == "approve":
            approved = fact("replay.approved", version=entry.version, threshold=entry.threshold)
            yield ReplayEvent(day, "approved", UNAPPROVED_MODEL.code, approved)
