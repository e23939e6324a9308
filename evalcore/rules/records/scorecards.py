"""What is recorded when a batch's labels mature."""

from dataclasses import KW_ONLY, dataclass, field, replace
from datetime import date, datetime
from typing import Annotated, Literal, Self

from pydantic import Field

from evalcore.config.economics import Economics
from evalcore.rules.records.checks import Finding
from evalcore.rules.records.facts import Fact
from evalcore.stats.estimate import Estimate
from evalcore.stats.window_summary import WindowSummary

# holdout: weighted to what would have happened with no contact. no_contact: nobody is known to have been contacted.
# after_contact: people were contacted with no holdout, so the figures can show a floor met but never a breach.
Basis = Literal["holdout", "no_contact", "after_contact"]


@dataclass(frozen=True, slots=True)
class Confusion:
    """Customers by whether they were picked and whether they churned. Weighted counts are floats."""

    tp: int | float
    fp: int | float
    fn: int | float
    tn: int | float


@dataclass(frozen=True, slots=True)
class Metrics:
    """A matured batch's figures, each with its interval or the reason that it is undefined."""

    precision: Estimate
    recall: Estimate
    recall_ceiling: Estimate  # cap / churners
    f1: Estimate
    roc_auc: Estimate
    average_precision: Estimate
    brier: Estimate
    brier_skill: Estimate
    observed_expected: Estimate
    churn_rate: Estimate
    gain: Estimate  # of the list without its holdouts; expected under the scorecard's economics, not observed


@dataclass(frozen=True, slots=True)
class Group:
    """Predicted against observed churn in a slice or a reliability bin."""

    column: str
    label: str
    rows: int
    churners: int
    predicted: float | None
    observed: Estimate
    confusion: Confusion | None = None  # of a slice, in observed counts
    gain: Estimate | None = None  # of a slice's contacts


@dataclass(frozen=True, slots=True)
class Baseline:
    """What a list made without the model would have reached."""

    kind: Literal["nobody", "random", "column"]
    column: str | None
    precision: Estimate
    gain: Estimate


@dataclass(frozen=True, slots=True)
class Arms:
    """Customers whose first release was this batch's list, as assigned."""

    share: float
    contact: int
    contact_churned: int
    holdout: int
    holdout_churned: int
    unsent: int = 0  # of the contact arm, withdrawn before the release: they cost nothing


@dataclass(frozen=True)
class ListOutcomes:
    """The listed rows that carry weight, for pooling batches by customer. `list_outcomes.unpacked` reads them."""

    rows: int
    terms: tuple[str, ...]  # those of cost, save rate and value that are columns
    # The ledger keeps this beside the scorecard's JSON.
    packed: Annotated[bytes, Field(exclude=True)] = field(default=b"", repr=False)


@dataclass(frozen=True, slots=True)
class EventCounts:
    """The events of a batch's customers in one window. Later windows are held against these."""

    events: tuple[tuple[int, ...], ...]  # a row for each equal part of the window; a column for each range of scores
    busiest_day: int
    customers: int

    @property
    def total(self) -> int:
        return sum(map(sum, self.events))


@dataclass(frozen=True)
class Measurement:
    """One revision of a batch's labels over one window."""

    check_id: int
    batch_date: date
    days: int
    revision: int  # from 1
    at: datetime
    known_at: datetime  # from when a model in training could have used these labels
    outcomes_digest: str  # names the labels and weights; those of the full window are frozen under it
    method_digest: str  # names the policy values that shape the figures
    policy_digest: str
    basis: Basis
    doubt: Fact | None  # why the label feed is suspect for this window; such a measurement judges no model
    rows: int
    excluded: int  # suspended accounts left out by rule, and rows with no valid score
    positives: int
    feed_events: int  # the most customers seen with an event in the window, in or out of the batch
    first_event: datetime | None  # the earliest seen in the window
    low_score_events: float  # the share of the lower-scored four fifths with one
    _: KW_ONLY
    accepted: dict[str, float] = field(default_factory=dict)  # suspicions that a person set aside: code, and share
    reading_digest: str = ""  # names the keys by which the feed's rows became events; empty if none was set
    summary: WindowSummary | None = None  # for the early stop
    counts: EventCounts | None = None


@dataclass(frozen=True)
class Scorecard(Measurement):
    """How a batch's scores and list did, once its label window was complete."""

    economics: Economics  # with each column's mean over the list
    confusion: Confusion  # observed counts, contacted customers included
    weighted_confusion: Confusion
    metrics: Metrics
    baselines: tuple[Baseline, ...]
    slices: tuple[Group, ...]
    list_outcomes: ListOutcomes
    arms: Arms | None  # None unless the list was released with a holdout
    contacts: int | None = None  # what the gains count; None where they count the whole list


@dataclass(frozen=True)
class EarlyScore(Measurement):
    """A batch's first days. These figures compare only with other batches' first days."""

    roc_auc: Estimate


@dataclass(frozen=True)
class Step:
    """Selecting `score >= threshold`, with no cap. The rates are of the whole batch."""

    threshold: float
    size: int  # of those customers, how many could have been listed: the gain is theirs, less the holdouts' share
    recall: float | None
    false_positive_rate: float | None
    precision: float | None
    gain: float | None


@dataclass(frozen=True)
class Curves:
    """The parts of a scorecard that only its own page needs."""

    reliability: tuple[Group, ...]
    steps: tuple[Step, ...]  # at most a few hundred, densest near the top of the ranking


@dataclass(frozen=True)
class ErrorSample:
    """One customer whom the list got wrong. It is personal data, and is deleted by `prune`."""

    kind: Literal["miss", "false_alarm"]
    customer_id: str
    score: float
    features: dict[str, float | str | None]

    def masked(self) -> Self:
        """With only the end of the id, and none of a short one."""
        shown = min(len(self.customer_id) // 3, 3)
        return replace(self, customer_id="•••" + self.customer_id[len(self.customer_id) - shown :])


@dataclass(frozen=True)
class FeedReading:
    """The label feed as one run found it."""

    at: datetime
    complete_through: date
    furthest: date  # the latest past day that it is believed to have covered; `date.min` if none
    fingerprint: str | None  # of the file and of all else that scoring reads; None for a query
    findings: tuple[Finding, ...]
    seen: dict[str, str]  # by "check id:days", a digest of that window's events and weights
    glimpses: dict[int, WindowSummary] = field(default_factory=dict)  # of first days that a late feed has in part
