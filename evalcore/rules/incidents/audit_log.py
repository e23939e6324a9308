"""The ledger told as a list of events, one sentence each."""

from dataclasses import dataclass
from datetime import datetime

from evalcore.rules.records import journal
from evalcore.rules.records.checks import Check
from evalcore.rules.records.history import History


@dataclass(frozen=True)
class Event:
    at: datetime
    kind: str
    text: str
    by: str | None = None
    incident: int | None = None


def trail(history: History) -> list[Event]:
    policies = [each for each in history.journal if isinstance(each, journal.PolicyChange)]
    decisions = [each for each in history.journal if not isinstance(each, journal.PolicyChange)]
    events = [
        *map(told, policies),
        *map(_checked, history.checks),
        *(
            Event(
                card.at,
                "scorecard",
                f"Scored {card.batch_date}, revision {card.revision}: {card.positives:,} churners.",
            )
            for card in history.scorecards.values()
        ),
        *map(told, decisions),
        *(Event(each.at, "permit", f"Issued the permit for {each.batch_date}.") for each in history.permits),
        *(Event(each.at, "release", f"Released the list of {each.batch_date}.") for each in history.releases),
    ]
    return sorted(events, key=lambda event: event.at)  # stable, so one commit's events keep the order above


def told(entry: journal.Entry) -> Event:
    at = entry.at
    match entry:
        case journal.PolicyChange(changes=changes):
            said = "; ".join(f"{each.key} from {_shown(each.old)} to {_shown(each.new)}" for each in changes)
            return Event(
                at, "policy", f"Policy {entry.digest[:8]}" + (f" changed {said}." if said else " came into use.")
            )
        case journal.Incident():
            return Event(
                at, "incident", f"Opened incident {entry.id} ({entry.rule}): {entry.summary}", entry.by, entry.id
            )
        case journal.Resume():
            text = f"Closed incident {entry.incident}. {entry.account}"
            return Event(at, "resume", text, entry.by, entry.incident)
        case journal.Override():
            text = f"Overrode incident {entry.incident} for {entry.days:g} days: {entry.reason}"
            return Event(at, "override", text, entry.by, entry.incident)
        case journal.Approval():
            verb = {"adopt": "Adopted", "approve": "Approved", "rollback": "Rolled back to"}[entry.kind]
            pinned = f", with reference {', '.join(map(str, entry.reference))}" if entry.reference else ""
            text = f"{verb} model {entry.version!r} at threshold {entry.threshold:g}{pinned}. {entry.note}"
            return Event(at, entry.kind, text.strip(), entry.by)
        case journal.Band():
            source = f"from comparison {entry.comparison}"
            text = f"Pinned the ROC-AUC band of {entry.version!r} around {entry.mean:.3f}, {source}."
            return Event(at, "band", text, entry.by)
        case journal.AlertChange():
            return Event(at, "alert", f"{entry.rule} {'began firing' if entry.firing else 'cleared'}: {entry.message}")
        case journal.ContactAudit():
            found = f"{entry.holdouts_contacted:,} of holdouts and {entry.without_permit:,} without a permit"
            return Event(at, "contacts", f"The contact log has {entry.contacts:,} contacts: {found}.")
        case journal.RunFailure():
            return Event(
                at, "run", f"The {entry.flow} run " + ("works again." if entry.recovered else f"failed: {entry.reason}")
            )
        case journal.Recovery():
            count = sum(len(lost.keys) for lost in entry.contacts)
            text = f"Waived the lost releases: {entry.waiver}" if entry.waiver else f"Recovered {count:,} contacts."
            return Event(at, "recovery", text, entry.by)
        case journal.DeploymentHold(names=names):
            return Event(
                at, "deployments", f"Holding {', '.join(names)}." if names else "Restored the held deployments."
            )
    assert isinstance(entry, journal.Pruning)
    return Event(at, "prune", f"Dropped the customer rows of {entry.batches} batches before {entry.before}.", entry.by)


def _checked(check: Check) -> Event:
    faults = ", ".join(sorted({finding.code for finding in check.pauses}))
    outcome = f"failed ({faults})" if faults else "passed"
    verb = "Checked" if check.live else "Backfilled"
    text = f"{verb} {check.batch_date}: {outcome}; {check.rows:,} rows, {check.list_size:,} listed."
    return Event(check.at, "check", text)


def _shown(value: object) -> str:
    return "unset" if value is None else str(value)
