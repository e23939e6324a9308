"""What follows from the ledger right now: incidents to open, alerts that changed, a permit, a release."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

from evalcore.config.schema import Config
from evalcore.rules.contact.prices import current_economics
from evalcore.rules.gate import obstacles
from evalcore.rules.models.approvals import approved_version, current_version, ever_approved
from evalcore.rules.records.checks import Check, Finding, Permit, Release
from evalcore.rules.records.facts import Fact, first_few
from evalcore.rules.records.history import CheckHistory, History, Journal
from evalcore.rules.records.journal import (
    Alert,
    AlertChange,
    Approval,
    Change,
    Entry,
    Incident,
    Override,
    PolicyChange,
    Reading,
    Resume,
)
from evalcore.rules.schedule import Schedule
from evalcore.rules.triggers.catalogue import BY_CODE, TRIGGERS, alerts_of, resuming_of
from evalcore.rules.triggers.declaration import Present

_READINGS_KEPT = 26
_ITSELF = "churnwatch"  # in place of a person's name


@dataclass(frozen=True)
class Settlement:
    """What is to be recorded, and the programme once it is."""

    entries: tuple[Entry, ...]
    grants: tuple[Permit | Release, ...]
    history: History
    alerts: tuple[Alert, ...]


def settle(history: History, now: datetime, config: Config) -> Settlement:
    """Applies every trigger, and then permits and releases the current list if nothing stands in its way."""
    recorded, schedule = len(history.journal), config.schedule
    batch_date, version = schedule.current(now), approved_version(history)
    if version and history.live_checks and not history.latest(Approval):
        threshold = config.contact.threshold
        history = history.noting(Approval(now, "adopt", version, _ITSELF, threshold, threshold))
    checks = [check for check in history.live_checks if check.batch_date == batch_date]
    if checks:
        history = _with_batch_incidents(history, checks[-1], now, config)
        if config.models.approval == "automatic" and _approves_itself(checks[-1], history, now):
            threshold = config.contact.threshold
            history = history.noting(Approval(now, "approve", checks[-1].version, _ITSELF, threshold, threshold))
    history = _with_returned_incident(history, now, config)
    alerts = alerts_of(Present(history, now, config))
    history = _with_trigger_incidents(history, alerts, now, config)
    history = history.noting(*_alert_changes(history, alerts, now, schedule))

    grants: list[Permit | Release] = []
    check = history.batches.get(batch_date)
    if check and _earns_permit(check, history, now):
        permit = Permit(check.id, batch_date, now, expires_at=schedule.instant(schedule.after(batch_date)))
        history = replace(history, permits=(*history.permits, permit))
        grants.append(permit)
    if check and batch_date not in history.released and not obstacles(history, now, config):
        release = Release(check.id, batch_date, now)
        history = replace(history, releases=(*history.releases, release))
        grants.append(release)
    return Settlement(history.journal[recorded:], tuple(grants), history, tuple(alerts))


def policy_change(history: Journal, now: datetime, config: Config) -> PolicyChange | None:
    """The entry that records this config, unless it is the one recorded last."""
    last = history.latest(PolicyChange)
    if last and last.digest == config.digest:
        return None
    changes = tuple(_changes(last.policy, config.policy)) if last else ()
    return PolicyChange(now, config.digest, config.policy, changes)


def new_incident(history: CheckHistory, rule: str, summary: Fact, now: datetime, config: Config) -> Incident:
    """The next incident, not yet recorded."""
    return Incident(
        at=now,
        id=len(history.entries(Incident)) + 1,
        rule=rule,
        fault=resuming_of(rule).fault,
        owner=config.owner,
        summary=summary,
        batch_date=config.schedule.current(now),
        version=current_version(history),
        economics=current_economics(history, config.economics),
    )


def _with_batch_incidents(history: History, check: Check, now: datetime, config: Config) -> History:
    """Opens an incident for each rule with a finding that no open incident covers."""
    for trigger in TRIGGERS:
        findings = [finding for finding in check.pauses if finding.rule == trigger.code]
        if not findings:
            continue
        if resuming_of(trigger.code).fault == "version" and check.version == approved_version(history):
            continue  # it has been approved since the check
        if trigger.judge and any(incident.rule == trigger.code for incident in history.open_incidents):
            continue  # a rule that also judges between checks has one incident at a time
        covering = [incident for incident in history.open_incidents if _speaks_for(incident, check, history)]
        if not _covered(findings, covering):
            summary = first_few([finding.message for finding in findings], 1)
            incident = new_incident(history, trigger.code, summary, now, config)
            history = history.noting(
                replace(incident, version=check.version, check_id=check.id, findings=tuple(findings))
            )
    return history


def _with_returned_incident(history: History, now: datetime, config: Config) -> History:
    """An incident that was resumed under another version opens again when its own version is approved again."""
    version = current_version(history)
    failures = [incident for incident in history.entries(Incident) if incident.fault == "performance"]
    last = next((incident for incident in reversed(failures) if incident.version == version), None)
    if last is None or last in history.open_incidents:
        return history
    resume = next(resume for resume in history.entries(Resume) if resume.incident == last.id)
    approved_then = Journal(journal=history.journal[: history.journal.index(resume)]).latest(Approval)
    if approved_then is None or approved_then.version == version:
        return history
    again = new_incident(history, last.rule, last.summary, now, config)
    return history.noting(replace(again, readings=last.readings))


def _with_trigger_incidents(history: History, alerts: Sequence[Alert], now: datetime, config: Config) -> History:
    """Opens an incident for each hard limit that fires, unless it has one, or one that covers it holds contact.

    An incident about the model covers its twins even when overridden, since they are about the same lists.
    """
    for alert in alerts:
        if alert.state != "firing" or alert.action != "pause":
            continue
        is_open = any(incident.rule == alert.rule for incident in history.open_incidents)
        failures = [incident for incident in history.open_incidents if incident.fault == "performance"]
        covered = any(other.rule in BY_CODE[alert.rule].covered_by for other in (*failures, *history.blocking(now)))
        if not is_open and not covered:
            incident = new_incident(history, alert.rule, alert.message, now, config)
            history = history.noting(replace(incident, readings=_up_to_last_breach(alert.readings)))
    return history


def _up_to_last_breach(readings: tuple[Reading, ...]) -> tuple[Reading, ...]:
    breaches = [count for count, reading in enumerate(readings, 1) if reading.verdict == "breach"]
    return readings[: max(breaches, default=None)][-_READINGS_KEPT:]


def _alert_changes(history: Journal, alerts: Sequence[Alert], now: datetime, schedule: Schedule) -> Iterator[Entry]:
    """Reviews that began or ended, and warnings that are due. A hard limit speaks through its incident."""
    announced = {change.rule: change for change in history.entries(AlertChange)}
    for alert in alerts:
        last, remind_days = announced.get(alert.rule), BY_CODE[alert.rule].remind_days
        was_firing = last is not None and last.firing
        if alert.state == "pending" and remind_days:
            waited = (schedule.day_of(now) - schedule.day_of(last.at)).days if last else 0
            if not was_firing or waited >= remind_days:
                yield AlertChange(now, alert.rule, True, alert.message)
        elif alert.state == "firing":
            if alert.action == "review" and not was_firing:
                yield AlertChange(now, alert.rule, True, alert.message)
        elif alert.state != "unknown" and was_firing:
            yield AlertChange(now, alert.rule, False, alert.message)


def _speaks_for(incident: Incident, check: Check, history: CheckHistory) -> bool:
    """Whether an open incident can cover this check's faults.

    It covers later batches with the same faults. Once overridden, it covers only the files checked before the override.
    """
    if incident.fault == "version":
        return incident.version == check.version
    overrides = [override for override in history.entries(Override) if override.incident == incident.id]
    if not overrides:
        return True
    seen = [earlier for earlier in history.live_checks if earlier.at <= overrides[-1].at]
    return any((earlier.batch_date, earlier.file_digest) == (check.batch_date, check.file_digest) for earlier in seen)


def _covered(findings: Sequence[Finding], incidents: Sequence[Incident]) -> bool:
    known = {(finding.code, finding.column) for incident in incidents for finding in incident.findings}
    return all((finding.code, finding.column) in known for finding in findings)


def _approves_itself(check: Check, history: CheckHistory, now: datetime) -> bool:
    """Whether a new version's batch is fit for release. It waits if the last version's list is already out."""
    is_new = check.version not in ever_approved(history)
    return is_new and check.batch_date not in history.released and _is_fit(check, history, now)


def _earns_permit(check: Check, history: CheckHistory, now: datetime) -> bool:
    if not check.live or check.id in history.permit_of:
        return False
    return check.version == approved_version(history) and _is_fit(check, history, now)


def _is_fit(check: Check, history: CheckHistory, now: datetime) -> bool:
    """Whether the check passed, or all its faults can be overridden and are."""
    if not check.scoreable or not all(finding.overridable for finding in check.pauses):
        return False
    overridden = [incident for incident in history.overridden_data_faults(now) if _speaks_for(incident, check, history)]
    return _covered(check.pauses, overridden)


def _changes(old: Any, new: Any, key: str = "") -> Iterator[Change]:
    if isinstance(old, dict) and isinstance(new, dict):
        for name in {**old, **new}:
            yield from _changes(old.get(name), new.get(name), f"{key}.{name}".lstrip("."))
    elif old != new:
        yield Change(key, old, new)
