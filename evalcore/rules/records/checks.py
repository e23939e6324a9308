"""What the check of a batch records."""

from dataclasses import dataclass, field
from datetime import date, datetime
from typing import Literal

from evalcore.config.contact import GroupThresholds
from evalcore.config.economics import Economics
from evalcore.config.scores import ScoreKind
from evalcore.rules.records.facts import Fact
from evalcore.stats.estimate import Estimate

Action = Literal["pause", "review", "note"]
Verdict = Literal["ok", "breach", "unknown"]

UNVERSIONED = "unversioned"  # the model version of batches that name none


@dataclass(frozen=True)
class Finding:
    """One thing that a check noticed, and what follows from it."""

    code: str
    action: Action
    message: Fact
    column: str | None = None
    rule: str | None = None  # the trigger that speaks for it: its incident's, or its review's
    overridable: bool = True

    @property
    def breaks_batch(self) -> bool:
        """Whether the data itself is at fault, and not just the list or the model's standing."""
        return self.action == "pause" and self.rule == "broken_batch"


@dataclass(frozen=True)
class ColumnProfile:
    """A column's distribution in a size that does not depend on rows. Drift is computed from these alone."""

    name: str
    rows: int
    blank: int
    invalid: int  # unreadable, infinite or out of range
    commonest: int  # rows that hold the commonest valid value
    # Numbers: the distinct percentiles, with the exact count of valid values under, and up to, each.
    knots: tuple[float, ...] = ()
    under: tuple[int, ...] = ()
    upto: tuple[int, ...] = ()
    # Categories: the commonest labels and their counts. The other valid rows hold rarer labels.
    labels: tuple[str, ...] = ()
    counts: tuple[int, ...] = ()

    @property
    def valid(self) -> int:
        """The rows that are neither blank nor invalid."""
        return self.rows - self.blank - self.invalid

    @property
    def blank_share(self) -> float | None:
        """None for a batch with no rows."""
        return self.blank / self.rows if self.rows else None


@dataclass(frozen=True)
class Profile:
    """The distributions of a batch's score and features."""

    score: ColumnProfile
    features: tuple[ColumnProfile, ...]

    def feature(self, name: str) -> ColumnProfile | None:
        """The profile of this feature, if the batch had it."""
        return next((column for column in self.features if column.name == name), None)


@dataclass(frozen=True)
class ColumnDrift:
    """How far one column has moved from the batches that it is held against."""

    column: str
    verdict: Verdict
    blank_share: float | None
    usual_blank_share: float | None = None
    psi: float | None = None
    limit: float | None = None
    reason: Fact | None = None  # why the verdict is unknown
    calendar: bool = False  # it moves with the calendar, so it was compared with the last clean week


@dataclass(frozen=True)
class Listing:
    """A list, best first. The ids are kept apart from it, so that they can be pruned."""

    keys: tuple[int, ...]
    holdout: tuple[bool, ...]


@dataclass(frozen=True)
class Newcomers:
    """The customers of a released list who were on no earlier one. Everybody's arm follows from these alone."""

    packed: bytes = field(repr=False)  # their sorted keys in 8 little-endian bytes each, then a byte for each arm

    def __len__(self) -> int:
        return len(self.packed) // 9


@dataclass(frozen=True)
class Check:
    """The result of checking one delivery of a batch, with the settings that it was checked under."""

    batch_date: date
    at: datetime
    live: bool  # made during the batch's own week, with the power to permit and pause
    version: str
    data_digest: str  # names the frozen batch
    policy_digest: str
    rows: int
    scoreable: bool  # ids and scores are sound enough to build a list and join labels
    submitted: bool  # the list was audited, not built
    threshold: float
    cap: int
    cooldown_days: int
    holdout_share: float
    break_even: float
    eligible: int  # at or above the threshold and outside the cooldown
    cooling: int  # at or above the threshold but inside the cooldown
    list_size: int
    holdouts: int
    expected_precision: Estimate  # what the list should reach if its scores are calibrated
    expected_gain: Estimate  # of contacting the list without its holdouts
    findings: tuple[Finding, ...]
    score_drift: ColumnDrift
    feature_drift: tuple[ColumnDrift, ...]
    reference: tuple[date, ...]  # empty until the version has one
    compared_with: date | None  # the last clean week
    rank_correlation: Estimate  # of the same customers' scores in that week and this
    overlap: float | None = None  # the share of customers who carry over from the last trusted batch, for one week
    barred: int = 0  # they qualify for the list, but are excluded from contact
    unprofitable: int = 0  # at or above the threshold, but their own expected gain is not positive
    unpriced: int = 0  # at or above the threshold, but with no usable cost, save rate or value
    thresholds: GroupThresholds | None = field(default=None, hash=False)
    ranked_by: dict[str, float | str] = field(default_factory=dict, hash=False)  # each term, if any is a column
    economics: Economics | None = None  # with each column's mean over the list
    delivered_digest: str = ""  # of the batch as delivered, if exclusions from elsewhere were frozen with it
    score_is: ScoreKind = "probability"
    id: int = 0  # given by the ledger

    @property
    def file_digest(self) -> str:
        """Equal for two checks of the same delivery, whoever had opted out or left in between."""
        return self.delivered_digest or self.data_digest

    @property
    def contacts(self) -> int:
        """The list without its holdouts."""
        return self.list_size - self.holdouts

    def has(self, *codes: str) -> bool:
        """Whether a finding with one of these codes pauses it."""
        return any(finding.code in codes for finding in self.pauses)

    @property
    def clean(self) -> bool:
        """Whether no finding says that its data is broken."""
        return not any(finding.breaks_batch for finding in self.findings)

    @property
    def drifts(self) -> tuple[ColumnDrift, ...]:
        """The score's, then each feature's."""
        return (self.score_drift, *self.feature_drift)

    @property
    def pauses(self) -> tuple[Finding, ...]:
        """The findings that pause contact."""
        return tuple(finding for finding in self.findings if finding.action == "pause")


@dataclass(frozen=True)
class Permit:
    """A check's list may go out until `expires_at`, as long as nothing else closes the gate."""

    check_id: int
    batch_date: date
    at: datetime
    expires_at: datetime


@dataclass(frozen=True)
class Release:
    """The gate has stood open for this list. There is at most one for a batch date."""

    check_id: int
    batch_date: date
    at: datetime
