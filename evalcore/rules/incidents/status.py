"""The programme as it stands: the one answer behind `status`, the index page and every message."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date, datetime
from typing import Literal

from evalcore.config.schema import Config
from evalcore.rules.gate import closed_because
from evalcore.rules.incidents.advice import (
    CHECK,
    STATUS,
    NextStep,
    file_of,
    step_for_flow,
    step_for_incident,
    step_for_review,
)
from evalcore.rules.models.approvals import threshold_of
from evalcore.rules.models.record import judged_batches, trusted_scorecards
from evalcore.rules.records.facts import Command, Fact, fact, together
from evalcore.rules.records.history import History
from evalcore.rules.records.journal import Alert, Approval, Incident, Override, Resume
from evalcore.rules.schedule import Schedule
from evalcore.rules.triggers.catalogue import BY_CODE, alerts_of, resuming_of
from evalcore.rules.triggers.declaration import Evidence, Present
from evalcore.rules.triggers.performance import judge_precision
from evalcore.rules.triggers.projection import projections
from evalcore.rules.weeks import by_week

_FIRST_CHECK_DONE = 7  # the local hour by which the first scheduled check of a batch date has run


@dataclass(frozen=True)
class OpenIncident:
    """An incident that nobody has resumed, and what would move it on."""

    incident: Incident
    needs: str  # to be resumed
    evidence: Evidence
    next_command: Command
    override: Override | None
    advice: Fact  # what to do now, which goes with the command


@dataclass(frozen=True)
class Situation:
    """Whether contact is open at one moment, why, and what to do next."""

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
    why: Fact  # the reason for the state, whichever that is
    advice: Fact  # what to do now, which goes with the command
    awaiting: bool  # closed only until the check of a batch that is not late
    valid_until: datetime  # when time alone may make all this untrue
    review_steps: Mapping[str, NextStep]  # for each alert that is pending or firing, by its rule
    flow_steps: Mapping[str, NextStep]  # for each flow whose latest run failed

    @property
    def state(self) -> Literal["open", "paused", "closed"]:
        """Paused while an incident holds contact, and closed while there is no list to send."""
        if self.open:
            return "open"
        return "paused" if any(not opened.override for opened in self.incidents) else "closed"


def situation_of(history: History, now: datetime, config: Config, alerts: tuple[Alert, ...] = ()) -> Situation:
    """Whether contact is open, why not, and what to do next. Pass `alerts` where they have just been worked out."""
    present, schedule = Present(history, now, config), config.schedule
    batch_date, reasons = schedule.current(now), closed_because(history, now, config)
    alerts = alerts or tuple(alerts_of(present))
    overrides = history.overrides(now)
    incidents = [standing_of(incident, present) for incident in history.open_incidents]
    blocking = [opened for opened in incidents if not opened.override]
    valid_until = min([schedule.instant(schedule.after(batch_date)), *(override.until for override in overrides)])
    awaiting = False
    if blocking:
        since, step = blocking[0].incident.at, NextStep(blocking[0].advice, blocking[0].next_command)
        why = together(_holds_contact(opened.incident) for opened in blocking)
    elif reasons:
        since, why = _closed_since(history, batch_date, schedule), together(reasons)
        step = _step_while_closed(reasons, present)
        due = schedule.instant(batch_date, max(config.batches.due_hour, _FIRST_CHECK_DONE))
        awaiting = now < due and _only_unchecked(reasons, history)
        if awaiting:
            why, valid_until = fact("state.awaiting", batch_date=batch_date), min(valid_until, due)
            step = NextStep(fact("advice.awaiting"), CHECK)
    else:
        reopened = [entry.at for entry in (*history.entries(Resume), *overrides)]
        release = history.released[batch_date]
        since = max([release.at, *reopened])
        expires = history.permit_of[release.check_id].expires_at
        valid_until = min(valid_until, expires)  # the two differ if the schedule has changed since
        why = _why_open(batch_date, overrides, until=valid_until.astimezone(config.zone))
        step = NextStep(fact("advice.open"), Command("gate", ("--export", "list.csv")))
    raised = [alert.rule for alert in alerts if alert.state in ("pending", "firing")]
    return Situation(
        at=now,
        open=not reasons,
        batch=batch_date,
        reasons=tuple(reasons),
        since=min(since, now),
        until=None if reasons else valid_until,
        owner=config.owner,
        version=present.version,
        threshold=threshold_of(history, present.version, config.contact.threshold),
        record=_record(present),
        next_command=step.command,
        incidents=tuple(incidents),
        alerts=alerts,
        why=why,
        advice=step.advice,
        awaiting=awaiting,
        valid_until=valid_until,
        review_steps={rule: step_for_review(rule, present) for rule in raised},
        flow_steps={flow: step_for_flow(flow, present) for flow in history.failing_flows},
    )


def standing_of(incident: Incident, present: Present) -> OpenIncident:
    """An open incident with what resuming it needs, how much of that is met, and the step that moves it on."""
    resuming = resuming_of(incident.rule)
    evidence = resuming.evidence(incident, present)
    step = step_for_incident(incident, evidence, present)
    overrides = {override.incident: override for override in present.history.overrides(present.now)}
    return OpenIncident(
        incident=incident,
        needs=resuming.needs,
        evidence=evidence,
        next_command=step.command,
        override=overrides.get(incident.id),
        advice=step.advice,
    )


def _holds_contact(incident: Incident) -> Fact:
    return fact("state.paused", incident=incident.id, title=BY_CODE[incident.rule].title)


def _why_open(batch_date: date, overrides: Sequence[Override], *, until: datetime) -> Fact:
    end = f"{until:%a %Y-%m-%d %H:%M}"
    if overrides:
        return fact("state.overridden", incidents=tuple(override.incident for override in overrides), until=end)
    return fact("state.open", batch_date=batch_date, until=end)


def _only_unchecked(reasons: Sequence[Fact], history: History) -> bool:
    """Whether the check is all that is lacking, and no failed run gives cause to doubt that it will come."""
    return [reason.code for reason in reasons] == ["gate.unchecked"] and "sunday-check" not in history.failing_flows


def _step_while_closed(reasons: Sequence[Fact], present: Present) -> NextStep:
    """With no incident in the way. A check is offered only where it can open contact."""
    history, schedule = present.history, present.config.schedule
    batch_date, codes = schedule.current(present.now), {reason.code for reason in reasons}
    if "gate.newer_batch" in codes:
        return NextStep(fact("advice.clock"), STATUS)
    for reason in reasons:
        if reason.code == "gate.schedule_changed":
            return NextStep(fact("advice.new_schedule", next_batch=reason.values["next_batch"]), STATUS)
    if "gate.cannot_pay" in codes:
        return NextStep(fact("advice.costs"), STATUS)
    spent = batch_date in history.released or "gate.sent_before_restore" in codes
    if spent and "gate.not_screened" not in codes:  # a check makes no second list, but does apply new exclusions
        return NextStep(fact("advice.next_batch", next_batch=schedule.after(batch_date)), STATUS)
    if "gate.unchecked" in codes:
        return NextStep(fact("advice.deliver", file=file_of(batch_date, present.config)), CHECK)
    check = history.batches[batch_date]
    if not spent and history.latest(Approval) and check.version != present.version:
        return NextStep(fact("advice.rescore", version=present.version), CHECK)
    return NextStep(fact("advice.check"), CHECK)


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
