"""The ledger told as a list of events, one sentence each."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from itertools import pairwise

from evalcore.reports.text.phrases.contact import BARS
from evalcore.reports.text.sentences import counted, say
from evalcore.rules.records import journal
from evalcore.rules.records.checks import Check
from evalcore.rules.records.history import History
from evalcore.rules.triggers.catalogue import BY_CODE

_APPROVALS = {"adopt": "Adopted", "approve": "Approved", "rollback": "Rolled back to"}


@dataclass(frozen=True)
class Event:
    """One line of the audit log."""

    at: datetime
    kind: str
    text: str
    by: str | None = None
    incident: int | None = None
    rule: str | None = None  # the code of the trigger that it is about


def audit_log(history: History) -> list[Event]:
    """Everything that was checked, scored and decided, oldest first."""
    policies = history.entries(journal.PolicyChange)
    decisions = [entry for entry in history.journal if not isinstance(entry, journal.PolicyChange | journal.Screening)]
    events = [*map(told, policies), *map(_checked, history.checks)]
    for card in history.scorecards.values():
        text = f"Scored {card.batch_date}, revision {card.revision}: {card.positives:,} churners."
        events.append(Event(card.at, "scorecard", text))
    events += map(told, _changed(history.entries(journal.Screening)))
    events += _in_turn(decisions)
    events += [Event(permit.at, "permit", f"Issued the permit for {permit.batch_date}.") for permit in history.permits]
    events += [Event(grant.at, "release", f"Released the list of {grant.batch_date}.") for grant in history.releases]
    return sorted(events, key=lambda event: event.at)  # stable, so one commit's events keep the order above


def told(entry: journal.Entry) -> Event:
    """One journal entry as an event."""
    at = entry.at
    match entry:
        case journal.PolicyChange():
            return Event(at, "policy", _policy(entry))
        case journal.Incident():
            text = f"Opened incident {entry.id}. {BY_CODE[entry.rule].title}: {say(entry.summary)}"
            return Event(at, "incident", text, entry.by, entry.id, rule=entry.rule)
        case journal.Resume():
            text = f"Closed incident {entry.incident}. {say(entry.account)}"
            return Event(at, "resume", text, entry.by, entry.incident)
        case journal.Override():
            text = f"Overrode incident {entry.incident} for {entry.days:g} days: {entry.reason}"
            if not entry.days:
                text = f"Ended the override of incident {entry.incident}: {entry.reason}"
            return Event(at, "override", text, entry.by, entry.incident)
        case journal.Approval():
            text = f"{_APPROVALS[entry.kind]} model {entry.version!r} at threshold {entry.threshold:g}. {entry.note}"
            return Event(at, entry.kind, text.strip(), entry.by)
        case journal.Reference():
            days = ", ".join(map(str, entry.checks))
            whose = "the programme" if entry.version is None else f"model {entry.version!r}"
            text = f"{'Pinned' if entry.by else 'Formed'} the reference of {whose}: {days}."
            return Event(at, "reference", text, entry.by)
        case journal.Band():
            source = f"from comparison {entry.comparison}"
            text = f"Pinned the ROC-AUC band of {entry.version!r} around {entry.mean:.3f}, {source}."
            return Event(at, "band", text, entry.by)
        case journal.AlertChange():
            return _alert(entry, "Needs a look" if entry.firing else "Cleared")
        case journal.ContactAudit():
            amiss = f"{entry.holdouts_contacted:,} of holdouts and {entry.without_permit:,} without a permit"
            return Event(at, "contacts", f"The contact log has {entry.contacts:,} contacts: {amiss}.")
        case journal.Payoff():
            return Event(at, "effect", say(entry.account))
        case journal.RunFailure():
            return Event(at, "run", f"The {entry.flow} run works again." if entry.recovered else say(entry.account))
        case journal.Recovery():
            count = sum(len(lost.keys) for lost in entry.contacts)
            text = f"Waived the lost releases: {entry.waiver}" if entry.waiver else f"Recovered {count:,} contacts."
            return Event(at, "recovery", text, entry.by)
        case journal.Screening():
            return Event(at, "exclusions", _screening(entry))
        case journal.Withdrawal():
            who = counted(len(entry.places), "customer")
            return Event(at, "withdrawal", f"Withdrew {who} from the list of {entry.batch_date}: {BARS[entry.reason]}.")
        case journal.DeploymentHold():
            text = f"Holding {', '.join(entry.names)}." if entry.names else "Restored the held deployments."
            return Event(at, "deployments", text)
    assert isinstance(entry, journal.Pruning)
    return Event(at, "prune", f"Dropped the customer rows of {entry.batches} batches before {entry.before}.", entry.by)


def _in_turn(entries: list[journal.Entry]) -> Iterator[Event]:
    """Each entry as an event. A warning that is given again says so."""
    standing: set[str] = set()
    for entry in entries:
        if not isinstance(entry, journal.AlertChange):
            yield told(entry)
        elif not entry.firing:
            standing.discard(entry.rule)
            yield told(entry)
        elif entry.rule in standing:
            yield _alert(entry, "Still needs a look")
        else:
            standing.add(entry.rule)
            yield told(entry)


def _alert(entry: journal.AlertChange, change: str) -> Event:
    return Event(entry.at, "alert", f"{change}: {BY_CODE[entry.rule].title}. {say(entry.message)}", rule=entry.rule)


def _policy(entry: journal.PolicyChange) -> str:
    if not entry.changes:
        return f"Policy {entry.digest[:8]} came into use."
    changes = [f"{change.key} from {_shown(change.old)} to {_shown(change.new)}" for change in entry.changes]
    return f"Policy {entry.digest[:8]} changed {'; '.join(changes)}."


def _changed(screenings: list[journal.Screening]) -> list[journal.Screening]:
    """The first, and each with other settings or faults than the one before. Counts alone change daily."""
    later = [new for old, new in pairwise(screenings) if (old.terms, old.faults) != (new.terms, new.faults)]
    return screenings[:1] + later


def _screening(entry: journal.Screening) -> str:
    if entry.faults:
        return f"The exclusions are at fault. {say(entry.faults[0])}"
    counts = []
    if entry.named is not None:
        counts.append(f"The opt-out list names {counted(entry.named, 'customer')}.")
    if entry.flagged is not None:
        counts.append(f"The batch's columns exclude {counted(entry.flagged, 'customer')}.")
    return " ".join(["Applied the settings of [contact] to the list.", *counts])


def _checked(check: Check) -> Event:
    outcome = f"failed with {counted(len(check.pauses), 'fault')}" if check.pauses else "passed"
    verb = "Checked" if check.live else "Backfilled"
    text = f"{verb} {check.batch_date}: {outcome}; {check.rows:,} rows, {check.list_size:,} listed."
    if check.pauses:
        text += f" {say(check.pauses[0].message)}"
    return Event(check.at, "check", text)


def _shown(value: object) -> str:
    return "unset" if value is None else str(value)
