"""The result of `effect`."""

from dataclasses import dataclass
from datetime import date, datetime
from typing import Literal

from evalcore.config.economics import Economics
from evalcore.rules.records.checks import Finding
from evalcore.rules.records.facts import Fact
from evalcore.rules.records.journal import ContactAudit
from evalcore.stats.estimate import Estimate


@dataclass(frozen=True)
class Look:
    """The effect of contact as it stood once this batch had matured."""

    batch_date: date
    customers: int
    difference: Estimate


@dataclass(frozen=True)
class Effect:
    """Intervals of `difference`, `save_rate` and `net_gain` hold however often one looks."""

    at: datetime
    verdict: Literal["helps", "harms", "cannot_tell"]
    pays: Literal["gains", "loses", "cannot_tell"]
    summary: Fact
    economics: Economics
    contact_churn: Estimate
    holdout_churn: Estimate
    difference: Estimate  # holdout churn minus contact churn
    save_rate: Estimate
    net_gain: Estimate  # per contacted customer
    assumed_net_gain: Estimate
    weeks_to_answer: int | None  # further weeks until `pays` is likely to be clear; None if it is, or out of reach
    looks: tuple[Look, ...]
    findings: tuple[Finding, ...]
    audit: ContactAudit | None
