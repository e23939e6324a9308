"""The programme as it stands: the one answer behind `status`, the index page and every message."""

from dataclasses import dataclass
from datetime import date, datetime

from evalcore.config.schema import Config
from evalcore.rules.gate import closed_because, out_of_date
from evalcore.rules.models.approvals import threshold_of
from evalcore.rules.models.record import judged_batches, trusted_scorecards
from evalcore.rules.records.facts import Command, Fact, fact, together
from evalcore.rules.records.history import History
from evalcore.rules.records.journal import Alert, Approval, Incident, Override, Resume
from evalcore.rules.schedule import Schedule
from evalcore.rules.triggers.catalogue import alerts_of, resuming_of
from evalcore.rules.triggers.declaration import Evidence, Present
from evalcore.rules.triggers.performance import judge_precision
from evalcore.rules.triggers.projection import projections
from evalcore.rules.weeks import by_week


@dataclass(frozen=True)
class OpenIncident:
    incident: Incident
    needs: str  # to be resumed
    evidence: Evidence
    next_command: Command
    override: Override | None


@dataclass(frozen=True)
class Situation:
    at: datetime
    open: bool
    batch: date  # the current batch date
    reasons: tuple[Fact, ...]  # why contact is closed
    since: datetime
    until: datetime | None  # when an open gate closes by itself
    owner: str
    version: str
    threshold: float
    record: Fact  # the evidence on record for that version
    next_command: Command
    incidents: tuple[OpenIncident, ...]
    alerts: tuple[Alert, ...]


def situation_of(history: History, now: datetime, config: Config, alerts: tuple[Alert, ...] = ()) -> Situation:
    """Whether contact is open, why not, and what to do next. Pass `alerts` where they have just been worked out."""
    present, schedule = Present(history, now, config), config.schedule
    batch_date, reasons = schedule.current(now), closed_because(history, now, config)
    overrides = history.overrides(now)
    incidents = [standing_of(incident, present) for incident in history.open_incidents]
    blocking = [opened for opened in incidents if not opened.override]
    until = None
    if blocking:
        since, command = blocking[0].incident.at, blocking[0].next_command
    elif reasons:
        since = _closed_since(history, batch_date, schedule)
        spent = batch_date in history.released or any(lost.batch_date >= batch_date for lost in history.lost_contacts)
        # No check makes a second list for one batch date, but one does apply new exclusions to the released list.
        command = Command("check" if not spent or out_of_date(history, now, config) else "status")
    else:
        reopened = [entry.at for entry in (*history.entries(Resume), *overrides)]
        since, command = max([history.released[batch_date].at, *reopened]), Command("gate", ("--export", "list.csv"))
        expires = max(permit.expires_at for permit in history.permits if permit.batch_date == batch_date)
        next_batch = schedule.instant(schedule.after(batch_date))  # sooner, if the schedule has changed since
        until = min([expires, next_batch, *(override.until for override in overrides)])
    return Situation(
        at=now,
        open=not reasons,
        batch=batch_date,
        reasons=tuple(reasons),
        since=min(since, now),
        until=until,
        owner=config.owner,
        version=present.version,
        threshold=threshold_of(history, present.version, config.contact.threshold),
        record=_record(present),
        next_command=command,
        incidents=tuple(incidents),
        alerts=alerts or tuple(alerts_of(present)),
    )


def standing_of(incident: Incident, present: Present) -> OpenIncident:
    """An open incident with what resuming it needs, how much of that is met, and the command that moves it on."""
    resuming = resuming_of(incident.rule)
    evidence = resuming.evidence(incident, present)
    command = resume_command(incident)
    if not evidence.met and resuming.until_met:
        command = resuming.until_met(incident, present)
    overrides = {override.incident: override for override in present.history.overrides(present.now)}
    return OpenIncident(incident, resuming.needs, evidence, command, overrides.get(incident.id))


def resume_command(incident: Incident) -> Command:
    """The command that closes an incident."""
    return Command("resume", (str(incident.id),), asks=("by", "cause", "fix"))


def _record(present: Present) -> Fact:
    """What the version's own lists have shown: by their labels, and by the first days of those that have none yet."""
    history, version = present.history, present.version
    checks = judged_batches(history, version)
    if not checks:
        return fact("record.none", version=version)
    cards = trusted_scorecards(history, version)
    parts = [fact("record", version=version, batches=len(checks), matured=len(cards))]
    if cards:
        parts.append(judge_precision(present.pool_of(cards), present).text)
    elif len(by_week(present.trusted)) >= present.pool_weeks:
        parts.append(judge_precision(present.pool_of(present.trusted), present).text)
        parts.append(fact("record.of_others"))
    newest = projections(present, since=checks[0].batch_date, newest=1)
    if newest and history.batches[newest[-1].batch_date].version == version and len(cards) < len(checks):
        parts.append(newest[-1].text)
    paused = [incident for incident in history.entries(Incident) if incident.fault == "performance"]
    numbers = tuple(incident.id for incident in paused if incident.version == version)
    if numbers:
        parts.append(fact("record.paused", incidents=numbers))
    return together(parts)


def _closed_since(history: History, batch_date: date, schedule: Schedule) -> datetime:
    """With no incident: since another model was approved, or else since the last permit ran out."""
    approval = history.latest(Approval)
    if batch_date in history.released and approval:
        return approval.at
    if history.releases:
        return schedule.instant(schedule.after(history.releases[-1].batch_date))
    return schedule.instant(batch_date)
