"""The programme as it stands: the one answer behind `status`, the index page and every message."""

from dataclasses import dataclass
from datetime import date, datetime

from evalcore.config import Config
from evalcore.rules.advice import next_command
from evalcore.rules.alerts import alerts_of
from evalcore.rules.gate import closed_because
from evalcore.rules.records.journal import Alert, Approval, Incident, Override, Resume
from evalcore.rules.records.programme import Programme
from evalcore.rules.resuming import Evidence, evidence_for
from evalcore.rules.versions import current_version, rollback_target, threshold_of
from evalcore.rules.windows import WEEK, latest_sunday, local_instant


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


def situation_of(programme: Programme, now: datetime, config: Config, alerts: tuple[Alert, ...] = ()) -> Situation:
    """`alerts` may be passed where they have just been worked out."""
    sunday, version = latest_sunday(now, config.zone), current_version(programme)
    reasons = closed_because(programme, now, config)
    overrides = {override.incident: override for override in programme.overrides(now)}
    incidents = []
    for incident in programme.open_incidents:
        evidence = evidence_for(incident, programme, now, config)
        can_roll_back = incident.version == version and rollback_target(programme) is not None
        command = next_command(incident, evidence.met, can_roll_back)
        incidents.append(OpenIncident(incident, evidence, command, overrides.get(incident.id)))
    blocking = [each for each in incidents if not each.override]
    week_ends = local_instant(sunday + WEEK, config.zone)
    if blocking:
        since, command = blocking[0].incident.at, blocking[0].next_command
    elif reasons:
        withdrawn = [each.at for each in programme.entries(Approval)] if sunday in programme.released else []
        expired = [local_instant(release.sunday + WEEK, config.zone) for release in programme.releases[-1:]]
        since, command = max(withdrawn or expired or [local_instant(sunday, config.zone)]), "churnwatch check"
    else:
        reopened = [each.at for each in (*programme.entries(Resume), *overrides.values())]
        since, command = max([programme.released[sunday].at, *reopened]), "churnwatch gate --export list.csv"
    return Situation(
        at=now,
        open=not reasons,
        batch=sunday,
        reasons=tuple(reasons),
        since=min(since, now),
        until=None if reasons else min([week_ends, *(override.until for override in overrides.values())]),
        owner=config.owner,
        version=version,
        threshold=threshold_of(programme, config, version),
        next_command=command,
        incidents=tuple(incidents),
        alerts=alerts or tuple(alerts_of(programme, now, config)),
    )
