"""What follows from the ledger right now: incidents to open, alerts that changed, a permit, a release."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

from evalcore.config.schema import Config
from evalcore.rules.gate import obstacles
from evalcore.rules.models.approvals import approved_version, current_version
from evalcore.rules.records.checks import ID_FAULTS, LIST_FAULTS, VERSION_FAULTS, Check, Finding, Permit, Release
from evalcore.rules.records.history import History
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
from evalcore.rules.schedule import WEEK, latest_sunday, local_day, local_instant
from evalcore.rules.triggers.state import alerts_of
from evalcore.rules.wording import first_few

_READINGS_KEPT = 26
_FAULTS: dict[str, Fault] = {"economics": "economic", "net_loss": "economic", "blind": "labels"}


@dataclass(frozen=True)
class Settlement:
    entries: tuple[Entry, ...]
    grants: tuple[Permit | Release, ...]
    history: History  # with them
    alerts: tuple[Alert, ...]


def settle(history: History, now: datetime, config: Config) -> Settlement:
    before, batch_date = len(history.journal), latest_sunday(now, config.zone)
    version = approved_version(history)
    if version and history.live_checks and not history.latest(Approval):
        threshold = config.contact.threshold
        history = history.noting(Approval(now, "adopt", version, "churnwatch", threshold, threshold))
    if latest := next((check for check in reversed(history.live_checks) if check.batch_date == batch_date), None):
        history = _with_batch_incidents(history, latest, now, config)
    alerts = alerts_of(history, now, config)
    history = _with_trigger_incidents(history, alerts, now, config)
    history = history.noting(*_alert_changes(history, alerts, now, config))

    grants: list[Permit | Release] = []
    check = history.batches.get(batch_date)
    if check and _earns_permit(check, history, now):
        permit = Permit(check.id, batch_date, now, local_instant(batch_date + WEEK, config.zone))
        history = replace(history, permits=(*history.permits, permit))
        grants.append(permit)
    if check and batch_date not in history.released and not obstacles(history, now, config):
        release = Release(check.id, batch_date, now)
        history = replace(history, releases=(*history.releases, release))
        grants.append(release)
    return Settlement(history.journal[before:], tuple(grants), history, tuple(alerts))


def policy_change(history: History, now: datetime, config: Config) -> PolicyChange | None:
    last = history.latest(PolicyChange)
    if last and last.digest == config.digest:
        return None
    return PolicyChange(now, config.digest, config.policy, tuple(_changes(last.policy, config.policy)) if last else ())


def new_incident(history: History, rule: str, fault: Fault, summary: str, now: datetime, config: Config) -> Incident:
    number, batch_date = len(history.entries(Incident)) + 1, latest_sunday(now, config.zone)
    return Incident(
        now, number, rule, fault, config.owner, summary, batch_date, current_version(history), config.economics
    )


def _with_batch_incidents(history: History, check: Check, now: datetime, config: Config) -> History:
    unapproved = check.version != approved_version(history)
    groups: list[tuple[str, Fault, list[Finding]]] = [
        ("broken_batch", "data", [each for each in check.pauses if each.breaks_batch]),
        ("bad_list", "data", [each for each in check.pauses if each.code in LIST_FAULTS]),
        ("unapproved_model", "version", [each for each in check.pauses if each.code in VERSION_FAULTS and unapproved]),
    ]
    for rule, fault, findings in groups:
        covering = [each for each in history.open_incidents if _speaks_for(each, check, history)]
        if findings and not _covered(findings, covering):
            summary = first_few([finding.message for finding in findings], 1)
            incident = new_incident(history, rule, fault, summary, now, config)
            history = history.noting(
                replace(incident, version=check.version, check_id=check.id, findings=tuple(findings))
            )
    return history


def _with_trigger_incidents(history: History, alerts: Sequence[Alert], now: datetime, config: Config) -> History:
    for alert in alerts:
        if alert.state == "firing" and alert.action == "pause":
            fault = _FAULTS.get(alert.rule, "performance")
            incident = new_incident(history, alert.rule, fault, alert.message, now, config)
            alike = [each for each in history.open_incidents if each.rule == alert.rule]
            if not any(fault != "performance" or each.version == incident.version for each in alike):
                history = history.noting(replace(incident, readings=alert.readings[-_READINGS_KEPT:]))
    return history


def _alert_changes(history: History, alerts: Sequence[Alert], now: datetime, config: Config) -> Iterator[AlertChange]:
    """Reviews that began or ended, and warnings that are due. A hard limit speaks through its incident."""
    announced = {change.rule: change for change in history.entries(AlertChange)}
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


def _speaks_for(incident: Incident, check: Check, history: History) -> bool:
    """An open incident takes in later batches with the same faults. Once overridden, only those that the person saw."""
    if incident.fault == "version":
        return incident.version == check.version
    overrides = [each.at for each in history.entries(Override) if each.incident == incident.id]
    seen = {
        (each.batch_date, each.data_digest) for each in history.live_checks if overrides and each.at <= overrides[-1]
    }
    return not overrides or (check.batch_date, check.data_digest) in seen


def _covered(findings: Sequence[Finding], incidents: Sequence[Incident]) -> bool:
    known = {(finding.code, finding.column) for incident in incidents for finding in incident.findings}
    return all((finding.code, finding.column) in known for finding in findings)


def _earns_permit(check: Check, history: History, now: datetime) -> bool:
    """A passing check does. So does one whose faults are all overridden, if its list is sound and within the cap."""
    if not check.live or any(permit.check_id == check.id for permit in history.permits):
        return False
    overridden = [each for each in history.overridden_data_faults(now) if _speaks_for(each, check, history)]
    sound = check.scoreable and check.list_size <= check.cap and check.version == approved_version(history)
    return sound and not check.has(*ID_FAULTS) and _covered(check.pauses, overridden)


def _changes(old: Any, new: Any, key: str = "") -> Iterator[Change]:
    if isinstance(old, dict) and isinstance(new, dict):
        for name in {**old, **new}:
            yield from _changes(old.get(name), new.get(name), f"{key}.{name}".lstrip("."))
    elif old != new:
        yield Change(key, old, new)
