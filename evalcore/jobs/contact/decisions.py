"""Decisions by a named person: pause, resume, override, approve and roll back.

Each has a plan, which checks the person's words and says what to record. `record` commits a plan, and `foresee` says
what that would do.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import date, datetime, timedelta

from evalcore.config.schema import Config
from evalcore.config.scores import threshold_mistake
from evalcore.errors import Refused, UsageError
from evalcore.jobs.arguments import require_words
from evalcore.jobs.commit import conclude
from evalcore.jobs.programme import Programme
from evalcore.jobs.publish.after_commit import publish
from evalcore.reports.text.sentences import say
from evalcore.rules.incidents.decide import new_incident
from evalcore.rules.incidents.outlook import Outlook, outlook_of, stamp_of
from evalcore.rules.incidents.status import Situation, standing_of
from evalcore.rules.models.approvals import (
    approved_version,
    earlier_versions,
    rollback_target,
    threshold_of,
    withdrawn_versions,
)
from evalcore.rules.records.checks import UNVERSIONED
from evalcore.rules.records.facts import fact, verbatim
from evalcore.rules.records.history import History
from evalcore.rules.records.journal import Approval, Entry, Incident, Override, Reference, Resume
from evalcore.rules.triggers.catalogue import resuming_of
from evalcore.rules.triggers.declaration import Present
from evalcore.rules.triggers.operational import MANUAL

LONGEST_OVERRIDE_DAYS = 42


Plan = Callable[[History], Sequence[Entry]]


class Stale(Refused):
    """The programme is no longer as the person saw it, perhaps because this very decision has been made."""


def pause(programme: Programme, now: datetime, *, by: str, reason: str) -> Situation:
    """Closes contact until somebody resumes it."""
    return record(programme, now, plan_pause(programme.config, now, by=by, reason=reason))


def resume(programme: Programme, now: datetime, incident_id: int, *, by: str, cause: str, fix: str) -> Situation:
    """Closes an incident. Raises `Refused` unless the evidence that it needs is there."""
    return record(programme, now, plan_resume(programme.config, now, incident_id, by=by, cause=cause, fix=fix))


def override(programme: Programme, now: datetime, incident_id: int, *, by: str, reason: str, days: float) -> Situation:
    """Lets contact go ahead for a while in spite of an incident, which stays open."""
    return record(programme, now, plan_override(now, incident_id, by=by, reason=reason, days=days))


def approve(
    programme: Programme,
    now: datetime,
    version: str,
    *,
    by: str,
    threshold: float | None = None,
    reference: Sequence[date] = (),
    note: str = "",
) -> Situation:
    """Makes `version` the only one that may be released, and closes the incidents that only asked for that."""
    plan = plan_approval(programme.config, now, version, by=by, threshold=threshold, reference=reference, note=note)
    return record(programme, now, plan)


def rollback(programme: Programme, now: datetime, *, by: str, to: str | None = None, note: str = "") -> Situation:
    """Returns to an earlier version, with the threshold and the reference that it had."""
    return record(programme, now, plan_rollback(programme.config, now, by=by, to=to, note=note))


def record(programme: Programme, now: datetime, plan: Plan, *, seen: str | None = None) -> Situation:
    """Commits what `plan` makes of the ledger, with all that follows from it, and then tells people.

    Raises:
        Stale: if `seen` is given, and is no longer the programme's `stamp_of`.
    """
    with programme.store.write() as ledger:
        history = ledger.history()
        if seen is not None and seen != stamp_of(history, now, programme.config):
            raise Stale("This was sent before, or the programme has changed since. Nothing was done this time.")
        situation = conclude(programme, ledger, now, *plan(history), history=history)
    del history  # the pages read their own, and years of it are large
    publish(programme, now)
    return situation


def foresee(programme: Programme, now: datetime, plan: Plan, history: History | None = None) -> Outlook:
    """What `record` would do with this plan, on `history` or else on the ledger. It refuses what that would."""
    history = history or programme.history()
    return outlook_of(history, plan(history), now, programme.config)


def plan_pause(config: Config, now: datetime, *, by: str, reason: str) -> Plan:
    """The plan of `pause`. The same person's same pause is recorded once."""
    require_words(by=by, reason=reason)

    def decide(history: History) -> list[Entry]:
        if any((other.by, other.summary) == (by, verbatim(reason)) for other in history.blocking(now)):
            return []
        return [replace(new_incident(history, MANUAL.code, verbatim(reason), now, config), by=by)]

    return decide


def plan_resume(config: Config, now: datetime, incident_id: int, *, by: str, cause: str, fix: str) -> Plan:
    """The plan of `resume`. It records nothing for an incident that is closed already."""
    require_words(by=by, cause=cause, fix=fix)

    def decide(history: History) -> list[Entry]:
        incident = _incident(history, incident_id)
        if incident not in history.open_incidents:
            return []
        standing = standing_of(incident, Present(history, now, config))
        evidence = standing.evidence
        if not evidence.met:
            raise Refused(
                f"Incident {incident_id} stays open. Resuming needs: {standing.needs} So far: {say(evidence.found)}"
            )
        return [Resume(now, incident_id, by, cause, fix, evidence.found, evidence.judge_from)]

    return decide


def plan_override(now: datetime, incident_id: int, *, by: str, reason: str, days: float) -> Plan:
    """The plan of `override`."""
    require_words(by=by, reason=reason)
    if not 0 <= days <= LONGEST_OVERRIDE_DAYS:
        raise UsageError(f"--days {days:g}: an override lasts 0 to {LONGEST_OVERRIDE_DAYS} days; 0 ends one.")

    def decide(history: History) -> list[Entry]:
        incident = _incident(history, incident_id)
        if incident not in history.open_incidents:
            raise Refused(f"Incident {incident_id} is closed, so there is nothing to override.")
        refusal = resuming_of(incident.rule).not_overridable
        if refusal:
            raise Refused(refusal)
        if days and incident.findings:
            for finding in history.live_checks[-1].pauses:
                if not finding.overridable and finding.rule == incident.rule:
                    raise Refused(f"No override can release this batch. {say(finding.message)}")
        return [Override(now, incident_id, by, reason, now + timedelta(days=days))]

    return decide


def plan_approval(
    config: Config,
    now: datetime,
    version: str,
    *,
    by: str,
    threshold: float | None = None,
    reference: Sequence[date] = (),
    note: str = "",
) -> Plan:
    """The plan of `approve`."""
    version = _as_in_batches(version)
    require_words(by=by, version=version)
    _require_note(note)
    remedy = None if threshold is None else threshold_mistake(threshold, config.batches.score_is)
    if remedy:
        raise UsageError(f"--threshold {threshold:g}: {remedy}")

    def decide(history: History) -> list[Entry]:
        if config.batches.model_version is None and version not in (UNVERSIONED, approved_version(history)):
            raise UsageError("The batches name no model version. Set batches.model_version to the column that does.")
        for batch_date in reference:
            check = history.batches.get(batch_date)
            if check is None or check.version != version or not check.scoreable:
                raise Refused(f"--reference {batch_date}: no usable batch of model {version!r} is stored for that day.")
        chosen = threshold_of(history, version, config.contact.threshold) if threshold is None else threshold
        approval = Approval(now, "approve", version, by, chosen, config.contact.threshold, note)
        if version in earlier_versions(history) - withdrawn_versions(history):
            approval = replace(approval, kind="rollback")  # a return is a rollback, whichever command makes it
        entries: list[Entry] = [approval]
        if reference:
            entries.append(Reference(now, version, {day: history.batches[day].id for day in sorted(reference)}, by))
        for incident in history.open_incidents:
            if incident.fault == "version" and (incident.version == version or _superseded(incident, history, version)):
                approved = fact("resume.approved", version=version)
                entries.append(Resume(now, incident.id, by, "a new model", "approved it", approved))
        return entries

    return decide


def plan_rollback(config: Config, now: datetime, *, by: str, to: str | None = None, note: str = "") -> Plan:
    """The plan of `rollback`."""
    require_words(by=by)
    _require_note(note)

    def decide(history: History) -> list[Entry]:
        version = _as_in_batches(to) if to else rollback_target(history)
        earlier = earlier_versions(history)
        if version is None or version not in earlier:
            known = f"Give --to one of: {', '.join(sorted(earlier))}." if earlier else "No other was ever in use."
            raise Refused(f"There is no such earlier version to roll back to. {known}")
        threshold = threshold_of(history, version, config.contact.threshold)
        return [Approval(now, "rollback", version, by, threshold, config.contact.threshold, note=note)]

    return decide


def _require_note(note: str) -> None:
    """A note may be left out, but may not be a placeholder."""
    if note.strip():
        require_words(reason=note)


def _superseded(incident: Incident, history: History, version: str) -> bool:
    """Whether a batch of `version` has come since the one that the incident is about."""
    latest = history.live_checks[-1]
    return latest.version == version and latest.id > (incident.check_id or 0)


def _incident(history: History, incident_id: int) -> Incident:
    for incident in history.entries(Incident):
        if incident.id == incident_id:
            return incident
    raise UsageError(f"There is no incident {incident_id}. `churnwatch status` lists the open ones.")


def _as_in_batches(version: str) -> str:
    """A version as the batches' reader spells it, where 2.0 is 2."""
    from evalcore.sources.cells.text import spelling  # the other decisions start faster without the readers

    return spelling(version)
