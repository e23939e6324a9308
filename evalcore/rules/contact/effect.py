"""What the two arms say that contact achieves."""

from collections.abc import Iterator, Sequence
from dataclasses import astuple
from datetime import datetime
from math import sqrt
from typing import Literal

import numpy as np

from evalcore.config.schema import Economics
from evalcore.rules.findings import FindingKind, passed_over
from evalcore.rules.models.record import judged_from
from evalcore.rules.records.analyses import Effect, Look
from evalcore.rules.records.checks import Finding
from evalcore.rules.records.facts import Fact, fact, together
from evalcore.rules.records.history import History
from evalcore.rules.records.journal import ContactAudit
from evalcore.rules.records.scorecards import Arms
from evalcore.stats.estimate import Estimate
from evalcore.stats.intervals import two_sided_p, wilson
from evalcore.stats.sequential import Stratum, multiplier, risk_difference, share_prevented

_FEWEST = 30  # in each arm, before the normal approximation is trusted
_LONGEST_WAIT = 260  # weeks
_RATIO_P = 0.0001  # looked at every week, so only a gross mismatch counts

ARM_RATIO = FindingKind(
    code="arm_ratio",
    action="review",
    rule="contact_log",
    meaning="From `effect`: the holdouts are far from their configured share",
    says="{holdouts:,} of {customers:,} first-time customers are holdouts, far from the {share:.0%} configured. "
    "Something upstream knows the arms, so the effect may be biased.",
)
HOLDOUT_CONTACTED = FindingKind(
    code="holdout_contacted",
    action="review",
    rule="contact_log",
    meaning="From `effect`: the contact log has holdouts",
    says="The contact log has {count:,} contacts of holdouts, which shrinks the effect seen.",
)
WITHOUT_PERMIT = FindingKind(
    code="contact_without_permit",
    action="review",
    rule="contact_log",
    meaning="From `effect`: the contact log has contacts that the gate did not permit",
    says="The contact log has {count:,} contacts that no open gate permitted.",
)
FINDINGS = (ARM_RATIO, HOLDOUT_CONTACTED, WITHOUT_PERMIT)


def effect_of(history: History, now: datetime, economics: Economics, *, logged: bool) -> Effect:
    """The difference in churn between the arms, from each customer's first release, analysed as assigned.

    `logged` says whether a contact log is configured, so that its last audit still counts.
    """
    since = judged_from(history, ["net_loss"])  # a new offer starts a new experiment
    cards = [history.scorecards.get(release.check_id) for release in history.releases if release.batch_date >= since]
    weeks = [(card.batch_date, card.arms) for card in cards if card and card.arms and not card.doubt]
    totals: dict[float, Stratum] = {}
    looks = []
    for batch_date, arms in weeks:
        counts = (arms.holdout, arms.holdout_churned, arms.contact, arms.contact_churned)
        before = astuple(totals.get(arms.share, Stratum(0, 0, 0, 0)))
        totals[arms.share] = Stratum(*(old + new for old, new in zip(before, counts, strict=True)))
        looks.append(
            Look(batch_date, sum(s.control + s.treated for s in totals.values()), _difference(_usable(totals)))
        )
    strata = _usable(totals)
    difference = _difference(strata)
    holdout = _churn(sum(s.control_events for s in totals.values()), sum(s.control for s in totals.values()))
    net = difference.through(economics.net_gain)
    assumed = holdout.through(lambda churn: economics.gain(1, churn))
    verdict: Literal["helps", "harms", "cannot_tell"] = ("harms", "cannot_tell", "helps")[_side(difference)]
    pays: Literal["gains", "loses", "cannot_tell"] = ("loses", "cannot_tell", "gains")[_side(net)]
    wait = _weeks_to_answer(net, assumed, [arms for _, arms in weeks]) if pays == "cannot_tell" else None
    audit = history.latest(ContactAudit) if logged else None
    return Effect(
        at=now,
        verdict=verdict,
        pays=pays,
        summary=_summary(difference, verdict, pays, wait),
        economics=economics,
        contact_churn=_churn(sum(s.treated_events for s in totals.values()), sum(s.treated for s in totals.values())),
        holdout_churn=holdout,
        difference=difference,
        save_rate=share_prevented(strata) if strata else difference,
        net_gain=net,
        assumed_net_gain=assumed,
        weeks_to_answer=wait,
        looks=tuple(looks),
        findings=(*_ratio_findings(totals), *_log_findings(audit)),
        audit=audit,
    )


def _usable(totals: dict[float, Stratum]) -> list[Stratum]:
    return [stratum for stratum in totals.values() if min(stratum.control, stratum.treated) >= _FEWEST]


def _difference(strata: Sequence[Stratum]) -> Estimate:
    return risk_difference(strata) if strata else Estimate(reason=f"each arm needs {_FEWEST} customers with labels")


def _churn(churned: int, customers: int) -> Estimate:
    if not customers:
        return Estimate(reason="no released list has matured", numerator=0, denominator=0)
    return Estimate(churned / customers, *wilson(churned / customers, customers), None, churned, customers)


def _side(estimate: Estimate) -> Literal[0, 1, 2]:
    """Whether the interval lies under zero, across it, or over it."""
    return 0 if (estimate.high or 0) < 0 else 2 if (estimate.low or 0) > 0 else 1


def _weeks_to_answer(net: Estimate, assumed: Estimate, weeks: Sequence[Arms]) -> int | None:
    """When the interval would clear zero if the assumed gain were true and new customers came at the recent pace."""
    if net.low is None or net.high is None or not net.denominator or not assumed.value:
        return None
    pace, now = float(np.mean([arms.contact + arms.holdout for arms in weeks[-4:]])), net.denominator
    unit = (net.high - net.low) / 2 * sqrt(now) / multiplier(now)
    sizes = ((wait, now + wait * pace) for wait in range(1, _LONGEST_WAIT + 1))
    return next((wait for wait, size in sizes if unit * multiplier(size) / sqrt(size) < abs(assumed.value)), None)


def _ratio_findings(totals: dict[float, Stratum]) -> Iterator[Finding]:
    for share, arms in totals.items():
        size = arms.control + arms.treated
        if size >= 100 and two_sided_p(arms.control - share * size, sqrt(size * share * (1 - share))) < _RATIO_P:
            yield ARM_RATIO.found(holdouts=arms.control, customers=size, share=share)


def _log_findings(audit: ContactAudit | None) -> Iterator[Finding]:
    if audit is None:
        return
    if audit.holdouts_contacted:
        yield HOLDOUT_CONTACTED.found(count=audit.holdouts_contacted)
    if audit.without_permit:
        yield WITHOUT_PERMIT.found(count=audit.without_permit)
    yield from passed_over(audit.notes)


def _summary(difference: Estimate, verdict: str, pays: str, wait: int | None) -> Fact:
    if difference.value is None:
        return fact("effect.too_early", reason=difference.reason)
    churn = fact("effect.unclear")
    if verdict == "helps":
        churn = fact("effect.helps", points=difference.value * 100)
    elif verdict == "harms":
        churn = fact("effect.harms", points=-difference.value * 100)
    money = fact("effect.pays_unclear_for", weeks=wait) if wait else fact("effect.pays_unclear")
    if pays == "gains":
        money = fact("effect.gains")
    elif pays == "loses":
        money = fact("effect.loses")
    return together([churn, money])
