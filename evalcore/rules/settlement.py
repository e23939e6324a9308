"""What follows from the ledger right now: incidents to open, alerts that changed, a permit, a release."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

from evalcore.config import Config
from evalcore.rules.alerts import alerts_of
from evalcore.rules.gate import obstacles
from evalcore.rules.records.checks import ID_FAULTS, LIST_FAULTS, VERSION_FAULTS, Check, Finding, Permit, Release
from evalcore.rules.records.journal import (
    Alert,
    AlertChange,
    Approval,
    Change,
    Entry,
    Fault,
    Incident,
    Override,
    PolicyChange,
)
from evalcore.rules.records.programme import Programme
from evalcore.rules.versions import approved_version, current_version
from evalcore.rules.windows import WEEK, latest_sunday, local_day, local_instant
from evalcore.rules.wording import first_few

_READINGS_KEPT = 26
_FAULTS: dict[str, Fault] = {"economics": "economic", "net_loss": "economic", "blind": "labels"}


@dataclass(frozen=True)
class Settlement:
    entries: tuple[Entry, ...]
    grants: tuple[Permit | Release, ...]
    programme: Programme  # with them
    alerts: tuple[Alert, ...]


def settle(programme: Programme, now: datetime, config: Config) -> Settlement:
    before, sunday = len(programme.journal), latest_sunday(now, config.zone)
    version = approved_version(programme)
    if version and programme.live_checks and not programme.latest(Approval):
        threshold = config.contact.threshold
        programme = programme.noting(Approval(now, "adopt", version, "churnwatch", threshold, threshold))
    if latest := next((check for check in reversed(programme.live_checks) if check.sunday == sunday), None):
        programme = _with_batch_incidents(programme, latest, now, config)
    alerts = alerts_of(programme, now, config)
    programme = _with_trigger_incidents(programme, alerts, now, config)
    programme = programme.noting(*_alert_changes(programme, alerts, now, config))

    grants: list[Permit | Release] = []
    check = programme.batches.get(sunday)
    if check and _earns_permit(check, programme, now):
        permit = Permit(check.id, sunday, now, local_instant(sunday + WEEK, config.zone))
        programme = replace(programme, permits=(*programme.permits, permit))
        grants.append(permit)
    if check and sunday not in programme.released and not obstacles(programme, now, config):
        release = Release(check.id, sunday, now)
        programme = replace(programme, releases=(*programme.releases, release))
        grants.append(release)
    return Settlement(programme.journal[before:], tuple(grants), programme, tuple(alerts))


def policy_change(programme: Programme, now: datetime, config: Config) -> PolicyChange | None:
    last = programme.latest(PolicyChange)
    if last and last.digest == config.digest:
        return None
    return PolicyChange(now, config.digest, config.policy, tuple(_changes(last.policy, config.policy)) if last else ())


def new_incident(
    programme: Programme, rule: str, fault: Fault, summary: str, now: datetime, config: Config
) -> Incident:
    number, sunday = len(programme.entries(Incident)) + 1, latest_sunday(now, config.zone)
    return Incident(
        now, number, rule, fault, config.owner, summary, sunday, current_version(programme), config.economics
    )


def _with_batch_incidents(programme: Programme, check: Check, now: datetime, config: Config) -> Programme:
    unapproved = check.version != approved_version(programme)
    groups: list[tuple[str, Fault, list[Finding]]] = [
        ("broken_batch", "data", [each for each in check.pauses if each.breaks_batch]),
        ("bad_list", "data", [each for each in check.pauses if each.code in LIST_FAULTS]),
        ("unapproved_model", "version", [each for each in check.pauses if each.code in VERSION_FAULTS and unapproved]),
    ]
    for rule, fault, findings in groups:
        covering = [each for each in programme.open_incidents if _speaks_for(each, check, programme)]
        if findings and not _covered(findings, covering):
            summary = first_few([finding.message for finding in findings], 1)
            incident = new_incident(programme, rule, fault, summary, now, config)
            programme = programme.noting(
                replace(incident, version=check.version, check_id=check.id, findings=tuple(findings))
            )
    return programme


def _with_trigger_incidents(programme: Programme, alerts: Sequence[Alert], now: datetime, config: Config) -> Programme:
    for alert in alerts:
        if alert.state == "firing" and alert.action == "pause":
            fault = _FAULTS.get(alert.rule, "performance")
            incident = new_incident(programme, alert.rule, fault, alert.message, now, config)
            alike = [each for each in programme.open_incidents if each.rule == alert.rule]
            if not any(fault != "performance" or each.version == incident.version for each in alike):
                programme = programme.noting(replace(incident, readings=alert.readings[-_READINGS_KEPT:]))
    return programme


def _alert_changes(
    programme: Programme, alerts: Sequence[Alert], now: datetime, config: Config
) -> Iterator[AlertChange]:
    """Reviews that began or ended, and warnings that are due. A hard limit speaks through its incident."""
    announced = {change.rule: change for change in programme.entries(AlertChange)}
    for alert in alerts:
        last = announced.get(alert.rule)
        was_firing = last is not None and last.firing
        if alert.state == "pending" and alert.remind_days:
            waited = (local_day(now, config.zone) - local_day(last.at, config.zone)).days if last else 0
            if not was_firing or waited >= alert.remind_days:
                yield AlertChange(now, alert.rule, True, alert.message)
        elif alert.state == "firing":
            if alert.action == "review" and not was_firing:
                yield AlertChange(now, alert.rule, True, alert.message)
        elif alert.state != "unknown" and was_firing:
            yield AlertChange(now, alert.rule, False, alert.message)


def _speaks_for(incident: Incident, check: Check, programme: Programme) -> bool:
    """An open incident takes in later batches with the same faults. Once overridden, only those that the person saw."""
    if incident.fault == "version":
        return incident.version == check.version
    overrides = [each.at for each in programme.entries(Override) if each.incident == incident.id]
    seen = {(each.sunday, each.data_digest) for each in programme.live_checks if overrides and each.at <= overrides[-1]}
    return not overrides or (check.sunday, check.data_digest) in seen


def _covered(findings: Sequence[Finding], incidents: Sequence[Incident]) -> bool:
    known = {(finding.code, finding.column) for incident in incidents for finding in incident.findings}
    return all((finding.code, finding.column) in known for finding in findings)


def _earns_permit(check: Check, programme: Programme, now: datetime) -> bool:
    """A passing check does. So does one whose faults are all overridden, if its list is sound and within the cap."""
    if not check.live or any(permit.check_id == check.id for permit in programme.permits):
        return False
    overridden = [each for each in programme.overridden_data_faults(now) if _speaks_for(each, check, programme)]
    sound = check.scoreable and check.list_size <= check.cap and check.version == approved_version(programme)
    return sound and not check.has(*ID_FAULTS) and _covered(check.pauses, overridden)


def _changes(old: Any, new: Any, key: str = "") -> Iterator[Change]:
    if isinstance(old, dict) and isinstance(new, dict):
        for name in {**old, **new}:
            yield from _changes(old.get(name), new.get(name), f"{key}.{name}".lstrip("."))
    elif old != new:
        yield Change(key, old, new)
