"""The result of `effect`."""

from dataclasses import dataclass
from datetime import date, datetime
from typing import Literal

from evalcore.config.economics import Economics
from evalcore.rules.records.checks import Finding
from evalcore.rules.records.facts import Fact
from evalcore.rules.records.journal import ContactAudit
from evalcore.stats.estimate import Estimate

Pays = Literal["gains", "loses", "cannot_tell"]
# lasts: churn is surely still lower. fades: likewise, but surely by less than in the label window.
# delays: surely by less, and no longer surely lower at all.
Course = Literal["lasts", "fades", "delays", "cannot_tell"]


@dataclass(frozen=True)
class Look:
    """The effect of contact as it stood once this batch had matured."""

    batch_date: date
    customers: int
    difference: Estimate
    sent: float = 1.0  # the share of the contact arm that was not withdrawn before its release


@dataclass(frozen=True)
class Horizon:
    """The two arms some days after each customer's first list, on the lists that can be followed so far."""

    days: int
    first_batch: date
    last_batch: date
    contact_churn: Estimate
    holdout_churn: Estimate
    difference: Estimate  # holdout churn minus contact churn
    fade: Estimate | None  # these customers' difference in the label window, minus `difference`; None within it
    course: Course
    contacts: float | None  # for each customer of the contact arm, repeats included
    cost: float | None  # of those contacts
    net_gain: Estimate  # for each customer of the contact arm, after that cost
    pays: Pays
    left_out: Fact | None  # the lists that are old enough but cannot be followed, and why


@dataclass(frozen=True)
class UnknownHorizon:
    """A horizon to which no list can be followed."""

    days: int
    reason: Fact


@dataclass(frozen=True)
class Retention:
    """The share of each arm that has not churned, among the customers who can be followed for `days`."""

    days: int
    contact: Estimate
    holdout: Estimate


@dataclass(frozen=True)
class GroupEffect:
    """The effect within the label window in one score band or slice. All groups' intervals hold at once."""

    column: str
    label: str
    contact_churn: Estimate
    holdout_churn: Estimate
    difference: Estimate
    against_rest: Estimate  # `difference`, minus that of the column's other groups together
    responds: Literal["more", "less", "cannot_tell"]  # than those others, both in points and in save rate


@dataclass(frozen=True)
class Effect:
    """Intervals of `difference`, `save_rate` and `net_gain` hold however often one looks."""

    at: datetime
    verdict: Literal["helps", "harms", "cannot_tell"]
    pays: Pays
    summary: Fact
    economics: Economics
    contact_churn: Estimate
    holdout_churn: Estimate
    difference: Estimate  # holdout churn minus contact churn
    save_rate: Estimate
    net_gain: Estimate  # for each customer of the contact arm, within the label window
    assumed_net_gain: Estimate
    weeks_to_answer: int | None  # further lists until `net_gain` is likely to be clear; None if it is, or out of reach
    looks: tuple[Look, ...]
    findings: tuple[Finding, ...]
    audit: ContactAudit | None
    days: int | None = None  # the label window, behind `difference`, `net_gain` and `groups`
    pays_days: int | None = None  # the horizon behind `pays`
    assumptions: Fact | None = None  # the cost and the value behind each net gain
    newest_loss: Fact | None = None  # the newest list loses money, whatever the earlier ones did
    horizons: tuple[Horizon, ...] = ()
    unknown_horizons: tuple[UnknownHorizon, ...] = ()
    retention: tuple[Retention, ...] = ()
    groups: tuple[GroupEffect, ...] = ()
    groups_differ: bool = False
    riskiest_respond_less: bool = False
    for_whom: Fact | None = None  # what the groups show
