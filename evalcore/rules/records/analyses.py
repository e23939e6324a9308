"""The results of `threshold` and `replay`."""

from dataclasses import dataclass
from datetime import date, datetime
from typing import Literal

from evalcore.config.contact import GroupThresholds
from evalcore.config.economics import Economics
from evalcore.rules.records.facts import Fact
from evalcore.stats.estimate import Estimate


@dataclass(frozen=True)
class Candidate:
    """The lists that a threshold makes under the whole policy, as means for one batch. None is contacting nobody."""

    threshold: float | None
    size: float  # holdouts included
    largest: int  # the longest list
    fits: bool  # the cap cut no list
    precision: Estimate
    gain: Estimate
    contacts: float | None = None  # the list without its holdouts
    advantage: Estimate | None = None  # its gain less the current threshold's; the interval allows for the search


@dataclass(frozen=True)
class BatchAtThreshold:
    """What one batch's list would have been at a threshold."""

    batch_date: date
    size: int
    precision: Estimate
    gain: Estimate
    contacts: float | None = None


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
    best: Candidate  # the recommended one: the current one, unless another is clearly better
    current: Candidate
    neighbours: tuple[Candidate, ...]  # highest threshold first, the best among them
    weeks: tuple[BatchAtThreshold, ...]  # at the recommended threshold, or the current one if that is nobody
    curve: tuple[Candidate, ...]  # every threshold that was tried
    candidates: int
    warm_up: tuple[date, ...] = ()  # batches that were played only to fill the cooldown
    cooldown_days: int | None = None
    holdout_share: float | None = None
    thresholds: GroupThresholds | None = None  # these stay as they are under every candidate


@dataclass(frozen=True)
class ReplayEvent:
    """Something that the policy would have done on one day."""

    day: date
    kind: Literal["warned", "cleared", "paused", "resumed", "approved"]
    rule: str
    message: Fact


@dataclass(frozen=True)
class ReplayWeek:
    """What would have become of one batch's list."""

    batch_date: date
    outcome: Literal["released", "paused", "missed"]
    list_size: int | None
    precision: Estimate | None


@dataclass(frozen=True)
class Replay:
    """What a policy would have done over a range of past batches."""

    at: datetime
    first: date
    last: date
    policy_digest: str
    floor: float
    summary: Fact
    weeks: tuple[ReplayWeek, ...]
    events: tuple[ReplayEvent, ...]
    judged: bool | None = None  # whether precision had a verdict; None where that was not recorded
