"""The programme as it stands: the one answer behind `status`, the index page and every message."""

from dataclasses import dataclass
from datetime import date, datetime

from evalcore.config.schema import Config
from evalcore.rules.advice import next_command
from evalcore.rules.gate import closed_because
from evalcore.rules.incidents.resuming import Evidence, evidence_for
from evalcore.rules.models.approvals import current_version, rollback_target, threshold_of
from evalcore.rules.records.history import History
from evalcore.rules.records.journal import Alert, Approval, Incident, Override, Resume
from evalcore.rules.schedule import WEEK, latest_sunday, local_instant
from evalcore.rules.triggers.state import alerts_of


@dataclass(frozen=True)
class OpenIncident:
    incident: Incident
    evidence: Evidence
    next_command: str
    override: Override | None


@dataclass(frozen=True)
class Situation:
    at: datetime
    open: bool
    batch: date  # this week's Sunday
    reasons: tuple[str, ...]  # why contact is closed
    since: datetime
    until: datetime | None  # when an open gate closes by itself
    owner: str
    version: str
    threshold: float
    next_command: str
    incidents: tuple[OpenIncident, ...]
    alerts: tuple[Alert, ...]


def situation_of(history: History, now: datetime, config: Config, alerts: tuple[Alert, ...] = ()) -> Situation:
    """`alerts` may be passed where they have just been worked out."""
    batch_date, version = latest_sunday(now, config.zone), current_version(history)
    reasons = closed_because(history, now, config)
    overrides = {override.incident: override for override in history.overrides(now)}
    incidents = []
    for incident in history.open_incidents:
        evidence = evidence_for(incident, history, now, config)
        can_roll_back = incident.version == version and rollback_target(history) is not None
        command = next_command(incident, evidence.met, can_roll_back)
        incidents.append(OpenIncident(incident, evidence, command, overrides.get(incident.id)))
    blocking = [each for each in incidents if not each.override]
    week_ends = local_instant(batch_date + WEEK, config.zone)
    if blocking:
        since, command = blocking[0].incident.at, blocking[0].next_command
    elif reasons:
        withdrawn = [each.at for each in history.entries(Approval)] if batch_date in history.released else []
        expired = [local_instant(release.batch_date + WEEK, config.zone) for release in history.releases[-1:]]
        since, command = max(withdrawn or expired or [local_instant(batch_date, config.zone)]), "churnwatch check"
    else:
        reopened = [each.at for each in (*history.entries(Resume), *overrides.values())]
        since, command = max([history.released[batch_date].at, *reopened]), "churnwatch gate --export list.csv"
    return Situation(
        at=now,
        open=not reasons,
        batch=batch_date,
        reasons=tuple(reasons),
        since=min(since, now),
        until=None if reasons else min([week_ends, *(override.until for override in overrides.values())]),
        owner=config.owner,
        version=version,
        threshold=threshold_of(history, config, version),
        next_command=command,
        incidents=tuple(incidents),
        alerts=alerts or tuple(alerts_of(history, now, config)),
    )
