"""What the two arms say that contact achieves within the label window, from the scorecards alone."""

from collections.abc import Iterator
from datetime import date, datetime
from functools import partial
from math import sqrt
from typing import Literal

from evalcore.config.economics import Economics
from evalcore.rules.effect.arms import churn_of, surely_negative, surely_positive
from evalcore.rules.findings import FindingKind, passed_over
from evalcore.rules.models.record import judged_from
from evalcore.rules.records.checks import Finding
from evalcore.rules.records.effect import Effect, Look
from evalcore.rules.records.facts import Fact, fact, together
from evalcore.rules.records.history import History
from evalcore.rules.records.journal import ContactAudit
from evalcore.rules.records.scorecards import Arms
from evalcore.stats.estimate import Estimate
from evalcore.stats.intervals import two_sided_p
from evalcore.stats.sequential import Stratum, risk_difference, share_prevented

_Verdict = Literal["helps", "harms", "cannot_tell"]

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
SHARED_EFFECT = FindingKind(
    code="shared_effect",
    action="note",
    meaning="From `effect`: later horizons include the contacts of the programmes in `shares_with`",
    says="After the cooldown, the programmes in contact.shares_with may contact this one's contact arm, but never its "
    "holdouts. So the figures for {days} days or more include what those contacts achieve, and not what they cost.",
)
FINDINGS = (ARM_RATIO, HOLDOUT_CONTACTED, WITHOUT_PERMIT, SHARED_EFFECT)


def effect_of(history: History, now: datetime, economics: Economics, *, logged: bool) -> Effect:
    """The difference in churn between the arms, from each customer's first release, analysed as assigned.

    It needs no file, so the triggers and the index can ask it at any time. Its net gain counts only a customer's first
    list, the least that they can cost: enough to prove a loss, but never a gain. `follow_up.followed_up` counts all.

    `logged` says whether a contact log is configured, so that its last audit still counts.
    """
    batches = _matured_arms(history)
    totals: dict[float, Stratum] = {}  # by holdout share
    everyone = _NOBODY
    looks, unsent, sent = [], 0, 1.0
    for batch_date, arms in batches:
        totals[arms.share] = _with(totals.get(arms.share, _NOBODY), arms)
        everyone = _with(everyone, arms)
        unsent += arms.unsent
        sent = 1 - unsent / max(everyone.treated, 1)
        looks.append(Look(batch_date, everyone.control + everyone.treated, risk_difference(_usable(totals)), sent))

    strata = _usable(totals)
    difference = risk_difference(strata)
    holdout = churn_of(everyone.control_events, everyone.control)
    net = difference.through(partial(net_gain, economics, sent))
    assumed = holdout.through(lambda churn: economics.gain(1, churn))
    verdict = _verdict(difference)
    audit = history.latest(ContactAudit) if logged else None
    return Effect(
        at=now,
        verdict=verdict,
        pays="loses" if surely_negative(net) else "cannot_tell",
        summary=_summary(difference, verdict=verdict, net=net, days=history.horizon_days),
        economics=economics,
        contact_churn=churn_of(everyone.treated_events, everyone.treated),
        holdout_churn=holdout,
        difference=difference,
        save_rate=share_prevented(strata) if strata else difference,
        net_gain=net,
        assumed_net_gain=assumed,
        weeks_to_answer=None,
        looks=tuple(looks),
        findings=(*_ratio_findings(totals), *_log_findings(audit)),
        audit=audit,
        days=history.horizon_days,
    )


def net_gain(economics: Economics, sent: float, churn_prevented: float) -> float:
    """The gain from one customer of the contact arm, if only the share `sent` of that arm was handed to the sender."""
    return economics.net_gain(churn_prevented) + (1 - sent) * economics.cost


def churn_sentence(difference: Estimate, verdict: _Verdict, days: int | None) -> Fact:
    """What a defined difference says of churn within `days`."""
    points = 100 * (difference.value or 0)
    if verdict == "helps":
        return fact("effect.helps", points=points, days=days)
    if verdict == "harms":
        return fact("effect.harms", points=-points, days=days)
    return fact("effect.unclear", days=days)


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
    return [stratum for stratum in totals.values() if stratum.usable]


def _verdict(difference: Estimate) -> _Verdict:
    if surely_positive(difference):
        return "helps"
    if surely_negative(difference):
        return "harms"
    return "cannot_tell"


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


def _summary(difference: Estimate, *, verdict: _Verdict, net: Estimate, days: int | None) -> Fact:
    if difference.value is None:
        return fact("effect.too_early", reason=difference.reason)
    money = fact("effect.loses_at_once", days=days) if surely_negative(net) else fact("effect.see_command")
    return together([churn_sentence(difference, verdict, days), money])
