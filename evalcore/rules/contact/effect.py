"""What the two arms say that contact achieves."""

from collections.abc import Iterator, Sequence
from datetime import date, datetime
from math import sqrt
from typing import Literal

import numpy as np

from evalcore.config.economics import Economics
from evalcore.rules.findings import FindingKind, passed_over
from evalcore.rules.models.record import judged_from
from evalcore.rules.records.checks import Finding
from evalcore.rules.records.effect import Effect, Look
from evalcore.rules.records.facts import Fact, fact, together
from evalcore.rules.records.history import History
from evalcore.rules.records.journal import ContactAudit
from evalcore.rules.records.scorecards import Arms
from evalcore.stats.estimate import Estimate
from evalcore.stats.intervals import two_sided_p, wilson
from evalcore.stats.reasons import Reason
from evalcore.stats.sequential import Stratum, multiplier, risk_difference, share_prevented

_Verdict = Literal["helps", "harms", "cannot_tell"]
_Pays = Literal["gains", "loses", "cannot_tell"]

_FEWEST = 30  # in each arm, before the normal approximation is trusted. `Reason.SMALL_ARM` names the number
_LONGEST_WAIT = 260  # batches
_RATIO_P = 0.0001  # looked at with every batch, so only a gross mismatch counts
_NOBODY = Stratum(control=0, control_events=0, treated=0, treated_events=0)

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
    batches = _matured_arms(history)
    totals: dict[float, Stratum] = {}  # by holdout share
    everyone = _NOBODY
    looks = []
    for batch_date, arms in batches:
        totals[arms.share] = _with(totals.get(arms.share, _NOBODY), arms)
        everyone = _with(everyone, arms)
        looks.append(Look(batch_date, everyone.control + everyone.treated, _difference(_usable(totals))))

    strata = _usable(totals)
    difference = _difference(strata)
    holdout = _churn(everyone.control_events, everyone.control)
    net = difference.through(economics.net_gain)
    assumed = holdout.through(lambda churn: economics.gain(1, churn))
    verdict, pays = _verdict(difference), _pays(net)
    wait = None
    if pays == "cannot_tell":
        wait = _batches_to_answer(net, assumed, [arms for _, arms in batches])
    audit = history.latest(ContactAudit) if logged else None
    return Effect(
        at=now,
        verdict=verdict,
        pays=pays,
        summary=_summary(difference, verdict=verdict, pays=pays, wait=wait),
        economics=economics,
        contact_churn=_churn(everyone.treated_events, everyone.treated),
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


def _matured_arms(history: History) -> list[tuple[date, Arms]]:
    """The two arms of each released list whose labels are in and trusted, oldest first."""
    since = judged_from(history, ["net_loss"])  # a new offer starts a new experiment
    batches = []
    for release in history.releases:
        card = history.scorecards.get(release.check_id)
        if release.batch_date >= since and card and card.arms and not card.doubt:
            batches.append((card.batch_date, card.arms))
    return batches


def _with(total: Stratum, arms: Arms) -> Stratum:
    return Stratum(
        control=total.control + arms.holdout,
        control_events=total.control_events + arms.holdout_churned,
        treated=total.treated + arms.contact,
        treated_events=total.treated_events + arms.contact_churned,
    )


def _usable(totals: dict[float, Stratum]) -> list[Stratum]:
    return [stratum for stratum in totals.values() if min(stratum.control, stratum.treated) >= _FEWEST]


def _difference(strata: Sequence[Stratum]) -> Estimate:
    return risk_difference(strata) if strata else Estimate(reason=Reason.SMALL_ARM)


def _churn(churned: int, customers: int) -> Estimate:
    if not customers:
        return Estimate(reason=Reason.NO_MATURED_LIST, numerator=0, denominator=0)
    share = churned / customers
    return Estimate(share, *wilson(share, customers), numerator=churned, denominator=customers)


def _verdict(difference: Estimate) -> _Verdict:
    if difference.low is not None and difference.low > 0:
        return "helps"
    if difference.high is not None and difference.high < 0:
        return "harms"
    return "cannot_tell"


def _pays(net_gain: Estimate) -> _Pays:
    if net_gain.low is not None and net_gain.low > 0:
        return "gains"
    if net_gain.high is not None and net_gain.high < 0:
        return "loses"
    return "cannot_tell"


def _batches_to_answer(net: Estimate, assumed: Estimate, batches: Sequence[Arms]) -> int | None:
    """When the interval would clear zero if the assumed gain were true and new customers came at the recent pace."""
    if net.low is None or net.high is None or not net.denominator or not assumed.value:
        return None
    pace = float(np.mean([arms.contact + arms.holdout for arms in batches[-4:]]))
    seen = net.denominator
    deviation = (net.high - net.low) / 2 * sqrt(seen) / multiplier(seen)  # of one customer
    for wait in range(1, _LONGEST_WAIT + 1):
        customers = seen + wait * pace
        half_width = deviation * multiplier(customers) / sqrt(customers)
        if half_width < abs(assumed.value):
            return wait
    return None


def _ratio_findings(totals: dict[float, Stratum]) -> Iterator[Finding]:
    for share, arms in totals.items():
        size = arms.control + arms.treated
        surplus = arms.control - share * size
        if size >= 100 and two_sided_p(surplus, sqrt(size * share * (1 - share))) < _RATIO_P:
            yield ARM_RATIO.found(holdouts=arms.control, customers=size, share=share)


def _log_findings(audit: ContactAudit | None) -> Iterator[Finding]:
    if audit is None:
        return
    if audit.holdouts_contacted:
        yield HOLDOUT_CONTACTED.found(count=audit.holdouts_contacted)
    if audit.without_permit:
        yield WITHOUT_PERMIT.found(count=audit.without_permit)
    yield from passed_over(audit.notes)


def _summary(difference: Estimate, *, verdict: _Verdict, pays: _Pays, wait: int | None) -> Fact:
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
