"""The results of `threshold` and `replay`."""

from dataclasses import dataclass
from datetime import date, datetime
from typing import Literal

from evalcore.config.economics import Economics
from evalcore.rules.records.facts import Fact
from evalcore.stats.estimate import Estimate


@dataclass(frozen=True)
class Candidate:
    """Listing `score >= threshold`, in weekly means. A threshold of None is contacting nobody."""

    threshold: float | None
    size: float
    largest: int  # the most eligible customers in any week
    fits: bool  # every week's list is within the cap
    precision: Estimate
    gain: Estimate


@dataclass(frozen=True)
class WeekAtThreshold:
    """What one batch's list would have been at a threshold."""

    batch_date: date
    size: int
    precision: Estimate
    gain: Estimate


@dataclass(frozen=True)
class ThresholdAdvice:
    """The threshold that recent matured batches favour, and the candidates around it."""

    at: datetime
    version: str
    batch_dates: tuple[date, ...]
    cap: int
    economics: Economics
    summary: Fact
    recommended: float | None
    best: Candidate
    current: Candidate
    neighbours: tuple[Candidate, ...]  # highest threshold first, the best among them
    weeks: tuple[WeekAtThreshold, ...]  # at the recommended threshold, or the current one if that is nobody
    curve: tuple[Candidate, ...]  # a few hundred at most, without intervals
    candidates: int


@dataclass(frozen=True)
class ReplayEvent:
    day: date
    kind: Literal["warned", "cleared", "paused", "resumed", "approved"]
    rule: str
    message: Fact


@dataclass(frozen=True)
class ReplayWeek:
    batch_date: date
    outcome: Literal["released", "paused", "missed"]
    list_size: int | None
    precision: Estimate | None


@dataclass(frozen=True)
class Replay:
    at: datetime
    first: date
    last: date
    policy_digest: str
    floor: float
    summary: Fact
    weeks: tuple[ReplayWeek, ...]
    events: tuple[ReplayEvent, ...]
