"""The audit trail: decisions by people and by the rules."""

from dataclasses import dataclass
from datetime import date, datetime
from typing import Annotated, Any, Literal

from pydantic import AfterValidator

from evalcore.config.economics import Economics
from evalcore.rules.records.checks import Finding, Verdict
from evalcore.rules.records.exclusions import Bar
from evalcore.rules.records.facts import Fact, fact
from evalcore.stats.estimate import Estimate

State = Literal["ok", "pending", "firing", "unknown"]  # unknown: the rule has had no verdict yet
# Where an incident's cause lies.
Fault = Literal["data", "version", "performance", "economic", "labels", "restore", "manual"]


@dataclass(frozen=True)
class Reading:
    """A rule's verdict as of one batch."""

    batch_date: date
    verdict: Verdict
    text: Fact
    estimate: Estimate | None = None
    limit: float | None = None
    marginal: bool = False  # ok, but so near the limit that it does not end an alert
    first: date | None = None  # the oldest batch that it rests on, if that is an earlier one


@dataclass(frozen=True)
class Alert:
    """Where one trigger stands now, with the readings that led there."""

    rule: str
    state: State
    action: Literal["pause", "review"]
    message: Fact
    readings: tuple[Reading, ...] = ()  # oldest first


@dataclass(frozen=True)
class Entry:
    """Anything that the journal records. Entries are only ever appended."""

    at: datetime


@dataclass(frozen=True)
class Change:
    """One config key whose value changed."""

    key: str
    old: Any
    new: Any


@dataclass(frozen=True)
class PolicyChange(Entry):
    """The config as a run first saw it, and how it differs from the one before."""

    digest: str
    policy: dict[str, Any]
    changes: tuple[Change, ...]  # empty for the first policy


@dataclass(frozen=True)
class Incident(Entry):
    """A pause of contact. It stays open until a `Resume` names it."""

    id: int
    rule: str
    fault: Fault
    owner: str
    summary: Fact
    batch_date: date  # the week in which it opened
    version: str | None
    economics: Economics
    by: str | None = None  # who paused by hand
    check_id: int | None = None
    findings: tuple[Finding, ...] = ()
    readings: tuple[Reading, ...] = ()

    @property
    def account(self) -> Fact:
        """What happened. A pause by hand says whose it is."""
        if self.by and self.fault == "manual":
            return fact("paused_by", by=self.by, reason=self.summary)
        return self.summary


@dataclass(frozen=True)
class Resume(Entry):
    """The closing of an incident, with the evidence that allowed it."""

    incident: int
    by: str
    cause: str
    fix: str
    evidence: Fact
    judge_from: date | None = None  # the incident's rule ignores that version's earlier batches

    @property
    def account(self) -> Fact:
        """The cause, the fix and the evidence."""
        return fact("resume_account", cause=self.cause.rstrip(". "), fix=self.fix.rstrip(". "), evidence=self.evidence)


@dataclass(frozen=True)
class Override(Entry):
    """A person's leave to contact in spite of an open incident, until a set time."""

    incident: int
    by: str
    reason: str
    until: datetime

    @property
    def days(self) -> float:
        """How long it was given for."""
        return (self.until - self.at).total_seconds() / 86400


@dataclass(frozen=True)
class Approval(Entry):
    """Makes a model version the only one that may be released. The newest approval holds."""

    kind: Literal["adopt", "approve", "rollback"]
    version: str
    by: str
    threshold: float
    configured_threshold: float  # the config's at the time: a later edit of the config outranks `threshold`
    note: str = ""


@dataclass(frozen=True)
class Reference(Entry):
    """The batches that later ones are held against. A newer reference of the same version replaces it.

    A version's reference is for its scores. The programme's is for the features, and a pin serves as both.
    """

    version: str | None  # None for the programme's
    checks: dict[date, int]  # the check of each batch, by its date
    by: str | None = None  # who pinned it; None if it formed from the first batches
    formed_through: date = date.min  # the last of those first batches. Only later ones are held against it


@dataclass(frozen=True)
class Band(Entry):
    """A ROC-AUC reference band pinned from a comparison's folds."""

    version: str
    by: str
    mean: float
    spread: float  # standard deviation over the folds
    comparison: int


@dataclass(frozen=True)
class AlertChange(Entry):
    """A trigger began or stopped firing."""

    rule: str
    firing: bool
    message: Fact


@dataclass(frozen=True)
class ContactAudit(Entry):
    """The contact log against the released lists."""

    contacts: int
    holdouts_contacted: int
    without_permit: int
    last_violation: date | None
    notes: tuple[Fact, ...] = ()  # what was passed over in the log


@dataclass(frozen=True)
class Payoff(Entry):
    """Whether contact pays once its customers are followed past the label window, as an evaluation found it."""

    loses: bool
    account: Fact


@dataclass(frozen=True)
class Screening(Entry):
    """How a check or an evaluation found the exclusions. A count is None where it was not taken."""

    terms: str  # `Contact.screening_terms`, as the last check applied them
    faults: tuple[Fact, ...]
    rows: int  # of the batch
    named: int | None = None  # distinct ids on the opt-out list
    matched: int | None = None  # customers of the batch whom it names
    flagged: int | None = None  # customers whom the batch's own columns exclude
    labels_unread_since: date | None = None  # the day from which no run could read the label feed for leavers


_PLACES: list[int] = []


def _interned(places: tuple[int, ...]) -> tuple[int, ...]:
    """Equal places share one object. Years of withdrawals would otherwise take five times the memory."""
    known, needed = len(_PLACES), max(places, default=0) + 1
    _PLACES[known:needed] = range(known, needed)  # unlike appending, it is right if two threads do it at once
    return tuple(map(_PLACES.__getitem__, places))


@dataclass(frozen=True)
class Withdrawal(Entry):
    """Customers taken off a list after it was made. They keep their arm, and nobody takes their places."""

    batch_date: date
    check_id: int
    reason: Bar
    places: Annotated[tuple[int, ...], AfterValidator(_interned)]


@dataclass(frozen=True)
class LostContacts:
    """Customers who were handed out on one day, by a release that a restored ledger does not hold."""

    at: datetime
    batch_date: date  # the week that the day falls in
    keys: tuple[int, ...]


@dataclass(frozen=True)
class Recovery(Entry):
    """What a person established about the releases that a restore lost."""

    by: str
    contacts: tuple[LostContacts, ...]
    waiver: str = ""  # why contact may go on without knowing them


@dataclass(frozen=True)
class RunFailure(Entry):
    """A flow failed, or has worked again since."""

    flow: str
    reason: str
    recovered: bool = False  # a later run of the flow finished

    @property
    def account(self) -> Fact:
        """Which flow failed, and why."""
        return fact("run_failure", flow=self.flow, reason=self.reason)


@dataclass(frozen=True)
class DeploymentHold(Entry):
    """The Prefect deployments that churnwatch has paused and must restore."""

    names: tuple[str, ...]


@dataclass(frozen=True)
class Pruning(Entry):
    """The customer rows of old batches were deleted."""

    by: str
    before: date  # batches of earlier dates have no customer rows
    batches: int
